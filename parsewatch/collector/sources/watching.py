"""`watch`: every source that this process can have, at once."""

from collections.abc import Iterable
from importlib import import_module
from threading import RLock
from time import monotonic
from typing import TYPE_CHECKING, Any, cast

from parsewatch import forks
from parsewatch.collector.sources.exchanges.noting import Exchanges
from parsewatch.collector.sources.patches import Patches
from parsewatch.collector.sources.watcher import Watcher

if TYPE_CHECKING:
    from parsewatch.collector.sources.langchain.handler import ParseWatch

SOURCES = {
    "langchain": ("langchain_core", "langchain.everywhere:attach"),
    "langchain_parsers": ("langchain_core", "langchain.everywhere:attach_to_parsers"),
    "openai": ("openai", "sdks:attach_to_openai"),
    "anthropic": ("anthropic", "sdks:attach_to_anthropic"),
    "instructor": ("instructor", "instructor:attach"),
    "pydantic_ai": ("pydantic_ai", "pydantic_ai:attach"),
}
"""Each source's package, and the function that attaches it once the program has imported that."""

_REPORT_OFF_EVERY_SECONDS = 3600

_lock = RLock()
_watching: list["_Watch"] = []


def watch(*, sources: Iterable[str] | None = None, **options: Any) -> "ParseWatch":
    """Record the structured calls of every known library, from when the program imports it.

    `sources` chooses among them, and the other options are those of `ParseWatch`. What it returns
    has `record` and `flush`, and is a `ParseWatch` as soon as LangChain is imported. Calling it
    again replaces the earlier watch, unless that records in the same way.
    """
    names = _chosen(sources)
    watcher = Watcher(**options)
    with _lock:
        # Some apps call it for each request, and a switch would miss those of other threads.
        if not (_watching and _watching[0].does_the_work_of(watcher, names)):
            unwatch()
            _watching.append(_Watch(watcher, names))
        return cast("ParseWatch", _watching[0].watcher)


def unwatch() -> None:
    """Undo `watch`. What has been recorded is still delivered."""
    with _lock:
        while _watching:
            _watching.pop().end()


def _renew_lock() -> None:
    """A thread that held it at a fork is not there to release it."""
    global _lock
    _lock = RLock()


forks.in_child.append(_renew_lock)


def _chosen(sources: Iterable[str] | None) -> list[str]:
    names = [sources] if isinstance(sources, str) else [*(SOURCES if sources is None else sources)]
    if unknown := [name for name in names if name not in SOURCES]:
        raise ValueError(f"{unknown[0]!r} is no source. They are {', '.join(SOURCES)}.")
    if "langchain_parsers" in names and "langchain" not in names:
        raise ValueError("The source 'langchain_parsers' needs 'langchain' beside it.")
    return [name for name in SOURCES if name in names]


class _Watch:
    def __init__(self, watcher: Watcher, names: list[str]) -> None:
        self.watcher, self._names = watcher, names
        self._exchanges = Exchanges(watcher)
        self._off: set[str] = set()
        self._reported_at = monotonic()
        watcher.recorder.tend(self._report_off)
        # It may be passed to a chain by hand, whatever the sources and after `unwatch` too.
        watcher.adoption = self._start("langchain_core", "langchain.everywhere:adopt")
        self._patches = [self._start(*SOURCES[name]) for name in names]

    def does_the_work_of(self, watcher: Watcher, names: list[str]) -> bool:
        is_alike = names == self._names and watcher.is_like(self.watcher)
        return is_alike and all(patches.is_intact() for patches in self._patches)

    def end(self) -> None:
        for patches in self._patches:
            patches.undo()
        self._off.clear()
        self._exchanges.stop()

    def _start(self, package: str, function: str) -> Patches:
        module, _, name = function.partition(":")

        def attach(_: object) -> None:
            getattr(import_module(f"{__package__}.{module}"), name)(patches, self._exchanges)

        patches = Patches(package, self._switch_off)
        patches.on_import(package, attach)
        return patches

    def _switch_off(self, why: str) -> None:
        self._off.add(why)
        self.watcher.recorder.tally("off", why)

    def _report_off(self, _: bool) -> None:
        """A source is off for as long as the process runs, and `doctor` looks at recent days."""
        if monotonic() - self._reported_at > _REPORT_OFF_EVERY_SECONDS:
            self._reported_at = monotonic()
            for why in [*self._off]:
                self.watcher.recorder.tally("off", why)
