"""What sets the failing calls apart: the labels, models and prompt measures that go with them."""

from dataclasses import dataclass, replace
from datetime import timedelta

from parsewatch.analysis.contrasts.cohort import MOST_CALLS, read_cohort
from parsewatch.analysis.contrasts.factors import LEAST_FAILURES
from parsewatch.analysis.contrasts.search import Contrast, search
from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.periods import Period
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import latest_times


@dataclass(frozen=True)
class Contrasts:
    found: list[Contrast]
    calls: int
    """Those that were compared."""
    failures: int
    period: Period | None
    """From the first to the last of them."""
    looked_at: list[str]
    """What differs among them. Backticks enclose recorded text."""

    @property
    def has_enough(self) -> bool:
        return min(self.failures, self.calls - self.failures) >= LEAST_FAILURES


def contrasts(
    warehouse: Warehouse, scope: Scope, failure_type: FailureType | None = None
) -> Contrasts:
    """Of the calls with a type, in the chains that have it; or of those with any finding."""
    everything = failing = replace(scope, types=None, category=None)
    if failure_type:
        everything = replace(everything, chain=tuple(failure_type.chains))
        failing = failure_type.narrow(everything)
        everything = _until_it_stopped(warehouse, everything, failing)
    cohort = read_cohort(warehouse, everything, failing)
    return Contrasts(
        found=search(cohort),
        calls=len(cohort.failed),
        failures=int(cohort.failed.sum()),
        period=cohort.period,
        looked_at=[factor.name for factor in cohort.factors],
    )


def _until_it_stopped(warehouse: Warehouse, everything: Scope, failing: Scope) -> Scope:
    """The latest calls of a busy chain would say nothing of a type that has stopped."""
    for last in latest_times(warehouse, failing, 1):
        from_that_day = everything.on_days(last.date(), everything.end)
        if warehouse.totals("calls", from_that_day, (), ["calls"])[0]["calls"] > MOST_CALLS // 2:
            return replace(everything, until=last + timedelta.resolution)
    return everything
