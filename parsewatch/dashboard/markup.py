"""HTML in which recorded text stays text.

Streamlit reads labels and headings as Markdown, which can load an image from anywhere. So
recorded text is shown only through here, where all but `Markup` is escaped.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import streamlit as st
from markupsafe import Markup, escape

from parsewatch.analysis import formatting, recorded_text
from parsewatch.analysis.grouping.states import TROUBLE
from parsewatch.analysis.rates import Rate
from parsewatch.diagnosis.taxonomy import FAMILIES

STYLESHEET = Path(__file__).with_name("markup.css")
_BAD = {*TROUBLE, "failed", "rejected", "silent", "came", "rose", "worse", "wasted"}
_BAD |= {"high risk", "problem", "spike", "outage", "silence", "not shown"}
_GOOD = {"gone", "falling", "recovered", "repaired", "accepted", "went", "fell", "better", "in use"}
_GOOD |= {"resolved"}


class Number(Markup):
    """A table cell that is set flush right."""


def show(*parts: str) -> None:
    # Streamlit strips the indentation that a body's lines have in common.
    st.html(tag("div", *parts, kind="pw").replace("\n", Markup("&#10;")))


def notice(word: str, *parts: str) -> None:
    show(badge(word), " ", *parts)


def tag(name: str, *parts: str, kind: str = "", style: str = "") -> Markup:
    """A page has a thousand, and `Markup.format` is several times slower."""
    attributes = f' class="{escape(kind)}"' if kind else ""
    attributes += f' style="{escape(style)}"' if style else ""
    return Markup(f"<{name}{attributes}>{''.join(map(escape, parts))}</{name}>")


def sentence(text: str) -> Markup:
    """A sentence of the analysis, in which backticks enclose recorded text."""
    pieces = recorded_text.parts(text)
    return Markup().join(tag("code", piece) if recorded else piece for piece, recorded in pieces)


def dim(*parts: str) -> Markup:
    return tag("span", *parts, kind="dim")


def facts(*parts: str | None) -> Markup:
    return tag("p", Markup(" · ").join(filter(None, parts)), kind="dim")


def number(*parts: str) -> Number:
    return Number(Markup().join(parts))


def family_color(category: str) -> str:
    return formatting.FAMILY_COLORS[formatting.category_of(category).family]


def dot(category: str) -> Markup:
    meaning = FAMILIES[formatting.category_of(category).family]
    template = Markup('<span class="dot" style="background:{}" title="{}"></span>')
    return template.format(family_color(category), meaning)


def category(name: str) -> Markup:
    return dot(name) + formatting.category_of(name).label


def badge(word: str) -> Markup:
    color = formatting.NEUTRAL_COLOR
    if word in _BAD or word in _GOOD:
        color = formatting.TROUBLE_COLOR if word in _BAD else formatting.GOOD_COLOR
    style = f"color:color-mix(in srgb, {color} 78%, currentColor);background:{color}24"
    return tag("span", word.capitalize(), kind="badge", style=style)


def verdict(word: str) -> Markup:
    """Nothing where the sentence beside it says that there is none."""
    return Markup() if word == "not enough data" else badge(word) + " "


def rate(value: Rate) -> Number:
    """A rate beside its count."""
    return number(formatting.percent(value.value), " ", dim(f"({value.count:,})"))


def rate_bar(value: Rate, largest: float, color: str = formatting.NEUTRAL_COLOR) -> Number:
    width = (value.value or 0) / (largest or 1)
    return number(rate(value), tag("span", _block(f"width:{width:.0%}", color), kind="bar"))


def sparkline(values: Sequence[float], color: str) -> Markup:
    top = max(values, default=0) or 1
    return tag("div", *(_block(f"height:{v / top:.0%}", color) for v in values), kind="spark")


def _block(size: str, color: str) -> Markup:
    return tag("i", style=f"{size};background:{color}")


def text_block(before: str, marked: str | None = None, after: str = "") -> Markup:
    return tag("div", before, "" if marked is None else tag("mark", marked), after, kind="text")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    body = list(rows)
    if not body:
        st.caption("Nothing in this range.")
        return
    kinds = ["number" if isinstance(cell, Number) else "" for cell in body[0]]

    def cell(name: str, content: str, kind: str, heading: str) -> Markup:
        template = Markup('<{0} class="{1}" data-heading="{2}">{3}</{0}>')
        return template.format(name, kind, heading, content)

    def row(name: str, cells: Sequence[str]) -> Markup:
        return tag("tr", *(cell(name, *each) for each in zip(cells, kinds, headings, strict=True)))

    head = row("th", headings) if any(headings) else ""
    show(tag("table", head, *(row("td", cells) for cells in body), kind="wide" * (len(kinds) > 4)))
