"""Attaches one watcher to every chain and parser in the process."""

from functools import partial
from typing import cast

from parsewatch.collector.hints import global_watchers
from parsewatch.collector.sources.exchanges.noting import Exchanges
from parsewatch.collector.sources.langchain.bare_parses import BareParses
from parsewatch.collector.sources.langchain.handler import ParseWatch
from parsewatch.collector.sources.langchain.managers import Managers
from parsewatch.collector.sources.patches import Patches


def adopt(patches: Patches, exchanges: Exchanges) -> None:
    """Make the watcher a handler. The program holds it already, so it changes in place."""
    exchanges.watcher.__class__ = ParseWatch
    exchanges.watcher._set_up()


def attach(patches: Patches, exchanges: Exchanges) -> None:
    handler = cast(ParseWatch, exchanges.watcher)
    handler.events.options.is_global = True
    global_watchers.append(handler)
    patches.on_undo(partial(global_watchers.remove, handler))
    managers = Managers(handler.events)
    patches.on_undo(managers.remove)
    managers.install()
    for cls, name in managers.wrappers:
        patches.note(cls, name)


def attach_to_parsers(patches: Patches, exchanges: Exchanges) -> None:
    BareParses(cast(ParseWatch, exchanges.watcher).events, patches)
