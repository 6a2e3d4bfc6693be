"""Holds spans, which come in any order, until their trace is taken to be whole."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable
from time import monotonic
from typing import Protocol

from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.sources.traces.calls import Uncounted, read_trace
from parsewatch.collector.sources.traces.spans import Span
from parsewatch.collector.sources.traces.steps import CLOCK_SECONDS, ModelStep, Step, step_of

WHOLE_TRACE_SECONDS = 6.0
"""Exporters send every 5 seconds, and some send a parent before its children."""
_BYTES_A_STEP = 500
_REMEMBERED = 100_000


def weight_of(size: int) -> int:
    """What a span of that size counts for against the limit."""
    return size + _BYTES_A_STEP


class Listener(Protocol):
    def on_call(self, call: ObservedCall) -> None: ...

    def on_uncounted(self, response: Uncounted) -> None: ...

    def on_fault(self, error: Exception) -> None:
        """A span or a trace had a form that could not be read."""


class _Trace:
    def __init__(self) -> None:
        self.steps: dict[str, Step] = {}
        self.size = 0
        self.touched = 0.0
        self.start, self.end = math.inf, -math.inf

    @property
    def is_whole(self) -> bool:
        """A span leaves when it ends, so one that is missing may still be running."""
        return all(s.parent_id is None or s.parent_id in self.steps for s in self.steps.values())

    def is_near(self, start: float, end: float) -> bool:
        """Whether a span of those times may come between two of its own, in a file in order."""
        first, last = self.start - WHOLE_TRACE_SECONDS, self.end + WHOLE_TRACE_SECONDS
        return first <= start <= last or first <= end <= last


class _Recent:
    """A set that forgets its older half whenever it is full."""

    def __init__(self) -> None:
        self._new: set[int] = set()
        self._old: set[int] = set()

    def add(self, item: Hashable) -> None:
        if len(self._new) >= _REMEMBERED:
            self._old, self._new = self._new, set()
        self._new.add(hash(item))

    def __contains__(self, item: Hashable) -> bool:
        return hash(item) in self._new or hash(item) in self._old


class OpenTraces:
    def __init__(
        self, listener: Listener, most_bytes: float, clock: Callable[[], float] = monotonic
    ) -> None:
        """Past `most_bytes` of spans, the trace that has been quiet longest is closed."""
        self.closed = 0
        self.late = 0
        """How many traces got more spans after they had been closed."""
        self.most_bytes = most_bytes
        self._listener = listener
        self._clock = clock
        self._open: OrderedDict[str, _Trace] = OrderedDict()
        self._size = 0
        self._closed = _Recent()
        self._langchains = _Recent()
        self._last_times = (0.0, 0.0)
        self._is_in_order = True

    def add(self, span: Span) -> None:
        if (span.trace_id, span.id) in self._closed:
            return
        try:
            step = step_of(span)
        except Exception as error:
            self._listener.on_fault(error)
            return
        if (trace := self._open.get(span.trace_id)) is None:
            trace = self._open[span.trace_id] = _Trace()
            self.late += span.trace_id in self._closed
        self._open.move_to_end(span.trace_id)
        trace.touched = self._clock()
        trace.start, trace.end = min(trace.start, step.start), max(trace.end, step.end)
        if trace.steps and not trace.is_near(*self._last_times):
            self._is_in_order = False
        self._last_times = step.start, step.end
        if span.id not in trace.steps:
            trace.size += weight_of(span.size)
            self._size += weight_of(span.size)
        trace.steps[span.id] = step
        if isinstance(step, ModelStep) and step.is_langchains:
            self._langchains.add(_request_key(step, step.end))
        while self._size > self.most_bytes:
            self._close(next(iter(self._open)))

    def close_quiet(self, whole_seconds: float, other_seconds: float) -> None:
        """Close the traces that have had no span for so long."""
        now = self._clock()
        for trace_id, trace in [*self._open.items()]:
            if (quiet := now - trace.touched) < whole_seconds:
                return
            if quiet >= other_seconds or trace.is_whole:
                self._close(trace_id)

    def close_all(self) -> None:
        while self._open:
            self._close(next(iter(self._open)))

    def discard_unfinished(self, last: Span) -> int:
        """Forget and count the traces that may go on after `last`, in a file that is cut there.

        Any may, unless it is in the order of its traces, or roughly of its spans' starts or ends.
        """
        unfinished = [
            trace_id
            for trace_id, trace in self._open.items()
            if not (self._is_in_order and trace.is_whole) or trace.is_near(last.start, last.end)
        ]
        for trace_id in unfinished:
            self._size -= self._open.pop(trace_id).size
        return len(unfinished)

    def _close(self, trace_id: str) -> None:
        trace = self._open.pop(trace_id)
        self._size -= trace.size
        self.closed += 1
        self._closed.add(trace_id)
        for key, step in [*trace.steps.items()]:
            self._closed.add((trace_id, key))
            if isinstance(step, ModelStep) and self._repeats_langchains(step, trace):
                del trace.steps[key]
        try:
            found = read_trace(trace.steps)
        except Exception as error:
            self._listener.on_fault(error)
            return
        finally:
            for step in trace.steps.values():
                step.parent = None  # or cycles would keep the text until a full collection
        for each in found:
            if isinstance(each, Uncounted):
                self._listener.on_uncounted(each)
            else:
                self._listener.on_call(each)

    def _repeats_langchains(self, step: ModelStep, trace: _Trace) -> bool:
        """With an SDK and LangChain both traced, a request comes again, even in another trace."""
        if step.is_langchains or isinstance(trace.steps.get(step.parent_id or ""), ModelStep):
            return False
        ends = (step.end - CLOCK_SECONDS, step.end + 1)
        return any(_request_key(step, end) in self._langchains for end in ends)


def _request_key(step: ModelStep, end: float) -> Hashable:
    request = step.exchange.request
    question = request.messages[-1]["content"] if request.messages else step.id
    return step.service, request.model, question, int(end)
