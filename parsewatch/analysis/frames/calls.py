"""The frames of calls, attempts and findings.

Most calls are one clean attempt, which their columns describe in full. Only the others, which have
a `detail`, are read one by one.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from parsewatch.analysis.frames.dtypes import stacked, typed, typed_rows
from parsewatch.analysis.grouping.titles import Titles
from parsewatch.analysis.measures import measure_table
from parsewatch.records import Attempt, AttemptFacts, Finding
from parsewatch.transfer.label_columns import (
    MEASURE_COLUMNS,
    OTHER_LABELS,
    label_columns,
    other_labels,
)
from parsewatch.warehouse import Scope, Warehouse, rows, tables
from parsewatch.warehouse.bulk import Columns, column_pages, read_slice_keys
from parsewatch.warehouse.failure_types import read_signatures

_NAMES = ("app", "chain", "prompt_version", "schema", "model")
_SUMS = ("latency_ms", "input_tokens", "output_tokens")
_OF_A_FINDING = ("category", "field", "type", "title")
_OF_AN_ATTEMPT = (*AttemptFacts.__struct_fields__, "repairable", "masked", "cut", "error", "output")
_IN_COLUMNS = [name for name in _OF_AN_ATTEMPT if name in tables.calls.c]
_LABEL = "label "
"""Leads a label's column until all are known, and can be named."""
_CLEAN = rows.Detail((Attempt(ok=True),))


def calls_frame(warehouse: Warehouse, scope: Scope) -> pd.DataFrame:
    return _frame(warehouse, scope, _calls, [*_SUMS, "input_hash", "prompt_measures"])


def attempts_frame(warehouse: Warehouse, scope: Scope) -> pd.DataFrame:
    return _frame(warehouse, scope, _attempts, [*_IN_COLUMNS, "sample_weight"])


def findings_frame(warehouse: Warehouse, scope: Scope) -> pd.DataFrame:
    return _frame(warehouse, scope, _findings, [], only_detailed=True)


def _frame(
    warehouse: Warehouse,
    scope: Scope,
    build: "Callable[[_Page], pd.DataFrame]",
    more: Sequence[str],
    only_detailed: bool = False,
) -> pd.DataFrame:
    """A page at a time, since Python's objects take several times the memory of a frame."""
    names = ["slice_id", "detail", "trace_id", "labels", *more]
    titles = Titles(warehouse, scope)
    keys: dict[str, None] = {}
    pages = column_pages(warehouse, scope, names, only_detailed=only_detailed)
    frame = stacked([build(_Page(warehouse, columns, titles, keys)) for columns in pages])
    return frame.rename(columns={_LABEL + key: name for key, name in label_columns(keys).items()})


class _Page:
    """Some stored columns of all its calls, and by their place the `details` of those with one."""

    def __init__(
        self, warehouse: Warehouse, columns: Columns, titles: Titles, label_keys: dict[str, None]
    ) -> None:
        """It adds to `label_keys`, which all pages share."""
        self.columns, self.count = columns, len(columns["key"])
        self._titles, self._label_keys = titles, label_keys
        # Read after the calls, so that they hold all that the calls refer to.
        slices = read_slice_keys(warehouse)
        types = {each.id: each.type for each in read_signatures(warehouse)}
        slice_ids, self.slice_places = np.unique(
            np.array(columns["slice_id"], int), return_inverse=True
        )
        self.slices = [slices[each] for each in slice_ids]
        texts = enumerate(columns["detail"])
        self.details = {place: rows.typed_detail(text, types) for place, text in texts if text}

    def describe(self, finding: Finding | None) -> tuple[Any, ...]:
        if finding is None:
            return (None,) * len(_OF_A_FINDING)
        return finding.category, finding.field, finding.type, self._titles.of(finding)

    def heads(self) -> pd.DataFrame:
        """The id, the time and the names."""
        ids = [*map(bytes.hex, self.columns["key"])]
        which = self.slice_places.copy()
        names = [[getattr(each, name) or None for name in _NAMES] for each in self.slices]
        for place, detail in self.details.items():
            ids[place] = detail.id or ids[place]
            if detail.names is not None:  # its slice has `(other)`
                own = detail.names | {"model": detail.attempts[0].model, "schema": None}
                shared = zip(_NAMES, names[which[place]], strict=True)
                names.append([own.get(name) or value for name, value in shared])
                which[place] = len(names) - 1
        first = typed({"id": ids, "time": self.columns["time"]})
        return _beside(first, _taken(typed_rows(_NAMES, names), which))

    def tails(self) -> pd.DataFrame:
        """The trace id and the labels."""
        traces = [packed and rows.unpack_trace_id(packed) for packed in self.columns["trace_id"]]
        labels = rows.decode_all_labels(self.columns["labels"])
        self._label_keys |= dict.fromkeys(chain.from_iterable(labels))
        names = label_columns(self._label_keys)
        columns = {_LABEL + key: [each.get(key) for each in labels] for key in names}
        if len(self._label_keys) > len(names):
            columns[OTHER_LABELS] = [other_labels(each, names) for each in labels]
        return typed({"trace_id": traces, **columns}, **dict.fromkeys(columns, "string"))

    def around(self, places: ArrayLike, middle: pd.DataFrame) -> pd.DataFrame:
        """Rows of attempts or findings, each between the columns of its call."""
        heads = self.heads().drop(columns="model").rename(columns={"id": "call_id"})
        return _beside(_taken(heads, places), middle, _taken(self.tails(), places))


