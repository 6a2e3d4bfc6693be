"""The dashboard's charts, as ECharts options. ECharts draws every string as plain text."""

import colorsys
import math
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
from parsewatch.dashboard.clock import zone
from parsewatch.dashboard.markup import family_color
from parsewatch.diagnosis.taxonomy import CATEGORIES

ACCENT = "#5b82ee"
_MOST_CATEGORIES = 8
_MOST_MARKS = 6
_OTHERS_COLOR = formatting.NEUTRAL_COLOR + "66"
# Turns of hue and steps of lightness from a family's colour, for its categories in their order.
_SHADES = ((0, 0), (0, 0.2), (0.06, 0.04), (-0.04, 0.1), (0, -0.18), (0.04, 0.26), (-0.04, -0.1))
_PERCENT = {"type": "value", "axisLabel": {"formatter": "percent"}}
_MARKED = [_PERCENT, {"type": "value", "show": False, "min": 0, "max": 1}]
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
    """The latest changes, as lines. A label that would cover another is left out."""
    kinds: defaultdict[int, set[str]] = defaultdict(set)
    for change in changes:
        place = starts.index(point_of(change.time, step))
        kinds[place].add("model" if change.kind == "model" else "prompt")
    places = sorted(kinds, reverse=True)[:_MOST_MARKS]
    labels = [
        {
            "name": "New " + " and ".join(sorted(kinds[place])),
            "value": [place, 1],
            "label": {"align": "right" if place > 0.8 * len(starts) else "center"},
        }
        for place in places
    ]
    grey = formatting.NEUTRAL_COLOR
    return {
        # Unseen points along the top bear the labels, as those of lines cannot avoid each other.
        "type": "scatter",
        "data": labels,
        "yAxisIndex": 1,
        "symbolSize": 0,
        "tooltip": {"show": False},
        "label": {"show": True, "formatter": "{b}", "position": "top", "color": grey},
        "labelLayout": {"hideOverlap": True},
        "markLine": {
            "silent": True,
            "symbol": "none",
            "data": [{"xAxis": place} for place in places],
            "lineStyle": {"color": grey, "type": "dashed"},
            "label": {"show": False},
        },
    }


def category_color(name: str) -> str:
    """A shade of its family's colour, whichever others are drawn beside it."""
    family = [each for each in CATEGORIES if family_color(each) == family_color(name)]
    turn, step = _SHADES[family.index(name) % len(_SHADES)]
    channels = (channel / 255 for channel in bytes.fromhex(family_color(name)[1:]))
    hue, lightness, saturation = colorsys.rgb_to_hls(*channels)
    lightness = min(max(lightness + step, 0.32), 0.86)  # to show on dark and on white
    shade = colorsys.hls_to_rgb((hue + turn) % 1, lightness, saturation)
    return "#" + bytes(round(channel * 255) for channel in shade).hex()


def category_trend(
    points: Sequence[Point], changes: Sequence[Change], step: Step
) -> list[tuple[str, str]]:
    """Draws the failure rate by category, and gives the legend's names and colours."""
    counts: Counter[str] = Counter()
    for point in points:
        counts.update(point.categories)
    leading = dict(counts.most_common(_MOST_CATEGORIES))
    groups: list[tuple[str, str, Sequence[str]]] = [
        (category.label, category_color(name), [name])
        for name, category in CATEGORIES.items()
        if name in leading
    ]
    if rest := list(counts.keys() - {names[0] for _, _, names in groups}):
        groups.append(("All others", _OTHERS_COLOR, rest))

    def rate(point: Point, names: Sequence[str]) -> float | None:
        return Rate(sum(point.categories.get(n, 0) for n in names), point.totals.responded).value

    starts = [point.start for point in points]
    series = [
        _bars(label, [rate(p, names) for p in points], color) for label, color, names in groups
    ]
    series.append(_marks(changes, starts, step))
    _draw(series, 270, "Failure rate by category", xAxis=_time_axis(starts), yAxis=_MARKED)
    return [(label, color) for label, color, _ in groups]


def rate_trend(
    rates: Mapping[date, Rate], category: str, changes: Sequence[Change], step: Step
) -> None:
    bars = _bars("Rate", [rate.value for rate in rates.values()], family_color(category))
    series = [bars, _marks(changes, list(rates), step)]
    _draw(
        series, 230, "The rate of this failure type", xAxis=_time_axis(list(rates)), yAxis=_MARKED
    )


def recovery_curve(successes: Sequence[float], unit: str, costs: Sequence[float]) -> None:
    """Success against what it has cost so far, one point for each further retry."""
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
    # Four steps of whole percents down from 100%, with room for a label below the lowest point.
    step = min(math.floor((1 - min(successes)) * 100 / 3.5) + 1, 25) / 100
    _draw(
        [line],
        240,
        f"Success against {unit}",
        xAxis={"type": "value", "name": unit, "nameLocation": "middle", "nameGap": 28},
        yAxis=_PERCENT | {"min": round(1 - 4 * step, 2), "max": 1, "interval": step},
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
