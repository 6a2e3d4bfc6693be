"""The weekly error-taxonomy report: one computation, three formats."""

from typing import Literal

from parsewatch.analysis.report.as_html import as_html
from parsewatch.analysis.report.as_json import as_json
from parsewatch.analysis.report.as_markdown import as_markdown
from parsewatch.analysis.report.weekly import WeeklyReport, weekly_report

__all__ = ["Format", "WeeklyReport", "render", "weekly_report"]

Format = Literal["md", "html", "json"]


def render(report: WeeklyReport, form: Format) -> str:
    return {"md": as_markdown, "html": as_html, "json": as_json}[form](report)
