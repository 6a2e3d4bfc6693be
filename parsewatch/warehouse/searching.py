"""The ways to name calls, for `find`, `prune` and the dashboard's search."""

import heapq
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple

from parsewatch.privacy import hash_input
from parsewatch.privacy.names import masked_name
from parsewatch.records import Call
from parsewatch.warehouse import finding, rows
from parsewatch.warehouse.calls import Ending, calls_for_input
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.scope import EVERYTHING, Scope
from parsewatch.warehouse.sightings import TRACE_ID, has_seals

_BETWEEN_LABELS = re.compile(r"(?<![\s,])[\s,]+(?=[^\s,=]+=)")


class Wanted(NamedTuple):
    kind: Literal["input hash", "label", "trace id", "id"]
    values: tuple[str, ...]
    is_hashed_here: bool = False

    @classmethod
    def input(cls, value: object) -> "Wanted":
        return cls("input hash", (hash_input(value),), is_hashed_here=True)

    @classmethod
    def labels(cls, typed: Iterable[str]) -> "Wanted | None":
        """None unless each is `key=value`."""
        parts = [[part.strip() for part in label.split("=", 1)] for label in typed]
        if not parts or not all(len(pair) == 2 and pair[0] for pair in parts):
            return None
        is_masked = any(masked_name(value, is_label=True) != value for _, value in parts)
        return cls("label", tuple(map("=".join, parts)), is_hashed_here=is_masked)

    def __str__(self) -> str:
        return f"with the {self.kind} {' and '.join(self.values)}"

    def calls(
        self,
        warehouse: Warehouse,
        scope: Scope = EVERYTHING,
        outcome: Ending | None = None,
        *,
        most_needed: int | None = None,
    ) -> Iterator[Call]:
        """Newest first."""
        if self.kind == "label":
            labels = [label.partition("=")[::2] for label in self.values]
            return finding.calls_with_labels(warehouse, labels, scope, outcome)
        (value,) = self.values
        if self.kind == "trace id":
            return finding.calls_of_trace(warehouse, value, scope, outcome)
        if self.kind == "id":
            return iter(finding.calls_with_id(warehouse, value, scope, outcome))
        return calls_for_input(warehouse, value, scope, outcome=outcome, limit=most_needed)

    def as_stored(self, warehouse: Warehouse, call: Call) -> str:
        """A text that finds the same calls and has only what is stored. `call` is one of them."""
        spelling = partial(finding.public_spelling, warehouse)
        if self.kind == "label":
            stored, typed = call.labels or {}, (label.split("=", 1) for label in self.values)
            return "\n".join(f"{key}={spelling(key, value, stored[key])}" for key, value in typed)
        if self.kind == "trace id":
            return spelling(TRACE_ID, self.values[0], call.trace_id or "")
        return call.id if self.kind == "id" else call.input_hash or ""

    def may_need_key(self, warehouse: Warehouse) -> bool:
        """Even a plain value is masked under a key such as `token`, or where an input has it."""
        return self.is_hashed_here or (self.kind in ("label", "trace id") and has_seals(warehouse))


class Search:
    """A text that does not say what it is. Each of its readings that names a stored call counts."""

    def __init__(self, warehouse: Warehouse, *texts: str) -> None:
        self._warehouse = warehouse
        self.newest = {
            wanted: call
            for wanted in dict.fromkeys(each for text in texts for each in _readings(text))
            if (call := next(wanted.calls(warehouse, most_needed=1), None))
        }
        """The newest call of each such reading, in the whole warehouse."""

    def calls(self, scope: Scope, outcome: Ending | None, most_needed: int) -> Iterator[Call]:
        """Newest first, and each once."""
        found = [
            wanted.calls(self._warehouse, scope, outcome, most_needed=most_needed)
            for wanted in self.newest
        ]
        merged = heapq.merge(*found, key=position, reverse=True)
        return (next(same) for _, same in groupby(merged, position))

    def as_stored(self) -> list[str]:
        """The same search without what was typed, which may be an input or a secret."""
        texts = (wanted.as_stored(self._warehouse, call) for wanted, call in self.newest.items())
        return [*dict.fromkeys(texts)]

    def warning(self) -> str | None:
        """Of calls that it may have missed."""
        if self.newest and not any(wanted.is_hashed_here for wanted in self.newest):
            return None
        return finding.other_keys_warning(self._warehouse)


def position(call: Call) -> tuple[float, bytes]:
    """What lists of calls are ordered by."""
    return call.time, rows.key_of(call)[0]


def _readings(text: str) -> Iterator[Wanted]:
    bare = text.strip()
    # Copying gains or loses the last line's end, and a browser's field drops each carriage return.
    for spelling in (text, bare, text.rstrip("\n"), text + "\n"):
        yield Wanted.input(spelling)
        yield Wanted.input(spelling.replace("\n", "\r\n"))
    with suppress(ValueError, RecursionError):
        yield Wanted.input(json.loads(text))
    yield from (Wanted(kind, (bare,)) for kind in ("input hash", "id", "trace id"))
    for typed in ([bare], bare.splitlines(), _BETWEEN_LABELS.split(bare)):
        if labels := Wanted.labels(typed):
            yield labels
