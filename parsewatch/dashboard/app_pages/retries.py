"""Whether retries pay."""

from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any

import streamlit as st

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.retries import Retries, RetryEconomics, retry_economics
from parsewatch.dashboard import charts, markup
from parsewatch.dashboard.layout import long_table, section, side_by_side
from parsewatch.dashboard.markup import number, tag
from parsewatch.dashboard.view import View


def show(view: View) -> None:
    view.heading("Retries")
    whole, chains = retry_economics(view.warehouse, view.scope)
    _recommendations(chains)
    if not whole.curve:
        return
    with st.container(border=True):
        section(
            "Recovery curve",
            "Success if every rejected response got up to this many retries, against what they"
            " add to the average call.",
        )
        _curves(whole)
        _table("Retry", {step.retry: step.retries for step in whole.curve}, "Retry {}".format)
        if whole.retries.price_note:
            markup.show(markup.facts(markup.sentence(whole.retries.price_note)))
    section("By category", "Of the rejected response. A wasted retry almost never cures it.")
    _table("Category", whole.by_category, markup.category)
    section("By temperature")
    _table("Temperature", whole.by_temperature, lambda t: "not set" if t is None else f"{t:g}")
    section("By mechanism")
    _table("Mechanism", whole.by_mechanism, fmt.name)
    section("By retry model")
    _table("Model", whole.by_model, fmt.name)


def _recommendations(chains: Mapping[str, RetryEconomics]) -> None:
    section("Recommended `max_retries`")
    long_table(
        ["Chain", "Success before", "Success after", "Recommended", "Why"],
        (
            [
                tag("span", chain, style="white-space:nowrap" if len(chain) < 25 else ""),
                number(fmt.percent(each.totals.success_before_retries.value)),
                number(fmt.percent(each.totals.success_after_retries.value)),
                number(tag("b", fmt.number(each.max_retries))),
                each.reason,
            ]
            for chain, each in chains.items()
        ),
        key="every_recommendation",
    )


def _curves(economics: RetryEconomics) -> None:
    # A retry is paid for only by the share of calls that still fail before it.
    successes = [economics.success_without_retries or 0, *(s.success for s in economics.curve)]
    steps = [
        (1 - before, step.retries) for before, step in zip(successes, economics.curve, strict=False)
    ]
    costs = {
        "Added latency a call (ms)": [share * (each.latency_ms_each or 0) for share, each in steps],
        "Added tokens a call": [share * (each.tokens_each or 0) for share, each in steps],
    }
    known = {unit: added for unit, added in costs.items() if any(added)}
    known = known or {"Added requests a call": [share for share, _ in steps]}
    for column, (unit, added) in zip(side_by_side(len(known)), known.items(), strict=True):
        with column:
            charts.recovery_curve(successes, unit, list(accumulate(added, initial=0.0)))


def _table(heading: str, groups: Mapping[Any, Retries], label: Callable[[Any], str]) -> None:
    priced = any(each.cost is not None for each in groups.values())
    long_table(
        [heading, "Retries", "Recovered", "Latency each", "Tokens each", *["Cost"] * priced],
        (
            [
                tag("span", label(key), " ", markup.badge("wasted") if each.is_wasted else ""),
                number(fmt.number(each.recovery.total)),
                markup.rate_bar(each.recovery, 1, charts.ACCENT),
                number(fmt.duration(each.latency_ms_each)),
                number(fmt.number(each.tokens_each)),
                *[number(fmt.money(each.cost))] * priced,
            ]
            for key, each in groups.items()
        ),
        key=f"every_retry_{heading.lower()}",
    )
