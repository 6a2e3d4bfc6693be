"""Builders and readers that tests of every part share."""

import json
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from parsewatch.records import Attempt, Call, Finding
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.calls import each_call
from parsewatch.warehouse.retention import Erasure

ROOT = Path(__file__).parent.parent
FORMAT_1 = ROOT / "tests" / "warehouse" / "formats" / "1"
MONDAY = datetime(2026, 12, 21, 9, tzinfo=UTC).timestamp()
HOUR = 3_600
DAY = 86_400
COURSE_SCHEMA = (
    '{"title":"CourseInfo","type":"object","required":["name","credit"],'
    '"properties":{"name":{"type":"string"},"credit":{"type":"integer"}}}'
)


def stored_calls(db=None):
    """Every call in a warehouse, oldest first."""
    warehouse = Warehouse(db)
    try:
        return list(each_call(warehouse))
    finally:
        warehouse.close()


def good(**changes):
    usage = {"model": "small", "latency_ms": 100.0, "input_tokens": 20, "output_tokens": 10}
    return Attempt(**{"ok": True, **usage, **changes})


def bad(category="value.unit_in_number", field="credit", shape="", detail="", **changes):
    finding = Finding(category, field, 11, 16, shape, detail)
    return good(**{"ok": False, "output": '{"credit": "3学分"}', "findings": (finding,), **changes})


def outage(category="provider.rate_limit"):
    return Attempt(False, findings=(Finding(category),), model="small", latency_ms=5.0)


def call(*attempts, **changes):
    """A call as it is stored, by default one clean attempt on `MONDAY`."""
    attempts = attempts or (good(),)
    has_text = any(attempt.output is not None for attempt in attempts)
    defaults = {"id": uuid.uuid4().hex, "time": MONDAY, "chain": "course_info"}
    defaults |= {"schema": COURSE_SCHEMA, "sample_weight": int(has_text)}
    return Call(attempts=attempts, **defaults | changes)


def python(script, *arguments, check=True, **options):
    """Run a script in a process of its own, from the project's root."""
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    return _run(command, check, **options)


def cli(*arguments, check=True, **options):
    """Run the real `parsewatch` command."""
    return _run([sys.executable, "-m", "parsewatch", *map(str, arguments)], check, **options)


def _run(command, check, **options):
    options = {"cwd": ROOT, "timeout": 180, "input": ""} | options
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result


def record(output='{"name": "数据结构", "credit": 3}', **changes):
    """A call in the record format, as a user would write it."""
    schema = json.loads(COURSE_SCHEMA)
    return {"chain": "course_info", "schema": schema, "attempts": [{"output": output}]} | changes


def erase(warehouse, calls):
    with closing(Erasure(warehouse, calls)) as erasure:
        erasure.run()
