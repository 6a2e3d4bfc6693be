from prometheus_client import CollectorRegistry

from parsewatch import ParseWatch
from tests.support import record


def test_counters_and_latency_follow_the_calls():
    registry = CollectorRegistry()
    wrong = {"output": '{"name": "x", "credit": "3学分"}', "model": "m", "latency_ms": 300}
    right = {"output": '{"name": "x", "credit": 3}', "model": "m", "latency_ms": 400}
    for attempts in ([right], [wrong, right], [wrong]):
        handler = ParseWatch(metrics=registry)
        handler.record(record(attempts=attempts))
    assert handler.flush()

    def value(name, **labels):
        labels |= {"app": "default", "chain": "course_info", "model": "m"}
        return registry.get_sample_value(f"parsewatch_{name}", labels)

    assert value("successes_total") == 2
    assert value("calls_total", outcome="recovered") == 1
    assert value("failures_total", category="value.unit_in_number", silent="false") == 2
    assert value("latency_seconds_bucket", le="0.5") == 2
    assert value("latency_seconds_count") == 3
