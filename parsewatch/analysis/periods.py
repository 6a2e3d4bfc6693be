"""Periods and their steps. Days and ISO weeks are UTC, and a week is named by its Monday."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Literal

from parsewatch.analysis.formatting import day_name, zone_name
from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.days import as_datetime
from parsewatch.warehouse.scope import EVERYTHING
from parsewatch.warehouse.timeline import first_and_last_calls, is_quick_by_minute

Step = Literal["minute", "hour", "day", "week"]

MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
_MOST_DAILY_POINTS = 92
_LONGEST_BY_MINUTE = 3 * HOUR
_LONGEST_BY_HOUR = 2 * DAY
_SIZES: dict[Step, timedelta] = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": WEEK}


def today() -> date:
    return datetime.now(UTC).date()


def floored(moment: datetime, size: timedelta) -> datetime:
    """The start of its minute, hour or UTC day."""
    return moment - (moment - as_datetime(0)) % size


def monday_of(day: date) -> date:
    return day - day.weekday() * DAY


def last_full_week() -> date:
    return monday_of(today()) - WEEK


def week_name(day: date) -> str:
    year, week, _ = day.isocalendar()
    return f"{year}-W{week:02}"


def parse_week(name: str) -> date:
    match = re.fullmatch(r"(19[7-9]\d|2\d{3})-?W(\d\d?)", name.strip(), re.IGNORECASE)
    if not match:
        raise ParsewatchError(f"{name!r} is not an ISO week, such as {week_name(today())}.")
    try:
        return date.fromisocalendar(int(match[1]), int(match[2]), 1)
    except ValueError:
        raise ParsewatchError(f"The year {match[1]} has no week {int(match[2])}.") from None


def weeks_with_calls(warehouse: Warehouse, scope: Scope = EVERYTHING) -> list[date]:
    """Their Mondays, newest first."""
    return [row["week"] for row in reversed(warehouse.totals("calls", scope, ["week"], ["calls"]))]


@dataclass(frozen=True)
class Period:
    """Days, both ends included. `between` makes one that is exact to the moment."""

    start: date
    end: date
    times: tuple[datetime, datetime] | None = None

    @classmethod
    def between(cls, since: datetime, until: datetime) -> "Period":
        since, until = since.astimezone(UTC), until.astimezone(UTC)
        return cls(since.date(), (until - timedelta.resolution).date(), (since, until))

    @classmethod
    def last(cls, length: timedelta) -> "Period":
        """Up to now, in whole minutes."""
        minute = floored(datetime.now(UTC), MINUTE)
        return cls.between(minute - length, minute + MINUTE)

    @classmethod
    def of(cls, warehouse: Warehouse, scope: Scope) -> "Period":
        """A scope's time. An open end stops at the first or last day with calls."""
        start = scope.start or (scope.since and scope.since.astimezone(UTC).date())
        end = scope.end or (scope.until and scope.until.astimezone(UTC).date())
        if not (start and end):
            days = [row["day"] for row in warehouse.totals("calls", scope, ["day"], ["calls"])]
            days = days or [start or end or today()]
            start, end = start or days[0], end or days[-1]
        if scope.since or scope.until:
            return cls.between(*map(as_datetime, replace(scope, start=start, end=end).times))
        return cls(start, end)

    @classmethod
    def of_all_calls(cls, warehouse: Warehouse) -> "Period":
        """To the minute while that is short and quick to total, else in days."""
        first, last = first_and_last_calls(warehouse) or (datetime.now(UTC),) * 2
        exact = cls.between(floored(first, MINUTE), floored(last, MINUTE) + MINUTE)
        is_short = exact.step in ("minute", "hour") and is_quick_by_minute(warehouse, first)
        return exact if is_short else cls(first.date(), last.date())

    @classmethod
    def week(cls, day: date) -> "Period":
        return cls(monday_of(day), monday_of(day) + 6 * DAY)

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    @property
    def moments(self) -> tuple[datetime, datetime]:
        """Its first, and the first that is past it."""
        midnight = datetime.combine(self.start, time(), UTC)
        return self.times or (midnight, midnight + self.days * DAY)

    @property
    def length(self) -> timedelta:
        since, until = self.moments
        return until - since

    @property
    def before(self) -> "Period":
        """A period that is as long, and ends where this one starts."""
        if self.times:
            return Period.between(self.times[0] - self.length, self.times[0])
        return Period(self.start - self.length, self.start - DAY)

    @property
    def step(self) -> Step:
        if self.times and self.length <= _LONGEST_BY_HOUR:
            return "minute" if self.length <= _LONGEST_BY_MINUTE else "hour"
        return "day" if self.days <= _MOST_DAILY_POINTS else "week"

    def name(self, zone: tzinfo = UTC) -> str:
        """In clock times of that zone where it is short, else in days."""
        if self.step in ("day", "week"):
            return f"{day_name(self.start)} – {day_name(self.end)}, UTC"
        start, end = (moment.astimezone(zone) for moment in self.moments)
        last_day = "" if end.date() == start.date() else f"{day_name(end)} "
        return f"{day_name(start)} {start:%H:%M} – {last_day}{end:%H:%M} {zone_name(end)}"

    def points(self, step: Step) -> list[date]:
        """The start of each minute or hour, each day, or each week's Monday."""
        since, until = self.moments
        first, last = point_of(since, step), point_of(until - timedelta.resolution, step)
        return [first + index * _SIZES[step] for index in range((last - first) // _SIZES[step] + 1)]

    def limit(self, scope: Scope) -> Scope:
        since, until = self.times or (None, None)
        return replace(scope, start=self.start, end=self.end, since=since, until=until)


def point_of(moment: datetime, step: Step) -> date:
    """The one of `Period.points` in which a moment lies."""
    if step in ("minute", "hour"):
        return floored(moment, _SIZES[step])
    return moment.date() if step == "day" else monday_of(moment.date())
