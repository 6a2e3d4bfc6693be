"""What needs attention: types that are new, rising or back, and rates past a limit."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal

from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.formatting import percent, quoted
from parsewatch.analysis.grouping.states import TROUBLE, Standing, State
from parsewatch.analysis.overview import totals_by
from parsewatch.analysis.periods import monday_of, today, week_name
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope, Warehouse

LEAST_CALLS_FOR_A_LIMIT = 20


@dataclass(frozen=True)
class Alert:
    kind: State | Literal["limit"]
    week: date
    title: str
    detail: str
    """One sentence with the figures. Here and in `title`, backticks enclose recorded text."""
    failure_type: FailureType | None = None

    @property
    def lines(self) -> list[str]:
        """All that a message says of it."""
        if (cause := self.failure_type) is None:
            return [f"{self.title}.", self.detail]
        return [f"{self.kind.capitalize()}: {cause.summary}", self.detail, f"Fix: {cause.fix}"]


def type_alerts(types: Iterable[FailureType]) -> list[Alert]:
    """Trouble in the scope's last week, and in the week before unless it has eased. Worst first."""
    alerts = []
    for each in types:
        standing = each.standing if each.state in TROUBLE else each.standing_before
        if standing and standing.state in TROUBLE and each.state != "falling":
            alerts.append((standing, each))
    alerts.sort(key=lambda pair: (-pair[0].week.toordinal(), -pair[0].rate.count))
    return [
        Alert(standing.state, standing.week, each.title, explain(standing), each)
        for standing, each in alerts
    ]


def explain(standing: Standing) -> str:
    rate = standing.rate
    calls = f"{percent(rate.value)} of its chains' calls ({rate.count:,} of {rate.total:,})"
    week = week_name(standing.week)
    return {
        "new": f"New in {week}: {calls}.",
        "regressed": f"Back in {week} after it was gone: {calls}.",
        "rising": f"Rose in {week} from {percent(standing.baseline.value)} to {calls}.",
        "falling": f"Fell in {week} from {percent(standing.baseline.value)} to {calls}.",
        "ongoing": f"In {week}: {calls}.",
        "gone": "Not seen in four weeks of traffic.",
    }[standing.state]


def limit_alerts(warehouse: Warehouse, scope: Scope, max_failure_rate: float) -> list[Alert]:
    """The chains whose failure rate is above a limit."""
    return [
        Alert(
            "limit",
            monday_of(scope.end or today()),
            f"The failure rate of {quoted(chain)} is above {percent(max_failure_rate)}",
            f"{percent(rate.value)}: {rate.count:,} of {counted(rate.total, 'call')}.",
        )
        for (chain,), totals in totals_by(warehouse, scope, ["chain"])
        if (rate := totals.failure_rate).total >= LEAST_CALLS_FOR_A_LIMIT
        and (rate.value or 0) > max_failure_rate
    ]
