"""`heal` on models with tools or structured output, through real clients."""

import asyncio
import json

import pytest

from parsewatch import heal
from tests.healing.meanings import COURSE, RIGHT, Course
from tests.mock_providers import Answer, Provider, error
from tests.scenarios.models import Company

NO_CREDIT = '{"name": "Algebra"}'
RECOVERED = [("recovered", ["shape.missing_field", None])]


def called(arguments, name="Course"):
    return Answer(call=(name, arguments))


def outputs(user):
    (call,) = user.calls()
    return [json.loads(attempt["output"]) for attempt in call["attempts"]]


@pytest.mark.parametrize("judge", [Course, Course.model_json_schema(), json.loads])
def test_a_sound_tool_call_is_recorded_with_its_arguments_and_no_finding(user, judge):
    llm = Provider("openai", Answer("Calling it.", ("Course", RIGHT))).llm
    assert dict(user.invoke(heal(llm.bind_tools([Course]), judge))) == dict(COURSE)
    assert user.causes() == [("first_try", [None])]
    assert outputs(user) == [json.loads(RIGHT)]


@pytest.mark.parametrize("include_raw", [False, True])
@pytest.mark.parametrize(
    ("name", "method"),
    [
        *[("openai", method) for method in ("function_calling", "json_schema", "json_mode")],
        *[("anthropic", method) for method in ("function_calling", "json_schema")],
        ("responses", "json_schema"),
    ],
)
def test_a_structured_model_is_retried_as_one_call(user, name, method, include_raw):
    reply = called if method == "function_calling" else Answer
    provider = Provider(name, reply(NO_CREDIT), reply(RIGHT))
    llm = provider.llm.with_structured_output(Course, method=method, include_raw=include_raw)
    assert user.invoke(heal(llm, Course)) == COURSE
    assert user.causes() == RECOVERED
    assert outputs(user) == [json.loads(NO_CREDIT), json.loads(RIGHT)]
    # Providers reject a tool call that no result follows, so the retry shows it as text.
    first, retry = provider.requests
    key = "input" if name == "responses" else "messages"
    assert [each["role"] for each in retry[key]] == ["user", "assistant", "user"]
    assert "tool_" not in json.dumps(retry.pop(key))
    assert retry == {option: value for option, value in first.items() if option != key}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda llm: llm.with_retry(wait_exponential_jitter=False),
        lambda llm: llm.with_config(tags=["intake"]).with_retry(),
        lambda llm: llm.with_fallbacks([llm]),
    ],
)
def test_a_wrapped_structured_model_heals_too(user, wrap):
    provider = Provider("openai", called(NO_CREDIT), called(RIGHT))
    llm = wrap(provider.llm.with_structured_output(Course, method="function_calling"))
    assert asyncio.run(heal(llm, Course).ainvoke("x", user.config)) == COURSE
    assert user.causes() == RECOVERED


def test_the_wrapper_still_retries_an_outage(user):
    provider = Provider("openai", error(503, "busy"), RIGHT)
    llm = provider.llm.with_structured_output(Course).with_retry(wait_exponential_jitter=False)
    assert user.invoke(heal(llm, Course, max_retries=0)) == COURSE
    assert [len(call["attempts"]) for call in user.calls()] == [2]


@pytest.mark.parametrize("method", ["function_calling", "json_schema"])
def test_broken_arguments_are_repaired_with_no_second_request(user, method):
    reply = called if method == "function_calling" else Answer
    provider = Provider("openai", reply(RIGHT.replace('"', "'")))
    llm = provider.llm.with_structured_output(Course, method=method)
    assert user.invoke(heal(llm, Course)) == COURSE
    assert user.causes() == [("recovered", ["syntax.non_json_dialect"])]


def test_another_tools_arguments_are_not_the_answer(user):
    provider = Provider("openai", called(RIGHT, "Company"), called(RIGHT))
    assert user.invoke(heal(provider.llm.bind_tools([Course, Company]), Course)) == COURSE
    assert user.causes() == [("recovered", ["response.tool_protocol", None])]
