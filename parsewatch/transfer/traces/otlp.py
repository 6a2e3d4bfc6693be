"""Spans out of OTLP's trace requests, in protobuf or in JSON."""

import base64
import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import IO, Any

import msgspec
from google.protobuf.message import DecodeError
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from parsewatch.collector.sources.traces.spans import Span, error_text
from parsewatch.transfer.traces.faults import BadSpan, Unreadable

DEEPEST_VALUE = 32
LARGEST_SPAN = 64 * 2**20

_ERROR = (2, "2", "STATUS_CODE_ERROR")
_PARENT_IS_REMOTE = 0x300
_LENGTH_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}
_MOST_STRAY_FIELDS = 8  # around its spans, OTLP has no field without a length
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)
_encode = msgspec.json.Encoder(enc_hook=str).encode
_IS_HEX = re.compile("[0-9a-fA-F]*").fullmatch


def spans_in_protobuf(stream: IO[bytes]) -> Iterator[Span | BadSpan]:
    """Requests that were joined are one request. It is read a span at a time, however large."""
    try:
        for size in _fields(stream, None, 1):
            service = None
            for number, inner_size in _numbered_fields(stream, size):
                if number == 1:
                    resource = Resource.FromString(_read(stream, inner_size))
                    service = service_in(_attributes(resource.attributes))
                elif number == 2:
                    for span_size in _fields(stream, inner_size, 2):
                        yield _from_protobuf(_read(stream, span_size), service)
                else:
                    _read(stream, inner_size)
    except DecodeError:
        raise Unreadable("it is not OTLP's protobuf, or is damaged or nested too deeply") from None


def spans_in_frames(stream: IO[bytes]) -> Iterator[Span | BadSpan]:
    """The Collector's file exporter puts each request after its length."""
    while length := stream.read(1):
        length += _read(stream, 3)
        yield from spans_in_protobuf(BytesIO(_read(stream, int.from_bytes(length))))


def _fields(stream: IO[bytes], size: int | None, wanted: int) -> Iterator[int]:
    for number, length in _numbered_fields(stream, size):
        if number == wanted:
            yield length
        else:
            _read(stream, length)


def _numbered_fields(stream: IO[bytes], size: int | None) -> Iterator[tuple[int, int]]:
    """The number and length of each field that has a length. The caller reads that many bytes."""
    used = strays = 0
    while size is None or used < size:
        tag, tag_size = _varint(stream, may_end=size is None)
        if not tag_size:
            return
        kind, length, length_size = tag & 7, 0, 0
        if kind in _FIXED_SIZES:
            length = len(_read(stream, _FIXED_SIZES[kind]))
        elif kind == 0:
            length_size = _varint(stream)[1]
        elif kind == _LENGTH_DELIMITED:
            length, length_size = _varint(stream)
        used += tag_size + length_size + length
        if tag < 8 or kind in (3, 4, 6, 7) or (size is not None and used > size):
            raise DecodeError
        if kind == _LENGTH_DELIMITED:
            yield tag >> 3, length
        elif (strays := strays + 1) > _MOST_STRAY_FIELDS:
            raise DecodeError


def _varint(stream: IO[bytes], may_end: bool = False) -> tuple[int, int]:
    value = 0
    for count in range(10):
        byte = stream.read(1) if may_end and not count else _read(stream, 1)
        if not byte:
            return 0, 0
        value |= (byte[0] & 0x7F) << 7 * count
        if byte[0] < 0x80:
            return value, count + 1
    raise DecodeError


def _read(stream: IO[bytes], size: int) -> bytes:
    if size > LARGEST_SPAN:
        raise Unreadable(f"it is not OTLP, or has a part of more than {LARGEST_SPAN >> 20} MiB")
    if len(content := stream.read(size)) < size:
        raise Unreadable("it is not OTLP's protobuf, or is cut short")
    return content


def _from_protobuf(content: bytes, service: str | None) -> Span | BadSpan:
    span = trace_pb2.Span.FromString(content)
    return _span(
        (span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()),
        span.flags,
        span.name,
        (span.start_time_unix_nano, span.end_time_unix_nano),
        _attributes(span.attributes),
        [(event.name, _attributes(event.attributes)) for event in span.events if event.attributes],
        span.status.message if span.status.code in _ERROR else None,
        service,
        span.dropped_attributes_count,
        len(content),
    )


def _attributes(pairs: Iterable[Any], depth: int = 0) -> dict[str, Any]:
    return {pair.key: pair.value.string_value or _value(pair.value, depth) for pair in pairs}


