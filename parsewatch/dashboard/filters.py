"""The time range and filters. They live in the URL and apply to every page."""

from datetime import UTC, date, datetime
from typing import Any

import streamlit as st
from markupsafe import Markup

from parsewatch.analysis.periods import DAY, HOUR, Period, today
from parsewatch.dashboard import address, markup
from parsewatch.dashboard.layout import row
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.timeline import first_and_last_calls

_NAMES = {"app": "App", "chain": "Chain", "model": "Model", "prompt_version": "Prompt version"}
_HOURS = {"Last hour": 1, "Last 24 hours": 24}
_DAYS = {"7 days": 7, "14 days": 14, "6 weeks": 42, "12 weeks": 84, "1 year": 365}
_TODAY, _USUAL, _ALL, _CUSTOM = "Today", "6 weeks", "All time", "Custom"
_LEAST_FILLED = 1 / 4


def query() -> dict[str, str]:
    """What a link to another page takes along."""
    days = ["from", "to"] if address.get("range") == _CUSTOM else []
    return address.only(["range", *days, *_NAMES])


def choose(warehouse: Warehouse) -> Scope:
    period = _period(warehouse)
    slices = warehouse.totals("calls", by=list(_NAMES), measures=["calls"])
    chosen: dict[str, Any] = address.only(_NAMES)
    for name, label in _NAMES.items():
        # A filter that matches nothing stays on, and shows nothing rather than something else.
        options = sorted({chosen.get(name, ""), *(each[name] for each in slices)} - {""})
        address.select(label, name, options, placeholder="All")
        slices = [each for each in slices if chosen.get(name) in (None, each[name])]
    st.session_state.filters_match = bool(slices)
    return period.limit(Scope(**chosen))


def show_chosen() -> None:
    """On the page itself, since the sidebar may be closed and cuts long names."""
    if not (chosen := address.only(_NAMES)):
        return
    names = [f"{_NAMES[name]} " + markup.tag("code", value) for name, value in chosen.items()]
    none = "" if st.session_state.filters_match else ". No call has ever matched this."
    with row():
        markup.show(markup.badge("filtered"), " ", Markup(" · ").join(names), none)
        st.button("Clear filters", on_click=address.go, args=(dict.fromkeys(_NAMES),))


def _period(warehouse: Warehouse) -> Period:
    first, last = first_and_last_calls(warehouse) or (datetime.now(UTC),) * 2
    presets = _presets()
    options = [*presets, _ALL, _CUSTOM]
    choice = address.choose(
        st.selectbox, "Time range", "range", options, default_range(first, last)
    )
    if choice == _CUSTOM:
        limits = date(1970, 1, 1), max(today(), last.date())
        start = address.day("From (UTC)", "from", first.date(), limits)
        end = address.day("To", "to", last.date(), limits)
        return Period(min(start, end), max(start, end))
    return presets.get(choice) or Period.of_all_calls(warehouse)


def default_range(first: datetime, last: datetime) -> str:
    """The shortest that holds all calls, up to six weeks, unless they would hardly fill it."""
    for name, period in _presets().items():
        start, end = period.moments
        if name == _TODAY or (first < start and name != _USUAL):
            continue
        filled = (min(last, end) - max(first, start)) / period.length
        fits = period.step == "minute" or filled >= _LEAST_FILLED
        return name if fits and first < end else _ALL
    return _ALL


def _presets() -> dict[str, Period]:
    return {
        **{name: Period.last(hours * HOUR) for name, hours in _HOURS.items()},
        _TODAY: Period.between(*Period(today(), today()).moments),
        **{name: Period(today() - (days - 1) * DAY, today()) for name, days in _DAYS.items()},
    }
