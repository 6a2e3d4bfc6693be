"""From a request to its calls: by an id, a trace id or a label, as it was typed."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import bindparam, select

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
    Place,
    Sighting,
    mark_of,
    marks_in,
    rows_at,
)

_CALLS_A_READ = 200
_s = tables.sightings.c
_IN_BUCKETS = _s.bucket.in_(bindparam("buckets", expanding=True))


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
    for places in _places(warehouse, wanted, scope):
        with warehouse.reading() as connection:
            found = [(row.time, row.key) for row in rows_at(connection, places) if is_wanted(row)]
        keys = [call_key for _, call_key in sorted(found, reverse=True)]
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


def _signatures(warehouse: Warehouse, scope: Scope) -> set[int] | None:
    identity = tables.signatures.c.id
    if not (conditions := scope.signature_conditions(identity)):
        return None
    with warehouse.reading() as connection:
        return set(connection.scalars(select(identity).where(*conditions)))


def _places(warehouse: Warehouse, wanted: list[set[Mark]], scope: Scope) -> Iterator[list[Place]]:
    """Those in which every label was seen: newest first, in lots of whole minutes."""
    days = [day_number(row["day"]) for row in warehouse.totals("calls", scope, ["day"], ["calls"])]
    query = select(*_s).where(_IN_BUCKETS, *scope.slice_conditions(_s.slice_id + 0))
    any_sighting = query.order_by(_s.bucket).limit(1)  # unordered, Postgres may scan the table
    for day in reversed(days):
        each_label = [{"buckets": [mark.bucket(day) for mark in marks]} for marks in wanted]
        with warehouse.reading() as connection:
            # A common label has many rows a day, which are not read where another label has none.
            if not all(connection.execute(any_sighting, each).first() for each in each_label):
                continue
            seen = [{Sighting(*r).place for r in connection.execute(query, e)} for e in each_label]
        lot: list[Place] = []
        for _, of_minute in groupby(sorted(set.intersection(*seen), reverse=True), itemgetter(0)):
            lot += of_minute
            if len(lot) >= PLACES_A_QUERY:
                yield lot
                lot = []
        if lot:
            yield lot
