"""What `check` finds, and announcing each of its alerts once."""

import hashlib
from dataclasses import dataclass
from datetime import date

from parsewatch.analysis.alerts.notifying import Address
from parsewatch.analysis.attention import Alert, limit_alerts, type_alerts
from parsewatch.analysis.failure_types import failure_types
from parsewatch.analysis.periods import DAY, WEEK, Period, today, week_name
from parsewatch.warehouse import Scope, Warehouse, announcements
from parsewatch.warehouse.properties import is_simulated


@dataclass(frozen=True)
class Check:
    scope: Scope
    max_failure_rate: float | None
    week: str
    calls: int
    """The calls of the two weeks that were checked."""
    unclustered: int
    """Failures that could not be judged, since they have no type."""
    alerts: list[Alert]


def run_check(
    warehouse: Warehouse,
    scope: Scope,
    week: date | None = None,
    max_failure_rate: float | None = None,
) -> Check:
    """Looks at a week and the one before, so that nothing slips through on a Sunday night."""
    period = Period.week(week or today())
    both = Period(period.start - WEEK, period.end).limit(scope)
    types = failure_types(warehouse, both)
    alerts = type_alerts(types)
    if max_failure_rate is not None:
        end = min(period.end, today())
        last_days = Period(end - 6 * DAY, end).limit(scope)
        alerts = limit_alerts(warehouse, last_days, max_failure_rate) + alerts
    return Check(
        scope,
        max_failure_rate,
        week_name(period.start),
        warehouse.totals("calls", both, (), ["calls"])[0]["calls"],
        sum(each.count for each in types if each.id is None),
        alerts,
    )


def announce(warehouse: Warehouse, check: Check, address: Address) -> bool:
    """Send the alerts that an address has not had. They count as sent only once it took them."""
    prefix = f"{address.tag} {_digest(check.scope.app, check.scope.chain)} "
    limit_prefix = f"{prefix}limit {check.max_failure_rate} "
    current = {
        f"{prefix}type {alert.failure_type.id} {alert.kind} {alert.week}"
        if alert.failure_type
        else limit_prefix + _digest(alert.title): alert
        for alert in check.alerts
    }
    known = announcements.announced(warehouse, prefix)
    due = {name: alert for name, alert in current.items() if name not in known}
    delivered = not due or address.send_alerts([*due.values()], is_simulated(warehouse))
    # A rate that is back under its limit is news when it passes it again.
    ended = [name for name in known - current.keys() if name.startswith(limit_prefix)]
    announcements.record(warehouse, due if delivered else (), ended)
    return delivered


def _digest(*names: object) -> str:
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:12]
