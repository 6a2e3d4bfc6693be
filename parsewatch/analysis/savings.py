"""Which types to fix first, and what each fix would have saved."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.formatting import compact, listed, quoted, share
from parsewatch.analysis.grouping.harm import SIGNIFICANCE
from parsewatch.analysis.grouping.titles import Description, TypeKey, by_type, description
from parsewatch.analysis.rates import Rate
from parsewatch.analysis.statuses import Place
from parsewatch.plurals import counted
from parsewatch.records import Call
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import latest_calls
from parsewatch.warehouse.failure_types import latest_times, read_signatures
from parsewatch.warehouse.rollups import tokens_of
from parsewatch.warehouse.totals import Rollup

CALLS_READ = 300
MOST_COMPANIONS = 4
LEAST_SHARE_OF_A_COMPANION = 0.2
_LEAST_QUIET_SHARE = 0.1


@dataclass(frozen=True)
class Companion:
    """Another type, in the same responses."""

    id: int | None
    description: Description
    share: float


@dataclass(frozen=True, kw_only=True)
class Saving:
    """Of the scope's calls with a type, those that have no finding once it is fixed.

    Its `companions` are fixed with it. Each count is None where the calls have been pruned.
    """

    calls: int | None
    alone: int | None
    """If no companion is fixed."""
    lost: int | None
    """Those among `calls` that ended with no usable answer, or silently wrong."""
    retry_tokens: int | None
    is_estimate: bool = False
    companions: tuple[Companion, ...] = ()
    chains: tuple[str, ...]

    @property
    def advice(self) -> list[str]:
        """A sentence for each companion."""
        return [
            f"In {share(each.share)} of these calls, also: {each.description.title}."
            f" {each.description.fix}"
            for each in self.companions
        ]

    @property
    def summary(self) -> str:
        if self.calls is None:
            return "What it would save is not known, since its calls have been pruned."
        about, where = "about " * self.is_estimate, listed([*map(quoted, self.chains)])
        saved = f"{about}{counted(self.calls, 'failure')}"
        saved += f" and {compact(self.retry_tokens)} retry tokens" * bool(self.retry_tokens)
        words = f"Would save {saved} in {where}."
        if self.companions:
            fixed = "both" if len(self.companions) == 1 else "all of them"
            alone = f"{about}{self.alone:,}" if self.alone else "none"
            words = f"Fixing {fixed} would save {saved} in {where}; the first alone, {alone}."
        if self.lost:
            lost = "Each" if self.lost == self.calls else f"{self.lost:,}"
            words += f" {lost} of the {self.calls:,}" if self.calls > 1 else " It"
            words += " ended with no usable answer, or silently wrong."
        return words


def worth_fixing(
    warehouse: Warehouse, scope: Scope, types: Iterable[FailureType]
) -> Iterator[FailureType]:
    """Those of the ranked types that go on, and are neither resolved nor muted."""
    for each in types:
        if not all(_has_just_stopped(warehouse, scope, each, at) for at in each.harm.places):
            yield each


def _has_just_stopped(
    warehouse: Warehouse, scope: Scope, failure_type: FailureType, place: Place
) -> bool:
    """The ranking goes by days, which hide a new prompt, model or schema on the last of them."""
    day = failure_type.last_seen
    own = replace(failure_type.narrow(scope), app=place[0], chain=place[1], start=day)
    if not (times := latest_times(warehouse, own, 1)):
        return False

    def by_slice(rollup: Rollup, part: Scope, measure: str) -> Counter[int]:
        rows = warehouse.totals(rollup, part, ["slice"], [measure])
        return +Counter({row["slice"]: row[measure] for row in rows})

    failed, whole = by_slice("findings", own, "calls"), by_slice("calls", own, "responded")
    if not (unharmed := whole.keys() - failed.keys()):
        return False
    later = by_slice("calls", replace(own, since=times[0] + timedelta.resolution), "responded")
    quiet = sum(later[each] for each in unharmed) / whole.total()
    return quiet >= _LEAST_QUIET_SHARE and (1 - quiet) ** failed.total() < SIGNIFICANCE


def saving(warehouse: Warehouse, scope: Scope, failure_type: FailureType) -> Saving:
    """In the apps and chains where the type goes on, or else in all."""
    places = failure_type.harm.places or tuple(failure_type.places)
    apps, chains = (tuple(dict.fromkeys(place[n] for place in places)) for n in (0, 1))
    scope = replace(scope, app=apps, chain=chains, types=None, category=None)
    own: Counter[str] = Counter()
    further_findings = 0
    measures = ["calls", "recovered", "retry_tokens", "mentions"]
    for row in warehouse.totals("findings", scope, ["type", "category", "app", "chain"], measures):
        further_findings += row["mentions"] - row["calls"]
        is_own = (row["type"], row["category"]) == (failure_type.id, failure_type.category)
        if is_own and (row["app"], row["chain"]) in places:
            own.update({name: row[name] for name in measures})
    calls, lost, tokens = own["calls"], own["calls"] - own["recovered"], own["retry_tokens"]
    whole = Saving(calls=calls, alone=calls, lost=lost, retry_tokens=tokens, chains=chains)
    if not (calls and further_findings):
        return whole
    # No rollup says which findings came together.
    latest = latest_calls(warehouse, failure_type.narrow(scope), limit=CALLS_READ)
    read = [
        (c, _types_in(c) - {failure_type.type_key}) for c in latest if (c.app, c.chain) in places
    ]
    if not read:
        return Saving(calls=None, alone=None, lost=None, retry_tokens=None, chains=chains)
    others = Counter(other for _, found in read for other in sorted(found, key=str))
    common = {
        other: count / len(read)
        for other, count in others.most_common(MOST_COMPANIONS)
        if count >= LEAST_SHARE_OF_A_COMPANION * len(read)
    }
    cured = [call for call, found in read if found <= common.keys()]

    def part_of(total: int, measure: Callable[[Call], int]) -> int:
        part = Rate(sum(map(measure, cured)), sum(measure(call) for call, _ in read))
        return round(total * (len(cured) / len(read) if part.value is None else part.value))

    saved = part_of(calls, lambda _: 1)
    return Saving(
        calls=saved,
        alone=round(calls * sum(not found for _, found in read) / len(read)),
        lost=min(part_of(lost, _is_lost), saved),
        retry_tokens=part_of(tokens, _retry_tokens),
        is_estimate=len(read) < calls,
        companions=_companions(warehouse, scope, common),
        chains=chains,
    )


def _types_in(call: Call) -> set[TypeKey]:
    findings = call.first_response.findings if call.first_response else ()
    return {finding.type or finding.category for finding in findings}


def _is_lost(call: Call) -> bool:
    return call.outcome != "recovered" or bool(call.first_response and call.first_response.ok)


def _retry_tokens(call: Call) -> int:
    responses = [each for each in call.attempts if not each.is_provider_error]
    return sum(map(tokens_of, responses[1:]))


def _companions(
    warehouse: Warehouse, scope: Scope, shares: dict[TypeKey, float]
) -> tuple[Companion, ...]:
    if not shares:
        return ()
    members = by_type(read_signatures(warehouse))
    rows = warehouse.totals("findings", scope, ["signature"], ["mentions"])
    counts = {row["signature"]: row["mentions"] for row in rows}
    return tuple(
        Companion(members[key][0].type, description(members[key], counts), part)
        for key, part in shares.items()
        if key in members  # or it has been clustered meanwhile
    )
