"""The rows of Langfuse's, LangSmith's and Phoenix's exports, as the spans that they once were."""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple, TypedDict

import msgspec

from parsewatch.collector.sources.traces.attributes import decoded, number_in
from parsewatch.collector.sources.traces.spans import Span, error_text
from parsewatch.transfer.file_kinds import LISTS, SourceFile, plain_key
from parsewatch.transfer.traces.faults import BadSpan
from parsewatch.transfer.traces.otlp import service_in, size_of
from parsewatch.transfer.traces.rows import TRACE_ID_KEYS, rows_in

Row = dict[str, Any]

_YEAR_5000 = 1e11
_LANGFUSE_KEYS = {
    "input": "input",
    "output": "output",
    "level": "level",
    "statusmessage": "status_message",
    "model": "model.name",
    "providedmodelname": "model.name",
    "modelparameters": "model.parameters",
    "usagedetails": "usage_details",
    "promptversion": "prompt.version",
}
_KEPT_WHOLE = ("json_schema", "arguments", "invocation_parameters", "value", "content", "metadata")
_plain_key = lru_cache(4096)(plain_key)
_NESTING = (*LISTS, "child_runs")
_SKIMMED = dict.fromkeys(("trace_id", "traceId", "context", "context.trace_id", *_NESTING), Any)
_skim = msgspec.json.Decoder(TypedDict("Skimmed", _SKIMMED, total=False)).decode  # type: ignore[operator]


class _Sized(NamedTuple):
    trace_id: str
    size: int


class _BadRow(Exception):
    pass


def rows_within(given: Any) -> Iterator[Any]:
    """An item of a file may be a page of rows, a trace's observations, or a run with children."""
    if isinstance(given, list):
        for item in given:
            yield from rows_within(item)
    elif not isinstance(given, dict) or given.keys().isdisjoint(_NESTING):
        yield given
    elif lists := [given[key] for key in LISTS if isinstance(given.get(key), list)]:
        yield from rows_within(lists[0])
    elif isinstance(given.get("child_runs"), list):
        yield {**given, "child_runs": None}
        yield from rows_within(given["child_runs"])
    else:
        yield given


def sizes_in(source: SourceFile) -> Iterator[tuple[str, int]]:
    """The trace id and the size of each row."""
    for _, item in rows_in(source, _skimmed):
        if isinstance(item, _Sized):
            yield item
        else:
            rows = (row for row in rows_within(item) if isinstance(row, dict))
            yield from ((trace_id_of(row), size_of(row)) for row in rows)


def _skimmed(line: str) -> Any:
    """A line that is one row needs only its trace id read, and any other the whole of it."""
    try:
        keys = _skim(line)
    except (msgspec.DecodeError, ValueError):
        return decoded(line)
    trace_id = "" if any(map(keys.get, _NESTING)) else trace_id_of(keys)
    return _Sized(trace_id, len(line.encode())) if trace_id else decoded(line)


def trace_id_of(given: Row) -> str:
    """It is quicker to find than the whole span."""
    given = ("context" in given and _object(given["context"])) or given
    for key, value in given.items():
        if _plain_key(key) in TRACE_ID_KEYS and value:
            return str(value)
    return ""


def span_of(given: Any, tracer: str) -> Span | BadSpan:
    if not isinstance(given, dict):
        return BadSpan("it is not an object")
    # pandas writes NaN for none.
    row = {_plain_key(key): v for key, v in given.items() if v is not None and v == v}
    try:
        return _READERS[tracer](row, given)
    except _BadRow as error:
        return BadSpan(str(error))


def _langfuse(row: Row, given: Row) -> Span:
    metadata = _object(row.get("metadata"))
    attributes = {
        f"langfuse.observation.{name}": row[key]
        for key, name in _LANGFUSE_KEYS.items()
        if key in row
    }
    attributes["langfuse.observation.type"] = str(_needed(row, "type")).lower()
    attributes |= {f"langfuse.observation.metadata.{key}": value for key, value in metadata.items()}
    if not _object(row.get("usagedetails")):
        usage = _object(row.get("usage"))
        attributes["langfuse.observation.usage_details"] = {
            side: row.get(f"{side}usage") or usage.get(side) for side in ("input", "output")
        }
    # Langfuse keeps what another instrumentation had set.
    attributes |= _section(metadata, "attributes")
    return _span(
        row,
        given,
        (_needed(row, "id"), row.get("parentobservationid")),
        attributes,
        str(row.get("statusmessage", "")) if row.get("level") == "ERROR" else None,
        service_in(_section(metadata, "resourceAttributes")),
    )


def _section(metadata: Row, name: str) -> Row:
    flat = {k.removeprefix(f"{name}."): v for k, v in metadata.items() if k.startswith(f"{name}.")}
    return _object(metadata.get(name)) | flat


