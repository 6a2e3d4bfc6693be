"""What a page says while the warehouse cannot be read."""

import streamlit as st

from parsewatch.collector import spool
from parsewatch.dashboard import markup
from parsewatch.dashboard.markup import tag
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError, warehouse_url

_RECOUNT_SECONDS = 5


def show(error: ParsewatchError, *, above_page: bool) -> None:
    stale = "What follows was read before, and an export fails. " * above_page
    with st.container(border=True):
        markup.show(
            tag("h1", "Cannot reach the warehouse"),
            markup.text_block(str(error)),
            tag("p", f"{stale}This page tries again by itself."),
            tag(
                "p",
                "Collectors keep their records until then. Waiting in this host's spool: ",
                tag("b", counted(_waiting_calls(), "call")),
                ".",
            ),
        )


@st.cache_resource(ttl=_RECOUNT_SECONDS, show_spinner=False)
def _waiting_calls() -> int:
    return sum(spool.contents(path).calls for path in spool.Spool(warehouse_url(None)).files())
