"""Which of a chain's prompt versions or models took over from which, and when.

Absence is measured in the chain's calls and not in time, so a night or a holiday means nothing.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from itertools import accumulate, pairwise
from math import exp, lgamma
from typing import NamedTuple

from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.spans import Span, calls_in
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


@dataclass(frozen=True, eq=False)
class Stint:
    """A time in which a name was in use, with no pause that chance does not explain."""

    name: str
    spans: Sequence[Span]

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
            calls * max(min(end, last + 1) - max(start, first), 0) / (last + 1 - first)
            for first, last, calls in self.spans
        )


class Handover(NamedTuple):
    time: int
    old: Stint
    new: Stint


class History:
    """One chain's stints, of its prompt versions or of its models."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._before, self._through, self._total = _running_counts(timeline)
        self._middles = sorted((s.first + s.last) // 2 for each in timeline.values() for s in each)
        stints = (Stint(name, run) for name in timeline for run in self._runs(timeline[name]))
        self.stints = sorted(stints, key=lambda stint: (stint.first, stint.last))

    def came_late(self, stint: Stint) -> bool:
        """Whether a name that was in use all along would hardly have waited so long for a call."""
        waited = self._before[stint.first]
        return self._chance_of(waited, stint.spans, _nearest(stint.spans)) < _CHANCE_OF_LATENESS

    def handovers(self) -> list[Handover]:
        """Oldest first."""
        history = self._without_trials()
        found = [*history._arrivals()]
        found += [*history._takeovers(found)]
        return _without_habits(sorted(found, key=lambda handover: handover.time))

    def _runs(self, spans: Sequence[Span]) -> Iterator[Sequence[Span]]:
        """Cuts at the longest pause for as long as chance does not explain it."""
        waiting = [spans]
        while waiting:
            run = waiting.pop()
            pauses = [self._pause(a.last, b.first) for a, b in pairwise(run)]
            longest = max(pauses, default=0)
            cut = pauses.index(longest) + 1 if pauses else 0
            if longest >= 2 and self._is_break(run, cut, longest):
                waiting += [run[:cut], run[cut:]]
            else:
                yield run

    def _pause(self, start: int, end: int) -> float:
        """The calls in between, if a span lies mostly there. Its fringes may be a quiet night."""
        is_filled = bisect_right(self._middles, start) < bisect_left(self._middles, end)
        return self._before[end] - self._through[start] if is_filled else 0

    def _is_break(self, run: Sequence[Span], cut: int, pause: float) -> bool:
        near = [*_nearest(run[cut - 1 :: -1])[::-1], *_nearest(run[cut:])]
        chance = self._chance_of(pause, run, near, within=pause)
        return self._others(run) < pause + 1 or calls_in(run) * chance < _CHANCE

    def _chance_of(self, pause: float, *runs: Sequence[Span], within: float = 0) -> float:
        """That a name misses so many calls by chance, at the lowest share of any of its runs.

        Shares shift, so it is judged both by all its calls and by those next to the pause.
        """
        mixes = ((calls_in(run), max(self._others(run) - within, 0)) for run in runs)
        return max(exp(_orders(n, others) - _orders(n, others + pause)) for n, others in mixes)

    def _others(self, run: Sequence[Span]) -> float:
        """The calls of other names, from a run's first call to its last."""
        return self._through[run[-1].last] - self._before[run[0].first] - calls_in(run)

    def _share(self, run: Sequence[Span]) -> float:
        return calls_in(run) / (calls_in(run) + self._others(run))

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
        if stint.calls > _MOST_TRIAL_CALLS:
            return False
        if is_outlived:
            return stint.calls < _TRIAL_SHARE * self._total
        is_few = stint.calls < _TRIAL_SHARE * self._before[stint.first]
        return is_few and stint.calls <= _MOST_TRIAL_CALLS_SO_FAR

    def _arrivals(self) -> Iterator[Handover]:
        last_seen: dict[str, int] = {}
        latest: list[Stint] = []
        for new in self.stints:
            earlier = [old for old in latest if old.first < new.first and old.name != new.name]
            latest = nlargest(_MOST_AT_ONCE, [*latest, new], key=lambda stint: stint.last)
            is_back = new.name in last_seen and new.first - last_seen[new.name] < MEMORY
            last_seen[new.name] = new.last
            ran_alone = self._others(new.spans) < 1
            if not (ran_alone or self.came_late(new)):
                continue
            shares = self._shares_before(new, earlier)
            replaced = [
                old
                for old in shares
                if shares[old] >= _MAJOR_SHARE
                and old.calls_between(new.first, old.last + 1) <= STRAGGLERS * new.calls
                and self._has_ended(old)
            ]
            # One that serves now and then is no change when it does so again.
            if replaced or (shares and not is_back):
                yield Handover(new.first, max(replaced or shares, key=shares.__getitem__), new)

    def _shares_before(self, new: Stint, earlier: Sequence[Stint]) -> dict[Stint, float]:
        """Those that were in use when a stint began, with their share of the calls."""
        shares = {old: self._share_until(old, new.first) for old in earlier}
        rarest = self._share(_nearest(new.spans))
        silence = {old: self._before[new.first] - self._through[old.last] for old in earlier}
        longest = {old: _MISSED_CALLS * (1 / min(shares[old], rarest) - 1) for old in earlier}
        return {old: shares[old] for old in earlier if silence[old] < longest[old] + 1}

    def _share_until(self, stint: Stint, time: int) -> float:
        begun = [span for span in stint.spans if span.first < time]
        return self._share(_nearest(begun[::-1], _RECENT_CALLS)[::-1])

    def _has_ended(self, stint: Stint) -> bool:
        """Not where the silence that follows is chance, or a rest such as the name often takes."""
        spans = self._timeline[stint.name]
        back = next((self._before[s.first] for s in spans if s.first > stint.last), self._total)
        silence, last = back - self._through[stint.last], _nearest(stint.spans[::-1])[::-1]
        ran_alone = self._others(stint.spans) < 1
        if silence < 1 or not (ran_alone or self._chance_of(silence, stint.spans, last) < _CHANCE):
            return False
        rests = (self._before[b.first] - self._through[a.last] for a, b in pairwise(spans))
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


def _running_counts(timeline: Timeline) -> tuple[dict[int, float], dict[int, float], float]:
    """The calls before each end of a span, those up to and at it, and all."""
    at: defaultdict[int, float] = defaultdict(float)
    pace_change: defaultdict[int, float] = defaultdict(float)
    for spans in timeline.values():
        for first, last, calls in spans:
            if first == last or calls <= 2:
                at[first] += calls / 2
                at[last] += calls / 2
            else:
                at[first] += 1
                at[last] += 1
                pace_change[first] += (calls - 2) / (last - first)
                pace_change[last] -= (calls - 2) / (last - first)
    before, through, count, pace, previous = {}, {}, 0.0, 0.0, 0
    for time in sorted(at):
        before[time] = count = round(count + pace * (time - previous), 3)
        through[time] = count = count + at[time]
        pace, previous = pace + pace_change[time], time
    return before, through, count


def _nearest(spans: Sequence[Span], calls: int = _NEAR_CALLS) -> Sequence[Span]:
    """The first of them, up to that in which so many calls are reached."""
    return spans[: bisect_left([*accumulate(span.calls for span in spans[:calls])], calls) + 1]


def _orders(calls: float, others: float) -> float:
    """The logarithm of the number of ways to mix them."""
    return lgamma(calls + others + 1) - lgamma(calls + 1) - lgamma(others + 1)
