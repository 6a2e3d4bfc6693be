"""Names the apps whose records have stopped arriving."""

from datetime import datetime

from parsewatch.collector.health.silence import arrival, describe_past
from parsewatch.collector.health.state import Health
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.properties import is_simulated
from parsewatch.warehouse.pulses import pulses

_APPS_NAMED = 5


def check_arrivals(state: Health, warehouse: Warehouse, now: datetime) -> None:
    if is_simulated(warehouse):
        state.arriving = bool(state.calls)
        return
    stopped = []
    for (app,), pulse in sorted(pulses(warehouse, Scope(), ["app"], now).items()):
        verdict = arrival(pulse, now)
        state.arriving |= verdict == "arriving"
        if verdict == "stopped":
            since = f"{last:%Y-%m-%d %H:%M} UTC" if (last := pulse.last_call) else max(pulse.days)
            stopped.append(
                f"Records of the app `{app}` have stopped arriving: none since {since}, after"
                f" {describe_past(pulse)}. See that it runs and uses this warehouse, and run"
                " `parsewatch doctor` on its host."
            )
    state.problems += stopped[:_APPS_NAMED]
    if more := stopped[_APPS_NAMED:]:
        state.problems.append(f"So have those of {counted(len(more), 'more app')}.")
