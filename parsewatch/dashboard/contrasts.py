"""The section that says what sets the failing calls apart."""

import streamlit as st

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.contrasts import Contrasts, contrasts
from parsewatch.analysis.contrasts.search import Contrast
from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.rates import Rate
from parsewatch.dashboard import markup
from parsewatch.dashboard.clock import zone
from parsewatch.dashboard.layout import section
from parsewatch.dashboard.markup import sentence, tag
from parsewatch.dashboard.view import View
from parsewatch.plurals import counted
from parsewatch.warehouse import Scope


def show_contrasts(view: View, scope: Scope, failure_type: FailureType | None = None) -> None:
    result = contrasts(view.warehouse, scope, failure_type)
    with st.container(border=True):
        section("What sets the failing calls apart")
        lines = [*map(_line, result.found)] or [tag("p", sentence(_why_none(result)))]
        markup.show(*lines, markup.facts(_basis(result, scope)))


def _line(contrast: Contrast) -> str:
    rivals = " or ".join(contrast.rivals[:2])
    rates = f"{_rate(contrast.inside)}, against {_rate(contrast.outside)} otherwise."
    if contrast.left_out:
        rates += f" {counted(contrast.left_out, 'more call')} could not be compared."
    return tag(
        "div",
        tag("p", tag("b", sentence(contrast.summary))),
        tag("p", rates),
        tag("p", sentence(f"It is as well explained by the calls {rivals}.")) if rivals else "",
        style="margin-bottom:.6em",
    )


def _rate(rate: Rate) -> str:
    return f"{fmt.percent(rate.value)} of {counted(rate.total, 'call')}"


def _why_none(result: Contrasts) -> str:
    if not result.has_enough:
        return "There are too few calls on one side to compare."
    if not result.looked_at:
        return "These calls differ in no model, prompt or label that could be compared."
    return f"Nothing stands out in {fmt.listed(result.looked_at, 6)}."


def _basis(result: Contrasts, scope: Scope) -> str:
    if not result.period:
        return ""
    where = f" of {fmt.quoted(scope.chain)}" if isinstance(scope.chain, str) else ""
    return sentence(
        f"From {result.failures:,} failing among {counted(result.calls, 'call')}{where},"
        f" {result.period.name(zone())}. Each chain is compared with itself, and so is"
        " an input that was sent again."
    )
