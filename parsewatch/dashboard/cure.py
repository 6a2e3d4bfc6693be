"""A failure type's cure, as code and as a sentence that can each be copied."""

import streamlit as st

from parsewatch.analysis.cures import Cure
from parsewatch.analysis.recorded_text import printable
from parsewatch.dashboard import markup


def show_cure(cure: Cure) -> None:
    if not (pastes := cure.pastes):
        return
    for column, paste in zip(st.columns(len(pastes)), pastes, strict=True):
        with column:
            markup.show(markup.facts(markup.sentence(paste.caption)))
            st.code(printable(paste.text), language=paste.language, wrap_lines=True)
