"""Where the dashboard shows more of an alert or a change."""

import os
from datetime import UTC, datetime
from urllib.parse import urlencode

from parsewatch.analysis.attention import Alert
from parsewatch.analysis.changes import Change
from parsewatch.analysis.periods import DAY
from parsewatch.settings import ParsewatchError

_PAGES = {"spike": "types", "outage": "calls", "silence": "calls", "limit": "chains"}


def page_of(alert: Alert) -> tuple[str, dict[str, str]]:
    """A page's path, and its filters."""
    if alert.failure_type:
        return "type", {"type": str(alert.failure_type.id)}
    filters = {"app": alert.app or "", "chain": alert.chain or ""}
    if alert.kind == "outage":
        filters["outcome"] = "Failed"
    if alert.kind != "silence" and alert.start and datetime.now(UTC) - alert.start < DAY / 2:
        filters["range"] = "Last 24 hours"
    return _PAGES[alert.kind], filters


def link(alert: Alert) -> str | None:
    return _address_of(*page_of(alert))


def link_to_comparison(change: Change) -> str | None:
    return _address_of("chains", {"tab": "Compare", "range": "All time", "change": change.key})


def _address_of(path: str, filters: dict[str, str]) -> str | None:
    return (address := dashboard_address()) and f"{address}/{path}?{urlencode(filters)}"


def linked_lines(alert: Alert) -> list[str]:
    return [*alert.lines, *filter(None, [link(alert)])]


def dashboard_address() -> str | None:
    address = os.environ.get("PARSEWATCH_DASHBOARD_URL", "").strip().rstrip("/")
    if address and not address.startswith(("http://", "https://")):
        raise ParsewatchError("PARSEWATCH_DASHBOARD_URL must begin with http:// or https://.")
    return address or None
