"""`watch`: every source that this process can have, at once."""

from collections.abc import Callable
from importlib.util import find_spec
from threading import Lock
from typing import TYPE_CHECKING, Any

from parsewatch.collector.recorder import Recorder

if TYPE_CHECKING:
    from parsewatch.collector.sources.langchain.handler import ParseWatch

_TRACKING_OPTIONS = {"clock", "idle_seconds", "error_keys"}

_lock = Lock()
_detachers: list[Callable[[], None]] = []


def watch(**options: Any) -> "ParseWatch | Recorder":
    """Record every chain in this process, and parsers that are called directly.

    It takes the options of `ParseWatch`, and returns one. Without LangChain it returns an object
    with the same `record` and `flush`. Calling it again replaces the earlier handler.
    """
    if find_spec("langchain_core") is None:
        return Recorder(**{name: options[name] for name in options.keys() - _TRACKING_OPTIONS})
    from parsewatch.collector.sources.langchain import everywhere
    from parsewatch.collector.sources.langchain.handler import ParseWatch

    handler = ParseWatch(**options)
    with _lock:
        _detach()
        _detachers.append(everywhere.attach(handler))
    return handler


def unwatch() -> None:
    """Undo `watch`. What has been recorded is still delivered."""
    with _lock:
        _detach()


def _detach() -> None:
    while _detachers:
        _detachers.pop()()
