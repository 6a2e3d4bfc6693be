"""Rates by chain, model and field, and two prompt versions or models side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.comparison import Comparison, compare
from parsewatch.analysis.overview import Totals, field_rates, totals_by
from parsewatch.dashboard import markup
from parsewatch.dashboard.markup import number, sentence, tag
from parsewatch.dashboard.view import View, section
from parsewatch.plurals import counted

_KINDS = {"Prompt versions": "prompt_version", "Models": "model"}


def show(view: View) -> None:
    view.heading("Chains")
    rates, comparison = st.tabs(
        ["Rates", "Compare"], key="tab", on_change="rerun", bind="query-params"
    )
    if comparison.open:
        with comparison:
            _choose_and_compare(view)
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
    markup.table(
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
    markup.table(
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


def _in_order_of_arrival(view: View, name: str) -> dict[str, list[str]]:
    """For each chain that has two or more, its prompt versions or models."""
    scope = replace(view.scope, **dict[str, Any]({name: None}))
    chains: dict[str, dict[str, None]] = {}
    for row in view.warehouse.totals("calls", scope, ["day", "chain", name], ["calls"]):
        if row[name]:
            chains.setdefault(row["chain"], {})[row[name]] = None
    return {chain: list(values) for chain, values in chains.items() if len(values) > 1}


def _choose_and_compare(view: View) -> None:
    choices = {label: _in_order_of_arrival(view, name) for label, name in _KINDS.items()}
    if not any(choices.values()):
        st.info("No chain has two prompt versions or two models in this range.")
        return
    columns = st.columns(4)
    label = columns[0].selectbox("Compare", [label for label in choices if choices[label]])
    chain = columns[1].selectbox("Of chain", list(choices[label]))
    values = choices[label][chain]
    before = columns[2].selectbox("Before", values, len(values) - 2)
    others = [value for value in values if value != before]
    after = columns[3].selectbox("After", others, len(others) - 1)
    scopes = [
        replace(view.scope, chain=chain, **dict[str, Any]({_KINDS[label]: value}))
        for value in (before, after)
    ]
    _comparison(compare(view.warehouse, *scopes), [before, after])


def _comparison(result: Comparison, names: Sequence[str]) -> None:
    low, high = (fmt.points(bound, 0) for bound in result.difference)
    markup.show(tag("p", markup.verdict(result.verdict), tag("b", result.summary)))
    if result.verdict != "not enough data":
        st.caption(f"The 95% interval of the difference is {low} to {high}.")
    for column, name, totals in zip(
        st.columns(2), names, (result.before, result.after), strict=True
    ):
        with column.container(border=True, gap="xsmall"):
            _side(name, totals)
    section("Failure types")
    markup.table(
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


def _side(name: str, totals: Totals) -> None:
    markup.show(tag("code", name))
    low, high = map(fmt.percent, totals.failure_rate.interval)
    rate = fmt.percent(totals.failure_rate.value)
    st.metric("Failure rate", rate, delta_description=f"95% interval {low} to {high}")
    after_retries = fmt.percent(totals.success_after_retries.value)
    markup.show(markup.facts(counted(totals.calls, "call"), f"{after_retries} succeed in the end"))
