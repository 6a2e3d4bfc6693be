"""What the warehouse knows of its own state."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from parsewatch.warehouse import tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import as_datetime
from parsewatch.warehouse.properties import get_property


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
