"""`report`, and what it shares with the other commands that read failure types."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.terminal import App, Chain, Db, Json, Out, say
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.analysis.alerts.notifying import Address
    from parsewatch.warehouse import Warehouse


class Format(StrEnum):
    md = "md"
    html = "html"
    json = "json"


Week = Annotated[
    str | None,
    typer.Option(
        metavar="2026-W52",
        help="An ISO week in UTC. Default: the last full one, or the latest with calls.",
    ),
]
Form = Annotated[
    Format | None, typer.Option("--format", help="Default: by the ending of --out, else md.")
]
Notify = Annotated[
    list[str] | None,
    typer.Option(metavar="URL", envvar="PARSEWATCH_NOTIFY", help="An Apprise address. Repeatable."),
]


def open_clustered(db: str | None) -> "Warehouse":
    from parsewatch.warehouse.failure_types import is_stale, may_write
    from parsewatch.warehouse.recoveries import recount_repaired_retries

    cluster_if_due(warehouse := terminal.open_warehouse(db))
    recount_repaired_retries(warehouse)
    if not may_write(warehouse) and is_stale(warehouse):
        say("The warehouse is read-only, so new failures are shown by category and have no state.")
    return warehouse


def cluster_if_due(warehouse: "Warehouse") -> None:
    from parsewatch.analysis.clustering import cluster, needs_clustering

    if needs_clustering(warehouse):
        cluster(warehouse)


def raise_undelivered(failed: Sequence["Address"]) -> None:
    if failed:
        raise ParsewatchError(f"Could not deliver to {', '.join(each.name for each in failed)}.")


def report(
    week: Week = None,
    form: Form = None,
    out: Out = None,
    app: App = None,
    chain: Chain = None,
    notify: Notify = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Write the weekly error-taxonomy report."""
    from parsewatch.analysis.alerts.notifying import addresses
    from parsewatch.analysis.periods import parse_week
    from parsewatch.analysis.report import render, weekly_report
    from parsewatch.warehouse import Scope

    if as_json and form not in (None, Format.json):
        raise ParsewatchError(f"--json and --format {form} contradict each other.")
    ending = out.suffix[1:].lower() if out else ""
    form = Format.json if as_json else form or Format.__members__.get(ending, Format.md)
    monday = None if week is None else parse_week(week)
    targets = addresses(notify)
    made = weekly_report(open_clustered(db), monday, Scope(app=app, chain=chain))
    with terminal.output(out) as file:
        file.write(render(made, form.value).encode())
    raise_undelivered([target for target in targets if not target.send_report(made)])
