"""Rates, their intervals, and whether two of them differ.

Only `math` is used: importing SciPy would double the time that `check` takes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import copysign, erfc, log, sqrt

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
    part = expected / events
    others = events / (1 - variance / (expected * (1 - part))) - events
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
    return Shift(up / down if down else float("inf"), erfc(sqrt(max(deviance, 0))))


def difference_interval(before: Rate, after: Rate) -> tuple[float, float]:
    """Newcombe's 95% interval for `after` minus `before`."""
    (a_low, a_high), (b_low, b_high) = before.interval, after.interval
    a, b = before.value or 0, after.value or 0
    return (
        b - a - sqrt((b - b_low) ** 2 + (a_high - a) ** 2),
        b - a + sqrt((b_high - b) ** 2 + (a - a_low) ** 2),
    )
