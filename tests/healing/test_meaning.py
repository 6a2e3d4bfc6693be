"""`heal` and `repair` give the model's own answer, or none."""

import json
from decimal import Decimal

import pytest
from pydantic import AliasChoices, BaseModel, Field

from parsewatch import heal, repair
from parsewatch.diagnosis import examine
from tests.healing.meanings import (
    COURSE,
    DISOWNING,
    EXPLAINED,
    ORDINARY,
    RIGHT,
    UNKNOWN,
    WRONG,
    Course,
    fenced,
)
from tests.scenarios.models import ScriptedModel, tool_reply


class Meal(BaseModel):
    allergens: list[str]


class Task(BaseModel):
    minutes: int


class Total(BaseModel):
    amount: Decimal


class Reading(BaseModel):
    level: float


class Readings(BaseModel):
    levels: list[float]


class Birds(BaseModel):
    sightings: list[str] = []


def healed(output, schema, prompt="Extract.", **options):
    model = ScriptedModel(output)
    return heal(model, schema, max_retries=0, default=None, **options).invoke(prompt)


def answers(output, schema, **options):
    """What `repair` and `heal` give."""
    mended = repair(output, schema, **options)
    return [mended and schema.model_validate(mended.value), healed(output, schema, **options)]


@pytest.mark.parametrize("prose", DISOWNING)
def test_a_payload_that_the_prose_disowns_or_revises_is_not_the_answer(prose):
    for payload in (WRONG, fenced(WRONG), WRONG.replace('"', "'")):
        output = prose.replace("@", payload)
        assert answers(output, Course) == [None, None]
        assert not examine(output, Course).repairable


@pytest.mark.parametrize("prose", UNKNOWN)
def test_prose_that_cannot_be_vouched_for_is_not_discarded(prose):
    for payload in (WRONG, fenced(WRONG), WRONG[:-1] + ",}"):
        assert answers(prose.replace("@", payload), Course) == [None, None]


def test_a_function_of_the_users_may_have_its_own_use_for_the_prose():
    output = f"{fenced(RIGHT)}\nMood: calm and content"
    assert healed(output, lambda text: text.rpartition(": ")[2]) == "calm and content"


@pytest.mark.parametrize("prose", ORDINARY)
def test_an_ordinary_lead_in_or_sign_off_is_discarded(prose):
    for payload in (RIGHT, fenced(RIGHT), RIGHT.replace('"', "'")):
        assert answers(prose.replace("@", payload), Course) == [COURSE, COURSE]
    assert examine(prose.replace("@", RIGHT.replace('"', "'")), Course).repairable


@pytest.mark.parametrize("prose", EXPLAINED)
def test_a_fenced_answer_with_an_explanation_takes_one_request(prose):
    assert healed(prose.replace("@", fenced(RIGHT)), Course, repair=False) == COURSE


def test_a_format_quoted_within_a_refusal_is_not_the_answer():
    output = 'Sorry, I cannot help with that. The format would be {"name": "string", "credit": 0}'
    assert answers(output, Course) == [None, None]


@pytest.mark.parametrize("name", ["string", "<course name>", "...", "name", ""])
def test_placeholders_beside_prose_in_any_language_are_no_answer(name):
    output = "Muundo:\n" + fenced(json.dumps({"name": name, "credit": 0}))
    assert answers(output, Course) == [None, None]


@pytest.mark.parametrize(
    ("output", "schema"),
    [
        ('{"allergens": {"free_from": ["nuts", "milk"]}}', Meal),
        ('{"allergens": {"不含": ["坚果"]}}', Meal),
        (f'{{"prerequisite": {WRONG}}}', Course),
        (f'{{"result": {{"previous_data": {WRONG}}}}}', Course),
        ('{"allergens": ["nuts", "milk" // and 12 more\n]}', Meal),
        ('{"allergens": ["nuts", /* 未核实 */ "milk"]}', Meal),
        ('{"minutes": 2 // hours\n}', Task),
        ('{"minutes": 2 // 小时\n}', Task),
        ('{"minutes": 2 // minutes ❌\n}', Task),
        ('{"level": 2 // in\n}', Reading),
        ('{"allergens": {"!allergens": ["nuts"]}}', Meal),
        ('{"levels": [1,5; 2,5]}', Readings),
        ('{"levels": [1,200, 3,400,]}', Readings),
        ('{"minutes": 2, "unit": "hours"}', Task),
        ('{"minutes": 2, "total_minutes": 120}', Task),
        ('{"minutes": 0, "error": "The text gives no time."}', Task),
        ('{"birds_seen": ["wren"]}', Birds),
        ('{"minutes": 2, "minutes": 120}', Task),
        ('{"minutes": 1,200}', Task),
        ('{"minutes": "12.000"}', Task),
        ('{"minutes": 12', Task),
        ('{"level": NaN}', Reading),
        ('{"level": 1e400}', Reading),
        ('{"level": 1e-400}', Reading),
        ('{"name": "Algebra," "credit": 3}', Course),
        ('{"name": "代数，" "credit": 3}', Course),
        ('{"name": ""Algebra"", "credit": 3}', Course),
        ('{"allergens": ["nuts," "milk"]}', Meal),
        ('{"allergens": ["pine " "nuts"]}', Meal),
    ],
)
def test_what_could_change_the_answer_is_not_discarded(output, schema):
    assert answers(output, schema) == [None, None]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ('{"allergens": {"items": ["nuts"]}}', Meal(allergens=["nuts"])),
        (f'{{"course_data": {RIGHT}}}', COURSE),
        ('{"Birds": {"sightings": ["wren"]}}', Birds(sightings=["wren"])),
        ('{"name": "Algebra", // the course name\n"credit": 3}', COURSE),
        ('{"name": "Algebra", "credit": 3, "teacher": "Li"}', COURSE),
        ('{"minutes": 2, "minutes": 2, "unit": "minutes"}', Task(minutes=2)),
        ('{"amount": 12345678901234567.89}', Total(amount="12345678901234567.89")),
        ("{'amount': 1e400}", Total(amount="1e400")),
        ('{"levels": [1,5,2,]}', Readings(levels=[1, 5, 2])),
        ('{"minutes": 9007199254740993.0}', Task(minutes=9007199254740993)),
        ('{"level": 0.33333333333333333333}', Reading(level=1 / 3)),
    ],
)
def test_what_says_nothing_is_discarded_and_every_digit_is_kept(output, expected):
    assert answers(output, type(expected)) == [expected, expected]


