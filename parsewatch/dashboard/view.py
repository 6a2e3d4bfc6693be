"""What every page is given: the warehouse, the viewer's filters and the way to other pages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.navigation.page import StreamlitPage

from parsewatch.analysis.alerts.links import page_of
from parsewatch.analysis.attention import Alert
from parsewatch.analysis.changes import Change
from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.periods import Period
from parsewatch.dashboard import address, filters, markup
from parsewatch.dashboard.clock import zone
from parsewatch.warehouse import Scope, Warehouse


@dataclass(frozen=True)
class View:
    warehouse: Warehouse
    scope: Scope
    period: Period
    simulated: bool
    pages: Mapping[str, StreamlitPage]

    def heading(self, title: str | None, *, dated: bool = True, filtered: bool = True) -> None:
        top = st.container(gap="xsmall")
        with top.container(horizontal=True, vertical_alignment="center"):
            if title:
                st.title(title, anchor=False, width="content")
            else:
                st.page_link(
                    self.pages["types"],
                    label="All failure types",
                    icon=":material/west:",
                    query_params=filters.query(),
                )
            st.space("stretch")
            if self.simulated:
                st.badge("Simulated data", icon=":material/science:", color="gray")
            if dated:
                st.caption(self.period.name(zone()), width="content")
        if filtered:
            with top:
                filters.show_chosen()

    @property
    def one_bar(self) -> str:
        return f"One bar {'an' if self.period.step == 'hour' else 'a'} {self.period.step}."

    def link_to_comparison(self, change: Change) -> None:
        self._link("chains", "Compare", tab="Compare", change=change.key)

    def link(self, failure_type: FailureType) -> None:
        self._link("type", "Open", type=type_key(failure_type))

    def link_to_alert(self, alert: Alert) -> None:
        page, query = page_of(alert)
        self._link(page, "Open", **query)

    def _link(self, page: str, label: str, **query: str) -> None:
        st.page_link(
            self.pages[page],
            label=label,
            icon=":material/chevron_right:",
            icon_position="right",
            query_params=filters.query() | {name: each for name, each in query.items() if each},
        )


def type_key(failure_type: FailureType) -> str:
    return str(failure_type.id or failure_type.category)


def side_by_side(count: int, *, narrowest: int = 340) -> list[DeltaGenerator]:
    """Cells of equal width, which go below each other before they get narrower than that."""
    grid = st.grid(count, min_column_width=narrowest)
    return [grid.cell() for _ in range(count)]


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
