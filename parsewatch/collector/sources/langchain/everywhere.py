"""Attaches one handler to every chain and parser in the process."""

from functools import partial
from typing import cast

from langchain_core.tracers.context import register_configure_hook

from parsewatch.collector.sources.exchanges.open_calls import OpenCalls
from parsewatch.collector.sources.langchain.bare_parses import BareParses
from parsewatch.collector.sources.langchain.handler import ParseWatch
from parsewatch.collector.sources.patches import Patches


class _Hook:
    """LangChain reads this as a context variable. Unlike one, it reaches every thread."""

    def __init__(self) -> None:
        self.handler: ParseWatch | None = None
        self.get = partial(getattr, self, "handler")  # called twice for every run


_hook = _Hook()
register_configure_hook(_hook, inheritable=True)  # type: ignore[arg-type]


def adopt(patches: Patches, calls: OpenCalls) -> None:
    """Make the watcher a handler. The program holds it already, so it changes in place."""
    calls.watcher.__class__ = ParseWatch
    calls.watcher._set_up()


def attach(patches: Patches, calls: OpenCalls) -> None:
    _hook.handler = handler = cast(ParseWatch, calls.watcher)
    handler.options.is_global = True
    patches.on_undo(partial(setattr, _hook, "handler", None))


def attach_to_parsers(patches: Patches, calls: OpenCalls) -> None:
    handler = cast(ParseWatch, calls.watcher)
    patches.on_undo(BareParses(handler.tracker, handler.options, handler.fail).remove)
