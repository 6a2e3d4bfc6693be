"""Reads a file of traces into the warehouse."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.preparing import Preparer
from parsewatch.collector.sampling import Sampler
from parsewatch.collector.sources.traces.calls import Uncounted
from parsewatch.collector.sources.traces.open_traces import OpenTraces
from parsewatch.collector.sources.traces.spans import Span
from parsewatch.collector.writer import Writer
from parsewatch.plurals import counted
from parsewatch.privacy.hashing import hash_key
from parsewatch.records import Call
from parsewatch.settings import ParsewatchError
from parsewatch.transfer.file_kinds import SourceFile
from parsewatch.transfer.traces.counts import TraceCounts
from parsewatch.transfer.traces.exports import rows_within, sizes_in, span_of
from parsewatch.transfer.traces.faults import GZIP_ERRORS, BadSpan, Unreadable
from parsewatch.transfer.traces.otlp import (
    spans_in_frames,
    spans_in_json,
    spans_in_protobuf,
)
from parsewatch.transfer.traces.rows import rows_in
from parsewatch.transfer.traces.scattering import Passes
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.identity import known_ids

MOST_BYTES_HELD = 32 * 2**20
_CALLS_A_BATCH = 500
_CHARACTERS_A_BATCH = 8_000_000
_MOST_COMPLAINTS = 10
# The Collector may write its other signals to the same file.
_OTLP_KEYS = {"resourceSpans", "scopeSpans", "batches", "resourceMetrics", "resourceLogs"}


@dataclass
class ImportedTraces(TraceCounts):
    added: int = 0
    already_there: int = 0
    cut_traces: int = 0
    """Those that were left out, since they may go on beyond the file's damage."""

    @property
    def is_whole(self) -> bool:
        return not (self.bad_spans or self.split_traces)

    def summary(self) -> list[str]:
        line = f"Imported {counted(self.added, 'call')} from {counted(self.traces, 'trace')}"
        line += f"; {self.already_there:,} already there" * bool(self.already_there)
        lines = [f"{line}.", *self.remarks()]
        if self.cut_traces:
            lines.append(
                f"Left out: {counted(self.cut_traces, 'trace')} that may go on beyond the damage."
                " Import the whole file to add what is missing."
            )
        if self.traces and not (self.added or self.already_there or self.chat or self.unjudged):
            lines.append(
                "No span is a model's response in a known dialect, so nothing was checked."
            )
        return lines


