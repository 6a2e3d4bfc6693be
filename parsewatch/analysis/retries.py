"""What retries recover and cost, and how many are worth making."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, NamedTuple

from parsewatch.analysis import prices
from parsewatch.analysis.formatting import listed, quoted, share
from parsewatch.analysis.overview import Totals, totals_by
from parsewatch.analysis.rates import Rate
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.recoveries import Passage, passages

Row = dict[str, Any]

WORTHWHILE = 0.1
"""A retry pays when it recovers this share of the calls that reach it."""
LEAST_ATTEMPTS = 10
_SURELY_BELOW = 0.2
_CALLS_SEARCHED = 500
"""Of a chain's recovered calls, on its days with the most provider errors."""
_PRICED_BY = ("provider", "retry_model", "served_model")
_BY = ("chain", "number", "category", "mechanism", "temperature", *_PRICED_BY)


@dataclass(frozen=True)
class Retries:
    """Model requests that followed a rejected response."""

    recovery: Rate
    """The retries that were accepted or then repaired, of those that were made."""
    tokens: int
    latency_ms: float
    cost: float | None
    """US dollars at list prices, for all but the `unpriced`. None where that leaves no retry."""
    unpriced: dict[str, int]
    """The retries whose price or tokens are unknown, by their model."""

    @property
    def left_out(self) -> str:
        """What `cost` does not cover, as words. Empty where it covers all, or nothing."""
        if self.cost is None or not self.unpriced:
            return ""
        retries = counted(sum(self.unpriced.values()), "retry", "retries")
        return f"{retries} on {listed([*map(quoted, self.unpriced)])}"

    @property
    def price_note(self) -> str:
        return self.left_out and f"Costs leave out {self.left_out}, whose price is not known."

    @property
    def tokens_each(self) -> float | None:
        return self.tokens / self.recovery.total if self.tokens else None

    @property
    def latency_ms_each(self) -> float | None:
        return self.latency_ms / self.recovery.total if self.latency_ms else None

    @property
    def is_wasted(self) -> bool:
        """Whether too few recover, which is said only with enough retries to be sure."""
        return (self.recovery.value or 0) < WORTHWHILE and self.recovery.interval[1] < _SURELY_BELOW


@dataclass(frozen=True)
class CurveStep:
    retry: int
    """1 for the first retry."""
    retries: Retries
    success: float
    """Of the calls with a response, the share accepted if each got up to this many retries."""


@dataclass(frozen=True)
class RetryEconomics:
    totals: Totals
    retries: Retries
    curve: list[CurveStep]
    carried: int
    """Calls whose first response was accepted, and came after a provider error."""
    max_retries: int | None
    """The recommendation. None where there is too little to go on."""
    reason: str
    by_category: dict[str, Retries]
    """Recovery by the rejected response's category. Most retries first, as in the next two."""
    by_mechanism: dict[str, Retries]
    by_model: dict[str, Retries]
    by_temperature: dict[float | None, Retries]

    @property
    def success_without_retries(self) -> float | None:
        """Where `curve` starts."""
        return Rate(self.totals.responded - self.totals.rejected, self.totals.responded).value

    @property
    def wasted(self) -> dict[str, Retries]:
        """The categories for which retrying does not pay."""
        return {name: each for name, each in self.by_category.items() if each.is_wasted}


def retry_economics(
    warehouse: Warehouse, scope: Scope
) -> tuple[RetryEconomics, dict[str, RetryEconomics]]:
    """The economics of the whole scope, and of each of its chains, most failures first."""
    rows = warehouse.totals("retries", scope, _BY)
    of_chain = _grouped(rows, "chain")
    totals = {chain: each for (chain,), each in totals_by(warehouse, scope, ["chain"])}
    outages = _outages(warehouse, scope, totals)
    chains = {
        chain: _economics(
            each, of_chain.get(chain, []), [outages[chain]] if chain in outages else []
        )
        for chain, each in totals.items()
    }
    return _economics(Totals.of(warehouse.totals("calls", scope)), rows, outages.values()), chains


class _Outages(NamedTuple):
    """How a chain's retries got calls through provider errors."""

    carried: int
    passages: set[Passage]


def _outages(
    warehouse: Warehouse, scope: Scope, totals: Mapping[str, Totals]
) -> dict[str, _Outages]:
    chains = tuple(c for c, each in totals.items() if each.provider_errors and each.recovered)
    if not chains:
        return {}
    scope = replace(scope, chain=chains, types=None, category=None)
    rejected = warehouse.totals("findings", scope, ["chain"], ["recovered"])
    after_rejection = Counter({row["chain"]: row["recovered"] for row in rejected})
    daily = warehouse.totals("calls", scope, ["chain", "day"], ["provider_errors", "recovered"])
    found = {}
    for chain, rows in _grouped(daily, "chain").items():
        days, calls = [], 0
        for row in sorted(rows, key=lambda row: -min(row["provider_errors"], row["recovered"])):
            if row["provider_errors"] and row["recovered"] and calls < _CALLS_SEARCHED:
                days.append(row["day"])
                calls += row["recovered"]
        carried = totals[chain].recovered - after_rejection[chain]
        found[chain] = _Outages(carried, passages(warehouse, replace(scope, chain=chain), days))
    return found