def _langsmith(row: Row, given: Row) -> Span:
    extra = _object(row.get("extra"))
    metadata = _object(extra.get("metadata") or row.get("metadata"))
    attributes = {
        "langsmith.span.kind": _needed(row, "run_type"),
        "langsmith.metadata": metadata,
        "langsmith.invocation_params": _object(extra.get("options"))
        | _object(extra.get("invocation_params")),
        "gen_ai.prompt": _parsed(row.get("inputs")),
        "gen_ai.completion": _parsed(row.get("outputs")) or None,
        "gen_ai.tool.call.id": extra.get("tool_call_id"),
        "gen_ai.usage.input_tokens": row.get("prompttokens"),
        "gen_ai.usage.output_tokens": row.get("completiontokens"),
    }
    ids = (_needed(row, "id"), row.get("parentrunid"))
    return _span(row, given, ids, attributes, str(row["error"]) if row.get("error") else None)


def _phoenix(row: Row, given: Row) -> Span:
    attributes: Row = {}
    _flatten(_object(row.get("attributes")), "", attributes)
    for column, value in given.items():
        if key := _attribute_in(str(column)):
            is_list = isinstance(value, str) and key.endswith(("messages", "tools", "metadata"))
            _flatten({key: _parsed(value) if is_list else value}, "", attributes)
    if "spankind" in row and row["spankind"] != "UNKNOWN":
        attributes.setdefault("openinference.span.kind", row["spankind"])
    row |= {f"context.{_plain_key(key)}": id_ for key, id_ in _object(row.get("context")).items()}
    error = None
    if row.get("statuscode") == "ERROR":
        events = _parsed(row.get("events"))
        raised = [
            _object(event.get("attributes"))
            for event in (events if isinstance(events, list) else ())
            if isinstance(event, dict) and event.get("name") == "exception"
        ]
        error = error_text(raised[-1] if raised else {}, row.get("statusmessage"))
    ids = (_needed(row, "context.span_id"), row.get("parentid"))
    return _span(row, given, ids, attributes, error)


def _attribute_in(column: str) -> str | None:
    """`Attributes.Llm.Model Name` is a restyled `attributes.llm.model_name`."""
    section, _, key = column.partition(".")
    if section == "attributes":
        return key
    return key.lower().replace(" ", "_") if section.lower() == "attributes" else None


def _flatten(value: Any, prefix: str, flat: Row) -> None:
    """A data frame nests some of what OpenInference writes flat."""
    for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
        key = f"{prefix}{name}"
        is_nested = type(inner) is dict or (type(inner) is list and key.startswith("llm."))
        if is_nested and not key.endswith(_KEPT_WHOLE):
            _flatten(inner, f"{key}.", flat)
        elif inner is not None and inner == inner:
            flat[key] = inner


_READERS: dict[str, Callable[[Row, Row], Span]] = {
    "langfuse": _langfuse,
    "langsmith": _langsmith,
    "phoenix": _phoenix,
}


def _span(
    row: Row,
    given: Row,
    ids: tuple[Any, Any],
    attributes: Row,
    error: str | None,
    service: str | None = None,
) -> Span:
    if not (trace_id := trace_id_of(given)):
        raise _BadRow("it has no `trace_id`")
    start = _seconds(_needed(row, "start_time"))
    return Span(
        trace_id=trace_id,
        id=str(ids[0]),
        parent_id=str(ids[1]) if ids[1] else None,
        name=str(row.get("name", "")),
        start=start,
        end=_seconds(row["endtime"]) if row.get("endtime") else start,
        attributes=attributes,
        error=error,
        service=service,
        size=size_of(given),
    )


def _needed(row: Row, key: str) -> Any:
    if not (value := row.get(_plain_key(key))):
        raise _BadRow(f"it has no `{key}`")
    return value


def _parsed(cell: Any) -> Any:
    """pandas writes a list or a dict into CSV as Python prints it."""
    value = decoded(cell)
    if isinstance(value, str) and value.startswith(("{'", "[{'")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(value)
    return value


def _object(cell: Any) -> Row:
    if isinstance(cell, dict):
        return cell
    value = _parsed(cell)
    if isinstance(value, list) and all(isinstance(pair, tuple) for pair in value):
        return dict(value)  # Parquet's map
    return value if isinstance(value, dict) else {}


def _seconds(given: Any) -> float:
    """A time without a zone is UTC, as in all three products."""
    try:
        is_text = isinstance(given, str) and not given.isdecimal()
        moment = datetime.fromisoformat(given.strip('" ')) if is_text else given
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (AttributeError, ValueError):
        seconds = number_in(given) or 0
        for _ in ("milli", "micro", "nano"):
            seconds /= 1000 if seconds > _YEAR_5000 else 1
    if not 1e9 < seconds < _YEAR_5000:
        raise _BadRow(
            f"the time {str(given)[:40]!r} is not like 2026-05-29T13:46:19.963Z; use the file as it"
            " was exported, not as a spreadsheet saved it"
        )
    return seconds
