"""How many calls a chain made between two moments, and whether a name missed them by chance."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import exp, inf, lgamma
from operator import attrgetter
from typing import NamedTuple

from parsewatch.warehouse.spans import Span, calls_in

Run = Sequence[Span]
"""Spans of one name that follow each other."""


class _Count(NamedTuple):
    before: float
    through: float


class Traffic:
    """The spans of all of a chain's names. A moment is the first or last time of one of them."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans = sorted(spans, key=attrgetter("first"))
        self._middles = [*sorted([(span.first + span.last) // 2 for span in self._spans]), inf]
        self._counts: dict[int, _Count] = {}
        # Few moments are asked for, so each block of overlapping spans is counted only on demand.
        self._blocks: list[tuple[int, int, int]] = []
        reach, self.calls = -inf, 0
        for place, span in enumerate(self._spans):
            if span.first > reach:
                self._blocks.append((span.first, place, self.calls))
            if span.last > reach:
                reach = span.last
            self.calls += span.calls

    def before(self, moment: int) -> float:
        return self._count(moment).before

    def between(self, start: int, end: int | None) -> float:
        """Without the calls at either moment. With no end, all that came later."""
        return (self.calls if end is None else self.before(end)) - self._count(start).through

    def others(self, run: Run) -> float:
        """The calls of other names, from a run's first call to its last."""
        return self._count(run[-1].last).through - self.before(run[0].first) - calls_in(run)

    def share(self, run: Run) -> float:
        return calls_in(run) / (calls_in(run) + self.others(run))

    def pauses(self, run: Run) -> list[float]:
        """The calls between each two spans, if another lies mostly there.

        The mere fringes of other spans may be a quiet night.
        """
        middles = self._middles
        return [
            self.between(a.last, b.first) if middles[bisect_right(middles, a.last)] < b.first else 0
            for a, b in pairwise(run)
        ]

    def chance_of_missing(self, calls: float, *runs: Run, within: float = 0) -> float:
        """That a name gets none of so many calls, at the lowest share of any of its runs.

        `within` is how many of those calls lie inside the runs.
        """
        mixes = ((calls_in(run), max(self.others(run) - within, 0)) for run in runs)
        return max(
            exp(_orders(own, others) - _orders(own, others + calls)) for own, others in mixes
        )

    def _count(self, moment: int) -> _Count:
        if moment not in self._counts:
            following = bisect_left(self._blocks, (moment + 1,))
            _, start, earlier = self._blocks[following - 1]
            end = self._blocks[following][1] if following < len(self._blocks) else None
            self._counts |= _running_counts(self._spans[start:end], earlier)
        return self._counts[moment]


def _running_counts(spans: Iterable[Span], count: float) -> dict[int, _Count]:
    """A span has a call at each end, and the rest spread evenly. `count` came before them all."""
    at: defaultdict[int, float] = defaultdict(float)
    pace_change: defaultdict[int, float] = defaultdict(float)
    for span in spans:
        is_spread = span.first < span.last and span.calls > 2
        for moment, sign in ((span.first, 1), (span.last, -1)):
            at[moment] += 1 if is_spread else span.calls / 2
            if is_spread:
                pace_change[moment] += sign * (span.calls - 2) / (span.last - span.first)
    counts, pace, previous = {}, 0.0, 0
    for moment in sorted(at):
        before = round(count + pace * (moment - previous), 3)
        count = before + at[moment]
        counts[moment] = _Count(before, count)
        pace, previous = pace + pace_change[moment], moment
    return counts


def _orders(calls: float, others: float) -> float:
    """The logarithm of the number of ways to mix them."""
    return lgamma(calls + others + 1) - lgamma(calls + 1) - lgamma(others + 1)
