"""Prometheus counters and a latency histogram of the calls that this process records."""

from functools import cache
from typing import Any

from parsewatch.records import Call
from parsewatch.settings import ParsewatchError

MOST_SERIES = 500
_SECONDS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120)
_LABELS = ("app", "chain", "model")


class Metrics:
    def __init__(self, registry: Any) -> None:
        from prometheus_client import Counter, Histogram

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"parsewatch_{name}", meaning, (*_LABELS, *labels), registry=registry)

        self._calls = counter("calls", "Calls by outcome.", "outcome")
        self._successes = counter("successes", "Calls that ended with an accepted answer.")
        self._failures = counter("failures", "Calls by their first finding.", "category", "silent")
        self._provider_errors = counter("provider_errors", "Failed requests.", "category")
        self._latency = Histogram(
            "parsewatch_latency_seconds",
            "The model's time for all of a call's attempts.",
            _LABELS,
            buckets=_SECONDS,
            registry=registry,
        )
        self._series: set[tuple[str, str, str]] = set()

    def count(self, call: Call) -> None:
        labels = (call.app, call.chain, call.attempts[0].model or "")
        if labels not in self._series and len(self._series) >= MOST_SERIES:
            labels = ("(other)", "(other)", "(other)")
        self._series.add(labels)
        self._calls.labels(*labels, call.outcome).inc()
        if call.outcome != "failed":
            self._successes.labels(*labels).inc()
        if (response := call.first_response) and response.findings:
            silent = str(response.ok).lower()
            self._failures.labels(*labels, response.findings[0].category, silent).inc()
        for attempt in call.attempts:
            if attempt.is_provider_error:
                self._provider_errors.labels(*labels, attempt.findings[0].category).inc()
        if timed := [a.latency_ms for a in call.attempts if a.latency_ms is not None]:
            self._latency.labels(*labels).observe(sum(timed) / 1000)


def metrics_in(registry: Any) -> Metrics:
    """The metrics of a `CollectorRegistry`, or of the default one for True."""
    try:
        from prometheus_client import REGISTRY
    except ImportError:
        raise ParsewatchError("metrics= needs its client: pip install prometheus-client") from None
    return _registered(REGISTRY if registry is True else registry)


_registered = cache(Metrics)  # a registry refuses a name twice
