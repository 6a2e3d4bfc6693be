"""What a source tells other parts, or is told by code that retries on its own, such as `heal`."""

from typing import Any, Literal, Protocol, runtime_checkable

HEAL_ATTEMPT_TAG = "heal:attempt:"
"""The tag of each request's run, followed by the attempt's number."""
HEAL_PARSE_TAG = "heal:parse"
"""The tag of the run that parses a response, or the arguments of its tool call."""
HEAL_REPAIR_TAG = "heal:repair"
"""The tag of the run that parses a locally repaired output."""


@runtime_checkable
class NamesChains(Protocol):
    def recorded_chain(self, run_id: Any) -> str | None:
        """The name under which calls beneath an open run are recorded, if the user gave one."""


global_watchers: list[NamesChains] = []
"""The watcher of `watch`, which sees every run without being among its handlers."""


Gap = Literal["text", "tools", "format"]
"""What a trace lacks, where a response in it cannot be judged."""

_SCHEMA_ATTRIBUTE = "`gen_ai.request.structured_output_schema`"
GAPS: dict[Gap, str] = {
    "text": "The trace has no text. Set"
    " OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only for OpenTelemetry's"
    " instrumentation, or ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content for Anthropic's."
    " Elsewhere, stop hiding or cutting outputs, and export the input and output fields.",
    "tools": "The trace has a tool call without the tool's schema or span. Set"
    " `gen_ai.tool.definitions` on the model's span, or give the tool a span.",
    "format": "The trace has JSON, and no schema or parser for it, as with the AI SDK's"
    f" `generateText`. Set {_SCHEMA_ATTRIBUTE} on the model's span, or parse within the chain.",
}
"""Each gap, with the setting that closes it."""
NO_SCHEMA = (
    "The trace says that JSON was asked for, and not in which form, so wrong fields may have"
    f" passed. Set {_SCHEMA_ATTRIBUTE} on the model's span."
)
GAP_PLACE = "traces without "
"""Followed by the gap, this is the place under which such responses are tallied."""