def _calls(page: _Page) -> pd.DataFrame:
    def course(detail: rows.Detail) -> tuple[Any, ...]:
        call, attempts = detail.bare_call(), detail.attempts
        first = call.first_response or attempts[0]
        is_silent = any(each.is_silent for each in attempts)
        cause = page.describe(first.findings[0] if first.findings else None)
        return call.outcome, call.recovered_by, is_silent, len(attempts), *cause

    courses = [*map(course, [_CLEAN, *page.details.values()])]
    which = np.zeros(page.count, int)
    which[[*page.details]] = np.arange(1, len(courses))
    names = ("outcome", "recovered_by", "silent", "attempts", *_OF_A_FINDING)

    sums = {name: page.columns[name] for name in _SUMS}
    hashes = [packed and packed.hex() for packed in page.columns["input_hash"]]
    for place, detail in page.details.items():
        hashes[place] = detail.input_hash or hashes[place]
        if len(detail.attempts) > 1 or detail.attempts[0].cached:
            for name, column in sums.items():
                column[place] = _sum(name, detail.attempts)
    measures = zip(MEASURE_COLUMNS, measure_table(page.columns["prompt_measures"]).T, strict=True)
    return _beside(
        page.heads(),
        _taken(typed_rows(names, courses), which),
        typed({**sums, **dict(measures), "input_hash": hashes}),
        page.tails(),
    )


def _sum(name: str, attempts: Sequence[Attempt]) -> float | None:
    """As in the rollups, a hit of the cache takes time but no tokens."""
    amounts = [
        0 if each.cached and name != "latency_ms" else getattr(each, name) for each in attempts
    ]
    return None if amounts.count(None) == len(amounts) else sum(filter(None, amounts))


def _attempts(page: _Page) -> pd.DataFrame:
    others = [name for name in _OF_AN_ATTEMPT if name not in _IN_COLUMNS]
    read_others = attrgetter(*others)

    def row(number: int, attempt: Attempt) -> tuple[Any, ...]:
        judgement = (number, attempt.ok, attempt.is_silent, len(attempt.findings))
        cause = page.describe(attempt.findings[0] if attempt.findings else None)
        return *judgement, *cause, *read_others(attempt)

    which = page.slice_places.copy()
    kinds = [row(1, Attempt(ok=True, model=each.model or None)) for each in page.slices]
    facts = {name: page.columns[name] for name in _IN_COLUMNS}
    # Each call's first attempt is at the call's own place, and the later ones follow them all.
    later_places, later_kinds = [], []
    for place, detail in page.details.items():
        which[place] = len(kinds)
        kinds.append(row(1, detail.attempts[0]))
        for number, attempt in enumerate(detail.attempts[1:], 2):
            later_places.append(place)
            later_kinds.append(len(kinds))
            kinds.append(row(number, attempt))
            for name, column in facts.items():
                column.append(getattr(attempt, name))
    places = np.append(np.arange(page.count), np.array(later_places, int))
    order = np.argsort(places, kind="stable")
    names = ("attempt", "ok", "silent", "findings", *_OF_A_FINDING, *others)
    middle = _beside(
        _taken(typed_rows(names, kinds), np.append(which, later_kinds)[order]),
        _taken(typed(facts), order),
        _taken(typed({"sample_weight": page.columns["sample_weight"]}), places[order]),
    )
    return page.around(places[order], middle)


def _findings(page: _Page) -> pd.DataFrame:
    names = ["model", "attempt", "finding", "silent", *_OF_A_FINDING]
    names += ["shape", "detail", "evidence", "start", "end"]
    found: list[tuple[Any, ...]] = [
        (
            *(attempt.model, number, rank, attempt.is_silent, *page.describe(finding)),
            *(finding.shape or None, finding.detail or None, attempt.evidence(finding) or None),
            *(finding.start, finding.end, place),
        )
        for place, detail in page.details.items()
        for number, attempt in enumerate(detail.attempts, 1)
        for rank, finding in enumerate(attempt.findings, 1)
    ]
    return page.around([place for *_, place in found], typed_rows(names, found))


def _taken(frame: pd.DataFrame, places: ArrayLike) -> pd.DataFrame:
    return frame.take(np.asarray(places, int)).reset_index(drop=True)


def _beside(*frames: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(frames, axis="columns")
