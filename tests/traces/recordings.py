"""Real traces of programs whose scripted provider makes the truth known, and ways to read them.

A file is named TRACER.LIBRARY.PROGRAM. In `truth.jsonl`, `shown` lists what its trace can show.
"""

import gzip
import io
import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from parsewatch.collector.preparing import Preparer
from parsewatch.collector.sampling import Sampler
from parsewatch.collector.sources.traces.open_traces import OpenTraces
from parsewatch.privacy.hashing import HashKey
from parsewatch.transfer.traces.otlp import spans_in_json, spans_in_protobuf

FOLDER = Path(__file__).parent / "recorded"
TRUTH = {
    each["file"]: each
    for each in map(json.loads, (FOLDER / "truth.jsonl").read_text("utf-8").splitlines())
}


def content(name):
    return gzip.decompress((FOLDER / name).read_bytes())


def spans(name):
    if name.endswith(".pb.gz"):
        return [*spans_in_protobuf(io.BytesIO(content(name)))]
    return [*spans_in_json(json.loads(content(name)))]


class Reading:
    """The calls, as they would be stored, and the gaps of some spans."""

    def __init__(self, given=(), **options):
        self.calls, self.gaps = [], []
        self._preparer = Preparer(HashKey("key"), Sampler())
        self.traces = OpenTraces(self, **{"most_bytes": 1e9} | options)
        for span in given:
            self.traces.add(span)
        self.traces.close_all()
        self.calls.sort(key=lambda call: call.time)

    def on_call(self, call):
        self.calls.append(self._preparer.prepare(call))

    def on_uncounted(self, response):
        self.gaps.append(response.gap)

    def on_fault(self, error):
        raise error


def parsed(text):
    with suppress(TypeError, ValueError):
        return json.loads(text)
    return text


def _time(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _under(prefix, span):
    given = span.attributes.items()
    return {k.removeprefix(prefix): parsed(v) for k, v in given if k.startswith(prefix)}


def as_langfuse(name):
    """The spans of Langfuse's SDK, in the form of its downloads."""
    return [
        {
            "id": span.id,
            "traceId": span.trace_id,
            "parentObservationId": span.parent_id,
            "type": own["type"].upper(),
            "name": span.name,
            "startTime": _time(span.start),
            "endTime": _time(span.end),
            "level": own.get("level", "DEFAULT"),
            "statusMessage": span.attributes.get("langfuse.observation.status_message"),
            "model": own.get("model.name"),
            "modelParameters": own.get("model.parameters"),
            "usageDetails": own.get("usage_details", {}),
            "input": own.get("input"),
            "output": own.get("output"),
            "metadata": _under("langfuse.observation.metadata.", span),
        }
        for span in spans(name)
        if (own := _under("langfuse.observation.", span))
    ]


def as_langsmith(name):
    """The spans of LangSmith's SDK, in the form of its runs."""
    return [
        {
            "id": span.id,
            "trace_id": span.trace_id,
            "parent_run_id": span.parent_id,
            "run_type": span.attributes["langsmith.span.kind"],
            "name": span.name,
            "start_time": _time(span.start),
            "end_time": _time(span.end),
            "error": span.error,
            "inputs": own.get("prompt"),
            "outputs": own.get("completion"),
            "extra": {
                "metadata": _under("langsmith.metadata.", span),
                "invocation_params": {"tools": own.get("tool.definitions")},
            },
        }
        for span in spans(name)
        if (own := _under("gen_ai.", span))
    ]
