"""Keeps the index by which calls are found from a label or a trace id.

Each label of each call is one entry: four bytes of its hash, and four of the call's slice and
minute. A row for each would take up to ten times the disk, so a row is a page of entries, and a
search has the database scan the pages' hashes. A shelf holds the pages of one kind of mark from one
span of ten minutes. Writers add to its open page, which gets a number of its own once it is full.
"""

import secrets
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple
from zlib import crc32

from msgspec import Struct
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    bindparam,
    delete,
    exists,
    or_,
    select,
)

from parsewatch.privacy.sealing import split_seal
from parsewatch.records import Call
from parsewatch.warehouse import dialects, rows, tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, MICROSECONDS_A_MINUTE

TRACE_ID = ""
"""The key under which a trace id is indexed."""
PLACES_A_QUERY = 20
_MINUTES_A_SPAN = 10
_SPANS_A_DAY = MICROSECONDS_A_DAY // MICROSECONDS_A_MINUTE // _MINUTES_A_SPAN
_ENTRIES_A_PAGE = 120  # Postgres keeps a row of twice as many in one piece
_OPEN_PAGE = 0
_WIDTH = 4
_KINDS = _OF_TRACES, _OF_SEALS, _OF_VALUES = 0, 1, 2
_UPDATING = "(kind, span, page) DO UPDATE SET"
_c, _s = tables.calls.c, tables.sightings.c
_MARKED = select(_c.key, _c.time, _c.slice_id, _c.signature_id, _c.trace_id, _c.labels).where(
    or_(_c.trace_id.is_not(None), _c.labels.is_not(None))
)


class Mark(Struct, frozen=True, gc=False):
    """A label or a trace id, as it is compared."""

    key: str
    value: str

    @property
    def kind(self) -> int:
        """A search for one kind need not scan the others."""
        if self.value.startswith("#"):
            return _OF_SEALS
        return _OF_TRACES if self.key == TRACE_ID else _OF_VALUES

    @property
    def hash(self) -> int:
        return crc32(f"{self.key}\0{self.value}".encode(errors="replace"))


class Place(NamedTuple):
    """One minute of a slice."""

    start: int
    slice_id: int


Shelf = tuple[int, int]
"""A kind and a span."""
Entry = tuple[int, int]
"""A mark's hash, and a slice and a minute of the span in one number."""


def mark_of(key: str, stored: str) -> Mark:
    """Tracers write one id with and without hyphens. Any other text is compared as it is."""
    value, seal = split_seal(stored)
    if key == TRACE_ID and rows.is_hex_id(digits := value.lower().replace("-", "")):
        return Mark(key, digits)
    return Mark(key, seal or value)


def marks_in(row: Any) -> list[Mark]:
    return _marks(row.trace_id, row.labels and rows.decode_labels(row.labels))


def add_sightings(connection: Connection, stored: Iterable[tuple[Any, Call]]) -> None:
    """Index calls that were just inserted, each given with its row."""
    marked = ((row, _marks(row.trace_id, call.labels)) for row, call in stored)
    pages = []
    for shelf, entries in sorted(_entries(marked).items()):  # one order, so none can deadlock
        for start in range(0, len(entries), _ENTRIES_A_PAGE):
            some = entries[start : start + _ENTRIES_A_PAGE]
            number = _page_number() if len(some) == _ENTRIES_A_PAGE else _OPEN_PAGE
            pages.append(_page(shelf, number, some))
    if pages:
        dialects.insert_all(connection, tables.sightings, pages, _appending(connection))


def remove_sightings(connection: Connection, found: Iterable[Any]) -> None:
    """For rows of `calls` that are deleted, take their entries out of the pages."""
    theirs = {s: Counter(e) for s, e in _entries((row, marks_in(row)) for row in found).items()}
    if not theirs:
        return
    near = _s.kind.in_(_KINDS), _s.span.in_({span for _, span in theirs})
    query = select(tables.sightings).where(*near).order_by(_s.kind, _s.span).with_for_update()
    changed = []
    for kind, span, number, hashes, places in connection.execute(query):
        doomed = theirs.get((kind, span))
        if doomed and not doomed.keys().isdisjoint(entries := _unpacked(hashes, places)):
            changed.append(_page((kind, span), number, [*_without(entries, doomed)]))
    replacing = f"{_UPDATING} hashes = excluded.hashes, places = excluded.places"
    dialects.insert_all(connection, tables.sightings, changed, replacing)
    connection.execute(delete(tables.sightings).where(*near, _s.hashes == b""))


def has_seals(warehouse: Warehouse) -> bool:
    with warehouse.reading() as connection:
        return bool(connection.scalar(select(exists().where(_s.kind == _OF_SEALS))))


