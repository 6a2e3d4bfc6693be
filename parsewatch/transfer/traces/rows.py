"""The rows of a file, one at a time: JSON Lines, one JSON document, CSV or Parquet."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import IO, Any

import ijson
import msgspec

from parsewatch.collector.sources.traces.attributes import decoded
from parsewatch.transfer.file_kinds import LISTS, SourceFile
from parsewatch.transfer.traces.faults import BadSpan, Unreadable

_LONGEST_LINE = 64_000_000
_ROWS_A_BATCH = 256
_encode = msgspec.json.Encoder(decimal_format="number").encode


def rows_in(source: SourceFile) -> Iterator[tuple[str, Any]]:
    """Each row with its place. A line that cannot be read is a `BadSpan`."""
    if source.kind == "parquet":
        return _numbered("row", _parquet_rows(source))
    if source.opening and not source.opening.startswith(("{", "[")):
        return _numbered("row", _csv_rows(source), start=2)
    if (prefix := _place_of_rows(source.opening)) is None:
        return _numbered("line", _lines(source))
    return _numbered("item", _items(source, prefix))


def _numbered(unit: str, rows: Iterator[Any], start: int = 1) -> Iterator[tuple[str, Any]]:
    return ((f"{unit} {number}", row) for number, row in enumerate(rows, start) if row)


def _place_of_rows(opening: str) -> str | None:
    """Where a document that may be large has its rows. None for JSON Lines."""
    first_line, is_ended, _ = opening.partition("\n")
    if is_ended and isinstance(decoded(first_line.strip()), dict):
        return None
    with suppress(ijson.JSONError):  # the opening is only a part
        for prefix, event, _ in ijson.parse(opening.encode()):
            if event == "start_array" and prefix in ("", *LISTS):
                return f"{prefix}.item".lstrip(".")
            if event == "end_map" and not prefix:
                break
    return "" if first_line.strip() == "{" else None


@contextmanager
def _text(source: SourceFile) -> Iterator[IO[str]]:
    text = io.TextIOWrapper(source.content(), source.encoding, newline="")
    try:
        yield text
    except UnicodeError:
        raise Unreadable("it is not UTF-8; save it as UTF-8") from None
    finally:
        with suppress(ValueError):
            text.detach()


def _lines(source: SourceFile) -> Iterator[Any]:
    with _text(source) as text:
        while line := text.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise Unreadable(f"a line is longer than {_LONGEST_LINE:,} characters")
            row = decoded(line.strip("\ufeff \t\r\n"))
            yield BadSpan("it is not one JSON value") if row and isinstance(row, str) else row


def _items(source: SourceFile, prefix: str) -> Iterator[Any]:
    with _text(source) as text:
        in_utf8 = SimpleNamespace(read=lambda size: text.read(size).encode())
        try:
            # With `use_float`, ijson would stop at an integer of 20 digits.
            for item in ijson.items(in_utf8, prefix, multiple_values=True):
                yield decoded(_encode(item).decode())
        except ijson.JSONError as error:
            cause = str(error).splitlines()[0][:80]  # its further lines quote the text
            raise Unreadable(f"its JSON is damaged or cut short ({cause})") from None


def _csv_rows(source: SourceFile) -> Iterator[Any]:
    csv.field_size_limit(_LONGEST_LINE)
    delimiter = max(",;\t", key=source.opening.partition("\n")[0].count)
    with _text(source) as text:
        try:
            rows = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
            names = next(filter(any, rows), [])
            for cells in rows:
                if any(cells) and len(cells) < len(names):
                    yield BadSpan(f"it has {len(cells)} cells, and the header {len(names)}")
                else:
                    yield {name: cell for name, cell in zip(names, cells, strict=False) if cell}
        except csv.Error as error:
            raise Unreadable(f"its CSV is damaged or cut short ({error})") from None


def _parquet_rows(source: SourceFile) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    if not source.can_rewind:
        raise Unreadable("Parquet cannot be read from a pipe; give the file's path")
    try:
        for batch in ParquetFile(source.content()).iter_batches(_ROWS_A_BATCH):
            yield from batch.to_pylist()
    except pyarrow.ArrowException as error:
        raise Unreadable(f"its Parquet is damaged ({type(error).__name__})") from None
