"""What `check` finds."""

from dataclasses import dataclass
from datetime import UTC, date, datetime

from parsewatch.analysis.alerts.chains import ChainState, chain_alerts, chain_states
from parsewatch.analysis.alerts.strays import telling_type_alerts
from parsewatch.analysis.attention import Alert, limit_alerts
from parsewatch.analysis.failure_types import failure_types
from parsewatch.analysis.periods import DAY, WEEK, Period, week_name
from parsewatch.warehouse import Scope, Warehouse


@dataclass(frozen=True)
class Check:
    scope: Scope
    max_failure_rate: float | None
    began: datetime
    week: str
    calls: int
    """The calls of the two weeks that were checked."""
    unclustered: int
    """Failures that could not be judged, since they have no type."""
    chains: list[ChainState] | None
    """None for a week other than this one, since they tell of the present."""
    alerts: list[Alert]


def run_check(
    warehouse: Warehouse,
    scope: Scope,
    week: date | None = None,
    max_failure_rate: float | None = None,
    *,
    judge_silence: bool = True,
) -> Check:
    """Looks at a week and the one before, so that nothing slips through on a Sunday night."""
    now = datetime.now(UTC)
    period = Period.week(week or now.date())
    both = Period(period.start - WEEK, period.end).limit(scope)
    chains = None
    if period == Period.week(now.date()):
        chains = chain_states(warehouse, scope, now, judge_silence=judge_silence)
    alerts = chain_alerts(chains or ())
    if max_failure_rate is not None:
        end = min(period.end, now.date())
        alerts += limit_alerts(warehouse, Period(end - 6 * DAY, end).limit(scope), max_failure_rate)
    types = failure_types(warehouse, both)
    return Check(
        scope,
        max_failure_rate,
        now,
        week_name(period.start),
        warehouse.totals("calls", both, (), ["calls"])[0]["calls"],
        sum(each.count for each in types if each.id is None),
        chains,
        alerts + telling_type_alerts(warehouse, both, types),
    )
