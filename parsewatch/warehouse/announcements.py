"""Which alerts have been delivered."""

import time
from collections.abc import Collection

from sqlalchemy import delete, select

from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import microseconds

_name = tables.announcements.c.name


def announced(warehouse: Warehouse, prefix: str) -> set[str]:
    with warehouse.reading() as connection:
        return set(connection.scalars(select(_name).where(_name.startswith(prefix))))


def record(warehouse: Warehouse, added: Collection[str], ended: Collection[str]) -> None:
    now = microseconds(time.time())
    with warehouse.writing() as connection:
        rows = [(name, now) for name in sorted(added)]
        dialects.insert_all(connection, tables.announcements, rows, "DO NOTHING")
        connection.execute(delete(tables.announcements).where(_name.in_(ended)))
