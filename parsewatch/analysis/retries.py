"""What retries recover and cost, and how many are worth making."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from parsewatch.analysis import prices
from parsewatch.analysis.formatting import listed, quoted, share
from parsewatch.analysis.overview import Totals, totals_by
from parsewatch.analysis.rates import Rate
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope, Warehouse

Row = dict[str, Any]

WORTHWHILE = 0.1
"""A retry pays when it recovers this share of the calls that reach it."""
LEAST_ATTEMPTS = 10
_SURELY_BELOW = 0.2
_PRICED_BY = ("provider", "retry_model", "served_model")
_BY = ("chain", "number", "category", "mechanism", "temperature", *_PRICED_BY)


@dataclass(frozen=True)
class Retries:
    """Model requests that followed a rejected response."""

    recovery: Rate
    """The retries that were accepted, of those that were made."""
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
    chains = {
        chain: _economics(totals, of_chain.get(chain, []))
        for (chain,), totals in totals_by(warehouse, scope, ["chain"])
    }
    return _economics(Totals.of(warehouse.totals("calls", scope)), rows), chains


def _economics(totals: Totals, rows: Sequence[Row]) -> RetryEconomics:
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
        *_recommend(totals, curve),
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
            return None, "No response was rejected, so there was nothing to retry."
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


def _described(rate: Rate) -> str:
    return f"{share(rate.value)} ({rate.count:,} of {rate.total:,})"
