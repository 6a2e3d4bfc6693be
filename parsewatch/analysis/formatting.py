"""Numbers, names and colours, the same on every page and in every report."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo

from parsewatch.diagnosis.taxonomy import CATEGORIES, Category

NO_VALUE = "–"

# Each has a contrast of 3:1 on white and on near-black. Red is kept for trouble.
FAMILY_COLORS = {
    "response": "#8f6bd9",
    "envelope": "#14998f",
    "syntax": "#3b82e0",
    "shape": "#bf8413",
    "value": "#c95fb0",
    "provider": "#7f8f3a",
    "other": "#7f8896",
}
TROUBLE_COLOR = "#dc4446"
GOOD_COLOR = "#2b9a5c"
NEUTRAL_COLOR = FAMILY_COLORS["other"]


def category_of(category: str) -> Category:
    """A category's label, family, meaning and fix. Imported records may name unknown ones."""
    return CATEGORIES.get(category) or CATEGORIES["other"]


def percent(value: float | None) -> str:
    """Never 0% or 100% for a rate that is not."""
    if value is None:
        return NO_VALUE
    if value in (0, 1):
        return f"{value:.0%}"
    if not 0.0001 <= value <= 0.9999:
        return "<0.01%" if value < 0.5 else ">99.99%"
    return f"{value:.1%}" if 0.01 <= value <= 0.999 else f"{value:.2%}"


def share(value: float | None) -> str:
    """A whole percentage, where that does not mislead."""
    return f"{value:.0%}" if value and 0.095 <= value <= 0.99 else percent(value)


def points(now: float | None, before: float | None) -> str:
    """The difference of two rates, in percentage points."""
    if now is None or before is None:
        return NO_VALUE
    change = 100 * (now - before)
    return f"{change:+.{2 if 0.005 <= abs(change) < 0.1 else 1}f} pt".replace("-0.0 ", "+0.0 ")


def growth(now: float, before: float) -> str:
    return f"{now / before - 1:+,.0%}" if before else NO_VALUE


def number(value: float | None) -> str:
    return NO_VALUE if value is None else f"{value:,.0f}"


def compact(value: float | None) -> str:
    """`1.2M`, for amounts whose last digits do not matter."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value is not None and value >= max(0.9995 * size, 1e4):
            return f"{value / size:.{1 if value < 99.95 * size else 0}f}{suffix}"
    return number(value)


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return NO_VALUE
    for size, unit in ((3_600_000, "h"), (60_000, "min"), (1_000, "s")):
        if milliseconds >= size:
            return f"{milliseconds / size:,.1f} {unit}"
    return f"{milliseconds:.0f} ms"


def money(dollars: float | None) -> str:
    if dollars is None:
        return NO_VALUE
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def day_name(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def moment(time: datetime, zone: tzinfo = UTC) -> str:
    local = time.astimezone(zone)
    return f"{day_name(local)} {local:%H:%M:%S} {zone_name(local)}"


def zone_name(local: datetime) -> str:
    """`UTC` or `UTC+8`, since letters such as CST stand for several zones."""
    minutes = (local.utcoffset() or timedelta()) // timedelta(minutes=1)
    hours, rest = divmod(abs(minutes), 60)
    return "UTC" + f"{'-' if minutes < 0 else '+'}{hours}" * bool(minutes) + f":{rest}" * bool(rest)


def name(recorded: str) -> str:
    return recorded or "(none)"


def quoted(recorded: str) -> str:
    """A recorded name within a sentence. In every sentence, backticks enclose recorded text."""
    return "`" + name(" ".join(recorded.replace("`", "'").split())) + "`"


def place_name(app: str, chain: str) -> str:
    return f"{quoted(chain)} of the app {quoted(app)}"


def listed(names: Sequence[str], most: int = 3) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
