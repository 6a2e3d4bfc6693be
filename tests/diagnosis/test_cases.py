import json
from pathlib import Path

import pytest

from parsewatch.diagnosis import diagnose, examine
from tests.diagnosis.models import Course, Note, Term, Tree
from tests.diagnosis.written_cases import CASES

LINES = Path(__file__).with_name("cases.jsonl").read_text(encoding="utf-8").splitlines()
ARGUMENTS = ("output", "schema", "error", "finish_reason", "parser", "tool_name")


def first(findings):
    return (findings[0].category, findings[0].field) if findings else ("ok", None)


@pytest.mark.parametrize("case", [*map(json.loads, LINES)], ids=lambda case: case["id"])
def test_a_labelled_case_gets_its_category_and_field(case):
    for ok in (None, case["error"] is None):
        findings = diagnose(*(case[name] for name in ARGUMENTS), ok=ok)
        assert first(findings) == (case["category"], case["field"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.category)
def test_an_exception_and_its_text_give_the_same_right_answer(case):
    error = case.error()
    for given in (error, error and str(error)):
        findings = diagnose(
            case.output, case.schema, given, case.finish_reason, case.parser, case.tool_name
        )
        assert first(findings) == (case.category, case.field)


@pytest.mark.parametrize(
    ("output", "evidence", "shape", "detail"),
    [
        ('{"name": "x", "credit": "3学分"}', '"3学分"', "unit", "学分"),
        ('{"name": "x", "学分": 3}', '"学分"', "translated", "学分"),
        (r'{"name": "a \sqrt{2}", "credit": 3}', r"\sqrt", "latex", ""),
        (r'{"name": "a\_b", "credit": 3}', r"\_", "markdown", ""),
        ('{"name": "x\n "credit": 3}', '"', "unclosed", ""),
        ('Sure: {"name": "x", "credit": 3}', "Sure:", "prose", ""),
        ('{"name": "x"，"credit": 3}', "，", "separator", ""),
    ],
)
def test_a_finding_points_at_its_evidence(output, evidence, shape, detail):
    (finding,) = diagnose(output, Course)
    assert output[finding.start : finding.end] == evidence
    assert (finding.shape, finding.detail) == (shape, detail)


def test_a_validators_message_loses_the_value():
    with pytest.raises(ValueError) as raised:
        Term(code="秋1", start=1, end=2)
    (finding,) = diagnose('{"code": "秋1", "start": 1, "end": 2}', Term, raised.value)
    assert finding.detail == "学期代码<value>必须以T开头"


def test_the_given_verdict_is_trusted():
    output = '{"name": "x", "credit": "3学分"}'
    assert diagnose(output, Course, ok=True) == []
    assert first(diagnose(output, Course, parser="json", ok=True))[0] == "value.unit_in_number"
    assert first(diagnose('{"text": "x"}', Note, ok=False)) == ("other", None)


def test_only_what_repair_mends_is_repairable():
    assert examine("{'text': 'x'}", Note).repairable
    assert not examine("{'text': None}", Note).repairable


def test_our_own_limits_are_not_blamed_on_the_model():
    deep = '{"label": "a", "children": [' * 10_000 + "]}" * 10_000
    large = "Here: " + json.dumps({"text": "x" * 2_000_000})
    assert [each.shape for each in diagnose(deep, Tree)] == ["too_deep"]
    assert [each.shape for each in diagnose(large, Note)] == ["too_large"]


def test_a_reference_to_another_document_constrains_nothing():
    assert diagnose('{"a": 1}', {"properties": {"a": {"$ref": "other.json#/a"}}}) == []


def test_an_unknown_parser_is_named():
    with pytest.raises(ValueError, match="toml"):
        diagnose("x", parser="toml")


def test_tool_arguments_at_the_token_limit_are_cut_off_though_they_look_whole():
    given = {"output": '{"name": "Optics"}', "finish_reason": "max_tokens", "ok": True}
    assert diagnose(**given) == []
    (finding,) = diagnose(**given, parser="tools", tool_name="Course")
    assert finding.category == "response.truncated"
