"""`check`."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from parsewatch.cli import terminal
from parsewatch.cli.report import Notify, cluster_if_due, raise_undelivered
from parsewatch.cli.terminal import App, Chain, Db, Json, say, show
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.analysis.alerts.due import Check
    from parsewatch.analysis.alerts.notifying import Address
    from parsewatch.warehouse import Warehouse
    from parsewatch.warehouse.announcements import Announcement

Limit = Annotated[
    str | None,
    typer.Option(metavar="RATE", help="Such as 5% or 0.05, for each chain's last seven days."),
]
Week = Annotated[
    str | None,
    typer.Option(metavar="2026-W52", help="Checked with the week before. Default: this week."),
]
Every = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Keep watching, and print only what is news."),
]
_LONGEST_REST_SECONDS = 86_400
# After the warehouse was away, collectors need a while to deliver what they kept meanwhile.
_CATCHING_UP_SECONDS = 600


def check(
    max_failure_rate: Limit = None,
    week: Week = None,
    app: App = None,
    chain: Chain = None,
    notify: Notify = None,
    every: Every = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Exit with 1 if a chain spikes, is out or silent, or a failure type is new, rising or back."""
    from parsewatch.analysis.alerts.due import run_check
    from parsewatch.analysis.alerts.links import dashboard_address, linked_lines
    from parsewatch.analysis.alerts.notifying import addresses
    from parsewatch.analysis.periods import parse_week
    from parsewatch.warehouse import Scope
    from parsewatch.warehouse.failure_types import may_write

    limit = None if max_failure_rate is None else _rate(max_failure_rate)
    monday = None if week is None else parse_week(week)
    if every is not None and monday:
        raise ParsewatchError("--every watches the present, so it takes no --week.")
    if every is not None and not 0 < every <= _LONGEST_REST_SECONDS:
        raise ParsewatchError(f"--every must be above 0 and at most {_LONGEST_REST_SECONDS:,}.")
    dashboard_address()
    targets, scope = addresses(notify), Scope(app=app, chain=chain)
    warehouse = terminal.open_warehouse(db)

    def look(*, is_catching_up: bool = False) -> "Check":
        if targets and not may_write(warehouse):
            raise ParsewatchError(
                "check --notify needs write access, to remember what it has sent."
            )
        cluster_if_due(warehouse)
        return run_check(warehouse, scope, monday, limit, judge_silence=not is_catching_up)

    if every is not None:
        _watch(warehouse, look, targets, every, as_json=as_json)
    result = look()
    if not result.alerts and (reason := _why_unjudged(warehouse, result)):
        raise ParsewatchError(reason)
    if as_json:
        terminal.show_json(_as_json(result))
    else:
        show(_summary(result))
        for alert in result.alerts:
            _show_lines(linked_lines(alert))
    _announce(warehouse, result, targets)
    raise typer.Exit(1 if result.alerts else 0)


def _watch(
    warehouse: "Warehouse",
    look: Callable[..., "Check"],
    targets: Sequence["Address"],
    seconds: float,
    *,
    as_json: bool,
) -> NoReturn:
    import msgspec

    from parsewatch.analysis.alerts.announcing import news
    from parsewatch.warehouse import WarehouseError

    shown: dict[str, Announcement] = {}
    is_first, trouble, caught_up_at = True, None, 0.0
    while True:
        began, last_trouble = time.monotonic(), trouble
        try:
            result = look(is_catching_up=began < caught_up_at)
            trouble = _why_unjudged(warehouse, result)
            if as_json:
                print(msgspec.json.encode(_as_json(result)).decode())
            else:
                if is_first and (result.alerts or not trouble):
                    show(_summary(result))
                for name, each in news(result, shown).items():
                    shown[name] = each.told
                    _show_lines(each.lines)
            is_first = False
            sys.stdout.flush()
            _announce(warehouse, result, targets)
        except ParsewatchError as error:
            trouble = f"{error} Trying again every {seconds:g} s."
            if isinstance(error, WarehouseError):
                caught_up_at = time.monotonic() + seconds + _CATCHING_UP_SECONDS
        if trouble != last_trouble:
            say(trouble or "Watching again.")
        time.sleep(max(0.0, began + seconds - time.monotonic()))


def _announce(warehouse: "Warehouse", result: "Check", targets: Sequence["Address"]) -> None:
    from parsewatch.analysis.alerts.announcing import announce

    raise_undelivered([target for target in targets if not announce(warehouse, result, target)])


def _why_unjudged(warehouse: "Warehouse", result: "Check") -> str | None:
    from parsewatch.warehouse.failure_types import may_write

    if result.unclustered and not may_write(warehouse):
        return (
            f"Cannot judge {counted(result.unclustered, 'failure')} with no type yet."
            " Run `parsewatch analyze` with write access."
        )
    if not (result.calls or result.chains):
        which = " of that name" if result.scope.app or result.scope.chain else ""
        when = f"in {result.week} or the week before" if result.chains is None else "lately"
        return f"Nothing to check: no calls{which} were recorded {when} in {warehouse.name}."
    return None


def _rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = -1
    if not 0 <= rate < 1:
        raise ParsewatchError(f"--max-failure-rate must be below 100%, as in 5% or 0.05: {text}")
    return rate


def _summary(result: "Check") -> str:
    from parsewatch.analysis.alerts.chains import unjudged

    weeks = f"{result.week} and the week before"
    found = counted(len(result.alerts), "alert") if result.alerts else "Nothing needs attention"
    if not result.calls:
        return f"{found + '. ' if result.alerts else ''}There were no calls to check in {weeks}."
    left_out = (
        "Spikes, outages and silence are checked only for this week."
        if result.chains is None
        else unjudged(result.chains)
    )
    if result.unclustered:
        left_out += f" No type yet for {counted(result.unclustered, 'failure')}."
    return f"{found} in the {counted(result.calls, 'call')} of {weeks}. {left_out.strip()}".strip()


def _show_lines(lines: Sequence[str]) -> None:
    if lines:
        show("\n" + "\n  ".join(lines))


def _as_json(result: "Check") -> dict[str, Any]:
    from parsewatch.analysis.alerts.links import link
    from parsewatch.analysis.periods import week_name
    from parsewatch.analysis.report.as_json import type_as_json

    alerts = [
        {
            "kind": kind,
            "app": alert.app,
            "chain": alert.chain,
            "week": week_name(alert.week),
            "start": alert.start,
            "title": alert.title,
            "detail": alert.detail,
            "causes": alert.causes,
            "change": alert.change,
            "link": link(alert),
            "failure_type": alert.failure_type and type_as_json(alert.failure_type),
        }
        for alert in result.alerts
        # A person hears of one event once, but a script may look for only one of its kinds.
        for kind in [alert.kind] + ["outage"] * alert.is_an_outage_too
    ]
    unjudged = [
        {"kind": kind, "app": state.app, "chain": state.chain}
        for state in result.chains or ()
        for kind in state.unjudged
    ]
    return {"week": result.week, "calls": result.calls, "alerts": alerts, "unjudged": unjudged}
