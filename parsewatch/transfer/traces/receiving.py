"""OTLP/HTTP's endpoint for traces. It reads a request whole, or takes nothing of it."""

import asyncio
import base64
import gzip
import hmac
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import islice

from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from parsewatch.collector.hints import GAP_PLACE, NO_SCHEMA
from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.traces.attributes import decoded
from parsewatch.collector.sources.traces.calls import Uncounted
from parsewatch.collector.sources.traces.open_traces import WHOLE_TRACE_SECONDS, OpenTraces
from parsewatch.collector.sources.traces.spans import Span
from parsewatch.plurals import counted
from parsewatch.transfer.traces.counts import TraceCounts
from parsewatch.transfer.traces.faults import GZIP_ERRORS, BadSpan, Unreadable
from parsewatch.transfer.traces.otlp import spans_in_json, spans_in_protobuf

PATHS = ("/v1/traces", "/api/public/otel/v1/traces", "/otel/v1/traces")
"""The specification's, and those that the SDKs of Langfuse and LangSmith add to their address."""
LARGEST_BODY = 20 * 2**20
MOST_BYTES_ARRIVING = 64 * 2**20
MOST_BYTES_HELD = 128 * 2**20
MOST_SPANS_A_REQUEST = 50_000
MOST_JSON_OBJECTS = 1_000_000
MOST_CONTROL_BYTES = 2_000_000
BODY_SECONDS = 30.0
PARTIAL_TRACE_SECONDS = 300.0
"""How long a trace that lacks a parent may be quiet, and still go on."""

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_CONTROL_BYTES = bytes(range(32))
_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    404: code_pb2.NOT_FOUND,
    405: code_pb2.UNIMPLEMENTED,
    408: code_pb2.DEADLINE_EXCEEDED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}, 503: {"Retry-After": "1"}}
_SMALLER_BATCHES = "Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"


class _Refusal(Exception):
    def __init__(self, status: int, cause: str) -> None:
        self.status, self.cause = status, cause


@dataclass
class Received(TraceCounts):
    calls: int = 0
    refused_requests: int = 0

    def summary(self) -> list[str]:
        line = f"Received {counted(self.calls, 'call')} in {counted(self.traces, 'trace')}"
        line += f"; refused {counted(self.refused_requests, 'request')}" * bool(
            self.refused_requests
        )
        return [f"{line}.", *self.remarks()]


