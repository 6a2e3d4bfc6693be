"""The report as one HTML file, with its styles and charts inside and no script."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from math import floor, log10
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from parsewatch.analysis import formatting
from parsewatch.analysis.overview import Point
from parsewatch.analysis.periods import week_name
from parsewatch.analysis.recorded_text import parts, printable
from parsewatch.analysis.report.document import figures, sections
from parsewatch.analysis.report.summary import subtitle, summary
from parsewatch.analysis.report.weekly import WeeklyReport

_GRID_LINES = 4


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"parts": parts, "printable": printable}
    return environment.get_template("report.html.jinja")


def as_html(report: WeeklyReport) -> str:
    return _template().render(
        report=report,
        subtitle=subtitle(report),
        summary=summary(report),
        figures=figures(report),
        sections=sections(report),
        chart=_chart(report.weeks),
        formatting=formatting,
    )


def _chart(weeks: Sequence[Point]) -> dict[str, Any] | None:
    """Each week's failure rate, stacked by family. Heights are fractions of the axis."""
    highest = max(week.totals.failure_rate.value or 0 for week in weeks)
    if not highest or sum(bool(week.totals.responded) for week in weeks) < 2:
        return None
    power = 10 ** floor(log10(highest / _GRID_LINES))
    step = next(n * power for n in (1, 2, 2.5, 5, 10) if n * power * _GRID_LINES >= highest)
    top = step * _GRID_LINES
    columns = []
    for week in weeks:
        counts: Counter[str] = Counter()
        for category, count in week.categories.items():
            counts[formatting.category_of(category).family] += count
        stack = {
            family: counts[family] / max(week.totals.responded, 1) / top
            for family in formatting.FAMILY_COLORS
            if counts[family]
        }
        rate = formatting.percent(week.totals.failure_rate.value)
        columns.append({"name": week_name(week.start)[5:], "rate": rate, "stack": stack})
    return {
        "columns": columns,
        "grid": [(n / _GRID_LINES, f"{100 * n * step:g}%") for n in range(_GRID_LINES + 1)],
        "families": [f for f in formatting.FAMILY_COLORS if any(f in c["stack"] for c in columns)],
    }
