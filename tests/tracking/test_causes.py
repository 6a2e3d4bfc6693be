"""Causes and fixes that depend on more than the text that the parser got."""

import re

import pytest
from langchain_core.output_parsers import PydanticOutputParser, PydanticToolsParser, StrOutputParser

from parsewatch import heal
from tests.diagnosis.models import Course
from tests.diagnosis.twins import Aliased, Shelf
from tests.mock_providers import Answer, Provider

pytest.importorskip("langchain_openai")

GOOD = '{"name": "Algebra", "credit": 3}'
PARSER = PydanticOutputParser(pydantic_object=Course)


def only_fix(user):
    (failure_type,) = user.report()["failure_types"]
    return failure_type["fix"]


def unfence(text):
    return text.partition("```json")[2].partition("```")[0]


def test_the_fix_for_an_answer_left_in_the_reasoning_is_not_a_retry(user):
    pytest.importorskip("langchain_deepseek")
    user.invoke(Provider("deepseek", Answer(reasoning=GOOD)).llm | PARSER)
    fix = only_fix(user).lower()
    assert re.search("reasoning|thinking", fix)
    assert not fix.startswith("retry")


def test_tool_arguments_that_are_a_list_are_not_an_empty_reply(user):
    llm = Provider("openai", Answer(call=("Course", f"[{GOOD}]"))).llm
    user.invoke(llm.with_structured_output(Course, method="function_calling"))
    assert user.causes() == [("failed", ["shape.type_mismatch"])]


@pytest.mark.parametrize("output", ['```json\n{"name": "On ``` blocks", "credit": 1}\n```', GOOD])
def test_an_answer_cut_by_the_apps_own_fence_stripping_is_not_blamed_on_the_model(user, output):
    user.invoke(Provider("openai", output).llm | StrOutputParser() | unfence | PARSER)
    assert only_fix(user).startswith("The model's answer was whole")


def test_an_answer_that_the_model_cut_is_not_blamed_on_the_app(user):
    llm = Provider("openai", Answer('```json\n{"name": "Alg', finish="length")).llm
    user.invoke(llm | StrOutputParser() | unfence | PARSER)
    assert user.causes() == [("failed", ["response.truncated"])]


@pytest.mark.parametrize("is_on", [False, True])
def test_json_mode_is_advised_only_where_it_was_off(user, is_on):
    llm = Provider("openai", '{"name": "The "new" maths", "credit": 3}').llm
    user.invoke(llm.with_structured_output(Course, method="json_mode") if is_on else llm | PARSER)
    assert ("JSON mode" in only_fix(user)) != is_on


@pytest.mark.parametrize("choice", [None, "Course"])
def test_tool_choice_is_advised_only_where_it_was_not_set(user, choice):
    llm = Provider("openai", "Three credits.").llm.bind_tools([Course], tool_choice=choice)
    user.invoke(llm | PydanticToolsParser(tools=[Course]))
    assert ("tool_choice" in only_fix(user)) == (choice is None)


def test_an_answer_lost_to_a_default_is_a_silent_failure_until_the_alias_is_added(user):
    llm = Provider("openai", '{"books": ["Sets"]}').llm
    for schema, titles in ((Shelf, []), (Aliased, ["Sets"])):
        assert user.invoke(llm | PydanticOutputParser(pydantic_object=schema)).titles == titles
    assert [causes for _, causes in user.causes()] == [["shape.key_mismatch"], [None]]
    assert "alias (`books`)" in only_fix(user)


@pytest.mark.parametrize("output", ['{"books": ["Sets"]}', '{"Shelf": {"titles": ["Sets"]}}'])
def test_heal_returns_no_default_in_place_of_a_lost_answer(output):
    llm = Provider("openai", output, '{"titles": ["Sets"]}').llm
    assert heal(llm, Shelf).invoke("Which books?").titles == ["Sets"]
