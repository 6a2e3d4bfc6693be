"""Read and download any week's report."""

import streamlit as st

from parsewatch.analysis.periods import last_full_week, parse_week, week_name, weeks_with_calls
from parsewatch.analysis.report import Format, render, weekly_report
from parsewatch.analysis.report.weekly import usual_week
from parsewatch.dashboard import address
from parsewatch.dashboard.view import View

_FORMATS: dict[str, Format] = {"HTML": "html", "Markdown": "md", "JSON": "json"}


def show(view: View) -> None:
    view.heading("Reports", dated=False)
    scope = view.scope.on_days(None, None)
    weeks = weeks_with_calls(view.warehouse, scope) or [last_full_week()]
    begun = [week for week in weeks if week <= view.period.end]
    default = usual if (usual := usual_week(begun)) in weeks else weeks[-1]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = [week_name(week) for week in weeks]
        name = address.select("Week", "week", names, week_name(default), width=200)
        report = weekly_report(view.warehouse, parse_week(name), scope)
        texts = {ending: render(report, ending) for ending in _FORMATS.values()}
        for label, ending in _FORMATS.items():
            file_name = f"parsewatch-{name}.{ending}"
            st.download_button(
                label, texts[ending], file_name, on_click="ignore", icon=":material/download:"
            )
    st.iframe(texts["html"], height=900, alt="The weekly report")
