"""Single calls: paged, searchable, and for export."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import streamlit as st

from parsewatch.analysis import formatting as fmt
from parsewatch.analysis.grouping.titles import Titles
from parsewatch.dashboard import attempts, markup
from parsewatch.dashboard.markup import tag
from parsewatch.dashboard.view import View
from parsewatch.privacy import hash_input
from parsewatch.records import Call, Outcome
from parsewatch.transfer.exporting import csv_lines, json_lines
from parsewatch.transfer.failure_types import OutgoingTypes
from parsewatch.warehouse.calls import calls_for_input, each_call, latest_calls

MOST_EXPORTED = 20_000
_A_PAGE = 25
_OUTCOMES: dict[str, Outcome | None] = {
    "All": None,
    "First try": "first_try",
    "Recovered": "recovered",
    "Failed": "failed",
}


def show(view: View) -> None:
    view.heading("Calls")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        # Not bound to the URL: an input must not reach a history or a proxy's log.
        search = st.text_input(
            "Search", placeholder="An input, its variables as JSON, or its hash", autocomplete="off"
        )
        choice = st.segmented_control(
            "Outcome", _OUTCOMES, default="All", required=True, key="outcome", bind="query-params"
        )
        export = st.popover("Export", icon=":material/download:")
    outcome = _OUTCOMES[choice]
    if search:
        found = [call for call in _search(view, search) if outcome in (None, call.outcome)]
        _export(view, export, lambda: found)
        _pages((_question(view), outcome, hash_input(search)), partial(_page_of, found))
        return
    listing = partial(each_call, view.warehouse, view.scope, outcome=outcome, newest_first=True)
    _export(view, export, listing)
    newest = partial(latest_calls, view.warehouse, view.scope, limit=_A_PAGE + 1, outcome=outcome)
    _pages((_question(view), outcome), lambda after: newest(after=after))


def _question(view: View) -> object:
    """A range that moves with the clock is still the same question, and keeps its page."""
    is_moving = view.period.times is not None
    return (st.session_state.range, view.scope.slice_names) if is_moving else view.scope


def _search(view: View, text: str) -> list[Call]:
    hashes = {text.strip(), hash_input(text), hash_input(text.strip())}
    with suppress(ValueError, RecursionError):
        hashes.add(hash_input(json.loads(text)))
    find = partial(calls_for_input, view.warehouse, scope=view.scope, limit=MOST_EXPORTED)
    return sorted((call for each in hashes for call in find(each)), key=lambda call: -call.time)


def _page_of(found: list[Call], after: Call | None) -> list[Call]:
    start = next((n + 1 for n, call in enumerate(found) if after and call.id == after.id), 0)
    return found[start : start + _A_PAGE + 1]


def _export(
    view: View, place: st.delta_generator.DeltaGenerator, calls: Callable[[], Iterable[Call]]
) -> None:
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


def _pages(question: object, read: Callable[[Call | None], list[Call]]) -> None:
    """Each page starts after a known call, so new calls shift none but the first."""
    if st.session_state.get("question") != question:
        st.session_state.question, st.session_state.starts = question, [None]
    starts = st.session_state.starts
    calls = read(starts[-1])
    if not calls:
        st.info("No calls match. A search needs the whole input, and obeys the range and filters.")
        return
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


def _row(call: Call) -> str:
    first = next((attempt for attempt in call.attempts if attempt.findings), None)
    is_silent = call.outcome == "first_try" and first is not None
    cells = (
        attempts.moment(call),
        call.chain,
        fmt.name(call.attempts[0].model or ""),
        markup.badge("silent" if is_silent else call.outcome.replace("_", " ")),
        attempts.cause(first.findings[0]) if first else "",
    )
    summary = tag("summary", *(tag("span", cell) for cell in cells), kind="call")
    return tag("details", summary, attempts.in_order(call))
