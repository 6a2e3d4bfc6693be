"""An output that a server broke off, blocked or could not parse is never a clean stop."""

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from pydantic import BaseModel

import parsewatch
from tests.mock_providers import (
    MODELS,
    Answer,
    Http,
    Provider,
    bedrock_error,
    error,
    events,
    tongyi_error,
)
from tests.providers.courses import (
    BAD,
    COURSE,
    GOOD,
    PARSER,
    WAYS,
    Course,
    attempts_of,
    causes_of,
    healed,
    model,
)
from tests.support import stored_calls

ABORTED, UNPARSED = "response.truncated/aborted", "response.tool_protocol/unparsed"
FILTERED = "provider.content_filter/reply"
CUT = '{"credit": 3, "name": "Alg'
PYTHONIC = "{'name': 'Algebra', 'credit': 3}"
ABORTS = [
    ("deepseek", "insufficient_system_resource"),
    ("openai", "abort"),
    ("mistral", "error"),
    ("gemini", "OTHER"),
]


def groq_rejects(code, text):
    return error(400, "Adjust your prompt.", code=code, failed_generation=text)


REJECTED_CALLS = [
    ("groq", error(400, "seats is no integer.", code="tool_use_failed"), UNPARSED),
    ("groq", groq_rejects("tool_use_failed", "<function=enrol{seats"), UNPARSED),
    (
        "groq",
        groq_rejects("tool_use_failed", '<function=enrol>{"seats": 2}</function>'),
        "shape.missing_field",
    ),
    (
        "openai",
        groq_rejects(
            "tool_use_failed", '{"name": "enrol", "arguments": {"course": "A", "seats": "two"}}'
        ),
        "value.number_format",
    ),
    (
        "ollama",
        Http(
            500,
            {"error": "error parsing tool call: raw='{\"seats\":[2}', err=invalid character '}'"},
        ),
        UNPARSED,
    ),
    ("ollama", Http(200, {"error": "XML syntax error on line 3: unexpected EOF"}), UNPARSED),
    ("openai", error(500, "Failed to parse tool call arguments as JSON"), UNPARSED),
    (
        "bedrock",
        bedrock_error(
            424, "ModelErrorException", "Model produced invalid sequence as part of ToolUse."
        ),
        UNPARSED,
    ),
    (
        "bedrock",
        bedrock_error(424, "ModelErrorException", "Invalid sequence in the model's ToolUse."),
        UNPARSED,
    ),
    ("gemini", Answer(finish="MALFORMED_FUNCTION_CALL"), "response.tool_protocol/malformed"),
]


@tool
def enrol(course: str, seats: int) -> str:
    """Reserve seats on a course."""
    return "reserved"


@pytest.mark.parametrize("name", MODELS)
def test_a_sound_answer_is_clean_and_has_its_tokens(user, name):
    assert user.invoke(model(name, "invoke", GOOD) | PARSER) == COURSE
    assert user.stream(model(name, "stream", GOOD) | PARSER)[-1] == COURSE
    facts = [(a["findings"], a["input_tokens"], a["output_tokens"]) for a in attempts_of(user)]
    assert facts == [([], 100, 20)] * 2


@pytest.mark.parametrize(
    ("name", "finish", "cause"),
    [
        *((name, finish, ABORTED) for name, finish in ABORTS),
        ("responses", "content_filter", FILTERED),
        ("azure", "content_filter", FILTERED),
        ("gemini", "LANGUAGE", FILTERED),
        ("bedrock", "guardrail_intervened", FILTERED),
        ("bedrock", "malformed_model_output", "response.tool_protocol/malformed"),
        ("anthropic", "schema_enforcement_failed", "response.tool_protocol/malformed"),
        ("anthropic", "model_context_window_exceeded", "response.truncated/token_limit"),
        *((name, "length", "response.truncated/token_limit") for name in ("tongyi", "ollama")),
    ],
)
def test_an_early_end_is_found_though_the_parser_closes_the_text(user, name, finish, cause):
    for way in WAYS:
        getattr(user, way)(model(name, way, Answer(CUT, finish=finish)) | PARSER)
    assert causes_of(user) == [cause, cause]


def test_an_abort_before_any_text_is_an_outage(user):
    user.invoke(Provider("deepseek", Answer(finish="insufficient_system_resource")).llm | PARSER)
    assert causes_of(user) == ["provider.unavailable/server"]


def test_a_prompt_that_gemini_blocks_is_no_empty_reply(user):
    blocked = {"promptFeedback": {"blockReason": "OTHER"}}
    user.invoke(Provider("gemini", Http(200, blocked)).llm | PARSER)
    user.stream(Provider("gemini", events(blocked)).llm | PARSER)
    assert user.causes() == [("failed", ["provider.content_filter"])] * 2


@pytest.mark.parametrize(("name", "finish"), ABORTS)
def test_heal_repeats_the_request_whose_answer_the_server_broke_off(name, finish):
    class Reading(BaseModel):
        titles: list[str]

    cut = Answer('{"titles": ["Sets", "Rings"', finish=finish)
    provider = Provider(name, cut, '{"titles": ["Sets", "Rings", "Fields"]}')
    assert healed(provider.llm, Reading) == Reading(titles=["Sets", "Rings", "Fields"])
    assert provider.requests[0] == provider.requests[1]


