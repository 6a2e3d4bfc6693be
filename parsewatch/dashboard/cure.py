"""A failure type's cure, as code and as a sentence that can each be copied."""

import streamlit as st

from parsewatch.analysis.cures import Cure
from parsewatch.analysis.recorded_text import printable
from parsewatch.dashboard import markup
from parsewatch.dashboard.layout import side_by_side


def load_highlighter() -> None:
    """The browser needs as long for Streamlit's as the warehouse needs to find the cure."""
    st.container(key="unseen").code("", language="python")


def show_cure(cure: Cure) -> None:
    if not (pastes := cure.pastes):
        return
    for column, paste in zip(side_by_side(len(pastes)), pastes, strict=True):
        with column:
            markup.show(markup.facts(markup.sentence(paste.caption)))
            st.code(printable(paste.text), language=paste.language, wrap_lines=True)
