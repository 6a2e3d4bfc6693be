"""When each slice ran: from its first to its last call of a day, or more finely."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, Select, cast, func, literal, select

from parsewatch.warehouse import tables
from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.scope import Scope

_PARTS_OF_A_SPAN = 12
_MOST_CALLS_LISTED = 2_000
_daily, _c = tables.daily_calls.c, tables.calls.c


class Span(NamedTuple):
    first: int
    last: int
    calls: int


def _day_edge(stored: ColumnElement[int], pick: Any, otherwise: int) -> ColumnElement[int]:
    """Format 1 stored no times. There the calls tell, unless they have been pruned."""
    midnight = cast(_daily.day, BigInteger) * MICROSECONDS_A_DAY
    during = _c.time.between(midnight, midnight + (MICROSECONDS_A_DAY - 1))
    found = select(pick(_c.time)).where(_c.slice_id == _daily.slice_id, during)
    return func.coalesce(stored, found.scalar_subquery(), midnight + otherwise)


FIRST_TIME = _day_edge(_daily.first_time, func.min, 0)
LAST_TIME = _day_edge(_daily.last_time, func.max, MICROSECONDS_A_DAY - 1)


def daily_spans(scope: Scope, *names: str) -> Select[*tuple[Any, ...]]:
    """Rows of a slice's id, or of these names, and then their span on one of the scope's days."""
    groups = [tables.slices.c[name] for name in names] or [_daily.slice_id]
    return (
        select(*groups, func.min(FIRST_TIME), func.max(LAST_TIME), func.sum(_daily.calls))
        .join_from(tables.daily_calls, tables.slices, tables.slices.c.id == _daily.slice_id)
        .where(*scope.day_conditions(_daily.day), *scope.slice_conditions(_daily.slice_id))
        .group_by(_daily.day, *groups)
    )


def active_slices(scope: Scope, start: int, end: int) -> Select[Any]:
    """The ids of the scope's slices that have calls on the days between two times."""
    return select(_daily.slice_id).where(
        _daily.day.between(start // MICROSECONDS_A_DAY, (end - 1) // MICROSECONDS_A_DAY),
        *scope.slice_conditions(_daily.slice_id),
    )


def count_stored(connection: Connection, scope: Scope, start: int, end: int, at_most: int) -> int:
    """The calls between two times that have not been pruned."""
    found = select(literal(1)).where(*_during(active_slices(scope, start, end), start, end))
    counting = select(func.count()).select_from(found.limit(at_most).subquery())
    return connection.execute(counting).scalar_one()


def finer_spans(
    connection: Connection, scope: Scope, span: Span, cuts: Collection[int]
) -> list[Span]:
    """The stored calls of a span: singly where they are few, else in parts that end at the cuts.

    Both read only the index of slices, and the parts need no sorting.
    """
    start, end = span.first, span.last + 1
    ids = connection.scalars(active_slices(scope, start, end)).all()
    if span.calls <= _MOST_CALLS_LISTED:
        times = connection.scalars(select(_c.time).where(*_during(ids, start, end)))
        return [Span(time, time, 1) for time in sorted(times)]
    edges = sorted({start, end, *(cut for cut in cuts if start < cut < end)})
    parts = []
    for low, high in pairwise(edges):
        step = -((low - high) // _PARTS_OF_A_SPAN)
        for at in range(low, high, step):
            parts += _part(connection, ids, at, min(at + step, high))
    return parts


def _part(connection: Connection, ids: Sequence[int], start: int, end: int) -> list[Span]:
    # One aggregate to a subquery, which lets the least and the greatest be looked up.
    among = f"slice_id IN ({','.join(map(str, ids))})"
    during = f"FROM {tables.calls.name} WHERE time >= {start} AND time < {end} AND"
    edges = ", ".join(
        f"{pick}((SELECT {pick}(time) {during} slice_id = s.id))" for pick in ("min", "max")
    )
    first, last, calls = connection.exec_driver_sql(
        f"SELECT {edges}, (SELECT count(*) {during} {among})"
        f" FROM {tables.slices.name} s WHERE {among.replace('slice_id', 'id')}"
    ).one()
    return [Span(first, last, calls)] if calls else []


def _during(slices: Any, start: int, end: int) -> list[ColumnElement[bool]]:
    return [_c.slice_id.in_(slices), _c.time >= start, _c.time < end]
