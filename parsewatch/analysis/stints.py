"""Which of a chain's prompt versions or models took over from which, and when.

Each name's calls are cut into stints, and short trials are dropped. A handover is then a stint
that begins while another is in use, or a leader that stops and leaves its calls to another.
Absence is measured in the chain's calls and not in time, so a night or a holiday means nothing.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from itertools import accumulate, chain, pairwise
from operator import attrgetter
from typing import NamedTuple

from parsewatch.analysis.traffic import Run, Traffic
from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.spans import calls_in
from parsewatch.warehouse.timeline import Timeline

COMPARED = 14 * MICROSECONDS_A_DAY
MEMORY = 35 * MICROSECONDS_A_DAY
STRAGGLERS = 1 / 20
"""While a release rolls out, the old one may still make this share of the new one's calls."""

_CHANCE = 0.005
_CHANCE_OF_LATENESS = 0.0001
_MOST_TRIAL_CALLS = 19
_MOST_TRIAL_CALLS_SO_FAR = 4
_TRIAL_SHARE = 0.1
_NEAR_CALLS = 16
_RECENT_CALLS = 100
_LEADING_SHARE = 0.6
_MISSED_CALLS = 5
_MAJOR_SHARE = 0.2
_MOST_AT_ONCE = 20
_TURNS_OF_A_HABIT = 6
_RESTS_OF_A_HABIT = 4
_FIRST = attrgetter("first")


@dataclass(frozen=True, eq=False)
class Stint:
    """A time in which a name was in use, with no pause that chance does not explain."""

    name: str
    spans: Run

    @property
    def first(self) -> int:
        return self.spans[0].first

    @property
    def last(self) -> int:
        return self.spans[-1].last

    @cached_property
    def calls(self) -> int:
        return calls_in(self.spans)

    def calls_between(self, start: int, end: int) -> float:
        """As if each span's calls were spread evenly."""
        return sum(
            s.calls * (min(end, s.last + 1) - max(start, s.first)) / (s.last + 1 - s.first)
            for s in self.spans
            if start <= s.last and s.first < end and start < end
        )


class Handover(NamedTuple):
    time: int
    old: Stint
    new: Stint


