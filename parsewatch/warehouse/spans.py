"""When each slice ran: from its first to its last call of each day."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from sqlalchemy import BigInteger, ColumnElement, Select, cast, func, select

from parsewatch.warehouse import tables
from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.scope import Scope

_daily, _c = tables.daily_calls.c, tables.calls.c


class Span(Struct, frozen=True, order=True, gc=False):
    """A year has many thousands, which a `Struct` keeps from the garbage collector."""

    first: int
    last: int
    calls: int


def calls_in(spans: Iterable[Span]) -> int:
    return sum([span.calls for span in spans])


def _day_edge(stored: ColumnElement[int], pick: Any, otherwise: int) -> ColumnElement[int]:
    """Format 1 stored no times. There the calls tell, unless they have been pruned."""
    midnight = cast(_daily.day, BigInteger) * MICROSECONDS_A_DAY
    during = _c.time.between(midnight, midnight + (MICROSECONDS_A_DAY - 1))
    found = select(pick(_c.time)).where(_c.slice_id == _daily.slice_id, during)
    return func.coalesce(stored, found.scalar_subquery(), midnight + otherwise)


FIRST_TIME = _day_edge(_daily.first_time, func.min, 0)
LAST_TIME = _day_edge(_daily.last_time, func.max, MICROSECONDS_A_DAY - 1)
SPAN = func.min(FIRST_TIME), func.max(LAST_TIME), func.sum(_daily.calls)


def spans_by(scope: Scope, *groups: Any) -> Select[*tuple[Any, ...]]:
    """Rows of the groups and then their span, over the days that the scope touches."""
    return (
        select(*groups, *SPAN)
        .join_from(tables.daily_calls, tables.slices, tables.slices.c.id == _daily.slice_id)
        .where(*scope.day_conditions(_daily.day), *scope.slice_conditions(_daily.slice_id))
        .group_by(*groups)
    )


def active_slices(scope: Scope, start: int, end: int) -> Select[Any]:
    """The ids of the scope's slices that have calls on the days between two times."""
    return select(_daily.slice_id).where(
        _daily.day.between(start // MICROSECONDS_A_DAY, (end - 1) // MICROSECONDS_A_DAY),
        *scope.slice_conditions(_daily.slice_id),
    )
