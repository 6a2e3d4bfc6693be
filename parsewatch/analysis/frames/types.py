"""The frame of failure types."""

from dataclasses import replace

import pandas as pd

from parsewatch.analysis.failure_types import failure_types
from parsewatch.analysis.frames.dtypes import typed
from parsewatch.analysis.periods import Period, today
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.days import stored_time
from parsewatch.warehouse.timeline import first_and_last_calls

_COUNTS = ("lost", "silent", "recovered", "repairable", "tokens", "retry_tokens")
_DAYS = ("first_seen", "last_seen")


def types_frame(warehouse: Warehouse, scope: Scope) -> pd.DataFrame:
    found = failure_types(warehouse, _without_future_end(warehouse, scope))

    def of(*names: str) -> dict[str, list[object]]:
        return {name: [getattr(each, name) for each in found] for name in names}

    columns = {
        **of("id", "key", "title", "state", "status", "category", "fields"),
        "chains": [tuple(each.chains) for each in found],
        "calls": [each.count for each in found],
        **of("share"),
        "rate": [each.rate.value for each in found],
        **of(*_COUNTS, *_DAYS, "fix"),
    }
    return typed(
        columns,
        id="Int64",
        title="string",
        **dict.fromkeys(("fields", "chains"), object),
        **dict.fromkeys(("share", "rate"), "float64"),
        **dict.fromkeys(("calls", *_COUNTS), "int64"),
        **dict.fromkeys(_DAYS, "datetime64[us, UTC]"),
    )


def _without_future_end(warehouse: Warehouse, scope: Scope) -> Scope:
    """States are judged in the scope's last week, and in one that is yet to come all are idle."""
    _, next_week = Period.week(today()).moments
    latest = max([next_week, *(first_and_last_calls(warehouse) or ())])
    return replace(scope, end=None, until=None) if scope.times[1] > stored_time(latest) else scope
