"""A report's sections, as blocks that Markdown and HTML both lay out.

In every text, backticks enclose what was recorded.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.alerts.links import link_to_comparison
from parsewatch.analysis.attention import explain
from parsewatch.analysis.changes import Change
from parsewatch.analysis.comparison import Comparison
from parsewatch.analysis.cures import Paste
from parsewatch.analysis.examples import excerpt
from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.formatting import category_of, number, percent, quoted, share
from parsewatch.analysis.grouping.states import Standing
from parsewatch.analysis.periods import WEEK
from parsewatch.analysis.rates import Rate
from parsewatch.analysis.report.weekly import Fix, WeeklyReport
from parsewatch.analysis.retries import Retries, RetryEconomics
from parsewatch.plurals import counted

MOST_ROWS = 15
_EXAMPLE_CONTEXT = 100
_MOST_CHAINS_NAMED = 3
_WEEKS_OF_A_FIX = 4


@dataclass(frozen=True)
class Cell:
    text: str
    family: str = ""
    """Gives the cell a dot, or its bar, in that family's colour."""
    bar: float | None = None
    state: bool = False
    sparkline: Sequence[float] = ()


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    """A heading that starts with `>` is of a column of numbers."""
    rows: Sequence[Sequence[str | Cell]]


@dataclass(frozen=True)
class Card:
    title: str
    lines: Sequence[str]
    excerpt: tuple[str, str, str] | None = None
    pastes: Sequence[Paste] = ()
    link: str | None = None
    """Where the dashboard shows more."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[str | Table | Card]
    in_appendix: bool = False


@dataclass(frozen=True)
class Figure:
    label: str
    now: str
    before: str
    change: str
    note: str


def figures(report: WeeklyReport) -> list[Figure]:
    """The headline, against the week before."""
    now, before = report.now, report.before

    def rate(label: str, name: str, note: str = "") -> Figure:
        new: Rate = getattr(now, name)
        old: Rate = getattr(before, name)
        counts = note or f"{new.count:,} of {new.total:,}"
        change = fmt.points(new.value, old.value)
        return Figure(label, percent(new.value), percent(old.value), change, counts)

    growth = fmt.NO_VALUE if report.in_progress else fmt.growth(now.calls, before.calls)
    errors = counted(now.provider_errors, "provider error")
    spent = f"{fmt.compact(now.retry_tokens)} tokens, {fmt.duration(now.retry_ms)}"
    return [
        Figure("Calls", number(now.calls), number(before.calls), growth, errors),
        rate("Failure rate", "failure_rate", f"{now.rejected:,} rejected, {now.silent:,} silent"),
        rate("Silent failures", "silent_rate"),
        rate("Success before retries", "success_before_retries"),
        rate("Success after retries", "success_after_retries"),
        rate("Tokens spent on retries", "retry_token_share", spent),
    ]


def sections(report: WeeklyReport) -> list[Section]:
    if not report.now.calls:
        return []
    found = [
        Section("What broke", [*_losses(report), *_trouble(report)]),
        Section("What changes did", [*_changes(report), *_resolved(report)]),
        Section("Top fixes", [_fix(rank, fix) for rank, fix in enumerate(report.fixes, 1)]),
        Section("Retries", [*_retries(report), *_limits(report)]),
        Section("Failure types", [*_types(report)], in_appendix=True),
        Section("Falling and gone", [*_eased(report)], in_appendix=True),
        Section("Taxonomy", [*_taxonomy(report)], in_appendix=True),
        Section("Retry economics", [*_economics(report)], in_appendix=True),
    ]
    return [section for section in found if section.blocks]


def _table(headings: Sequence[str], rows: Sequence[Sequence[str | Cell]]) -> Iterator[str | Table]:
    if rows:
        yield Table(headings, rows[:MOST_ROWS])
    if len(rows) > MOST_ROWS:
        yield f"The JSON report has the other {len(rows) - MOST_ROWS:,}."


def _taxonomy(report: WeeklyReport) -> Iterator[str | Table]:
    failures, earlier = report.now.failure_rate.count, report.weeks[-2]
    rows = [
        (
            Cell(category_of(name).label, category_of(name).family),
            quoted(name),
            number(count),
            Cell(share(count / failures), category_of(name).family, count / failures),
            percent(Rate(count, report.now.responded).value),
            percent(Rate(earlier.categories.get(name, 0), earlier.totals.responded).value),
        )
        for name, count in report.categories
    ]
    if rows:
        yield Table(("Category", "Id", ">Calls", ">Share", ">Rate", ">Week before"), rows)
    if report.provider_errors:
        errors = (
            f"{category_of(c).label.lower()} ({n:,})" for c, n in report.provider_errors.items()
        )
        yield f"Provider errors are counted apart, in attempts: {', '.join(errors)}."


def _title(failure_type: FailureType) -> Cell:
    return Cell(failure_type.title, failure_type.family)


def _chains(failure_type: FailureType) -> str:
    return fmt.listed([*map(quoted, failure_type.chains)], 2)


def _losses(report: WeeklyReport) -> Iterator[str]:
    now = report.now
    if not (now.failed or now.silent):
        yield "Every call ended with an answer that the parser accepted, or that was repaired."
    totals = {chain: each.totals for chain, each in report.retries_by_chain.items()}
    for name, what in (
        ("failed", "{calls} ended with no usable answer"),
        ("unanswered_rate.count", "{count:,} of these got only provider errors"),
        ("silent", "{calls} got past the parser with a fault"),
    ):
        counts = +Counter({chain: attrgetter(name)(each) for chain, each in totals.items()})
        where = [f"{n:,} of {totals[c].calls:,} in {quoted(c)}" for c, n in counts.most_common()]
        if rest := sum(n for _, n in counts.most_common()[_MOST_CHAINS_NAMED:]):
            where[_MOST_CHAINS_NAMED:] = [f"and {rest:,} elsewhere"]
        if where:
            words = what.format(count=counts.total(), calls=counted(counts.total(), "call"))
            yield f"{words}: {', '.join(where)}."


def _trouble(report: WeeklyReport) -> Iterator[str | Table]:
    if report.is_first:
        yield "This is the first week on record, so no type is listed here just for being new."
    rows = [
        (Cell(alert.kind, state=True), _title(each), _chains(each), alert.detail)
        for alert in report.trouble
        if (each := alert.failure_type) and not (report.is_first and alert.kind == "new")
    ]
    yield from _table(("State", "Failure type", "Chains", "What happened"), rows)
    if any(each.state is None for each in report.types):
        yield "Some failures are not clustered yet and have no state. Run `parsewatch analyze`."


def _resolved(report: WeeklyReport) -> Iterator[str | Table]:
    first = report.period.start - _WEEKS_OF_A_FIX * WEEK
    rows = [
        (_title(each), quoted(said.entry.chain), fmt.day_name(said.entry.time), said.summary())
        for each in report.types
        for said in each.statuses
        if said.status == "resolved" and said.entry.time.date() >= first and said.is_quiet
    ]
    yield from _table(("Resolved", "Chain", "On", "Up to today"), rows)


def _eased(report: WeeklyReport) -> Iterator[str | Table]:
    rows = [
        (Cell(state, state=True), _title(each), _what_happened(each, each.standing))
        for state in ("falling", "gone")
        for each in report.types
        if each.standing and each.state == state
    ]
    yield from _table(("State", "Failure type", "What happened"), rows)


def _what_happened(failure_type: FailureType, standing: Standing) -> str:
    last = f" Last seen on {fmt.day_name(failure_type.last_seen)}."
    return explain(standing) + last * (standing.state == "gone")


def _fix(rank: int, fix: Fix) -> Card:
    each = fix.failure_type
    notes = [f"Seen since {each.since}."] * bool(each.since)
    if 2 * each.harm.calls < (fix.saving.calls or 0):
        notes.append(f"It has eased: at its latest rate, that would be {number(each.harm.calls)}.")
    notes += [f"{each.silent:,} got past the parser."] * bool(each.silent)
    if each.repairable:
        notes.append(f"`parsewatch.repair` mends {share(each.repairable_share)}.")
    parts = excerpt(fix.example.failed, _EXAMPLE_CONTEXT) if fix.example else None
    shown = parts if parts and "".join(parts).strip() else None
    title = "; ".join([each.title, *(other.description.title for other in fix.saving.companions)])
    return Card(
        f"{rank}. {title}",
        [fix.words, " ".join([fix.saving.summary, *notes])],
        shown,
        fix.cure.pastes,
    )


def _types(report: WeeklyReport) -> Iterator[str | Table]:
    rows = [
        (
            _title(each),
            Cell(each.status if each.is_quiet else each.state or fmt.NO_VALUE, state=True),
            _chains(each),
            Cell(number(each.count), each.family, sparkline=each.sparkline),
            share(each.share),
            number(each.lost),
            number(each.silent),
            share(each.repairable_share),
        )
        for each in report.types
        if each.count
    ]
    headings = (
        "Failure type",
        "State",
        "Chains",
        ">Calls",
        ">Share",
        ">Lost",
        ">Silent",
        ">Repairable",
    )
    yield from _table(headings, rows)


def _retries(report: WeeklyReport) -> Iterator[str | Table]:
    """The calls that each step added to those with an answer, up to the headline's figure."""
    now, whole = report.now, report.retries
    if not (now.recovered or whole.curve):
        yield whole.reason
        return
    repaired = now.recovered - whole.carried - whole.retries.recovery.count
    steps: list[tuple[str, int, Retries | None]] = [
        ("First attempt", now.first_try, None),
        ("After a provider error", whole.carried, None),
        ("Local repair" + " or cache" * (repaired > now.repaired), max(repaired, 0), None),
        *((f"Retry {s.retry}", s.retries.recovery.count, s.retries) for s in whole.curve),
    ]
    rows, so_far = [], 0
    for name, answered, retries in steps:
        # A call may have gone on after a retry that was accepted.
        so_far = min(so_far + answered, now.success_after_retries.count)
        if answered or retries:
            made = (
                (
                    number(retries.recovery.total),
                    fmt.compact(retries.tokens or None),
                    fmt.money(retries.cost),
                )
                if retries
                else ("", "", "")
            )
            rows.append((name, *made, number(answered), percent(so_far / now.calls)))
    yield Table(("Step", ">Made", ">Tokens", ">List price", ">Answered", ">Success so far"), rows)
    if whole.retries.price_note:
        yield whole.retries.price_note


