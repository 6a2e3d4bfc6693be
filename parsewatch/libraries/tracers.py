"""The id of the trace that is under way, from a tracer that the program has imported."""

import sys


def current_trace_id() -> str | None:
    """OpenTelemetry's, which Langfuse, Phoenix and most others use."""
    # The module may be there, and still being imported.
    current = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    number = current().get_span_context().trace_id if current else 0
    return f"{number:032x}" if number else None


def langsmith_trace_id() -> object:
    """That of the `@traceable` function within which this code runs, if any."""
    helpers = sys.modules.get("langsmith.run_helpers")
    current = getattr(helpers, "get_current_run_tree", None)
    return getattr(current(), "trace_id", None) if current else None
