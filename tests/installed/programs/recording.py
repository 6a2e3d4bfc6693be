"""Records each output 50 times, with no framework."""

from courses import OUTPUTS, CourseInfo
from prometheus_client import REGISTRY

import parsewatch

recorder = parsewatch.watch(metrics=True)
for number, output in enumerate(OUTPUTS * 50):
    attempts = [{"output": output, "model": "small", "input_tokens": 20, "output_tokens": 10}]
    recorder.record(
        {"chain": "courses", "schema": CourseInfo, "input": str(number), "attempts": attempts}
    )
assert recorder.flush(60)
labels = {"app": "default", "chain": "courses", "model": "small"}
assert REGISTRY.get_sample_value("parsewatch_successes_total", labels) == 100
