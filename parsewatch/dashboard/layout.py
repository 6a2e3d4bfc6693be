"""The arrangements that pages share."""

from collections.abc import Iterable, Mapping, Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from parsewatch.dashboard import address, markup


def row(*, border: bool = False) -> DeltaGenerator:
    """A text that wraps, and a link or a button that stays beside it."""
    return st.container(border=border, horizontal=True, vertical_alignment="center", wrap=False)


def side_by_side(count: int, *, narrowest: int = 340) -> list[DeltaGenerator]:
    """Cells of equal width, which go below each other before they get narrower than that."""
    grid = st.grid(count, min_column_width=narrowest)
    return [grid.cell() for _ in range(count)]


def cards(figures: Mapping[str, tuple[str, str | None]], *, narrowest: int) -> None:
    """For each label, a value and the note below it."""
    cells = side_by_side(len(figures), narrowest=narrowest)
    for cell, (label, (value, note)) in zip(cells, figures.items(), strict=True):
        cell.metric(label, value, delta_description=note, border=True)


def section(title: str, caption: str | None = None) -> None:
    """Both are read as Markdown, so neither may hold recorded text."""
    with st.container(gap=None):
        st.subheader(title, anchor=False)
        if caption:
            st.caption(caption)


def long_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], key: str, most: int = 15
) -> None:
    """Its first rows, and a switch for the rest, which has this key in the URL."""
    body, place = list(rows), st.container()
    if len(body) > most and not address.switch(f"Show all {len(body):,}", key):
        body = body[:most]
    with place:
        markup.table(headings, body)
