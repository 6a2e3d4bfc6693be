"""Trees whose events are held back from the tracker, in the hope that it will not need them."""

from collections.abc import Callable
from contextvars import Context
from time import monotonic
from typing import Any

from msgspec import Struct

from parsewatch.collector.sources.langchain.call_stack import ambient_run_id


class HeldTree(Struct, eq=False):
    since: float
    context: Context
    """That of its root's start, in which the events are told."""
    root_key: Any
    step_key: Any
    """The id of the step that is running, if one is."""
    last: str | None
    """The kind of the last step that has started."""
    events: list[tuple[Callable[..., None], *tuple[Any, ...]]]
    """Each is a function and its arguments."""


class HeldTrees(dict[Any, Any]):
    """By the id of each of their open runs. The tracker's lock guards them."""

    def pass_on(self, tree: HeldTree | None) -> None:
        """Tell the tracker of its events, as if they had never been held."""
        if tree:
            for key in tree.root_key, tree.step_key:
                self.pop(key, None)
            for tell, *arguments in tree.events:
                tree.context.run(tell, *arguments)

    def pass_on_around(self, parent_id: Any) -> None:
        """Pass on the tree, if any, in which a run is starting."""
        self.pass_on(self.get(getattr(parent_id, "int", parent_id)) or self.get(ambient_run_id()))

    def pass_on_older_than(self, seconds: float) -> None:
        before = monotonic() - seconds
        while self and (oldest := next(iter(self.values()))).since <= before:
            self.pass_on(oldest)
