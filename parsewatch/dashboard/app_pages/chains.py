"""Rates by chain, model and field, and two prompt versions or models side by side."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import streamlit as st

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.changes import Change, changes, failure_counts
from parsewatch.analysis.comparison import Comparison, compare
from parsewatch.analysis.overview import Totals, field_rates, totals_by
from parsewatch.analysis.periods import Period
from parsewatch.dashboard import address, markup
from parsewatch.dashboard.clock import zone
from parsewatch.dashboard.layout import long_table, row, section, side_by_side
from parsewatch.dashboard.markup import number, sentence, tag
from parsewatch.dashboard.view import View
from parsewatch.warehouse import Scope
from parsewatch.warehouse.timeline import first_seen

_KINDS = {"Prompt versions": "prompt_version", "Models": "model"}
_CHANGES_A_PAGE = 10


def show(view: View) -> None:
    view.heading("Chains")
    rates, comparison = address.tabs("tab", ["Rates", "Compare"])
    if comparison.open:
        with comparison:
            _compare(view)
        return
    with rates:
        section("By chain")
        _rates(view, "chain")
        section("By field", "Every finding in a first response, over the chain's calls.")
        _fields(view)
        section("By model")
        _rates(view, "model")


def _rates(view: View, name: str) -> None:
    groups = totals_by(view.warehouse, view.scope, [name])
    largest = max((totals.failure_rate.value or 0 for _, totals in groups), default=0)
    long_table(
        [name.capitalize(), "Calls", "Failure rate", "Rejected", "Silent", "Success after retries"],
        (
            [
                fmt.name(value),
                number(fmt.number(totals.calls)),
                markup.rate_bar(totals.failure_rate, largest),
                markup.rate(totals.rejected_rate),
                markup.rate(totals.silent_rate),
                number(fmt.percent(totals.success_after_retries.value)),
            ]
            for (value,), totals in groups
        ),
        key=f"every_{name}",
    )


def _fields(view: View) -> None:
    fields = field_rates(view.warehouse, view.scope)
    largest = max((each.rate.value or 0 for each in fields), default=0)
    long_table(
        ["Chain", "Field", "Most often", "Failure rate"],
        (
            [
                each.chain,
                tag("code", each.field) if each.field else markup.dim("the whole reply"),
                markup.category(each.category),
                markup.rate_bar(each.rate, largest, markup.family_color(each.category)),
            ]
            for each in fields
        ),
        key="every_field",
    )


def _in_order_of_arrival(view: View, name: str) -> dict[str, dict[str, datetime]]:
    """For each chain that has two or more, its prompt versions or models, and when each came."""
    scope = replace(view.scope, **dict[str, Any]({name: None}))
    rows = view.warehouse.totals("calls", scope, ["chain", name], ["calls"])
    in_range = {(row["chain"], row[name]) for row in rows if row[name]}
    chains: dict[str, dict[str, datetime]] = {}
    history = Scope(app=scope.app, chain=scope.chain)
    for (chain, value), time in first_seen(view.warehouse, history, name).items():
        if (chain, value) in in_range:
            chains.setdefault(chain, {})[value] = time
    return {chain: values for chain, values in chains.items() if len(values) > 1}


def _compare(view: View) -> None:
    marked, wanted = changes(view.warehouse, view.scope), address.get("change")
    if chosen := next((change for change in marked if change.key == wanted), None):
        _change(view, chosen)
    else:
        if wanted:
            address.refuse("change", "is no change in this range and these filters")
        _choose_and_compare(view, marked)
    if others := [change for change in reversed(marked) if change is not chosen]:
        section(
            "Other changes" if chosen else "Changes",
            "Each is compared from the chain's change before it to the one after.",
        )
        address.one_page(others, _CHANGES_A_PAGE, partial(_offer, view))


def _offer(view: View, shown: Sequence[Change]) -> None:
    for change in shown:
        with row():
            markup.show(_dated(change))
            view.link_to_comparison(change)


def _dated(change: Change) -> str:
    return sentence(change.summary) + " " + markup.dim(fmt.moment(change.time, zone()))


def _change(view: View, change: Change) -> None:
    with row():
        markup.show(_dated(change))
        st.button("Choose others", on_click=address.go, args=({"change": None},))
    _comparison(change.effect(view.warehouse), [change.old, change.new], change.dates(zone()))


def _choose_and_compare(view: View, marked: Sequence[Change]) -> None:
    choices = {label: _in_order_of_arrival(view, name) for label, name in _KINDS.items()}
    if not any(choices.values()):
        st.info("No chain has two prompt versions or two models in this range.")
        return
    columns = side_by_side(4, narrowest=220)
    with columns[0]:
        kinds = [label for label in choices if choices[label]]
        label = address.select("Compare", "compare", kinds, kinds[0])
    with columns[1]:
        chain = address.select("Of chain", "of", [*choices[label]], next(iter(choices[label])))
    seen = {value: fmt.moment(time, zone()) for value, time in choices[label][chain].items()}

    def dated(value: str) -> str:
        return f"{value} · {seen[value]}"

    with columns[2]:
        before = address.select("Before", "old", [*seen], [*seen][-2], shown=dated)
    with columns[3]:
        others = [value for value in seen if value != before]
        after = address.select("After", "new", others, others[-1], shown=dated)
    scope, names = replace(view.scope, chain=chain), [before, after]
    notes = [f"first seen {seen[value]}" for value in names]
    canaries = [
        change
        for change in marked
        if change.side_by_side
        and (change.chain, change.kind, {change.old, change.new})
        == (chain, _KINDS[label], {*names})
    ]
    if canaries:
        together = Period.of(view.warehouse, canaries[-1].after)
        scope = together.limit(scope)
        st.caption(f"Compared while both ran: {together.name(zone())}.")
    sides = (replace(scope, **dict[str, Any]({_KINDS[label]: value})) for value in names)
    _comparison(compare(view.warehouse, *sides, day_by_day=bool(canaries)), names, notes)


def _comparison(result: Comparison, names: Sequence[str], dates: Sequence[str]) -> None:
    low, high = (fmt.points(bound, 0) for bound in result.difference)
    markup.show(tag("p", markup.verdict(result.verdict), tag("b", result.summary)))
    if result.verdict != "not enough data":
        st.caption(f"The 95% interval of the difference is {low} to {high}.")
    sides = zip(
        side_by_side(2, narrowest=280), names, dates, (result.before, result.after), strict=True
    )
    for column, name, when, totals in sides:
        with column.container(border=True, gap="xsmall"):
            _side(name, when, totals)
    mix = f"Rates are of all calls. A change is judged at the same mix of {result.mix}."
    section("Failure types", mix if result.mix else None)
    long_table(
        ["Type", "Change", "Before", "After"],
        (
            [
                markup.dot(each.category) + sentence(each.title),
                markup.dim("too few to tell")
                if each.movement == "not enough data"
                else markup.badge(each.movement),
                markup.rate(each.before),
                markup.rate(each.after),
            ]
            for each in result.types
        ),
        key="every_compared_type",
    )


def _side(name: str, when: str, totals: Totals) -> None:
    markup.show(tag("code", name), " ", markup.dim(when))
    low, high = map(fmt.percent, totals.failure_rate.interval)
    rate = fmt.percent(totals.failure_rate.value)
    st.metric("Failure rate", rate, delta_description=f"95% interval {low} to {high}")
    after_retries = fmt.percent(totals.success_after_retries.value)
    markup.show(markup.facts(failure_counts(totals), f"{after_retries} succeed in the end"))
