"""The commonest chain, `prompt | model | parser` invoked as a root, needs no tracking.

It has one attempt, which nothing can retry or overrule. So its events are held back for as long as
they follow that pattern. If they do to the end, the call is made from them at once.
"""

from contextvars import copy_context
from time import monotonic
from types import FrameType
from typing import Any

from parsewatch.collector.sources.callers import calling_line
from parsewatch.collector.sources.langchain.call_stack import (
    ambient_run_id,
    bare_parse_id,
    runnable_in,
)
from parsewatch.collector.sources.langchain.calls import submit
from parsewatch.collector.sources.langchain.events import Events, Started
from parsewatch.collector.sources.langchain.held import HeldTree
from parsewatch.collector.sources.langchain.judges import models
from parsewatch.collector.sources.langchain.judges.parser_runs import parser_judgement
from parsewatch.collector.sources.langchain.requests import Rendering, start_rendering
from parsewatch.collector.sources.langchain.runs import Run, Tree
from parsewatch.libraries.exceptions import is_interruption
from parsewatch.libraries.introspection import lineage
from parsewatch.libraries.langchain_messages import text_of
from parsewatch.libraries.langchain_parsers import PLAIN_TEXT, kind_of

MOST_HELD_RUNS = 40_000
_INVOKING = ("RunnableSequence.invoke", "RunnableSequence.ainvoke")
_LAST_STEPS = frozenset(["BaseLLMOutputParser", "BaseLanguageModel"])
_NEXT: dict[str, dict[str | None, str]] = {
    "root": {"prompt": "in prompt", "model": "in model"},
    "in prompt": {"end": "after prompt"},
    "after prompt": {"model": "in model"},
    "in model": {"end": "after model"},
    "after model": {"parser": "in parser"},
    "in parser": {"end": "after parser", "error": "after parser"},
    "after parser": {},
}
"""For each stage of a plain chain, the events that may come next and the stages they lead to."""


class _Chain(HeldTree):
    root: Run
    caller: FrameType
    rendering: Rendering | None = None
    model: Any = None
    parser: Any = None
    parsed: tuple[Any, BaseException | None] = (None, None)


class PlainChains:
    """Stands before `events`, to which it leaves all that is not plain."""

    def __init__(self, events: Events) -> None:
        self._events, self._tracker, self._lock = events, events.tracker, events.tracker.lock
        # No error was being handled when a held run started.
        self._late = Events(events.tracker, events.options, events.fail, live_error=lambda: None)
        self.start_tool = events.start_tool

    def start_chain(
        self, new: Started, _: Any, inputs: Any, details: dict[str, Any], caller: FrameType
    ) -> None:
        event = self._late.start_chain, new, None, inputs, details, caller
        with self._lock:
            if new.parent_run_id is None:
                if caller.f_code.co_qualname in _INVOKING and self._hold_root(new, details, event):
                    return
            elif self._tracker.held and (chain := self._hold_step(new, details.get("run_type"))):
                self._note_step(chain, new, inputs, event)
                return
        self._events.start_chain(new, None, inputs, details, caller)

    def start_model(
        self, new: Started, serialized: Any, prompt: Any, details: dict[str, Any], caller: FrameType
    ) -> None:
        with self._lock:
            if self._tracker.held and (chain := self._hold_step(new, "model")):
                chain.model = run = self._events.model_run(new, serialized, prompt, details, caller)
                models.begin(run)
                start = self._tracker.start
                chain.events.append((start, new.run_id, new.parent_run_id, run, None, None))
                return
        self._events.start_model(new, serialized, prompt, details, caller)

    def end(self, run_id: Any, output: Any, error: BaseException | None, inputs: Any) -> None:
        held, key = self._tracker.held, getattr(run_id, "int", run_id)
        with self._lock:
            if chain := held.get(key):
                if key == chain.keys[0]:
                    if self._finish(chain, error):
                        return
                elif stage := _NEXT[chain.stage].get("end" if error is None else "error"):
                    chain.stage, chain.parsed = stage, (output, error)
                    chain.events.append((self._tracker.end, run_id, output, error))
                    if stage == "after model":
                        models.note_result(chain.model, output)
                    return
                held.pass_on(chain)
        self._tracker.end(run_id, output, error, inputs)

    def _hold_root(self, new: Started, details: dict[str, Any], event: Any) -> bool:
        name, caller, held = details.get("name"), event[-1], self._tracker.held
        sequence, classes = runnable_in(caller, name)
        if (
            len(sequence.middle) > 1
            or _LAST_STEPS.isdisjoint(lineage(sequence.last))
            or len(held) > MOST_HELD_RUNS
            or self._tracker.is_open(new.run_id)  # a handler that was passed by hand has seen it
            or self._events.live_error() is not None
            or ambient_run_id() is not None
            or bare_parse_id.get() is not None
        ):
            return False
        key = getattr(new.run_id, "int", new.run_id)
        root = Run(name, new.tags, new.metadata, self._events.options, sequence, classes)
        held[key] = _Chain(monotonic(), copy_context(), [key], [event], "root", root, caller)
        return True

    def _hold_step(self, new: Started, kind: str | None) -> _Chain | None:
        """The chain of which this is the next plain step. The tracker passes on any other."""
        held = self._tracker.held
        chain: _Chain | None = held.get(getattr(new.parent_run_id, "int", None))
        if chain is None or (stage := _NEXT[chain.stage].get(kind)) is None:
            return None
        key = getattr(new.run_id, "int", new.run_id)
        held[key], chain.stage = chain, stage
        chain.keys.append(key)
        return chain

    def _note_step(self, chain: _Chain, new: Started, inputs: Any, event: Any) -> None:
        runnable = runnable_in(event[-1], None)[0]
        if runnable is not None and chain.stage == "in prompt":
            chain.rendering = start_rendering(runnable, inputs)
            start = self._tracker.start_prompt
            chain.events.append((start, new.run_id, new.parent_run_id, chain.rendering))
            return
        chain.parser = runnable
        chain.events.append(event)
        # A step that reports no run of its own may have changed the text.
        if runnable is None or text_of(inputs) != chain.model.attempt.response.text:
            self._tracker.held.pass_on(chain)

    def _finish(self, chain: _Chain, roots_error: BaseException | None) -> bool:
        """Whether the chain has proved plain, and its response is dealt with."""
        (output, error), root, model = chain.parsed, chain.root, chain.model
        if chain.stage not in ("after model", "after parser") or roots_error is not error:
            return False
        if error is not None and is_interruption(error):
            return False
        attempt = model.attempt
        if chain.parser is not None and kind_of(chain.parser) != PLAIN_TEXT:
            attempt.judgement = parser_judgement(attempt, chain.parser, output, error)
        for key in chain.keys:
            del self._tracker.held[key]
        model.parent, model.attempt, model.is_open, root.is_open = root, None, False, False
        model.tree = root.tree = Tree(trace_id=chain.keys[0])
        attempt.request.rendering = chain.rendering
        if attempt.judgement:
            attempt.note_request()
            submit([attempt], model.options.recorder)
        else:
            root.tree.caller = calling_line(chain.caller)
            self._tracker.leave_unjudged(attempt, root)
        return True
