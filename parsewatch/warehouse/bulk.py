"""Reads some columns of many calls, at a fraction of the cost of a `Call` for each."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.calls import located
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.keys import SliceKey
from parsewatch.warehouse.scope import Scope

Columns = dict[str, list[Any]]
"""Values as they are stored, in order of time. `time` and `key` are always there."""

CALLS_A_PAGE = 30_000
_c = tables.calls.c


def column_pages(
    warehouse: Warehouse, scope: Scope, names: Sequence[str], *, only_detailed: bool = False
) -> Iterator[Columns]:
    """Whole days at a time. The last page may be empty."""
    conditions = [_c.detail.is_not(None)] if only_detailed else []
    columns = _empty(names)
    for start, end, _ in _days(warehouse, scope):
        with warehouse.reading() as connection:
            _extend(columns, connection, [*located(scope, start, end), *conditions])
        if len(columns["key"]) >= CALLS_A_PAGE:
            yield columns
            columns = _empty(names)
    yield columns


def latest_columns(warehouse: Warehouse, scope: Scope, names: Sequence[str], most: int) -> Columns:
    """All calls of a last stretch of the scope, so that none is chosen for what it holds."""
    columns = _empty(names)
    days = [*_days(warehouse, scope)]
    if days:
        start, end, calls = days.pop()
        while days and calls < most:
            start, _, count = days.pop()
            calls += count
        with warehouse.reading() as connection:
            if calls > most:
                start = _start_of_last(connection, scope, start, end, most)
            _extend(columns, connection, located(scope, start, end), most)
    return columns


def read_slice_keys(warehouse: Warehouse) -> dict[int, SliceKey]:
    slices = tables.slices.c
    query = select(slices.id, *(slices[name] for name in SliceKey._fields))
    with warehouse.reading() as connection:
        return {identity: SliceKey(*names) for identity, *names in connection.execute(query)}


def _empty(names: Sequence[str]) -> Columns:
    return {name: [] for name in ("time", "key", *names)}


def _days(warehouse: Warehouse, scope: Scope) -> Iterator[tuple[int, int, int]]:
    """The scope's part of each day with calls, and at most how many there are."""
    since, until = scope.times
    daily = tables.daily_calls.c
    query = select(daily.day, func.sum(daily.calls)).group_by(daily.day).order_by(daily.day)
    query = query.where(*scope.day_conditions(daily.day), *scope.slice_conditions(daily.slice_id))
    with warehouse.reading() as connection:
        days = connection.execute(query).all()
    for day, calls in days:
        midnight = day * MICROSECONDS_A_DAY
        yield max(midnight, since), min(midnight + MICROSECONDS_A_DAY, until), calls


def _start_of_last(connection: Connection, scope: Scope, start: int, end: int, most: int) -> int:
    """A time after which there are nearly `most` calls, found by halving in an index.

    Each step counts only the calls before those that are known to fit.
    """
    too_early, late_enough, middle, room = start, end, start, most
    while late_enough - too_early > 1:
        some = select(_c.time).where(*located(scope, middle, late_enough)).limit(room + 1)
        count = connection.execute(select(func.count()).select_from(some.subquery())).scalar_one()
        if count > room:
            too_early = middle
        elif middle == start or most - room + count >= 0.8 * most:
            return middle
        else:
            late_enough, room = middle, room - count
        middle = (too_early + late_enough) // 2
    return too_early  # many calls have this one time


def _extend(
    columns: Columns,
    connection: Connection,
    conditions: Sequence[ColumnElement[bool]],
    most: int | None = None,
) -> None:
    conditions = dialects.in_stored_order(connection, tables.calls, conditions)
    query = select(*(_c[name] for name in columns)).where(*conditions).limit(most)
    with connection.execute(query) as result:
        found = sorted(result.cursor.fetchall())  # the driver's tuples are far quicker than rows
    for place, column in enumerate(columns.values()):
        column += map(itemgetter(place), found)  # `zip` would keep the garbage collector busy
