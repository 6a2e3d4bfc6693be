"""The ranked list of failure types."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from parsewatch.analysis import formatting
from parsewatch.analysis.grouping.breakdown import Breakdown, calls_by
from parsewatch.analysis.grouping.harm import Harm, harms
from parsewatch.analysis.grouping.states import Standing, Standings, State, standings
from parsewatch.analysis.grouping.titles import TypeKey, by_type, description, narrowed, type_key
from parsewatch.analysis.periods import DAY, WEEK, Period, monday_of
from parsewatch.analysis.rates import Rate
from parsewatch.analysis.statuses import ChainStatus, Place, statuses
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import (
    count_typed,
    first_and_last_days,
    read_keys,
    read_signatures,
)
from parsewatch.warehouse.statuses import Status

_MEASURES = ("calls", "silent", "recovered", "repairable", "tokens", "retry_tokens")


@dataclass(frozen=True, kw_only=True)
class FailureType:
    """Counts are of the scope's calls, by first response. Backticks enclose recorded text.

    Where and when its calls were made is read only once it is asked for.
    """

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
    first_seen: date
    last_seen: date
    """The first and the last day are of all the chains' history up to the scope's end."""
    standing: Standing | None
    """The type's standing in the week in which the scope ends."""
    standing_before: Standing | None
    open_standings: Standings
    """Both, in only the chains in which it is neither resolved nor muted."""
    harm: Harm
    statuses: tuple[ChainStatus, ...]
    """In the apps and chains in which someone has set one."""
    _breakdown: Breakdown = field(repr=False, compare=False)

    @cached_property
    def chains(self) -> dict[str, int]:
        """Calls by name, most first, as in `models` and `prompt_versions`."""
        return self._breakdown.by_name(self.type_key, "chain")

    @cached_property
    def models(self) -> dict[str, int]:
        return self._breakdown.by_name(self.type_key, "model")

    @cached_property
    def prompt_versions(self) -> dict[str, int]:
        return self._breakdown.by_name(self.type_key, "prompt_version")

    @cached_property
    def places(self) -> dict[Place, int]:
        """Calls by app and chain."""
        return self._breakdown.by_name(self.type_key, "place")

    @property
    def chain_share(self) -> float:
        """The type's share of the failures of its first chain."""
        for chain, calls in self.chains.items():
            return calls / max(self._breakdown.chain_failures[chain], calls)
        return 0.0

    @cached_property
    def since(self) -> str:
        """Such as "prompt `9f2c`", where it came with a new prompt or model of its first chain."""
        if self.id is None or not self.chains:
            return ""
        return self._breakdown.origin(self.id, next(iter(self.chains)), self.first_seen)

    @cached_property
    def sparkline(self) -> tuple[float, ...]:
        """The type's rate at each point of the period, as in `overview.trend`."""
        return self._breakdown.rates(self.type_key)

    @property
    def type_key(self) -> TypeKey:
        return self.id or self.category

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
        if not (said := {each.place: each.status for each in self.statuses}):
            return "open"
        found = {said.get(place, "open") for place in self.places or said}
        return "open" if "open" in found else min(found)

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
        return narrowed(scope, self.type_key)


def failure_types(warehouse: Warehouse, scope: Scope) -> list[FailureType]:
    """Every type seen up to the scope's end, by what hurts now. Some have no calls in the scope."""
    while True:
        typed = count_typed(warehouse)
        found = _read(warehouse, scope)
        # A job that ended between two of the queries has moved calls from a category to a type.
        if count_typed(warehouse) == typed:
            return [each for each in found if _is_chosen(each, scope)]


def read_together(types: Sequence[FailureType]) -> None:
    """Spares a query for each, where some types of one list are about to be shown in full."""
    if types:
        types[0]._breakdown.read_together(each.id for each in types if each.id)


