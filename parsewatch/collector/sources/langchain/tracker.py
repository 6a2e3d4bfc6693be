"""Passes each of LangChain's events on to the rules that it concerns."""

import sys
from time import monotonic
from types import FrameType
from typing import Any
from weakref import WeakValueDictionary

from parsewatch import forks
from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.callers import calling_line
from parsewatch.collector.sources.langchain.call_stack import ambient_run_id
from parsewatch.collector.sources.langchain.calls import chain_name
from parsewatch.collector.sources.langchain.held import HeldTrees
from parsewatch.collector.sources.langchain.judges import (
    graphs,
    live_errors,
    models,
    parser_runs,
    steps,
    streams,
    tools,
)
from parsewatch.collector.sources.langchain.open_calls import SETTLE_SECONDS, OpenCalls
from parsewatch.collector.sources.langchain.requests import Rendering, rendered_text
from parsewatch.collector.sources.langchain.run_table import RunTable
from parsewatch.collector.sources.langchain.runs import (
    BareParse,
    ModelRun,
    OpenAttempt,
    ParserRun,
    Run,
    ToolRun,
)
from parsewatch.libraries.exceptions import is_interruption

_COMPOSITES = {"RunnableSequence", "RunnableParallel", "RunnableRetry", "RunnableWithFallbacks"}
_LONGEST_HOLD_SECONDS = 120  # the run table can tell whether an older tree has been abandoned


