"""The programs again, beside OpenInference's and Langfuse's patches of the same libraries."""

import pytest

from tests.support import python

PROGRAM = """
import sys
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import parsewatch

tracer, order = sys.argv[1:]
spans, provider = InMemorySpanExporter(), TracerProvider()
if order == "after":
    parsewatch.watch()  # each test then replaces a watch that the tracer has wrapped
if tracer == "openinference":
    from openinference.instrumentation.anthropic import AnthropicInstrumentor
    from openinference.instrumentation.instructor import InstructorInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    provider.add_span_processor(SimpleSpanProcessor(spans))
    for instrumentor in (OpenAIInstrumentor, AnthropicInstrumentor, InstructorInstrumentor):
        instrumentor().instrument(tracer_provider=provider)
else:
    import langfuse.openai

    keys = {"public_key": "pk", "secret_key": "sk", "base_url": "http://127.0.0.1:9"}
    langfuse.Langfuse(**keys, tracer_provider=provider, span_exporter=spans)
files = ["test_openai.py", "test_anthropic.py", "apart/test_instructor.py"]
# OpenInference's own stream breaks instructor's sync `create_partial`.
left_out = ["-k", "not test_partial_streams"] * (tracer == "openinference")
status = pytest.main(["-q", "--tb=short", *left_out, *(f"tests/stacks/{name}" for name in files)])
provider.force_flush()
assert status == 0 and len(spans.get_finished_spans()) > 50
"""


@pytest.mark.parametrize(
    ("tracer", "order"),
    [("openinference", "before"), ("openinference", "after"), ("langfuse", "after")],
)
def test_beside_a_tracer(tracer, order):
    python(PROGRAM, tracer, order)
