"""Whether calls have stopped: the silence of an app or a chain is held against its own past."""

from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Literal

from parsewatch.collector.health.pauses import (
    LEEWAY,
    SLOT,
    TIMES_THE_LONGEST_PAUSE,
    ends_in_unusual_pause,
    lateness,
)
from parsewatch.plurals import counted
from parsewatch.warehouse.pulses import Pulse

Arrival = Literal["arriving", "stopped", "unknown"]

_MINUTE, _HOUR = timedelta(minutes=1), timedelta(hours=1)
_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)
_SHORTEST_SILENCE = 15 * _MINUTE
_CEASELESS = 2 * _MINUTE  # a chain that has a call this often is missed within minutes
_PAST = 8 * _WEEK
_RETIRED_AFTER = 4 * _WEEK
_TIMES_THAT_MAKE_A_HABIT = 3
_MISSING_CALLS_THAT_COUNT = 5
_WEEKS = [n * _WEEK for n in range(1, _TIMES_THAT_MAKE_A_HABIT + 1)]
_DAYS = [n * _DAY for n in range(1, _WEEK.days + 1)]
_WEEKEND_DAYS = 2
# From Monday 00:00 UTC. Between these it is Saturday or Sunday in some time zone.
_WEEKEND_ENDS, _WEEKEND_BEGINS = 12 * _HOUR, 4 * _DAY + 15 * _HOUR


def arrival(pulse: Pulse, now: datetime) -> Arrival:
    """Whole days judge a long silence, and the clock a short one."""
    by_days = _by_days(_past(pulse), now.date())
    # Random bursts leave one day empty now and then, which only the clock can tell.
    if by_days == "stopped" and now.date() - max(pulse.days) > 2 * _DAY:
        return by_days
    by_the_clock = _by_the_clock(pulse, now)
    if by_the_clock == "unknown" or (by_days == "unknown" and by_the_clock == "arriving"):
        return by_days or by_the_clock
    return by_the_clock


def describe_past(pulse: Pulse) -> str:
    past = _past(pulse)
    return f"{counted(sum(past.values()), 'call')} on {len(past)} days"


def _past(pulse: Pulse) -> dict[date, int]:
    last = max(pulse.days)
    return {day: counts.calls for day, counts in pulse.days.items() if last - day < _PAST}


def _by_days(past: dict[date, int], today: date) -> Arrival | None:
    """None where the silence is too short for whole days to tell."""
    first, last = min(past), max(past)
    silent_days = (today - last).days - 1
    if silent_days <= (_WEEKEND_DAYS if last - first < _WEEK else 0):
        return None
    if silent_days <= _usual_silent_days(past):
        return "arriving"
    # A burst, such as a trial or one import, sets up no expectation. Nor does a trickle.
    missing = silent_days * sum(past.values()) / ((last - first).days + 1)
    is_missed = len(past) > _TIMES_THAT_MAKE_A_HABIT and missing >= _MISSING_CALLS_THAT_COUNT
    return "stopped" if is_missed and today - last <= _RETIRED_AFTER else "unknown"


def _usual_silent_days(past: dict[date, int]) -> int:
    """Its longest pause. One that keeps no schedule will be outdone by chance, and counts twice."""
    pauses = {earlier: (later - earlier).days - 1 for earlier, later in pairwise(past)}
    longest = max(pauses.values(), default=0)
    eves = [day.weekday() for day, pause in pauses.items() if pause == longest]
    is_scheduled = len(eves) == len(pauses) or (len(eves) > 1 and len(set(eves)) == 1)
    return longest if is_scheduled else TIMES_THE_LONGEST_PAUSE * (longest + 1)


def _by_the_clock(pulse: Pulse, now: datetime) -> Arrival:
    """By the same hours of earlier weeks, or else of earlier days."""
    if (last := pulse.last_call) is None:
        return "unknown"
    if (silence := now - last) < _SHORTEST_SILENCE:
        return "arriving"
    first = pulse.kept_since() or last
    periods = _periods(silence, known=last - first)
    speaks_for_today = _WEEK in periods or _is_workweek(now)
    has_habit = len(periods) >= _TIMES_THAT_MAKE_A_HABIT and speaks_for_today
    if has_habit and silence < 2 * LEEWAY and _was_ceaseless(pulse, last, periods):
        return "stopped"
    if not _was_busy_at_these_hours(pulse, last, now, periods):
        return "arriving"
    if not has_habit:
        return "unknown"
    is_busy = pulse.busy_slots(SLOT, max(first, last - _WEEKS[-1] - _WEEK), now)
    return "stopped" if ends_in_unusual_pause(is_busy, periods) else "arriving"


def _periods(silence: timedelta, known: timedelta) -> list[timedelta]:
    """How far back each stretch lies that the silence is compared with."""
    periods = _WEEKS if known >= _WEEKS[-1] else _DAYS
    return [period for period in periods if silence <= period <= known]


def _is_workweek(now: datetime) -> bool:
    return _WEEKEND_ENDS <= now.weekday() * _DAY + now.hour * _HOUR < _WEEKEND_BEGINS


def _was_ceaseless(pulse: Pulse, last: datetime, periods: list[timedelta]) -> bool:
    """Whether calls never paused in the hour before, nor around this time on the earlier days."""
    spans = [(last - LEEWAY, last)]
    spans += [(last - period - LEEWAY, last - period + LEEWAY + SLOT) for period in periods]
    return all(all(pulse.busy_slots(_CEASELESS, *span)) for span in spans)


def _was_busy_at_these_hours(
    pulse: Pulse, last: datetime, now: datetime, periods: list[timedelta]
) -> bool:
    """Whether each of the earlier days had calls well within the time that is now silent."""
    start, end = last + LEEWAY, now - lateness(now - last)
    return start <= end and all(
        pulse.has_calls(_MISSING_CALLS_THAT_COUNT, start - period, end - period)
        for period in periods
    )