@pytest.mark.parametrize(
    ("price", "expected"),
    [("12.000 €", None), ("1,200 €", None), ("0.125 €", 0.125), ("1,200.50 €", 1200.5)],
)
def test_a_unit_comes_off_a_number_with_one_reading(price, expected):
    values = answers(f'{{"level": "{price}"}}', Reading, units={"level": "€"})
    assert [each and each.level for each in values] == [expected] * 2


def test_text_keeps_the_digits_and_no_float_stands_for_more():
    assert repair("{'level': 0.33333333333333333333}", Reading).text.count("3") == 20
    assert repair("{'amount': 12345678901234567.89}") is None
    assert healed(tool_reply("Total", '{"amount": 12345678901234567.89}'), Total) is None


def test_a_key_that_the_class_reads_under_another_name_is_not_lost():
    class Aliased(BaseModel):
        seen: list[str] = Field([], validation_alias=AliasChoices("seen", "birds"))

    assert healed('{"birds": ["wren"]}', Aliased).seen == ["wren"]


@pytest.mark.parametrize("output", [WRONG, f"Answer:\n{fenced(WRONG)}", f"Here it is: {WRONG}"])
def test_the_prompts_own_example_is_not_the_answer(output):
    prompt = f"Reply in JSON, for example {WRONG}\nText: "
    assert healed(output, Course, prompt + "Algebra, 3 credits") is None
    assert healed(output, Course, prompt + "Calculus, 4 credits").name == "Calculus"


def test_a_model_that_is_told_of_the_echo_and_repeats_it_alone_means_it():
    model = ScriptedModel(WRONG, WRONG)
    assert heal(model, Course).invoke(f"Name a course, for example {WRONG}").name == "Calculus"
    assert "repeats the prompt's example" in model._prompts[1]


@pytest.mark.parametrize(
    ("output", "category"),
    [
        (fenced(WRONG) + "\nWait, the credit is 3.", "envelope.surrounding_text"),
        (fenced(WRONG) + "\nHapana.", "envelope.surrounding_text"),
        ('{"name": "Algebra", "credit": 4, "credit": 3}', "envelope.multiple_objects"),
        ('{"name": "Algebra", "credit": 3 // per term\n}', "syntax.non_json_dialect"),
    ],
)
def test_a_doubted_output_is_retried_and_recorded_with_its_cause(user, output, category):
    assert user.invoke(heal(ScriptedModel(output, RIGHT), Course)) == COURSE
    assert user.causes() == [("recovered", [category, None])]


class Person(BaseModel):
    name: str
    email: str | None = None


@pytest.mark.parametrize(
    ("schema", "output"),
    [
        (Reading, "{'level': '12.000'}"),
        (Total, "{'amount': '12.000'}"),
        (Task, "{'minutes': True}"),
        (Person, '{"name": "Ada", "email_address": "ada@example.com"}'),
        (Person, '{"name": "Ada", "contact": {"email": "ada@example.com"}}'),
        (Person, "{'name': 'Ada', '邮箱': 'ada@example.com'}"),
        (Course, "{'name': 'None', 'credit': 0, 'found': False}"),
        (Course, '```json\n{"name": "string", "credit": 0}\n```'),
        (Course, '{"name": "<课程名称>", "credit": 0}'),
        (Course, f"以下为假设的数据：\n{RIGHT}"),
        (Course, f"Here is what you sent:\n{RIGHT}"),
    ],
)
def test_a_lax_class_is_not_left_to_guess(schema, output):
    assert answers(output, schema) == [None, None]


@pytest.mark.parametrize(
    ("output", "meant"),
    [
        ('{"level": "1.250"}', Reading(level=1.25)),
        ("{'level': 12.000}", Reading(level=12)),
        ("{'name': 'Ada', 'age': 36}", Person(name="Ada")),
        ('{"name": "string", "credit": 3}', Course(name="string", credit=3)),
        (f"对不起，以下是更正后的结果：\n{RIGHT}", COURSE),
        (f"好的，我来帮你提取。\n{RIGHT}", COURSE),
        (f"I have extracted the lecture from the page.\n{RIGHT}", COURSE),
        (f"```json\n{RIGHT}\n```\nThis JSON object conforms to the provided schema.", COURSE),
        (f"```json\n{RIGHT}\n```\n该JSON符合您提供的格式要求。", COURSE),
    ],
)
def test_what_takes_no_guess_is_returned(output, meant):
    assert answers(output, type(meant)) == [meant, meant]
