"""A real validator judges a JSON Schema, and the user's validators run once."""

import asyncio
import json
from datetime import date

import pytest
from langchain_core.output_parsers import JsonOutputParser, PydanticToolsParser
from pydantic import BaseModel, field_validator, model_validator
from typing_extensions import TypedDict

from parsewatch import heal, repair
from tests.mock_providers import Provider
from tests.scenarios.models import ScriptedModel, tool_reply


class Offer(TypedDict):
    credit: int
    online: bool


class OfferModel(BaseModel):
    credit: int
    online: bool


class Term(TypedDict):
    start: date


def answers(value, schema):
    output = json.dumps(value)
    mended = repair(output, schema)
    healed = heal(ScriptedModel(output), schema, max_retries=0, default=None)
    return [mended and mended.value, healed.invoke("x")]


@pytest.mark.parametrize("schema", [Offer, OfferModel.model_json_schema()])
def test_values_have_the_declared_types(schema):
    for each in answers({"credit": "3", "online": "false"}, schema):
        assert json.dumps(each) == '{"credit": 3, "online": false}'
    assert answers({"credit": True, "online": 0}, schema) == [None, None]


@pytest.mark.parametrize("schema", [Offer, OfferModel.model_json_schema()])
@pytest.mark.parametrize("credit", [3.0, "3.0"])
def test_an_integer_is_an_int(schema, credit):
    for each in answers({"credit": credit, "online": True}, schema):
        assert json.dumps(each) == '{"credit": 3, "online": true}'


def test_a_json_parsers_schema_is_held_to_as_well():
    model = ScriptedModel('{"credit": 3, "online": "false"}')
    assert heal(model, JsonOutputParser(pydantic_object=OfferModel)).invoke("x")["online"] is False


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"type": "array", "uniqueItems": True}, [1, 2], [1, 1]),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1, "b": 2}, {"a": 1}),
        ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"a": 1}, {"a": 1, "b": 2}),
        (
            {"patternProperties": {"^t": {"type": "string"}, "^n": {"type": "integer"}}},
            {"t": "x", "n": 1},
            {"n": "x"},
        ),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "dependencies": {"a": ["b"]}},
            {"b": 1},
            {"a": 1},
        ),
        ({"items": [{"type": "integer"}]}, [1, "a"], ["a"]),
        ({"items": {"minimum": 1, "exclusiveMinimum": True}}, [2], [1]),
        (Term, {"start": "2026-03-04"}, {"start": "next week"}),
    ],
)
def test_the_validator_has_the_last_word_both_ways(schema, valid, invalid):
    assert answers(valid, schema) == [valid, valid]
    assert answers(invalid, schema) == [None, None]


def test_a_breach_is_recorded_under_its_field(user):
    schema = {"properties": {"tags": {"type": "array", "uniqueItems": True}}}
    user.invoke(heal(ScriptedModel('{"tags": [1, 1]}', '{"tags": [1]}'), schema))
    assert user.causes() == [("recovered", ["value.constraint", None])]
    assert user.calls()[0]["attempts"][0]["findings"][0]["field"] == "tags"


def test_a_broken_schema_is_named_before_any_request_and_nothing_is_fetched(tmp_path):
    # Left to itself, jsonschema opens any address, also a file's.
    (tmp_path / "part.json").write_text("{}")
    remote = {"properties": {"a": {"$ref": (tmp_path / "part.json").as_uri()}}}
    for schema, words in ((remote, "none is fetched"), ({"type": "text"}, r"invalid at \$.type")):
        with pytest.raises(ValueError, match=words):
            heal(ScriptedModel("{}"), schema)
        with pytest.raises(ValueError, match=words):
            repair("{}", schema)


def invoice_class(seen):
    class Invoice(BaseModel):
        number: str
        note: str = ""

        @field_validator("number")
        @classmethod
        def is_new(cls, number):
            seen.append(number)
            assert number != "old"
            return number

    return Invoice


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "output",
    [
        "{'number': 'A1'}",
        '{"number": "A1", "note": 7}',
        '{"number": "A1", "note": "\\frac"}',
        '{"number": "A1", // number\n"note": "x"}',
        '{"result": {"number": "A1"}}',
        '```json\n{"number": "old"}\n```',
        tool_reply("Invoice", '{"number": "A1", "note": 7}'),
    ],
)
def test_a_validator_sees_an_attempt_once(output, is_async):
    seen = []
    judge = invoice_class(seen)
    if not isinstance(output, str):
        judge = PydanticToolsParser(tools=[judge], first_tool_only=True)
    healed = heal(ScriptedModel(output), judge, max_retries=0, default=None)
    invoice = asyncio.run(healed.ainvoke("x")) if is_async else healed.invoke("x")
    assert seen == [invoice.number if invoice else "old"]


@pytest.mark.parametrize("output", ['{"number": "A1"}', "{'number': 'A1'}"])
def test_a_client_that_validates_does_not_add_a_run(output):
    seen = []
    invoice = invoice_class(seen)
    llm = Provider("openai", output).llm.with_structured_output(invoice, method="json_schema")
    assert heal(llm, invoice).invoke("x").number == "A1"
    assert seen == ["A1"]


def test_a_validator_of_raw_input_gets_the_output_as_it_was():
    class Price(BaseModel):
        text: str

        @model_validator(mode="before")
        @classmethod
        def from_cents(cls, data):
            return {"text": f"{data['text'] / 100:.2f}"}

    assert heal(ScriptedModel('{"text": 250}'), Price).invoke("x").text == "2.50"
