"""One failure type up close: where it happens, and calls that show it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.periods import Period, Step
from parsewatch.analysis.rates import Rate
from parsewatch.records import Attempt, Call
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import latest_calls

_CANDIDATES_AN_EXAMPLE = 6


@dataclass(frozen=True)
class Example:
    call: Call
    failed: Attempt
    fixed: Attempt | None
    """The later attempt that the parser accepted."""


def excerpt(attempt: Attempt, context: int = 200) -> tuple[str, str, str]:
    """The offending text, between what comes before and after it."""
    text, start, end = attempt.output or "", 0, 0
    if attempt.findings and (first := attempt.findings[0]).start is not None:
        start, end = first.start, first.end or first.start
    before, marked, after = text[:start], text[start:end], text[end:]
    if len(marked) > 2 * context:
        marked = f"{marked[:context]}…{marked[-context:]}"
    reach = context if before or marked else 2 * context
    return (
        "…" * (len(before) > context) + before[-context:],
        marked,
        after[:reach] + "…" * (len(after) > reach),
    )


def examples(
    warehouse: Warehouse, scope: Scope, failure_type: FailureType, limit: int = 5
) -> list[Example]:
    """Recent calls with the type's usual evidence first, then those that differ from them."""
    days = failure_type.days_with_calls(scope)
    wanted = limit * _CANDIDATES_AN_EXAMPLE
    calls = latest_calls(warehouse, failure_type.narrow(days), limit=wanted, with_text=True)
    found = [
        Example(call, first, last if (last := call.attempts[-1]).ok and last is not first else None)
        for call in calls
        if (first := call.first_response) and first.findings and first.output is not None
    ]
    kinds = Counter(map(_kind, found))
    found.sort(key=lambda each: (-kinds[_kind(each)], each.fixed is None))
    shown: Counter[tuple[str | None, ...]] = Counter()

    def repeats(example: Example) -> int:
        shown[_kind(example)] += 1
        return shown[_kind(example)]

    return sorted(found, key=repeats)[:limit]


def _kind(example: Example) -> tuple[str | None, ...]:
    finding = example.failed.findings[0]
    return example.call.chain, finding.field, finding.shape, finding.detail


def type_rates(
    warehouse: Warehouse, scope: Scope, failure_type: FailureType, by: Sequence[str]
) -> list[tuple[tuple[str, ...], Rate]]:
    """A type's rate in each `chain`, `model`, `prompt_version`… that has it, most calls first."""
    scope = replace(scope, chain=tuple(failure_type.chains))
    found = warehouse.totals("findings", failure_type.narrow(scope), by, ["calls"])
    traffic = warehouse.totals("calls", scope, by, ["responded"])
    responded = {tuple(row[name] for name in by): row["responded"] for row in traffic}
    counts = Counter({tuple(row[name] for name in by): row["calls"] for row in found})
    return [(names, Rate(count, responded[names])) for names, count in (+counts).most_common()]


def type_trend(
    warehouse: Warehouse, scope: Scope, failure_type: FailureType, step: Step | None = None
) -> dict[date, Rate]:
    """A type's rate in its own chains, at every point of the scope."""
    period = Period.of(warehouse, scope)
    step = step or period.step
    scope = replace(scope, chain=tuple(failure_type.chains) or scope.chain)
    found = warehouse.totals("findings", failure_type.narrow(scope), [step], ["calls"])
    counts = Counter({row[step]: row["calls"] for row in found})
    traffic = warehouse.totals("calls", scope, [step], ["responded"])
    responded = Counter({row[step]: row["responded"] for row in traffic})
    return {start: Rate(counts[start], responded[start]) for start in period.points(step)}
