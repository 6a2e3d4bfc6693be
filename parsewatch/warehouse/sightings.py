"""Keeps the index by which calls are found from a label or a trace id.

A row says that a slice had the label in one minute, so a label that many calls share costs little.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, Select, bindparam, delete, or_, select

from parsewatch.privacy.sealing import split_seal
from parsewatch.records import Call
from parsewatch.warehouse import dialects, rows, tables
from parsewatch.warehouse.days import MICROSECONDS_A_DAY

TRACE_ID = ""
"""The key under which a trace id is indexed."""
PLACES_A_QUERY = 20
_MINUTE = 60_000_000
_IS_HEX_ID = re.compile("[0-9a-f]{32}").fullmatch
_c, _s = tables.calls.c, tables.sightings.c
_MARKED = select(_c.key, _c.time, _c.slice_id, _c.signature_id, _c.trace_id, _c.labels).where(
    or_(_c.trace_id.is_not(None), _c.labels.is_not(None))
)


class Mark(NamedTuple):
    """A label or a trace id, as it is compared."""

    key: str
    value: str

    def bucket(self, day: int) -> int:
        text = f"{self.key}\0{self.value}".encode(errors="replace")
        return rows.hash_bucket(day, hashlib.blake2b(text, digest_size=4).digest())


class Place(NamedTuple):
    """One minute of a slice."""

    start: int
    slice_id: int


class Sighting(NamedTuple):
    bucket: int
    slice_id: int
    minute: int

    @property
    def place(self) -> Place:
        return Place(
            (self.bucket >> 32) * MICROSECONDS_A_DAY + self.minute * _MINUTE, self.slice_id
        )


def mark_of(key: str, stored: str) -> Mark:
    """Tracers write one id with and without hyphens. Any other text is compared as it is."""
    value, seal = split_seal(stored)
    if key == TRACE_ID and _IS_HEX_ID(digits := value.lower().replace("-", "")):
        return Mark(key, digits)
    return Mark(key, seal or value)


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
    theirs = _of_rows(connection.execute(_MARKED.where(_c.key.in_(keys))))
    if not theirs:
        return
    # A writer adds no row that is there already, so its call must be seen here, or come after.
    dialects.exclude_writers(connection, tables.sightings)
    doomed = set(keys)
    neighbours = rows_at(connection, {each.place for each in theirs})
    theirs -= _of_rows(row for row in neighbours if row.key not in doomed)
    if theirs:
        this = [_s[name] == bindparam(f"its_{name}") for name in Sighting._fields]
        each = [
            {f"its_{name}": value for name, value in s._asdict().items()} for s in sorted(theirs)
        ]
        connection.execute(delete(tables.sightings).where(*this), each)


def rows_at(connection: Connection, places: Iterable[Place]) -> Iterator[Any]:
    """Of the calls in these slices and minutes that have a label or a trace id."""
    rest = iter(places)
    while some := [*islice(rest, PLACES_A_QUERY)]:
        values = {f"{n}_{i}": v for i, place in enumerate(some) for n, v in place._asdict().items()}
        yield from connection.execute(_at_places(len(some)), values).all()


@cache
def _at_places(count: int) -> Select[*tuple[Any, ...]]:
    """Building a statement takes far longer than running it."""

    def at(index: int) -> ColumnElement[bool]:
        start = bindparam(f"start_{index}", type_=BigInteger)
        during = _c.time.between(start, start + (_MINUTE - 1))
        return (_c.slice_id == bindparam(f"slice_id_{index}")) & during

    return _MARKED.where(or_(*map(at, range(count))))


def marks_in(row: Any) -> list[Mark]:
    trace_id = row.trace_id and rows.unpack_trace_id(row.trace_id)
    return marks_of(trace_id, row.labels and rows.decode_labels(row.labels))


def _of_rows(found: Iterable[Any]) -> set[Sighting]:
    return {each for row in found for each in _sightings(row, marks_in(row))}


def _sightings(row: Any, marks: list[Mark]) -> Iterator[Sighting]:
    day, time = divmod(row.time, MICROSECONDS_A_DAY)
    return (Sighting(mark.bucket(day), row.slice_id, time // _MINUTE) for mark in marks)
