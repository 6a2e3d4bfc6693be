"""Runs a scenario, and compares what reached the warehouse with what really happened."""

import time
from itertools import takewhile

import pytest

import parsewatch
from parsewatch.warehouse.calls import each_call
from tests.scenarios.truth import Attempt, Call

# The scenarios' coarse kinds, by category or else by family.
KINDS = {
    "provider": "provider",
    "response.refusal": "refusal",
    "response.truncated": "truncated",
    "response.empty": "no_output",
    "response.tool_protocol": "no_output",
    "response.wrong_format": "syntax",
    "envelope.multiple_objects": "multiple_outputs",
    "envelope": "syntax",
    "syntax": "syntax",
    "shape.missing_field": "missing_field",
    "shape.type_mismatch": "wrong_type",
    "value.number_format": "wrong_type",
    "value.unit_in_number": "wrong_type",
    "value": "invalid_value",
    "other": "other",
}
# Where a kind and the taxonomy disagree, the taxonomy wins.
KINDS_IN = {
    "agent_executor_handles_parsing_errors": {"response.tool_protocol": "syntax"},
    "non_json_parsers": {"value.date_format": "syntax"},
}


def strict(handler):
    """Let the collector's own faults surface."""
    handler.raise_error = True
    return handler


def check(scenario, attached, warehouse):
    """Run it under `watch()` or a handler passed by hand. Scenarios share a warehouse."""
    if not scenario.available:
        pytest.skip(f"needs {scenario.requires}")
    if attached == "by_hand" and scenario.name.endswith("_bare"):
        pytest.skip("only watch() sees a parser that is called outside any chain")
    start, db = time.time(), warehouse.url
    handler = strict((parsewatch.watch if attached == "watch" else parsewatch.ParseWatch)(db=db))
    try:
        scenario([] if attached == "watch" else [handler])
    finally:
        parsewatch.unwatch()
    assert handler.flush()
    compare(scenario, warehouse, start)


def compare(scenario, warehouse, start):
    kinds = KINDS | KINDS_IN.get(scenario.name, {})
    newest = each_call(warehouse, newest_first=True, page=32)
    seen = [
        Call(tuple(_attempt(attempt, kinds) for attempt in call.attempts), call.outcome)
        for call in reversed([*takewhile(lambda call: call.time >= start, newest)])
    ]
    truth = list(scenario.calls)
    if not scenario.ordered:
        seen, truth = sorted(seen, key=repr), sorted(truth, key=repr)
    assert seen == truth, f"recorded {seen}"


def _attempt(attempt, kinds):
    if not attempt.findings:
        return Attempt(attempt.ok)
    finding = attempt.findings[0]
    family = finding.category.partition(".")[0]
    kind = kinds.get(finding.category) or kinds.get(family, finding.category)
    if attempt.ok:
        return Attempt(True, field=finding.field, flaw=kind)
    return Attempt(False, kind, finding.field)
