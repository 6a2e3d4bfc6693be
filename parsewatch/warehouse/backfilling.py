"""Adds the calls that format 1 stored to the rollups by minute. It only makes pages quicker."""

from sqlalchemy import Connection

from parsewatch.warehouse import dialects, recent, tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_MINUTE, week_number
from parsewatch.warehouse.dimensions import Dimensions
from parsewatch.warehouse.failure_types import may_write
from parsewatch.warehouse.keys import RetryKindKey
from parsewatch.warehouse.recounting import tally_calls
from parsewatch.warehouse.rollups import write_recent
from parsewatch.warehouse.scope import EVERYTHING
from parsewatch.warehouse.stretches import SINGLE_CALLS, Stretch

_HOUR = tables.HOUR_WIDTH


def backfill(warehouse: Warehouse) -> None:
    """An hour at a time, newest first. It may be stopped, and run beside writers or itself."""
    if not may_write(warehouse):
        return
    dimensions = Dimensions()
    # A writer whose hour has just turned may be deleting the oldest.
    oldest = recent.first_minute_kept() + _HOUR
    while True:
        with warehouse.reading() as connection:
            if recent.complete_since(connection) <= oldest:
                return
        with warehouse.writing_a_step() as connection:
            dialects.lock(connection)
            dialects.exclude_writers(connection, tables.recent_calls)
            dimensions = dimensions.checked(connection)
            end = -(-recent.complete_since(connection) // _HOUR) * _HOUR
            start = max(min(end - _HOUR, oldest + recent.HOURS_KEPT * _HOUR), oldest)
            _count_anew(connection, dimensions, start, end)
            recent.set_complete_since(connection, start)


def _count_anew(connection: Connection, dimensions: Dimensions, start: int, end: int) -> None:
    def kind_id(kind: RetryKindKey) -> int:
        week = week_number(start // (24 * _HOUR))
        return dimensions.retry_kinds.resolve(connection, kind, week)[0]

    recent.delete_minutes(connection, start, end)
    stretch = Stretch(SINGLE_CALLS, start * MICROSECONDS_A_MINUTE, end * MICROSECONDS_A_MINUTE)
    tallies = tally_calls(connection, EVERYTHING, stretch, MICROSECONDS_A_MINUTE, kind_id=kind_id)
    write_recent(connection, tallies)