def places_with_all(connection: Connection, labels: Sequence[set[Mark]], day: int) -> set[Place]:
    """Where a day's calls with every label may be. A label is given as its spellings."""

    # A common label is in many pages, which are not read on a day that lacks another label.
    if len(labels) > 1 and not all(
        any(_pages_with(connection, mark, day, most=1) for mark in marks) for marks in labels
    ):
        return set()
    seen = [{p for mark in marks for p in _places_of(connection, mark, day)} for marks in labels]
    return set.intersection(*seen)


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
        during = _c.time.between(start, start + (MICROSECONDS_A_MINUTE - 1))
        return (_c.slice_id == bindparam(f"slice_id_{index}")) & during

    return _MARKED.where(or_(*map(at, range(count))))


def _marks(trace_id: bytes | None, labels: Mapping[str, str] | None) -> list[Mark]:
    marks = [mark_of(*label) for label in labels.items()] if labels else []
    if trace_id and (digits := rows.trace_digits(trace_id)):
        marks.append(Mark(TRACE_ID, digits))
    elif trace_id:
        marks.append(mark_of(TRACE_ID, rows.unpack_trace_id(trace_id)))
    return marks


@cache
def _page_search(on_sqlite: bool, most: int | None) -> Select[*tuple[Any, ...]]:
    during = _s.span.between(bindparam("first"), bindparam("last"))
    holds = dialects.holds_bytes(on_sqlite, _s.hashes, bindparam("hash", type_=_s.hashes.type))
    query = select(_s.span, _s.hashes, _s.places).where(_s.kind == bindparam("kind"), during, holds)
    return query.order_by(_s.span).limit(most)  # unordered, Postgres may scan the table


def _pages_with(
    connection: Connection, mark: Mark, day: int, most: int | None = None
) -> Sequence[Any]:
    during = {"first": day * _SPANS_A_DAY, "last": (day + 1) * _SPANS_A_DAY - 1}
    query = _page_search(dialects.is_sqlite(connection), most)
    return connection.execute(
        query, {"kind": mark.kind, "hash": _packed([mark.hash]), **during}
    ).all()


def _places_of(connection: Connection, mark: Mark, day: int) -> Iterator[Place]:
    wanted = _packed([mark.hash])
    for span, hashes, places in _pages_with(connection, mark, day):
        at = -1
        while (at := hashes.find(wanted, at + 1)) >= 0:
            if at % _WIDTH == 0:
                place = int.from_bytes(places[at : at + _WIDTH], "little")
                slice_id, minute = divmod(place, _MINUTES_A_SPAN)
                yield Place((span * _MINUTES_A_SPAN + minute) * MICROSECONDS_A_MINUTE, slice_id)


def _entries(marked: Iterable[tuple[Any, list[Mark]]]) -> dict[Shelf, list[Entry]]:
    """For rows of `calls` with their marks."""
    shelves: defaultdict[Shelf, list[Entry]] = defaultdict(list)
    for row, marks in marked:
        span, minute = divmod(row.time // MICROSECONDS_A_MINUTE, _MINUTES_A_SPAN)
        for mark in marks:
            shelves[mark.kind, span].append((mark.hash, row.slice_id * _MINUTES_A_SPAN + minute))
    return shelves


def _without(entries: Iterable[Entry], doomed: Counter[Entry]) -> Iterator[Entry]:
    """It uses up `doomed`, since a call that stays may have an entry that is alike."""
    for entry in entries:
        if entry not in doomed:
            yield entry
        elif doomed[entry] > 1:
            doomed[entry] -= 1
        else:
            del doomed[entry]


def _appending(connection: Connection) -> str:
    name, kind = tables.sightings.name, _s.hashes.type.compile(connection.dialect)
    joined = (f"{c} = CAST({name}.{c} || excluded.{c} AS {kind})" for c in ("hashes", "places"))
    is_full = f"length({name}.hashes) + length(excluded.hashes) >= {_ENTRIES_A_PAGE * _WIDTH}"
    number = f"CASE WHEN {is_full} THEN {_page_number()} ELSE {name}.page END"
    return f"{_UPDATING} {', '.join(joined)}, page = {number}"


def _page_number() -> int:
    return secrets.randbits(63) | 1


def _page(shelf: Shelf, number: int, entries: Sequence[Entry]) -> dialects.Row:
    return *shelf, number, _packed([e[0] for e in entries]), _packed([e[1] for e in entries])


def _packed(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


def _unpacked(hashes: bytes, places: bytes) -> list[Entry]:
    form = f"<{len(hashes) // _WIDTH}I"
    return [*zip(struct.unpack(form, hashes), struct.unpack(form, places), strict=True)]
