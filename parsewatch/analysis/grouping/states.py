"""A failure type's state in a week."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, NamedTuple

from parsewatch.analysis.periods import WEEK, monday_of, today
from parsewatch.analysis.rates import Rate, Shift, shift
from parsewatch.analysis.statuses import Place
from parsewatch.warehouse import Scope, Warehouse

State = Literal["new", "ongoing", "rising", "falling", "idle", "gone", "regressed"]
Weekly = Mapping[date, Counter[Place]]

TROUBLE: tuple[State, ...] = ("regressed", "rising", "new")
QUIET_WEEKS = 4
BASELINE_WEEKS = 4
FALSE_ALARM_RATE = 0.04
"""For a week's types together."""
LEAST_ODDS_RATIO = 1.25
"""With enough traffic any wobble is significant."""
_SAME_LEVEL = 0.005
_LOOKS_AT_AN_OPEN_WEEK = 5


@dataclass(frozen=True)
class Standing:
    """A state, and the rates behind it. They are of the chains in which the type occurs."""

    week: date
    state: State
    rate: Rate
    baseline: Rate


class Standings(NamedTuple):
    now: Standing | None = None
    before: Standing | None = None

    @property
    def trouble(self) -> Standing | None:
        """That of the week, or of the week before unless it has eased."""
        if self.now and self.now.state == "falling":
            return None
        return next((each for each in self if each and each.state in TROUBLE), None)


def standing(week: date, counts: Weekly, traffic: Weekly, types: int) -> Standing | None:
    """None before a type's first week.

    `counts` has the type's calls and `traffic` all that got a response, by week and chain.
    `types` is how many types are tested.
    """
    seen = sorted(each for each, chains in counts.items() if each < week and chains)
    now = counts.get(week, Counter())
    if not seen and not now:
        return None
    home = sum((counts[each] for each in seen if each > seen[-1] - QUIET_WEEKS * WEEK), Counter())
    chains = list(home | now)
    is_open = week >= monday_of(today())

    def rates(*weeks: date) -> list[Rate]:
        return [
            Rate(_total(counts, weeks, chain), _total(traffic, weeks, chain)) for chain in chains
        ]

    def moved(earlier: list[date], later: list[date]) -> Shift:
        return shift(zip(rates(*earlier), rates(*later), strict=True))

    def ran(each: date) -> bool:
        """A chain that stopped has fixed nothing, even if a minor one goes on."""
        return 2 * sum(n for chain, n in home.items() if traffic[each][chain]) > home.total()

    # The baseline reaches back while the rate was level, so that one step rises only once.
    baseline: list[date] = []
    for each in (week - back * WEEK for back in range(1, BASELINE_WEEKS + 1)):
        if baseline and moved([each], baseline).exceeds(_SAME_LEVEL):
            break
        baseline.append(each)
    # Nor does it reach back to before the type came, or came back.
    began = min(set(baseline) & set(seen), default=date.min)
    baseline = [each for each in baseline if each >= began]

    state: State = "new"
    if seen:
        # A week in progress may yet see the type.
        last = week - WEEK if now or is_open else week
        quiet = sum(seen[-1] < each <= last and ran(each) for each in traffic)
        level = FALSE_ALARM_RATE / max(types, 1) / (_LOOKS_AT_AN_OPEN_WEEK if is_open else 1)
        change = moved(baseline, [week])
        if quiet >= QUIET_WEEKS:
            state = "regressed" if now else "gone"
        elif change.exceeds(level, LEAST_ODDS_RATIO):
            state = "rising" if change.odds_ratio > 1 else "falling"
        else:
            is_running = ran(week) or (is_open and ran(week - WEEK))
            is_recent = week - seen[-1] <= QUIET_WEEKS * WEEK
            state = "ongoing" if now or (is_running and is_recent) else "idle"
    return Standing(week, state, sum(rates(week), Rate()), sum(rates(*baseline), Rate()))


def _total(weekly: Weekly, weeks: tuple[date, ...], chain: Place) -> int:
    return sum(weekly[week][chain] for week in weeks if week in weekly)


def standings(
    warehouse: Warehouse,
    scope: Scope,
    week: date,
    days_seen: Mapping[int, Collection[date]],
    quiet: Mapping[int, Collection[Place]],
) -> dict[int, tuple[Standings, Standings]]:
    """Each type's standing in a week and the one before: in all chains, and in those not `quiet`.

    `scope` ends within that week. `days_seen` has at least each type's last day before both.
    """
    recent = week - (BASELINE_WEEKS + 1) * WEEK
    counts: defaultdict[int, dict[date, Counter[Place]]] = defaultdict(dict)

    def read(part: Scope) -> None:
        for row in warehouse.totals("findings", part, ["type", "week", "app", "chain"], ["calls"]):
            if row["calls"] and row["type"] in days_seen:
                chains = counts[row["type"]].setdefault(row["week"], Counter())
                chains[row["app"], row["chain"]] = row["calls"]

    read(replace(scope, start=recent))
    # Splitting all history by chain is slow. Only types that have been away need older weeks.
    away = {
        identity: max(earlier)
        for identity, days in days_seen.items()
        if (earlier := [day for day in days if day < week - WEEK]) and max(earlier) < recent
    }
    if away:
        start = monday_of(min(away.values())) - (QUIET_WEEKS - 1) * WEEK
        read(replace(scope, start=start, end=max(away.values()), types=tuple(away)))
    traffic: defaultdict[date, Counter[Place]] = defaultdict(Counter)
    since = replace(scope, start=min([recent, *away.values()]))
    for row in warehouse.totals("calls", since, ["week", "app", "chain"], ["responded"]):
        traffic[row["week"]][row["app"], row["chain"]] = row["responded"]

    tested = {
        monday: sum(
            any(monday - BASELINE_WEEKS * WEEK <= each <= monday for each in weeks)
            for weeks in counts.values()
        )
        for monday in (week, week - WEEK)
    }

    def in_both_weeks(weeks: Weekly) -> Standings:
        return Standings(*(standing(at, weeks, traffic, types) for at, types in tested.items()))

    found = {}
    for identity, weeks in counts.items():
        everywhere = heard = in_both_weeks(weeks)
        if left_out := quiet.get(identity):
            heard = in_both_weeks({at: _without(chains, left_out) for at, chains in weeks.items()})
        found[identity] = everywhere, heard
    return found


def _without(counts: Counter[Place], chains: Collection[Place]) -> Counter[Place]:
    return Counter({chain: count for chain, count in counts.items() if chain not in chains})
