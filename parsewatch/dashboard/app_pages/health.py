"""Whether records are arriving, and what to show when there are none."""

import streamlit as st
from rich.filesize import decimal

from parsewatch.analysis import formatting as fmt
from parsewatch.collector.health import Health, check_health
from parsewatch.collector.health.state import Coverage
from parsewatch.dashboard import markup
from parsewatch.dashboard.clock import zone
from parsewatch.dashboard.layout import cards, section
from parsewatch.dashboard.markup import number, sentence, tag
from parsewatch.dashboard.view import View
from parsewatch.plurals import counted
from parsewatch.warehouse import Warehouse

_RECHECK_SECONDS = 20


# Other pages are redrawn when calls arrive. This one must change when they do not.
@st.fragment(run_every=_RECHECK_SECONDS)
def show(view: View) -> None:
    state = check_health(view.warehouse)
    view.heading("Collector health", dated=False, filtered=False)
    if state.error:
        _problems(state)  # the figures below would be zeros
        return
    if state.is_sound:
        st.success(state.summary, icon=":material/check_circle:")
    elif not state.problems:
        st.info(state.summary, icon=":material/info:")
    _problems(state)
    last = state.last_call and state.last_call.astimezone(zone())
    figures = {
        "Last record": (f"{last:%H:%M} {fmt.zone_name(last)}", fmt.day_name(last))
        if last
        else ("None", None),
        "Waiting in this host's spool": (
            counted(state.spool_calls, "call"),
            decimal(state.spool_bytes),
        ),
        "Dropped": (fmt.number(sum(state.drops.values())), f"{state.stored_calls:,} stored"),
        "Size": (decimal(state.size_bytes), f"grows {decimal(state.growth_bytes_a_day)} a day"),
    }
    cards(figures, narrowest=210)
    if state.drops:
        section("Dropped records")
        rows = ([reason.capitalize(), number(f"{n:,}")] for reason, n in state.drops.items())
        markup.table(["Reason", "Records"], rows)
    if state.coverage:
        section(
            "Responses of the last week",
            "Failures among unjudged ones are missed. Where LangChain's stack frames were not read,"
            " a call may lack its schema or prompt version.",
        )
        markup.table(
            ["App", "Judged", "Plain chat", "Unjudged", "Frames not read"],
            map(_coverage_row, state.coverage),
        )
    section("Details")
    with_pruned = ", with pruned calls" * (state.stored_calls < state.calls)
    markup.table(
        ["", ""],
        [
            ["Warehouse", tag("code", state.warehouse)],
            ["Schema version", str(state.schema_version)],
            ["Calls", state.calls_listed],
            ["Spool", tag("code", state.spool_folder)],
            ["This host's hash key", state.hash_key_id],
            [f"Hash keys seen{with_pruned}", state.hash_keys_listed],
        ],
    )


def _coverage_row(coverage: Coverage) -> list[str]:
    counts = (coverage.judged, coverage.chat, coverage.unjudged, coverage.unread_frames)
    return [coverage.app, *(number(f"{count:,}") for count in counts)]


def _problems(state: Health) -> None:
    for problem in state.problems:
        markup.notice("problem", sentence(problem))
    for note in state.notes:
        markup.notice("note", sentence(note))


def show_empty(warehouse: Warehouse) -> None:
    st.title("No calls yet", anchor=False)
    st.markdown("Add these two lines to your app. Its calls appear here within seconds.")
    st.code("import parsewatch\nparsewatch.watch()", language="python")
    markup.show(
        markup.facts(
            "This dashboard reads "
            + tag("code", warehouse.name)
            + sentence(". If that is not your app's default, give it as `db=` or `PARSEWATCH_DB`.")
        ),
        markup.facts(sentence("To look around first, run `parsewatch demo`.")),
    )
    _problems(check_health(warehouse))
