"""One handler for every chain in the process."""

from functools import partial
from threading import Lock
from typing import Any

from langchain_core.tracers.context import register_configure_hook

from parsewatch.collector.sources.langchain.bare_parses import BareParses
from parsewatch.collector.sources.langchain.handler import ParseWatch


class _Watch:
    """LangChain reads this as a context variable. Unlike one, it reaches every thread."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.handler: ParseWatch | None = None
        self.bare_parses: BareParses | None = None
        self.get = partial(getattr, self, "handler")  # called twice for every run

    def replace(self, handler: ParseWatch | None) -> None:
        with self.lock:
            if self.bare_parses:
                self.bare_parses.remove()
            self.handler, self.bare_parses = handler, None
            if handler:
                self.bare_parses = BareParses(handler.tracker, handler.options, handler.fail)


_watch = _Watch()
register_configure_hook(_watch, inheritable=True)  # type: ignore[arg-type]


def watch(**options: Any) -> ParseWatch:
    """Record every chain in this process, and parsers that are called directly.

    It takes the options of `ParseWatch`. Calling it again replaces the earlier handler.
    """
    handler = ParseWatch(**options)
    handler.options.is_global = True
    _watch.replace(handler)
    return handler


def unwatch() -> None:
    """Undo `watch`. What has been recorded is still delivered."""
    _watch.replace(None)
