"""The ranked list of failure types."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from parsewatch.analysis import formatting
from parsewatch.analysis.grouping.harm import Harm, harms
from parsewatch.analysis.grouping.origins import origin
from parsewatch.analysis.grouping.states import Standing, Standings, State, standings
from parsewatch.analysis.grouping.titles import TypeKey, by_type, description, type_key
from parsewatch.analysis.periods import DAY, WEEK, Period, Step, monday_of
from parsewatch.analysis.rates import Rate
from parsewatch.analysis.statuses import ChainStatus, Place, statuses
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import (
    Slice,
    count_typed,
    first_and_last_days,
    read_keys,
    read_signatures,
    read_slices,
)
from parsewatch.warehouse.statuses import Status

_MEASURES = ("calls", "silent", "recovered", "repairable", "tokens", "retry_tokens")

_Counts = defaultdict[TypeKey, dict[date, int]]


@dataclass(frozen=True, kw_only=True)
class FailureType:
    """Counts are of the scope's calls, by first response. Backticks enclose recorded text."""

    id: int | None
    """The type's id. None for a category's unclustered findings, which have no state."""
    key: str | None
    """Unlike the id, it stays the same in any warehouse that the type is imported into."""
    title: str
    fix: str
    category: str
    fields: tuple[str, ...]
    evidence: str
    count: int
    share: float
    """The type's share of the scope's failures."""
    rate: Rate
    """The type's rate among the scope's calls that got a response."""
    silent: int
    recovered: int
    repairable: int
    tokens: int
    """The tokens of the failed first responses."""
    retry_tokens: int
    chains: dict[str, int]
    """Calls by name, most first, as in `models` and `prompt_versions`."""
    models: dict[str, int]
    prompt_versions: dict[str, int]
    chain_share: float
    """The type's share of the failures of its first chain."""
    since: str
    """Such as "prompt `9f2c`", where it came with a new prompt or model of its first chain."""
    first_seen: date
    last_seen: date
    """The first and the last day are of all the chains' history up to the scope's end."""
    sparkline: tuple[float, ...]
    """The type's rate at each point of the period, as in `overview.trend`."""
    standing: Standing | None
    """The type's standing in the week in which the scope ends."""
    standing_before: Standing | None
    open_standings: Standings
    """Both, in only the chains in which it is neither resolved nor muted."""
    harm: Harm
    places: dict[Place, int]
    """Calls by app and chain."""
    statuses: tuple[ChainStatus, ...]
    """In the apps and chains in which someone has set one."""

    @property
    def state(self) -> State | None:
        if self.comebacks:
            return "regressed"
        return self.standing.state if self.standing else None

    @property
    def comebacks(self) -> list[ChainStatus]:
        """Where it was resolved before the scope's calls, and is back."""
        return [
            each
            for each in self.statuses
            if each.place in self.places
            and each.entry.time.date() <= self.last_seen
            and each.comeback
        ]

    @property
    def status(self) -> Status:
        """The least settled among its apps and chains."""
        said = {each.place: each.status for each in self.statuses}
        found = {said.get(place, "open") for place in self.places or said}
        return "open" if "open" in found or not found else min(found)

    @property
    def is_quiet(self) -> bool:
        """Whether it is resolved or muted wherever the scope has it, and not back."""
        return self.status != "open" and not self.comebacks

    @property
    def lost(self) -> int:
        """The calls that ended with no usable answer, or silently wrong."""
        return self.count - self.recovered

    @property
    def has_stopped(self) -> bool:
        """It has calls in the scope and is open, but there have been none lately."""
        return bool(self.count) and not self.harm.calls and not self.is_quiet

    @property
    def family(self) -> str:
        return formatting.category_of(self.category).family

    @property
    def repairable_share(self) -> float | None:
        """The share that `parsewatch.repair` would have mended."""
        return Rate(self.repairable, self.count).value

    @property
    def summary(self) -> str:
        """What it is, how much it matters and since when, in one sentence."""
        if not self.chains:
            return f"{self.title}: last seen on {formatting.day_name(self.last_seen)}."
        chain = formatting.quoted(next(iter(self.chains)))
        since = f", since {self.since}" if self.since else ""
        return f"{self.title}: {formatting.share(self.chain_share)} of {chain}'s failures{since}."

    def days_with_calls(self, scope: Scope) -> Scope:
        """Where to look for its latest calls: in the scope or, where that has none, before it."""
        return (
            replace(scope, end=self.last_seen)
            if self.count
            else scope.on_days(None, self.last_seen)
        )

    def narrow(self, scope: Scope) -> Scope:
        """The part of a scope that has this type. An unclustered one gets its whole category."""
        return (
            replace(scope, types=(self.id,)) if self.id else replace(scope, category=self.category)
        )


def failure_types(warehouse: Warehouse, scope: Scope) -> list[FailureType]:
    """Every type seen up to the scope's end, by what hurts now. Some have no calls in the scope."""
    while True:
        typed = count_typed(warehouse)
        found = _read(warehouse, scope)
        # A job that ended between two of the queries has moved calls from a category to a type.
        if count_typed(warehouse) == typed:
            return [each for each in found if _is_chosen(each, scope)]


