"""A failure type's status in each app and chain, its history, and the buttons that set it."""

from collections.abc import Sequence
from datetime import timedelta

import streamlit as st

from parsewatch.analysis.formatting import moment, place_name
from parsewatch.analysis.recorded_text import printable
from parsewatch.analysis.statuses import ChainStatus, Place, places_of, set_status
from parsewatch.dashboard import markup
from parsewatch.dashboard.clock import zone
from parsewatch.dashboard.layout import long_table, section
from parsewatch.dashboard.markup import sentence, tag
from parsewatch.dashboard.shortening import told_apart
from parsewatch.dashboard.view import View
from parsewatch.warehouse import Scope
from parsewatch.warehouse.statuses import NOTE_CHARACTERS, Entry, Status, may_set, read_histories

_MUTES = {"Until reopened": None, "1 day": 1, "7 days": 7, "30 days": 30}
_BUTTONS: dict[Status, tuple[str, str]] = {
    "resolved": ("Resolve", "check"),
    "muted": ("Mute", "notifications_off"),
    "open": ("Reopen", "undo"),
}


def show(view: View, type_id: int, statuses: Sequence[ChainStatus]) -> None:
    said = {each.place: each for each in statuses}
    places = places_of(view.warehouse, type_id, view.scope)
    with st.container(border=True):
        section("Status")
        long_table(
            ["", "", ""], (_row(place, said.get(place)) for place in places), "all_statuses", most=6
        )
        if may_set(view.warehouse):
            _form(view, type_id, places, any(each.status != "open" for each in statuses))
        else:
            st.caption("Resolving and muting need write access, and this dashboard may only read.")
        if history := read_histories(view.warehouse, view.scope).get(type_id):
            with st.expander(f"History ({len(history):,})", key="history"):
                markup.table(["When", "Status", "Where", "Note"], map(_step, history[::-1]))


def _row(place: Place, said: ChainStatus | None) -> list[str]:
    name = sentence(place_name(*place))
    if said is None:
        return [name, markup.badge("open"), ""]
    status = markup.badge("regressed" if said.comeback else said.status)
    return [name, status, tag("div", tag("p", said.summary(zone())), _note(said.entry))]


def _step(entry: Entry) -> list[str]:
    place = sentence(place_name(entry.app, entry.chain))
    return [moment(entry.time, zone()), markup.badge(entry.status), place, _note(entry)]


def _note(entry: Entry) -> str:
    return tag("p", printable(entry.note), kind="dim note")


def _form(view: View, type_id: int, places: Sequence[Place], can_reopen: bool) -> None:
    with st.form("status", clear_on_submit=True, enter_to_submit=False, border=False):
        note = st.text_input("Note", max_chars=NOTE_CHARACTERS, placeholder="What was done, or why")
        row = st.container(horizontal=True, vertical_alignment="bottom")
        place = None
        if len(places) > 1:
            names = dict(zip(places, told_apart([*map(" / ".join, places)]), strict=True))
            place = row.selectbox(
                "Where",
                places,
                None,
                names.__getitem__,
                "where",
                placeholder="In all of these",
                width=220,
            )
        days = _MUTES[row.selectbox("Mute for", _MUTES, width=160)]
        pressed = [
            status
            for status, (label, icon) in _BUTTONS.items()
            if row.form_submit_button(
                label, icon=f":material/{icon}:", disabled=status == "open" and not can_reopen
            )
        ]
    for status in pressed:
        scope = Scope(app=place[0], chain=place[1]) if place else view.scope
        lasting = timedelta(days=days) if days and status == "muted" else None
        set_status(view.warehouse, type_id, status, scope, note=note, lasting=lasting)
        st.rerun()
