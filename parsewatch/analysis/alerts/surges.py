"""Whether a rate has jumped, judged call by call with Bernoulli CUSUMs.

One sum gathers the evidence of a modest jump, and one that of a steep one. Once either has passed
its threshold, a third gathers the evidence that the rate is back. Nothing is remembered between
checks, so every reader of a warehouse comes to the same verdict.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import log, sqrt
from statistics import median_low
from typing import Literal

from parsewatch.analysis.rates import Rate
from parsewatch.warehouse.pulses import Beat, Day

CALLS_JUDGED = 600
LEAST_FAILURES = 8
"""Fewer are no surge, however rare failures were."""
UNREACHED_IN_A_ROW = 10
_MODEST, _STEEP = 5, 12  # times the usual odds of failing
# Failures come in small clusters. No run is a modest jump, and a steep one's are longer or many.
_WEIGHT_IN_A_RUN = 0.4
_END_OF_A_CLUSTER = (3, 4)  # places in a run
_PAST_OF_A_BUSY_CHAIN = 2_000  # among fewer calls, two clusters hardly ever meet
_LOWEST_USUAL_RATE = 0.01
_NEARLY_ALL = 0.9
_EVIDENCE_OF_AN_END = 12
_NEARLY_USUAL = 1.25
_BASELINE_DAYS = 14
_DAYS_OF_A_NEW_LOW = 3
# An input is regular once it has passed so often, less so many for each failure.
_PASSES_OF_A_REGULAR, _PASSES_FOR_A_FAILURE = 15, 9


@dataclass(frozen=True)
class Gauge:
    """A rate that is watched."""

    kind: Literal["spike", "outage"]
    covers: Callable[[Beat], bool]
    fails: Callable[[Beat], bool]
    of_day: Callable[[Day], Rate]
    thresholds: tuple[float, float]
    """For a modest jump and a steep one, as log-likelihood ratios."""
    highest_usual_rate: float

    def rate(self, calls: Sequence[Beat]) -> Rate:
        return Rate(sum(map(self.fails, calls)), sum(map(self.covers, calls)))


SPIKE = Gauge(
    "spike",
    covers=lambda call: not call.is_unreached,
    fails=lambda call: call.has_finding,
    of_day=lambda day: Rate(day.rejected + day.silent, day.responded),
    thresholds=(10.7, 14),
    highest_usual_rate=0.95,
)
OUTAGE = Gauge(
    "outage",
    covers=lambda _: True,
    fails=lambda call: call.is_unanswered,
    of_day=lambda day: Rate(day.failed, day.calls),
    thresholds=(14, 20),  # providers refuse a few calls in a row and then carry on
    highest_usual_rate=0.75,  # nobody gets used to no answers at all
)


@dataclass(frozen=True)
class Surge:
    start: int
    end: int | None
    """Places among the calls. A surge that goes on has no end."""
    usual: Rate


def usual_rate(days: Sequence[Rate]) -> Rate:
    """Of the last days, oldest first, without bad days, and without those before a lasting fix."""
    days = [day for day in days if day.total][-_BASELINE_DAYS:]
    if not days:
        return Rate()
    bad = 1.5 * median_low(day.interval[1] for day in days)
    days = [day for day in days if day.interval[0] <= bad]
    whole, lately = sum(days, Rate()), sum(days[-_DAYS_OF_A_NEW_LOW:], Rate())
    return lately if 2 * lately.interval[1] < whole.interval[0] else whole


def without_repeats(
    gauge: Gauge, calls: Sequence[Beat], earlier: Sequence[Beat] = ()
) -> list[Beat]:
    """The calls that count. An input fails only once, unless it is one that has kept passing."""
    failures = filter(gauge.fails, [*earlier, *calls])
    tally = Counter(call.input_hash for call in failures if call.input_hash)
    repeated = {given for given, count in tally.items() if count > 1}
    if not repeated:
        return list(filter(gauge.covers, calls))
    credit: Counter[bytes] = Counter()
    regular: set[bytes] = set()
    failed: set[bytes] = set()
    kept = []
    for place, call in enumerate([*earlier, *calls], -len(earlier)):
        if not gauge.covers(call):
            continue
        if (given := call.input_hash) in repeated and given not in regular:
            if not gauge.fails(call):
                credit[given] += 1
                if credit[given] >= _PASSES_OF_A_REGULAR:
                    regular.add(given)
            else:
                credit[given] -= _PASSES_FOR_A_FAILURE
                if given in failed:
                    continue
                failed.add(given)
        if place >= 0:
            kept.append(call)
    return kept


def surges(gauge: Gauge, calls: Sequence[Beat], past: Rate) -> list[Surge]:
    """Calls in which nothing stands out add to the past, so a new chain learns as it goes."""
    failures = [gauge.fails(call) for call in calls]
    found, learned = [], 0
    while True in failures[learned:]:
        start = failures.index(True, learned)
        past += Rate(0, start - learned)
        learned, has_jumped = _weigh(gauge, failures, start, past)
        expected = _expected(gauge, past)
        if not has_jumped:
            if (reached := _never_reached(calls, start, learned)) is None:
                past += Rate(sum(failures[start:learned]), learned - start)
                continue
            learned, expected = reached, _LOWEST_USUAL_RATE  # an outage, whatever the past
        end, learned = _end(failures, start, learned, expected)
        found.append(Surge(start + onset(failures[start:end], expected), end, past))
    return found


def _weigh(gauge: Gauge, failures: Sequence[bool], start: int, past: Rate) -> tuple[int, bool]:
    """The place at which the evidence is spent or is enough, and whether it is enough."""
    usual = _expected(gauge, past)
    in_a_cluster = _WEIGHT_IN_A_RUN if past.total >= _PAST_OF_A_BUSY_CHAIN else 1
    modest_gain, modest_loss = _weights(_raised(usual, _MODEST), usual)
    steep_gain, steep_loss = _weights(_raised(usual, _STEEP), usual)
    enough_modest, enough_steep = gauge.thresholds
    modest = steep = 0.0
    count = run = 0  # the failures behind `steep`, and those in a row
    for place in range(start, len(failures)):
        if run := run + 1 if failures[place] else 0:
            count = count + 1 if steep else 1
            modest += modest_gain * (_WEIGHT_IN_A_RUN if run > 1 else 1)
            steep += steep_gain * (in_a_cluster if run in _END_OF_A_CLUSTER else 1)
            if (modest >= enough_modest and sum(failures[start : place + 1]) >= LEAST_FAILURES) or (
                steep >= enough_steep and count >= LEAST_FAILURES
            ):
                return place + 1, True
        else:
            modest, steep = max(modest + modest_loss, 0), max(steep + steep_loss, 0)
            if modest == steep == 0:
                return place + 1, False
    return len(failures), False


def _never_reached(calls: Sequence[Beat], start: int, end: int) -> int | None:
    """The place after enough calls in a row that met only provider errors."""
    run = 0
    for place in range(start, end):
        run = run + 1 if calls[place].is_unreached else 0
        if run == UNREACHED_IN_A_ROW:
            return place + 1
    return None


def _end(failures: Sequence[bool], start: int, place: int, usual: float) -> tuple[int | None, int]:
    """Where a surge ended, and the place at which that was clear."""
    count, evidence, end = sum(failures[start:place]), 0.0, place
    gain = loss = 0.0
    for failed in failures[place:]:
        if evidence == 0:
            end, level = place, Rate(count, place - start).interval[0]
            gain, loss = _weights(usual, max(level, _raised(usual, 1.5)))
        # However bad it was, a handful of good calls do not end it.
        evidence = max(0.0, evidence + (gain if failed else min(loss, 1)))
        count, place = count + failed, place + 1
        if evidence >= _EVIDENCE_OF_AN_END:
            return end, place
    return None, place


def onset(failures: Sequence[bool], usual: float) -> int:
    """The likeliest place at which the rate left the usual one, for good."""
    counts = list(accumulate(reversed(failures)))

    def evidence(calls: int) -> float:
        count = counts[calls - 1]
        level = min(count / calls, 0.999)
        if level <= usual:
            return 0
        gain, loss = _weights(level, usual)
        return count * gain + (calls - count) * loss

    starts = (len(failures) - place for place, failed in enumerate(failures) if failed)
    return len(failures) - max(starts, key=evidence, default=len(failures))


def is_total(calls: Sequence[Beat]) -> bool:
    """Whether nearly all of them end with no answer."""
    return (OUTAGE.rate(calls).value or 0) >= _NEARLY_ALL


def is_usual(gauge: Gauge, rate: Rate, past: Rate) -> bool:
    return (rate.value or 0) <= _NEARLY_USUAL * _expected(gauge, past)


def _expected(gauge: Gauge, past: Rate) -> float:
    """A standard error above the past's rate, so that a short past makes no false alarm."""
    rate = (past.count + 1 + sqrt(past.count + 1)) / (past.total + 1)
    return min(max(rate, _LOWEST_USUAL_RATE), gauge.highest_usual_rate)


def _raised(rate: float, odds_ratio: float) -> float:
    return odds_ratio * rate / (1 + (odds_ratio - 1) * rate)


def _weights(rate: float, rival: float) -> tuple[float, float]:
    """What a failure and a pass say for one rate against another."""
    return log(rate / rival), log((1 - rate) / (1 - rival))
