"""What surrounds every page: login, navigation, filters, errors and keeping up to date."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from parsewatch.analysis.periods import Period
from parsewatch.collector.health import impatient_warehouse
from parsewatch.dashboard import filters, markup
from parsewatch.dashboard.app_pages import (
    calls,
    chains,
    failure_type,
    failure_types,
    health,
    overview,
    predictor,
    reports,
    retries,
)
from parsewatch.dashboard.background import Analyzer
from parsewatch.dashboard.view import View
from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Warehouse, predictors
from parsewatch.warehouse.failure_types import is_stale
from parsewatch.warehouse.properties import is_simulated
from parsewatch.warehouse.statuses import count_entries

_POLL_SECONDS = 2
# A busy warehouse changes all the time. Redrawing should take only this part of the server's.
_REDRAW_SHARE = 0.1
_LONGEST_REST_SECONDS = 5
_ASSETS = Path(__file__).parent
_PAGES: dict[str, tuple[str, str, Callable[[View], None]]] = {
    "overview": ("Overview", "monitoring", overview.show),
    "types": ("Failure types", "category", failure_types.show),
    "type": ("Failure type", "category", failure_type.show),
    "chains": ("Chains", "link", chains.show),
    "retries": ("Retries", "replay", retries.show),
    "calls": ("Calls", "list", calls.show),
    "predictor": ("Predictor", "online_prediction", predictor.show),
    "reports": ("Reports", "description", reports.show),
    "health": ("Collector health", "monitor_heart", health.show),
}


@st.cache_resource(show_spinner=False)
def _resources() -> tuple[Warehouse, Analyzer]:
    warehouse = impatient_warehouse()
    return warehouse, Analyzer(warehouse)


class _State(NamedTuple):
    """The warehouse's state, which changes whenever a page might."""

    calls: int
    is_stale: bool
    predictors: object
    statuses: int


def _state() -> _State:
    warehouse, _ = _resources()
    (total,) = warehouse.totals("calls", measures=["calls"])
    return _State(
        total["calls"],
        is_stale(warehouse),
        predictors.with_models(warehouse),
        count_entries(warehouse),
    )


def show(*, login_required: bool) -> None:
    st.set_page_config(page_icon=_ASSETS / "icon.svg", layout="wide", initial_sidebar_state=240)
    if login_required and not st.user.get("is_logged_in"):
        st.title("parsewatch", anchor=False)
        st.button("Log in", on_click=st.login, type="primary")
        return
    st.logo(_ASSETS / "logo.svg", icon_image=_ASSETS / "icon.svg", size="large")
    st.html(markup.STYLESHEET)
    began = time.monotonic()
    try:
        state: _State | None = _show_page()
    except ParsewatchError as error:
        state = None
        health.show_unreachable(error)
    with st.sidebar:
        live = st.toggle("Live updates", value=True)
        now = time.monotonic()
        rest = min((now - began) / _REDRAW_SHARE, _LONGEST_REST_SECONDS)
        _keep_up(state, not_before=now + rest, redraw=live)
        if login_required:
            st.button("Log out", on_click=st.logout, type="tertiary", icon=":material/logout:")


def _show_page() -> _State:
    view: View

    def draw(page: Callable[[View], None]) -> None:
        page(view)

    pages = {
        path: st.Page(
            partial(draw, page),
            title=title,
            icon=f":material/{icon}:",
            url_path=path,
            visibility="hidden" if path == "type" else "visible",
        )
        for path, (title, icon, page) in _PAGES.items()
    }
    current = st.navigation(list(pages.values()))
    (warehouse, _), state = _resources(), _state()
    if not state.calls:
        health.show_empty(warehouse)
        return state
    with st.sidebar, st.container(gap="xsmall"):
        st.space("xxsmall")
        scope = filters.choose(warehouse)
    view = View(warehouse, scope, Period.of(warehouse, scope), is_simulated(warehouse), pages)
    current.run()
    return state


@st.fragment(run_every=_POLL_SECONDS)
def _keep_up(shown: _State | None, *, not_before: float, redraw: bool) -> None:
    if time.monotonic() < not_before:
        return
    try:
        state = _state()
        _resources()[1].start_if_due(state.calls)
    except ParsewatchError:
        state = None
    if redraw and state != shown:
        st.rerun()
