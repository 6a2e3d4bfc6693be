"""What became of the responses in some traces."""

from dataclasses import dataclass, field
from functools import lru_cache

from parsewatch.collector.hints import GAPS, NO_SCHEMA, Gap
from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.sources.traces.calls import Uncounted
from parsewatch.plurals import counted
from parsewatch.privacy.names import masked_name

_MOST_CHAINS = 1_000
_MOST_CHAINS_NAMED = 5
_masked_name = lru_cache(_MOST_CHAINS)(masked_name)


@dataclass
class ChainCounts:
    calls: int = 0
    rejected: int = 0
    """Calls whose first response was rejected."""
    unjudged: int = 0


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
    chains: dict[str, ChainCounts] = field(default_factory=dict)

    def add_call(self, call: ObservedCall) -> None:
        self.without_schema += call.schema is None and call.attempts[-1].ok is None
        self.without_output += any(each.is_output_lost and not each.ok for each in call.attempts)
        chain = self._chain(call.chain)
        chain.calls += 1
        chain.rejected += call.attempts[0].ok is False

    def add_uncounted(self, response: Uncounted) -> None:
        if (gap := response.gap) is None:
            self.chat += 1
        else:
            self.unjudged += 1
            self.gaps[gap], self.settings[gap] = self.gaps.get(gap, 0) + 1, GAPS[gap]
            self._chain(response.chain).unjudged += 1

    def remarks(self) -> list[str]:
        lines = [f"Plain chat, in no call: {counted(self.chat, 'response')}."] * bool(self.chat)
        for gap, count in self.gaps.items():
            lines.append(f"Unjudged, in no call: {counted(count, 'response')}. {GAPS[gap]}")
        lines += self._overstated_rates()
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

    def _chain(self, name: str | None) -> ChainCounts:
        name = _masked_name(name) if name else ""
        if name not in self.chains and len(self.chains) >= _MOST_CHAINS:
            name = ""
        return self.chains.setdefault(name, ChainCounts())

    def _overstated_rates(self) -> list[str]:
        """An error shows in a trace where a success may not."""
        mixed = [
            (name, each) for name, each in self.chains.items() if each.rejected and each.unjudged
        ]
        mixed.sort(key=lambda pair: -pair[1].unjudged)
        return [
            f"The failure rate of {f'`{name}`' if name else 'the other chains'} may be too high."
            f" It rests on {counted(each.calls, 'call')}, and leaves out"
            f" {counted(each.unjudged, 'unjudged response')} that may have been sound."
            for name, each in mixed[:_MOST_CHAINS_NAMED]
        ]