class Tracker:
    """The handlers of one destination share a tracker, so a run that several see counts once."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.lock = recorder.lock
        self.reset()
        recorder.tend(self.tend)

    def __del__(self) -> None:
        self._open_calls.close_all()  # its last handler has been dropped

    def reset(self) -> None:
        self._open_calls = OpenCalls()
        self._runs = RunTable(self._open_calls.end_root)
        self.held = HeldTrees()
        self._last_sweep = 0.0

    def start(
        self,
        run_id: Any,
        parent_id: Any,
        run: Run,
        caller: FrameType | None,
        live_error: BaseException | None,
    ) -> None:
        """`live_error` is the exception that is being handled as the run starts."""
        runs, kind = self._runs, type(run)
        with self.lock:
            if self.held:
                self.held.pass_on_around(parent_id)
            known = runs.add(run_id, parent_id, run)
            if known is not run:
                if known.options.is_global and not run.options.is_global:
                    known.options = run.options  # the handler that was passed by hand says more
                return
            if live_error is not None:
                live_errors.on_start(self._open_calls, run, live_error)
            if kind is Run:
                if run.parent is None:
                    run.tree.caller = calling_line(caller)
            elif isinstance(run, ModelRun):
                models.on_start(self._open_calls, run, caller)
            elif isinstance(run, ParserRun):
                if run.runnable is None:
                    _count_unseen_frame(run)
                parser_runs.on_start(self._open_calls, run)
            elif isinstance(run, ToolRun):
                tools.on_start(self._open_calls, run)
            if len(runs) > runs.sweep_at and (lost := runs.make_room()):
                self._recorder.drop("too many runs were open at once", count=lost)

    def start_prompt(self, run_id: Any, parent_id: Any, rendering: Rendering | None) -> None:
        if self.held:
            with self.lock:
                self.held.pass_on_around(parent_id)
        if parent := self._runs.get(getattr(parent_id, "int", parent_id)):
            if rendering is None:
                _count_unseen_frame(parent)
            else:
                self._runs.prompts[getattr(run_id, "int", run_id)] = parent, rendering

    def start_bare(self, run_id: object, run: BareParse) -> None:
        parent_id = ambient_run_id()
        with self.lock:
            self.held.pass_on_around(parent_id)
        if parent := self._runs.get(parent_id):
            run.metadata = parent.metadata
        self.start(run_id, parent_id, run, None, sys.exception())

    def end(
        self, run_id: Any, output: Any, error: BaseException | None = None, inputs: Any = None
    ) -> None:
        """`inputs` are those of a streamed run, which has none at its start."""
        key = getattr(run_id, "int", run_id)
        run = self._runs.get(key)
        if run is None:
            if (prompt := self._runs.prompts.pop(key, None)) and error is None:
                parent, rendering = prompt
                rendering.text, parent.rendering = rendered_text(output), rendering
            return
        if inputs is not None and error is None and type(run) is ParserRun:
            # Outside the lock, as this may run the user's validators.
            output, error = streams.final_parse(run.runnable, inputs, output)
        with self.lock:
            if self._runs.pop(key, None):
                try:
                    if error is None or not is_interruption(error):
                        self._judge(run, output, error, inputs)
                finally:
                    self._runs.finish(run)

    def leave_unjudged(self, attempt: OpenAttempt) -> None:
        self._open_calls.take_unjudged(attempt)

    def release_claim(self, run_id: Any) -> None:
        """Once a model is streaming, any further request is that of the stream's reader."""
        run = self._runs.get(getattr(run_id, "int", run_id))
        if type(run) is ModelRun and run.claim:
            run.claim.is_open = False

    def is_open(self, run_id: Any) -> bool:
        key = getattr(run_id, "int", run_id)
        return key in self._runs or key in self.held

    def has_watched_runs(self) -> bool:
        with self.lock:
            self._runs.sweep()
            return bool(self._watched_runs())

    def forget_watched_runs(self) -> None:
        """For when `watch` will hear no more of them. A bare parse tells of its own end."""
        with self.lock:
            runs = self._runs
            runs.forget(
                [key for key in self._watched_runs() if type(runs.get(key)) is not BareParse]
            )

    def _watched_runs(self) -> list[Any]:
        self.held.pass_on_older_than(0)
        return [key for key, run in [*self._runs.items()] if run.options.is_global]

    def is_parsing(self, run_id: Any) -> bool:
        if held := self.held.get(run_id):
            return bool(held.last == "parser" and held.step_key == run_id)
        return isinstance(self._runs.get(run_id), ParserRun)

    def chain_name(self, run_id: Any) -> str | None:
        run = self._runs.get(run_id.int)
        return chain_name(run) if run else None

    def tend(self, is_exiting: bool) -> None:
        with self.lock:
            self.held.pass_on_older_than(0 if is_exiting else _LONGEST_HOLD_SECONDS)
            if is_exiting:
                self._open_calls.close_all()
            elif monotonic() - self._last_sweep > SETTLE_SECONDS / 2:
                self._last_sweep = monotonic()
                self._runs.sweep()
                self._open_calls.sweep(hurried=False)

    def close_finished(self) -> None:
        with self.lock:
            self._open_calls.sweep(hurried=True)

    def _judge(self, run: Run, output: Any, error: BaseException | None, inputs: Any) -> None:
        open_calls = self._open_calls
        if isinstance(run, ModelRun):
            models.on_end(open_calls, run, output, error)
        elif isinstance(run, ParserRun):
            parser_runs.on_end(open_calls, run, output, error, inputs)
        elif isinstance(run, ToolRun):
            tools.on_end(open_calls, run, output, error)
        elif run.handling and run.handling.parser is not None:
            live_errors.on_repair_end(open_calls, run, run.handling.parser)
        elif run.tree.attempts and run.classes.isdisjoint(_COMPOSITES):
            run.inputs = run.inputs if inputs is None else inputs
            self._end_step(run, output, error)

    def _end_step(self, run: Run, output: Any, error: BaseException | None) -> None:
        if "Chain" in run.classes:
            parser_runs.on_legacy_chain_end(self._open_calls, run, error)
        elif error is not None:
            steps.on_error(self._open_calls, run, error)
        elif run.is_graph_node:
            graphs.on_node_end(self._open_calls, run, output)
        else:
            steps.on_end(self._open_calls, run, output)


def _count_unseen_frame(run: Run) -> None:
    run.options.recorder.tally("frame", run.tree.caller or "")


_trackers: WeakValueDictionary[str, Tracker] = WeakValueDictionary()


def tracker_for(recorder: Recorder) -> Tracker:
    return _trackers.get(recorder.destination) or _trackers.setdefault(
        recorder.destination, Tracker(recorder)
    )


def _forget_parents_runs() -> None:
    for tracker in _trackers.values():
        tracker.reset()


forks.in_child.insert(0, _forget_parents_runs)  # before the threads that close calls start again
