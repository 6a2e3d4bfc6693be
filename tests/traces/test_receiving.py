import asyncio
import base64
import gzip
import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from starlette.applications import Starlette
from starlette.routing import Route

from parsewatch.collector.recorder import Recorder
from parsewatch.settings import ParsewatchError
from parsewatch.transfer.traces import receiving
from parsewatch.transfer.traces.receiving import LARGEST_BODY
from parsewatch.transfer.traces.serving import serve
from tests.servers import running_python
from tests.support import stored_calls
from tests.traces.checking import assert_true
from tests.traces.recordings import TRUTH, content
from tests.user import User

JSON, PROTOBUF = ({"content-type": f"application/{name}"} for name in ("json", "x-protobuf"))
GZIP = {"content-encoding": "gzip"}


@contextmanager
def receiver(*options, token="", stop=signal.SIGTERM):
    """Gives a client, which has the receiver's `summary` once the block has stopped it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = os.environ | {"PARSEWATCH_TOKEN": token}
    command = ("-m", "parsewatch", "receive", "--port", 0, *options)
    with running_python(*command, env=environment, **pipes) as process:
        address = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            yield client
        process.send_signal(stop)
        client.summary, errors = process.communicate(timeout=60)
        assert process.returncode == 0 and "Traceback" not in errors, errors


def test_the_real_exporter_with_a_token_and_no_raw_text_on_disk(home):
    secret = "Zofia Brandt studies algebra at night school"
    schema = {"type": "object", "properties": {"credit": {"type": "integer"}}}
    with receiver("--host", "127.0.0.1", token="sesame", stop=signal.SIGINT) as client:
        for refused in ({}, {"authorization": "Bearer sesam"}, {"authorization": "Basic !"}):
            assert client.post("/v1/traces", headers=PROTOBUF | refused).status_code == 401
        basic = {"authorization": "Basic " + base64.b64encode(b"public:sesame").decode()}
        assert client.post("/api/public/otel/v1/traces", headers=PROTOBUF | basic).is_success
        exporter = OTLPSpanExporter(
            str(client.base_url.join("/v1/traces")),
            headers={"authorization": "Bearer sesame"},
            compression=Compression.Gzip,
        )
        provider = TracerProvider(resource=Resource({"service.name": "school"}))
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        tracer = provider.get_tracer("test")
        with tracer.start_as_current_span("courses") as root:
            for credit in (secret, 3):
                output = [{"role": "assistant", "content": json.dumps({"credit": credit})}]
                attributes = {
                    "gen_ai.operation.name": "chat",
                    "gen_ai.request.structured_output_schema": json.dumps(schema),
                    "gen_ai.input.messages": json.dumps([{"role": "user", "content": secret}]),
                    "gen_ai.output.messages": json.dumps(output),
                }
                tracer.start_span("chat", attributes=attributes).end()
        provider.shutdown()
    (call,) = stored_calls()
    assert (call.app, call.chain, call.outcome) == ("school", "courses", "recovered")
    assert call.trace_id == f"{root.get_span_context().trace_id:032x}"
    assert not any(b"Zofia" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_spans_one_by_one_in_reverse_and_twice_and_what_is_unjudged(home):
    names = [
        name for name in TRUTH if name.startswith("openinference.langchain_js") and "json" in name
    ]
    unjudged = content("genai-default.openai.recovers.json.gz")
    with receiver() as client:
        for name in [*names, *names[:3]]:
            (batch,) = json.loads(content(name))["resourceSpans"]
            for span in [span for scope in batch["scopeSpans"] for span in scope["spans"]][::-1]:
                one = batch | {"scopeSpans": [{"spans": [span]}], "unknown": 1}
                assert client.post("/v1/traces", json={"resourceSpans": [one]}).json() == {}
        for number in range(5):
            body = re.sub(rb'("traceId": ?").', rb"\g<1>%d" % number, unjudged)
            chunks = iter([gzip.compress(body)])
            assert client.post("/v1/traces", content=chunks, headers=JSON | GZIP).is_success
    assert_true(stored_calls(), *names)
    assert client.summary.startswith("Received 7 calls in 12 traces.")
    assert "CAPTURE_MESSAGE_CONTENT" in client.summary
    assert "CAPTURE_MESSAGE_CONTENT" in User(home).cli("doctor").stdout


def test_bad_requests_get_the_specifications_answers_and_stop_nothing():
    def with_span(**span):
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()

    value = {"stringValue": "x"}
    for _ in range(40):
        value = {"arrayValue": {"values": [value]}}
    good = content("openllmetry.openai.clean.pb.gz")
    refusals = [
        (400, good[:-5], PROTOBUF),
        (400, b"\xff" * 30, PROTOBUF),
        (400, b"\x20\x41" * 100, PROTOBUF),
        (400, good, PROTOBUF | GZIP),
        (400, b"{", JSON),
        (400, b"[]", JSON),
        (400, b"[" * 100_000, JSON),
        (400, with_span(attributes=[{"key": "a", "value": value}]), JSON),
        (403, b"{}", JSON | {"origin": "http://localhost"}),
        (413, gzip.compress(bytes(LARGEST_BODY + 1), 1), PROTOBUF | GZIP),
        (413, bytes(LARGEST_BODY + 1), PROTOBUF),
        (413, b"\n\0" * 1_000_001, PROTOBUF),
        (413, b"[" + b"{}," * 1_000_000 + b"{}]", JSON),
        (415, good, {"content-type": "text/plain"}),
        (415, good, PROTOBUF | {"content-encoding": "br"}),
    ]
    with receiver() as client:
        for status, body, headers in refusals:
            answer = client.post("/v1/traces", content=body, headers=headers)
            assert answer.status_code == status
            is_json = headers["content-type"] == JSON["content-type"]
            assert (
                answer.json()["message"] if is_json else Status.FromString(answer.content).message
            )
        answer = client.post("/v1/traces", content=with_span(name="no ids"), headers=JSON)
        assert answer.json()["partialSuccess"]["rejectedSpans"] == "1"
        for status, answer in ((405, client.get("/v1/traces")), (404, client.post("/v1/logs"))):
            assert answer.status_code == status
            assert "traces" in Status.FromString(answer.content).message
        for body in (b"", good):
            answer = client.post("/v1/traces", content=body, headers=PROTOBUF)
            assert (answer.status_code, answer.content) == (200, b"")
            assert answer.headers["content-type"] == PROTOBUF["content-type"]
    assert len(stored_calls()) == 1
    assert f"refused {len(refusals) + 2} requests" in client.summary


def test_stalled_bodies_are_limited_in_bytes_and_in_time(monkeypatch):
    monkeypatch.setattr(receiving, "MOST_BYTES_ARRIVING", 150)
    monkeypatch.setattr(receiving, "BODY_SECONDS", 0.1)
    export = receiving.Receiver(Recorder(), None, None, lambda _: None).export
    transport = httpx.ASGITransport(
        Starlette(routes=[Route("/v1/traces", export, methods=["POST"])])
    )

    async def stalling():
        yield bytes(100)
        await asyncio.Event().wait()

    async def statuses():
        async with httpx.AsyncClient(
            transport=transport, base_url="http://test", headers=JSON
        ) as client:
            both = [client.post("/v1/traces", content=stalling()) for _ in range(2)]
            answers = await asyncio.gather(*both)
            answers.append(await client.post("/v1/traces", content=b"{}".ljust(150)))
        return [answer.status_code for answer in answers]

    assert asyncio.run(statuses()) == [408, 503, 200]


def test_an_open_address_needs_a_token():
    with pytest.raises(ParsewatchError, match="PARSEWATCH_TOKEN"):
        serve(None, host="0.0.0.0", port=0, token=None, app=None, store_text=True, say=pytest.fail)
