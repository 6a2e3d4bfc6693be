"""Failure types, ranked."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.attention import headline
from parsewatch.analysis.failure_types import FailureType, failure_types, read_together
from parsewatch.analysis.overview import provider_errors
from parsewatch.analysis.periods import week_name
from parsewatch.dashboard import address, markup
from parsewatch.dashboard.layout import row, section
from parsewatch.dashboard.markup import dim, sentence, tag
from parsewatch.dashboard.view import View
from parsewatch.plurals import counted

_A_PAGE = 15


def show(view: View) -> None:
    view.heading("Failure types")
    types = failure_types(view.warehouse, view.scope)
    if types:
        _ranking(view, types)
    elif responded := view.warehouse.totals("calls", view.scope, [], ["responded"])[0]["responded"]:
        st.success(f"No failure among {counted(responded, 'response')}.")
    else:
        st.info("No responses match this time range and these filters.")
    if errors := provider_errors(view.warehouse, view.scope):
        section("Provider errors", "Requests that got no response. They count in no rate above.")
        markup.table(
            ["Category", "What to do", "Attempts"],
            (
                [
                    markup.category(name),
                    sentence(fmt.category_of(name).fix),
                    markup.number(f"{n:,}"),
                ]
                for name, n in errors.items()
            ),
        )


def _ranking(view: View, types: list[FailureType]) -> None:
    failures = sum(each.count for each in types)
    st.caption(
        f"{counted(failures, 'failure')}, grouped by the fix that would cure them."
        " Those that lose calls now come first, then those that cost retries."
        f" States are those of {week_name(view.period.end)},"
        " or of the week before where that had trouble."
    )
    if any(each.id is None for each in types):
        st.info("The newest findings are shown by category until `parsewatch analyze` has run.")
    state_of = {each.id: headline(each)[0] for each in types}
    states = sorted(set(state_of.values()) - {""})
    looks: dict[str, Any] = {"format_func": str.capitalize, "label_visibility": "collapsed"}
    if chosen := address.choose(st.pills, "State", "state", states, **looks):
        types = [each for each in types if state_of[each.id] == chosen]

    def draw(shown: Sequence[FailureType]) -> None:
        read_together(shown)
        for each in shown:
            with row(border=True):
                markup.show(_row(each, state_of[each.id]))
                view.link(each)

    address.one_page(types, _A_PAGE, draw)


def _row(each: FailureType, state: str) -> str:
    where = fmt.listed([fmt.name(chain) for chain in each.chains], 2)
    silent = each.silent and f"{fmt.share(each.silent / each.count)} silent"
    mended = each.repairable and f"repair would mend {fmt.share(each.repairable_share)}"
    return tag(
        "div",
        tag(
            "div",
            tag("p", markup.dot(each.category), tag("b", sentence(each.title))),
            markup.facts(
                where or f"last seen {fmt.day_name(each.last_seen)}",
                "none lately" if each.has_stopped else None,
                each.since and sentence(f"since {each.since}"),
                f"{each.lost:,} lost" if each.lost else None,
                silent or None,
                mended or None,
            ),
        ),
        tag("div", markup.badge(state) if state else ""),
        tag(
            "div",
            tag("p", tag("b", fmt.percent(each.share)), dim(" of failures")),
            markup.facts(counted(each.count, "call")),
            kind="number",
        ),
        markup.sparkline(each.sparkline, markup.family_color(each.category)),
        kind="ranked",
    )
