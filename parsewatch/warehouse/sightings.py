"""Keeps the index by which calls are found from a label or a trace id.

A row says that a slice had the label in one minute, so a label that many calls share costs little.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, or_, select

from parsewatch.privacy.sealing import split_seal
from parsewatch.records import Call
from parsewatch.warehouse import dialects, rows, tables
from parsewatch.warehouse.days import MICROSECONDS_A_DAY

TRACE_ID = ""
"""The key under which a trace id is indexed."""
PLACES_A_QUERY = 100
_MINUTE = 60_000_000
_c, _s = tables.calls.c, tables.sightings.c
_MARKED = or_(_c.trace_id.is_not(None), _c.labels.is_not(None))
_COLUMNS = (_c.time, _c.slice_id, _c.trace_id, _c.labels)


class Mark(NamedTuple):
    """A label or a trace id, as it is compared."""

    key: str
    value: str

    def bucket(self, day: int) -> int:
        text = f"{self.key}\0{self.value}".encode(errors="replace")
        return rows.hash_bucket(day, hashlib.blake2b(text, digest_size=4).digest())


class Sighting(NamedTuple):
    bucket: int
    slice_id: int
    minute: int

    @property
    def start(self) -> int:
        return (self.bucket >> 32) * MICROSECONDS_A_DAY + self.minute * _MINUTE


def mark_of(key: str, stored: str) -> Mark:
    """Tracers write one id with and without hyphens."""
    value, seal = split_seal(stored)
    return Mark(key, seal or (value.lower().replace("-", "") if key == TRACE_ID else value))


def marks_of(trace_id: str | None, labels: Mapping[str, str] | None) -> list[Mark]:
    marks = [mark_of(*label) for label in labels.items()] if labels else []
    return [*marks, mark_of(TRACE_ID, trace_id)] if trace_id else marks


def add_sightings(connection: Connection, stored: Iterable[tuple[Any, Call]]) -> None:
    """Index calls that were just inserted, each given with its row."""
    found = {
        sighting
        for row, call in stored
        if call.trace_id or call.labels
        for sighting in _sightings(row, marks_of(call.trace_id, call.labels))
    }
    dialects.insert_all(connection, tables.sightings, sorted(found), "DO NOTHING")


def remove_sightings(connection: Connection, keys: Collection[bytes]) -> None:
    """Before calls are deleted, remove the rows that no other call needs."""
    theirs = _stored(connection, _c.key.in_(keys))
    places = iter({(each.slice_id, each.start): each for each in theirs}.values())
    doomed = set(keys)
    while some := [*islice(places, PLACES_A_QUERY)]:
        theirs -= _stored(connection, within(some), but=doomed)
    if theirs:
        this = [_s[name] == bindparam(f"its_{name}") for name in Sighting._fields]
        each = [
            {f"its_{name}": value for name, value in s._asdict().items()} for s in sorted(theirs)
        ]
        connection.execute(delete(tables.sightings).where(*this), each)


def within(sightings: Iterable[Sighting]) -> ColumnElement[bool]:
    """The condition for the calls of their slices and minutes."""
    return or_(
        *(
            (_c.slice_id == each.slice_id) & _c.time.between(each.start, each.start + _MINUTE - 1)
            for each in sightings
        )
    )


def marks_in(row: Any) -> list[Mark]:
    trace_id = row.trace_id and rows.unpack_trace_id(row.trace_id)
    return marks_of(trace_id, row.labels and rows.decode_labels(row.labels))


def _stored(
    connection: Connection, condition: ColumnElement[bool], but: Collection[bytes] = ()
) -> set[Sighting]:
    found = connection.execute(select(_c.key, *_COLUMNS).where(condition, _MARKED))
    return {each for row in found if row.key not in but for each in _sightings(row, marks_in(row))}


def _sightings(row: Any, marks: list[Mark]) -> Iterator[Sighting]:
    day, time = divmod(row.time, MICROSECONDS_A_DAY)
    return (Sighting(mark.bucket(day), row.slice_id, time // _MINUTE) for mark in marks)
