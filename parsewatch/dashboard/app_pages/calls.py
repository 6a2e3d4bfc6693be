"""Single calls: paged, searchable, and for export."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import dropwhile, islice

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from parsewatch.analysis.grouping.titles import Titles
from parsewatch.dashboard import address, attempts, call_list, markup, outage
from parsewatch.dashboard.layout import row
from parsewatch.dashboard.view import View
from parsewatch.records import Call
from parsewatch.transfer.exporting import csv_lines, json_lines
from parsewatch.transfer.failure_types import OutgoingTypes
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.calls import Ending, each_call, latest_calls
from parsewatch.warehouse.searching import Search, position

_MOST_EXPORTED = 20_000
_OUTCOMES: dict[str, Ending | None] = {
    "All": None,
    "First try": "first_try",
    "Recovered": "recovered",
    "Failed": "failed",
    "Silent": "silent",
}


def show(view: View) -> None:
    view.heading("Calls")
    search = _search(view.warehouse)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        choice = address.choose(
            st.segmented_control, "Outcome", "outcome", _OUTCOMES, "All", required=True
        )
        export = st.popover("Export", icon=":material/download:")
    outcome = _OUTCOMES[choice]
    if search:
        _show_matches(view, search, outcome, export)
        return
    listing = partial(each_call, view.warehouse, view.scope, outcome=outcome, newest_first=True)
    _export(view, export, listing)
    newest = partial(
        latest_calls, view.warehouse, view.scope, limit=call_list.A_PAGE + 1, outcome=outcome
    )
    if not call_list.show(view.warehouse, lambda after: newest(after=after)):
        st.info("No such calls are stored for this range and these filters.")


def _search(warehouse: Warehouse) -> Search | None:
    """The URL gets only what is stored: an input must not reach a history or a proxy's log."""
    state, in_url = st.session_state, address.get_all("search")
    shown, linked = state.shown_search if _box_key() in state else (None, None)
    texts = shown if shown is not None and linked == in_url else in_url
    is_new = "new_search" in state
    if is_new and state.new_search == "\n".join(texts):
        state.repeated_searches = state.get("repeated_searches", 0) + 1
    elif is_new:
        texts = [state.new_search]
    texts = [text for text in texts if text.strip()]
    search = Search(warehouse, *texts) if texts else None
    if is_new or (search and search.newest and not in_url):  # its first call may come later
        in_url = search.as_stored() if search else []
        address.step({"search": in_url})
    state.shown_search = texts, in_url
    _search_box("\n".join(texts), refill=is_new or texts != shown)
    state.pop("new_search", None)
    return search


def _box_key() -> str:
    """Enter empties the box, and only a new one can be filled with the same text again."""
    return f"search_box_{st.session_state.get('repeated_searches', 0)}"


def _search_box(text: str, *, refill: bool) -> None:
    state, key = st.session_state, _box_key()
    if refill:
        state[key] = text
    with row():
        # Of Streamlit's fields, only this one both keeps pasted line breaks and obeys Enter.
        st.chat_input(
            "Search by input, any id or key=value",
            key=key,
            height=80 if "\n" in text else "content",
            on_submit=lambda: state.update(new_search=state[key]),
        )
        if text:
            st.button("Clear", on_click=lambda: state.update(new_search=""))


def _show_matches(
    view: View, search: Search, outcome: Ending | None, export: DeltaGenerator
) -> None:
    found = partial(search.calls, view.scope, outcome, _MOST_EXPORTED)
    _export(view, export, found)
    if warning := search.warning():
        markup.notice("problem", warning)
    if search.newest:
        markup.show(markup.facts("Calls " + ", or ".join(map(str, search.newest))))
    if call_list.show(view.warehouse, partial(_page_of, found)):
        return
    if newest := max(search.newest.values(), key=position, default=None):
        st.info("Some calls match, but none with this range, these filters and this outcome.")
        markup.show(markup.facts(f"The newest: {attempts.moment(newest)}", newest.chain))
    else:
        st.info("No calls match. An input must be whole: its text, or its variables as JSON.")


def _page_of(found: Callable[[], Iterator[Call]], after: Call | None) -> list[Call]:
    rest = dropwhile(lambda call: position(call) >= position(after), found()) if after else found()
    return [*islice(rest, call_list.A_PAGE + 1)]


def _export(view: View, place: DeltaGenerator, calls: Callable[[], Iterable[Call]]) -> None:
    def content(lines: Callable[[Iterable[Call]], Iterator[bytes]]) -> bytes:
        return b"".join(lines(islice(calls(), _MOST_EXPORTED)))

    def with_types(found: Iterable[Call]) -> Iterator[bytes]:
        return json_lines(found, OutgoingTypes(view.warehouse, view.scope))

    def with_titles(found: Iterable[Call]) -> Iterator[bytes]:
        return csv_lines(found, Titles(view.warehouse, view.scope).of)

    place.caption(f"The latest {_MOST_EXPORTED:,} that match. `parsewatch export` has no limit.")
    for label, name, lines in (
        ("JSON Lines", "calls.jsonl", with_types),
        ("CSV", "calls.csv", with_titles),
    ):
        export = outage.noting_failure(partial(content, lines))
        place.download_button(label, export, name, on_click="ignore")