class TraceImporter:
    def __init__(
        self,
        warehouse: Warehouse,
        complain: Callable[[str], None],
        app: str | None = None,
        store_text: bool = True,
    ) -> None:
        self._warehouse = warehouse
        self._complain = complain
        self._app = app
        self._result = ImportedTraces()
        self._writer = Writer(warehouse, self._refuse)
        sampler = Sampler()
        sampler.resume(self._writer.clean_calls())
        self._preparer = Preparer(hash_key(), sampler, store_text=store_text)
        self._batch: list[ObservedCall] = []
        self._characters = 0

    def run(self, file: IO[bytes], format_: str) -> ImportedTraces:
        """Keeps the calls of every span that can be read, but none of a trace that may be cut."""
        source = SourceFile(file)
        source.expect(format_)
        traces = OpenTraces(self, MOST_BYTES_HELD)
        # OTLP is written as spans end. A table may be sorted by anything.
        if format_ == "otlp" or not source.can_rewind:
            self._read(_spans(source, format_), traces, self._bad, lambda _: True)
        else:
            self._read_in_passes(source, format_, traces)
        self._write()
        self._warehouse.settle()
        self._result.traces, self._result.split_traces = traces.closed - traces.late, traces.late
        is_other_text = source.kind is None and source.opening[:1] not in ("", "{", "[")
        has_spans = traces.closed or self._result.cut_traces
        if not has_spans and (self._result.bad_spans or is_other_text):
            raise ParsewatchError(
                f"The file has no span in the format `{format_}`. A table needs its header, and"
                " JSON may have nothing around it."
            )
        return self._result

    def _read_in_passes(self, source: SourceFile, format_: str, traces: OpenTraces) -> None:
        with closing(Passes(_sizes(source), MOST_BYTES_HELD)) as passes:
            for number in reversed(range(passes.count)):
                traces.most_bytes = math.inf if number else MOST_BYTES_HELD
                complain = (lambda _: None) if number else self._bad
                self._read(_spans(source, format_), traces, complain, partial(passes.has, number))

    def _read(
        self,
        spans: Iterator[Span | BadSpan],
        traces: OpenTraces,
        complain: Callable[[str], None],
        takes_trace: Callable[[str], bool],
    ) -> None:
        """A stored call is never replaced, so one that may lack attempts must not be stored."""
        last, is_cut = None, False
        for span in spans:
            if isinstance(span, BadSpan):
                complain(span.cause)
                is_cut = span.may_be_cut
            else:
                last, is_cut = span, False
                if takes_trace(span.trace_id):
                    traces.add(span)
        if last and is_cut:
            self._result.cut_traces += traces.discard_unfinished(last)
        traces.close_all()

    def on_call(self, call: ObservedCall) -> None:
        call.app = self._app or call.app
        self._result.add_call(call)
        self._batch.append(call)
        self._characters += len(call.prompt or "") + len(call.attempts[-1].output)
        if len(self._batch) >= _CALLS_A_BATCH or self._characters >= _CHARACTERS_A_BATCH:
            self._write()

    def on_uncounted(self, response: Uncounted) -> None:
        self._result.add_uncounted(response)

    def on_fault(self, error: Exception) -> None:
        self._bad(f"a span's attributes have a form that is not known ({type(error).__name__})")

    def _write(self) -> None:
        batch, self._batch, self._characters = self._batch, [], 0
        bad_before, calls = self._result.bad_spans, []
        known = known_ids(self._warehouse, [call.id or "" for call in batch]) if batch else set()
        for call in batch:
            try:
                if call.id not in known:
                    known.add(call.id or "")
                    calls.append(self._preparer.prepare(call))
            except Exception as error:
                self.on_fault(error)
        added = self._writer.write(calls)
        self._result.added += added
        self._result.already_there += len(batch) - added - self._result.bad_spans + bad_before

    def _refuse(self, call: Call, reason: str, error: Exception | None) -> None:
        self._bad(f"trace {call.trace_id}: {reason}")

    def _bad(self, cause: str) -> None:
        self._result.bad_spans += 1
        if self._result.bad_spans <= _MOST_COMPLAINTS:
            self._complain(cause)


def _sizes(source: SourceFile) -> Iterator[tuple[str, int]]:
    with suppress(Unreadable, RecursionError, *GZIP_ERRORS):  # the next reading tells of it
        yield from sizes_in(source)


def _spans(source: SourceFile, format_: str) -> Iterator[Span | BadSpan]:
    try:
        for place, span in _placed_spans(source, format_):
            yield (
                span._replace(cause=f"{place}: {span.cause}") if isinstance(span, BadSpan) else span
            )
    except Unreadable as error:
        yield BadSpan(f"reading stopped, since {error}", may_be_cut=True)
    except GZIP_ERRORS as error:
        cause = f"reading stopped, since the gzip file is damaged or cut short ({error})"
        yield BadSpan(cause, may_be_cut=True)


def _placed_spans(source: SourceFile, format_: str) -> Iterator[tuple[str, Span | BadSpan]]:
    if source.is_protobuf:
        read = spans_in_protobuf if source.head.startswith(b"\n") else spans_in_frames
        yield from ((f"span {n}", span) for n, span in enumerate(read(source.content()), 1))
        return
    for place, row in rows_in(source):
        try:
            if isinstance(row, BadSpan):
                yield place, row
            elif format_ != "otlp":
                yield from ((place, span_of(each, format_)) for each in rows_within(row))
            elif isinstance(row, dict) and _OTLP_KEYS.isdisjoint(row):
                yield place, BadSpan("it has no `resourceSpans`")
            else:
                yield from ((place, span) for span in spans_in_json(row))
        except Unreadable as error:
            yield place, BadSpan(str(error))
        except RecursionError:
            yield place, BadSpan("it is nested too deeply")
