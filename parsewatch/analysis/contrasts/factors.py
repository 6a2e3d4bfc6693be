"""The ways in which calls can be split in two: by a name's value, or at a measure's threshold."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from parsewatch.analysis.formatting import quoted

Codes = NDArray[np.intp]
Flags = NDArray[np.bool_]

LEAST_FAILURES = 8
_MOST_VALUES = 100
# Neighbouring thresholds split the calls almost alike, so all of them count as so many tries.
_MOST_TRIES_OF_A_MEASURE = 60
_STEPS_OF_A_MEASURE = 8
_UNITS = {"non_ascii": "non-ASCII characters", "dollars": "dollar signs"}


@dataclass(frozen=True, eq=False)
class Factor:
    """Each call lies in one bin, and a group is a set of bins."""

    name: str
    bins: Codes
    """For each call. -1 where it is not known."""
    groups: Flags
    """A row for each bin, and a column for each group."""
    phrases: Sequence[str]
    tries: int
    """How many groups could have stood out by chance."""
    plain: Sequence[bool] = ()
    """For a measure: whether each group's threshold is a round number."""

    def members(self, group: int) -> Flags:
        return np.asarray(self.groups[self.bins, group] & (self.bins >= 0))

    def levels(self, group: int) -> Codes:
        """What to hold equal so that this is ruled out. A measure may act by degrees."""
        if not self.plain:
            return self.members(group).astype(np.intp)
        below = np.cumsum(np.bincount(self.bins + 1))[self.bins + 1] - 1
        return np.asarray(below * _STEPS_OF_A_MEASURE // len(below) * 2 + self.members(group))


def coded(values: Iterable[Hashable]) -> tuple[Codes, list[Hashable]]:
    """A small number for each value, and the values that the numbers stand for."""
    given = [*values]
    codes = {value: code for code, value in enumerate(dict.fromkeys(given))}
    return np.fromiter(map(codes.__getitem__, given), np.intp, len(given)), [*codes]


def by_value(
    name: str, values: Iterable[str | None], failed: Flags, phrase: Callable[[str], str]
) -> Factor | None:
    codes, distinct = coded(values)
    is_named = np.array([bool(value) for value in distinct], bool)
    tries = int(np.sum(is_named & (np.bincount(codes) >= LEAST_FAILURES)))
    if len(distinct) < 2 or not tries:
        return None
    failures = np.bincount(codes, failed) * is_named
    chosen = np.argsort(-failures, kind="stable")[:_MOST_VALUES]
    chosen = chosen[failures[chosen] >= LEAST_FAILURES]
    bins = np.full(len(distinct), len(chosen))  # the last bin holds all other values
    bins[chosen] = range(len(chosen))
    groups = np.eye(len(chosen) + 1, len(chosen), dtype=bool)
    return Factor(name, bins[codes], groups, [phrase(str(distinct[c])) for c in chosen], tries)


def by_label(key: str, values: Iterable[str | None], failed: Flags) -> Factor | None:
    return by_value(quoted(key), values, failed, lambda value: f"for {quoted(f'{key}={value}')}")


def by_threshold(measure: str, values: NDArray[np.float64]) -> Factor | None:
    """Thresholds have two significant digits."""
    is_known = ~np.isnan(values)
    distinct = np.unique(values[is_known])
    if len(distinct) < 2:
        return None
    step = 10 ** np.floor(np.log10(np.maximum(distinct, 10)) - 1)
    near = np.union1d(np.floor(distinct / step) * step, np.ceil(distinct / step) * step)
    thresholds = near[(near >= distinct[0]) & (near < distinct[-1])]
    bins = np.where(is_known, np.searchsorted(thresholds, values), -1)
    above = np.tri(len(thresholds) + 1, len(thresholds), -1, dtype=bool)
    unit, numbers = _UNITS.get(measure, measure), [int(each) for each in thresholds]
    one = unit.removesuffix("es" if unit.endswith("shes") else "s")
    phrases = [
        (f"{side} {n:,} {one if n == 1 else unit}" if n else f"{at_zero} {unit}") + " in the prompt"
        for side, at_zero in (("above", "with"), ("up to", "without"))
        for n in numbers
    ]
    plain = [len(str(n).rstrip("0")) <= 1 for n in numbers] * 2
    tries = min(len(phrases), _MOST_TRIES_OF_A_MEASURE)
    groups = np.hstack([above, ~above])
    return Factor(f"the prompt's {unit}", bins, groups, phrases, tries, plain) if numbers else None
