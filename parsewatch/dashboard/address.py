"""The URL is the one place that holds a view: each control shows what it says, and writes to it.

Streamlit's `bind="query-params"` does not serve. It drops from the URL a value that is unknown, is
today's default or belongs to a control that was not drawn, and doubles what a link carries.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from parsewatch.dashboard import markup
from parsewatch.dashboard.shortening import told_apart

_Value = TypeVar("_Value")
_PLACES = ("page", "after", "call")  # in a list, which any other control replaces
_SCRIPT = st.components.v2.component(
    "address", js=Path(__file__).with_suffix(".js").read_text("utf-8")
)


def begin(refusals: DeltaGenerator) -> None:
    """Call before the first control of a run, with the place to say what a link cannot show."""
    st.session_state.pins, st.session_state.refusals = {}, refusals
    st.session_state.run = st.session_state.get("run", 0) + 1
    st.session_state.by_control = st.session_state.pop("control_changed", False)


def get(name: str) -> str | None:
    return st.session_state.pins.get(name) or st.query_params.get(name) or None


def get_all(name: str) -> list[str]:
    return st.query_params.get_all(name)


def only(names: Iterable[str]) -> dict[str, str]:
    return {name: value for name in names if (value := get(name))}


def go(changes: Mapping[str, Any]) -> None:
    """To another view of this page, as one step of the browser's history. None takes a name out."""
    st.session_state.control_changed = True
    step(changes)


def step(changes: Mapping[str, Any]) -> None:
    """`go` within a run, before what it changes is drawn."""
    _write(dict.fromkeys(_PLACES) | dict(changes))


def pin(name: str, value: str) -> None:
    """Writes down a default that new calls would change, without a step in the history."""
    st.session_state.pins[name] = value


def refuse(name: str, reason: str = "is not among the choices with these filters") -> None:
    """Says that the view is not the URL's, unless another control has just ruled that out."""
    if st.session_state.by_control:
        pin(name, "")
    else:
        asked = markup.tag("code", f"{name}={st.query_params[name]}")
        with st.session_state.refusals:
            markup.notice("not shown", "The link's ", asked, f" {reason}.")


def choose(
    widget: Callable[..., Any],
    label: str,
    name: str,
    options: Iterable[str],
    default: str | None = None,
    *,
    pinned: bool = False,
    **looks: Any,
) -> Any:
    """One of the options or the default, with `st.selectbox`, `st.pills` or their like."""
    options, wanted = list(options), get(name)
    value = wanted if wanted in options else default
    is_refused = wanted not in (None, value)
    widget(label, options, **_synced(name, value), **looks)
    if is_refused:
        refuse(name)
    if pinned and value and (st.session_state.by_control or not is_refused):
        pin(name, value)
    return value


def select(
    label: str,
    name: str,
    options: Sequence[str],
    default: str | None = None,
    *,
    shown: Callable[[str], str] = str,
    **looks: Any,
) -> Any:
    """`choose` among recorded names. One that has a default is pinned."""
    texts = dict(zip(options, told_apart([*map(shown, options)]), strict=True))
    looks |= {"index": 0 if default else None, "format_func": texts.get, "pinned": True}
    return choose(st.selectbox, label, name, options, default, **looks)


def day(label: str, name: str, default: date, limits: tuple[date, date]) -> date:
    try:
        wanted = date.fromisoformat(get(name) or str(default))
    except ValueError:
        wanted = None
    value = min(max(wanted or default, limits[0]), limits[1])
    if wanted == value or not get(name):
        pin(name, str(value))
    else:
        refuse(name, f"is not a date from {limits[0]} to {limits[1]}")
    st.date_input(label, None, *limits, **_synced(name, value))
    return value


def switch(label: str, name: str) -> bool:
    return st.toggle(label, **_synced(name, get(name) == "True"))


def tabs(name: str, labels: Sequence[str]) -> Sequence[Any]:
    if (wanted := get(name)) not in (None, *labels):
        refuse(name)
    return st.tabs(labels, **_synced(name, wanted if wanted in labels else labels[0]))


def paged_list() -> DeltaGenerator:
    """For a list and the buttons that turn its pages, which bring its top into view."""
    return st.container(key="paged", gap="xsmall")


def one_page(items: Sequence[_Value], size: int, draw: Callable[[Sequence[_Value]], None]) -> None:
    numbers = [str(number + 1) for number in range(-(-len(items) // size))]
    page = numbers.index(wanted) + 1 if (wanted := get("page")) in numbers else 1
    with paged_list():
        with st.container(gap="xsmall"):
            draw(items[(page - 1) * size : page * size])
        if len(numbers) > 1:
            st.pagination(len(numbers), **_synced("page", page))
    if wanted not in (None, str(page)):
        refuse("page")


@st.fragment
def end() -> None:
    """Call after the last control of a run. The script puts pins and opened calls in the URL."""
    pins = st.session_state.pins
    news = {name: value for name, value in pins.items() if st.query_params.get(name, "") != value}
    # As pairs: Streamlit would import pandas, to see whether a dictionary is a data frame.
    data = {"pins": tuple(news.items()), "run": st.session_state.run}
    _SCRIPT(key="address", data=data, on_noted_change=_take_note)


def _take_note() -> None:
    note = st.session_state.address["noted"]
    if note and note["run"] == st.session_state.run:
        _write(note["changes"])  # the browser's URL says this already, so its history gains nothing
    elif note and "call" in note["changes"]:
        _write(note["changes"])
        st.rerun()  # a live update was under way, and has closed the call


def _synced(name: str, value: object) -> dict[str, Any]:
    key = f"url_{name}"
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: go({name: st.session_state[key]})}


def _write(changes: Mapping[str, Any]) -> None:
    query = {name: get_all(name) for name in st.query_params} | dict(changes)
    texts = {name: str(v) if isinstance(v, date | int) else v for name, v in query.items() if v}
    st.query_params.from_dict(texts)