def _limits(report: WeeklyReport) -> Iterator[str]:
    advised = [pair for pair in report.retries_by_chain.items() if pair[1].max_retries is not None]
    for chain, each in advised[:_MOST_CHAINS_NAMED]:
        yield f"For {quoted(chain)}, set `max_retries` to {each.max_retries}. {each.reason}"


def _economics(report: WeeklyReport) -> Iterator[str | Table]:
    whole = report.retries
    if not whole.curve:
        return
    costs = (">Made", ">Recovered", ">Time each", ">Tokens each", ">List price")
    categories = [
        (
            Cell(category_of(name).label, category_of(name).family),
            *_costs(retries),
            Cell("wasted", state=True) if retries.is_wasted else "",
        )
        for name, retries in whole.by_category.items()
    ]
    yield from _table(("Retried after", *costs, ">Verdict"), categories)
    chains = [
        _chain(*pair)
        for pair in report.retries_by_chain.items()
        if pair[1].totals.rejected or pair[1].carried
    ]
    yield from _table(("Chain", ">Success before", ">After", ">`max_retries`", "Why"), chains)


def _costs(retries: Retries) -> Sequence[str | Cell]:
    return (
        number(retries.recovery.total),
        Cell(share(retries.recovery.value), "other", retries.recovery.value),
        fmt.duration(retries.latency_ms_each),
        number(retries.tokens_each),
        fmt.money(retries.cost),
    )


def _chain(chain: str, economics: RetryEconomics) -> Sequence[str]:
    rates = economics.totals.success_before_retries, economics.totals.success_after_retries
    advice = number(economics.max_retries), economics.reason
    return quoted(chain), *(percent(rate.value) for rate in rates), *advice


def _changes(report: WeeklyReport) -> Iterator[str | Card]:
    for change, effect in report.changes:
        title = f"{fmt.moment(change.time)}: {change.summary}"
        yield Card(title, [*_effects(change, effect)], link=link_to_comparison(change))
    if report.changes_left_out:
        yield f"Not shown: {counted(report.changes_left_out, 'more change')}."
    if not report.changes:
        yield "No chain took up another prompt or model."


def _effects(change: Change, effect: Comparison) -> Iterator[str]:
    low, high = (fmt.points(bound, 0) for bound in effect.difference)
    interval = f" The 95% interval of the change is {low} to {high}."
    yield effect.summary + interval * (effect.verdict != "not enough data")
    yield " ".join(change.sides(effect))
    yield from effect.movements(MOST_ROWS)
