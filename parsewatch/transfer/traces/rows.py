"""The rows of a file, one at a time: JSON Lines, one JSON document, CSV or Parquet."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from types import SimpleNamespace
from typing import IO, Any

import ijson
import msgspec

from parsewatch.collector.sources.traces.attributes import decoded
from parsewatch.transfer.file_kinds import LISTS, SourceFile, plain_key
from parsewatch.transfer.traces.faults import BadSpan, Unreadable

TRACE_ID_KEYS = ("traceid", "context.traceid")
_MOST_LINES_ABOVE = 20
_LONGEST_LINE = 64_000_000
_ROWS_A_BATCH = 256
_ENDS_WITHIN_A_CHARACTER = ("unexpected end of data", "truncated data")
_NOT_A_NUMBER = re.compile(r"[:,\[]\s*-?(?:NaN|Infinity)\b")
_encode = msgspec.json.Encoder(decimal_format="number").encode


def rows_in(
    source: SourceFile, read_line: Callable[[str], Any] = decoded
) -> Iterator[tuple[str, Any]]:
    """Each row with its place. A line that cannot be read is a `BadSpan`."""
    if source.kind == "parquet":
        return _numbered("row", _parquet_rows(source))
    if source.opening and not source.opening.startswith(("{", "[")):
        return _csv_rows(source)
    if (prefix := _place_of_rows(source.opening)) is None:
        return _numbered("line", _lines(source, read_line))
    return _numbered("item", _items(source, prefix))


def _numbered(unit: str, rows: Iterator[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"{unit} {number}", row) for number, row in enumerate(rows, 1) if row)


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
    except UnicodeError as error:
        if getattr(error, "reason", None) in _ENDS_WITHIN_A_CHARACTER:
            raise Unreadable("it is cut short within a character") from None
        raise Unreadable("it is not UTF-8; save it as UTF-8") from None
    finally:
        with suppress(ValueError):
            text.detach()


def _lines(source: SourceFile, read_line: Callable[[str], Any]) -> Iterator[Any]:
    with _text(source) as text:
        while line := text.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise Unreadable(f"a line is longer than {_LONGEST_LINE:,} characters")
            row = read_line(line.strip("\ufeff \t\r\n"))
            if row and isinstance(row, str):
                row = BadSpan("it is not one JSON value", may_be_cut=True)
            yield row


def _items(source: SourceFile, prefix: str) -> Iterator[Any]:
    with _text(source) as text:
        in_utf8 = SimpleNamespace(read=lambda size: text.read(size).encode())
        try:
            # With `use_float`, ijson would stop at an integer of 20 digits.
            for item in ijson.items(in_utf8, prefix, multiple_values=True):
                yield decoded(_encode(item).decode())
        except ijson.JSONError as error:
            cause, _, excerpt = str(error).partition("\n")
            if _NOT_A_NUMBER.search(excerpt):
                raise Unreadable("its JSON has NaN or Infinity; save it as JSON Lines") from None
            raise Unreadable(f"its JSON is damaged or cut short ({cause[:80]})") from None


def _csv_rows(source: SourceFile) -> Iterator[tuple[str, Any]]:
    csv.field_size_limit(_LONGEST_LINE)
    with _text(source) as text:
        above, header = _header(text)
        delimiter = max(",;\t", key=header.count)
        rows = csv.reader(
            chain([header], text), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            names = [name.strip() for name in next(rows)]
            for number, cells in enumerate(rows, above + 2):
                row: Any = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
                if row and len(cells) < len(names):
                    cause = f"it has {len(cells)} cells, and the header {len(names)}"
                    row = BadSpan(cause, may_be_cut=True)
                if row:
                    yield f"row {number}", row
        except csv.Error as error:
            raise Unreadable(f"its CSV is damaged or cut short ({error})") from None


def _header(text: IO[str]) -> tuple[int, str]:
    """How many lines are above it, such as a title or Excel's `sep=;`, and the line itself."""
    for above in range(_MOST_LINES_ABOVE):
        line = text.readline(_LONGEST_LINE)
        names = (plain_key(name.strip().strip('"')) for name in re.split("[,;\t]", line))
        if any(name in (*TRACE_ID_KEYS, "context") for name in names):
            return above, line
    raise Unreadable("it is neither JSON alone nor a table with a column of trace ids")


def _parquet_rows(source: SourceFile) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    if not source.can_rewind:
        raise Unreadable("Parquet cannot be read from a pipe; give the file's path")
    try:
        for batch in ParquetFile(source.content()).iter_batches(_ROWS_A_BATCH):
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Unreadable(f"its Parquet is damaged ({type(error).__name__})") from None
