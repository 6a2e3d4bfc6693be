import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field, field_validator, model_validator

from parsewatch import heal
from tests.scenarios.models import ScriptedModel


class Line(BaseModel):
    title: str
    weight: float = Field(le=30, title="重量", description="In kilograms")


class Order(BaseModel):
    code: str
    speed: Literal["slow", "fast"]
    first: Line
    lines: list[Line] | None = None
    boxes: int | list[int] = 1

    @field_validator("code")
    @classmethod
    def is_upper(cls, code):
        if not code.isupper():
            raise ValueError("must be in upper case")
        return code

    @model_validator(mode="after")
    def is_light_if_fast(self):
        if self.speed == "fast" and self.first.weight > 5:
            raise ValueError("a fast order is light")
        return self


LINE, HEAVY = {"title": "tea", "weight": 9}, {"title": "tea", "weight": 900}
ORDER = {"code": "A", "speed": "slow", "first": LINE}
WHOLE_SCHEMA = '"title":"Order"'


def feedback(output, judge=Order, **options):
    output = output if isinstance(output, str) else json.dumps(output)
    model = ScriptedModel(output, json.dumps(ORDER))
    heal(model, judge, **options).invoke("x")
    return model._prompts[1].removeprefix(f"x\n{output}\n")


def test_a_fault_in_a_field_is_told_once_with_that_fields_schema():
    assert feedback(ORDER | {"code": "a", "speed": "urgent"}).splitlines()[1:-1] == [
        "- `code`: must be in upper case",
        "- `speed`: Input should be 'slow' or 'fast'",
        'Schema of `code`: {"type":"string"}',
        'Schema of `speed`: {"enum":["slow","fast"],"type":"string"}',
    ]


@pytest.mark.parametrize("judge", [Order, Order.model_json_schema()])
@pytest.mark.parametrize(
    ("change", "told"),
    [
        (
            {"first": HEAVY},
            '`first.weight`: {"description":"In kilograms","maximum":30,"title":"重量"',
        ),
        ({"first": 3}, '`first`: {"properties":{"title":{"type":"string"},"weight":'),
        ({"first": {"title": "tea"}}, '`first.weight`: {"description":"In kilograms"'),
        ({"lines": [LINE, HEAVY]}, '`lines.1.weight`: {"description":"In kilograms"'),
        ({"boxes": "some"}, '`boxes`: {"anyOf":[{"type":"integer"},{"items":'),
    ],
)
def test_a_fields_schema_keeps_what_its_author_wrote(judge, change, told):
    text = feedback(ORDER | change, judge)
    assert f"Schema of {told}" in text and WHOLE_SCHEMA not in text


@pytest.mark.parametrize(
    ("output", "told"),
    [
        ("The order is slow.", "answered in prose"),
        (ORDER | {"speed": "fast"}, "- a fast order is light"),
        (ORDER | {"lines": 3}, "- `lines`: Input should be a valid list"),
        (ORDER | {"lines": [HEAVY] * 12}, "- And 2 more."),
        (Order.model_json_schema(), "returned the schema"),
    ],
)
def test_the_whole_schema_is_shown_where_a_part_would_not_do(output, told):
    text = feedback(output)
    assert told in text and WHOLE_SCHEMA in text


def test_a_users_prompt_gets_the_whole_schema():
    text = feedback(ORDER | {"code": "a"}, retry_prompt="{schema}")
    assert json.loads(text) == Order.model_json_schema()


def test_a_lists_item_is_named_by_its_value_too():
    assert "or equal to 30 (found: 900)" in feedback(ORDER | {"lines": [LINE, HEAVY]})


def test_the_users_own_words_around_a_validation_error_are_kept():
    def parse(text):
        try:
            return Order.model_validate_json(text)
        except ValueError as error:
            raise ValueError("Urgent orders count as fast.") from error

    text = feedback(ORDER | {"speed": "urgent"}, parse)
    assert "- `speed`: Input should be" in text and "Urgent orders count as fast." in text


def test_half_an_emoji_is_quoted_as_its_escape():
    assert '(found: "\\ud83d")' in feedback(ORDER | {"lines": ["\ud83d"]})