def _economics(
    totals: Totals, rows: Sequence[Row], outages: Collection[_Outages]
) -> RetryEconomics:
    def by(name: str) -> dict[Any, Retries]:
        groups = [(key, _retries(group)) for key, group in _grouped(rows, name).items()]
        return dict(sorted(groups, key=lambda group: -group[1].recovery.total))

    # Each step is judged by the calls that took it: those never retried are no evidence.
    curve = []
    failing = totals.rejected_rate.value or 0
    for number, retries in sorted(by("number").items()):
        failing *= 1 - (retries.recovery.value or 0)
        curve.append(CurveStep(number - 1, retries, 1 - failing))
    temperatures = sorted(by("temperature").items(), key=lambda t: (t[0] is None, t[0] or 0))
    return RetryEconomics(
        totals,
        _retries(rows),
        curve,
        sum(each.carried for each in outages),
        *_with_outages(*_recommend(totals, curve), outages),
        by("category"),
        by("mechanism"),
        by("retry_model"),
        dict(temperatures),
    )


def _grouped(rows: Sequence[Row], *names: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[itemgetter(*names)(row)].append(row)
    return groups


def _retries(rows: Sequence[Row]) -> Retries:
    def total(name: str, among: Sequence[Row] = rows) -> Any:
        return sum(row[name] for row in among)

    costs, unpriced = [], Counter[str]()
    for (provider, asked, served), own in _grouped(rows, *_PRICED_BY).items():
        attempts = total("attempts", own)
        tokens = prices.Tokens(*(total(name, own) for name in prices.Tokens._fields))
        cost = prices.cost(provider, served, attempts, tokens) if served else None
        cost = prices.cost(provider, asked, attempts, tokens) if cost is None else cost
        if cost is None:
            unpriced[asked] += attempts
        else:
            costs.append(cost)
    return Retries(
        Rate(total("recovered"), total("attempts")),
        total("input_tokens") + total("output_tokens"),
        total("latency_ms"),
        sum(costs) if costs else None,
        dict(unpriced.most_common()),
    )


def _recommend(totals: Totals, curve: Sequence[CurveStep]) -> tuple[int | None, str]:
    if not curve:
        if not totals.rejected:
            return None, "No response was rejected."
        return None, "No rejected response was retried, so it is not known whether retries help."
    judged = [step for step in curve if step.retries.recovery.total >= LEAST_ATTEMPTS]
    best, since_best = 0, Rate()
    for step in judged:
        # A poor retry is worth making where a later one, on another model say, makes up for it.
        since_best += step.retries.recovery
        if (since_best.value or 0) >= WORTHWHILE:
            best, since_best = step.retry, Rate()
    if not best and not (judged and judged[0].retries.is_wasted):
        first = curve[0].retries.recovery
        made = counted(first.total, "first retry", "first retries")
        return None, f"Not enough data: {first.count:,} of {made} recovered."
    steps = {step.retry: step.retries.recovery for step in curve}
    if not best:
        return 0, f"Retry 1 recovers only {_described(judged[0].retries.recovery)}."
    reason = f"Retry {best} recovers {_described(steps[best])}"
    further = steps.get(best + 1)
    if further is None:
        is_open = steps[best].count < steps[best].total
        return best, reason + ("; a further one was never tried." if is_open else ".")
    if further.total < LEAST_ATTEMPTS:
        return (
            best,
            f"{reason}; only {counted(further.total, 'call')} needed more, too few to judge.",
        )
    return best, f"{reason}, and retry {best + 1} only {_described(further)}."


def _with_outages(
    best: int | None, reason: str, outages: Collection[_Outages]
) -> tuple[int | None, str]:
    """One limit counts the retries after provider errors too, so it must leave room for them."""
    carried = sum(each.carried for each in outages)
    through = f"retries carried {counted(carried, 'call')} through provider errors"
    if carried and (best is None or any(each.carried and not each.passages for each in outages)):
        return None, f"Keep the limit: {through}. {reason}"
    if best is None:
        return None, reason
    taken = (p.retries for each in outages for p in each.passages if p.rejections <= best)
    if (needed := max(taken, default=0)) <= best:
        return best, reason
    keep = f"Calls took up to {counted(needed, 'retry', 'retries')} to get through provider errors."
    return needed, f"{keep} After a rejected response, {reason[0].lower()}{reason[1:]}"


def _described(rate: Rate) -> str:
    return f"{share(rate.value)} ({rate.count:,} of {rate.total:,})"