class History:
    """One chain's stints, of its prompt versions or of its models."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._traffic = Traffic(chain.from_iterable(timeline.values()))
        stints = (Stint(name, run) for name in timeline for run in self._runs(timeline[name]))
        self.stints = sorted(stints, key=lambda stint: (stint.first, stint.last))

    def came_late(self, stint: Stint) -> bool:
        """Whether a name that was in use all along would hardly have waited so long for a call."""
        waited = self._traffic.before(stint.first)
        # Shares shift, so it is judged both by all its calls and by those next to the wait.
        chance = self._traffic.chance_of_missing(waited, stint.spans, _opening(stint.spans))
        return chance < _CHANCE_OF_LATENESS

    def handovers(self) -> list[Handover]:
        """Oldest first."""
        history = self._without_trials()
        found = [*history._arrivals()]
        found += [*history._takeovers(found)]
        return _without_habits(sorted(found, key=lambda handover: handover.time))

    def _runs(self, spans: Run) -> Iterator[Run]:
        """Cuts at the longest pause for as long as chance does not explain it."""
        waiting = [(spans, self._traffic.pauses(spans))]
        while waiting:
            run, pauses = waiting.pop()
            longest = max(pauses, default=0)
            cut = pauses.index(longest) + 1 if pauses else 0
            if longest >= 2 and self._is_break(run, cut, longest):
                waiting += [(run[:cut], pauses[: cut - 1]), (run[cut:], pauses[cut:])]
            else:
                yield run

    def _is_break(self, run: Run, cut: int, pause: float) -> bool:
        near = [*_closing(run[:cut]), *_opening(run[cut:])]
        chance = self._traffic.chance_of_missing(pause, run, near, within=pause)
        otherwise_alone = self._traffic.others(run) < pause + 1
        return otherwise_alone or calls_in(run) * chance < _CHANCE

    def _ran_alone(self, stint: Stint) -> bool:
        return self._traffic.others(stint.spans) < 1

    def _without_trials(self) -> "History":
        kept, last_to_run = [], dict[str, int]()
        for stint in self.stints:
            older = (last for name, last in last_to_run.items() if name != stint.name)
            if not self._is_trial(stint, is_outlived=max(older, default=0) > stint.last):
                kept.append(stint)
            last_to_run[stint.name] = self._timeline[stint.name][-1].last
            last_to_run = dict(nlargest(2, last_to_run.items(), key=lambda pair: pair[1]))
        if len(kept) == len(self.stints):
            return self
        timeline: Timeline = defaultdict(list)
        for stint in kept:
            timeline[stint.name] += stint.spans
        return History(timeline)

    def _is_trial(self, stint: Stint, *, is_outlived: bool) -> bool:
        """One that no older name has outlived may yet be a release, so it must be smaller."""
        if stint.calls > _MOST_TRIAL_CALLS:
            return False
        if is_outlived:
            return stint.calls < _TRIAL_SHARE * self._traffic.calls
        is_few = stint.calls < _TRIAL_SHARE * self._traffic.before(stint.first)
        return is_few and stint.calls <= _MOST_TRIAL_CALLS_SO_FAR

    def _arrivals(self) -> Iterator[Handover]:
        """A stint begins, in place of another or beside it."""
        last_seen: dict[str, int] = {}
        latest: list[Stint] = []
        for new in self.stints:
            earlier = [old for old in latest if old.first < new.first and old.name != new.name]
            latest = nlargest(_MOST_AT_ONCE, [*latest, new], key=lambda stint: stint.last)
            is_back = new.name in last_seen and new.first - last_seen[new.name] < MEMORY
            last_seen[new.name] = new.last
            if not (self._ran_alone(new) or self.came_late(new)):
                continue
            shares = self._shares_before(new, earlier)
            replaced = [
                old for old in shares if shares[old] >= _MAJOR_SHARE and self._gave_way(old, new)
            ]
            # One that serves now and then is no change when it does so again.
            if replaced or (shares and not is_back):
                yield Handover(new.first, max(replaced or shares, key=shares.__getitem__), new)

    def _gave_way(self, old: Stint, new: Stint) -> bool:
        stragglers = old.calls_between(new.first, old.last + 1)
        return stragglers <= STRAGGLERS * new.calls and self._has_ended(old)

    def _shares_before(self, new: Stint, earlier: Sequence[Stint]) -> dict[Stint, float]:
        """Those that were in use when a stint began, with their share of the calls."""
        new_share, in_use = self._traffic.share(_opening(new.spans)), {}
        for old in earlier:
            share = self._share_until(old, new.first)
            usual_wait = 1 / min(share, new_share) - 1
            if self._traffic.between(old.last, new.first) < _MISSED_CALLS * usual_wait + 1:
                in_use[old] = share
        return in_use

    def _share_until(self, stint: Stint, time: int) -> float:
        begun = stint.spans[: bisect_left(stint.spans, time, key=_FIRST)]
        return self._traffic.share(_closing(begun, _RECENT_CALLS))

    def _has_ended(self, stint: Stint) -> bool:
        """Not where the silence that follows is chance, or a rest such as the name often takes."""
        traffic, spans = self._traffic, self._timeline[stint.name]
        later = spans[bisect_right(spans, stint.last, key=_FIRST) :]
        silence = traffic.between(stint.last, later[0].first if later else None)
        if silence < 1:
            return False
        chance = traffic.chance_of_missing(silence, stint.spans, _closing(stint.spans))
        if chance >= _CHANCE and not self._ran_alone(stint):
            return False
        rests = (traffic.between(a.last, b.first) for a, b in pairwise(spans))
        return sum(rest > silence / 2 for rest in rests) < _RESTS_OF_A_HABIT

    def _takeovers(self, arrivals: Sequence[Handover]) -> Iterator[Handover]:
        """The leader stops, and one that has long run beside it gets its calls."""
        told = {old for time, old, new in arrivals if old.last < min(time + COMPARED, new.last)}
        for old in self.stints:
            end = old.last + 1
            if (
                old in told
                or not self._has_ended(old)
                or self._share_until(old, end) < _LEADING_SHARE
            ):
                continue
            heirs = {
                new: calls
                for new in self.stints
                if new.first < end and (calls := new.calls_between(end, end + COMPARED))
            }
            if max(heirs.values(), default=0) > _MOST_TRIAL_CALLS:
                yield Handover(end, old, max(heirs, key=heirs.__getitem__))


def _without_habits(handovers: Sequence[Handover]) -> list[Handover]:
    """Of two that take turns, as nightly jobs do, only the first meeting is a change."""
    meetings: defaultdict[frozenset[str], list[int]] = defaultdict(list)
    for time, old, new in handovers:
        meetings[frozenset((old.name, new.name))].append(time)

    def counts(handover: Handover) -> bool:
        times = meetings[frozenset((handover.old.name, handover.new.name))]
        near = [time for time in times if abs(time - handover.time) < MEMORY]
        return len(near) < _TURNS_OF_A_HABIT or handover.time == near[0]

    return [*filter(counts, handovers)]


def _opening(run: Run, calls: int = _NEAR_CALLS) -> Run:
    """Its first spans, as many as it takes to reach so many calls."""
    return run[: bisect_left([*accumulate(span.calls for span in run[:calls])], calls) + 1]


def _closing(run: Run, calls: int = _NEAR_CALLS) -> Run:
    return _opening(run[::-1], calls)[::-1]
