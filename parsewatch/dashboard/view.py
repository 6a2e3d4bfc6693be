"""What every page is given: the warehouse, the viewer's filters and the way to other pages."""

from collections.abc import Mapping
from dataclasses import dataclass

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from parsewatch.analysis.alerts.links import page_of
from parsewatch.analysis.attention import Alert
from parsewatch.analysis.changes import Change
from parsewatch.analysis.failure_types import FailureType
from parsewatch.analysis.periods import Period
from parsewatch.dashboard import filters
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
