"""`import` and `export`."""

import gzip
import sys
from contextlib import ExitStack
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.terminal import App, Chain, Db, Json, Out, say
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


def import_(
    file: Annotated[Path, typer.Argument(help="JSON Lines, plain or gzip; - for standard input.")],
    text: Annotated[bool, typer.Option(help="Store the model's text, masked.")] = True,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Add the calls in a file. Exits with 1 if any line was bad; the good ones are kept."""
    from parsewatch.transfer.importing import Importer

    def tell(number: int, cause: str) -> None:
        say(f"{file}, line {number}: {cause}")

    with ExitStack() as stack:
        stream: IO[bytes] = (
            sys.stdin.buffer if str(file) == "-" else stack.enter_context(file.open("rb"))
        )
        importer = Importer(terminal.open_warehouse(db), tell, tell, store_text=text)
        if file.is_file():
            progress = stack.enter_context(terminal.progress_bar())
            stream = progress.wrap_file(stream, file.stat().st_size, description="Importing")  # type: ignore[arg-type]
        result = importer.run(stream)
    if as_json:
        terminal.show_json(result)
    else:
        summary = [f"Imported {counted(result.added, 'call')}"]
        summary += [f"{result.already_there:,} already there"] * bool(result.already_there)
        summary += [f"{counted(result.bad_lines, 'bad line')} left out"] * bool(result.bad_lines)
        terminal.show("; ".join(summary) + ".")
    raise typer.Exit(1 if result.bad_lines else 0)


def export(
    format_: Annotated[
        Format | None,
        typer.Option("--format", help="Default: csv for a .csv file, else jsonl."),
    ] = None,
    out: Out = None,
    app: App = None,
    chain: Chain = None,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="First UTC day.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Last UTC day.")
    ] = None,
    db: Db = None,
) -> None:
    """Write calls out, oldest first. A file whose name ends in .gz is compressed."""
    from parsewatch.transfer.exporting import csv_lines, json_lines
    from parsewatch.transfer.failure_types import OutgoingTypes
    from parsewatch.warehouse import Scope
    from parsewatch.warehouse.calls import each_call

    warehouse = terminal.open_warehouse(db)
    if out and out.resolve() == warehouse.path:
        raise ParsewatchError(f"{out} is the warehouse itself.")
    as_csv = format_ == Format.CSV if format_ else bool(out and ".csv" in out.suffixes)
    scope = Scope(
        app=app,
        chain=chain,
        start=since.date() if since else None,
        end=until.date() if until else None,
    )
    total = warehouse.totals("calls", scope, measures=["calls"])[0]["calls"]
    with terminal.output(out) as file, ExitStack() as stack:
        progress = stack.enter_context(
            terminal.progress_bar(hidden=out is None and sys.stdout.isatty())
        )
        calls = progress.track(each_call(warehouse, scope), total, description="Exporting")
        lines = csv_lines(calls) if as_csv else json_lines(calls, OutgoingTypes(warehouse, scope))
        if out and out.suffix == ".gz":
            stack.enter_context(gzip.GzipFile("", "wb", 6, file)).writelines(lines)
        else:
            file.writelines(lines)