def _read(warehouse: Warehouse, scope: Scope) -> list[FailureType]:
    period = Period.of(warehouse, scope)
    # Shares and states depend on all types, so the scope's choice of them is applied last.
    whole = replace(period.limit(scope), types=None, category=None)
    # What is new or rising in a chain does not depend on which of its models is looked at.
    history = Scope(end=period.end, app=scope.app, chain=scope.chain)
    is_narrowed = whole.slice_names != history.slice_names
    rows = warehouse.totals("findings", whole, ["signature", "slice"], _MEASURES)
    signatures = read_signatures(warehouse)
    keys = {each.id: type_key(each) for each in signatures}
    is_daily = not (is_narrowed or period.times)
    days_seen = _days_seen(warehouse, history, period.start if is_daily else period.end, keys)
    by_step = _by_step(days_seen, period) if is_daily else _calls_by(warehouse, whole, period.step)
    listed = _ever_seen(warehouse, whole, keys) if is_narrowed else days_seen.keys()
    counts: Counter[int] = Counter()
    sums: defaultdict[TypeKey, Counter[str]] = defaultdict(Counter)
    places: defaultdict[TypeKey, Counter[int]] = defaultdict(Counter)
    for row in rows:
        if row["calls"]:
            key = keys[row["signature"]]
            counts[row["signature"]] += row["calls"]
            places[key][row["slice"]] += row["calls"]
            sums[key].update({name: row[name] for name in _MEASURES})
    typed = {key: days for key, days in days_seen.items() if isinstance(key, int)}
    said, type_keys = statuses(warehouse, whole), read_keys(warehouse)
    quiet = {
        key: {p for p, each in own.items() if each.status != "open"} for key, own in said.items()
    }
    judged = standings(warehouse, history, monday_of(period.end), typed, quiet)

    def is_quiet(key: TypeKey, place: Place) -> bool:
        return isinstance(key, int) and place in said.get(key, ()) and said[key][place].is_quiet

    hurting = harms(warehouse, whole, is_quiet)
    traffic = warehouse.totals("calls", whole, [period.step], ["responded"])
    responded = Counter({row[period.step]: row["responded"] for row in traffic})
    slices = {each.id: each for each in read_slices(warehouse, history)}
    chain_failures = _by_name(slices, "chain", *places.values())
    failures, points = max(counts.total(), 1), period.points(period.step)
    by_chain: defaultdict[str, list[Slice]] = defaultdict(list)
    for each in slices.values():
        by_chain[each.chain].append(each)

    found = []
    for key, members in by_type(signatures).items():
        if key not in listed or not (days := days_seen.get(key)):
            continue
        total, identity = sums[key], members[0].type
        chains = _by_name(slices, "chain", places[key])
        chain = next(iter(chains), "")
        everywhere, heard = judged.get(identity or 0, (Standings(), Standings()))
        found.append(
            FailureType(
                id=identity,
                key=type_keys.get(identity or 0),
                **vars(description(members, counts)),
                count=total["calls"],
                share=total["calls"] / failures,
                rate=Rate(total["calls"], responded.total()),
                silent=total["silent"],
                recovered=total["recovered"],
                repairable=total["repairable"],
                tokens=total["tokens"],
                retry_tokens=total["retry_tokens"],
                chains=chains,
                models=_by_name(slices, "model", places[key]),
                prompt_versions=_by_name(slices, "prompt_version", places[key]),
                chain_share=chains[chain] / chain_failures[chain] if chains else 0.0,
                since=origin(warehouse, identity, by_chain[chain], places[key], min(days)),
                first_seen=min(days),
                last_seen=max(days),
                sparkline=tuple(by_step[key].get(at, 0) / (responded[at] or 1) for at in points),
                standing=everywhere.now,
                standing_before=everywhere.before,
                open_standings=heard,
                harm=hurting.get(key, Harm()),
                places=_by_name(slices, "place", places[key]),
                statuses=tuple(said.get(identity or 0, {}).values()),
            )
        )
    found.sort(key=lambda each: (-each.count, -each.last_seen.toordinal(), each.id or 0))
    return sorted(found, key=lambda each: each.harm, reverse=True)


def _days_seen(
    warehouse: Warehouse, history: Scope, start: date, keys: Mapping[int, TypeKey]
) -> _Counts:
    """Each type's calls by day, from a start and in the week before the history's last.

    Of earlier times only the first and last days are read, with no count.
    """
    start = min(start, monday_of(history.end or start) - WEEK)
    seen = _calls_by(warehouse, replace(history, start=start), "day")
    earlier = first_and_last_days(warehouse, replace(history, end=start - DAY))
    for signature in earlier.keys() & keys:
        seen[keys[signature]] |= dict.fromkeys(earlier[signature], 0)
    return seen


def _calls_by(warehouse: Warehouse, scope: Scope, step: Step) -> _Counts:
    found: _Counts = defaultdict(dict)
    for row in warehouse.totals("findings", scope, [step, "type", "category"], ["calls"]):
        if row["calls"]:
            found[row["type"] or row["category"]][row[step]] = row["calls"]
    return found


def _by_step(days_seen: _Counts, period: Period) -> _Counts:
    if period.step == "day":
        return days_seen
    weeks: _Counts = defaultdict(Counter)
    for key, days in days_seen.items():
        for day, count in days.items():
            weeks[key][monday_of(day)] += count * (day >= period.start)
    return weeks


def _ever_seen(warehouse: Warehouse, scope: Scope, keys: Mapping[int, TypeKey]) -> set[TypeKey]:
    rows = warehouse.totals("findings", scope.on_days(None, scope.end), ["signature"], ["calls"])
    return {keys[row["signature"]] for row in rows if row["calls"] and row["signature"] in keys}


def _is_chosen(failure_type: FailureType, scope: Scope) -> bool:
    has_type = scope.types is None or failure_type.id in scope.types
    return has_type and scope.has_category(failure_type.category)


def _by_name(slices: Mapping[int, Slice], name: str, *places: Counter[int]) -> dict[Any, int]:
    totals: Counter[Any] = Counter()
    for counts in places:
        for identity, count in counts.items():
            totals[getattr(slices[identity], name)] += count
    return dict(totals.most_common())
