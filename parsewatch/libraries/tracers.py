"""The id of the trace that is under way, from a tracer that the program has imported."""

import sys
from contextlib import suppress


def current_trace_id() -> str | None:
    """OpenTelemetry's, which Langfuse, Phoenix and most others use."""
    if tracing := sys.modules.get("opentelemetry.trace"):
        with suppress(AttributeError):  # it is still being imported
            if number := tracing.get_current_span().get_span_context().trace_id:
                return f"{number:032x}"
    return None


def langsmith_trace_id() -> object:
    """That of the `@traceable` function within which this code runs, if any."""
    helpers = sys.modules.get("langsmith.run_helpers")
    current = getattr(helpers, "get_current_run_tree", None)
    return getattr(current(), "trace_id", None) if current else None
