"""Tells an address of each alert once, and of a chain's alert once more when it is over."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from parsewatch.analysis.alerts.chains import ChainState
from parsewatch.analysis.alerts.due import Check
from parsewatch.analysis.alerts.links import linked_lines
from parsewatch.analysis.alerts.notifying import Address
from parsewatch.analysis.attention import Alert, ChainKind
from parsewatch.analysis.formatting import moment, percent, place_name
from parsewatch.analysis.periods import DAY
from parsewatch.warehouse import Warehouse, announcements
from parsewatch.warehouse.announcements import Announcement, Announcements
from parsewatch.warehouse.days import as_datetime, microseconds
from parsewatch.warehouse.properties import is_simulated

_MOST_IN_FULL = 10
_STILL_HIGH = 0.01


@dataclass(frozen=True)
class News:
    """An alert, or the end of one."""

    lines: list[str]
    """Empty where an alert ends without a word."""
    is_end: bool
    untold: Announcement
    told: Announcement


def news(check: Check, known: Announcements, prefix: str = "") -> dict[str, News]:
    """What someone who knows of these announcements has yet to hear, by their names."""
    now, found = microseconds(check.began.timestamp()), {}
    alerts = {prefix + _name(check, alert): alert for alert in check.alerts}
    for name, alert in alerts.items():
        if name not in known or _is_news(alert, known[name]):
            start = microseconds(alert.start.timestamp()) if alert.start else None
            due = Announcement(now, "due", start, alert.usual_rate)
            found[name] = News(linked_lines(alert), False, due, due._replace(stage="sent"))
    ongoing = {name: each for name, each in known.items() if each.stage != "over"}
    for name, lines in _endings(check, ongoing, prefix):
        if name not in alerts:
            found[name] = News(lines, True, known[name], Announcement(now, "over"))
    # Another check may have looked later, and finished sooner.
    return {
        name: each for name, each in found.items() if name not in known or known[name].time <= now
    }


def announce(warehouse: Warehouse, check: Check, address: Address) -> bool:
    """Whether the address took all its news. What it did not take stays due."""
    prefix, due = f"{address.tag} ", dict[str, News]()

    def choose(known: Announcements) -> Announcements:
        nonlocal due
        due = news(check, known, prefix)
        return {name: each.untold for name, each in due.items()}

    taken = announcements.take(warehouse, prefix, choose)
    told = {name for name in taken if not due[name].lines}
    try:
        for is_end in (False, True):
            names = [name for name in taken if due[name].lines and due[name].is_end == is_end]
            texts = _shortened([due[name] for name in names])
            simulated = bool(names) and is_simulated(warehouse)
            for place in address.send_alerts(texts, are_over=is_end, simulated=simulated):
                told.add(names[place])
    finally:
        after = {name: due[name].told if name in told else each for name, each in taken.items()}
        announcements.put_back(warehouse, after)
    return len(told) == len(taken)


def _shortened(items: list[News]) -> list[list[str]]:
    """After the first few, chains get a line each, and types one line for them all."""
    rest = [each for each in items[_MOST_IN_FULL:] if not (each.is_end or each.told.start)]
    more = [f"And {len(rest):,} more. `parsewatch check` lists them all."]
    texts = [each.lines for each in items[:_MOST_IN_FULL]]
    texts += [each.lines[:1] for each in items[_MOST_IN_FULL : len(items) - len(rest)]]
    return texts + ([more] + [[]] * (len(rest) - 1) if rest else [])


def _is_news(alert: Alert, known: Announcement) -> bool:
    if known.stage != "sent":
        return True
    # It began after the last was told, so that one ended unseen. A rate's start is an estimate.
    leeway = DAY * (alert.kind != "silence")
    return alert.start is not None and alert.start > as_datetime(known.time) + leeway


def _endings(check: Check, ongoing: Announcements, prefix: str) -> Iterator[tuple[str, list[str]]]:
    # A rate that is back under its limit is news when it passes it again.
    yield from ((name, []) for name in ongoing if name.startswith(prefix + _limit_prefix(check)))
    for state in check.chains or ():
        for kind in get_args(ChainKind):
            name = prefix + _chain_name(kind, state.app, state.chain)
            if name in ongoing and (lines := _ending(kind, state, ongoing[name])):
                yield name, lines


def _ending(kind: ChainKind, state: ChainState, known: Announcement) -> list[str] | None:
    start = as_datetime(known.start or 0)
    what = f"the {kind} in {place_name(state.app, state.chain)}, since {moment(start)}."
    if kind == "silence":
        last = f"Its last call was at {moment(state.last_call)}."
        return [f"Over: {what}", last] if state.last_call > start else None
    if (rate := state.calm.get(kind)) is None:
        return None
    figures = f"Now at {percent(rate.value)}: {rate.count:,} of {rate.total:,} calls."
    if known.usual_rate is not None and rate.interval[0] > 2 * known.usual_rate + _STILL_HIGH:
        was = f"That has lasted, and is now its usual rate. It was {percent(known.usual_rate)}."
        return [f"Settled: {what}", figures, was]
    return [f"Over: {what}", figures]


def _name(check: Check, alert: Alert) -> str:
    if alert.failure_type and alert.resolved:
        fix = _digest(alert.app, alert.chain, alert.resolved.timestamp())
        return f"back {alert.failure_type.id} {fix}"
    if alert.failure_type:
        return f"{_scope_name(check)} type {alert.failure_type.id} {alert.kind} {alert.week}"
    if alert.kind == "limit":
        return _limit_prefix(check) + _digest(alert.app, alert.chain)
    return _chain_name(alert.kind, alert.app, alert.chain)


def _chain_name(kind: str, app: str | None, chain: str | None) -> str:
    """The same for every check that sees the chain, whatever its filters."""
    return f"{kind} {_digest(app, chain)}"


def _limit_prefix(check: Check) -> str:
    return f"{_scope_name(check)} limit {check.max_failure_rate} "


def _scope_name(check: Check) -> str:
    return _digest(check.scope.app, check.scope.chain)


def _digest(*names: object) -> str:
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:12]
