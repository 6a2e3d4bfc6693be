"""How things stand, and what needs attention."""

from collections.abc import Sequence

import streamlit as st

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.attention import type_alerts
from parsewatch.analysis.changes import Change, changes
from parsewatch.analysis.failure_types import FailureType, failure_types
from parsewatch.analysis.overview import Headline, headline, trend
from parsewatch.analysis.rates import Rate
from parsewatch.dashboard import charts, markup
from parsewatch.dashboard.markup import dim, sentence, tag
from parsewatch.dashboard.view import View, section

_MOST_ITEMS = 4
_MOST_CHANGES = 3


def show(view: View) -> None:
    view.heading("Overview")
    totals = headline(view.warehouse, view.scope)
    if not totals.now.calls:
        st.info("No calls match this time range and these filters.")
        return
    _headline(totals)
    marked, step = changes(view.warehouse, view.scope), view.period.step
    with st.container(border=True, gap="xsmall"):
        now = totals.now
        section(
            "Failure rate by category",
            f"{fmt.percent(now.failure_rate.value)} of {now.responded:,} first responses had a"
            f" finding: {now.rejected:,} rejected and {now.silent:,} silent. Counted apart:"
            f" {fmt.counted(now.provider_errors, 'provider error')}. One bar a {step}.",
        )
        legend = charts.category_trend(trend(view.warehouse, view.scope), marked, step)
        entries = (
            tag("span", tag("span", kind="dot", style=f"background:{color}"), name)
            for name, color in legend
        )
        markup.show(tag("p", *entries, kind="dim legend"))
    attention, history = st.columns([3, 2])
    with attention.container(border=True, height="stretch"):
        _attention(view, failure_types(view.warehouse, view.scope))
    with history.container(border=True, height="stretch"):
        _changes(view, marked)


def _headline(totals: Headline) -> None:
    now, before = totals.now, totals.before
    rates: list[tuple[str, Rate, Rate, bool]] = [
        ("Success before retries", now.success_before_retries, before.success_before_retries, True),
        ("Success after retries", now.success_after_retries, before.success_after_retries, True),
        ("Silent failures", now.silent_rate, before.silent_rate, False),
    ]
    cards = [
        (
            label,
            fmt.percent(rate.value),
            fmt.points(rate.value, was.value),
            up_is_good,
            f"{fmt.compact(rate.count)} of {fmt.compact(rate.total)} calls",
        )
        for label, rate, was, up_is_good in rates
    ]
    tokens = fmt.compact(now.retry_tokens), fmt.growth(now.retry_tokens, before.retry_tokens)
    time = fmt.duration(now.retry_ms), fmt.growth(now.retry_ms, before.retry_ms)
    token_note = time_note = "none recorded"
    if now.retry_token_share.total:
        token_note = f"{fmt.percent(now.retry_token_share.value)} of tokens"
    if now.latency_ms:
        time_note = f"{fmt.percent(now.retry_ms / now.latency_ms)} of model time"
    cards += [
        ("Tokens on retries", *tokens, False, token_note),
        ("Time on retries", *time, False, time_note),
    ]
    with st.container(gap="xsmall"):
        for column, card in zip(st.columns(len(cards), gap="xsmall"), cards, strict=True):
            label, value, change, up_is_good, note = card
            with column.container(border=True, gap="xxsmall", height="stretch"):
                delta = None if change == fmt.NO_VALUE else change
                st.metric(label, value, delta, "normal" if up_is_good else "inverse")
                markup.show(dim(note))
        if before.calls:
            days = fmt.counted(totals.period.days, "day")
            st.caption(f"Changes are against the {days} before, with {before.calls:,} calls.")


def _attention(view: View, types: Sequence[FailureType]) -> None:
    section("Needs attention")
    items = [(a.failure_type, a.kind, a.title, a.detail) for a in type_alerts(types)]
    if not items:
        st.caption("No failure type is new, rising or back.")
    if len(items) > _MOST_ITEMS:
        st.caption(f"The first {_MOST_ITEMS} of {len(items)}.")
    listed = [item[0] for item in items[:_MOST_ITEMS]]
    largest = [("largest", each) for each in types[:1] if each.count and each not in listed]
    shown = [*items[:_MOST_ITEMS], *((t, kind, t.summary, t.fix) for kind, t in largest)]
    for failure_type, kind, title, detail in shown:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            heading = tag("p", markup.badge(kind), " ", tag("b", sentence(title)))
            markup.show(heading, markup.facts(sentence(detail)))
            if failure_type:
                view.link(failure_type)


def _changes(view: View, marked: Sequence[Change]) -> None:
    section("Prompt and model changes")
    if not marked:
        st.caption("None in this range.")
    if len(marked) > _MOST_CHANGES:
        st.caption(f"The latest {_MOST_CHANGES} of {len(marked):,}.")
    for change in marked[::-1][:_MOST_CHANGES]:
        effect = change.effect(view.warehouse)
        markup.show(
            tag("p", markup.verdict(effect.verdict), sentence(change.summary)),
            markup.facts(fmt.day_name(change.day), effect.summary),
        )
