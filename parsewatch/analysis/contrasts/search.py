"""Picks the group that best explains the failures, holds it equal, and looks again.

So what merely goes with a cause is not named: beside the cause, it explains nothing.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np

from parsewatch.analysis.contrasts.cohort import Cohort
from parsewatch.analysis.contrasts.factors import LEAST_FAILURES, Codes, Factor
from parsewatch.analysis.rates import Rate, log_likelihood_ratio

_SIGNIFICANCE = 0.02
"""The chance of naming anything where there is nothing, shared among all that is tried."""
_LEAST_RATIO = 1.5
_LEAST_SHARE = 0.05
_MOST_NAMED = 4
_TOLD_APART = 2.0
"""Log-likelihood ratios: what a group must add to its rival, and a threshold to a round one."""
_ROUNDER = 1.5


@dataclass(frozen=True)
class Contrast:
    phrase: str
    """Such as "for `tenant=acme`". Backticks enclose recorded text."""
    inside: Rate
    outside: Rate
    """Both are of the chains and repeated inputs that have calls on each side."""
    left_out: int
    """The other calls: those with none on the other side, and those that lack the measure."""
    ratio: float
    """Of the two rates, at the same mix of chains and of the other contrasts."""
    is_only: bool
    rivals: tuple[str, ...]
    """The phrases of other groups that explain the same failures as well."""

    @property
    def summary(self) -> str:
        if self.is_only:
            return f"Only {self.phrase}"
        if self.ratio > 100:
            return f"Over 100 times as often {self.phrase}"
        times = f"{self.ratio:.{1 if self.ratio < 2.95 else 0}f}".removesuffix(".0")
        return f"{times} times as often {self.phrase}"


class _Group(NamedTuple):
    factor: Factor
    number: int
    evidence: float
    """Its log-likelihood ratio."""
    ratio: float

    @property
    def phrase(self) -> str:
        return self.factor.phrases[self.number]

    @property
    def merit(self) -> float:
        return self.evidence + _ROUNDER * bool(self.factor.plain and self.factor.plain[self.number])


def search(cohort: Cohort) -> list[Contrast]:
    chosen: list[tuple[_Group, list[_Group]]] = []
    while len(chosen) < _MOST_NAMED:
        held = [group for group, _ in chosen]
        strata = _holding(cohort, held)
        spent = [group.factor for group in held if group.factor.plain]
        bests = [
            max(clear, key=lambda group: group.merit)
            for factor in cohort.factors
            if factor not in spent
            and (clear := [g for g in _groups(cohort, factor, strata) if _is_clear(cohort, g)])
        ]
        if not bests:
            break
        best, *others = sorted(bests, key=lambda group: -group.evidence)
        rivals = [
            other
            for other in others
            if not (rest := _retested(cohort, best, [*held, other], by_degrees=False))
            or rest.evidence < _TOLD_APART
        ]
        chosen.append((best, rivals))

    # An early choice may only have stood in for several later ones.
    for entry in [*chosen]:
        again = _retested(cohort, entry[0], [g for g, _ in chosen if g is not entry[0]])
        if not (again and _is_clear(cohort, again)):
            chosen.remove(entry)
    return [
        _contrast(cohort, *entry, [g for g, _ in chosen if g is not entry[0]]) for entry in chosen
    ]


def _contrast(cohort: Cohort, group: _Group, rivals: list[_Group], held: list[_Group]) -> Contrast:
    inside = group.factor.members(group.number)
    outside = ~inside & (group.factor.bins >= 0)
    compared = np.isin(cohort.strata, np.intersect1d(cohort.strata[inside], cohort.strata[outside]))
    sides = (cohort.failed[side & compared] for side in (inside, outside))
    rate, other_rate = (Rate(int(failed.sum()), len(failed)) for failed in sides)
    is_only = not cohort.failed[outside].any()
    ratio = (_retested(cohort, group, held) or group).ratio
    left_out = len(cohort.failed) - rate.total - other_rate.total
    phrases = tuple(each.phrase for each in rivals)
    return Contrast(group.phrase, rate, other_rate, left_out, ratio, is_only, phrases)


def _is_clear(cohort: Cohort, group: _Group) -> bool:
    one_sided = erfc(sqrt(group.evidence)) / 2
    tries = group.factor.tries * len(cohort.factors)
    return group.ratio >= _LEAST_RATIO and one_sided * tries < _SIGNIFICANCE


def _retested(
    cohort: Cohort, group: _Group, held: Iterable[_Group], *, by_degrees: bool = True
) -> _Group | None:
    found = _groups(cohort, group.factor, _holding(cohort, held, by_degrees=by_degrees))
    return next((each for each in found if each.number == group.number), None)


def _holding(cohort: Cohort, held: Iterable[_Group], *, by_degrees: bool = True) -> Codes:
    strata = cohort.strata
    for factor, number, *_ in held:
        levels = factor.levels(number) if by_degrees else factor.members(number)
        _, strata = np.unique(strata * (int(levels.max()) + 1) + levels, return_inverse=True)
    return strata


def _groups(cohort: Cohort, factor: Factor, strata: Codes) -> Iterator[_Group]:
    """Those with more failures than their strata would give them, by Mantel and Haenszel's sums."""
    is_known = factor.bins >= 0
    strata, bins, failed = strata[is_known], factor.bins[is_known], cohort.failed[is_known]
    calls, failures = np.bincount(strata), np.bincount(strata, failed)
    is_mixed = (failures > 0) & (failures < calls)
    tells = is_mixed[strata]
    shape = int(is_mixed.sum()), len(factor.groups)
    cells = (np.cumsum(is_mixed) - 1)[strata[tells]] * shape[1] + bins[tells]
    # A row for each stratum, and a column for each group.
    inside, failed_inside = (
        np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
        @ factor.groups.astype(float)
        for weights in (None, failed[tells])
    )
    total, events = calls[is_mixed, None], failures[is_mixed, None]
    part = inside / total
    is_split = (part > 0) & (part < 1)
    sums = [
        (each * is_split).sum(axis=0).tolist()
        for each in (
            failed_inside,
            events,
            events * part,
            events * part * (1 - part) * (total - events) / (total - 1),
            failed_inside * (1 - part),
            (events - failed_inside) * part,
        )
    ]
    for number, (seen, all_seen, expected, variance, up, down) in enumerate(
        zip(*sums, strict=True)
    ):
        if seen >= LEAST_FAILURES and seen - expected > _LEAST_SHARE * (all_seen - expected):
            evidence = log_likelihood_ratio(seen, all_seen, expected, variance)
            yield _Group(factor, number, evidence, up / down if down else np.inf)