def _value(value: Any, depth: int) -> Any:
    _check(depth)
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(each, depth + 1) for each in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values, depth + 1)
    if kind == "bytes_value":
        return value.bytes_value.decode(errors="replace")
    return kind and getattr(value, kind)


def _check(depth: int) -> None:
    if depth > DEEPEST_VALUE:
        raise Unreadable(f"an attribute is nested more than {DEEPEST_VALUE} deep")


def spans_in_json(request: Any) -> Iterator[Span | BadSpan]:
    """From a request, or from one item of its `resourceSpans`."""
    try:
        for batch in request.get("resourceSpans") or request.get("batches") or [request]:
            service = service_in(_json_attributes((batch.get("resource") or {}).get("attributes")))
            for scope in batch.get("scopeSpans") or ():
                for span in scope.get("spans") or ():
                    try:
                        yield _from_json(span, service)
                    except _MISSHAPEN:
                        yield BadSpan("a span has a time or another field that is not OTLP's JSON")
    except _MISSHAPEN:
        raise Unreadable("it is not a trace request in OTLP's JSON") from None


def _from_json(span: dict[str, Any], service: str | None) -> Span | BadSpan:
    status, get = span.get("status") or {}, span.get
    return _span(
        (_hex(get("traceId")), _hex(get("spanId")), _hex(get("parentSpanId"))),
        int(get("flags") or 0),
        str(get("name") or ""),
        (int(get("startTimeUnixNano") or 0), int(get("endTimeUnixNano") or 0)),
        _json_attributes(get("attributes")),
        [(e.get("name"), _json_attributes(e.get("attributes"))) for e in get("events") or ()],
        str(status.get("message") or "") if status.get("code") in _ERROR else None,
        service,
        int(get("droppedAttributesCount") or 0),
        size_of(span),
    )


def _hex(given: str | None) -> str:
    """The specification asks for hex. Protobuf's own JSON writers give base64."""
    if given and given.endswith("="):
        return base64.b64decode(given).hex()
    return given.lower() if given and _IS_HEX(given) else ""


def _json_attributes(pairs: Any, depth: int = 0) -> dict[str, Any]:
    return {
        str(pair.get("key", "")): value.get("stringValue") or _json_value(value, depth)
        for pair in pairs or ()
        if (value := pair.get("value"))
    }


def _json_value(value: dict[str, Any], depth: int) -> Any:
    _check(depth)
    if (inner := value.get("arrayValue")) is not None:
        return [_json_value(each, depth + 1) for each in inner.get("values") or ()]
    if (inner := value.get("kvlistValue")) is not None:
        return _json_attributes(inner.get("values"), depth + 1)
    if (inner := value.get("intValue")) is not None:
        return int(inner)
    if (inner := value.get("bytesValue")) is not None:
        return base64.b64decode(inner).decode(errors="replace")
    return next((value[k] for k in ("stringValue", "doubleValue", "boolValue") if k in value), None)


def size_of(value: Any) -> int:
    try:
        return len(_encode(value))
    except (UnicodeError, TypeError):  # half an emoji
        return len(repr(value))


def service_in(resource: dict[str, Any]) -> str | None:
    name = resource.get("service.name")
    return name if isinstance(name, str) and not name.startswith("unknown_service") else None


def _span(
    ids: tuple[str, str, str],
    flags: int,
    name: str,
    nanoseconds: tuple[int, int],
    attributes: dict[str, Any],
    events: list[tuple[str, dict[str, Any]]],
    failure: str | None,
    service: str | None,
    dropped_attributes: int,
    size: int,
) -> Span | BadSpan:
    trace_id, span_id, parent_id = ids
    if (len(trace_id), len(span_id)) != (32, 16) or not (
        trace_id.strip("0") and span_id.strip("0")
    ):
        return BadSpan("a span has no valid trace id or span id")
    if not 0 < nanoseconds[0] < 2**63:
        return BadSpan("a span has no valid start time")
    exception: dict[str, Any] = {}
    for event, said in events:
        if event == "exception":
            exception = said
        elif str(event).startswith("gen_ai."):  # the conventions allow the text to be there
            attributes = said | attributes
    is_root = flags & _PARENT_IS_REMOTE == _PARENT_IS_REMOTE or not parent_id.strip("0")
    return Span(
        trace_id=trace_id,
        id=span_id,
        parent_id=None if is_root else parent_id,
        name=name,
        start=nanoseconds[0] / 1e9,
        end=nanoseconds[1] / 1e9,
        attributes=attributes,
        error=None if failure is None else error_text(exception, failure),
        service=service,
        is_partial=dropped_attributes > 0,
        size=size,
    )
