"""`types`, `resolve`, `mute` and `reopen`."""

import re
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.report import open_clustered
from parsewatch.cli.terminal import App, Chain, Db, Json, show
from parsewatch.cli.wanted import named_type
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.analysis.failure_types import FailureType
    from parsewatch.warehouse.statuses import Status

Id = Annotated[str, typer.Argument(metavar="ID", help="A type's id or key, as `types` lists it.")]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Kept in the type's history.")]
For = Annotated[
    str | None,
    typer.Option("--for", metavar="7d", help="In m, h, d or w. Default: until it is reopened."),
]

_DAYS_COUNTED = 14
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def types(app: App = None, chain: Chain = None, db: Db = None, as_json: Json = False) -> None:
    """List the failure types, with what hurts most now first."""
    from parsewatch.analysis.failure_types import failure_types
    from parsewatch.analysis.formatting import day_name
    from parsewatch.analysis.periods import DAY, Period
    from parsewatch.analysis.report.as_json import type_as_json
    from parsewatch.warehouse import Scope

    warehouse, scope = open_clustered(db), Scope(app=app, chain=chain)
    end = Period.of(warehouse, scope).end
    start = end - (_DAYS_COUNTED - 1) * DAY
    found = failure_types(warehouse, scope.on_days(start, end))
    if as_json:
        terminal.show_json([type_as_json(each) for each in found])
    elif found:
        show(f"Calls from {day_name(start)} to {day_name(end)}, UTC.")
        show("Lost ones ended with no usable answer, or silently wrong.")
        _show_types(found)
    elif warehouse.totals("calls", scope, (), ["calls"])[0]["calls"]:
        show("No first response has had a finding.")
    else:
        show(f"No calls have been recorded{' there' if app or chain else ''}.")


def _show_types(found: "list[FailureType]") -> None:
    from parsewatch.analysis.formatting import NO_VALUE, listed, number, place_name

    terminal.show_table(
        ["Id", "Failure type", "Chains", "Calls", "Lost", "State", "Status"],
        (
            [
                *(each.id or NO_VALUE, each.title, listed([*each.chains], 2)),
                *(number(each.count), number(each.lost), each.state or NO_VALUE, each.status),
            ]
            for each in found
        ),
    )
    for each in found:
        for said in each.statuses:
            status = f"Type {each.id} is {said.status} in {place_name(*said.place)}."
            show(f"\n{status} {said.summary()}".rstrip())
            if said.entry.note:
                show(f"  Note: {terminal.one_line(said.entry.note)}")


def resolve(name: Id, note: Note = "", app: App = None, chain: Chain = None, db: Db = None) -> None:
    """Say that a type's fix has shipped. It alerts again once it is back."""
    _set("resolved", name, note, app, chain, db)


def mute(
    name: Id, for_: For = None, note: Note = "", app: App = None, chain: Chain = None, db: Db = None
) -> None:
    """Keep a type out of alerts and top fixes, though it goes on."""
    _set("muted", name, note, app, chain, db, None if for_ is None else _duration(for_))


def reopen(name: Id, note: Note = "", app: App = None, chain: Chain = None, db: Db = None) -> None:
    """Undo `resolve` or `mute`."""
    _set("open", name, note, app, chain, db)


def _duration(text: str) -> timedelta:
    if not (match := re.fullmatch(r"([1-9][0-9]{0,3})([mhdw])", text.strip())):
        raise ParsewatchError(f"--for takes 1 to 9999 of m, h, d or w, as in 7d: {text}")
    return timedelta(**{_UNITS[match[2]]: int(match[1])})


def _set(
    status: "Status",
    name: str,
    note: str,
    app: str | None,
    chain: str | None,
    db: str | None,
    lasting: timedelta | None = None,
) -> None:
    from parsewatch.analysis.formatting import place_name
    from parsewatch.analysis.statuses import set_status
    from parsewatch.warehouse import Scope
    from parsewatch.warehouse.statuses import may_set

    warehouse = open_clustered(db)
    if not may_set(warehouse):
        raise ParsewatchError(f"Setting a status needs write access to {warehouse.name}.")
    type_id, scope = named_type(warehouse, name), Scope(app=app, chain=chain)
    for entry in set_status(warehouse, type_id, status, scope, note=note, lasting=lasting):
        until = f" until {terminal.utc(entry.until)}" if entry.until else ""
        show(f"Type {type_id} is {status} in {place_name(entry.app, entry.chain)}{until}.")
