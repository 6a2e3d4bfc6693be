"""`import` and `export`."""

import gc
import gzip
import sys
from contextlib import ExitStack
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from parsewatch.cli import terminal
from parsewatch.cli.report import open_clustered
from parsewatch.cli.terminal import App, Chain, Db, Json, Out, StoreText, say
from parsewatch.distribution import is_collector, require_full
from parsewatch.settings import ParsewatchError
from parsewatch.transfer.file_kinds import SourceFile

if TYPE_CHECKING:
    from parsewatch.transfer.importing import Imported
    from parsewatch.transfer.traces.importing import ImportedTraces


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


class TraceFormat(StrEnum):
    OTLP = "otlp"
    LANGFUSE = "langfuse"
    LANGSMITH = "langsmith"
    PHOENIX = "phoenix"


def import_(
    file: Annotated[Path, typer.Argument(help="Plain or gzip; - for standard input.")],
    format_: Annotated[
        TraceFormat | None,
        typer.Option("--format", help="The file holds traces. Default: records, as JSON Lines."),
    ] = None,
    app: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With --format. Default: the spans' service name."),
    ] = None,
    text: StoreText = True,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Add the calls in a file. Exits with 1 if any part was bad; the good ones are kept."""
    from parsewatch.transfer.preparing_apart import OBJECTS_A_COLLECTION

    if format_:
        require_full("import --format")
    elif app:
        raise ParsewatchError("--app needs --format. A record names its own app.")
    if file.is_file():  # before a warehouse is made for it
        with file.open("rb") as start:
            SourceFile(start).expect(format_)
    with ExitStack() as stack:
        stream: IO[bytes] = (
            sys.stdin.buffer if str(file) == "-" else stack.enter_context(file.open("rb"))
        )
        warehouse = terminal.open_warehouse(db)
        if file.is_file():
            progress = stack.enter_context(terminal.progress_bar())
            stream = progress.wrap_file(stream, file.stat().st_size, description="Importing")  # type: ignore[arg-type]
        gc.set_threshold(OBJECTS_A_COLLECTION)
        result: Imported | ImportedTraces
        if format_:
            from parsewatch.transfer.traces.importing import TraceImporter

            def complain(cause: str) -> None:
                say(f"{file}: {cause}")

            result = TraceImporter(warehouse, complain, app, text).run(stream, format_.value)
        else:
            from parsewatch.transfer.importing import Importer

            def tell(number: int, cause: str) -> None:
                say(f"{file}, line {number}: {cause}")

            result = Importer(warehouse, tell, tell, store_text=text).run(stream)
    if as_json:
        terminal.show_json(result)
    else:
        for line in result.summary():
            terminal.show(line)
    raise typer.Exit(0 if result.is_whole else 1)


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
    from parsewatch.analysis.grouping.titles import Titles
    from parsewatch.transfer.exporting import csv_lines, json_lines
    from parsewatch.transfer.failure_types import OutgoingTypes
    from parsewatch.warehouse import Scope
    from parsewatch.warehouse.calls import each_call

    as_csv = format_ == Format.CSV if format_ else bool(out and ".csv" in out.suffixes)
    warehouse = open_clustered(db) if as_csv and not is_collector() else terminal.open_warehouse(db)
    if out and out.resolve() == warehouse.path:
        raise ParsewatchError(f"{out} is the warehouse itself.")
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
        if as_csv:
            lines = csv_lines(calls, Titles(warehouse, scope).of)
        else:
            lines = json_lines(calls, OutgoingTypes(warehouse, scope))
        if out and out.suffix == ".gz":
            stack.enter_context(gzip.GzipFile("", "wb", 6, file)).writelines(lines)
        else:
            file.writelines(lines)
