"""Writes calls out, as JSON Lines in the record format or as CSV for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from parsewatch.collector.record_format import as_record
from parsewatch.records import Call
from parsewatch.transfer.failure_types import KEY, OutgoingTypes

_CALL_COLUMNS = ("id", "time", "app", "chain", "prompt_version", "input_hash", "outcome")
_FINDING_COLUMNS = ("category", "field", "type")
_ATTEMPT_COLUMNS = (
    *("ok", "model", "temperature", "finish_reason", "mechanism", "latency_ms"),
    *("input_tokens", "output_tokens", "error", "output"),
    *("provider", "served_model", "cache_read_tokens", "cache_write_tokens"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def json_lines(calls: Iterable[Call], types: OutgoingTypes) -> Iterator[bytes]:
    encode = msgspec.json.Encoder().encode
    for call in calls:
        record = as_record(call)
        if new_types := types.new_in(call):
            record[KEY] = new_types
        line = encode(record)
        # Some readers split lines at these three as well.
        for separator in ("\x85", "\u2028", "\u2029") if not line.isascii() else ():
            line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
        yield line + b"\n"


def csv_lines(calls: Iterable[Call]) -> Iterator[bytes]:
    """One row for each attempt. The byte order mark tells a spreadsheet that it is UTF-8."""
    yield b"\xef\xbb\xbf" + _row([*_CALL_COLUMNS, "attempt", *_FINDING_COLUMNS, *_ATTEMPT_COLUMNS])
    for call in calls:
        record = as_record(call)
        yield b"".join(
            _row(
                [record[column] for column in _CALL_COLUMNS]
                + [number]
                + [(attempt["findings"] or [{}])[0].get(column) for column in _FINDING_COLUMNS]
                + [attempt.get(column) for column in _ATTEMPT_COLUMNS]
            )
            for number, attempt in enumerate(record["attempts"], 1)
        )


def _row(cells: list[Any]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(_as_text, cells))
    return line.getvalue().encode()


def _as_text(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it."""
    if not isinstance(cell, str):
        return cell
    runs = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_STARTS)
    return ("'" if runs else "") + cell.replace("\0", "\ufffd")
