"""What the warehouse knows of its own state."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import and_, delete, false, func, select

from parsewatch.warehouse import tables
from parsewatch.warehouse.connection import Warehouse, WarehouseError
from parsewatch.warehouse.days import as_datetime
from parsewatch.warehouse.keys import SliceKey
from parsewatch.warehouse.limits import OTHER
from parsewatch.warehouse.properties import get_property
from parsewatch.warehouse.scope import Scope

_COUNTED = (
    (tables.slices, tables.daily_calls.c.slice_id, tables.daily_calls.c.calls),
    (tables.signatures, tables.daily_findings.c.signature_id, tables.daily_findings.c.mentions),
    (tables.retry_kinds, tables.daily_retries.c.retry_kind_id, tables.daily_retries.c.attempts),
)
# Where 0.1.0 counted every new slice once it had 30,000.
_OVERFLOW = and_(*(tables.slices.c[name] == OTHER for name in SliceKey._fields))


class Dropped(NamedTuple):
    reason: str
    calls: int
    last: datetime


def drops(warehouse: Warehouse) -> list[Dropped]:
    c = tables.drops.c
    query = select(c.reason, func.sum(c["count"]), func.max(c.time)).group_by(c.reason)
    with warehouse.reading() as connection:
        rows = connection.execute(query)
        return [Dropped(reason, int(count), as_datetime(last)) for reason, count, last in rows]


def folded(warehouse: Warehouse, scope: Scope, column: str) -> dict[str, int]:
    """For each chain, how many calls, findings or retries have `(other)` in this column."""
    dimension, reference, measure = next(each for each in _COUNTED if column in each[0].c)
    others = select(dimension.c.id).where(dimension.c[column] == OTHER)
    if dimension is tables.slices:
        others = others.where(~_OVERFLOW)
    rollup, chain = reference.table.c, tables.slices.c.chain
    query = (
        select(chain, func.sum(measure))
        .join_from(reference.table, tables.slices, tables.slices.c.id == rollup.slice_id)
        .where(*scope.day_conditions(rollup.day), reference.in_(others.correlate(None)))
        .group_by(chain)
    )
    with warehouse.reading() as connection:
        if connection.scalar(others.limit(1)) is None:
            return {}
        return {name: int(count) for name, count in connection.execute(query) if count}


def overflowed(warehouse: Warehouse, scope: Scope) -> int:
    """How many calls 0.1.0 counted under no name at all."""
    daily = tables.daily_calls.c
    among = daily.slice_id.in_(select(tables.slices.c.id).where(_OVERFLOW))
    query = select(func.sum(daily.calls)).where(among, *scope.day_conditions(daily.day))
    with warehouse.reading() as connection:
        return int(connection.scalar(query) or 0)


def holds_up_writers(warehouse: Warehouse) -> bool:
    """A lock may let readers through. One who may not write cannot tell, and gets False."""
    try:
        with warehouse.writing() as connection:
            connection.execute(delete(tables.calls).where(false()))
    except WarehouseError as error:
        return not error.denied
    return False


def size_in_bytes(warehouse: Warehouse) -> int:
    with warehouse.reading() as connection:
        if warehouse.path:
            pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(connection.exec_driver_sql(pages).scalar_one())
        sizes = select(*(func.pg_total_relation_size(name) for name in tables.metadata.tables))
        return sum(connection.execute(sizes).one())


def pruned_calls(warehouse: Warehouse) -> int:
    with warehouse.reading() as connection:
        return int(get_property(connection, "pruned_calls") or 0)
