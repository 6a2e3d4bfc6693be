"""How far back the rollups by minute and hour reach.

They hold every call from the minute in the property `recent_since` on. It is stored so that
readers and writers need not agree on the time.
"""

import time

from sqlalchemy import Connection, delete, func, select

from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.properties import get_property, set_property

HOURS_KEPT = 50
"""Enough to hold the last 24 hours against the 24 before."""

_NAME = "recent_since"
_MOST_MINUTES_DELETED = 180


def first_minute_kept() -> int:
    return (int(time.time()) // 3600 - HOURS_KEPT) * 60


def complete_since(connection: Connection) -> int:
    return int(get_property(connection, _NAME) or 0)


def set_complete_since(connection: Connection, minute: int) -> None:
    """Call it with `dialects.lock` held."""
    set_property(connection, _NAME, str(minute))


def expire(connection: Connection, first_kept: int) -> bool:
    """Give up the earlier minutes and delete some of them. Says whether none is left."""
    if complete_since(connection) < first_kept:
        dialects.lock(connection)
        set_complete_since(connection, max(complete_since(connection), first_kept))
    c = tables.recent_calls.c
    oldest = connection.scalar(select(func.min(c.minute)).where(c.width == tables.HOUR_WIDTH))
    if oldest is None or oldest >= first_kept:
        return True
    end = min(oldest + _MOST_MINUTES_DELETED, first_kept)
    dialects.lock(connection)
    delete_minutes(connection, oldest, end)
    return end == first_kept


def delete_minutes(connection: Connection, start: int, end: int) -> None:
    for table in tables.RECENT.values():
        widths = table.c.width.in_([tables.MINUTE_WIDTH, tables.HOUR_WIDTH])
        connection.execute(delete(table).where(widths, table.c.minute.between(start, end - 1)))
