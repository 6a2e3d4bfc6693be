"""Whether calls have stopped: the silence of an app or a chain is held against its own past."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import accumulate, groupby, pairwise
from typing import Literal

from parsewatch.plurals import counted
from parsewatch.warehouse.pulses import Pulse

Arrival = Literal["arriving", "stopped", "unknown"]

_MINUTE, _HOUR = timedelta(minutes=1), timedelta(hours=1)
_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)
_SHORTEST_SILENCE = 15 * _MINUTE
_CEASELESS = 2 * _MINUTE  # a chain that has a call this often is missed within minutes
_LEEWAY = _HOUR  # no job ends at the same minute each day
_SLOT = 15 * _MINUTE
_PAST = 8 * _WEEK
_RETIRED_AFTER = 4 * _WEEK
_TIMES_THAT_MAKE_A_HABIT = 3
_MISSING_CALLS_THAT_COUNT = 5
_TIMES_THE_USUAL_LAPSE = 3
_TIMES_THE_LONGEST_PAUSE = 2
_SHARE_THAT_RECURS = 0.7
_WEEKEND_DAYS = 2
# From Monday 00:00 UTC. Between these it is Saturday or Sunday in some time zone.
_WEEKEND_ENDS, _WEEKEND_BEGINS = 12 * _HOUR, 4 * _DAY + 15 * _HOUR


def arrival(pulse: Pulse, now: datetime) -> Arrival:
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
    pauses = {earlier: (later - earlier).days - 1 for earlier, later in pairwise(past)}
    longest = max(pauses.values(), default=0)
    # A pause that keeps no schedule will be outdone by chance.
    eves = [day.weekday() for day, pause in pauses.items() if pause == longest]
    is_scheduled = len(eves) == len(pauses) or (len(eves) > 1 and len(set(eves)) == 1)
    if silent_days <= (longest if is_scheduled else _TIMES_THE_LONGEST_PAUSE * (longest + 1)):
        return "arriving"
    # A burst, such as a trial or one import, sets up no expectation. Nor does a trickle.
    missing = silent_days * sum(past.values()) / ((last - first).days + 1)
    is_missed = len(past) > _TIMES_THAT_MAKE_A_HABIT and missing >= _MISSING_CALLS_THAT_COUNT
    return "stopped" if is_missed and today - last <= _RETIRED_AFTER else "unknown"


def _by_the_clock(pulse: Pulse, now: datetime) -> Arrival:
    """By the same hours of earlier weeks, or else of earlier days."""
    if (last := pulse.last_call) is None:
        return "unknown"
    if now - last < _SHORTEST_SILENCE:
        return "arriving"
    first = pulse.kept_since() or last
    weeks = [n * _WEEK for n in range(1, _TIMES_THAT_MAKE_A_HABIT + 1)]
    steps = weeks if last - first >= weeks[-1] else [n * _DAY for n in range(1, _WEEK.days + 1)]
    steps = [step for step in steps if now - last <= step <= last - first]
    has_habit = len(steps) >= _TIMES_THAT_MAKE_A_HABIT and (_WEEK in steps or _is_workweek(now))
    if has_habit and now - last < 2 * _LEEWAY and _was_ceaseless(pulse, last, steps):
        return "stopped"
    overdue = now - _lateness(now - last)
    if overdue - last < _LEEWAY or not all(
        pulse.has_calls(_MISSING_CALLS_THAT_COUNT, last + _LEEWAY - step, overdue - step)
        for step in steps
    ):
        return "arriving"
    if not has_habit:
        return "unknown"
    slots = pulse.busy_slots(_SLOT, max(first, last - weeks[-1] - _WEEK), now)
    shifts = [step // _SLOT for step in steps]
    is_missed = _outdoes_its_lapses(slots, shifts) and (
        _keeps_hours(slots, shifts[0]) or _is_by_far_its_longest_pause(slots)
    )
    return "stopped" if is_missed else "arriving"


def _lateness(pause: timedelta) -> timedelta:
    """How late calls may resume. The longer the pause, the less exact its end."""
    return min(pause / 8, 2 * _LEEWAY)


def _is_workweek(now: datetime) -> bool:
    return _WEEKEND_ENDS <= now.weekday() * _DAY + now.hour * _HOUR < _WEEKEND_BEGINS


def _was_ceaseless(pulse: Pulse, last: datetime, steps: Sequence[timedelta]) -> bool:
    """Whether calls never paused in the hour before, nor around this time on the earlier days."""
    spans = [(last - _LEEWAY, last)]
    spans += [(last - step - _LEEWAY, last - step + _LEEWAY + _SLOT) for step in steps]
    return all(all(pulse.busy_slots(_CEASELESS, *span)) for span in spans)


def _keeps_hours(slots: Sequence[bool], shift: int) -> bool:
    """Whether most calls came at about a time at which it had calls one step earlier."""
    near = _LEEWAY // _SLOT
    recurs = [
        any(slots[place - shift - near : place - shift + near + 1])
        for place in range(shift + near, len(slots))
        if slots[place]
    ]
    return sum(recurs) >= _SHARE_THAT_RECURS * len(recurs)


def _is_by_far_its_longest_pause(slots: Sequence[bool]) -> bool:
    *earlier, present = (len(list(run)) for is_busy, run in groupby(slots) if not is_busy)
    return present > _TIMES_THE_LONGEST_PAUSE * max(earlier, default=0)


def _outdoes_its_lapses(slots: Sequence[bool], steps: Sequence[int]) -> bool:
    """Bursts that come at random look like a habit now and then, and are then missed for nothing.

    So each earlier pause is scored as the present one is, by the busy slots that it lacked.
    """
    busy_before = [0, *accumulate(slots)]
    pauses, place = [], 0
    for is_busy, run in groupby(slots):
        start, place = place, place + len(list(run))
        if not is_busy:
            # With half the leeway, so that near misses count.
            lateness = _lateness((place - start) * _SLOT)
            pauses.append((start + _LEEWAY // _SLOT // 2, place - lateness // _SLOT // 2))
    if not pauses or slots[-1]:
        return False
    present = pauses[-1][0]

    def lacked(start: int, end: int) -> int:
        shifts = [-step for step in steps] + list(steps)
        alike = [
            busy_before[end + shift] - busy_before[start + shift]
            for shift in shifts
            if start < end and start + shift >= 0 and end + shift <= present
        ]
        return min(alike[: len(steps)], default=0)

    *lapses, missed = (lacked(*pause) for pause in pauses)
    # The worst may have been a real stop.
    usual = sorted([0, 0, *lapses])[-2]
    return missed > _TIMES_THE_USUAL_LAPSE * usual
