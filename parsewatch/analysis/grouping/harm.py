"""How much a failure type hurts now, by which types are ranked."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import accumulate
from math import log
from typing import Any

from parsewatch.analysis.grouping.titles import TypeKey
from parsewatch.analysis.periods import DAY, Period
from parsewatch.analysis.rates import Rate, shift
from parsewatch.analysis.statuses import Place
from parsewatch.warehouse import Scope, Warehouse

RECENT_DAYS = 7
SIGNIFICANCE = 0.001
_MEASURES = ("calls", "recovered", "retried", "retry_tokens")


@dataclass(frozen=True, order=True)
class Harm:
    """What a type would have cost in the last seven days of calls, at its latest rate.

    The fields are in order of importance. Chains in which it is resolved or muted are left out.
    """

    lost: float = 0
    """Calls that ended with no usable answer, or silently wrong."""
    retry_tokens: float = 0
    retried: float = 0
    calls: float = 0
    places: tuple[Place, ...] = field(default=(), compare=False)
    """Where it goes on."""

    def __add__(self, other: "Harm") -> "Harm":
        return Harm(*(mine + getattr(other, name) for name, mine in vars(self).items()))


def harms(
    warehouse: Warehouse, scope: Scope, is_quiet: Callable[[TypeKey, Place], bool]
) -> dict[TypeKey, Harm]:
    days = warehouse.totals("calls", scope, ["day"], ["responded"])
    last_day = max((row["day"] for row in days if row["responded"]), default=None)
    if last_day is None:
        return {}
    start = last_day - (RECENT_DAYS - 1) * DAY
    scope = replace(scope, start=max(start, scope.start or start))
    step = Period.of(warehouse, scope).step if scope.since else "day"
    traffic: defaultdict[Place, dict[date, int]] = defaultdict(dict)
    for row in warehouse.totals("calls", scope, [step, "app", "chain"], ["responded"]):
        if row["responded"]:
            traffic[row["app"], row["chain"]][row[step]] = row["responded"]
    seen: defaultdict[tuple[TypeKey, Place], dict[date, Any]] = defaultdict(dict)
    by = [step, "type", "category", "app", "chain"]
    for row in warehouse.totals("findings", scope, by, _MEASURES):
        place = row["app"], row["chain"]
        if row["calls"] and row[step] in traffic[place]:  # or it has only just arrived
            seen[row["type"] or row["category"], place][row[step]] = row
    found: defaultdict[TypeKey, Harm] = defaultdict(Harm)
    for (key, place), rows in seen.items():
        if not is_quiet(key, place):
            found[key] += _at_latest_rate(place, rows, traffic[place])
    return found


def _at_latest_rate(place: Place, rows: dict[date, Any], traffic: dict[date, int]) -> Harm:
    rates = [Rate(rows[at]["calls"] if at in rows else 0, n) for at, n in traffic.items()]
    level = list(traffic)[_last_step(rates) :]
    scale = sum(traffic.values()) / sum(traffic[at] for at in level)
    calls, recovered, retried, tokens = (
        sum(rows[at][name] for at in level if at in rows) for name in _MEASURES
    )
    lost = calls - recovered
    return Harm(
        scale * lost, scale * tokens, scale * retried, scale * calls, (place,) * (calls > 0)
    )


def _last_step(rates: Sequence[Rate]) -> int:
    """The place from which the rate has been level: after the last step up or down, if any."""
    sums = list(accumulate(rates))
    whole = sums.pop()
    splits = [(part, Rate(whole.count - part.count, whole.total - part.total)) for part in sums]
    if not splits:
        return 0
    best = max(range(len(splits)), key=lambda at: sum(map(_log_likelihood, splits[at])))
    if not shift([splits[best]]).exceeds(SIGNIFICANCE):
        return 0
    return best + 1 + _last_step(rates[best + 1 :])


def _log_likelihood(rate: Rate) -> float:
    return sum(n * log(n / rate.total) for n in (rate.count, rate.total - rate.count) if n > 0)
