"""Hears of every run from LangChain's callback managers, without being one of their handlers.

Passing an event to a handler costs LangChain more than parsewatch spends on it, and it does so for
each token. The managers' own methods are told all that a handler is.
"""

from collections.abc import Callable
from functools import wraps
from sys import _getframe
from types import FrameType
from typing import Any

from langchain_core.callbacks import manager as langchain

from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.langchain.events import Events
from parsewatch.collector.sources.langchain.plain_chains import PlainChains
from parsewatch.collector.sources.patches import put_back, shed_undone

_STARTS = {
    "on_chain_start": ("inputs", "start_chain"),
    "on_chat_model_start": ("messages", "start_model"),
    "on_llm_start": ("prompts", "start_model"),
    "on_tool_start": ("input_str", "start_tool"),
}
"""Each method, the name of what it is given after `serialized`, and how that is noted."""
_ENDS = {
    "ForChainRun": ("on_chain_end", "outputs", "on_chain_error"),
    "ForLLMRun": ("on_llm_end", "response", "on_llm_error"),
    "ForToolRun": ("on_tool_end", "output", "on_tool_error"),
}

Listener = Callable[[Any, tuple[Any, ...], dict[str, Any], FrameType], None]
"""It is given a run's manager, the method's arguments and keywords, and the frame that called."""

_leaving: list["Managers"] = []
"""The patch of an earlier watch, while it sees the calls that were under way to their end."""


class Managers:
    """The patch, from `install` until `remove` and the end of the runs that it has seen start."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._plain = PlainChains(events)
        self.wrappers: dict[tuple[type, str], Any] = {}

    def install(self) -> None:
        """It takes the place of a patch that is leaving, so that no event falls between the two."""
        with Recorder.lock:
            self._wrap_all()
            for earlier in [*_leaving]:
                earlier._leave()
                if earlier._events.tracker is not self._events.tracker:
                    earlier._events.tracker.forget_watched_runs()

    def remove(self) -> None:
        self._events.options.recorder.tend(self._leave_if_done)
        with Recorder.lock:
            _leaving.append(self)  # first, so that a run that is under way is never turned away
            self._plain.is_on = False
            self._leave_if_done()

    def _leave_if_done(self, _: bool = False) -> None:
        with Recorder.lock:
            if self in _leaving and not self._events.tracker.has_watched_runs():
                self._leave()

    def _leave(self) -> None:
        _leaving.remove(self)
        for (cls, name), wrapper in self.wrappers.items():
            put_back(cls, name, wrapper, wrapper.__wrapped__)

    def _is_under_way(self, started: Any) -> bool:
        """Whether a run that starts after `remove` is part of one that started before."""
        runs = started if type(started) is list else [started]
        is_open = self._events.tracker.is_open
        with Recorder.lock:  # a held run is nowhere while it is being passed on
            return self in _leaving and any(is_open(run.parent_run_id) for run in runs)

    def _wrap_all(self) -> None:
        release_claim = self._plain.release_claim
        for prefix in ("CallbackManager", "AsyncCallbackManager"):
            for name, (given, start) in _STARTS.items():
                self._wrap(prefix, name, _after, self._start_listener(given, start))
            for kind, (end, given, error) in _ENDS.items():
                self._wrap(prefix + kind, end, _before, self._end_listener(given))
                self._wrap(prefix + kind, error, _before, self._end_listener("error"))
            self._wrap(prefix + "ForLLMRun", "on_llm_new_token", _before_first, release_claim)

    def _wrap(self, class_name: str, name: str, wrap: Any, listener: Callable[..., None]) -> None:
        cls = getattr(langchain, class_name)
        shed_undone(cls, name)
        method = getattr(cls, name)
        if any(method is earlier.wrappers.get((cls, name)) for earlier in _leaving):
            method = method.__wrapped__
        call, acall = wrap(method, listener)
        # Not by the method itself: another library may have wrapped it in a plain function.
        wrapper = wraps(method)(acall if class_name.startswith("Async") else call)
        setattr(cls, name, wrapper)
        self.wrappers[cls, name] = wrapper

    def _start_listener(self, given_as: str, name: str) -> Listener:
        events, plain = self._events, self._plain
        hold, start = getattr(plain, name, None), getattr(events, name)

        def on_start(started: Any, args: Any, details: dict[str, Any], caller: FrameType) -> None:
            try:
                if not plain.is_on and not self._is_under_way(started):
                    return
                if hold and hold(started, args, details, caller):
                    return
                if len(args) != 2:  # LangChain itself gives just these two by position
                    args = [*args, *map(details.get, ("serialized", given_as)[len(args) :])][:2]
                serialized, given = args
                if type(started) is list:  # a model gets a run for each of its prompts
                    for each, prompt in zip(started, given):  # noqa: B905
                        start(each, serialized, prompt, details, caller)
                else:
                    start(started, serialized, given, details, caller)
            except Exception as error:
                events.fail(error)

        return on_start

    def _end_listener(self, given_as: str) -> Listener:
        events, hold, end = self._events, self._plain.end, self._events.tracker.end

        def on_end(run: Any, args: Any, details: dict[str, Any], caller: FrameType) -> None:
            try:
                given = args[0] if args else details[given_as]
                if given_as == "error":
                    if not hold(run.run_id, None, given):
                        end(run.run_id, details.get("response"), given, details.get("inputs"))
                # A node's `TracePolicy` first shows tracers what it has made of the output.
                elif not hold(run.run_id, given, None) and (
                    "langgraph_node" not in run.metadata
                    or caller.f_locals.get("tracers") is not run
                ):
                    end(run.run_id, given, None, details.get("inputs"))
            except Exception as error:
                events.fail(error)

        return on_end


def _after(method: Any, listener: Listener) -> tuple[Any, Any]:
    def call(manager: Any, /, *args: Any, **details: Any) -> Any:
        started = method(manager, *args, **details)
        listener(started, args, details, _getframe(1))
        return started

    async def acall(manager: Any, /, *args: Any, **details: Any) -> Any:
        started = await method(manager, *args, **details)
        listener(started, args, details, _getframe(1))
        return started

    return call, acall


def _before(method: Any, listener: Listener) -> tuple[Any, Any]:
    def call(run: Any, /, *args: Any, **details: Any) -> Any:
        listener(run, args, details, _getframe(1))
        return method(run, *args, **details)

    async def acall(run: Any, /, *args: Any, **details: Any) -> Any:
        listener(run, args, details, _getframe(1))
        return await method(run, *args, **details)

    return call, acall


def _before_first(method: Any, listener: Callable[[Any], None]) -> tuple[Any, Any]:
    """For the tokens of a run. There are hundreds, and a call without stars costs a third."""

    def call(run: Any, /, token: Any, *, chunk: Any = None, **details: Any) -> Any:
        if "_has_streamed" not in run.__dict__:
            run._has_streamed = True
            listener(run.run_id)
        if details:
            return method(run, token, chunk=chunk, **details)
        return method(run, token, chunk=chunk)

    async def acall(run: Any, /, *args: Any, **details: Any) -> Any:
        if "_has_streamed" not in run.__dict__:
            run._has_streamed = True
            listener(run.run_id)
        return await method(run, *args, **details)

    return call, acall
