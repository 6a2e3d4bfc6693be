"""A schema that is built at run time is stored as its shape, and a static one whole."""

import hashlib
import json
from enum import Enum
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, create_model

from parsewatch import ParseWatch, diagnose
from parsewatch.collector.gate.schemas import MOST_EDITS
from parsewatch.collector.observations import ObservedAttempt, ObservedCall
from parsewatch.collector.preparing import Preparer
from parsewatch.collector.sampling import Sampler
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.privacy.hashing import HashKey
from parsewatch.privacy.schema_parts import pruned
from parsewatch.warehouse.rows import slice_key
from tests.privacy.planting import TEXT, chain, prepared, stored_bytes
from tests.support import record


class Course(BaseModel):
    """A course in the catalogue."""

    level: Literal["Graduate School", "Evening Class"]
    credit: int = Field(description="The number of credits, without a unit", le=10)


def of_one_field(name="debtor", **keywords):
    return {"title": "Debt", "properties": {name: keywords}, "required": [name]}


BUILDERS = {
    "description": lambda data: create_model("Debt", debtor=(str, Field(description=data))),
    "literal": lambda data: create_model("Debt", debtor=(Literal[data, "nobody"], ...)),
    "default": lambda data: create_model("Debt", debtor=(str, data), sum=(int, ...)),
    "examples": lambda data: of_one_field(examples=[{"name": data}]),
    "pattern": lambda data: of_one_field(type="string", pattern=data),
    "title": lambda data: of_one_field(title=data),
    "const": lambda data: of_one_field(oneOf=[{"const": data}, {"const": "nobody"}]),
    "tool": lambda data: {"name": "Debt", "input_schema": of_one_field(description=data)},
    "property": lambda data: of_one_field(f"What is it that {data} owes?"),
}


def calls_with(schemas_and_inputs, template="Extract: {text}"):
    preparer = Preparer(HashKey("test"), Sampler())
    attempts = [ObservedAttempt('{"debtor": "?"}')]
    shared = {"time": 0, "chain": "debts", "attempts": attempts, "template": template}
    return [
        preparer.prepare(ObservedCall(schema=schema, input=text, **shared))
        for schema, text in schemas_and_inputs
    ]


@pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
@pytest.mark.parametrize("text", [TEXT, "Who owes?"], ids=["from the input", "from elsewhere"])
def test_per_call_data_is_not_stored_and_makes_few_slices(build, text):
    calls = calls_with((build(f"Zelda Quorvane {n}"), f"{text} {n}") for n in range(20))
    assert "Quorvane" not in repr(calls)
    assert len({slice_key(call) for call in calls}) <= MOST_EDITS + 1


def test_a_question_that_is_asked_of_many_documents_is_still_input():
    inputs = [{"question": TEXT, "document": f"page {n}"} for n in range(60)]
    assert "Quorvane" not in repr(calls_with((BUILDERS["description"](TEXT), i) for i in inputs))


def test_per_call_property_names_and_titles_stop_being_stored():
    schemas = [of_one_field(f"item_{n}") | {"title": f"Order_{n}"} for n in range(20)]
    calls = calls_with((schema, f"order {n}") for n, schema in enumerate(schemas))[MOST_EDITS:]
    assert len({(slice_key(call), call.attempts[0].findings[0].field) for call in calls}) == 1


@pytest.mark.parametrize("store_text", [True, False])
@pytest.mark.parametrize("choice", ["Zelda Quorvane", "quorvane@example.com"])
def test_the_choices_of_a_built_class_reach_no_file_even_by_its_error(
    user, store_text, choice, request
):
    user.handler = ParseWatch(store_text=store_text)
    user.invoke(chain('{"debtor": "x"}', BUILDERS["literal"](choice)), {"text": "Who owes?"})
    assert user.causes() == [("failed", ["value.enum_miss"])]
    assert b"uorvane" not in stored_bytes(user.home / "warehouse.db", request)


def test_an_address_leaves_even_a_static_schema():
    schema = of_one_field(enum=["quorvane@example.com"], description="Who is to be told")
    last = prepared(*(record(schema=schema, input=str(n)) for n in range(5)))[-1]
    assert json.loads(last.schema) == of_one_field(description="Who is to be told")


def test_a_declared_class_is_whole_from_its_first_call():
    (call,) = calls_with([(Course, "Graduate School: 3 credits")])
    assert call.schema == schema_text(Course)


@pytest.mark.parametrize("address", ["14 Tumble Lane, Oxford", "杭州市西湖区文三路"])
def test_a_class_that_a_script_declares_from_its_input_is_not_trusted(address, monkeypatch):
    built = create_model("Debt", debtor=(Literal[address, "nobody"], ...))
    monkeypatch.setitem(globals(), "Debt", built)
    assert address not in repr(calls_with([(built, f"Send it to {address} today")]))


def local_class(note="A note"):
    class Term(Enum):
        SPRING = "春季学期"

    class Offer(BaseModel):
        """An offer of a course.

        It lasts one term.
        """

        course: Course
        terms: list[Term]
        room: "Literal['Main Hall', 'Annex']" = "Annex"
        fee: float = Field(ge=0, le=99.5, description="The fee in euros", alias="Tuition Fee")

    class Noted(Offer):
        remark: str = Field(description=note)

    return Offer, Noted


