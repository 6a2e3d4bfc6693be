"""Whether records are arriving: for `parsewatch doctor` and the dashboard."""

from parsewatch.collector.health.checking import check_health, impatient_warehouse
from parsewatch.collector.health.state import Health

__all__ = ["Health", "check_health", "impatient_warehouse"]
