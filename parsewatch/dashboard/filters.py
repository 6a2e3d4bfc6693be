"""The time range and filters. They live in the URL and apply to every page."""

from datetime import UTC, date, datetime
from typing import Any

import streamlit as st

from parsewatch.analysis.periods import DAY, HOUR, Period, today
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.timeline import first_and_last_calls

_NAMES = {"app": "App", "chain": "Chain", "model": "Model", "prompt_version": "Prompt version"}
_HOURS = {"Last hour": 1, "Last 24 hours": 24}
_DAYS = {"7 days": 7, "14 days": 14, "6 weeks": 42, "12 weeks": 84, "1 year": 365}
_TODAY, _USUAL, _ALL, _CUSTOM = "Today", "6 weeks", "All time", "Custom"
_LEAST_FILLED = 1 / 4


def choose(warehouse: Warehouse) -> Scope:
    period = _period(warehouse)
    slices = warehouse.totals("calls", by=list(_NAMES), measures=["calls"])
    chosen: dict[str, Any] = {}
    for name, label in _NAMES.items():
        options = sorted({row[name] for row in slices} - {""})
        chosen[name] = st.selectbox(
            label, options, index=None, placeholder="All", key=name, bind="query-params"
        )
        slices = [row for row in slices if chosen[name] in (None, row[name])]
    return period.limit(Scope(**chosen))


def _period(warehouse: Warehouse) -> Period:
    first, last = first_and_last_calls(warehouse) or (datetime.now(UTC),) * 2
    presets = _presets()
    options = [*presets, _ALL, _CUSTOM]
    default = options.index(default_range(first, last))
    choice = st.selectbox("Time range", options, default, key="range", bind="query-params")
    if choice == _CUSTOM:
        limits = date(1970, 1, 1), max(today(), last.date())
        start = st.date_input("From (UTC)", first.date(), *limits, key="from", bind="query-params")
        end = st.date_input("To", last.date(), *limits, key="to", bind="query-params")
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
