"""What LangChain knows but tells no handler, read from its stack frames and context.

Classes are recognised by name, so that none of their packages has to be imported.
"""

import sys
from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache
from traceback import walk_tb
from types import FrameType
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config

_MAX_DISPATCH_FRAMES = 8
_DISPATCH = {"on_chain_start", "on_tool_start"}

bare_parse_id: ContextVar[object] = ContextVar("parsewatch_bare_parse", default=None)
"""Set while a parser that was called directly is at work."""


@lru_cache(maxsize=1024)
def _class_names(cls: type) -> frozenset[str]:
    return frozenset(base.__name__ for base in cls.__mro__)


def lineage(value: object) -> frozenset[str]:
    """The names of a value's class and of its bases."""
    cls: type = type(value)
    return _class_names(cls)


def starting_runnable() -> Any:
    """The runnable whose start a handler's method is being told of, or None.

    Its frame is just above the callback manager's, except where `abatch` starts runs as tasks.
    """
    frame = sys._getframe(2).f_back
    for _ in range(_MAX_DISPATCH_FRAMES):
        if frame is None:
            break
        name, frame = frame.f_code.co_name, frame.f_back
        if name in _DISPATCH and frame and frame.f_code.co_name not in _DISPATCH:
            if frame.f_code.co_name == "<listcomp>" and frame.f_back:
                frame = frame.f_back
            runnable = frame.f_locals.get("self")
            return runnable if "Runnable" in lineage(runnable) else None
    return None


def ambient_run_id() -> Any:
    """The id of the run inside which this code is running, if any."""
    config = var_child_runnable_config.get()
    return getattr(config.get("callbacks"), "parent_run_id", None) if config else None


def frames_of(error: BaseException) -> Iterator[FrameType]:
    """The frames that an error has passed through, outermost first."""
    return (frame for frame, _ in walk_tb(error.__traceback__))


def field(value: object, name: str) -> Any:
    """An instance's own attribute. `getattr` is slow on pydantic models, and may run their code."""
    return getattr(value, "__dict__", {}).get(name)
