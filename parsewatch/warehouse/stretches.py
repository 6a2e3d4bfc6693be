"""Splits a range of time into stretches, each of which one table can total."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from parsewatch.warehouse import recent, spans, tables
from parsewatch.warehouse.days import MICROSECONDS_A_DAY as DAY
from parsewatch.warehouse.days import MICROSECONDS_A_MINUTE as MINUTE
from parsewatch.warehouse.days import MICROSECONDS_AN_HOUR as HOUR
from parsewatch.warehouse.days import as_date
from parsewatch.warehouse.scope import Scope

SINGLE_CALLS = 1


class Stretch(NamedTuple):
    width: int
    """The microseconds that each row covers: a day, an hour, a minute, or `SINGLE_CALLS`."""
    start: int
    end: int
    slices: Sequence[int] | None = None
    """Where it is not for all of the scope's."""


def split(connection: Connection, scope: Scope, widest: int) -> list[Stretch]:
    """The fewest rows that cover a scope exactly, none wider than `widest`."""
    start, end = scope.times
    if widest < DAY:
        return [*_within_days(Stretch(widest, start, end), recent.complete_since(connection))]
    found: list[Stretch] = []
    for part in _aligned(Stretch(DAY, start, end), [DAY]):
        found += [part] if part.width == DAY else _part_of_a_day(connection, scope, part)
    return found


def _part_of_a_day(connection: Connection, scope: Scope, part: Stretch) -> Iterator[Stretch]:
    """A slice whose calls of that day are all within the part has its total for the day."""
    day, whole, cut = part.start // DAY, [], []
    that_day = spans.spans_by(scope.on_days(as_date(day), as_date(day)), tables.slices.c.id)
    for slice_id, first, last, _ in connection.execute(that_day).all():
        if part.start <= first and last < part.end:
            whole.append(slice_id)
        elif part.start <= last and first < part.end:
            cut.append(slice_id)
    if whole:
        yield Stretch(DAY, day * DAY, (day + 1) * DAY, whole)
    if cut:
        rest = part._replace(width=HOUR, slices=cut)
        yield from _within_days(rest, recent.complete_since(connection))


def _within_days(whole: Stretch, complete_since: int) -> Iterator[Stretch]:
    middle = min(max(complete_since * MINUTE, whole.start), whole.end)
    yield from _aligned(whole._replace(end=middle), [])
    widths = [width for width in (HOUR, MINUTE) if width <= whole.width]
    yield from _aligned(whole._replace(start=middle), widths)


def _aligned(whole: Stretch, widths: Sequence[int]) -> Iterator[Stretch]:
    """Rows of the first width where they fit, and narrower ones at both ends."""
    if whole.start >= whole.end:
        return
    if not widths:
        yield whole._replace(width=SINGLE_CALLS)
        return
    width, *narrower = widths
    start, end = -(-whole.start // width) * width, whole.end // width * width
    yield from _aligned(whole._replace(end=min(start, whole.end)), narrower)
    if start < end:
        yield whole._replace(width=width, start=start, end=end)
    if start <= end:
        yield from _aligned(whole._replace(start=end), narrower)
