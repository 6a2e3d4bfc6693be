"""Single calls: paged, searchable, and for export."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import dropwhile, islice

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.grouping.titles import Titles
from parsewatch.dashboard import attempts, markup
from parsewatch.dashboard.markup import tag
from parsewatch.dashboard.view import View
from parsewatch.privacy import hash_input
from parsewatch.records import Call
from parsewatch.transfer.exporting import csv_lines, json_lines
from parsewatch.transfer.failure_types import OutgoingTypes
from parsewatch.warehouse.calls import Ending, each_call, ended, latest_calls
from parsewatch.warehouse.searching import Search, position

MOST_EXPORTED = 20_000
_A_PAGE = 25
_OUTCOMES: dict[str, Ending | None] = {
    "All": None,
    "First try": "first_try",
    "Recovered": "recovered",
    "Failed": "failed",
    "Silent": "silent",
}


def show(view: View) -> None:
    view.heading("Calls")
    text = _search_box()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        choice = st.segmented_control(
            "Outcome", _OUTCOMES, default="All", required=True, key="outcome", bind="query-params"
        )
        export = st.popover("Export", icon=":material/download:")
    outcome = _OUTCOMES[choice]
    if text.strip():
        _show_matches(view, text, outcome, export)
        return
    listing = partial(each_call, view.warehouse, view.scope, outcome=outcome, newest_first=True)
    _export(view, export, listing)
    newest = partial(latest_calls, view.warehouse, view.scope, limit=_A_PAGE + 1, outcome=outcome)
    if not _pages((_question(view), outcome), lambda after: newest(after=after)):
        st.info("No such calls are stored for this range and these filters.")


def _search_box() -> str:
    """Not bound to the URL: an input must not reach a history or a proxy's log."""
    state = st.session_state

    def search_for(text: str) -> None:
        state.search = state.search_box = text

    if "search_box" not in state:
        state.search = ""
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        # Of Streamlit's fields, only this one both keeps pasted line breaks and obeys Enter.
        st.chat_input(
            "Search by input, input hash, call id, trace id or key=value",
            key="search_box",
            height=80 if "\n" in state.search else "content",
            on_submit=lambda: search_for(state.search_box),
        )
        if state.search:
            st.button("Clear", on_click=search_for, args=("",))
    return str(state.search)


def _show_matches(view: View, text: str, outcome: Ending | None, export: DeltaGenerator) -> None:
    search = Search(view.warehouse, text)
    found = partial(search.calls, view.scope, outcome, MOST_EXPORTED)
    _export(view, export, found)
    if warning := search.warning():
        markup.show(markup.badge("problem"), " ", warning)
    if search.newest:
        markup.show(markup.facts("Calls " + ", or ".join(map(str, search.newest))))
    if _pages((_question(view), outcome, hash_input(text)), partial(_page_of, found)):
        return
    if newest := max(search.newest.values(), key=position, default=None):
        st.info("Some calls match, but none with this range, these filters and this outcome.")
        markup.show(markup.facts(f"The newest: {attempts.moment(newest)}", newest.chain))
    else:
        st.info("No calls match. An input must be whole: its text, or its variables as JSON.")


def _question(view: View) -> object:
    """A range that moves with the clock is still the same question, and keeps its page."""
    is_moving = view.period.times is not None
    return (st.session_state.range, view.scope.slice_names) if is_moving else view.scope


def _page_of(found: Callable[[], Iterator[Call]], after: Call | None) -> list[Call]:
    rest = dropwhile(lambda call: position(call) >= position(after), found()) if after else found()
    return [*islice(rest, _A_PAGE + 1)]


def _export(view: View, place: DeltaGenerator, calls: Callable[[], Iterable[Call]]) -> None:
    def content(lines: Callable[[Iterable[Call]], Iterator[bytes]]) -> bytes:
        return b"".join(lines(islice(calls(), MOST_EXPORTED)))

    def with_types(found: Iterable[Call]) -> Iterator[bytes]:
        return json_lines(found, OutgoingTypes(view.warehouse, view.scope))

    def with_titles(found: Iterable[Call]) -> Iterator[bytes]:
        return csv_lines(found, Titles(view.warehouse, view.scope).of)

    place.caption(f"The latest {MOST_EXPORTED:,} that match. `parsewatch export` has no limit.")
    for label, name, lines in (
        ("JSON Lines", "calls.jsonl", with_types),
        ("CSV", "calls.csv", with_titles),
    ):
        place.download_button(label, partial(content, lines), name, on_click="ignore")


def _pages(question: object, read: Callable[[Call | None], list[Call]]) -> bool:
    """Whether there are any. Each page starts after a known call, so only the first shifts."""
    if st.session_state.get("question") != question:
        st.session_state.question, st.session_state.starts = question, [None]
    starts = st.session_state.starts
    calls = read(starts[-1])
    if not calls:
        return False
    headings = ("", "Time", "Chain", "Model", "Outcome", "First finding")
    markup.show(
        tag("div", *(markup.dim(heading) for heading in headings), kind="call"),
        *map(_row, calls[:_A_PAGE]),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Newer", disabled=len(starts) == 1, on_click=starts.pop)
        last = calls[:_A_PAGE][-1]
        st.button("Older", disabled=len(calls) <= _A_PAGE, on_click=starts.append, args=(last,))
        st.caption(f"Page {len(starts):,}")
    return True


def _row(call: Call) -> str:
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
    return tag("details", summary, attempts.in_order(call))
