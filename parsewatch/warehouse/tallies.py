"""The counts of what collectors saw and put in no call. They are kept for two weeks."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from parsewatch.records import Tally
from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import as_datetime, microseconds

_KEPT_SECONDS = 14 * 86_400
_IF_HIGHER = (
    "(key) DO UPDATE SET count = excluded.count, time = excluded.time"
    f" WHERE excluded.count > {tables.tallies.name}.count"
)


class Tallied(NamedTuple):
    app: str
    kind: str
    place: str
    total: int
    last: datetime


def write_tallies(connection: Connection, tallies: Sequence[Tally]) -> None:
    highest = {tally.id: tally for tally in sorted(tallies, key=lambda tally: tally.count)}
    if not highest:
        return
    rows = sorted(map(_row, highest.values()))
    dialects.insert_all(connection, tables.tallies, rows, _IF_HIGHER)
    c = tables.tallies.c
    old = select(c.key).where(c.time < microseconds(time.time() - _KEPT_SECONDS))
    connection.execute(
        delete(tables.tallies).where(c.key.in_(old.with_for_update(skip_locked=True)))
    )


def tallied(warehouse: Warehouse, since: datetime) -> list[Tallied]:
    """The highest totals first."""
    c = tables.tallies.c
    query = (
        select(c.app, c.kind, c.place, func.sum(c["count"]), func.max(c.time))
        .where(c.time >= microseconds(since.timestamp()))
        .group_by(c.app, c.kind, c.place)
        .order_by(func.sum(c["count"]).desc(), c.place)
    )
    with warehouse.reading() as connection:
        return [
            Tallied(app, kind, place, int(total), as_datetime(last))
            for app, kind, place, total, last in connection.execute(query)
        ]


def _row(tally: Tally) -> tuple[object, ...]:
    stored = {"key": bytes.fromhex(tally.id), "time": microseconds(tally.time)}
    names = {"app": tally.app, "kind": tally.kind, "place": tally.place}
    return tables.in_order(tables.tallies, {**stored, **names, "count": tally.count})
