import json

from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.utils.json import parse_json_markdown

from parsewatch.diagnosis import PARSERS, describe_error, examine, repair
from parsewatch.diagnosis.reading.lenient import REJECTED, parse_leniently

PIECES = [*"{}[]()\"':,，“”\\ \n1.", '"a"', '"a":', "true", "```", "```json", "<think>", "</think>"]
noise = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
leaves = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
texts = st.text() | noise


def nested(leaves, keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=8,
    )


KEYWORDS = [
    "type",
    "properties",
    "items",
    "required",
    "anyOf",
    "allOf",
    "$ref",
    "enum",
    "minimum",
    "pattern",
    "format",
]
schemas = nested(
    leaves | st.sampled_from(["#", "object", "array", "string", "integer", "a", "date", "("]),
    st.sampled_from([*KEYWORDS, "a"]),
).map(json.dumps)
names = st.sampled_from(["name", "学分", "b"])
documents = st.dictionaries(names, nested(leaves | texts, names), min_size=1)
DAMAGES = [
    repr,
    lambda value: f"Here it is:\n{json.dumps(value)}\nDone.",
    lambda value: f"<think>so</think>\n```json\n{json.dumps(value, ensure_ascii=False)}\n```",
    lambda value: json.dumps(value, separators=("，", "："), ensure_ascii=False),
    lambda value: json.dumps(value, separators=("\n", ": ")),
    lambda value: json.dumps(value)[:-1] + ",}",
    lambda value: "{ // note\n" + json.dumps(value)[1:],
]


@settings(max_examples=300)
@given(texts, schemas, st.none() | texts, st.sampled_from(PARSERS))
def test_nothing_raises_and_a_rejection_has_a_cause(output, schema, error, parser):
    result = examine(output, schema, error, parser=parser)
    assert result.ok or result.findings
    for finding in result.findings:
        assert finding.start is None or 0 <= finding.start <= finding.end <= len(output)
    described = describe_error(error, output)
    assert describe_error(described, output) == described


@settings(max_examples=400)
@given(
    st.builds(
        lambda value, cut, tail: json.dumps(value)[:cut] + tail,
        documents,
        st.integers(0, 60),
        noise,
    )
)
@example('{"a": 1} {{')
def test_the_lenient_verdict_is_langchains(text):
    try:
        expected = parse_json_markdown(text.strip())
    except ValueError:
        expected = REJECTED
    assert parse_leniently(text) == expected


@settings(max_examples=400)
@given(documents, st.sampled_from(DAMAGES))
@example({"name": "'\U0001b2fc\x00"}, repr)
def test_repair_never_alters_a_value(value, damage):
    mended = repair(damage(value))
    assert mended is None or mended.value == value


@given(documents, st.data())
def test_a_cut_off_document_is_never_repaired(value, data):
    text = json.dumps(value, ensure_ascii=False)
    assert repair(text[: data.draw(st.integers(0, len(text) - 1))]) is None