class Receiver:
    """All its methods run on the event loop's thread."""

    def __init__(
        self, recorder: Recorder, token: str | None, app: str | None, say: Callable[[str], None]
    ) -> None:
        self._recorder = recorder
        self._token = token
        self._app = app
        self._say = say
        self._said: set[str] = set()
        self._counts = Received()
        self._traces = OpenTraces(self, MOST_BYTES_HELD)
        self._arriving = 0

    async def export(self, request: Request) -> Response:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            self._admit(request)
            if request.url.path.rstrip("/") not in PATHS:
                raise _Refusal(404, f"only traces are taken, at {PATHS[0]}")
            if request.method != "POST":
                raise _Refusal(405, "traces are sent with POST")
            if media_type not in (_PROTOBUF, _JSON):
                raise _Refusal(415, f"Content-Type must be {_PROTOBUF} or {_JSON}")
            spans = _spans(await self._body(request), media_type)
        except _Refusal as refusal:
            self._counts.refused_requests += 1
            self._say_once(f"Refused a request with {refusal.status}: {refusal.cause}.")
            code = _CODES.get(refusal.status, code_pb2.INVALID_ARGUMENT)
            status = status_pb2.Status(code=code, message=refusal.cause)
            return _response(status, media_type, refusal.status)
        answer = ExportTraceServiceResponse()
        for span in spans:
            if isinstance(span, BadSpan):
                self._counts.bad_spans += 1
                answer.partial_success.rejected_spans += 1
                answer.partial_success.error_message = span.cause
            else:
                span.service = self._app or span.service
                self._traces.add(span)
        return _response(answer, media_type)

    def close_quiet(self) -> None:
        self._traces.close_quiet(WHOLE_TRACE_SECONDS, PARTIAL_TRACE_SECONDS)

    def finish(self) -> Received:
        self._traces.close_all()
        late = self._traces.late
        self._counts.traces, self._counts.split_traces = self._traces.closed - late, late
        return self._counts

    def on_call(self, call: ObservedCall) -> None:
        self._counts.calls += 1
        self._counts.add_call(call)
        if self._counts.without_schema:
            self._say_once(f"A call is judged only as JSON. {NO_SCHEMA}")
        with self._recorder.lock:
            self._recorder.submit(call)

    def on_uncounted(self, response: Uncounted) -> None:
        self._counts.add_uncounted(response)
        if response.gap is None:
            self._recorder.tally("chat", "traces", response.service)
        else:
            self._recorder.tally("unjudged", GAP_PLACE + response.gap, response.service)
            self._say_once(f"A response is unjudged. {self._counts.settings[response.gap]}")

    def on_fault(self, error: Exception) -> None:
        self._counts.bad_spans += 1
        self._recorder.drop("its spans had a form that is not known", error)

    def _say_once(self, words: str) -> None:
        if words not in self._said:
            self._said.add(words)
            self._say(words)

    def _admit(self, request: Request) -> None:
        if self._token is None:
            if "origin" in request.headers:  # any web page can reach a loopback address
                raise _Refusal(403, "a browser may send traces only if PARSEWATCH_TOKEN is set")
        elif not hmac.compare_digest(_token_in(request), self._token.encode(errors="replace")):
            raise _Refusal(401, "send PARSEWATCH_TOKEN as `Authorization: Bearer TOKEN`")

    async def _body(self, request: Request) -> bytes:
        encoding = request.headers.get("content-encoding", "identity").strip().lower()
        if encoding not in ("identity", "gzip", ""):
            raise _Refusal(415, "Content-Encoding must be gzip, or absent")
        length = request.headers.get("content-length", "")
        _check_size(int(length) if length.isdecimal() else 0)
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._arriving += len(chunk)
                    _check_size(len(body))
                    if self._arriving > MOST_BYTES_ARRIVING:
                        raise _Refusal(503, "too many large requests are arriving at once")
        except (TimeoutError, ClientDisconnect):
            raise _Refusal(408, "the body did not arrive in time") from None
        finally:
            self._arriving -= len(body)
        return _unpacked(body) if encoding == "gzip" and body else bytes(body)


def _token_in(request: Request) -> bytes:
    """Langfuse's SDKs send their secret key as a password, and LangSmith's its key in a header."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2]
    given = given if scheme.lower() == "bearer" else request.headers.get("x-api-key", "")
    return given.strip().encode("latin-1")


def _check_size(size: int) -> None:
    if size > LARGEST_BODY:
        raise _Refusal(413, f"the body is over {LARGEST_BODY >> 20} MiB. {_SMALLER_BATCHES}")


def _unpacked(packed: bytearray) -> bytes:
    try:
        with gzip.GzipFile(fileobj=BytesIO(packed)) as file:
            body = file.read(LARGEST_BODY + 1)
    except GZIP_ERRORS:
        raise _Refusal(400, "the body is not gzip, or is damaged") from None
    _check_size(len(body))
    return body


def _spans(body: bytes, media_type: str) -> list[Span | BadSpan]:
    if media_type == _PROTOBUF:
        # A field that is short, or that holds one, has its length in such a byte. Text has few.
        if len(body) - len(body.translate(None, _CONTROL_BYTES)) > MOST_CONTROL_BYTES:
            raise _Refusal(413, f"the body has too many small fields. {_SMALLER_BATCHES}")
        found = spans_in_protobuf(BytesIO(body))
    else:
        if body.count(b"{") + body.count(b"[") > MOST_JSON_OBJECTS:
            raise _Refusal(
                413, f"the body has over {MOST_JSON_OBJECTS:,} brackets. {_SMALLER_BATCHES}"
            )
        found = spans_in_json(decoded(body.decode(errors="replace").strip()) if body else {})
    try:
        spans = [*islice(found, MOST_SPANS_A_REQUEST + 1)]
    except Unreadable as error:
        raise _Refusal(400, f"the body cannot be read: {error}") from None
    if len(spans) > MOST_SPANS_A_REQUEST:
        raise _Refusal(413, f"it has over {MOST_SPANS_A_REQUEST:,} spans. {_SMALLER_BATCHES}")
    return spans


def _response(message: Message, media_type: str, status: int = 200) -> Response:
    if media_type == _JSON:
        content = json_format.MessageToJson(message, indent=None).encode()
    else:
        content, media_type = message.SerializeToString(), _PROTOBUF
    return Response(content, status, _HEADERS.get(status), media_type)
