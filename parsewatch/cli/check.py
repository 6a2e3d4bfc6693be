"""`check`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from parsewatch.cli import terminal
from parsewatch.cli.report import Notify, open_clustered, raise_undelivered
from parsewatch.cli.terminal import App, Chain, Db, Json, show
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.analysis.alerts.due import Check

Limit = Annotated[
    str | None,
    typer.Option(metavar="RATE", help="Such as 5% or 0.05, for each chain's last seven days."),
]
Week = Annotated[
    str | None,
    typer.Option(metavar="2026-W52", help="Checked with the week before. Default: this week."),
]


def check(
    max_failure_rate: Limit = None,
    week: Week = None,
    app: App = None,
    chain: Chain = None,
    notify: Notify = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Exit with 1 if a failure type is new, rising or regressed, or a rate is past its limit."""
    from parsewatch.analysis.alerts.due import announce, run_check
    from parsewatch.analysis.alerts.notifying import addresses
    from parsewatch.analysis.periods import parse_week
    from parsewatch.warehouse import Scope
    from parsewatch.warehouse.failure_types import may_write

    limit = None if max_failure_rate is None else _rate(max_failure_rate)
    monday = None if week is None else parse_week(week)
    targets = addresses(notify)
    warehouse = open_clustered(db)
    writable = may_write(warehouse)
    if targets and not writable:
        raise ParsewatchError("check --notify needs write access, to remember what it has sent.")
    result = run_check(warehouse, Scope(app=app, chain=chain), monday, limit)
    if result.unclustered and not writable and not result.alerts:
        raise ParsewatchError(
            f"Cannot judge {counted(result.unclustered, 'failure')} with no type yet."
            " Run `parsewatch analyze` with write access."
        )
    if as_json:
        terminal.show_json(_as_json(result))
    else:
        _show(result)
    raise_undelivered([target for target in targets if not announce(warehouse, result, target)])
    raise typer.Exit(1 if result.alerts else 0)


def _rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = -1
    if not 0 <= rate < 1:
        raise ParsewatchError(f"--max-failure-rate must be below 100%, as in 5% or 0.05: {text}")
    return rate


def _show(result: "Check") -> None:
    found = counted(len(result.alerts), "alert") if result.alerts else "Nothing needs attention"
    show(f"{found} in the {counted(result.calls, 'call')} of {result.week} and the week before.")
    for alert in result.alerts:
        show("\n" + "\n  ".join(alert.lines))


def _as_json(result: "Check") -> dict[str, Any]:
    from parsewatch.analysis.periods import week_name
    from parsewatch.analysis.report.as_json import type_as_json

    alerts = [
        {
            "kind": alert.kind,
            "week": week_name(alert.week),
            "title": alert.title,
            "detail": alert.detail,
            "failure_type": alert.failure_type and type_as_json(alert.failure_type),
        }
        for alert in result.alerts
    ]
    return {"week": result.week, "calls": result.calls, "alerts": alerts}
