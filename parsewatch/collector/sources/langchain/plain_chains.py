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
from parsewatch.collector.sources.langchain.call_stack import ambient_run_id, bare_parse_id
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
    """Each method hears a callback manager first, and gives False for an event that it leaves."""

    def __init__(self, events: Events) -> None:
        self._events, self._tracker, self._lock = events, events.tracker, events.tracker.lock
        self.is_on = True

    def start_chain(self, new: Started, args: Any, details: Any, caller: FrameType) -> bool:
        tracker, parent_id = self._tracker, new.parent_run_id
        with self._lock:
            if parent_id is None:
                is_invoked = caller.f_code.co_qualname in _INVOKING
                return is_invoked and self._hold_root(new, details, caller)
            chain: _Chain | None = tracker.held.get(getattr(parent_id, "int", parent_id))
            if chain is None or chain.step_key is not None or len(args) != 2:
                return False
            step, kind = caller.f_locals.get("self"), details.get("run_type")
            if kind == "prompt" and chain.last is None and step is chain.root.runnable.first:
                chain.rendering = start_rendering(step, args[1])
                chain.events.append((tracker.start_prompt, new.run_id, parent_id, chain.rendering))
            elif kind != "parser" or chain.last != "model" or step is not chain.root.runnable.last:
                return False
            elif type(step) is not StrOutputParser:
                # A step that reports no run of its own may have changed the text.
                if text_of(args[1]) != chain.model.attempt.response.text:
                    return False
                chain.parser = step
                chain.events.append((self._track_parser, new, step, args[1], details))
            chain.step_key, chain.last = getattr(new.run_id, "int", new.run_id), kind
            tracker.held[chain.step_key] = chain
            return True

    def start_model(self, runs: list[Started], args: Any, details: Any, caller: FrameType) -> bool:
        if len(runs) != 1 or len(args) != 2:
            return False
        tracker, new = self._tracker, runs[0]
        with self._lock:
            chain: _Chain | None = tracker.held.get(getattr(new.parent_run_id, "int", None))
            if chain is None or chain.step_key is not None or chain.model:
                return False
            run = self._events.model_run(new, args[0], args[1][0], details, caller)
            if (request := models.begin(run).request) and chain.rendering:
                request.take_rendering(chain.rendering, chain.output)
            chain.events.append((tracker.start, new.run_id, new.parent_run_id, run, None, None))
            chain.step_key, chain.last = getattr(new.run_id, "int", new.run_id), "model"
            tracker.held[chain.step_key], chain.model = chain, run
            return True

    def end(self, run_id: Any, output: Any, error: BaseException | None) -> bool:
        key, held = getattr(run_id, "int", run_id), self._tracker.held
        with self._lock:
            chain: _Chain | None = held.get(key)
            if chain is None:
                return False
            if key != chain.step_key:
                if self._finish(chain, error):
                    return True
            elif error is None or chain.last == "parser":
                del held[key]
                chain.step_key, chain.output, chain.error = None, output, error
                chain.events.append((self._tracker.end, run_id, output, error))
                if chain.last == "model":
                    models.note_result(chain.model, output)
                return True
            held.pass_on(chain)
            return False

    def release_claim(self, run_id: Any) -> None:
        with self._lock:
            chain = self._tracker.held.get(getattr(run_id, "int", run_id))
            if chain and chain.model:
                chain.model.claim.is_open = False
            else:
                self._tracker.release_claim(run_id)

    def _hold_root(self, new: Started, details: dict[str, Any], caller: FrameType) -> bool:
        sequence, held = caller.f_locals["self"], self._tracker.held
        if (
            not self.is_on
            or len(sequence.middle) > 1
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
        held[key] = _Chain(monotonic(), copy_context(), key, None, None, [event], root)
        return True

    def _track_root(self, run_id: Any, root: Run) -> None:
        line, root.classes = root.tree.caller, lineage(root.runnable)
        self._tracker.start(run_id, None, root, None, None)
        root.tree.caller = line

    def _track_parser(self, new: Started, parser: Any, inputs: Any, details: Any) -> None:
        name, options = details.get("name"), self._events.options
        run = ParserRun(name, new.tags, new.metadata, options, parser, lineage(parser), inputs)
        self._tracker.start(new.run_id, new.parent_run_id, run, None, None)

    def _finish(self, chain: _Chain, roots_error: BaseException | None) -> bool:
        """Whether the chain has proved plain, and its response is dealt with."""
        root, model, parser = chain.root, chain.model, chain.parser
        if model is None or chain.step_key is not None or roots_error is not chain.error:
            return False
        if roots_error is not None and is_interruption(roots_error):
            return False
        del self._tracker.held[chain.root_key]
        attempt, model.attempt = model.attempt, None
        model.parent, model.tree = root, root.tree
        model.is_open = root.is_open = False
        if parser is not None and (kind := kind_of(parser)) != PLAIN_TEXT:
            attempt.judgement = parser_judgement(attempt, parser, chain.output, roots_error, kind)
        if attempt.judgement:
            attempt.note_request()
            submit([attempt], model.options.recorder)
        else:
            self._tracker.leave_unjudged(attempt)
        return True
