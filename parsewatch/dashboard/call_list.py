"""A paged list of calls. Its page and the calls that are open are in the URL."""

import re
from collections.abc import Callable, Sequence

import streamlit as st
from markupsafe import Markup

from parsewatch.analysis import formatting as fmt
from parsewatch.dashboard import address, attempts, markup
from parsewatch.dashboard.markup import tag
from parsewatch.records import Call
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.calls import ended
from parsewatch.warehouse.finding import calls_with_id
from parsewatch.warehouse.searching import position

A_PAGE = 25
_HEADINGS = ("", "Time", "Chain", "Model", "Outcome", "First finding")
_POSITION = re.compile(r"(\d{1,10}\.\d+)_([0-9a-f]{32})")


def show(warehouse: Warehouse, read: Callable[[Call | None], list[Call]]) -> bool:
    """Whether there are any. Each page starts after a known call, so only the first shifts."""
    starts, opened = address.get_all("after"), address.get_all("call")
    start = _call_at(starts[-1]) if starts else None
    if starts and not start:
        address.refuse("after", "is no place in the list")
        starts = []
    found = read(start)
    calls = found[:A_PAGE]
    with st.container():
        _show_linked(warehouse, [each for each in opened if each not in {c.id for c in calls}])
    if not (calls or starts):
        return False
    head = tag("div", *map(markup.dim, _HEADINGS), kind="call")
    older = [*starts, *map(_place_of, calls[-1:])]
    with (listing := address.paged_list()):
        markup.show(head, *(_row(call, is_open=call.id in opened) for call in calls))
    with listing.container(horizontal=True, vertical_alignment="center"):
        st.button("Newer", disabled=not starts, on_click=address.go, args=({"after": starts[:-1]},))
        st.button("Older", disabled=found == calls, on_click=address.go, args=({"after": older},))
        st.caption(f"Page {len(starts) + 1:,}")
    return True


def _show_linked(warehouse: Warehouse, ids: Sequence[str]) -> None:
    for call_id in ids[:A_PAGE]:
        if calls := calls_with_id(warehouse, call_id):
            note = markup.facts("This call is not on the page below.")
            markup.show(note, *(_row(call, is_open=True) for call in calls))
        else:
            markup.notice("not shown", "No call with the id ", tag("code", call_id), " is stored.")


def _place_of(call: Call) -> str:
    time, key = position(call)
    return f"{time:.6f}_{key.hex()}"


def _call_at(place: str) -> Call | None:
    """A stand-in, so that a page outlives the call that it comes after."""
    if not (match := _POSITION.fullmatch(place)):
        return None
    return Call(id="", time=float(match[1]), key=bytes.fromhex(match[2]), chain="", attempts=())


def _row(call: Call, *, is_open: bool) -> str:
    first = next((attempt for attempt in call.attempts if attempt.findings), None)
    is_silent = call.outcome != "failed" and ended(call, "silent")
    cells = (
        attempts.moment(call),
        call.chain,
        fmt.name(call.attempts[0].model or ""),
        markup.badge("silent" if is_silent else call.outcome.replace("_", " ")),
        attempts.cause(first.findings[0]) if first else "",
    )
    summary = tag("summary", *(tag("span", cell) for cell in cells), kind="call")
    details = Markup('<details data-call="{}"{}>{}{}</details>')
    return details.format(call.id, " open" * is_open, summary, attempts.in_order(call))
