"""Rates, their intervals, and whether two of them differ.

Only the standard library is used: importing SciPy would double the time that `check` takes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import copysign, erfc, hypot, log, sqrt
from statistics import NormalDist

from parsewatch.shares import share_interval


@dataclass(frozen=True, slots=True)
class Rate:
    count: int = 0
    total: int = 0

    def __add__(self, other: "Rate") -> "Rate":
        return Rate(self.count + other.count, self.total + other.total)

    @property
    def value(self) -> float | None:
        """The share, or None where there is nothing to divide by."""
        return self.count / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float]:
        return share_interval(self.count, self.total)


@dataclass(frozen=True, slots=True)
class Shift:
    """How a rate moved from its baseline."""

    odds_ratio: float = 1.0
    p_value: float = 1.0

    def exceeds(self, significance: float, ratio: float = 1.0) -> bool:
        return self.p_value < significance and not 1 / ratio <= self.odds_ratio <= ratio


def shift(pairs: Iterable[tuple[Rate, Rate]]) -> Shift:
    """A two-sided test of (baseline, now) pairs, such as one for each chain.

    Each pair is compared only with itself, so a change in the mix of traffic is no shift. The
    pairs become one 2×2 table with their Mantel-Haenszel mean and variance, which gets a
    likelihood-ratio test: unlike a z-test, it keeps its level with a handful of failures.
    """
    observed = events = expected = variance = up = down = 0.0
    for before, now in pairs:
        both = before + now
        if not (before.total and now.total and 0 < both.count < both.total):
            continue
        part = now.total / both.total
        observed += now.count
        events += both.count
        expected += both.count * part
        variance += both.count * part * (1 - part) * (1 - both.count / both.total)
        up += now.count * (before.total - before.count) / both.total
        down += before.count * (now.total - now.count) / both.total
    if not events:
        return Shift()
    evidence = log_likelihood_ratio(observed, events, expected, variance)
    return Shift(up / down if down else float("inf"), erfc(sqrt(evidence)))


def log_likelihood_ratio(observed: float, events: float, expected: float, variance: float) -> float:
    """Of the 2×2 table in which one side has so many of the events, with this mean and variance."""
    part = expected / events
    others = events / max(1 - variance / (expected * (1 - part)), 1e-9) - events
    excess = copysign(max(abs(observed - expected) - 0.5, 0), observed - expected)
    cells = (
        (expected, excess),
        (events - expected, -excess),
        (others * part, -excess),
        (others * (1 - part), excess),
    )
    deviance = sum(
        (mean + d) * log(1 + d / mean) - d if mean + d > 0 else mean for mean, d in cells
    )
    return max(deviance, 0)


@dataclass(frozen=True, slots=True)
class Difference:
    """Two rates at the same mix of traffic, and the interval of `after` minus `before`."""

    before: float | None = None
    after: float | None = None
    interval: tuple[float, float] = (-1.0, 1.0)
    calls: int = 0
    """Those of the smaller side that had their like on the other."""


def difference(pairs: Iterable[tuple[Rate, Rate]], significance: float) -> Difference:
    """Of (before, after) pairs, such as one for each model.

    Both sides get the same Mantel-Haenszel weights. The interval is Newcombe's, with the
    correction for continuity that a handful of failures needs.
    """
    shared = [(before, after) for before, after in pairs if before.total and after.total]
    if not shared:
        return Difference()
    weights = [1 / (1 / before.total + 1 / after.total) for before, after in shared]
    whole, z = sum(weights), NormalDist().inv_cdf(1 - significance / 2)

    def side(rates: Iterable[Rate]) -> tuple[float, float, float]:
        weighted = [(weight / whole, rate) for weight, rate in zip(weights, rates, strict=True)]
        value = min(sum(weight * rate.count / rate.total for weight, rate in weighted), 1)
        size = 1 / sum(weight**2 / rate.total for weight, rate in weighted)
        low, _ = share_interval(max(value * size - 0.5, 0), size, z)
        _, high = share_interval(min(value * size + 0.5, size), size, z)
        return value, value - low, high - value

    sides = [*zip(*shared, strict=True)]
    (a, a_down, a_up), (b, b_down, b_up) = map(side, sides)
    interval = b - a - hypot(b_down, a_up), b - a + hypot(b_up, a_down)
    return Difference(a, b, interval, min(sum(rate.total for rate in each) for each in sides))
