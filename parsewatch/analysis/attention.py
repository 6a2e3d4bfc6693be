"""What an alert says. Types that are new, rising or back make one, and so do rates past a limit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.formatting import listed, percent, place_name
from parsewatch.analysis.grouping.states import Standing, State
from parsewatch.analysis.overview import totals_by
from parsewatch.analysis.periods import monday_of, today, week_name
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope, Warehouse

LEAST_CALLS_FOR_A_LIMIT = 20
_PATCHED_FAMILIES = ("envelope", "syntax", "shape", "value")

ChainKind = Literal["outage", "spike", "silence"]


@dataclass(frozen=True)
class Alert:
    kind: State | ChainKind | Literal["limit"]
    week: date
    title: str
    detail: str
    """One sentence with the figures. Here and in `title`, backticks enclose recorded text."""
    failure_type: FailureType | None = None
    app: str | None = None
    chain: str | None = None
    """For a type, where most of its calls are."""
    start: datetime | None = None
    """This and what follows are of a chain's spike, outage or silence."""
    usual_rate: float | None = None
    causes: tuple[str, ...] = ()
    main_type: int | None = None
    """The id of the first of the causes, if that is a failure type."""
    change: str | None = None
    is_an_outage_too: bool = False
    """For a spike that leaves nearly all calls with no answer."""
    resolved: datetime | None = None
    """For a type that is back: when it was resolved."""

    @property
    def lines(self) -> list[str]:
        """All that a message says of it."""
        kind = self.kind.capitalize()
        if (cause := self.failure_type) is None:
            steps = [f"Next: {_finding(self.main_type)}."] if self.main_type else []
            return [f"{kind}: {self.title}.", self.detail, *self.background, *steps]
        return [f"{kind}: {cause.summary}", self.placed_detail, f"Fix: {cause.fix}", _steps(cause)]

    @property
    def placed_detail(self) -> str:
        """A type's title names no chain."""
        if self.failure_type is None or self.resolved or self.app is None or self.chain is None:
            return self.detail
        return f"{self.detail} Most are in {place_name(self.app, self.chain)}."

    @property
    def background(self) -> list[str]:
        behind = [f"Behind it: {'; '.join(self.causes)}."] if self.causes else []
        return behind + ([f"Just before, {self.change}."] if self.change else [])


def _finding(type_id: int | None) -> str:
    return f"`parsewatch find --type {type_id}` shows the requests"


def _steps(cause: FailureType) -> str:
    """The commands hold no recorded name, so they can be pasted from any chat."""
    fixing = ", and `parsewatch fix` looks for a cure in code" * (cause.family in _PATCHED_FAMILIES)
    resolving = f"Once a fix has shipped, run `parsewatch resolve {cause.id}`."
    return f"Next: {_finding(cause.id)}{fixing}. {resolving}"


def type_alerts(types: Iterable[FailureType]) -> list[Alert]:
    """Trouble in the scope's last week, and in the week before unless it has eased. Worst first."""
    alerts = [alert for each in types for alert in _type_alerts(each)]
    return sorted(alerts, key=lambda alert: alert.week, reverse=True)


def _type_alerts(each: FailureType) -> Iterator[Alert]:
    """Where a type is muted it makes none, and where it is resolved only its comeback does."""
    for said in each.comebacks:
        detail = f"Resolved in {place_name(*said.place)}. {said.summary()}"
        week = monday_of(each.last_seen)
        yield Alert(
            "regressed", week, each.title, detail, each, *said.place, resolved=said.entry.time
        )
    if trouble := each.open_standings.trouble:
        yield Alert(trouble.state, trouble.week, each.title, explain(trouble), each)


def headline(each: FailureType) -> tuple[str, str]:
    """The one word for a type, and why: its trouble, else its status, else its week's state."""
    now = each.open_standings.now or each.standing
    if alerts := [*_type_alerts(each)]:
        details = [alert.detail for alert in alerts]
        if now and now.state in ("ongoing", "idle") and not each.comebacks:
            details.append(explain(now))
        return alerts[0].kind, " ".join(details)
    if each.is_quiet:
        said = [one for one in each.statuses if one.status == each.status]
        where = listed([place_name(*one.place) for one in said])
        since = said[0].summary() if len(said) == 1 and said[0].confirmation else ""
        return each.status, f"In {where}. {since}".rstrip()
    return (now.state, explain(now)) if now else ("", "")


def explain(standing: Standing) -> str:
    rate = standing.rate
    calls = f"{percent(rate.value)} of its chains' calls ({rate.count:,} of {rate.total:,})"
    week = week_name(standing.week)
    return {
        "new": f"New in {week}: {calls}.",
        "regressed": f"Back in {week} after it was gone: {calls}.",
        "rising": f"Rose in {week} from {percent(standing.baseline.value)} to {calls}.",
        "falling": f"Fell in {week} from {percent(standing.baseline.value)} to {calls}.",
        "ongoing": f"In {week}: {calls if rate.total else 'its chains have had no response'}.",
        "idle": f"Not seen in {week}, but its chains have run too little to call it gone.",
        "gone": "Not seen in four weeks of traffic.",
    }[standing.state]


def limit_alerts(warehouse: Warehouse, scope: Scope, max_failure_rate: float) -> list[Alert]:
    """Each app's chains whose failure rate is above a limit."""
    return [
        Alert(
            "limit",
            monday_of(scope.end or today()),
            f"The failure rate of {place_name(app, chain)} is above {percent(max_failure_rate)}",
            f"{percent(rate.value)}: {rate.count:,} of {counted(rate.total, 'call')}.",
            app=app,
            chain=chain,
        )
        for (app, chain), totals in totals_by(warehouse, scope, ["app", "chain"])
        if (rate := totals.failure_rate).total >= LEAST_CALLS_FOR_A_LIMIT
        and (rate.value or 0) > max_failure_rate
    ]
