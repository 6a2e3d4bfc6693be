"""Headline rates, their trend, and where calls fail."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Any

from parsewatch.analysis.periods import Period, Step
from parsewatch.analysis.rates import Rate
from parsewatch.records import Finding
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import read_signatures


@dataclass(frozen=True, slots=True)
class Totals:
    """Sums over calls, as `warehouse.totals` defines them."""

    calls: int = 0
    responded: int = 0
    rejected: int = 0
    silent: int = 0
    first_try: int = 0
    recovered: int = 0
    repaired: int = 0
    failed: int = 0
    provider_errors: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    retry_tokens: int = 0
    latency_ms: float = 0.0
    retry_ms: float = 0.0

    @classmethod
    def of(cls, rows: Iterable[Mapping[str, Any]]) -> "Totals":
        return cls(
            *map(sum, zip(*([row[name] for name in _MEASURES] for row in rows), strict=True))
        )

    @property
    def failure_rate(self) -> Rate:
        return Rate(self.rejected + self.silent, self.responded)

    @property
    def rejected_rate(self) -> Rate:
        return Rate(self.rejected, self.responded)

    @property
    def silent_rate(self) -> Rate:
        return Rate(self.silent, self.responded)

    @property
    def unanswered_rate(self) -> Rate:
        """Of all calls, those that got only provider errors. No failure rate counts them."""
        return Rate(self.calls - self.responded, self.calls)

    @property
    def success_before_retries(self) -> Rate:
        """Of all calls, those whose first attempt the parser accepted, silent failures too."""
        return Rate(self.first_try, self.calls)

    @property
    def success_after_retries(self) -> Rate:
        return Rate(self.first_try + self.recovered, self.calls)

    @property
    def retry_token_share(self) -> Rate:
        return Rate(self.retry_tokens, self.input_tokens + self.output_tokens)


_MEASURES = [field.name for field in fields(Totals)]


@dataclass(frozen=True)
class Headline:
    period: Period
    now: Totals
    before: Totals
    """The totals of `period.before`."""


def headline(warehouse: Warehouse, scope: Scope) -> Headline:
    period = Period.of(warehouse, scope)
    now, before = (warehouse.totals("calls", days.limit(scope)) for days in (period, period.before))
    return Headline(period, Totals.of(now), Totals.of(before))


@dataclass(frozen=True)
class Point:
    start: date
    totals: Totals
    categories: dict[str, int]
    """Calls by the category of their first response. Divide by `totals.responded` for rates."""


def trend(warehouse: Warehouse, scope: Scope, step: Step | None = None) -> list[Point]:
    """Every step of the scope, empty ones too. `Period.step` is the default step."""
    period = Period.of(warehouse, scope)
    step = step or period.step
    totals = {row[step]: Totals.of([row]) for row in warehouse.totals("calls", scope, [step])}
    categories: defaultdict[date, dict[str, int]] = defaultdict(dict)
    for row in warehouse.totals("findings", scope, [step, "category"], ["calls"]):
        if row["calls"]:
            categories[row[step]][row["category"]] = row["calls"]
    return [Point(day, totals.get(day, Totals()), categories[day]) for day in period.points(step)]


def totals_by(
    warehouse: Warehouse, scope: Scope, by: Sequence[str]
) -> list[tuple[tuple[str, ...], Totals]]:
    """Totals for each combination of `app`, `chain`, `model`…, most failures first."""
    groups = [
        (tuple(row[name] for name in by), Totals.of([row]))
        for row in warehouse.totals("calls", scope, by)
    ]
    return sorted(groups, key=lambda group: (-group[1].failure_rate.count, -group[1].calls))


@dataclass(frozen=True)
class FieldRate:
    chain: str
    field: str
    """The field, or empty for findings about the whole output."""
    rate: Rate
    """Of the chain's first responses, those with any finding in this field."""
    category: str
    """The most frequent."""


def field_rates(warehouse: Warehouse, scope: Scope) -> list[FieldRate]:
    """Most findings first."""
    found: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row in warehouse.totals("findings", scope, ["chain", "field", "category"], ["in_field"]):
        if row["in_field"]:
            found[row["chain"], row["field"]][row["category"]] = row["in_field"]
    by_chain = warehouse.totals("calls", scope, ["chain"], ["responded"])
    responded = {row["chain"]: row["responded"] for row in by_chain}
    rates = [
        FieldRate(chain, field, Rate(counts.total(), responded[chain]), counts.most_common(1)[0][0])
        for (chain, field), counts in found.items()
    ]
    return sorted(rates, key=lambda each: -each.rate.count)


def provider_errors(warehouse: Warehouse, scope: Scope) -> dict[str, int]:
    """Attempts that the provider failed, by category, most first."""
    seen = {each.category for each in read_signatures(warehouse)}
    theirs = tuple(
        name for name in seen if Finding(name).from_provider and scope.has_category(name)
    )
    if not theirs:
        return {}
    scope = replace(scope, category=theirs)
    rows = warehouse.totals("findings", scope, ["category"], ["provider_errors"])
    return dict((+Counter({row["category"]: row["provider_errors"] for row in rows})).most_common())
