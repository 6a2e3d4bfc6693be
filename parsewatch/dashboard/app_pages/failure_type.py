"""One failure type: its fix, its trend, where it happens and examples."""

from dataclasses import replace
from functools import partial

import streamlit as st

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.attention import headline
from parsewatch.analysis.changes import changes
from parsewatch.analysis.cures import cure_for
from parsewatch.analysis.examples import Example, examples, type_rates, type_trend
from parsewatch.analysis.failure_types import FailureType, failure_types
from parsewatch.analysis.rates import Rate
from parsewatch.analysis.savings import saving
from parsewatch.dashboard import address, attempts, charts, filters, live, markup, statuses
from parsewatch.dashboard.contrasts import show_contrasts
from parsewatch.dashboard.cure import load_highlighter, show_cure
from parsewatch.dashboard.layout import cards, long_table, section, side_by_side
from parsewatch.dashboard.markup import sentence, tag
from parsewatch.dashboard.view import View, type_key
from parsewatch.plurals import counted
from parsewatch.warehouse.failure_types import read_signatures


def show(view: View) -> None:
    view.heading(None)
    load_highlighter()
    found = _find(view, address.get("type"))
    if found is None:
        st.info("This failure type does not occur with these filters.")
        return
    _summary(found)
    # What comes and goes is kept in a container, or all below it would be built anew.
    with st.container():
        if found.id:
            statuses.show(view, found.id, found.statuses)
    with st.container():
        _fix(view, found)
    chart, places = side_by_side(2)
    with chart.container(border=True, height="stretch"):
        section("Trend", f"Its share of its chains' calls. {view.one_bar}")
        own = replace(view.scope, chain=tuple(found.chains) or view.scope.chain)
        rates = type_trend(view.warehouse, view.scope, found)
        charts.rate_trend(rates, found.category, changes(view.warehouse, own), view.period.step)
    with places.container(border=True, height="stretch"):
        section("Where it happens")
        where = type_rates(view.warehouse, view.scope, found, ["chain", "model", "prompt_version"])
        long_table(
            ["Chain", "Model", "Prompt", "Rate"],
            ([*map(fmt.name, names), markup.rate(rate)] for names, rate in where),
            key="all_places",
            most=6,
        )
    show_contrasts(view, view.scope, found)
    section("Examples")
    read = partial(examples, view.warehouse, view.scope, found)
    typical = live.kept("examples", (address.get("type"), filters.query()), read)
    if not typical:
        st.caption("No text is stored for this type.")
    for example in typical:
        with st.container(border=True):
            _example(example)


def _find(view: View, wanted: str | None) -> FailureType | None:
    """By id or key. A category stands for its newest findings, also once they have a type."""
    types = failure_types(view.warehouse, view.scope)
    for each in types:
        if wanted and wanted in (type_key(each), each.key):
            return each
    if heirs := {each.id: each for each in types if each.category == wanted}:
        _, newest = max((s.id, s.type) for s in read_signatures(view.warehouse) if s.type in heirs)
        address.pin("type", str(newest))
        return heirs[newest]
    return None


def _fix(view: View, found: FailureType) -> None:
    section("Fix")
    saved = saving(view.warehouse, view.scope, found) if found.harm.calls else None
    advice = [found.fix, *(saved.advice if saved else ())]
    markup.show(*(tag("p", sentence(each)) for each in advice))
    if saved:
        markup.show(markup.facts(sentence(saved.summary)))
    show_cure(cure_for(view.warehouse, view.scope, found))


def _summary(found: FailureType) -> None:
    state, why = headline(found)
    markup.show(
        tag("h1", sentence(found.title)),
        state and tag("p", markup.badge(state), " ", sentence(why), style="margin:.4em 0"),
        markup.facts(
            markup.category(found.category),
            f"type {found.id}",
            found.since and sentence(f"since {found.since}"),
            f"first seen {fmt.day_name(found.first_seen)}",
            f"last seen {fmt.day_name(found.last_seen)}",
        ),
    )

    def part(count: int) -> tuple[str, str]:
        return fmt.percent(Rate(count, found.count).value), counted(count, "call")

    figures = {
        "Share of failures": (fmt.percent(found.share), counted(found.count, "call")),
        "Recovered": part(found.recovered),
        "Repair would mend": part(found.repairable),
        "Silent": part(found.silent),
    }
    cards(figures, narrowest=146)


def _example(example: Example) -> None:
    call, failed, fixed = example.call, example.failed, example.fixed
    if fixed is not None:
        after = tag("div", attempts.judgement(fixed), attempts.output(fixed, context=200))
    elif failed.ok:
        after = markup.facts("The parser accepted this reply, so nothing was retried.")
    elif call.outcome == "recovered":
        after = markup.facts("It was repaired locally, with no further request.")
    else:
        retried = len(call.attempts) > 1
        after = markup.facts("No later attempt was accepted." if retried else "It was not retried.")
    before = tag("div", attempts.judgement(failed), attempts.output(failed, context=200))
    markup.show(
        markup.facts(attempts.moment(call), call.chain),
        attempts.identity(call),
        tag("div", before, after, kind="pair"),
    )
