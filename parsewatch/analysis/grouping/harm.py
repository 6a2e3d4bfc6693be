"""How much a failure type hurts now, by which types are ranked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import accumulate
from math import log
from typing import Any

from parsewatch.analysis.grouping.titles import TypeKey
from parsewatch.analysis.periods import DAY, HOUR, Period, Step, floored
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
    # In a first hour, a day would hide that the second run did better.
    step = (Period.of(warehouse, scope) if scope.since else Period.of_all_calls(warehouse)).step
    step = "day" if step == "week" else step
    stretches = _stretches(warehouse, scope, step)
    traffic: defaultdict[Place, Counter[date]] = defaultdict(Counter)
    for (place, _), (began, responded) in stretches.items():
        traffic[place][began] += responded
    seen: defaultdict[tuple[TypeKey, Place], dict[date, Any]] = defaultdict(dict)
    by = [step, "type", "category", "app", "chain"]
    for row in warehouse.totals("findings", scope, by, _MEASURES):
        place = row["app"], row["chain"]
        if row["calls"] and (place, row[step]) in stretches:  # or it has only just arrived
            began, _ = stretches[place, row[step]]
            sums = seen[row["type"] or row["category"], place].setdefault(began, Counter())
            sums.update({name: row[name] for name in _MEASURES})
    found: defaultdict[TypeKey, Harm] = defaultdict(Harm)
    for (key, place), rows in seen.items():
        if not is_quiet(key, place):
            found[key] += _at_latest_rate(place, rows, traffic[place])
    return found


def _stretches(
    warehouse: Warehouse, scope: Scope, step: Step
) -> dict[tuple[Place, date], tuple[date, int]]:
    """For each place and step, in order: the step at which its stretch began, and its responses.

    A few good minutes may be easier inputs. So a stretch is a day, or an hour of a short range,
    unless a prompt, model or schema cuts it short.
    """
    by = [step, "app", "chain", *["slice"] * (step != "day")]
    slices: defaultdict[tuple[Place, date], Counter[int]] = defaultdict(Counter)
    for row in warehouse.totals("calls", scope, by, ["responded"]):
        if row["responded"]:
            slices[(row["app"], row["chain"]), row[step]][row.get("slice", 0)] = row["responded"]
    found, latest = {}, dict[Place, tuple[object, date]]()
    for (place, at), own in slices.items():
        period = floored(at, HOUR if scope.since else DAY) if isinstance(at, datetime) else at
        if place not in latest or latest[place][0] != (period, own.keys()):
            latest[place] = (period, own.keys()), at
        found[place, at] = latest[place][1], own.total()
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
