"""What became of the responses in some traces."""

from dataclasses import dataclass, field

from parsewatch.collector.hints import GAPS, NO_SCHEMA, Gap
from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.sources.traces.calls import Uncounted
from parsewatch.plurals import counted


@dataclass
class TraceCounts:
    traces: int = 0
    chat: int = 0
    unjudged: int = 0
    gaps: dict[Gap, int] = field(default_factory=dict)
    """The unjudged responses, by what their traces lack."""
    settings: dict[Gap, str] = field(default_factory=dict)
    without_schema: int = 0
    """Calls whose last response was only checked for being JSON."""
    without_output: int = 0
    """Calls with a rejected response whose text the tracer lost."""
    split_traces: int = 0
    bad_spans: int = 0

    def add_call(self, call: ObservedCall) -> None:
        self.without_schema += call.schema is None and call.attempts[-1].ok is None
        self.without_output += any(each.is_output_lost and not each.ok for each in call.attempts)

    def add_uncounted(self, response: Uncounted) -> None:
        if (gap := response.gap) is None:
            self.chat += 1
        else:
            self.unjudged += 1
            self.gaps[gap], self.settings[gap] = self.gaps.get(gap, 0) + 1, GAPS[gap]

    def remarks(self) -> list[str]:
        lines = [f"Plain chat, in no call: {counted(self.chat, 'response')}."] * bool(self.chat)
        for gap, count in self.gaps.items():
            lines.append(f"Unjudged, in no call: {counted(count, 'response')}. {GAPS[gap]}")
        if self.without_schema:
            lines.append(
                f"Judged only as JSON: {counted(self.without_schema, 'call')}. {NO_SCHEMA}"
            )
        if self.without_output:
            lines.append(
                f"Diagnosed from the error alone: {counted(self.without_output, 'call')}. A tracer"
                " loses the output when an SDK's `parse` raises. Call `create`, and validate after."
            )
        if self.split_traces:
            lines.append(
                f"Read in parts: {counted(self.split_traces, 'trace')}, whose spans came too far"
                " apart. A retry in them may count as a call of its own."
            )
        if self.bad_spans:
            lines.append(f"Left out: {counted(self.bad_spans, 'bad span')}.")
        return lines
