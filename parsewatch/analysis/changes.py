"""The moments at which a chain took up another prompt version or model."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, tzinfo
from itertools import pairwise
from typing import Literal, NamedTuple

from parsewatch.analysis.comparison import LEAST_CALLS, Comparison, compare
from parsewatch.analysis.formatting import place_name, quoted
from parsewatch.analysis.overview import Totals
from parsewatch.analysis.periods import WEEK, Period
from parsewatch.analysis.stints import COMPARED, MEMORY, STRAGGLERS, Handover, History
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY as DAY
from parsewatch.warehouse.days import as_date, as_datetime
from parsewatch.warehouse.limits import OTHER
from parsewatch.warehouse.spans import Span, calls_in
from parsewatch.warehouse.timeline import Timeline, can_be_cut, finer_spans, read_timelines

Kind = Literal["prompt_version", "model"]

_KINDS: dict[Kind, str] = {"prompt_version": "prompt", "model": "model"}
_WORTH_A_LOOK = 0.01
_FEW_CALLS = 30


@dataclass(frozen=True)
class Change:
    time: datetime
    """When the new one took up its work."""
    app: str
    chain: str
    kind: Kind
    old: str
    new: str
    before: Scope
    """The old one's calls: its last two weeks since the chain's previous change."""
    after: Scope
    """The new one's first two weeks, up to the chain's next change."""
    side_by_side: bool = False
    """The new one was a canary. Both scopes are then the time in which both ran."""
    has_namesake: bool = field(default=False, compare=False)
    """Another app in the scope has a chain of this name."""

    @property
    def day(self) -> date:
        return self.time.date()

    @property
    def key(self) -> str:
        """Names it in a link."""
        names = self.app, self.chain, self.kind, self.new, self.time.timestamp()
        return hashlib.sha256(ascii(names).encode()).hexdigest()[:12]

    @property
    def label(self) -> str:
        return f"{_KINDS[self.kind]} {self.new}"

    @property
    def summary(self) -> str:
        chain = place_name(self.app, self.chain) if self.has_namesake else quoted(self.chain)
        old, new = quoted(self.old), quoted(self.new)
        if self.side_by_side:
            return f"{chain} ran {_KINDS[self.kind]} {new} beside {old}"
        return f"{chain} went from {_KINDS[self.kind]} {old} to {new}"

    def dates(self, zone: tzinfo = UTC) -> list[str]:
        """When the old one's calls were made, and the new one's."""
        windows = (map(as_datetime, scope.times) for scope in (self.before, self.after))
        return [Period.between(*window).name(zone) for window in windows]

    def sides(self, effect: Comparison, zone: tzinfo = UTC) -> list[str]:
        """A sentence with the old one's counts and dates, and one with the new one's."""
        counts = map(failure_counts, (effect.before, effect.after))
        sides = zip((self.old, self.new), counts, self.dates(zone), strict=True)
        return [f"{quoted(name)}: {words}, {dates}." for name, words, dates in sides]

    def effect(self, warehouse: Warehouse) -> Comparison:
        return compare(warehouse, self.before, self.after, day_by_day=self.side_by_side)


def changes(warehouse: Warehouse, scope: Scope) -> list[Change]:
    """Oldest first. A scope chooses among them, and alters neither a change nor its effect."""
    period = Period.of(warehouse, scope)
    start, end = period.limit(scope).times
    chains = Scope(app=scope.app, chain=scope.chain)
    daily_from = as_date(max(start - MEMORY - COMPARED, 0) // DAY)
    steps: defaultdict[Scope, list[_Step]] = defaultdict(list)
    apps: defaultdict[str, set[str]] = defaultdict(set)
    for kind, app, chain, timeline in read_timelines(warehouse, chains, _KINDS, daily_from):
        apps[chain].add(app)
        own = Scope(app=app, chain=chain)
        known = {name: spans for name, spans in timeline.items() if name not in ("", OTHER)}
        if len(known) > 1:
            history = _history(warehouse, own, kind, known, start - COMPARED, end + COMPARED)
            steps[own] += [_Step(kind, each, known) for each in history.handovers()]
    found = [
        replace(
            _change(warehouse, own, step, neighbours), has_namesake=len(apps[str(own.chain)]) > 1
        )
        for own, neighbours in steps.items()
        for step in neighbours
        if start <= step.handover.time < end
    ]
    shown = _touching(warehouse, found, scope.on_days(period.start - 2 * WEEK, period.end))
    return sorted(shown, key=lambda change: (change.time, change.chain))


class _Step(NamedTuple):
    kind: Kind
    handover: Handover
    timeline: Timeline


def failure_counts(totals: Totals) -> str:
    failed, unanswered = totals.failure_rate, totals.unanswered_rate.count
    if not failed.total:
        return f"{counted(unanswered, 'call')} got no response"
    more = f" and {unanswered:,} more got no response" * bool(unanswered)
    return f"{failed.count:,} of {counted(failed.total, 'call')} failed{more}"


def _touching(warehouse: Warehouse, found: Sequence[Change], scope: Scope) -> Sequence[Change]:
    """The changes of which a side has calls with the scope's model, prompt version and schema."""
    if not found or (scope.model, scope.prompt_version, scope.schema) == (None, None, None):
        return found
    rows = warehouse.totals("calls", scope, ["app", "chain", *_KINDS], ["calls"])
    ran = {(row["app"], row["chain"], kind, row[kind]) for row in rows for kind in _KINDS}
    return [c for c in found if any((c.app, c.chain, c.kind, n) in ran for n in (c.old, c.new))]


