"""`replay`."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.report import open_clustered
from parsewatch.cli.terminal import App, Db, Json, one_line, show
from parsewatch.cli.user_code import Schema, chain_scope, load
from parsewatch.distribution import is_collector
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.fixes.replay import Replay

_MOST_SHOWN = 10


def replay(
    parser: Annotated[
        str,
        typer.Argument(metavar="MODULE:PARSER", help="An output parser, a schema or a function."),
    ],
    chain: Annotated[str, typer.Option(metavar="NAME", help="The chain whose outputs to run.")],
    against: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:PARSER",
            help="The parser whose values to compare with. Default: the output's own JSON.",
        ),
    ] = None,
    may_change: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="A field whose value is meant to change. Repeatable."),
    ] = None,
    schema: Schema = None,
    app: App = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Run stored outputs through a changed parser. Exits with 1 if good ones fail or change."""
    from parsewatch.analysis.failure_types import failure_types
    from parsewatch.fixes import replay as replaying

    terminal.stop_remote_tracing()
    # The collector cannot cluster, so there a failure with no type yet shows by its category.
    warehouse = terminal.open_warehouse(db) if is_collector() else open_clustered(db)
    scope = chain_scope(warehouse, app, chain, schema)
    titles = {each.id: each.title for each in failure_types(warehouse, scope) if each.id}
    with redirect_stdout(sys.stderr):  # the user's code may print
        new, old = load(parser), load(against) if against else None
        result = replaying.replay(
            warehouse, scope, new, titles, against=old, may_change=may_change or ()
        )
    if not result.has_checked:
        why = " ".join(_unchecked(result)) or f"No output is stored for the chain {chain!r}."
        raise ParsewatchError(f"Nothing was checked. {why}")
    if as_json:
        terminal.show_json(result)
    else:
        _show(result, is_against_json=against is None)
    raise typer.Exit(1 if result.now_fail or result.changed else 0)


def _show(result: "Replay", *, is_against_json: bool) -> None:
    if result.failure_types:
        terminal.show_table(
            ["Failure type", "Rejected", "Now parse", "Silent", "Now caught"],
            (
                [each.title, each.rejected, each.now_parse, each.silent, each.now_caught]
                for each in result.failure_types
            ),
        )
        show()
    if result.good:
        show(f"{result.now_fail:,} of {counted(result.good, 'good output')} would now fail.")
    else:
        show("No good output could be run, so none was checked for a regression.")
    for each in result.regressions[:_MOST_SHOWN]:
        show(f"  {each.call}: {one_line(each.output)}\n    {one_line(each.error)}")
    if compared := result.good - result.now_fail - result.not_compared:
        fields = f": {_fields(result.changed_fields)}" if result.changed else ""
        show(f"{result.changed:,} of {compared:,} would give another value{fields}.")
    for change in result.changes[:_MOST_SHOWN]:
        show(
            f"  {change.call}: {change.field} {one_line(change.before)} → {one_line(change.after)}"
        )
    if result.changed and is_against_json:
        show("If that is meant, add --may-change FIELD, or name the old parser with --against.")
    if result.tidied_fields:
        show(
            f"White space is trimmed in {_fields(result.tidied_fields)}. Whether that is new"
            " was not checked: name the old parser with --against."
        )
    if result.not_compared:
        advice = " Name the old parser with --against." * is_against_json
        show(f"The values of {result.not_compared:,} could not be compared.{advice}")
    for line in _unchecked(result):
        show(line)


def _fields(counts: dict[str, int]) -> str:
    return one_line(", ".join(f"{name or 'the answer'} ({n:,})" for name, n in counts.items()))


def _unchecked(result: "Replay") -> Iterator[str]:
    if result.masked_or_cut:
        outputs = counted(result.masked_or_cut, "output")
        yield f"Not checked: {outputs}, cut for storage or failing where masked."
    if result.per_call:
        outputs = counted(result.per_call, "output")
        yield f"Not checked: {outputs} of calls that had choices or bounds of their own."
    if result.other_schemas:
        names = one_line(", ".join(result.other_schemas))
        yield f"Left out: the calls for other schemas, or for other fields ({names})."