def _read(warehouse: Warehouse, scope: Scope) -> list[FailureType]:
    period = Period.of(warehouse, scope)
    # Shares and states depend on all types, so the scope's choice of them is applied last.
    whole = replace(period.limit(scope), types=None, category=None)
    # What is new or rising in a chain does not depend on which of its models is looked at.
    history = Scope(end=period.end, app=scope.app, chain=scope.chain)
    rows = warehouse.totals("findings", whole, ["signature"], _MEASURES)
    signatures = read_signatures(warehouse)
    keys = {each.id: type_key(each) for each in signatures}
    counts = Counter({row["signature"]: row["calls"] for row in rows})
    sums: defaultdict[TypeKey, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row["calls"]:
            sums[keys[row["signature"]]].update({name: row[name] for name in _MEASURES})
    days_seen = _days_seen(warehouse, history, period.end, keys)
    listed = set(days_seen)
    if whole.slice_names != history.slice_names and listed - sums.keys():
        listed &= sums.keys() | _ever_seen(warehouse, whole, keys)
    typed = {key: days for key, days in days_seen.items() if isinstance(key, int)}
    said, type_keys = statuses(warehouse, whole), read_keys(warehouse)
    quiet = {
        key: {p for p, each in own.items() if each.status != "open"} for key, own in said.items()
    }
    judged = standings(warehouse, history, monday_of(period.end), typed, quiet)

    def is_quiet(key: TypeKey, place: Place) -> bool:
        return isinstance(key, int) and place in said.get(key, ()) and said[key][place].is_quiet

    hurting = harms(warehouse, whole, is_quiet)
    breakdown = Breakdown(warehouse, whole, period, keys)
    failures, responded = max(counts.total(), 1), breakdown.responded.total()

    found = []
    for key, members in by_type(signatures).items():
        if key not in listed:
            continue
        total, identity = sums[key], members[0].type
        everywhere, heard = judged.get(identity or 0, (Standings(), Standings()))
        found.append(
            FailureType(
                id=identity,
                key=type_keys.get(identity or 0),
                **vars(description(members, counts)),
                count=total["calls"],
                share=total["calls"] / failures,
                rate=Rate(total["calls"], responded),
                silent=total["silent"],
                recovered=total["recovered"],
                repairable=total["repairable"],
                tokens=total["tokens"],
                retry_tokens=total["retry_tokens"],
                first_seen=min(days_seen[key]),
                last_seen=max(days_seen[key]),
                standing=everywhere.now,
                standing_before=everywhere.before,
                open_standings=heard,
                harm=hurting.get(key, Harm()),
                statuses=tuple(said.get(identity or 0, {}).values()),
                _breakdown=breakdown,
            )
        )
    found.sort(key=lambda each: (-each.count, -each.last_seen.toordinal(), each.id or 0))
    return sorted(found, key=lambda each: each.harm, reverse=True)


def _days_seen(
    warehouse: Warehouse, history: Scope, end: date, keys: Mapping[int, TypeKey]
) -> Mapping[TypeKey, Collection[date]]:
    """Each type's days in the last two weeks, and of earlier ones at least the first and last."""
    start = monday_of(end) - WEEK
    lately = calls_by(warehouse, replace(history, start=start), "day")
    seen = defaultdict(set, {key: set(days) for key, days in lately.items()})
    earlier = first_and_last_days(warehouse, replace(history, end=start - DAY))
    for signature in earlier.keys() & keys:
        seen[keys[signature]].update(earlier[signature])
    return seen


def _ever_seen(warehouse: Warehouse, scope: Scope, keys: Mapping[int, TypeKey]) -> set[TypeKey]:
    rows = warehouse.totals("findings", scope.on_days(None, scope.end), ["signature"], ["calls"])
    return {keys[row["signature"]] for row in rows if row["calls"] and row["signature"] in keys}


def _is_chosen(failure_type: FailureType, scope: Scope) -> bool:
    has_type = scope.types is None or failure_type.id in scope.types
    return has_type and scope.has_category(failure_type.category)
