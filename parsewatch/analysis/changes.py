"""The days on which a chain took up another prompt version or model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from parsewatch.analysis.comparison import Comparison, compare
from parsewatch.analysis.formatting import quoted
from parsewatch.analysis.periods import DAY, WEEK, Period
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.limits import OTHER

Kind = Literal["prompt_version", "model"]

_KINDS: dict[Kind, str] = {"prompt_version": "prompt", "model": "model"}
_MEMORY = 5 * WEEK
_COMPARED_DAYS = 14
_LEAST_CALLS_TO_RETURN = 10


@dataclass(frozen=True)
class Change:
    day: date
    app: str
    chain: str
    kind: Kind
    old: str
    new: str
    before: Scope
    """The old one's calls on the last days up to the change."""
    after: Scope
    """The new one's on its first days."""

    @property
    def label(self) -> str:
        return f"{_KINDS[self.kind]} {self.new}"

    @property
    def summary(self) -> str:
        names = f"{quoted(self.old)} to {quoted(self.new)}"
        return f"{quoted(self.chain)} went from {_KINDS[self.kind]} {names}"

    def effect(self, warehouse: Warehouse) -> Comparison:
        return compare(warehouse, self.before, self.after)


def changes(warehouse: Warehouse, scope: Scope) -> list[Change]:
    """Oldest first. A chain's first day has none, and a roll-back is one."""
    period = Period.of(warehouse, scope)
    scope = Period(period.start - _MEMORY, period.end).limit(scope)
    found = []
    for kind in _KINDS:
        chains: defaultdict[tuple[str, str], dict[date, Counter[str]]] = defaultdict(dict)
        for row in warehouse.totals("calls", scope, ["day", "app", "chain", kind], ["responded"]):
            if row["responded"] and row[kind] not in ("", OTHER):
                names = chains[row["app"], row["chain"]].setdefault(row["day"], Counter())
                names[row[kind]] = row["responded"]
        for (app, chain), days in chains.items():
            own = replace(scope, app=app, chain=chain)
            for first, day, old, new in _arrivals(days):
                if day >= period.start:
                    last = min(day + _COMPARED_DAYS * DAY, period.end)
                    before = _only(Period(first, day).limit(own), kind, old)
                    after = _only(Period(day, last).limit(own), kind, new)
                    found.append(Change(day, app, chain, kind, old, new, before, after))
    return sorted(found, key=lambda change: (change.day, change.chain))


def _only(scope: Scope, kind: Kind, name: str) -> Scope:
    return replace(scope, model=name) if kind == "model" else replace(scope, prompt_version=name)


def _arrivals(days: Mapping[date, Counter[str]]) -> Iterator[tuple[date, date, str, str]]:
    """The first day to compare with, the day of a change, and the old and new names."""
    order = list(days)
    last_seen: dict[str, date] = {}
    for index, day in enumerate(order):
        eve = days[order[index - 1]] if index else Counter()
        for name in sorted(days[day].keys() - eve.keys()) if eve else ():
            old = eve.most_common(1)[0][0]
            is_new = day - last_seen.get(name, date.min) > _MEMORY
            # A model that serves now and then is no change. One that takes over again is.
            then = days[order[min(index + 1, len(order) - 1)]]
            took_over = (
                min(then[name], eve[old]) >= _LEAST_CALLS_TO_RETURN and then[name] > then[old]
            )
            if is_new or took_over:
                yield order[max(index - _COMPARED_DAYS, 0)], day, old, name
        last_seen |= dict.fromkeys(days[day], day)
