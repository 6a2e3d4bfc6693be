"""What people have said of failure types. Nothing is overwritten, so the rows are the history."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, func, select

from parsewatch.privacy.cleaning import NAME_CHARACTERS, storable
from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import as_datetime, stored_time
from parsewatch.warehouse.failure_types import may_write
from parsewatch.warehouse.scope import EVERYTHING, Scope

Status = Literal["open", "resolved", "muted"]

NOTE_CHARACTERS = 2_000

_YEARS = range(1971, 2500)
_Name = Annotated[str, Meta(max_length=NAME_CHARACTERS)]
_Time = Annotated[datetime, Meta(tz=True)]
_c = tables.statuses.c


class Entry(Struct, frozen=True, kw_only=True):
    """One step in the history of a type in one app and chain."""

    app: _Name
    chain: _Name
    status: Status
    time: _Time
    until: _Time | None = None
    """When a mute ends."""
    note: Annotated[str, Meta(max_length=NOTE_CHARACTERS)] = ""

    def __post_init__(self) -> None:
        if any(moment and moment.year not in _YEARS for moment in (self.time, self.until)):
            raise ValueError(f"A status must be dated from {_YEARS[0]} to {_YEARS[-1]}.")


def read_histories(warehouse: Warehouse, scope: Scope = EVERYTHING) -> dict[int, list[Entry]]:
    """By type, oldest first. Of the scope, only the apps, chains and types count."""
    query = select(tables.statuses).order_by(_c.time, _c.id)
    for column, names in ((_c.app, scope.app), (_c.chain, scope.chain), (_c.type, scope.types)):
        if names is not None:
            query = query.where(column.in_([names] if isinstance(names, str) else names))
    histories = defaultdict(list)
    with warehouse.reading() as connection:
        for row in connection.execute(query):
            times = {"time": as_datetime(row.time), "until": row.until and as_datetime(row.until)}
            entry = Entry(app=row.app, chain=row.chain, status=row.status, note=row.note, **times)
            histories[row.type].append(entry)
    return dict(histories)


def may_set(warehouse: Warehouse) -> bool:
    return may_write(warehouse, tables.statuses, "INSERT")


def count_entries(warehouse: Warehouse) -> int:
    with warehouse.reading() as connection:
        return _last_id(connection)


def add_entries(connection: Connection, type_id: int, entries: Iterable[Entry]) -> None:
    """Those that the history has already are skipped."""
    dialects.lock(connection)
    identity = (_c.app, _c.chain, _c.status, _c.time)
    known = set(map(tuple, connection.execute(select(*identity).where(_c.type == type_id))))
    rows: list[dialects.Row] = []
    first_id = _last_id(connection) + 1
    for entry in entries:
        row = asdict(entry) | {
            name: storable(getattr(entry, name)).replace("\0", "\ufffd")
            for name in ("app", "chain", "note")
        }
        row |= {"time": stored_time(entry.time), "until": entry.until and stored_time(entry.until)}
        if tuple(row[column.name] for column in identity) not in known:
            row |= {"id": first_id + len(rows), "type": type_id}
            rows.append(tables.in_order(tables.statuses, row))
    dialects.insert_all(connection, tables.statuses, rows, "DO NOTHING")


def _last_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(_c.id))) or 0
