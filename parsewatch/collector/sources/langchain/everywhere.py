"""Attaches one watcher to every chain and parser in the process."""

from functools import partial
from typing import cast

from parsewatch.collector.hints import global_watchers
from parsewatch.collector.sources.exchanges.open_calls import OpenCalls
from parsewatch.collector.sources.langchain.bare_parses import BareParses
from parsewatch.collector.sources.langchain.handler import ParseWatch
from parsewatch.collector.sources.langchain.managers import Managers
from parsewatch.collector.sources.patches import Patches


def adopt(patches: Patches, calls: OpenCalls) -> None:
    """Make the watcher a handler. The program holds it already, so it changes in place."""
    calls.watcher.__class__ = ParseWatch
    calls.watcher._set_up()


def attach(patches: Patches, calls: OpenCalls) -> None:
    handler = cast(ParseWatch, calls.watcher)
    handler.events.options.is_global = True
    global_watchers.append(handler)
    patches.on_undo(partial(global_watchers.remove, handler))
    managers = Managers(handler.events)
    patches.on_undo(managers.remove)
    managers.install()


def attach_to_parsers(patches: Patches, calls: OpenCalls) -> None:
    patches.on_undo(BareParses(cast(ParseWatch, calls.watcher).events).remove)
