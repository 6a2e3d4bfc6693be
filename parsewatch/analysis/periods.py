"""UTC days and ISO weeks. A week is named by its Monday."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.scope import EVERYTHING

Step = Literal["day", "week"]

DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
_MOST_DAILY_POINTS = 92


def today() -> date:
    return datetime.now(UTC).date()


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
    """Days, both ends included."""

    start: date
    end: date

    @classmethod
    def of(cls, warehouse: Warehouse, scope: Scope) -> "Period":
        """A scope's days. An open end stops at the first or last day with calls."""
        if scope.start and scope.end:
            return cls(scope.start, scope.end)
        days = [row["day"] for row in warehouse.totals("calls", scope, ["day"], ["calls"])]
        days = days or [scope.start or scope.end or today()]
        return cls(scope.start or days[0], scope.end or days[-1])

    @classmethod
    def week(cls, day: date) -> "Period":
        return cls(monday_of(day), monday_of(day) + 6 * DAY)

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    @property
    def before(self) -> "Period":
        """A period of as many days, ending on the eve of this period."""
        return Period(self.start - self.days * DAY, self.start - DAY)

    @property
    def step(self) -> Step:
        return "day" if self.days <= _MOST_DAILY_POINTS else "week"

    def points(self, step: Step) -> list[date]:
        """Each day, or each week's Monday."""
        first, size = (self.start, DAY) if step == "day" else (monday_of(self.start), WEEK)
        return [first + index * size for index in range((self.end - first) // size + 1)]

    def limit(self, scope: Scope) -> Scope:
        return replace(scope, start=self.start, end=self.end)
