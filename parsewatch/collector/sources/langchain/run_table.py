"""The open runs by id: who is whose parent, and which will never end."""

from collections.abc import Callable
from typing import Any
from weakref import ref

from msgspec import Struct

from parsewatch.collector.sources.langchain.call_stack import ambient_run_id, bare_parse_id
from parsewatch.collector.sources.langchain.runs import BareParse, ModelRun, Run, Tree
from parsewatch.libraries.tracers import langsmith_trace_id

MAX_OPEN_RUNS = 200_000
FIRST_SWEEP_AT = 128


def key_of(run_id: Any) -> Any:
    return getattr(run_id, "int", run_id)  # a UUID's hash is computed in Python each time


def _weakly(run_id: Any) -> Callable[[], object]:
    try:
        return ref(run_id)
    except TypeError:
        return object


class _Entry(Struct):
    run: Run
    reported_parent_id: Any
    held_id: Callable[[], object]
    """Gives None once LangChain has let go of the run's id, and so can never end the run."""
    has_stand_ins: bool = False
    """A run that names this one as its parent may really be the child of one of its children."""


class RunTable:
    """`end_root` is called with a root that ends, and with the last run of its tree to end."""

    def __init__(self, end_root: Callable[[Run], None]) -> None:
        self._end_root = end_root
        self._entries: dict[Any, _Entry] = {}
        self._sweep_at = FIRST_SWEEP_AT

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, run_id: Any) -> Run | None:
        entry = self._entries.get(run_id)
        return entry.run if entry else None

    def add(self, run_id: Any, parent_id: Any, run: Run) -> Run:
        """Put a run under its parent. Returns the earlier run where the id is known already."""
        entry = self._entries.setdefault(key_of(run_id), _Entry(run, parent_id, _weakly(run_id)))
        if entry.run is not run:
            return entry.run
        reported = parent = self._entries.get(parent_id)
        if reported is None or reported.has_stand_ins:
            parent = self._stand_in(entry) or reported
        if parent:
            run.parent, run.tree = parent.run, parent.run.tree
        else:
            run.tree = Tree()
            if type(run) is not BareParse:  # the id itself must stay free to be collected
                outer = langsmith_trace_id() if parent_id is not None else None
                run.tree.trace_id = key_of(outer or run_id)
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

    def make_room(self) -> int:
        """Finish abandoned runs, and past the limit the oldest. Returns the responses thus lost."""
        if len(self._entries) <= self._sweep_at:
            return 0
        self.sweep()
        excess = len(self._entries) - MAX_OPEN_RUNS
        oldest = [*self._entries][: excess + MAX_OPEN_RUNS // 10] if excess > 0 else []
        lost = sum(isinstance(run, ModelRun) for run in self._forget(oldest))
        self._sweep_at = min(max(FIRST_SWEEP_AT, 2 * len(self._entries)), MAX_OPEN_RUNS)
        return lost

    def sweep(self) -> None:
        """Finish the runs of streams that were let go, of which LangChain reports no end."""
        self._forget([key for key, entry in [*self._entries.items()] if entry.held_id() is None])

    def _forget(self, keys: list[Any]) -> list[Run]:
        runs = [run for key in keys if (run := self.take(key))]
        for run in reversed(runs):
            self.finish(run)
        return runs

    def _stand_in(self, new: _Entry) -> _Entry | None:
        """Fallbacks and bare parsers are not the reported parent of the runs that they start."""
        ambient = self._entries.get(ambient_run_id())
        for outer in (ambient, self._entries.get(bare_parse_id.get())):
            if outer and outer is not new and outer.reported_parent_id == new.reported_parent_id:
                return outer
        return ambient if new.reported_parent_id is None else None
