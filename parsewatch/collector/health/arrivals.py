"""Whether an app's records have stopped arriving: its silence is held against its own past."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import Literal

from parsewatch.collector.health.state import Health
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import each_call
from parsewatch.warehouse.health import count_calls
from parsewatch.warehouse.properties import is_simulated

_Arrival = Literal["arriving", "stopped", "unknown"]

_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)
_LEEWAY = timedelta(hours=1)  # no job ends at the same minute each day
_PAST = 8 * _WEEK
_RETIRED_AFTER = 4 * _WEEK
_TIMES_THAT_MAKE_A_HABIT = 3
_MISSING_CALLS_THAT_COUNT = 5
_WEEKEND_DAYS = 2
_APPS_NAMED = 5


def check_arrivals(state: Health, warehouse: Warehouse, now: datetime) -> None:
    if is_simulated(warehouse):
        state.arriving = bool(state.calls)
        return
    # A clock that is a little ahead must not hide today's calls.
    scope = Scope(start=now.date() - _RETIRED_AFTER - _PAST, end=now.date() + _DAY)
    apps: defaultdict[str, dict[date, int]] = defaultdict(dict)
    for row in warehouse.totals("calls", scope, ["app", "day"], ["calls"]):
        apps[row["app"]][row["day"]] = row["calls"]
    stopped = []
    for app, calls in apps.items():
        last = max(calls)
        past = {day: count for day, count in calls.items() if last - day < _PAST}
        since = f"{last}"
        arrival = _by_days(past, now.date())
        if arrival is None:
            arrival, moment = _by_hours(warehouse, Scope(app=app, start=min(past), end=last), now)
            since = f"{moment:%Y-%m-%d %H:%M} UTC"
        state.arriving |= arrival == "arriving"
        if arrival == "stopped":
            stopped.append(
                f"Records of the app `{app}` have stopped arriving: none since {since}, after"
                f" {counted(sum(past.values()), 'call')} on {len(past)} days. See that it runs and"
                " uses this warehouse, and run `parsewatch doctor` on its host."
            )
    state.problems += stopped[:_APPS_NAMED]
    if more := stopped[_APPS_NAMED:]:
        state.problems.append(f"So have those of {counted(len(more), 'more app')}.")


def _by_days(past: dict[date, int], today: date) -> _Arrival | None:
    """None where the silence is too short for whole days to tell."""
    first, last = min(past), max(past)
    silent_days = (today - last).days - 1
    if silent_days <= (_WEEKEND_DAYS if last - first < _WEEK else 0):
        return None
    if any((later - earlier).days > silent_days for earlier, later in pairwise(sorted(past))):
        return "arriving"
    # A burst, such as a trial or one import, sets up no expectation. Nor does a trickle.
    missing = silent_days * sum(past.values()) / ((last - first).days + 1)
    is_missed = len(past) > _TIMES_THAT_MAKE_A_HABIT and missing >= _MISSING_CALLS_THAT_COUNT
    return "stopped" if is_missed and today - last <= _RETIRED_AFTER else "unknown"


def _by_hours(warehouse: Warehouse, past: Scope, now: datetime) -> tuple[_Arrival, datetime]:
    """By the same hours of earlier weeks, or else of earlier days. Gives the last call's time."""
    last = _time_of_call(warehouse, past, newest=True)
    if last is None or now - last < _LEEWAY:
        return "arriving" if last else "unknown", now
    age = last - (_time_of_call(warehouse, past, newest=False) or last)
    weeks = [n * _WEEK for n in range(1, _TIMES_THAT_MAKE_A_HABIT + 1)]
    steps = weeks if age >= weeks[-1] else [n * _DAY for n in range(1, _WEEK.days + 1)]
    steps = [step for step in steps if now - last <= step <= age]
    enough = _MISSING_CALLS_THAT_COUNT
    for step in steps:
        if count_calls(warehouse, past, last + _LEEWAY - step, now - step, at_most=enough) < enough:
            return "arriving", last
    return "stopped" if len(steps) >= _TIMES_THAT_MAKE_A_HABIT else "unknown", last


def _time_of_call(warehouse: Warehouse, scope: Scope, *, newest: bool) -> datetime | None:
    call = next(each_call(warehouse, scope, newest_first=newest, page=1), None)
    return datetime.fromtimestamp(call.time, UTC) if call else None
