"""Writes calls out, as JSON Lines in the record format or as CSV for a spreadsheet."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

import msgspec

from parsewatch.collector.record_format import as_record
from parsewatch.records import Call, Finding
from parsewatch.transfer.failure_types import KEY, OutgoingTypes
from parsewatch.transfer.label_columns import (
    MOST_COLUMNS,
    OTHER_LABELS,
    label_columns,
    other_labels,
)

_CALL_COLUMNS = ("id", "time", "app", "chain", "prompt_version", "input_hash", "outcome")
_FINDING_COLUMNS = ("category", "field", "type")
_ATTEMPT_COLUMNS = (
    *("ok", "model", "temperature", "finish_reason", "mechanism", "latency_ms"),
    *("input_tokens", "output_tokens", "error", "output"),
    *("provider", "served_model", "cache_read_tokens", "cache_write_tokens"),
)
_HEADINGS = (
    *(*_CALL_COLUMNS, "attempt", *_FINDING_COLUMNS, *_ATTEMPT_COLUMNS),
    *("title", "silent", "findings", "trace_id"),
)
_MOST_BYTES_IN_MEMORY = 32 << 20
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


def csv_lines(calls: Iterable[Call], title_of: Callable[[Finding], str]) -> Iterator[bytes]:
    """One row for each attempt. The byte order mark tells a spreadsheet that it is UTF-8."""
    keys: dict[str, None] = {}
    # The heading names every label, so the rows wait until all are known.
    with SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as waiting:
        for call in calls:
            if len(keys) <= MOST_COLUMNS:
                keys |= dict.fromkeys(call.labels or ())
            waiting.write(msgspec.json.encode([[*_cells(call, title_of)], call.labels]) + b"\n")
        columns = label_columns(keys)
        others = [OTHER_LABELS] * (len(keys) > len(columns))
        yield b"\xef\xbb\xbf" + _row([*_HEADINGS, *columns.values(), *others])
        waiting.seek(0)
        for rows, labels in map(msgspec.json.decode, waiting):
            ending = [*map((labels or {}).get, columns)]
            ending += [other_labels(labels or {}, columns)] if others else []
            yield b"".join(_row(cells + ending) for cells in rows)


def _cells(call: Call, title_of: Callable[[Finding], str]) -> Iterator[list[Any]]:
    record = as_record(call)
    for number, (attempt, given) in enumerate(
        zip(call.attempts, record["attempts"], strict=True), 1
    ):
        findings = [
            {name: getattr(each, name) for name in _FINDING_COLUMNS} | {"title": title_of(each)}
            for each in attempt.findings
        ]
        first = findings[0] if findings else {}
        yield [
            *(record[column] for column in _CALL_COLUMNS),
            number,
            *map(first.get, _FINDING_COLUMNS),
            *map(given.get, _ATTEMPT_COLUMNS),
            *(first.get("title"), attempt.is_silent),
            *(msgspec.json.encode(findings).decode() if findings else None, call.trace_id),
        ]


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
