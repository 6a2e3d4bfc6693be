"""A report's sections, as blocks that Markdown and HTML both lay out.

In every text, backticks enclose what was recorded.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.attention import explain
from parsewatch.analysis.changes import Change
from parsewatch.analysis.comparison import Comparison
from parsewatch.analysis.cures import Paste
from parsewatch.analysis.examples import excerpt
from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.formatting import category_of, number, percent, quoted, share
from parsewatch.analysis.grouping.states import Standing
from parsewatch.analysis.rates import Rate
from parsewatch.analysis.report.weekly import Fix, WeeklyReport
from parsewatch.analysis.retries import Retries, RetryEconomics
from parsewatch.plurals import counted

MOST_ROWS = 15
_EXAMPLE_CONTEXT = 100
_STATES = ("regressed", "rising", "new", "falling", "gone")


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


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[str | Table | Card]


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
        Section("Taxonomy", [*_taxonomy(report)]),
        Section("New, rising, regressed and gone", [*_movements(report)]),
        Section("Top fixes", [_fix(rank, fix) for rank, fix in enumerate(report.fixes, 1)]),
        Section("Failure types", [*_types(report)]),
        Section("Retry economics", [*_retries(report)]),
        Section("Prompt and model changes", [*_changes(report)]),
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


def _movements(report: WeeklyReport) -> Iterator[str | Table]:
    if report.is_first:
        yield "This is the first week on record, so every type is new."
        return
    rows = [
        (Cell(state, state=True), _title(each), _what_happened(each, each.standing))
        for state in _STATES
        for each in report.types
        if each.standing and each.state == state
    ]
    yield from _table(("State", "Failure type", "What happened"), rows)
    if any(each.state is None for each in report.types):
        yield "Some failures are not clustered yet and have no state. Run `parsewatch analyze`."
    elif not rows:
        yield "No type changed its state."


def _what_happened(failure_type: FailureType, standing: Standing) -> str:
    last = f" Last seen on {fmt.day_name(failure_type.last_seen)}."
    return explain(standing) + last * (standing.state == "gone")


def _fix(rank: int, fix: Fix) -> Card:
    each = fix.failure_type
    saves = f"Would save {counted(each.count, 'failure')} ({share(each.share)} of all)"
    if each.retry_tokens:
        saves += f" and {fmt.compact(each.retry_tokens)} retry tokens"
    saves += f" in {fmt.listed([quoted(chain) for chain in each.chains])}."
    notes = [f"Seen since {each.since}."] * bool(each.since)
    notes += [f"{each.silent:,} got past the parser."] * bool(each.silent)
    if each.repairable:
        notes.append(f"`parsewatch.repair` mends {share(each.repairable_share)}.")
    parts = excerpt(fix.example.failed, _EXAMPLE_CONTEXT) if fix.example else None
    shown = parts if parts and "".join(parts).strip() else None
    return Card(
        f"{rank}. {each.title}", [each.fix, " ".join([saves, *notes])], shown, fix.cure.pastes
    )


def _types(report: WeeklyReport) -> Iterator[str | Table]:
    rows = [
        (
            _title(each),
            Cell(each.state or fmt.NO_VALUE, state=True),
            fmt.listed([quoted(chain) for chain in each.chains], 2),
            Cell(number(each.count), each.family, sparkline=each.sparkline),
            share(each.share),
            number(each.silent),
            share(each.repairable_share),
        )
        for each in report.types
        if each.count
    ]
    headings = ("Failure type", "State", "Chains", ">Calls", ">Share", ">Silent", ">Repairable")
    yield from _table(headings, rows)


def _retries(report: WeeklyReport) -> Iterator[str | Table]:
    whole = report.retries
    if not whole.curve:
        yield whole.reason
        return
    costs = (">Made", ">Recovered", ">Time each", ">Tokens each", ">List price")
    steps = [(f"Retry {s.retry}", *_costs(s.retries), percent(s.success)) for s in whole.curve]
    yield Table(("Attempt", *costs, ">Success up to here"), steps)
    categories = [
        (
            Cell(category_of(name).label, category_of(name).family),
            *_costs(retries),
            Cell("wasted", state=True) if retries.is_wasted else "",
        )
        for name, retries in whole.by_category.items()
    ]
    yield from _table(("Retried after", *costs, ">Verdict"), categories)
    if whole.retries.price_note:
        yield whole.retries.price_note
    chains = [_chain(*pair) for pair in report.retries_by_chain.items() if pair[1].totals.rejected]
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
        yield Card(f"{fmt.moment(change.time)}: {change.summary}", [*_effects(change, effect)])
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
