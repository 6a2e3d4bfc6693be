"""From a request to its calls: by an id, a trace id or a label, as it was typed."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, select

from parsewatch.plurals import counted
from parsewatch.privacy.hashing import hash_key
from parsewatch.privacy.sealing import seal_of
from parsewatch.records import Call
from parsewatch.warehouse import rows, tables
from parsewatch.warehouse.calls import CallReader
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import day_number
from parsewatch.warehouse.scope import EVERYTHING, Scope
from parsewatch.warehouse.sightings import (
    PLACES_A_QUERY,
    TRACE_ID,
    Mark,
    Sighting,
    mark_of,
    marks_in,
    within,
)

_CALLS_A_READ = 200
_c, _s = tables.calls.c, tables.sightings.c


def calls_with_id(warehouse: Warehouse, call_id: str) -> list[Call]:
    """Each app may have one."""
    with warehouse.reading() as connection:
        apps = connection.scalars(select(tables.slices.c.app).distinct()).all()
    names = [call_id.strip(), *(f"{app}\0{call_id.strip()}" for app in apps)]
    return [*CallReader().by_key(warehouse, [rows.pack(name, 16)[0] for name in names]).values()]


def calls_of_trace(
    warehouse: Warehouse, trace_id: str, scope: Scope = EVERYTHING
) -> Iterator[Call]:
    return calls_with_labels(warehouse, [(TRACE_ID, trace_id)], scope)


def calls_with_labels(
    warehouse: Warehouse, labels: Sequence[tuple[str, str]], scope: Scope = EVERYTHING
) -> Iterator[Call]:
    """Those with all, newest first. A masked value is found as it was typed, and as it is shown."""
    wanted = [
        {mark_of(key, value.strip()), Mark(key, seal_of(value.strip(), hash_key()))}
        for key, value in labels
    ]

    def has_all(row: Any) -> bool:
        marks = marks_in(row)
        return not any(spellings.isdisjoint(marks) for spellings in wanted)

    reader = CallReader()
    for sightings in _sightings(warehouse, wanted[0], scope):
        places = []
        with warehouse.reading() as connection:
            for start in range(0, len(sightings), PLACES_A_QUERY):
                query = select(_c.time, _c.key, _c.trace_id, _c.labels).where(
                    within(sightings[start : start + PLACES_A_QUERY]), *_narrowing(scope)
                )
                places += [(row.time, row.key) for row in connection.execute(query) if has_all(row)]
        keys = [call_key for _, call_key in sorted(set(places), reverse=True)]
        for start in range(0, len(keys), _CALLS_A_READ):
            yield from reader.by_key(warehouse, keys[start : start + _CALLS_A_READ]).values()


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


def _narrowing(scope: Scope) -> list[ColumnElement[bool]]:
    start, end = scope.times
    return [(_c.time + 0).between(start, end - 1), *scope.signature_conditions(_c.signature_id + 0)]


def _sightings(warehouse: Warehouse, marks: set[Mark], scope: Scope) -> Iterator[list[Sighting]]:
    """Newest first, in lots of whole minutes."""
    days = [day_number(row["day"]) for row in warehouse.totals("calls", scope, ["day"], ["calls"])]
    query = select(*_s).where(*scope.slice_conditions(_s.slice_id + 0))
    for day in reversed(days):
        with warehouse.reading() as connection:
            found = connection.execute(query.where(_s.bucket.in_([m.bucket(day) for m in marks])))
            of_day = sorted((Sighting(*row) for row in found), key=lambda each: -each.minute)
        lot: list[Sighting] = []
        for _, of_minute in groupby(of_day, key=lambda each: each.minute):
            lot += of_minute
            if len(lot) >= PLACES_A_QUERY // 10:
                yield lot
                lot = []
        if lot:
            yield lot
