"""What surrounds every page: login, navigation, filters and errors."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from parsewatch.analysis.periods import Period
from parsewatch.dashboard import address, filters, live, markup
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
from parsewatch.dashboard.view import View
from parsewatch.settings import ParsewatchError
from parsewatch.warehouse.properties import is_simulated

_ASSETS = Path(__file__).parent
_PAGES: dict[str, tuple[str, str, Callable[[View], None]]] = {
    "home": ("Overview", "monitoring", overview.show),  # the first is served at the root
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
_HELD = "reports"  # a redrawn frame would jump to its top


def show(*, login_required: bool) -> None:
    st.set_page_config(page_icon=_ASSETS / "icon.svg", layout="wide", initial_sidebar_state=240)
    if login_required and not st.user.get("is_logged_in"):
        st.title("parsewatch", anchor=False)
        st.button("Log in", on_click=st.login, type="primary")
        return
    st.logo(_ASSETS / "logo.svg", icon_image=_ASSETS / "icon.svg", size="large")
    st.html(markup.STYLESHEET)
    began = time.monotonic()
    # Above the page, where their place is the same on each: a fragment is known by its place.
    notices, script = st.container(key="notices"), st.container(key="script")
    address.begin(notices.container())
    pages = {
        path: st.Page(partial(_draw, page), title=title, icon=f":material/{icon}:", url_path=path)
        for path, (title, icon, page) in _PAGES.items()
    }
    current = st.navigation(list(pages.values()), position="hidden")
    _navigation(pages, at_root=not current.url_path)
    shown: live.State | ParsewatchError
    try:
        with notices, st.spinner("Waiting for the warehouse to answer", show_time=True):
            shown = live.read_state()
        _show_page(current, pages, has_calls=bool(shown.calls))
    except ParsewatchError as error:
        shown = error
    with st.sidebar:
        is_on = st.toggle("Live updates", value=True)
        if login_required:
            st.button("Log out", on_click=st.logout, type="tertiary", icon=":material/logout:")
    with notices:
        live.keep_up(shown, began=began, is_on=is_on, is_held=current.url_path == _HELD)
    with script:
        address.end()


def _show_page(
    current: StreamlitPage, pages: Mapping[str, StreamlitPage], *, has_calls: bool
) -> None:
    warehouse, _ = live.resources()
    if not has_calls:
        health.show_empty(warehouse)
        return
    with st.sidebar, st.container(gap="xsmall"):
        st.space("xxsmall")
        scope = filters.choose(warehouse)
    period = Period.of(warehouse, scope)
    st.session_state.view = View(warehouse, scope, period, is_simulated(warehouse), pages)
    current.run()


def _draw(page: Callable[[View], None]) -> None:
    page(st.session_state.view)


def _navigation(pages: Mapping[str, StreamlitPage], *, at_root: bool) -> None:
    """Streamlit's own has links without a query, so a new tab would lose the filters."""
    # A link to the root has an empty path, which a browser takes for that of the page it is on.
    unlisted = "type", "overview" if at_root else "home"
    with st.sidebar.container(key="navigation", gap="xsmall"):
        for path, page in pages.items():
            if path not in unlisted:
                st.page_link(page, query_params=filters.query(), width="stretch")