@pytest.mark.parametrize(("name", "reply", "cause"), REJECTED_CALLS)
def test_an_agents_tool_call_that_the_server_rejects_is_the_models_failure(
    user, name, reply, cause
):
    agent = create_agent(Provider(name, reply).llm, [enrol])
    user.invoke(agent, {"messages": [("user", "Two places, please.")]})
    user.stream(Provider(name, reply).llm.bind_tools([enrol]))
    assert [each[: len(cause)] for each in causes_of(user)] == [cause, cause]


@pytest.mark.parametrize(("name", "reply", "cause"), REJECTED_CALLS)
def test_heal_asks_again_after_the_server_rejects_a_call(name, reply, cause):
    assert healed(Provider(name, reply, GOOD).llm) == COURSE


def test_a_call_that_the_server_rejects_in_mid_stream_is_one_failed_call(user):
    rejection = groq_rejects("tool_use_failed", f'{{"name": "Course", "arguments": {BAD}}}')
    llm = Provider("groq", events(rejection.body)).llm
    user.stream(llm.with_structured_output(Course))
    assert user.causes() == [("failed", ["value.number_format"])]


def test_an_outage_of_an_agent_or_a_rejection_in_plain_chat_is_no_call(user):
    user.invoke(Provider("groq", error(500, "Oh.")).llm.bind_tools([enrol]))
    user.invoke(Provider("groq", groq_rejects("tool_use_failed", "x")).llm)
    assert user.calls() == []


def test_arguments_that_the_client_cannot_hold_are_the_models_failure(user):
    user.invoke(Provider("openai", Answer(call=("enrol", "[2]"))).llm.bind_tools([enrol]))
    ((outcome, [cause]),) = user.causes()
    assert outcome == "failed"
    assert not cause.startswith("provider.")


def test_json_that_the_server_rejects_is_diagnosed_and_counts_in_the_rate(user):
    llm = Provider("groq", groq_rejects("json_validate_failed", PYTHONIC)).llm
    for way in WAYS:
        getattr(user, way)(llm.with_structured_output(Course, method="json_mode"))
    assert user.causes() == [("failed", ["syntax.non_json_dialect"])] * 2
    assert [attempt["output"] for attempt in attempts_of(user)] == [PYTHONIC] * 2
    assert all(call.first_response for call in stored_calls())


@pytest.mark.parametrize(
    ("name", "reply", "cause"),
    [
        ("groq", groq_rejects("json_validate_failed", ""), UNPARSED),
        (
            "openai",
            error(400, "Could not finish because max_tokens or model output limit was reached."),
            "response.truncated/token_limit",
        ),
        (
            "groq",
            groq_rejects(
                "json_validate_failed", "max completion tokens reached before a valid document"
            ),
            "response.truncated/token_limit",
        ),
        (
            "tongyi",
            tongyi_error(
                400, "InvalidParameter", "Model output became abnormal while generating JSON."
            ),
            UNPARSED,
        ),
    ],
)
def test_json_that_the_server_rejects_and_does_not_show(user, name, reply, cause):
    user.invoke(Provider(name, reply).llm.bind(response_format={"type": "json_object"}))
    assert causes_of(user) == [cause]


def test_prose_that_openais_client_cannot_stream_as_json_is_the_models_failure(user):
    user.stream(Provider("openai", "Here it is: " + GOOD).llm.with_structured_output(Course))
    ((outcome, [cause]),) = user.causes()
    assert outcome == "failed"
    assert not cause.startswith("provider.")


def test_heal_mends_the_text_that_the_server_rejected_without_asking_again(user):
    groq = Provider("groq", groq_rejects("json_validate_failed", PYTHONIC))
    assert user.invoke(parsewatch.heal(groq.llm, Course)) == COURSE
    assert len(groq.requests) == 1
    assert [call["recovered_by"] for call in user.calls()] == ["repair"]


@pytest.mark.parametrize("name", MODELS)
def test_retry_temperature_reaches_each_provider(user, name):
    tunable = "gemini-2.0-flash" if name == "gemini" else None  # its client drops it for later ones
    provider = Provider(name, BAD, GOOD, model=tunable)
    assert user.invoke(parsewatch.heal(provider.llm, Course, retry_temperature=0.25)) == COURSE
    assert ["'temperature': 0.25" in str(each) for each in provider.requests] == [False, True]
    assert attempts_of(user)[1]["temperature"] == 0.25


@pytest.mark.parametrize(
    "wrap",
    [
        lambda llm: llm.bind(format="json"),
        lambda llm: llm.bind(options={"num_ctx": 512, "temperature": 0}),
        lambda llm: llm.with_retry().with_fallbacks([llm]),
        lambda llm: llm.with_structured_output(Course),
    ],
)
def test_retry_temperature_keeps_ollamas_other_options(wrap):
    ollama = Provider("ollama", BAD, GOOD, num_ctx=512, temperature=0)
    assert healed(wrap(ollama.llm), retry_temperature=0.3) == COURSE
    options = [request["options"] for request in ollama.requests]
    assert options == [{"num_ctx": 512, "temperature": each} for each in (0, 0.3)]
