"""Two prompt versions, models or periods, side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from parsewatch.analysis.formatting import percent
from parsewatch.analysis.grouping.titles import by_type, description
from parsewatch.analysis.overview import Totals
from parsewatch.analysis.rates import Difference, Rate, difference
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import Signature, read_signatures

Verdict = Literal["better", "worse", "no difference", "not enough data"]
Movement = Literal["went", "came", "fell", "rose", "same", "not enough data"]

SIGNIFICANCE = 0.05
LEAST_CALLS = 20
_NEGLIGIBLE_POINTS = 0.01
_NEGLIGIBLE_PART = 0.25
_MIXES = {"app": "apps", "chain": "chains", "model": "models", "prompt_version": "prompts"}

_Group = tuple[Any, ...]


@dataclass(frozen=True)
class TypeComparison:
    id: int | None
    title: str
    category: str
    before: Rate
    after: Rate
    movement: Movement
    rates: tuple[float | None, float | None]
    """Those that `movement` was judged by: at the same mix of traffic."""


@dataclass(frozen=True)
class Comparison:
    before: Totals
    after: Totals
    verdict: Verdict
    """The verdict on the failure rate. It is better or worse exactly when `difference` says so."""
    difference: tuple[float, float]
    """The 95% interval of the failure rate after, minus that before. -1 to 1 with too few calls."""
    types: list[TypeComparison]
    """The largest movement first."""
    rates: tuple[float | None, float | None]
    """The failure rates that were compared: those of both sides at the same mix of traffic."""
    mix: str
    """What else differs between the sides, such as "models". Empty where nothing does."""
    is_confounded: bool
    """Both sides have enough calls, but hardly any that are alike in all else."""

    @property
    def unanswered(self) -> Verdict:
        """The verdict on the calls that got no response, which the failure rate leaves out."""
        return verdict(self.before.unanswered_rate, self.after.unanswered_rate)

    @property
    def summary(self) -> str:
        before, after = self.before.unanswered_rate, self.after.unanswered_rate
        moved = {"worse": "rose", "better": "fell"}.get(self.unanswered)
        if not moved:
            return self._of_failures
        words = (
            f"Calls that got no response {moved} from {percent(before.value)}"
            f" to {percent(after.value)}."
        )
        both_responded = self.before.responded and self.after.responded
        return f"{words} {self._of_failures}" if both_responded else words

    @property
    def _of_failures(self) -> str:
        before, after = self.before.failure_rate, self.after.failure_rate
        if self.is_confounded:
            return (
                f"The failure rate went from {percent(before.value)} to {percent(after.value)},"
                f" but the {self.mix} differ too, so neither can be credited."
            )
        old, new = map(percent, self.rates)
        is_plain = (old, new) == (percent(before.value), percent(after.value))
        if self.verdict == "not enough data":
            note = f" At the same mix of {self.mix}, that is {old}, then {new}." * (not is_plain)
            if min(before.total, after.total) < LEAST_CALLS:
                note = f" A verdict needs {LEAST_CALLS} responses on each side."
            return (
                f"Not enough data to tell: {before.count:,} of {before.total:,} calls failed,"
                f" then {after.count:,} of {after.total:,}.{note}"
            )
        subject = "The" if is_plain else f"At the same mix of {self.mix}, the"
        return {
            "better": f"{subject} failure rate fell from {old} to {new}.",
            "worse": f"{subject} failure rate rose from {old} to {new}.",
            "no difference": f"{subject} failure rate is about the same: {old}, then {new}.",
        }[self.verdict]

    def movements(self, most: int) -> list[str]:
        """A sentence each for the types that came, rose, went and fell."""
        moved = {
            movement: [
                f"{each.title}, {' to '.join(map(percent, each.rates))}"
                for each in self.types
                if each.movement == movement
            ]
            for movement in ("came", "rose", "went", "fell")
        }
        return [
            f"{word.capitalize()}: {'; '.join(types[:most])}"
            + (f"; and {len(types) - most:,} more." if len(types) > most else ".")
            for word, types in moved.items()
            if types
        ]


def compare(
    warehouse: Warehouse, before: Scope, after: Scope, *, day_by_day: bool = False
) -> Comparison:
    """Such as `compare(warehouse, replace(scope, model="a"), replace(scope, model="b"))`.

    Two prompt versions are compared within each chain and model, and two models within each
    chain and prompt version. `day_by_day` is for two that ran at the same time.
    """
    same = [name for name in _MIXES if getattr(before, name) == getattr(after, name)]
    by = same if {"model", "prompt_version"} - set(same) else []
    by = [*by, "day"] if day_by_day else by
    old, new = (_Side.read(warehouse, scope, by) for scope in (before, after))
    groups = sorted(old.groups.keys() & new.groups.keys())
    counts = old.signatures + new.signatures
    kinds = by_type(each for each in read_signatures(warehouse) if each.id in counts)
    types = []
    for signatures in kinds.values():
        was, now = (side.rates(signatures) for side in (old, new))
        result, found = _judged([(was[group], now[group]) for group in groups], len(kinds))
        rates = sum(was.values(), Rate()), sum(now.values(), Rate())
        words, movement = description(signatures, counts), _movement(result, *rates)
        types.append(
            TypeComparison(
                signatures[0].type,
                words.title,
                words.category,
                *rates,
                movement,
                (found.before, found.after),
            )
        )
    types.sort(key=lambda each: -abs((each.after.value or 0) - (each.before.value or 0)))
    result, found = _judged(
        [(old.groups[g].failure_rate, new.groups[g].failure_rate) for g in groups]
    )
    every = old.groups.keys() | new.groups.keys()
    mixed = [
        _MIXES.get(name, "days") for n, name in enumerate(by) if len({g[n] for g in every}) > 1
    ]
    is_confounded = found.calls < LEAST_CALLS <= min(old.totals.responded, new.totals.responded)
    return Comparison(
        before=old.totals,
        after=new.totals,
        verdict=result,
        difference=found.interval,
        types=types,
        rates=(found.before, found.after),
        mix=" and ".join(mixed),
        is_confounded=is_confounded,
    )


def verdict(before: Rate, after: Rate, tests: int = 1) -> Verdict:
    return _judged([(before, after)], tests)[0]


def _judged(pairs: Sequence[tuple[Rate, Rate]], tests: int = 1) -> tuple[Verdict, Difference]:
    """The verdict is "no difference" only where the data rules out one that matters."""
    found = difference(pairs, SIGNIFICANCE / tests)
    if found.calls < LEAST_CALLS:
        return "not enough data", Difference(found.before, found.after, calls=found.calls)
    low, high = found.interval
    if low > 0 or high < 0:
        return "worse" if low > 0 else "better", found
    negligible = max(_NEGLIGIBLE_POINTS, _NEGLIGIBLE_PART * min(found.before or 0, 0.2))
    return "no difference" if max(-low, high) <= negligible else "not enough data", found


def _movement(result: Verdict, before: Rate, after: Rate) -> Movement:
    if result == "better":
        return "fell" if after.count else "went"
    if result == "worse":
        return "rose" if before.count else "came"
    return (
        "same" if result == "no difference" and before.count and after.count else "not enough data"
    )


@dataclass(frozen=True)
class _Side:
    totals: Totals
    groups: dict[_Group, Totals]
    signatures: Counter[int]
    leads: Counter[tuple[int, _Group]]
    mentions: Counter[tuple[int, _Group]]

    @classmethod
    def read(cls, warehouse: Warehouse, scope: Scope, by: Sequence[str]) -> "_Side":
        rows = warehouse.totals("calls", scope, by)
        groups = {tuple(row[name] for name in by): Totals.of([row]) for row in rows}
        side = cls(Totals.of(rows), groups, Counter(), Counter(), Counter())
        for row in warehouse.totals("findings", scope, ["signature", *by], ["calls", "mentions"]):
            key = row["signature"], tuple(row[name] for name in by)
            side.signatures[row["signature"]] += row["mentions"]
            side.leads[key], side.mentions[key] = row["calls"], row["mentions"]
        return side

    def rates(self, signatures: Sequence[Signature]) -> dict[_Group, Rate]:
        """A type that another finding hid has neither come nor gone. No call is counted twice."""

        def calls(group: _Group) -> int:
            keys = [(each.id, group) for each in signatures]
            return max(sum(self.leads[key] for key in keys), *(self.mentions[key] for key in keys))

        return {group: Rate(calls(group), each.responded) for group, each in self.groups.items()}