def _history(
    warehouse: Warehouse, chain: Scope, kind: Kind, by_day: Timeline, start: int, end: int
) -> History:
    """Days do for most. One on which a name came while another ran is read more finely."""
    history = History(by_day)
    days: defaultdict[int, dict[str, Span]] = defaultdict(dict)
    for name, spans in by_day.items():
        for span in spans:
            days[span.first // DAY][name] = span
    cuts: defaultdict[int, set[int]] = defaultdict(set)
    for stint in history.stints:
        spans, own = sorted(days[stint.first // DAY].values()), stint.spans[0]
        is_shared = start <= own.first < end and any(a.last > b.first for a, b in pairwise(spans))
        if is_shared and (history.came_late(stint) or _is_bunched(own, spans)):
            cuts[own.first // DAY] |= {own.first, own.last + 1}
    if not cuts:
        return history
    finer = {day: finer_spans(warehouse, chain, kind, days[day], cuts[day]) for day in cuts}
    timeline: Timeline = defaultdict(list)
    for day in sorted(days):
        for name, span in days[day].items():
            timeline[name] += finer[day][name] if day in finer else [span]
    return History(timeline)


def _is_bunched(own: Span, spans: Sequence[Span]) -> bool:
    """Whether a name's calls lie closer together than calls spread over their day would."""
    whole = max(span.last for span in spans) - spans[0].first
    chance = own.calls * ((own.last - own.first) / whole) ** (own.calls - 1)
    return chance < _WORTH_A_LOOK or calls_in(spans) <= _FEW_CALLS


def _change(warehouse: Warehouse, chain: Scope, step: _Step, neighbours: Sequence[_Step]) -> Change:
    kind, (time, old, new), _ = step
    beside = _is_canary(step.handover)
    # Whatever befalls two that run side by side befalls both, so another canary cuts nothing short.
    # Nor do two that replace the same one cut each other's windows.
    others = [
        other.time
        for _, other, _ in neighbours
        if not (_is_canary(other) if beside else other.old is old)
    ]
    stop = min([_midnight(time + COMPARED + DAY), *(each for each in others if each > time)])

    def window(start: int, end: int, *names: str) -> list[Scope]:
        start, end = _readable(warehouse, chain, step, names, start, end)
        return [
            _only(Period.between(*map(as_datetime, (start, end))).limit(chain), kind, name)
            for name in names
        ]

    if beside:
        before, after = window(time, min(stop, old.last + 1, new.last + 1), old.name, new.name)
    else:
        # The calls that the old one made while the new one rolled out are its own.
        end = min(old.last + 1, stop) if old.last < _midnight(time + DAY) else time
        start = max([_midnight(end - COMPARED), old.first, *(t for t in others if t < time)])
        (before,) = window(min(start, end - 1), end, old.name)
        (after,) = window(time, min(stop, new.last + 1), new.name)
    names = str(chain.app), str(chain.chain)
    return Change(as_datetime(time), *names, kind, old.name, new.name, before, after, beside)


def _is_canary(handover: Handover) -> bool:
    """Whether the two ran together for more than a roll-out."""
    time, old, new = handover
    end = min(old.last, new.last, time + COMPARED) + 1
    old_calls, new_calls = old.calls_between(time, end), new.calls_between(time, end)
    in_all = new.calls_between(time, time + COMPARED)
    has_enough = new_calls >= min(LEAST_CALLS, in_all / 2)
    return has_enough and old_calls >= max(LEAST_CALLS, STRAGGLERS * in_all)


def _readable(
    warehouse: Warehouse, chain: Scope, step: _Step, names: Sequence[str], start: int, end: int
) -> tuple[int, int]:
    """Leaves out the part of a day at either end where it is pruned, or slow to count."""

    def is_hard(edge: int) -> bool:
        return any(
            not can_be_cut(warehouse, _only(chain, step.kind, name), span)
            for name in names
            for span in step.timeline[name]
            if span.first < edge <= span.last
        )

    first_day, past_last_day = _midnight(start + DAY - 1), _midnight(end)
    if first_day >= past_last_day:
        return start, end
    return first_day if is_hard(start) else start, past_last_day if is_hard(end) else end


def _midnight(time: int) -> int:
    return time - time % DAY


def _only(scope: Scope, kind: Kind, name: str) -> Scope:
    return replace(scope, model=name) if kind == "model" else replace(scope, prompt_version=name)
