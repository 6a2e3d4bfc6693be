"""The dashboard's charts, as ECharts options. ECharts draws every string as plain text."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any

import streamlit as st

from parsewatch.analysis import formatting
from parsewatch.analysis.changes import Change
from parsewatch.analysis.overview import Point
from parsewatch.analysis.periods import Step, point_of
from parsewatch.analysis.predictor.versions import Scores
from parsewatch.analysis.rates import Rate
from parsewatch.analysis.retries import RetryEconomics
from parsewatch.dashboard.clock import zone
from parsewatch.dashboard.markup import family_color

ACCENT = "#5b82ee"
_MOST_CATEGORIES = 8
_MOST_MARKS = 6
_SHADES = ("ff", "a6", "66", "40")
_PERCENT = {"type": "value", "axisLabel": {"formatter": "percent"}}
_GRID = {"left": 4, "right": 24, "top": 32, "bottom": 4, "containLabel": True}


def _draw(series: list[dict[str, Any]], height: int, alt: str, **options: Any) -> None:
    defaults = {"animation": False, "grid": _GRID, "yAxis": _PERCENT, "legend": {"show": False}}
    tooltip = {"trigger": "axis", "valueFormatter": "percent", "confine": True}
    spec = {**defaults, "tooltip": tooltip, "series": series, **options}
    st.echarts_chart(spec, height=height, alt=alt)


def _time_axis(starts: Sequence[date]) -> dict[str, Any]:
    viewers = zone()
    names = [
        f"{at.astimezone(viewers):%H:%M}" if isinstance(at, datetime) else f"{at.day} {at:%b}"
        for at in starts
    ]
    return {"type": "category", "data": names}


def _bars(name: str, values: Sequence[float | None], color: str) -> dict[str, Any]:
    return {
        "type": "bar",
        "name": name,
        "stack": "all",
        "data": [value and round(value, 5) for value in values],
        "color": color,
        "barMaxWidth": 44,
        "barCategoryGap": "22%",
    }


def _marks(changes: Sequence[Change], starts: Sequence[date], step: Step) -> dict[str, Any]:
    """The latest changes, as lines. One too near the last label goes without its own."""
    kinds: defaultdict[int, set[str]] = defaultdict(set)
    for change in changes:
        place = starts.index(point_of(change.time, step))
        kinds[place].add("model" if change.kind == "model" else "prompt")
    lines, labelled = [], 2 * len(starts)
    for place in sorted(kinds, reverse=True)[:_MOST_MARKS]:
        has_room = labelled - place > len(starts) / 8
        labelled = place if has_room else labelled
        name = "New " + " and ".join(sorted(kinds[place]))
        align = "right" if place > 0.93 * len(starts) else "center"
        lines.append({"xAxis": place, "name": name, "label": {"show": has_room, "align": align}})
    grey = formatting.NEUTRAL_COLOR
    return {
        "type": "line",
        "data": [],
        "markLine": {
            "silent": True,
            "symbol": "none",
            "data": lines,
            "lineStyle": {"color": grey, "type": "dashed"},
            "label": {"formatter": "{b}", "color": grey, "textBorderWidth": 0},
        },
    }


def category_trend(
    points: Sequence[Point], changes: Sequence[Change], step: Step
) -> list[tuple[str, str]]:
    """Draws the failure rate by category, and gives the legend's names and colours."""
    counts: Counter[str] = Counter()
    for point in points:
        counts.update(point.categories)
    leading = [name for name, _ in counts.most_common(_MOST_CATEGORIES)]
    groups: list[tuple[str, str, Sequence[str]]] = []
    for color in dict.fromkeys(map(family_color, leading)):
        family = [name for name in leading if family_color(name) == color]
        for name, shade in zip(family, _SHADES, strict=False):
            groups.append((formatting.category_of(name).label, color + shade, [name]))
    if rest := list(counts.keys() - {names[0] for _, _, names in groups}):
        groups.append(("All others", formatting.NEUTRAL_COLOR + _SHADES[1], rest))

    def rate(point: Point, names: Sequence[str]) -> float | None:
        return Rate(sum(point.categories.get(n, 0) for n in names), point.totals.responded).value

    starts = [point.start for point in points]
    series = [
        _bars(label, [rate(p, names) for p in points], color) for label, color, names in groups
    ]
    series.append(_marks(changes, starts, step))
    _draw(series, 270, "Failure rate by category", xAxis=_time_axis(starts))
    return [(label, color) for label, color, _ in groups]


def rate_trend(
    rates: Mapping[date, Rate], category: str, changes: Sequence[Change], step: Step
) -> None:
    bars = _bars("Rate", [rate.value for rate in rates.values()], family_color(category))
    series = [bars, _marks(changes, list(rates), step)]
    _draw(series, 230, "The rate of this failure type", xAxis=_time_axis(list(rates)))


def recovery_curve(economics: RetryEconomics, unit: str, costs: Sequence[float]) -> None:
    """Success against what it has cost so far, one point for each further retry."""
    successes = [economics.success_without_retries or 0, *(s.success for s in economics.curve)]
    points = [
        {"name": f"Retry {number}" if number else "No retry", "value": [round(cost, 2), success]}
        for number, (cost, success) in enumerate(zip(costs, successes, strict=True))
    ]
    line = {
        "type": "line",
        "data": points,
        "color": ACCENT,
        "symbol": "circle",
        "symbolSize": 9,
        "label": {"show": True, "formatter": "{b}", "position": [10, 10], "color": "inherit"},
        "labelLayout": {"hideOverlap": True},
    }
    _draw(
        [line],
        240,
        f"Success against {unit}",
        xAxis={"type": "value", "name": unit, "nameLocation": "middle", "nameGap": 28},
        yAxis=_PERCENT | {"scale": True, "max": 1, "splitNumber": 4},
        grid=_GRID | {"top": 12, "right": 56, "bottom": 28},
    )


def calibration(classifier: Scores, baseline: Scores) -> None:
    def line(name: str, scores: Scores, color: str) -> dict[str, Any]:
        data = [[round(b.predicted, 4), round(b.observed, 4)] for b in scores.calibration]
        return {"type": "line", "name": name, "data": data, "color": color, "symbol": "circle"}

    grey = formatting.NEUTRAL_COLOR
    ideal = {"type": "line", "data": [[0, 0], [1, 1]], "symbol": "none", "color": grey + "66"}
    whole = _PERCENT | {"min": 0, "max": 1, "interval": 0.25, "nameLocation": "middle"}
    _draw(
        [
            ideal | {"lineStyle": {"type": "dashed", "width": 1}, "tooltip": {"show": False}},
            line("Past rate", baseline, grey),
            line("Classifier", classifier, ACCENT),
        ],
        270,
        "Predicted against observed failure rate",
        xAxis=whole | {"name": "Predicted", "nameGap": 26},
        yAxis=whole | {"name": "Observed", "nameGap": 42},
        legend={"top": 0, "data": ["Classifier", "Past rate"]},
        grid=_GRID | {"left": 22, "bottom": 24},
    )
