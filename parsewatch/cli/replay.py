"""`replay`."""

import pkgutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parsewatch.cli import terminal
from parsewatch.cli.distribution import is_collector
from parsewatch.cli.report import open_clustered
from parsewatch.cli.terminal import App, Db, Json, show
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from parsewatch.fixes.replay import Replay

_MOST_SHOWN = 10


def replay(
    parser: Annotated[
        str,
        typer.Argument(
            metavar="MODULE:PARSER", help="An output parser, a pydantic class or a function."
        ),
    ],
    chain: Annotated[str, typer.Option(metavar="NAME", help="The chain whose outputs to run.")],
    app: App = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Run a chain's stored outputs through a changed parser. Exits with 1 if good ones now fail."""
    from parsewatch.analysis.failure_types import failure_types
    from parsewatch.fixes import replay as replaying
    from parsewatch.warehouse import Scope

    terminal.stop_remote_tracing()
    # The collector cannot cluster, so there a failure with no type yet shows by its category.
    warehouse = terminal.open_warehouse(db) if is_collector() else open_clustered(db)
    chains = [
        row["chain"] for row in warehouse.totals("calls", Scope(app=app), ["chain"], ["calls"])
    ]
    if chain not in chains:
        known = ", ".join(chains[:20]) or "none"
        raise ParsewatchError(f"No call was recorded for the chain {chain!r}. Chains: {known}.")
    scope = Scope(app=app, chain=chain)
    titles = {each.id: each.title for each in failure_types(warehouse, scope) if each.id}
    with redirect_stdout(sys.stderr):  # the user's code may print
        result = replaying.replay(warehouse, scope, _load(parser), titles)
    if not (result.good or result.failure_types or result.masked_or_cut):
        raise ParsewatchError(f"No output is stored for the chain {chain!r}.")
    if as_json:
        terminal.show_json(result)
    else:
        _show(result)
    raise typer.Exit(1 if result.now_fail else 0)


def _load(name: str) -> Any:
    module, _, attribute = name.rpartition(":")
    if not module:
        raise ParsewatchError("Name the parser as MODULE:NAME, such as myapp.schemas:CourseInfo.")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).absolute().parent, Path(module).stem
    sys.path.insert(0, str(folder))
    try:
        return pkgutil.resolve_name(f"{module}:{attribute}")
    except Exception as error:
        raise ParsewatchError(f"Cannot load {name}: {type(error).__name__}: {error}") from None


def _show(result: "Replay") -> None:
    terminal.show_table(
        ["Failure type", "Rejected", "Now parse", "Silent", "Now caught"],
        (
            [each.title, each.rejected, each.now_parse, each.silent, each.now_caught]
            for each in result.failure_types
        ),
    )
    show(f"\n{result.now_fail:,} of {counted(result.good, 'good output')} would now fail.")
    for each in result.regressions[:_MOST_SHOWN]:
        show(
            f"  {each.call}: {terminal.one_line(each.output)}\n    {terminal.one_line(each.error)}"
        )
    if result.masked_or_cut:
        show(
            f"Counted apart: {counted(result.masked_or_cut, 'output')} that masking or cutting"
            f" changed, of which {result.masked_or_cut_that_parse:,} parse."
        )
