"""Which of the types that are new, rising or back are worth an alert."""

from collections.abc import Iterable
from dataclasses import replace

from parsewatch.analysis.attention import Alert, type_alerts
from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.periods import DAY, WEEK, Period
from parsewatch.analysis.rates import Rate, shift
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import commonest_input

_LEAST_FAILURES = 3
_RATE_THAT_IS_NEVER_STRAY = 0.05
_STILL_RISING = 0.001
_CALLS_GLANCED_AT, _CALLS_READ = 20, 5_000


def telling_type_alerts(
    warehouse: Warehouse, scope: Scope, types: Iterable[FailureType]
) -> list[Alert]:
    """Those that rest on more than stray failures or one input, each with its main chain."""
    alerts = type_alerts(types)
    back = [each for each in alerts if each.resolved]  # which takes more than strays already
    return back + _telling(warehouse, scope, [each for each in alerts if not each.resolved])


def _telling(warehouse: Warehouse, scope: Scope, alerts: list[Alert]) -> list[Alert]:
    ids = tuple(each.failure_type.id or 0 for each in alerts if each.failure_type)
    if not ids:
        return []
    end = max(alert.week for alert in alerts) + 2 * WEEK - DAY
    weeks = Period(min(alert.week for alert in alerts), min(end, scope.end or end))
    scope = weeks.limit(Scope(app=scope.app, chain=scope.chain, types=ids))
    totals = warehouse.totals("findings", scope, ["type", "app", "chain"], ["calls"])
    settled = {
        (each.id, *said.place)
        for alert in alerts
        if (each := alert.failure_type)
        for said in each.statuses
        if said.status != "open"
    }
    totals = [row for row in totals if (row["type"], row["app"], row["chain"]) not in settled]
    homes = {row["type"]: row for row in sorted(totals, key=lambda row: row["calls"])}
    placed = (
        (replace(alert, app=homes[each.id]["app"], chain=homes[each.id]["chain"]), each)
        for alert in alerts
        if (each := alert.failure_type) and each.id in homes
    )
    return [alert for alert, each in placed if _is_telling(warehouse, scope, alert, each)]


def _is_telling(warehouse: Warehouse, scope: Scope, alert: Alert, cause: FailureType) -> bool:
    scope = replace(cause.narrow(scope), start=alert.week)
    since = [each for each in reversed(cause.open_standings) if each and each.week >= alert.week]
    if alert.kind == "rising":
        scope = Period.week(alert.week).limit(scope)
        rate = _with_one_input_once(warehouse, scope, alert, since[0].rate)
        change = shift([(since[0].baseline, rate)])
        return rate == since[0].rate or (change.odds_ratio > 1 and change.exceeds(_STILL_RISING))
    rate = sum((each.rate for each in since), Rate())
    if rate.count >= _LEAST_FAILURES:
        repeated, read = commonest_input(warehouse, scope, among=_CALLS_GLANCED_AT)
        if read - repeated >= _LEAST_FAILURES:
            return True
        rate = _with_one_input_once(warehouse, scope, alert, rate)
    is_common = (rate + since[0].baseline).interval[0] >= _RATE_THAT_IS_NEVER_STRAY
    return rate.count >= _LEAST_FAILURES or is_common


def _with_one_input_once(warehouse: Warehouse, scope: Scope, alert: Alert, rate: Rate) -> Rate:
    repeated, read = commonest_input(warehouse, scope, among=_CALLS_READ)
    if read == _CALLS_READ:
        repeated = repeated * rate.count // read
    repeats = max(min(repeated, rate.count) - 1, 0)
    if repeats:
        chain = Scope(start=alert.week - WEEK, end=scope.end, app=alert.app, chain=alert.chain)
        repeated, read = commonest_input(warehouse, chain, among=_CALLS_READ)
        if repeated == read:
            return rate  # the chain has no other input
    return Rate(rate.count - repeats, rate.total - repeats)