def test_a_class_in_a_function_is_whole_at_once_if_all_of_it_is_spelt_out():
    offer, noted = local_class("Zelda Quorvane")
    spelt_out, built = calls_with((each, "Main Hall, Tuition Fee 3") for each in (offer, noted))
    assert spelt_out.schema == schema_text(offer)
    assert "Quorvane" not in repr(built)


@pytest.mark.parametrize(
    ("field", "output", "given", "private"),
    [
        ((int, Field(le=918273)), "9999999", "Pay it all", "918273"),
        ((float, Field(le=9182.73)), "9999999", "Pay it all", "9182.73"),
        ((Literal["quorvane", "nobody"], ...), '"x"', "I am quorvane", "quorvane"),
        ((int, Field(alias="quorvane")), "1", {"user": "quorvane", "text": "Hi"}, "quorvane"),
    ],
)
def test_a_built_classs_error_gives_no_data_away(user, field, output, given, private):
    given = given if isinstance(given, dict) else {"text": given}
    template = " ".join(f"{{{name}}}" for name in given)
    user.invoke(chain(f'{{"sum": {output}}}', create_model("Debt", sum=field), template), given)
    (call,) = user.calls()
    assert call["attempts"][0]["error"]
    assert private not in json.dumps(call)


def test_a_forms_labels_and_a_prompts_choices_are_a_static_schemas_own():
    schema = of_one_field("Invoice Status", enum=["Past Due", "Fully Paid"])
    prompts = [f"Say Past Due or Fully Paid.\nInvoice Status: {n}" for n in range(50)]
    calls = calls_with((schema, prompt) for prompt in prompts)
    assert calls[2].attempts[0].findings[0].field == "Invoice Status"
    assert "Past Due" not in calls[2].schema
    assert json.loads(calls[-1].schema) == schema


@pytest.mark.parametrize("choices", [["YES", "NO"], ["正面", "负面"]])
def test_brief_choices_that_each_prompt_lists_are_stored(choices):
    schema = of_one_field(enum=choices)
    last = calls_with((schema, f"Answer with {choices}. Text {n}") for n in range(3))[-1]
    assert json.loads(last.schema) == schema


def test_each_of_many_static_schemas_of_one_title_gets_its_fields():
    schemas = [of_one_field(f"part_{n}", description="A part") for n in range(6)]
    last = calls_with((schema, f"text {n}") for schema in schemas for n in range(3))[-1]
    assert json.loads(last.schema) == of_one_field("part_5")


@pytest.mark.parametrize("spelt_out", ["", json.dumps(Course.model_json_schema())])
def test_a_static_dict_becomes_whole_for_all_its_calls(user, db, spelt_out):
    user.handler, schema = ParseWatch(db=db), Course.model_json_schema()
    for number in range(3):
        user.handler.record(record(schema=schema, input=f"Course {number} {spelt_out}"))
        exported = user.cli("export", "--db", db).stdout.splitlines()
    assert [json.loads(line)["schema"] for line in exported] == [schema] * 3


def test_a_static_schemas_version_is_the_hash_of_its_whole_text():
    schemas = [Course, *(of_one_field(description=text) for text in ("The debtor", "Who owes"))]
    cases = [(s, f"The debtor of Graduate School {n}") for s in schemas for n in range(5)]
    assert [call.prompt_version for call in calls_with(cases, "T")] == [
        hashlib.sha256(f"T\0{schema_text(schema)}".encode()).hexdigest()[:8] for schema, _ in cases
    ]


def test_a_long_choice_in_the_first_input_does_not_change_the_version():
    schema = of_one_field(enum=["计算机科学与技术", "数学"])
    calls = calls_with((schema, text) for text in ("主修计算机科学与技术", "甲", "乙", "丙"))
    assert len({call.prompt_version for call in calls}) == 1


names = st.sampled_from("ab")
leaves = st.sampled_from(
    [{"type": "integer", "maximum": 1}, {"type": "string", "pattern": "a"}, {"enum": ["a", 1]}]
)
schemas = st.recursive(
    leaves,
    lambda inner: (
        st.fixed_dictionaries(
            {"type": st.just("object"), "properties": st.dictionaries(names, inner)},
            optional={"required": st.lists(names), "additionalProperties": st.just(False) | inner},
        )
        | st.dictionaries(st.sampled_from(["oneOf", "anyOf"]), st.lists(inner, min_size=1))
        | st.fixed_dictionaries({"type": st.just("array"), "items": inner})
    ),
    max_leaves=4,
)
values = st.recursive(
    st.sampled_from(["a", "b", 1, 2]),
    lambda inner: st.dictionaries(names, inner) | st.lists(inner, max_size=2),
    max_leaves=3,
)


@given(schemas, st.lists(values, min_size=10, max_size=10), st.sets(names))
def test_what_is_left_of_a_schema_rejects_nothing_new(schema, answers, kept):
    rest = pruned(schema, kept.__contains__, lambda _: False)
    for output in map(json.dumps, answers):
        assert diagnose(output, schema) or not diagnose(output, rest)
