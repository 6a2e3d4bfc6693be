"""The table of open runs, which passes each event on to the rules that it concerns."""

import sys
from collections import deque
from threading import RLock
from time import monotonic
from typing import Any
from weakref import WeakValueDictionary

from parsewatch import forks
from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.langchain.call_stack import ambient_run_id, bare_parse_id, field
from parsewatch.collector.sources.langchain.calls import chain_name
from parsewatch.collector.sources.langchain.judges import (
    graphs,
    live_errors,
    models,
    parser_runs,
    steps,
    streams,
    tools,
)
from parsewatch.collector.sources.langchain.judges.unjudged import default_verdict
from parsewatch.collector.sources.langchain.open_calls import SETTLE_SECONDS, Ledger
from parsewatch.collector.sources.langchain.requests import Request, rendered_text, start_rendering
from parsewatch.collector.sources.langchain.runs import Response, Run, Tree
from parsewatch.libraries.exceptions import is_interruption
from parsewatch.libraries.langchain_messages import read_result, text_of

MAX_OPEN_RUNS = 10_000
_ABANDONED_KEPT = 32
_COMPOSITES = {"RunnableSequence", "RunnableParallel", "RunnableRetry", "RunnableWithFallbacks"}


class Tracker:
    """One for each warehouse. Its handlers share it, so a run that several see is counted once."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.reset()
        recorder.tend(self.tend)

    def __del__(self) -> None:
        self._ledger.close_all()  # its last handler has been dropped

    def reset(self) -> None:
        # Re-entrant, because collecting an abandoned stream ends its runs in whatever is running.
        self._lock = RLock()
        self._runs: dict[Any, Run] = {}
        self._ledger = Ledger()
        self._abandoned: deque[Tree] = deque()
        self._most_runs = MAX_OPEN_RUNS
        self._last_sweep = 0.0

    def start(self, run_id: Any, parent_id: Any, run: Run, detail: Any = None) -> None:
        """`detail` is a model's `Request`, or the id of the call that a tool answers."""
        run_id = getattr(run_id, "int", run_id)  # a UUID's hash is computed in Python each time
        with self._lock:
            known = self._runs.setdefault(run_id, run)
            if known is not run:
                if known.options.is_global:
                    known.options = run.options  # the handler that was passed by hand says more
                return
            run.reported_parent_id = getattr(parent_id, "int", parent_id)
            self._attach(run)
            if error := sys.exc_info()[1]:
                live_errors.on_start(self._ledger, run, error)
            if run.kind == "prompt":
                if run.runnable is not None:
                    run.rendering = start_rendering(run.runnable, run.inputs)
            elif run.kind == "model":
                self._start_model(run, detail)
            elif run.kind == "parser":
                parser_runs.on_start(self._ledger, run)
            elif run.kind == "tool":
                tools.on_start(self._ledger, run, detail)
            if len(self._runs) > self._most_runs:
                self._evict()

    def start_bare(self, run_id: object, run: Run) -> None:
        parent_id = ambient_run_id()
        if parent := self._runs.get(parent_id):
            run.metadata = parent.metadata
        run.is_bare = True
        self.start(run_id, parent_id, run)

    def end(
        self, run_id: Any, output: Any, error: BaseException | None = None, inputs: Any = None
    ) -> None:
        """`inputs` are those of a streamed run, which has none at its start."""
        run_id = getattr(run_id, "int", run_id)
        if inputs is not None and error is None and self.is_parsing(run_id):
            # Outside the lock, as this runs the user's validators.
            output, error = streams.final_parse(self._runs[run_id].runnable, inputs, output)
        with self._lock:
            run = self._runs.pop(run_id, None)
            if run is None:
                return
            is_interrupted = error is not None and is_interruption(error)
            try:
                if not is_interrupted:
                    self._judge(run, output, error, inputs)
            finally:
                self._finish(run)
                was_cut_short = is_interrupted or inputs is not None
                if was_cut_short and run.parent is None and run.tree.open_runs:
                    self._abandon(run.tree)

    def is_parsing(self, run_id: Any) -> bool:
        run = self._runs.get(run_id)
        return run is not None and run.kind == "parser"

    def chain_name(self, run_id: Any) -> str | None:
        """The name under which calls beneath an open run are recorded, if the user gave one."""
        run = self._runs.get(run_id.int)
        return chain_name(run) if run else None

    def tend(self, is_exiting: bool) -> None:
        with self._lock:
            if is_exiting:
                self._ledger.close_all()
            elif monotonic() - self._last_sweep > SETTLE_SECONDS / 2:
                self._last_sweep = monotonic()
                self._ledger.sweep(hurried=False)

    def close_finished(self) -> None:
        with self._lock:
            self._ledger.sweep(hurried=True)

    def _attach(self, run: Run) -> None:
        reported = parent = self._runs.get(run.reported_parent_id)
        if reported is None or reported.has_stand_ins:
            parent = self._stand_in(run) or reported
        if parent:
            run.parent, run.tree, parent.is_busy = parent, parent.tree, True
        else:
            run.tree = Tree()
        if reported and (run.is_bare or "RunnableWithFallbacks" in run.classes):
            reported.has_stand_ins = True
        run.tree.open_runs += 1

    def _stand_in(self, run: Run) -> Run | None:
        """Fallbacks and bare parsers are not the reported parent of the runs that they start."""
        ambient = self._runs.get(ambient_run_id())
        for outer in (ambient, self._runs.get(bare_parse_id.get())):
            if outer and outer is not run and outer.reported_parent_id == run.reported_parent_id:
                return outer
        return ambient if run.reported_parent_id is None else None

    def _start_model(self, run: Run, request: Request) -> None:
        if "langgraph_node" in run.metadata:
            graphs.on_model_start(self._ledger, run)
        outer = run.parent
        while outer and not request.rendering:
            if outer.rendering and request.was_made_by(outer.rendering):
                request.rendering = outer.rendering
            outer = outer.parent
        if not request.rendering and run.parent and "LLMChain" in run.parent.classes:
            template = field(run.parent.runnable, "prompt")  # it is filled in without a run
            request.rendering = template and start_rendering(template, run.parent.inputs)
        run.subject = Response(run, run, request, run.options.clock(), monotonic())
        self._ledger.open(run.subject)

    def _judge(self, run: Run, output: Any, error: BaseException | None, inputs: Any) -> None:
        ledger = self._ledger
        if run.kind == "prompt":
            if run.rendering and run.parent and error is None:
                run.rendering.text = rendered_text(output)
                run.parent.rendering = run.rendering
        elif run.kind == "model":
            self._end_model(run, output, error)
        elif run.kind == "parser":
            parser_runs.on_end(ledger, run, output, error, inputs)
        elif run.kind == "tool":
            tools.on_end(ledger, run, output, error)
        elif run.repairer is not None:
            live_errors.on_repair_end(ledger, run)
        elif run.tree.responses and run.classes.isdisjoint(_COMPOSITES):
            run.inputs = run.inputs if inputs is None else inputs
            self._end_step(run, output, error)

    def _end_model(self, run: Run, result: Any, error: BaseException | None) -> None:
        response = run.subject
        if response is None or response.request is None:
            return
        response.latency_ms = (run.options.clock() - response.time) * 1000
        self._ledger.arrive(response)
        if error is None:
            response.reply = read_result(result)
            # OpenAI's structured output starts no parser for a refusal.
            if response.reply.finish_reason == "refusal" and (verdict := default_verdict(response)):
                self._ledger.judge(response, verdict)
        else:
            failure = models.failure_verdict(response, response.request, error, result)
            self._ledger.judge(response, failure)

    def _end_step(self, run: Run, output: Any, error: BaseException | None) -> None:
        if "Chain" in run.classes:
            parser_runs.on_legacy_chain_end(self._ledger, run, error)
        elif error is not None:
            steps.on_error(self._ledger, run, error)
        elif run.is_graph_node:
            graphs.on_node_end(self._ledger, run, output)
        else:
            steps.on_end(self._ledger, run, output)

    def _finish(self, run: Run) -> None:
        run.is_open = False
        run.tree.open_runs -= 1
        # Responses keep their runs, so an ended run lets go of all that is the host's.
        run.latest = run.subject = run.inputs = run.rendering = run.handling = None
        if run.parent is None or not run.tree.open_runs:
            self._ledger.end_root(run)

    def _abandon(self, tree: Tree) -> None:
        """A stream that is cancelled or let go ends its inner runs a moment later, or never."""
        self._abandoned.append(tree)
        if len(self._abandoned) >= 2 * _ABANDONED_KEPT:
            oldest = {self._abandoned.popleft() for _ in range(_ABANDONED_KEPT)}
            for run_id, run in [*self._runs.items()]:
                if run.tree in oldest and run.is_open:
                    del self._runs[run_id]
                    self._finish(run)

    def _evict(self) -> None:
        """Forget the oldest runs that may have been abandoned, as if they had ended."""
        idle = []
        for run_id, run in [*self._runs.items()]:
            if not run.is_busy and not _will_end(run):
                idle.append(run_id)
            run.is_busy = False
        for run_id in idle[: -MAX_OPEN_RUNS // 4]:
            if evicted := self._runs.pop(run_id, None):
                if evicted.kind == "model" and evicted.parent and evicted.parent.is_open:
                    self._recorder.drop("too many runs were open at once")
                self._finish(evicted)
        self._most_runs = max(MAX_OPEN_RUNS, len(self._runs) * 5 // 4)


def _will_end(run: Run) -> bool:
    """LangChain ends each run that is not streamed. `batch` keeps one open for every input."""
    if run.kind == "model":
        step_of = run.parent if run.parent and run.parent.is_open else None
        return step_of is not None and "RunnableSequence" in step_of.classes and _will_end(step_of)
    is_streamed = type(run.inputs) is dict and run.inputs.keys() == {"input"}
    return "Runnable" in run.classes and not (is_streamed and text_of(run.inputs["input"]) == "")


_trackers: WeakValueDictionary[str, Tracker] = WeakValueDictionary()


def tracker_for(recorder: Recorder) -> Tracker:
    return _trackers.get(recorder.url) or _trackers.setdefault(recorder.url, Tracker(recorder))


def _forget_parents_runs() -> None:
    for tracker in _trackers.values():
        tracker.reset()


forks.in_child.insert(0, _forget_parents_runs)  # before the threads that close calls start again
