import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsewatch.analysis.predictor.reading import Contract, read_start, read_whole
from parsewatch.records import Finding
from tests.support import COURSE_SCHEMA

COURSE = Contract("pydantic", COURSE_SCHEMA)
LINE = {
    "type": "object",
    "required": ["kind", "qty"],
    "properties": {"kind": {"enum": ["book", "课程"]}, "qty": {"type": "number", "minimum": 10}},
}
ORDER = {
    "type": "object",
    "required": ["note", "lines", "paid"],
    "properties": {
        "note": {"type": "string", "minLength": 2},
        "lines": {"type": "array", "minItems": 2, "items": LINE},
        "paid": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
    },
}
lines = st.fixed_dictionaries(
    {"kind": st.sampled_from(["book", "课程"]), "qty": st.integers(10, 999) | st.floats(10, 1e30)}
)
orders = st.fixed_dictionaries(
    {
        "note": st.text(min_size=2, max_size=12),
        "lines": st.lists(lines, min_size=2, max_size=2),
        "paid": st.none() | st.booleans(),
    },
    optional={"notes": st.just("more"), "kind": st.just("x")},
).flatmap(lambda order: st.permutations(list(order.items())).map(dict))


@settings(max_examples=25)
@given(
    orders, st.booleans(), st.sampled_from([None, 1]), st.sampled_from(["{}", "```json\n{}\n```"])
)
def test_no_start_of_a_good_reply_is_doomed(order, escaped, indent, wrapper):
    text = wrapper.format(json.dumps(order, ensure_ascii=escaped, indent=indent))
    contract = Contract("pydantic", json.dumps(ORDER))
    for length in range(1, len(text) + 1):
        assert read_start(text[:length], contract).outlook != "doomed", text[:length]


@pytest.mark.parametrize(
    ("start", "category"),
    [
        (r'{"name": "Roots like \sqrt', "syntax.bad_escape"),
        ('{"name": "The "best" course of', "syntax.unescaped_quote"),
        ('{"name": "数据结构"，"credit', "syntax.fullwidth_punctuation"),
        ("{'name': 'Data", "syntax.non_json_dialect"),
        ('{{"name": "Data', "syntax.delimiter"),
        ('{"credit": "3学分", "name": "数', "value.unit_in_number"),
        ('{"credit": null, "name": "数', "value.null_or_empty"),
        ('```json\n{"name": ["a"], "cr', "shape.type_mismatch"),
        ('{"name": "Data"}', "shape.missing_field"),
    ],
)
def test_a_fault_that_no_more_text_can_mend_dooms_the_start(start, category):
    reading = read_start(start, COURSE)
    assert (reading.outlook, reading.finding.category) == ("doomed", category)


def test_a_fault_after_the_last_required_field_is_forgiven_as_the_parser_forgives_it():
    assert read_start('{"name": "a", "credit": 3, oops: 1, "b', COURSE).outlook == "sound"


def test_words_before_the_answer_are_fatal_only_to_a_strict_parser():
    assert read_start("Here it is:", COURSE).outlook == "astray"
    assert read_start('Here it is:\n```json\n{"na', COURSE).outlook == "open"
    assert read_start("Here it is:", Contract("json_schema", COURSE_SCHEMA)).outlook == "doomed"


def test_other_formats_are_not_held_to_the_rules_of_json():
    assert read_start("name: Data\ncre", Contract("yaml", COURSE_SCHEMA)).outlook == "open"


def test_a_schema_that_the_parser_never_checks_still_dooms_the_reply():
    assert read_whole('{"name": "a"}', Contract("json", COURSE_SCHEMA)).outlook == "doomed"
    assert read_whole('{"name": "a"}', Contract("json")).outlook == "sound"


def test_tool_arguments_are_read_as_such():
    assert (
        read_whole('{"name": "a", "credit": 3}', Contract("tools", COURSE_SCHEMA)).outlook
        == "sound"
    )


def test_a_fault_that_a_mask_made_is_not_counted():
    schema = {"properties": {"mail": {"type": "string", "pattern": "@"}}, "type": "object"}
    contract, text = Contract("pydantic", json.dumps(schema)), '{"mail": "[email]"}'
    assert read_whole(text, contract).outlook == "doomed"
    assert read_whole(text, contract, masked=()).outlook == "sound"
    assert read_whole(text, contract, (Finding("value.constraint", "mail"),)).outlook == "doomed"
