"""What a page says while the warehouse cannot be read, and when an export fails."""

from collections.abc import Callable

import streamlit as st

from parsewatch.collector import spool
from parsewatch.dashboard import markup
from parsewatch.dashboard.markup import sentence, tag
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError, warehouse_url

_RECOUNT_SECONDS = 5


def show(error: ParsewatchError, *, above_page: bool) -> None:
    stale = "What follows was read before. " * above_page
    with st.container(border=True):
        markup.show(
            tag("h1", "Cannot read the warehouse"),
            markup.text_block(sentence(str(error))),
            tag("p", f"{stale}This page tries again by itself."),
            tag(
                "p",
                "A collector that cannot write keeps its records. Waiting in this host's spool: ",
                tag("b", counted(_waiting_calls(), "call")),
                ".",
            ),
        )


@st.cache_resource(ttl=_RECOUNT_SECONDS, show_spinner=False)
def _waiting_calls() -> int:
    return sum(spool.contents(path).calls for path in spool.Spool(warehouse_url(None)).files())


def noting_failure(export: Callable[[], bytes]) -> Callable[[], bytes]:
    """Streamlit makes a download outside any run, and does not say why it failed."""
    causes = export_failures()

    def attempt() -> bytes:
        causes.clear()
        try:
            return export()
        except ParsewatchError as error:
            causes.append(str(error))
            raise

    return attempt


def export_failures() -> list[str]:
    causes: list[str] = st.session_state.setdefault("export_failures", [])
    return causes
