"""Compares the present pause with earlier ones. Each slot of time says whether it had a call."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import accumulate, groupby
from typing import NamedTuple

SLOT = timedelta(minutes=15)
LEEWAY = timedelta(hours=1)  # no job ends at the same minute each day
TIMES_THE_LONGEST_PAUSE = 2
_TIMES_THE_USUAL_LAPSE = 3
_SHARE_THAT_RECURS = 0.7
_LEEWAY_SLOTS = LEEWAY // SLOT


class _Pause(NamedTuple):
    start: int
    end: int

    @property
    def slots(self) -> int:
        return self.end - self.start


def lateness(pause: timedelta) -> timedelta:
    """How late calls may resume. The longer the pause, the less exact its end."""
    return min(pause / 8, 2 * LEEWAY)


def ends_in_unusual_pause(is_busy: Sequence[bool], periods: Sequence[timedelta]) -> bool:
    """The slots reach up to now. `periods` are the times after which calls should recur."""
    pauses, shifts = [*_pauses(is_busy)], [period // SLOT for period in periods]
    if not pauses or is_busy[-1] or not _outdoes_its_lapses(is_busy, pauses, shifts):
        return False
    *earlier, present = (pause.slots for pause in pauses)
    is_by_far_the_longest = present > TIMES_THE_LONGEST_PAUSE * max(earlier, default=0)
    return is_by_far_the_longest or _keeps_hours(is_busy, shifts[0])


def _pauses(is_busy: Sequence[bool]) -> Iterator[_Pause]:
    end = 0
    for has_calls, run in groupby(is_busy):
        start, end = end, end + len([*run])
        if not has_calls:
            yield _Pause(start, end)


def _keeps_hours(is_busy: Sequence[bool], shift: int) -> bool:
    """Whether most calls came at about a time at which it had calls one period earlier."""
    recurs = [
        any(is_busy[slot - shift - _LEEWAY_SLOTS : slot - shift + _LEEWAY_SLOTS + 1])
        for slot in range(shift + _LEEWAY_SLOTS, len(is_busy))
        if is_busy[slot]
    ]
    return sum(recurs) >= _SHARE_THAT_RECURS * len(recurs)


def _outdoes_its_lapses(is_busy: Sequence[bool], pauses: list[_Pause], shifts: list[int]) -> bool:
    """Bursts that come at random look like a habit now and then, and are then missed for nothing.

    So each earlier pause is scored as the present one is, by the busy slots that it lacked.
    """
    busy_before = [0, *accumulate(is_busy)]
    cores = [*map(_core, pauses)]

    def lacked(start: int, end: int) -> int:
        """The fewest busy slots at that time in earlier periods, or else in later ones."""
        alike = [
            busy_before[end + shift] - busy_before[start + shift]
            for shift in [-shift for shift in shifts] + shifts
            if start < end and start + shift >= 0 and end + shift <= cores[-1].start
        ]
        return min(alike[: len(shifts)], default=0)

    *lapses, missed = (lacked(*core) for core in cores)
    usual = sorted([0, 0, *lapses])[-2]  # the worst may have been a real stop
    return missed > _TIMES_THE_USUAL_LAPSE * usual


def _core(pause: _Pause) -> _Pause:
    """Without half the leeway at each end, so that near misses count."""
    late_slots = lateness(pause.slots * SLOT) // SLOT
    return _Pause(pause.start + _LEEWAY_SLOTS // 2, pause.end - late_slots // 2)
