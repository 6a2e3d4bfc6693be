"""The open runs by id: who is whose parent, and which to forget when too many are open."""

from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from parsewatch.collector.sources.langchain.call_stack import ambient_run_id, bare_parse_id
from parsewatch.collector.sources.langchain.runs import BareParse, ModelRun, Run, Tree
from parsewatch.libraries.langchain_messages import text_of

MAX_OPEN_RUNS = 10_000
ABANDONED_KEPT = 32


class _Entry(Struct):
    run: Run
    reported_parent_id: Any
    has_stand_ins: bool = False
    """A run that names this one as its parent may really be the child of one of its children."""
    is_busy: bool = False
    """The run has started a child since the table was last too full."""


class RunTable:
    """`end_root` is called with a root that ends, and with the last run of its tree to end."""

    def __init__(self, end_root: Callable[[Run], None]) -> None:
        self._end_root = end_root
        self._entries: dict[Any, _Entry] = {}
        self._abandoned: deque[Tree] = deque()
        self._most = MAX_OPEN_RUNS

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, run_id: Any) -> Run | None:
        entry = self._entries.get(run_id)
        return entry.run if entry else None

    def add(self, run_id: Any, parent_id: Any, run: Run) -> Run:
        """Put a run under its parent. Returns the earlier run where the id is known already."""
        entry = self._entries.setdefault(run_id, _Entry(run, parent_id))
        if entry.run is not run:
            return entry.run
        reported = parent = self._entries.get(parent_id)
        if reported is None or reported.has_stand_ins:
            parent = self._stand_in(entry) or reported
        if parent:
            run.parent, run.tree, parent.is_busy = parent.run, parent.run.tree, True
        else:
            run.tree = Tree()
        if reported and (type(run) is BareParse or "RunnableWithFallbacks" in run.classes):
            reported.has_stand_ins = True
        run.tree.open_runs += 1
        return run

    def take(self, run_id: Any) -> Run | None:
        """Remove a run, which the caller must then `finish`."""
        entry = self._entries.pop(run_id, None)
        return entry.run if entry else None

    def finish(self, run: Run) -> None:
        run.release()
        run.tree.open_runs -= 1
        if run.parent is None or not run.tree.open_runs:
            self._end_root(run)

    def abandon(self, tree: Tree) -> None:
        """A stream that is cancelled or let go ends its inner runs a moment later, or never."""
        self._abandoned.append(tree)
        if len(self._abandoned) >= 2 * ABANDONED_KEPT:
            oldest = {self._abandoned.popleft() for _ in range(ABANDONED_KEPT)}
            for run_id, entry in [*self._entries.items()]:
                if entry.run.tree in oldest and entry.run.is_open:
                    del self._entries[run_id]
                    self.finish(entry.run)

    def make_room(self) -> int:
        """Finish the oldest runs that may have been abandoned. Returns the responses thus lost."""
        if len(self._entries) <= self._most:
            return 0
        idle, lost = [], 0
        for run_id, entry in [*self._entries.items()]:
            if not entry.is_busy and not _will_end(entry.run):
                idle.append(run_id)
            entry.is_busy = False
        for run_id in idle[: -MAX_OPEN_RUNS // 4]:
            if run := self.take(run_id):
                lost += isinstance(run, ModelRun) and run.parent is not None and run.parent.is_open
                self.finish(run)
        self._most = max(MAX_OPEN_RUNS, len(self._entries) * 5 // 4)
        return lost

    def _stand_in(self, new: _Entry) -> _Entry | None:
        """Fallbacks and bare parsers are not the reported parent of the runs that they start."""
        ambient = self._entries.get(ambient_run_id())
        for outer in (ambient, self._entries.get(bare_parse_id.get())):
            if outer and outer is not new and outer.reported_parent_id == new.reported_parent_id:
                return outer
        return ambient if new.reported_parent_id is None else None


def _will_end(run: Run) -> bool:
    """LangChain ends each run that is not streamed. `batch` keeps one open for every input."""
    if isinstance(run, ModelRun):
        step_of = run.parent if run.parent and run.parent.is_open else None
        return step_of is not None and "RunnableSequence" in step_of.classes and _will_end(step_of)
    is_streamed = type(run.inputs) is dict and run.inputs.keys() == {"input"}
    return "Runnable" in run.classes and not (is_streamed and text_of(run.inputs["input"]) == "")
