"""Attaches one handler to every chain and parser in the process."""

from collections.abc import Callable
from functools import partial

from langchain_core.tracers.context import register_configure_hook

from parsewatch.collector.sources.langchain.bare_parses import BareParses
from parsewatch.collector.sources.langchain.handler import ParseWatch


class _Hook:
    """LangChain reads this as a context variable. Unlike one, it reaches every thread."""

    def __init__(self) -> None:
        self.handler: ParseWatch | None = None
        self.get = partial(getattr, self, "handler")  # called twice for every run


_hook = _Hook()
register_configure_hook(_hook, inheritable=True)  # type: ignore[arg-type]


def attach(handler: ParseWatch) -> Callable[[], None]:
    """Returns the function that detaches it."""
    handler.options.is_global = True
    bare_parses = BareParses(handler.tracker, handler.options, handler.fail)
    _hook.handler = handler

    def detach() -> None:
        _hook.handler = None
        bare_parses.remove()

    return detach
