"""The sentences that open a report."""

from parsewatch.analysis.comparison import Comparison, Verdict, verdict
from parsewatch.analysis.formatting import (
    category_of,
    compact,
    day_name,
    listed,
    money,
    percent,
    share,
)
from parsewatch.analysis.grouping.states import TROUBLE
from parsewatch.analysis.periods import last_full_week, today, week_name
from parsewatch.analysis.report.weekly import WeeklyReport
from parsewatch.plurals import counted

_MOST_NAMED = 2


def subtitle(report: WeeklyReport) -> str:
    parts = [f"{day_name(report.period.start)} to {day_name(report.period.end)}, UTC"]
    parts += ["week in progress"] * report.in_progress
    parts += [f"only {report.limited_to}"] * bool(report.filters)
    return " · ".join(parts + ["simulated data"] * report.simulated)


def summary(report: WeeklyReport) -> list[str]:
    if not report.now.calls:
        return _without_calls(report)
    parts = (_stand_in, _rate, _main_change, _unanswered, _first_fix, _movement, _retries)
    return [sentence for part in parts if (sentence := part(report))]


def _stand_in(report: WeeklyReport) -> str:
    return report.stands_in * (
        f"The last full week, {week_name(last_full_week())}, has no calls, so this report covers"
        f" {report.week}, the latest that has."
    )


def _main_change(report: WeeklyReport) -> str:
    """The latest that did harm and was not made good, or else the latest that helped."""
    latest = {(c.app, c.chain): (c, effect) for c, effect in report.changes if _moves(effect)}
    if not latest:
        return ""
    change, effect = max(latest.values(), key=lambda c: ("worse" in _moves(c[1]), c[0].time))
    return f"{change.summary}: {effect.summary[0].lower()}{effect.summary[1:]}"


def _moves(effect: Comparison) -> set[Verdict]:
    """Also where a prompt and a model came at once, and neither can be credited."""
    rates = effect.before.failure_rate, effect.after.failure_rate
    failures = verdict(*rates) if effect.is_confounded else effect.verdict
    return {each for each in (failures, effect.unanswered) if each in ("better", "worse")}


def _unanswered(report: WeeklyReport) -> str:
    """Provider errors are no failure type, but may have cost more calls than any that is."""
    calls = report.now.unanswered_rate.count
    if calls <= max((fix.saving.lost or 0 for fix in report.fixes), default=0):
        return ""
    cause = category_of(next(iter(report.provider_errors)))
    return (
        f"{counted(calls, 'call')} got no response. The commonest provider error is"
        f" “{cause.label}”: {cause.fix[0].lower()}{cause.fix[1:]}"
    )


def _without_calls(report: WeeklyReport) -> list[str]:
    if report.period.start > today():
        first = f"{report.week} has not begun."
    else:
        first = f"No calls were recorded in {report.week}{' so far' * report.in_progress}."
    if report.latest_week:
        return [first, f"The latest week with calls is {week_name(report.latest_week)}."]
    if report.filters:
        return [first, f"No week has calls for {report.limited_to}."]
    return [first, "Call `parsewatch.watch()` in your app to start recording."]


def _rate(report: WeeklyReport) -> str:
    now, before = report.now.failure_rate, report.before.failure_rate
    if not now.total:
        errors = counted(report.now.provider_errors, "provider error")
        return f"None of {counted(report.now.calls, 'call')} got a response: {errors}."
    if not before.total:
        against = "in the first week on record" if report.is_first else "after a week with none"
    else:
        against = {"worse": "up from", "better": "down from"}.get(verdict(before, now), "against")
        against += f" {percent(before.value)} the week before"
    left = f"; {report.now.failed:,} ended with no usable answer" * bool(report.now.failed)
    return (
        f"{percent(now.value)} of {counted(now.total, 'first response')} failed"
        f"{' so far' * report.in_progress}, {against}{left}."
    )


def _first_fix(report: WeeklyReport) -> str:
    if not report.fixes:
        if report.now.failure_rate.count:
            return "Nothing is left to fix: each failure type has stopped, or is resolved or muted."
        return "" if report.now.failed else "There is no failure to fix."
    first = report.fixes[0].failure_type
    advice = _first_sentence(first.fix)
    companions = "; ".join(each.description.title for each in report.fixes[0].saving.companions)
    also = f" The same replies have: {companions}." if companions else ""
    return f"{first.summary[:-1]}; {advice[0].lower()}{advice[1:].rstrip('.')}.{also}"


def _first_sentence(text: str) -> str:
    stops = (at for at in range(len(text)) if text.startswith(". ", at))
    return text[: next((at for at in stops if text.count("`", 0, at) % 2 == 0), None)]


def _movement(report: WeeklyReport) -> str:
    if report.is_first:
        return "Later weeks will be compared with this one."
    if report.types and all(each.state is None for each in report.types):
        return "Run `parsewatch analyze` to see which failure types are new or rising."
    if not (trouble := report.trouble):
        is_quieted = any(each.state in TROUBLE for each in report.types)
        return f"No {'open ' * is_quieted}failure type is new, rising or regressed."
    named = "; ".join(f"{each.title}, {each.kind}" for each in trouble[:_MOST_NAMED])
    named += f"; and {len(trouble) - _MOST_NAMED:,} more" * (len(trouble) > _MOST_NAMED)
    needs = "needs" if len(trouble) == 1 else "need"
    return f"{counted(len(trouble), 'failure type')} {needs} attention: {named}."


def _retries(report: WeeklyReport) -> str:
    now, retries = report.now, report.retries.retries
    if not retries.recovery.total:
        repairable = sum(each.repairable for each in report.types) - now.repaired
        if repairable <= 0:
            return ""
        part = share(repairable / now.failure_rate.count)
        return f"`parsewatch.repair` would have mended {part} of the failures with no model call."
    without = f", without {retries.left_out}" if retries.left_out else ""
    price = f" ({money(retries.cost)}{without})" if retries.cost else ""
    spent = f" for {compact(retries.tokens)} tokens{price}" if retries.tokens else ""
    wasted = [f"“{category_of(name).label}”" for name in report.retries.wasted]
    but = "but" if retries.recovery.count else "and"
    advice = f", {but} were wasted on {listed(wasted)}" if wasted else ""
    made = counted(retries.recovery.total, "retry", "retries")
    return f"{made} recovered {counted(retries.recovery.count, 'call')}{spent}{advice}."
