"""From a request to its calls: by an id, a trace id or a label, as it was typed."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, select

from parsewatch.plurals import counted
from parsewatch.privacy.hashing import hash_key
from parsewatch.privacy.sealing import seal_of, split_seal
from parsewatch.records import Call
from parsewatch.warehouse import rows, tables
from parsewatch.warehouse.calls import CallReader, Ending, calls_where, days_with, located
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, MICROSECONDS_A_MINUTE
from parsewatch.warehouse.scope import EVERYTHING, Scope
from parsewatch.warehouse.sightings import (
    PLACES_A_QUERY,
    TRACE_ID,
    Mark,
    Place,
    mark_of,
    marks_in,
    places_with_all,
    rows_at,
)

_c = tables.calls.c


def calls_with_id(
    warehouse: Warehouse, call_id: str, scope: Scope = EVERYTHING, outcome: Ending | None = None
) -> list[Call]:
    """Each app may have one. An id that may be private is stored as its keyed hash."""
    with warehouse.reading() as connection:
        apps = connection.scalars(select(tables.slices.c.app).distinct()).all()
    ids = [call_id.strip(), hash_key().hash(call_id.strip())[:32]]
    names = [*ids, *(f"{app}\0{each}" for app in apps for each in ids)]
    keys = [rows.pack(name, 16)[0] for name in names]
    return [*calls_where(warehouse, _c.key.in_(keys), scope, outcome)]


def calls_of_trace(
    warehouse: Warehouse, trace_id: str, scope: Scope = EVERYTHING, outcome: Ending | None = None
) -> Iterator[Call]:
    return calls_with_labels(warehouse, [(TRACE_ID, trace_id)], scope, outcome)


def calls_with_labels(
    warehouse: Warehouse,
    labels: Sequence[tuple[str, str]],
    scope: Scope = EVERYTHING,
    outcome: Ending | None = None,
) -> Iterator[Call]:
    """Those with all, newest first. A masked value is found as it was typed, and as it is shown."""
    wanted = [
        {mark_of(key, value.strip()), Mark(key, seal_of(value.strip(), hash_key()))}
        for key, value in labels
    ]
    return _calls_with_marks(warehouse, wanted, scope, outcome)


def public_spelling(warehouse: Warehouse, key: str, typed: str, stored: str) -> str:
    """What finds the same calls as a typed value, and tells no more than the warehouse does.

    `stored` is the value in one of those calls. Another, with another input, may have it unmasked.
    """
    if not (seal := split_seal(stored)[1]):
        return stored
    plain = mark_of(key, typed)
    return plain.value if any(_calls_with_marks(warehouse, [{plain}], EVERYTHING, None)) else seal


def _calls_with_marks(
    warehouse: Warehouse, wanted: list[set[Mark]], scope: Scope, outcome: Ending | None
) -> Iterator[Call]:
    since, until = scope.times
    signatures = _signatures(warehouse, scope)

    def is_wanted(row: Any) -> bool:
        marks = marks_in(row)
        return (
            since <= row.time < until
            and (signatures is None or row.signature_id in signatures)
            and not any(spellings.isdisjoint(marks) for spellings in wanted)
        )

    reader = CallReader()
    for places in _places(warehouse, wanted, scope, outcome):
        with warehouse.reading() as connection:
            found = [(row.time, row.key) for row in rows_at(connection, places) if is_wanted(row)]
        keys = [call_key for _, call_key in sorted(found, reverse=True)]
        yield from reader.each(warehouse, keys, outcome)


def other_keys_warning(warehouse: Warehouse) -> str | None:
    own = hash_key().id
    by_key = warehouse.totals("calls", by=["hash_key_id"], measures=["calls"])
    others = [row for row in by_key if row["hash_key_id"] not in ("", own)]
    if not others:
        return None
    return (
        f"This host's hash key ({own}) cannot find the inputs or masked labels of"
        f" {counted(sum(row['calls'] for row in others), 'call')}, hashed with a different key"
        f" ({', '.join(row['hash_key_id'] for row in others)}). Set PARSEWATCH_HASH_KEY to it."
    )


def _signatures(warehouse: Warehouse, scope: Scope) -> set[int] | None:
    identity = tables.signatures.c.id
    if not (conditions := scope.signature_conditions(identity)):
        return None
    with warehouse.reading() as connection:
        return set(connection.scalars(select(identity).where(*conditions)))


def _places(
    warehouse: Warehouse, wanted: list[set[Mark]], scope: Scope, outcome: Ending | None
) -> Iterator[list[Place]]:
    """Those in which every label was seen: newest first, in lots of whole minutes."""
    in_scope = select(tables.slices.c.id).where(*scope.slice_conditions(tables.slices.c.id))
    slices = None
    for day, _ in reversed(days_with(warehouse, scope, outcome)):
        with warehouse.reading() as connection:
            if not (seen := places_with_all(connection, wanted, day)):
                continue
            slices = slices or set(connection.scalars(in_scope))
            seen = {place for place in seen if place.slice_id in slices}
            # Failures are few, so a common label's other minutes are not read to find them.
            if outcome not in (None, "first_try") or scope.types:
                seen &= _places_with(connection, outcome, scope, day)
        lot: list[Place] = []
        for _, of_minute in groupby(sorted(seen, reverse=True), itemgetter(0)):
            lot += of_minute
            if len(lot) >= PLACES_A_QUERY:
                yield lot
                lot = []
        if lot:
            yield lot


def _places_with(
    connection: Connection, outcome: Ending | None, scope: Scope, day: int
) -> set[Place]:
    midnight = day * MICROSECONDS_A_DAY
    those = located(scope, midnight, midnight + MICROSECONDS_A_DAY, outcome)
    found = connection.execute(select(_c.time, _c.slice_id).where(*those))
    return {Place(time - time % MICROSECONDS_A_MINUTE, slice_id) for time, slice_id in found}
