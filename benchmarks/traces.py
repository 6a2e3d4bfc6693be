"""How fast traces are imported and received, and in how much memory.

    python -m benchmarks.traces [--traces 20000]

The recorded traces of the tests are repeated with new ids. Rates are by the command's CPU time,
start-up included.
"""

import argparse
import gzip
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.traces.recordings import FOLDER, as_langfuse, as_langsmith

TRACES_A_REQUEST = 100
_TRACE_ID = re.compile(r'(?i)(trace_?id": ?")[0-9a-f]{8}')


def protobuf_traces(count: int) -> Iterator[tuple[bytes, int]]:
    """Each trace, and how many spans it has."""
    files = sorted(FOLDER.glob("*.pb.gz"))
    requests = [
        ExportTraceServiceRequest.FromString(gzip.decompress(f.read_bytes())) for f in files
    ]
    for number, request in enumerate(islice(cycle(requests), count)):
        spans = [s for r in request.resource_spans for each in r.scope_spans for s in each.spans]
        for span in spans:
            span.trace_id = number.to_bytes(4) + span.trace_id[4:]
        yield request.SerializeToString(), len(spans)


def json_traces(groups: list[list[dict]], count: int) -> Iterator[bytes]:
    texts = ["".join(json.dumps(row) + "\n" for row in rows) for rows in groups]
    for number, text in enumerate(islice(cycle(texts), count)):
        yield _TRACE_ID.sub(rf"\g<1>{number:08x}", text).encode()


def contents(count: int) -> Iterator[tuple[str, str, Iterator[bytes]]]:
    def each(pattern: str) -> list[Path]:
        return sorted(FOLDER.glob(pattern))

    yield "OTLP protobuf", "otlp", (content for content, _ in protobuf_traces(count))
    requests = [[json.loads(gzip.decompress(f.read_bytes()))] for f in each("*.json.gz")]
    yield "OTLP JSON", "otlp", json_traces(requests, count)
    observations = [as_langfuse(file.name) for file in each("langfuse.*")]
    yield "Langfuse", "langfuse", json_traces(observations, count)
    runs = [as_langsmith(file.name) for file in each("langsmith.*.pb.gz")]
    yield "LangSmith", "langsmith", json_traces(runs, count)
    spans: dict[str, list[dict]] = {}
    for row in map(json.loads, gzip.open(each("phoenix-spans.*")[0])):  # noqa: SIM115
        spans.setdefault(row["context"]["trace_id"], []).append(row)
    yield "Phoenix", "phoenix", json_traces([*spans.values()], count)


def start(folder: str, *arguments: str) -> subprocess.Popen[str]:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PARSEWATCH_")}
    return subprocess.Popen(
        [sys.executable, "-m", "parsewatch", *arguments],
        env=environment | {"PARSEWATCH_HOME": folder},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def cost(process: subprocess.Popen[str]) -> tuple[float, str]:
    """Its CPU seconds, and a note of its peak memory and its result."""
    result = process.stdout.read().partition("\n")[0]
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, f"{usage.ru_maxrss / 1024:.0f} MB. {result}"


def measure_imports(count: int) -> None:
    for name, format_, content in contents(count):
        with tempfile.TemporaryDirectory() as folder:
            with (path := Path(folder, "traces")).open("wb") as file:
                file.writelines(content)
            seconds, note = cost(start(folder, "import", str(path), "--format", format_))
            size = path.stat().st_size / 2**20
            print(f"{name}, {size:.0f} MB: {count / seconds:,.0f} traces a second, {note}")


def measure_receiver(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        process = start(folder, "receive", "--port", "0")
        address = re.search(r"http://\S+traces", process.stderr.readline())[0]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        traces, spans, began = protobuf_traces(count), 0, time.monotonic()
        while batch := [*islice(traces, TRACES_A_REQUEST)]:
            body = b"".join(content for content, _ in batch)
            headers = {"Content-Type": "application/x-protobuf"}
            opener.open(urllib.request.Request(address, body, headers)).close()
            spans += sum(size for _, size in batch)
        os.kill(process.pid, signal.SIGTERM)
        seconds, note = cost(process)
        by_clock = spans / (time.monotonic() - began)
        print(
            f"receive: {spans / seconds:,.0f} spans a second ({by_clock:,.0f} by the clock), {note}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=20_000)
    traces = parser.parse_args().traces
    measure_imports(traces)
    measure_receiver(traces)
