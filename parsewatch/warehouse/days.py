"""Stored days and times, to and from Python's."""

from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

MICROSECONDS_A_MINUTE = 60_000_000
MICROSECONDS_AN_HOUR = 60 * MICROSECONDS_A_MINUTE
MICROSECONDS_A_DAY = 24 * MICROSECONDS_AN_HOUR
EPOCH_WEEKDAY = 3
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH.toordinal()


@lru_cache(maxsize=4096)
def as_date(day: int) -> date:
    return date.fromordinal(day + _EPOCH.toordinal())


def week_number(day: int) -> int:
    return (day + EPOCH_WEEKDAY) // 7


def microseconds(seconds: float) -> int:
    return round(seconds * 1e6)


def stored_time(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def as_datetime(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time)
