"""What commands share: options, and printing that leaves recorded text as text."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from parsewatch.analysis.recorded_text import printable
from parsewatch.settings import ParsewatchError

if TYPE_CHECKING:
    from rich.progress import Progress

    from parsewatch.warehouse import Warehouse


def _name(typed: str) -> str:
    """As it would be stored. Bytes that are not UTF-8 arrive as lone surrogates."""
    from parsewatch.privacy.cleaning import storable

    return storable(typed)


Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="URL",
        help="A file path or a Postgres URL. Default: PARSEWATCH_DB, else the data folder.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
StoreText = Annotated[bool, typer.Option(help="Store the model's text, masked.")]
App = Annotated[
    str | None, typer.Option("--app", metavar="NAME", parser=_name, help="Only this app.")
]
Chain = Annotated[
    str | None, typer.Option("--chain", metavar="NAME", parser=_name, help="Only this chain.")
]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="Default: standard output.")
]


def open_warehouse(db: str | None) -> "Warehouse":
    from parsewatch.warehouse import Warehouse

    warehouse = Warehouse(db)
    if warehouse.path and not warehouse.path.exists():
        say(f"Starting a new warehouse at {warehouse.name}")
    return warehouse


def show(text: str = "") -> None:
    """A result, on standard output."""
    print(printable(text))


def say(text: str) -> None:
    """A remark, on standard error."""
    print(printable(text), file=sys.stderr)


def show_json(value: Any) -> None:
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def show_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(name, overflow="fold") for name in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def progress_bar(*, hidden: bool = False) -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    return Progress(
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=hidden or not sys.stderr.isatty(),
    )


def utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def one_line(text: str, most: int = 200) -> str:
    line = " ".join(text.split())
    return line[:most] + "…" * (len(line) > most)


def stop_remote_tracing() -> None:
    """Our own runs of LangChain must not reach the user's tracer."""
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        os.environ[name] = "false"


def require_folder_of(path: Path) -> None:
    if not path.parent.is_dir():
        raise ParsewatchError(f"Cannot write {path}: the folder {path.parent} does not exist.")


@contextmanager
def output(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a private file that replaces the old one only when it is whole."""
    if path is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    require_folder_of(path)
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.touch(mode=0o600, exist_ok=False)
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
