"""Each chain's spike, outage and silence, as things stand now."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from operator import attrgetter
from typing import get_args

from parsewatch.analysis.alerts.causes import Causes, changes_before
from parsewatch.analysis.alerts.latest import Jump, LatestCalls, midnight
from parsewatch.analysis.alerts.surges import OUTAGE, SPIKE, Gauge, is_total
from parsewatch.analysis.attention import Alert, ChainKind
from parsewatch.analysis.formatting import day_name, moment, percent, place_name
from parsewatch.analysis.periods import WEEK, monday_of
from parsewatch.analysis.rates import Rate
from parsewatch.analysis.statuses import quiet_types
from parsewatch.collector.health.silence import arrival, describe_past
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.days import as_datetime
from parsewatch.warehouse.properties import is_simulated
from parsewatch.warehouse.pulses import Pulse, pulses

_TITLES = {
    "spike": "The failure rate jumped",
    "outage": "Calls end with no answer",
    "silence": "Calls stopped",
}


@dataclass
class ChainState:
    app: str
    chain: str
    last_call: datetime
    alerts: list[Alert] = field(default_factory=list)
    calm: dict[ChainKind, Rate] = field(default_factory=dict)
    """The kinds that its calls speak against, with their rate. Some are neither this nor alerts."""
    unjudged: list[ChainKind] = field(default_factory=list)
    """The kinds that could not have been seen, for lack of calls or of a past."""

    def alert(self, kind: ChainKind, start: datetime, detail: str) -> Alert:
        title = f"{_TITLES[kind]} in {place_name(self.app, self.chain)}"
        week = monday_of(start.date())
        return Alert(kind, week, title, detail, app=self.app, chain=self.chain, start=start)


def chain_states(
    warehouse: Warehouse,
    scope: Scope,
    now: datetime,
    zone: tzinfo = UTC,
    *,
    judge_silence: bool = True,
) -> list[ChainState]:
    """Of the scope, only the app and the chain count. Sentences give times in `zone`."""
    scope = Scope(app=scope.app, chain=scope.chain)
    judge_silence &= not is_simulated(warehouse)  # a simulation ends, and that is no news
    causes, states = Causes(warehouse), []
    for (app, chain), pulse in sorted(pulses(warehouse, scope, ["app", "chain"], now).items()):
        state = ChainState(app, chain, pulse.last_call or midnight(max(pulse.days)))
        is_active = now - state.last_call <= WEEK
        if is_active:
            _judge_rates(state, pulse, now, causes, zone)
        verdict = arrival(pulse, now) if judge_silence else "unknown"
        if verdict == "stopped":
            state.alerts.append(state.alert("silence", state.last_call, _silence(pulse, zone)))
        elif verdict == "unknown" and is_active:
            state.unjudged.append("silence")
        states.append(state)
    return states


def chain_alerts(states: Iterable[ChainState]) -> list[Alert]:
    """The gravest kind first, and within a kind the latest."""
    alerts = [alert for state in states for alert in state.alerts]
    alerts.sort(key=attrgetter("start"), reverse=True)
    return sorted(alerts, key=lambda alert: get_args(ChainKind).index(alert.kind))


def unjudged(states: Iterable[ChainState]) -> str:
    """A sentence on what could not have been seen, if there is any such thing."""
    kinds = Counter(kind for state in states for kind in state.unjudged)
    named = ", ".join(f"{kind} in {counted(count, 'chain')}" for kind, count in kinds.items())
    return named and f"Not judged: {named}."


def _silence(pulse: Pulse, zone: tzinfo) -> str:
    since = moment(last, zone) if (last := pulse.last_call) else day_name(max(pulse.days))
    return f"None since {since}. After {describe_past(pulse)}, some should have come."


def _judge_rates(
    state: ChainState, pulse: Pulse, now: datetime, causes: Causes, zone: tzinfo
) -> None:
    every = LatestCalls(pulse, now)
    for gauge in (SPIKE, OUTAGE):
        latest, verdict = every, every.judge(gauge)
        if isinstance(verdict, Rate):
            state.calm[gauge.kind] = verdict
        elif verdict == "too few":
            state.unjudged.append(gauge.kind)
        elif verdict != "unsure" and (
            quiet := quiet_types(pulse.warehouse, state.app, state.chain)
        ):
            # They raise no alert, and muting one does not end an alert either.
            scope = Scope(app=state.app, chain=state.chain, types=quiet)
            latest = LatestCalls(pulse.without(scope), now)
            verdict = latest.judge(gauge)
        if isinstance(verdict, Jump):
            alert = _jump_alert(state, gauge, latest, verdict, causes, zone)
            left_out = " Calls of resolved or muted types are left out." * (latest is not every)
            state.alerts.append(replace(alert, detail=alert.detail + left_out))


def _jump_alert(
    state: ChainState, gauge: Gauge, latest: LatestCalls, jump: Jump, causes: Causes, zone: tzinfo
) -> Alert:
    opening = latest.opening(gauge, jump)
    changes = changes_before(latest.pulse, latest.before(opening[0]), opening, gauge.fails)
    # A chance failure shortly before a change is easily taken for the start.
    start = max([as_datetime(opening[0].time), *changes.values()])
    calls = [call for call in jump.calls if as_datetime(call.time) >= start]
    rate, usual = gauge.rate(calls), jump.usual.value
    what = "failed" if gauge is SPIKE else "got no answer"
    against = "" if usual is None else f", against {percent(usual)} before"
    detail = (
        f"Since {moment(start, zone)}. {rate.count:,} of its last {rate.total:,} calls {what}"
        f" ({percent(rate.value)}){against}."
    )
    if is_an_outage_too := gauge is SPIKE and is_total(calls):
        detail += f" That is an outage too: {OUTAGE.rate(calls).count:,} got no answer."
    behind, main_type = causes.of([call for call in calls if gauge.fails(call)])
    return replace(
        state.alert(gauge.kind, start, detail),
        usual_rate=usual,
        is_an_outage_too=is_an_outage_too,
        causes=behind,
        main_type=main_type,
        change=", and ".join(changes) or None,
    )
