"""Model-labelled cases that were written after public bug reports, and their twins."""

import json
from pathlib import Path

import pytest

from parsewatch.diagnosis import diagnose, repair
from parsewatch.diagnosis.taxonomy import describe
from tests.diagnosis.test_cases import ARGUMENTS, first
from tests.diagnosis.twins import TWINS, UNCHECKED

LINES = Path(__file__).with_name("reported.jsonl").read_text(encoding="utf-8").splitlines()


def fix_for(finding):
    return describe(finding.category, finding.shape, [finding.field], finding.detail)[1]


def repaired(output, schema):
    mended = repair(output, schema)
    return mended and mended.value


@pytest.mark.parametrize("case", [*map(json.loads, LINES)], ids=lambda case: case["id"])
def test_a_reported_case_gets_its_cause_a_sound_fix_and_no_wrong_repair(case):
    finding = diagnose(*(case[name] for name in ARGUMENTS))[0]
    assert finding.category in (case["category"], *case["also_right"])
    if finding.category == case["category"] and not case["any_field"]:
        assert finding.field == case["field"]
    if case["fix_must_not_say"]:
        assert case["fix_must_not_say"].lower() not in fix_for(finding).lower()
    if case["repair_one_of"]:
        assert repaired(case["output"], case["schema"]) in case["repair_one_of"]


@pytest.mark.parametrize("twin", TWINS, ids=lambda twin: twin.case.category)
def test_a_twin_gets_its_cause_a_sound_fix_and_no_wrong_repair(twin):
    case, error = twin.case, twin.case.error()
    for given in (error, error and str(error)):
        findings = diagnose(
            case.output, case.schema, given, case.finish_reason, case.parser, case.tool_name
        )
        assert first(findings) == (case.category, case.field)
        if twin.never_says:
            assert twin.never_says not in fix_for(findings[0])
    if twin.repaired is not UNCHECKED:
        assert repaired(case.output, case.schema) == twin.repaired
