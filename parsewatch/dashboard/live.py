"""Keeps a page up to date, without taking away what is being read."""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

import streamlit as st

from parsewatch.collector.health import impatient_warehouse
from parsewatch.dashboard import markup, outage
from parsewatch.dashboard.background import Analyzer
from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Warehouse, predictors
from parsewatch.warehouse.failure_types import is_stale
from parsewatch.warehouse.statuses import count_entries

_Value = TypeVar("_Value")
_POLL_SECONDS = 2
# A busy warehouse changes all the time. Redrawing should take only this part of the server's.
_REDRAW_SHARE = 0.1
_LONGEST_REST_SECONDS = 5


class State(NamedTuple):
    """The warehouse's state, which changes whenever a page might."""

    calls: int
    is_stale: bool
    predictors: object
    statuses: int


@st.cache_resource(show_spinner=False)
def resources() -> tuple[Warehouse, Analyzer]:
    warehouse = impatient_warehouse()
    return warehouse, Analyzer(warehouse)


def read_state() -> State:
    warehouse, _ = resources()
    (total,) = warehouse.totals("calls", measures=["calls"])
    return State(
        total["calls"],
        is_stale(warehouse),
        predictors.with_models(warehouse),
        count_entries(warehouse),
    )


def kept(name: str, question: object, read: Callable[[], _Value]) -> _Value:
    """An answer that a live update leaves as it is, unless it is empty."""
    key = f"kept_{name}"
    asked, answer = st.session_state.get(key, (None, None))
    if not (answer and asked == question and st.session_state.get("is_live_update")):
        st.session_state[key] = question, (answer := read())
    return cast("_Value", answer)


def keep_up(shown: State | ParsewatchError, *, began: float, is_on: bool, is_held: bool) -> None:
    """A page that is held, or has a call open, is offered an update and not given one."""
    if not st.session_state.pop("is_live_update", False):
        outage.export_failures().clear()
    now = time.monotonic()
    rest = min((now - began) / _REDRAW_SHARE, _LONGEST_REST_SECONDS)
    _poll(shown, not_before=now + rest, is_on=is_on, is_held=is_held)


@st.fragment(run_every=_POLL_SECONDS)
def _poll(shown: State | ParsewatchError, *, not_before: float, is_on: bool, is_held: bool) -> None:
    state = shown if time.monotonic() < not_before else _look()
    is_drawn = isinstance(shown, State)
    if isinstance(state, ParsewatchError):
        outage.show(state, above_page=is_drawn)
    elif not is_drawn:
        st.rerun()
    elif is_on and state != shown:
        if not (is_held or "call" in st.query_params):
            st.session_state.is_live_update = True
            st.rerun()
        if st.button("Show what is new", key="update", type="primary", icon=":material/refresh:"):
            st.rerun()
    for cause in outage.export_failures()[-1:]:
        markup.notice("problem", "The export failed. ", markup.sentence(cause))


def _look() -> State | ParsewatchError:
    try:
        state = read_state()
        resources()[1].start_if_due(state.calls)
    except ParsewatchError as error:
        return error
    return state
