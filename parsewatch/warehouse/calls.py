"""Reads single calls. The rollups say which days to look in, so no query scans the table."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Select, bindparam, select

from parsewatch.records import Call, Outcome
from parsewatch.warehouse import rows, tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, as_date, day_number, microseconds
from parsewatch.warehouse.dimensions import newest_stamps
from parsewatch.warehouse.scope import EVERYTHING, Scope
from parsewatch.warehouse.spans import active_slices

Ending = Outcome | Literal["silent"]
"""An outcome, or a first response that the parser accepted in spite of a finding."""

_PAGE = 2_000
_MOST_SORTED = 5_000
_c = tables.calls.c
_BY_KEY = select(tables.calls).where(_c.key.in_(bindparam("keys", expanding=True)))
# Every silent failure has an accepted attempt and then findings, and hardly any other call does.
_MAY_BE_SILENT = _c.detail.like('%"ok":true%"findings":%')


def ended(call: Call, outcome: Ending | None) -> bool:
    """Whether the totals count the call under it. None means any."""
    if outcome == "silent":
        return call.first_response is not None and call.first_response.is_silent
    return outcome in (None, call.outcome)


def each_call(
    warehouse: Warehouse,
    scope: Scope = EVERYTHING,
    *,
    outcome: Ending | None = None,
    with_text: bool = False,
    newest_first: bool = False,
    after: Call | None = None,
    page: int = _PAGE,
) -> Iterator[Call]:
    """Calls in order of time, read a page at a time. `after` is the last one already seen."""

    def within(start: int, end: int) -> list[ColumnElement[bool]]:
        texts = [_c.sample_weight > 0, _c.detail.is_not(None)] if with_text else []
        return [*texts, *located(scope, start, end, outcome)]

    position = (microseconds(after.time), rows.key_of(after)[0]) if after else None
    if position:
        day = as_date(position[0] // MICROSECONDS_A_DAY)
        scope = replace(scope, end=day) if newest_first else replace(scope, start=day)
    reader, comes_before = CallReader(), operator.gt if newest_first else operator.lt
    days = days_with(warehouse, scope, outcome)
    for start, end in _windows(days[::-1] if newest_first else days, scope, newest_first):
        for places in _places(warehouse, within, start, end, newest_first):
            keys = [
                key for time, key in places if not position or comes_before(position, (time, key))
            ]
            yield from reader.each(warehouse, keys, outcome, page)


def latest_calls(
    warehouse: Warehouse,
    scope: Scope = EVERYTHING,
    *,
    limit: int = 50,
    outcome: Ending | None = None,
    with_text: bool = False,
    after: Call | None = None,
) -> list[Call]:
    """One page of calls, newest first. The last of it, as `after`, gives the next."""
    calls = each_call(
        warehouse,
        scope,
        outcome=outcome,
        with_text=with_text,
        newest_first=True,
        after=after,
        page=min(limit, _PAGE),
    )
    return list(islice(calls, limit))


def calls_for_input(
    warehouse: Warehouse,
    input_hash: str,
    scope: Scope = EVERYTHING,
    *,
    outcome: Ending | None = None,
    limit: int | None = None,
) -> Iterator[Call]:
    """The calls made for one input, newest first."""
    packed, _ = rows.pack(input_hash, 32)
    buckets = [rows.hash_bucket(day, packed) for day, _ in days_with(warehouse, scope, outcome)]
    has_input = _c.hash_bucket.in_(buckets) & (_c.input_hash == packed)
    return calls_where(warehouse, has_input, scope, outcome, limit)


def calls_where(
    warehouse: Warehouse,
    indexed: ColumnElement[bool],
    scope: Scope,
    outcome: Ending | None,
    limit: int | None = None,
) -> Iterator[Call]:
    """Newest first. Only the given condition's index is used."""
    start, end = scope.times
    query = select(_c.key).where(
        indexed,
        (_c.time + 0).between(start, end - 1),
        *scope.slice_conditions(_c.slice_id + 0),
        *scope.signature_conditions(_c.signature_id + 0),
        *_may_have(outcome),
    )
    with warehouse.reading() as connection:
        keys = [*connection.scalars(query.order_by(_c.time.desc(), _c.key.desc()).limit(limit))]
    return CallReader().each(warehouse, keys, outcome)


def commonest_input(warehouse: Warehouse, scope: Scope, *, among: int) -> tuple[int, int]:
    """Of up to so many of the scope's calls: how many are for one input, and how many were read."""
    during = located(scope, *scope.times)
    with warehouse.reading() as connection:
        inputs = connection.scalars(select(_c.input_hash).where(*during).limit(among)).all()
    return max(Counter(filter(None, inputs)).values(), default=0), len(inputs)


def located(
    scope: Scope, start: int, end: int, outcome: Ending | None = None
) -> list[ColumnElement[bool]]:
    """Conditions that find a scope's calls between two times through one index."""
    during = [_c.time >= start, _c.time < end, *_may_have(outcome)]
    by_signature = scope.signature_conditions(_c.signature_id)
    if outcome == "silent":
        by_signature.append(_c.signature_id.in_(_silent_signatures(start, end)))
    if by_signature:
        # Adding zero keeps the planner from the index of slices, which is far less selective.
        return [*by_signature, *during, *scope.slice_conditions(_c.slice_id + 0)]
    return [_c.slice_id.in_(active_slices(scope, start, end)), *during]


