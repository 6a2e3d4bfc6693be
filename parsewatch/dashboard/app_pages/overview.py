"""How things stand, and what needs attention."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple

import streamlit as st

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.changes import Change, changes
from parsewatch.analysis.comparison import SIGNIFICANCE
from parsewatch.analysis.failure_types import FailureType, failure_types
from parsewatch.analysis.overview import Headline, Point, Totals, headline, trend
from parsewatch.analysis.periods import HOUR, MINUTE, Period
from parsewatch.analysis.rates import Rate, shift
from parsewatch.analysis.savings import worth_fixing
from parsewatch.dashboard import alerts, charts, markup
from parsewatch.dashboard.clock import zone
from parsewatch.dashboard.layout import row, section, side_by_side
from parsewatch.dashboard.markup import dim, sentence, tag
from parsewatch.dashboard.view import View
from parsewatch.plurals import counted

_Color = Literal["normal", "inverse", "off"]
_MOST_TYPES = 3
_MOST_CHANGES = 3
_MOST_MOVED = 2


def show(view: View) -> None:
    view.heading("Overview")
    top = st.container()
    totals = headline(view.warehouse, view.scope)
    if not totals.now.calls:
        with top:
            alerts.show(view, partial(failure_types, view.warehouse, view.scope))
        st.info("No calls match this time range and these filters.")
        return
    with ThreadPoolExecutor(2) as beside:  # the database sums these while the rest is drawn
        types = beside.submit(failure_types, view.warehouse, view.scope)
        points = beside.submit(trend, view.warehouse, view.scope)
        _headline(totals)
        marked = changes(view.warehouse, view.scope)
        _trend(view, totals.now, points.result(), marked)
        with top:
            alerts.show(view, types.result)
        fixes, history = side_by_side(2)
        with history.container(border=True, height="stretch"):
            _changes(view, marked)
        with fixes.container(border=True, height="stretch"):
            _top_fixes(view, types.result())


def _trend(view: View, now: Totals, points: Sequence[Point], marked: Sequence[Change]) -> None:
    step = view.period.step
    with st.container(border=True, gap="xsmall"):
        section(
            "Failure rate by category",
            f"{fmt.percent(now.failure_rate.value)} of {now.responded:,} first responses had a"
            f" finding: {now.rejected:,} rejected and {now.silent:,} silent. Counted apart:"
            f" {counted(now.provider_errors, 'provider error')}. {view.one_bar}",
        )
        legend = charts.category_trend(points, marked, step)
        entries = (
            tag("span", tag("span", kind="dot", style=f"background:{color}"), name)
            for name, color in legend
        )
        markup.show(tag("p", *entries, kind="dim legend"))


class _Card(NamedTuple):
    label: str
    value: str
    change: str
    color: _Color
    note: str


def _rate_card(label: str, now: Rate, before: Rate, color: _Color) -> _Card:
    """A change that chance explains stays grey."""
    is_real = shift([(before, now)]).exceeds(SIGNIFICANCE)
    return _Card(
        label,
        fmt.percent(now.value),
        fmt.points(now.value, before.value),
        color if is_real else "off",
        f"{fmt.compact(now.count)} of {fmt.compact(now.total)} calls",
    )


def _cost_card(label: str, value: str, spent: float, before: float, whole: float, of: str) -> _Card:
    """Grey, since more traffic costs more without anything being wrong."""
    note = f"{fmt.percent(spent / whole)} of {of}" if whole else "none recorded"
    return _Card(label, value, fmt.growth(spent, before), "off", note)


def _headline(totals: Headline) -> None:
    now, was = totals.now, totals.before
    tokens = (now.retry_tokens, was.retry_tokens, now.retry_token_share.total, "tokens")
    time = (now.retry_ms, was.retry_ms, now.latency_ms, "model time")
    cards = [
        _rate_card(
            "Success before retries",
            now.success_before_retries,
            was.success_before_retries,
            "normal",
        ),
        _rate_card(
            "Success after retries", now.success_after_retries, was.success_after_retries, "normal"
        ),
        _rate_card("Silent failures", now.silent_rate, was.silent_rate, "inverse"),
        _cost_card("Tokens on retries", fmt.compact(now.retry_tokens), *tokens),
        _cost_card("Time on retries", fmt.duration(now.retry_ms), *time),
    ]
    with st.container(gap="xsmall"):
        for column, card in zip(side_by_side(len(cards), narrowest=168), cards, strict=True):
            with column.container(border=True, gap="xxsmall", height="stretch"):
                delta = None if card.change == fmt.NO_VALUE else card.change
                st.metric(card.label, card.value, delta, card.color)
                markup.show(dim(card.note))
        if was.calls:
            earlier, calls = _length(totals.period), counted(was.calls, "call")
            st.caption(f"Changes are against the {earlier} before, with {calls}.")


def _length(period: Period) -> str:
    if not period.times:
        return counted(period.days, "day")
    hours, rest = divmod(period.length, HOUR)
    if hours and (rest <= MINUTE or period.step == "hour"):
        return counted(round(period.length / HOUR), "hour").removeprefix("1 ")
    return counted(period.length // MINUTE, "minute")


def _top_fixes(view: View, types: Sequence[FailureType]) -> None:
    section("Top fixes")
    fixes = [*islice(worth_fixing(view.warehouse, view.scope, types), _MOST_TYPES)]
    if not fixes:
        st.caption("No open failure type goes on in this range.")
    for each in fixes:
        with row():
            markup.show(
                tag("p", tag("b", sentence(each.summary))), markup.facts(sentence(each.fix))
            )
            view.link(each)


def _changes(view: View, marked: Sequence[Change]) -> None:
    section("Prompt and model changes")
    if not marked:
        st.caption("None in this range.")
    if len(marked) > _MOST_CHANGES:
        st.caption(f"The latest {_MOST_CHANGES} of {len(marked):,}.")
    for change in marked[::-1][:_MOST_CHANGES]:
        effect = change.effect(view.warehouse)
        with st.container(gap=None):
            markup.show(
                tag("p", markup.verdict(effect.verdict), sentence(change.summary)),
                markup.facts(fmt.moment(change.time, zone()), effect.summary),
                *(markup.facts(sentence(side)) for side in change.sides(effect, zone())),
                *(markup.facts(sentence(moved)) for moved in effect.movements(_MOST_MOVED)),
            )
            view.link_to_comparison(change)
