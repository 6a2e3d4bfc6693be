"""The commonest chain, `prompt | model | parser` invoked as a root, needs no tracking.

It has one attempt, which nothing can retry or overrule. So its events are held back for as long as
they follow that pattern. If they do to the end, the call is made from them at once.
"""

import sys
from contextvars import copy_context
from time import monotonic
from types import FrameType
from typing import Any

from langchain_core.output_parsers import StrOutputParser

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
from parsewatch.collector.sources.langchain.runs import ParserRun, Run, Tree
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
    rendering: Rendering | None = None
    model: Any = None
    parser: Any = None
    """None for one that only takes the text."""
    output: Any = None
    error: BaseException | None = None
    """`output` and `error` are those of the last step that has ended."""


class PlainChains:
    """Stands before `events`, to which it leaves all that is not plain."""

    def __init__(self, events: Events) -> None:
        self._events, self._tracker, self._lock = events, events.tracker, events.tracker.lock
        self.start_tool = events.start_tool

    def start_chain(
        self, new: Started, _: Any, inputs: Any, details: dict[str, Any], caller: FrameType
    ) -> None:
        with self._lock:
            if new.parent_run_id is None:
                if caller.f_code.co_qualname in _INVOKING and self._hold_root(new, details, caller):
                    return
            elif self._tracker.held and (chain := self._hold_step(new, details.get("run_type"))):
                if self._note_step(chain, new, inputs, details, caller):
                    return
                self._tracker.held.pass_on(chain)
        self._events.start_chain(new, None, inputs, details, caller)

    def start_model(
        self, new: Started, serialized: Any, prompt: Any, details: dict[str, Any], caller: FrameType
    ) -> None:
        with self._lock:
            if self._tracker.held and (chain := self._hold_step(new, "model")):
                try:
                    run = self._events.model_run(new, serialized, prompt, details, caller)
                    request = models.begin(run).request
                except Exception:
                    self._tracker.held.pass_on(chain)
                    raise
                chain.model, start = run, self._tracker.start
                chain.events.append((start, new.run_id, new.parent_run_id, run, None, None))
                if request and chain.rendering:
                    request.take_rendering(chain.rendering, chain.output)
                return
        self._events.start_model(new, serialized, prompt, details, caller)

    def release_claim(self, run_id: Any) -> None:
        with self._lock:
            chain = self._tracker.held.get(getattr(run_id, "int", run_id))
            if chain and chain.model:
                chain.model.claim.is_open = False
            else:
                self._tracker.release_claim(run_id)

    def end(self, run_id: Any, output: Any, error: BaseException | None, inputs: Any) -> None:
        key = getattr(run_id, "int", run_id)
        with self._lock:
            if chain := self._tracker.held.get(key):
                if key == chain.keys[0]:
                    if self._finish(chain, error):
                        return
                elif stage := _NEXT[chain.stage].get("end" if error is None else "error"):
                    chain.stage, chain.output, chain.error = stage, output, error
                    chain.events.append((self._tracker.end, run_id, output, error))
                    if stage == "after model":
                        models.note_result(chain.model, output)
                    return
                self._tracker.held.pass_on(chain)
        self._tracker.end(run_id, output, error, inputs)

    def _hold_root(self, new: Started, details: dict[str, Any], caller: FrameType) -> bool:
        sequence, held = caller.f_locals["self"], self._tracker.held
        if (
            len(sequence.middle) > 1
            or _LAST_STEPS.isdisjoint(lineage(sequence.last))
            or len(held) > MOST_HELD_RUNS
            or self._tracker.is_open(new.run_id)  # a handler that was passed by hand has seen it
            or sys.exception() is not None
            or ambient_run_id() is not None
            or bare_parse_id.get() is not None
        ):
            return False
        key = getattr(new.run_id, "int", new.run_id)
        root = Run(details.get("name"), new.tags, new.metadata, self._events.options, sequence)
        # Now, as a coroutine that is waiting for one of its steps has no callers on any stack.
        root.tree = Tree(is_open=False, trace_id=key, caller=calling_line(caller.f_back or caller))
        event = self._track_root, new.run_id, root
        held[key] = _Chain(monotonic(), copy_context(), [key], [event], "root", root)
        return True

    def _track_root(self, run_id: Any, root: Run) -> None:
        line, root.classes = root.tree.caller, lineage(root.runnable)
        self._tracker.start(run_id, None, root, None, None)
        root.tree.caller = line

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

    def _note_step(
        self, chain: _Chain, new: Started, inputs: Any, details: dict[str, Any], caller: FrameType
    ) -> bool:
        """Whether the prompt or the parser that is starting leaves the chain plain."""
        step, classes = runnable_in(caller, None)
        if type(step) is StrOutputParser:
            return True
        if step is None:
            return False
        if chain.stage == "in prompt":
            chain.rendering = start_rendering(step, inputs)
            start = self._tracker.start_prompt
            chain.events.append((start, new.run_id, new.parent_run_id, chain.rendering))
            return True
        # A step that reports no run of its own may have changed the text.
        if chain.stage != "in parser" or text_of(inputs) != chain.model.attempt.response.text:
            return False
        chain.parser, options = step, self._events.options
        run = ParserRun(details.get("name"), new.tags, new.metadata, options, step, classes, inputs)
        chain.events.append((self._tracker.start, new.run_id, new.parent_run_id, run, None, None))
        return True

    def _finish(self, chain: _Chain, roots_error: BaseException | None) -> bool:
        """Whether the chain has proved plain, and its response is dealt with."""
        if chain.stage not in ("after model", "after parser") or roots_error is not chain.error:
            return False
        if roots_error is not None and is_interruption(roots_error):
            return False
        held, root, model, parser = self._tracker.held, chain.root, chain.model, chain.parser
        for key in chain.keys:
            del held[key]
        attempt, model.attempt = model.attempt, None
        model.parent, model.tree = root, root.tree
        model.is_open = root.is_open = False
        if parser is not None and (kind := kind_of(parser)) != PLAIN_TEXT:
            attempt.judgement = parser_judgement(attempt, parser, chain.output, roots_error, kind)
        if attempt.judgement:
            attempt.note_request()
            attempt.request.messages = []  # the queue need not hold them, or their images
            submit([attempt], model.options.recorder)
        else:
            self._tracker.leave_unjudged(attempt)
        return True
