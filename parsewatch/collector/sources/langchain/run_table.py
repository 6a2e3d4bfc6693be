"""The open runs by id: who is whose parent, and which will never end."""

from collections.abc import Callable
from typing import Any
from weakref import ref

from parsewatch.collector.sources.langchain.call_stack import ambient_run_id, bare_parse_id
from parsewatch.collector.sources.langchain.requests import Rendering
from parsewatch.collector.sources.langchain.runs import BareParse, ModelRun, Run, Tree
from parsewatch.libraries.tracers import langsmith_trace_id

MAX_OPEN_RUNS = 200_000
FIRST_SWEEP_AT = 128


class RunTable(dict[Any, Run]):
    """Keyed by each id's number, since a UUID's hash is computed in Python each time.

    `end_root` is called with a root that ends, and with the last run of its tree to end.
    """

    def __init__(self, end_root: Callable[[Run], None]) -> None:
        self._end_root = end_root
        self.sweep_at = FIRST_SWEEP_AT
        self.prompts: dict[Any, tuple[Run, Rendering]] = {}
        """The templates being filled in, each with its parent. They need no run of their own."""

    def add(self, run_id: Any, parent_id: Any, run: Run) -> Run:
        """Put a run under its parent. Returns the earlier run where the id is known already."""
        known = self.setdefault(getattr(run_id, "int", run_id), run)
        if known is not run:
            return known
        try:  # noqa: SIM105
            run.held_id = ref(run_id)
        except TypeError:
            pass
        run.reported_parent_id = parent_id = getattr(parent_id, "int", parent_id)
        reported = parent = self.get(parent_id)
        if reported is None or reported.has_stand_ins:
            parent = self._stand_in(run) or reported
        if parent:
            run.parent, run.tree = parent, parent.tree
        else:
            run.tree = Tree()
            if type(run) is not BareParse:  # the id itself must stay free to be collected
                trace_id = (parent_id is not None and langsmith_trace_id()) or run_id
                run.tree.trace_id = getattr(trace_id, "int", trace_id)
        if reported and (type(run) is BareParse or "RunnableWithFallbacks" in run.classes):
            reported.has_stand_ins = True
        run.tree.open_runs += 1
        return run

    def finish(self, run: Run) -> None:
        """For a run that has been taken out of the table."""
        run.release()
        run.tree.open_runs -= 1
        if run.parent is None or not run.tree.open_runs:
            self._end_root(run)

    def make_room(self) -> int:
        """Finish abandoned runs, and past the limit the oldest. Returns the responses thus lost."""
        self.sweep()
        excess = len(self) - MAX_OPEN_RUNS
        oldest = [*self][: excess + MAX_OPEN_RUNS // 10] if excess > 0 else []
        lost = sum(isinstance(run, ModelRun) for run in self.forget(oldest))
        self.sweep_at = min(max(FIRST_SWEEP_AT, 2 * len(self)), MAX_OPEN_RUNS)
        return lost

    def sweep(self) -> None:
        """Finish the runs of streams that were let go, of which LangChain reports no end."""
        self.forget([key for key, run in [*self.items()] if run.held_id() is None])
        for key, (parent, _) in self.prompts.copy().items():
            if not parent.is_open:  # its start was cancelled, or another handler raised
                self.prompts.pop(key, None)

    def forget(self, keys: list[Any]) -> list[Run]:
        runs = [run for key in keys if (run := self.pop(key, None))]
        for run in reversed(runs):
            self.finish(run)
        return runs

    def _stand_in(self, new: Run) -> Run | None:
        """Fallbacks and bare parsers are not the reported parent of the runs that they start."""
        if len(self) == 1:
            return None
        if prompt := self.prompts.get(new.reported_parent_id):
            return prompt[0]  # a partial variable's function has started it
        ambient = self.get(ambient_run_id())
        for outer in (ambient, self.get(bare_parse_id.get())):
            if outer and outer is not new and outer.reported_parent_id == new.reported_parent_id:
                return outer
        return ambient if new.reported_parent_id is None else None
