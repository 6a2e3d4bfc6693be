"""Two prompt versions, models or periods, side by side."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from parsewatch.analysis.formatting import percent
from parsewatch.analysis.grouping.titles import by_type, description
from parsewatch.analysis.overview import Totals
from parsewatch.analysis.rates import Rate, difference_interval, shift
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import read_signatures

Verdict = Literal["better", "worse", "no difference", "not enough data"]
Movement = Literal["went", "came", "fell", "rose", "same", "not enough data"]

SIGNIFICANCE = 0.05
LEAST_CALLS = 20
_NEGLIGIBLE_POINTS = 0.01
_NEGLIGIBLE_PART = 0.25


@dataclass(frozen=True)
class TypeComparison:
    id: int | None
    title: str
    category: str
    before: Rate
    after: Rate
    movement: Movement


@dataclass(frozen=True)
class Comparison:
    before: Totals
    after: Totals
    verdict: Verdict
    """The verdict on the failure rate."""
    difference: tuple[float, float]
    """The 95% interval of the failure rate after, minus that before."""
    types: list[TypeComparison]
    """The largest movement first."""

    @property
    def summary(self) -> str:
        return verdict_sentence(self.before.failure_rate, self.after.failure_rate, self.verdict)


def compare(warehouse: Warehouse, before: Scope, after: Scope) -> Comparison:
    """Such as `compare(warehouse, replace(scope, model="a"), replace(scope, model="b"))`."""
    counts = [
        Counter(
            {
                r["signature"]: r["calls"]
                for r in warehouse.totals("findings", scope, ["signature"], ["calls"])
            }
        )
        for scope in (before, after)
    ]
    old, new = (Totals.of(warehouse.totals("calls", scope)) for scope in (before, after))
    both = counts[0] + counts[1]
    groups = by_type(each for each in read_signatures(warehouse) if each.id in both)
    types = []
    for signatures in groups.values():
        was = Rate(sum(counts[0][each.id] for each in signatures), old.responded)
        now = Rate(sum(counts[1][each.id] for each in signatures), new.responded)
        words = description(signatures, both)
        movement = _movement(was, now, len(groups))
        types.append(
            TypeComparison(signatures[0].type, words.title, words.category, was, now, movement)
        )
    types.sort(key=lambda each: -abs((each.after.value or 0) - (each.before.value or 0)))
    rates = old.failure_rate, new.failure_rate
    return Comparison(old, new, verdict(*rates), difference_interval(*rates), types)


def verdict(before: Rate, after: Rate, tests: int = 1) -> Verdict:
    """The verdict is "no difference" only where the data rules out one that matters."""
    if min(before.total, after.total) < LEAST_CALLS:
        return "not enough data"
    change = shift([(before, after)])
    if change.exceeds(SIGNIFICANCE / tests):
        return "worse" if change.odds_ratio > 1 else "better"
    negligible = max(_NEGLIGIBLE_POINTS, _NEGLIGIBLE_PART * min(before.value or 0, 0.2))
    low, high = difference_interval(before, after)
    return "no difference" if max(-low, high) <= negligible else "not enough data"


def verdict_sentence(before: Rate, after: Rate, result: Verdict) -> str:
    old, new = percent(before.value), percent(after.value)
    return {
        "better": f"The failure rate fell from {old} to {new}.",
        "worse": f"The failure rate rose from {old} to {new}.",
        "no difference": f"The failure rate is about the same: {old}, then {new}.",
        "not enough data": f"Not enough data to tell: {before.count:,} of {before.total:,} calls"
        f" failed, then {after.count:,} of {after.total:,}.",
    }[result]


def _movement(before: Rate, after: Rate, tests: int) -> Movement:
    result = verdict(before, after, tests)
    if result == "better":
        return "fell" if after.count else "went"
    if result == "worse":
        return "rose" if before.count else "came"
    return (
        "same" if result == "no difference" and before.count and after.count else "not enough data"
    )
