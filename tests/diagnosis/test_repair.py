import json

import pytest

from parsewatch.diagnosis import repair
from tests.diagnosis.models import Booking, Course, Note, Term

COURSE = {"name": "光学，上", "credit": 2}


@pytest.mark.parametrize(
    "output",
    [
        '好的：{"name"："光学，上"，"credit"：2}',
        "<think>{'name': 'x'}</think>{name: '光学，上', credit: 2,}",
        '{"name": "光学，上" "credit": 2}}',
        '{"Name": "光学，上", "CREDIT": 2}',
        json.dumps({"result": COURSE}),
        json.dumps({"type": "object", "properties": COURSE}),
        json.dumps(json.dumps(COURSE)),
        json.dumps(COURSE) * 2,
    ],
)
def test_mends(output):
    mended = repair(output, Course)
    assert mended.value == json.loads(mended.text) == COURSE
    assert mended.steps


@pytest.mark.parametrize(
    "text",
    [
        r"\frac{1}{2} \times \beta",
        r"\(x \neq \theta\)",
        r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}",
        r"C:\new\Users\table.txt",
        r"\d+\b",
        'the "best" one',
    ],
)
def test_text_that_was_not_escaped_stays_as_written(text):
    assert repair(f'{{"text": "{text}"}}', Note).value == {"text": text}


def test_a_number_keeps_its_digits_as_a_string():
    assert repair('{"text": 1.50}', Note).value == {"text": "1.50"}


def test_flattened_keys_are_gathered():
    mended = repair('{"host": "A", "building": "B", "floorNumber": 1, "floor_number": 1}', Booking)
    assert mended.value["room"] == {"building": "B", "floor_number": 1}


@pytest.mark.parametrize(
    "output",
    [
        '{"name": "x", "credit": 2',
        '{"name": "x"}',
        '{"name": "x", "credit": 2} {"name": "y", "credit": 2}',
        '{"name": "x", "credit": 2, "credit": 3,}',
        '{"name": "x", "credit": "3学分"}',
        '{"name": "x" + "y", "credit": 2}',
        '{"name": "x", "credit": 2}, "room": 1}',
        '{"credit": 2, "teacher": {"name": "Li"}}',
        '<think>{"name": "x", "credit": 2}',
    ],
)
def test_does_not_guess(output):
    assert repair(output, Course) is None


def test_only_the_named_unit_is_taken_off():
    units = {"credit": ["学分", "credits"]}
    assert repair('{"name": "x", "credit": "3学分"}', Course, units=units).value["credit"] == 3
    for other in ("3 hours", "3-4学分", "约3学分"):
        assert repair(f'{{"name": "x", "credit": "{other}"}}', Course, units=units) is None


def test_the_value_passes_the_users_validators():
    assert repair("{'code': 'T1', 'start': 1, 'end': 2}", Term)
    assert repair("{'code': 'X1', 'start': 1, 'end': 2}", Term) is None


def test_a_wide_object_is_mended_field_by_field():
    inner = {f"part_{n}": {"properties": {f"size_{n}": {"type": "integer"}}} for n in range(200)}
    schema = {"properties": inner, "required": [*inner]}
    mended = {f"part_{n}": {f"size_{n}": n} for n in range(200)}
    flattened = {f"size_{n}": n for n in range(200)}
    recased = {key.title(): value for key, value in mended.items()}
    assert repair(json.dumps(flattened), schema).value == mended
    assert repair(json.dumps(recased), schema).value == mended
