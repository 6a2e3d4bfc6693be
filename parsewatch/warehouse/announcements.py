"""What each address has been told of each alert, and which check is telling it right now."""

import time
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select

from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import microseconds

HOLD_SECONDS = 600
"""After so long, a check that took an announcement is given up for dead."""

Stage = Literal["due", "sent", "over"]

_table = tables.announcements


class Announcement(NamedTuple):
    time: int
    """When the check that last changed it began."""
    stage: Stage
    start: int | None = None
    usual_rate: float | None = None
    held_until: int | None = None


Announcements = Mapping[str, Announcement]
_REPLACING = "(name) DO UPDATE SET " + ",".join(f"{n}=excluded.{n}" for n in Announcement._fields)


def announced(warehouse: Warehouse, prefix: str) -> dict[str, Announcement]:
    with warehouse.reading() as connection:
        return _read(connection, prefix)


def take(
    warehouse: Warehouse, prefix: str, choose: Callable[[Announcements], Announcements]
) -> dict[str, Announcement]:
    """Store what `choose` makes of the announcements, and keep other checks from sending those.

    No lock is held while they are sent, since on SQLite it would stop the collectors.
    """
    if not choose(announced(warehouse, prefix)):
        return {}
    with warehouse.writing() as connection:
        dialects.lock(connection)
        known, now = _read(connection, prefix), microseconds(time.time())
        held = {name for name, each in known.items() if (each.held_until or 0) > now}
        taken = {name: each for name, each in choose(known).items() if name not in held}
        _write(connection, taken, held_until=now + microseconds(HOLD_SECONDS))
    return taken


def put_back(warehouse: Warehouse, announcements: Announcements) -> None:
    if announcements:
        with warehouse.writing() as connection:
            _write(connection, announcements, held_until=None)


def _read(connection: Connection, prefix: str) -> dict[str, Announcement]:
    found = connection.execute(select(_table).where(_table.c.name.startswith(prefix)))
    return {name: Announcement(*rest) for name, *rest in found}


def _write(connection: Connection, announcements: Announcements, held_until: int | None) -> None:
    rows = [(name, *each._replace(held_until=held_until)) for name, each in announcements.items()]
    dialects.insert_all(connection, _table, sorted(rows), _REPLACING)
