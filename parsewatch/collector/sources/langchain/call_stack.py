"""What LangChain knows but tells no handler, read from its stack frames and context."""

import sys
from contextvars import ContextVar
from types import FrameType
from typing import Any

from langchain_core.callbacks import manager
from langchain_core.runnables.config import var_child_runnable_config

from parsewatch.libraries.introspection import class_names

_MAX_FRAMES = 30
_MANAGER = vars(manager)

bare_parse_id: ContextVar[object] = ContextVar("parsewatch_bare_parse", default=None)
"""Set while a parser that was called directly is at work."""


def runnable_in(frame: FrameType | None, name: str | None) -> tuple[Any, frozenset[str]]:
    """The runnable whose frame has started a run, and its lineage.

    `abatch` starts runs as tasks. There the run's name, by default that of its class, has to do.
    """
    if frame is None:
        return None, frozenset([_class_in(name)])
    if frame.f_code.co_name == "<listcomp>":
        return runnable_in(frame.f_back, name)
    runnable = frame.f_locals.get("self")
    cls: type = type(runnable)
    if "Runnable" in (names := class_names(cls)):
        return runnable, names
    return None, frozenset(["Runnable", _class_in(name)])


def frame_above_manager() -> FrameType | None:
    """The frame that called the callback manager, whatever lies between that and the handler."""
    frame: FrameType | None = sys._getframe(3)
    for _ in range(_MAX_FRAMES):
        if frame is None:
            break
        is_manager = frame.f_globals is _MANAGER and frame.f_code.co_name.startswith("on_")
        frame = frame.f_back
        if is_manager:
            while frame and frame.f_globals.get("__package__") == __package__:
                frame = frame.f_back  # `watch` has wrapped the manager's method
            return frame
    return None


def _class_in(name: str | None) -> str:
    return (name or "").partition("<")[0]


def ambient_run_id() -> Any:
    """The id of the run inside which this code is running, if any, as the tracker keys it."""
    config = var_child_runnable_config.get()
    run_id = getattr(config.get("callbacks"), "parent_run_id", None) if config else None
    return getattr(run_id, "int", run_id)
