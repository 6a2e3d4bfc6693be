"""The time range and filters. They live in the URL and apply to every page."""

from datetime import date
from typing import Any

import streamlit as st

from parsewatch.analysis.periods import DAY, Period, today
from parsewatch.warehouse import Scope, Warehouse

_NAMES = {"app": "App", "chain": "Chain", "model": "Model", "prompt_version": "Prompt version"}
_DAYS = {"Today": 1, "7 days": 7, "14 days": 14, "6 weeks": 42, "12 weeks": 84, "1 year": 365}
_USUAL, _ALL, _CUSTOM = "6 weeks", "All time", "Custom"


def choose(warehouse: Warehouse, recorded: Period) -> Scope:
    period = _period(recorded)
    slices = warehouse.totals("calls", by=list(_NAMES), measures=["calls"])
    chosen: dict[str, Any] = {}
    for name, label in _NAMES.items():
        options = sorted({row[name] for row in slices} - {""})
        chosen[name] = st.selectbox(
            label, options, index=None, placeholder="All", key=name, bind="query-params"
        )
        slices = [row for row in slices if chosen[name] in (None, row[name])]
    return period.limit(Scope(**chosen))


def _period(recorded: Period) -> Period:
    options = [*_DAYS, _ALL, _CUSTOM]
    usual = _last(_DAYS[_USUAL])
    default = _USUAL if usual.start <= recorded.end and recorded.start <= usual.end else _ALL
    choice = st.selectbox(
        "Time range", options, options.index(default), key="range", bind="query-params"
    )
    if choice == _CUSTOM:
        limits = date(1970, 1, 1), max(today(), recorded.end)
        start = st.date_input(
            "From (UTC)", recorded.start, *limits, key="from", bind="query-params"
        )
        end = st.date_input("To", recorded.end, *limits, key="to", bind="query-params")
        return Period(min(start, end), max(start, end))
    return _last(_DAYS[choice]) if choice in _DAYS else recorded


def _last(days: int) -> Period:
    return Period(today() - (days - 1) * DAY, today())