def _may_have(outcome: Ending | None) -> list[ColumnElement[bool]]:
    """No column tells a silent failure, so `ended` has the last word."""
    if outcome is None:
        return []
    if outcome == "silent":
        return [_MAY_BE_SILENT]
    detailed = [] if outcome == "first_try" else [_c.detail.is_not(None)]  # for the smaller index
    return [_c.outcome == rows.OUTCOMES[outcome], *detailed]


def _silent_signatures(start: int, end: int) -> Select[Any]:
    daily = tables.daily_findings.c
    days = daily.day.between(start // MICROSECONDS_A_DAY, (end - 1) // MICROSECONDS_A_DAY)
    return select(daily.signature_id).where(days, daily.silent > 0)


def days_with(warehouse: Warehouse, scope: Scope, outcome: Ending | None) -> list[tuple[int, int]]:
    """The days that have such calls, each with about how many."""
    if scope.signature_conditions(_c.signature_id):
        measure, totals = "calls", warehouse.totals("findings", scope, ["day"], ["calls"])
    else:
        measure = outcome or "calls"
        totals = warehouse.totals("calls", scope, ["day"], [measure])
    return [(day_number(row["day"]), row[measure]) for row in totals if row[measure]]


def _windows(
    days: Iterable[tuple[int, int]], scope: Scope, newest_first: bool
) -> Iterator[tuple[int, int]]:
    """Spans of time that hold about a page each, if the day's calls are evenly spread."""
    since, until = scope.times
    for day, count in days:
        start, end = (
            max(day * MICROSECONDS_A_DAY, since),
            min((day + 1) * MICROSECONDS_A_DAY, until),
        )
        parts = count // _PAGE + 1
        edges = [start + (end - start) * part // parts for part in range(parts + 1)]
        spans = list(pairwise(edges))
        yield from reversed(spans) if newest_first else spans


def _places(
    warehouse: Warehouse,
    within: Callable[[int, int], list[ColumnElement[bool]]],
    start: int,
    end: int,
    newest_first: bool,
) -> Iterator[list[tuple[int, bytes]]]:
    """The times and keys in a span, in order. A span with a burst of calls is halved."""
    query = select(_c.time, _c.key).where(*within(start, end))
    with warehouse.reading() as connection:
        found = connection.execute(query.limit(_MOST_SORTED if end - start > 1 else None)).all()
    if len(found) < _MOST_SORTED or end - start == 1:
        yield sorted(((time, key) for time, key in found), reverse=newest_first)
        return
    middle = (start + end) // 2
    halves = [(start, middle), (middle, end)]
    for half in halves[::-1] if newest_first else halves:
        yield from _places(warehouse, within, *half, newest_first)


class CallReader:
    """Turns rows into calls, and remembers the slices and types that they refer to."""

    def __init__(self) -> None:
        self._slices: dict[int, Any] = {}
        self._types: dict[int, int | None] = {}
        self._stamps: tuple[Any, ...] = ()

    def each(
        self, warehouse: Warehouse, keys: Sequence[bytes], outcome: Ending | None, page: int = 200
    ) -> Iterator[Call]:
        """Those that ended so, with only a page of them in memory."""
        for first in range(0, len(keys), page):
            calls = self.by_key(warehouse, keys[first : first + page]).values()
            yield from (call for call in calls if ended(call, outcome))

    def by_key(self, warehouse: Warehouse, keys: Sequence[bytes]) -> dict[bytes, Call]:
        """The calls in the order of the keys, without those that have been pruned meanwhile."""
        with warehouse.reading() as connection:
            found = {row.key: row for row in connection.execute(_BY_KEY, {"keys": keys}).all()}
            kept = [key for key in keys if key in found]
            return dict(
                zip(kept, self.calls(connection, [found[key] for key in kept]), strict=True)
            )

    def calls(self, connection: Connection, found: Sequence[Any]) -> list[Call]:
        if (stamps := newest_stamps(connection)) != self._stamps:
            self._slices, self._types, self._stamps = {}, {}, stamps
        if missing := {row.slice_id for row in found} - self._slices.keys():
            slices, schemas = tables.slices, tables.schemas
            joined = slices.outerjoin(schemas, schemas.c.digest == slices.c.schema_digest)
            query = select(slices, schemas.c.text).select_from(joined)
            wanted = query.where(slices.c.id.in_(missing))
            self._slices |= {row.id: row for row in connection.execute(wanted)}
        if any(row.detail for row in found):
            signatures = tables.signatures.c
            newer = signatures.id > len(self._types)
            types = connection.execute(select(signatures.id, signatures.type).where(newer))
            self._types |= {row.id: row.type for row in types}
        return [rows.from_row(row, self._slices[row.slice_id], self._types) for row in found]
