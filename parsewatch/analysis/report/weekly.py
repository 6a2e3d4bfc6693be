"""All that a week's report says, before it is put into words."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice, zip_longest

from parsewatch.analysis.attention import Alert, type_alerts
from parsewatch.analysis.changes import Change, changes
from parsewatch.analysis.comparison import Comparison
from parsewatch.analysis.cures import Cure, cure_for
from parsewatch.analysis.examples import Example, examples
from parsewatch.analysis.failure_types import FailureType, failure_types
from parsewatch.analysis.formatting import quoted
from parsewatch.analysis.overview import Point, Totals, provider_errors, trend
from parsewatch.analysis.periods import (
    WEEK,
    Period,
    last_full_week,
    today,
    week_name,
    weeks_with_calls,
)
from parsewatch.analysis.retries import RetryEconomics, retry_economics
from parsewatch.analysis.savings import Saving, saving, worth_fixing
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.properties import is_simulated
from parsewatch.warehouse.scope import EVERYTHING

TREND_WEEKS = 12
MOST_FIXES = 5
MOST_CHANGES = 12


@dataclass(frozen=True)
class Fix:
    failure_type: FailureType
    example: Example | None
    cure: Cure
    saving: Saving

    @property
    def words(self) -> str:
        """The type's fix, then that of each type that fails with it."""
        return " ".join([self.failure_type.fix, *self.saving.advice])

    @property
    def advice(self) -> str:
        """The words with the prompt's sentence, for a format that has one text for both."""
        sentence = self.cure.prompt_sentence.replace("`", "'")
        return f"{self.words} For the prompt, untested: `{sentence}`" if sentence else self.words


@dataclass(frozen=True, kw_only=True)
class WeeklyReport:
    period: Period
    scope: Scope
    simulated: bool
    in_progress: bool
    is_first: bool
    """No earlier week has calls."""
    stands_in: bool
    """No week was asked for, and the last full one has no calls."""
    latest_week: date | None
    """The Monday of the newest week with calls, which may be after this one."""
    weeks: list[Point]
    """The last weeks, ending with the one before and this one."""
    types: list[FailureType]
    fixes: list[Fix]
    provider_errors: dict[str, int]
    retries: RetryEconomics
    retries_by_chain: dict[str, RetryEconomics]
    changes: list[tuple[Change, Comparison]]
    changes_left_out: int

    @property
    def week(self) -> str:
        return week_name(self.period.start)

    @property
    def title(self) -> str:
        return f"Error taxonomy, {self.week}"

    @property
    def filters(self) -> dict[str, tuple[str, ...]]:
        given = self.scope.slice_names
        return {n: (v,) if isinstance(v, str) else v for n, v in given.items() if v is not None}

    @property
    def limited_to(self) -> str:
        return "; ".join(
            f"{name.replace('_', ' ')} {', '.join(map(quoted, values))}"
            for name, values in self.filters.items()
        )

    @property
    def now(self) -> Totals:
        return self.weeks[-1].totals

    @property
    def before(self) -> Totals:
        return self.weeks[-2].totals

    @property
    def trouble(self) -> list[Alert]:
        """The types that are new, rising or back this week, but for the resolved and muted."""
        return [
            alert
            for each in self.types
            for alert in type_alerts([each])
            if alert.resolved or alert.week == self.period.start
        ]

    @property
    def categories(self) -> list[tuple[str, int]]:
        return Counter(self.weeks[-1].categories).most_common()


def usual_week(weeks: Sequence[date]) -> date:
    """Of the weeks with calls: the last full one if it is among them, else the latest so far."""
    full = last_full_week()
    return full if full in weeks else max((week for week in weeks if week <= today()), default=full)


def _in_turns(found: Sequence[Change]) -> list[Change]:
    """Each chain's latest of each kind first, so that one's many edits crowd out no other's."""
    queues = defaultdict(list)
    for change in reversed(found):
        queues[change.app, change.chain, change.kind].append(change)
    return [change for turn in zip_longest(*queues.values()) for change in turn if change]


def weekly_report(
    warehouse: Warehouse, week: date | None = None, scope: Scope = EVERYTHING
) -> WeeklyReport:
    """The report of any day's week, by default of `usual_week`. The scope's times are ignored."""
    always = replace(scope.on_days(None, None), types=None, category=None)
    period = Period.week(week or usual_week(weeks_with_calls(warehouse, always)))
    scope, known = period.limit(always), Period.of(warehouse, always)
    has_calls = bool(warehouse.totals("calls", known.limit(scope), (), ["calls"])[0]["calls"])
    first = max(period.start - (TREND_WEEKS - 1) * WEEK, Period.week(known.start).start)
    types = failure_types(warehouse, scope)
    retries, by_chain = retry_economics(warehouse, scope)
    changed = _in_turns(changes(warehouse, scope))
    return WeeklyReport(
        period=period,
        scope=scope,
        simulated=is_simulated(warehouse),
        in_progress=period.start <= today() <= period.end,
        is_first=known.start >= period.start,
        stands_in=week is None and period.start != last_full_week(),
        latest_week=Period.week(known.end).start if has_calls else None,
        weeks=trend(warehouse, replace(scope, start=min(first, period.start - WEEK)), "week"),
        types=types,
        fixes=[
            Fix(
                each,
                next(iter(examples(warehouse, scope, each, 1)), None),
                cure_for(warehouse, scope, each),
                saving(warehouse, scope, each),
            )
            for each in islice(worth_fixing(warehouse, scope, types), MOST_FIXES)
        ],
        provider_errors=provider_errors(warehouse, scope),
        retries=retries,
        retries_by_chain=by_chain,
        changes=[
            (change, change.effect(warehouse))
            for change in sorted(changed[:MOST_CHANGES], key=lambda change: change.time)
        ],
        changes_left_out=len(changed[MOST_CHANGES:]),
    )
