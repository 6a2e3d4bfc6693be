"""The alerts that `check` finds, with which the overview leads."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import streamlit as st

from parsewatch.analysis.alerts.chains import chain_alerts, chain_states, unjudged
from parsewatch.analysis.alerts.strays import telling_type_alerts
from parsewatch.analysis.attention import Alert
from parsewatch.analysis.failure_types import FailureType
from parsewatch.dashboard import markup
from parsewatch.dashboard.clock import zone
from parsewatch.dashboard.layout import row
from parsewatch.dashboard.markup import sentence, tag
from parsewatch.dashboard.view import View
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError

_ALWAYS_SHOWN, _MOST_SHOWN = 3, 30
_REFRESH_SECONDS = 60  # silence brings no call that would redraw the page


@st.fragment(run_every=_REFRESH_SECONDS)
def show(view: View, types: Callable[[], Sequence[FailureType]]) -> None:
    """Chains are judged as they are now, and `types` at the end of the chosen range."""
    try:
        states = chain_states(view.warehouse, view.scope, datetime.now(UTC), zone())
        found = types()
        alerts = chain_alerts(states) + telling_type_alerts(view.warehouse, view.scope, found)
    except ParsewatchError:
        st.caption("The warehouse cannot be read, so alerts are not checked.")
        return
    if states and (view.scope.model or view.scope.prompt_version):
        st.caption(
            "Spikes, outages and silence are judged over all of a chain's models and prompts."
        )
    if not alerts:
        untyped = any(each.id is None for each in found)
        remarks = ["No alerts." if states else "No recent calls to check.", unjudged(states)]
        st.caption(" ".join(remarks + ["Some failures have no type to judge yet."] * untyped))
        return
    with st.container(border=True, gap="xsmall"):
        for alert in alerts[:_ALWAYS_SHOWN]:
            _alert(view, alert)
        if rest := alerts[_ALWAYS_SHOWN:]:
            with st.expander(counted(len(rest), "more alert"), key="more_alerts"):
                for alert in alerts[_ALWAYS_SHOWN:_MOST_SHOWN]:
                    _alert(view, alert)
                if alerts[_MOST_SHOWN:]:
                    st.caption("`parsewatch check` lists the rest.")


def _alert(view: View, alert: Alert) -> None:
    lines = alert.placed_detail, " ".join(alert.background)
    with row():
        markup.show(
            tag("p", markup.badge(alert.kind), " ", tag("b", sentence(alert.title))),
            *(markup.facts(sentence(line)) for line in lines if line),
        )
        view.link_to_alert(alert)
