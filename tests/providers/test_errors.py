"""A failed request gets its cause on each provider's real client, streamed or not."""

import asyncio
import json

import pytest

import parsewatch
from parsewatch.diagnosis import diagnose
from parsewatch.libraries.provider_errors import read_error
from tests.mock_providers import (
    MODELS,
    Http,
    Provider,
    bedrock_error,
    bedrock_events,
    chunk,
    error,
    events,
    tongyi_error,
)
from tests.providers.courses import COURSE, GOOD, PARSER, WAYS, Course, causes_of, healed, model
from tests.user import outcome_of

RATE, QUOTA = "provider.rate_limit/rate", "provider.rate_limit/quota"
SERVER, GARBLED = "provider.unavailable/server", "provider.unavailable/garbled"
TIMEOUT, TOO_LONG = "provider.unavailable/timeout", "provider.context_length/"
FILTERED, REJECTED = "provider.content_filter/prompt", "provider.request_rejected/"
OVER_QUOTA = "You are over your current quota; check your plan and billing details."


def failure(name, status, message):
    """An error in the provider's format, with no code that explains it."""
    if name == "bedrock":
        return bedrock_error(status, "Unnamed", message)
    if name == "tongyi":
        return tongyi_error(status, "Unnamed", message)
    if name == "ollama":
        return Http(status, {"error": message})
    return error(status, message)


def gemini_quota(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "0.01s"}]
    return error(429, OVER_QUOTA, code=429, status="RESOURCE_EXHAUSTED", details=details)


ERRORS = [
    ("azure", error(429, "Token rate limit passed. Use the quotaincrease form.", code="429"), RATE),
    ("azure", error(429, "Over the quota of your billing tier.", {"retry-after": "0"}), RATE),
    ("azure", error(400, "The prompt was turned down.", code="content_filter"), FILTERED),
    ("azure", error(404, "No such resource.", code="DeploymentNotFound"), REJECTED + "model"),
    ("openai", error(429, OVER_QUOTA, code="insufficient_quota"), QUOTA),
    ("openai", error(429, "Allocated quota exceeded.", code="insufficient_quota"), RATE),
    (
        "openai",
        error(429, f"{OVER_QUOTA} See error-code#token-limit", code="insufficient_quota"),
        RATE,
    ),
    ("openai", error(429, "Add a card on the billing page.", code="rate_limit_exceeded"), RATE),
    ("openai", error(400, "Too much.", code="context_length_exceeded"), TOO_LONG),
    ("openai", error(400, "Unknown parameter: 'quota'."), REJECTED + "other"),
    ("openai", error(400, "Invalid schema for function 'Course'."), REJECTED + "schema"),
    ("openai", error(400, "Failed to parse tool call in messages[2]."), REJECTED + "schema"),
    ("anthropic", error(400, "Your credit balance is too low."), QUOTA),
    ("anthropic", error(529, "Overloaded", type="overloaded_error"), SERVER),
    ("gemini", gemini_quota("GenerateRequestsPerMinutePerProject"), RATE),
    ("gemini", gemini_quota("GenerateRequestsPerDayPerProject"), QUOTA),
    ("gemini", error(429, OVER_QUOTA, code=429, status="RESOURCE_EXHAUSTED"), RATE),
    ("gemini", error(429, "Prepaid credits are depleted.", status="RESOURCE_EXHAUSTED"), QUOTA),
    (
        "gemini",
        error(400, "No.", details=[{"reason": "API_KEY_INVALID"}]),
        REJECTED + "credentials",
    ),
    ("bedrock", bedrock_error(429, "ThrottlingException", "Too many tokens, wait."), RATE),
    ("bedrock", bedrock_error(400, "ServiceQuotaExceededException", "Over the quota."), RATE),
    ("bedrock", bedrock_error(424, "ModelErrorException", "Something went wrong."), SERVER),
    ("bedrock", bedrock_error(408, "ModelTimeoutException", "It took too long."), TIMEOUT),
    ("bedrock", bedrock_error(400, "ValidationException", "Input is too long."), TOO_LONG),
    ("ollama", Http(500, {"error": "llama runner process has terminated"}), SERVER),
    ("ollama", Http(400, {"error": "gemma3 does not support tools"}), REJECTED + "schema"),
    ("groq", error(498, "The flex tier is full."), SERVER),
    ("mistral", Http(502, "Bad gateway"), SERVER),
    ("deepseek", error(402, "Insufficient Balance"), QUOTA),
    ("tongyi", tongyi_error(429, "Throttling.AllocationQuota", OVER_QUOTA), RATE),
    (
        "tongyi",
        tongyi_error(429, "Throttling.AllocationQuota", "Free allocated quota exceeded."),
        QUOTA,
    ),
    ("tongyi", tongyi_error(400, "Arrearage", "Access denied."), QUOTA),
    ("tongyi", tongyi_error(400, "DataInspectionFailed", "Turned down."), FILTERED),
]

START, BROKEN = chunk('{"name": "Alg'), '{"id": "c", "cho'
CHAT_CLIENTS = ("openai", "azure", "deepseek", "groq", "mistral")  # the last skips error events
BROKEN_STREAMS = [
    *((name, events(START, BROKEN, "[DONE]"), GARBLED) for name in CHAT_CLIENTS),
    *((name, events(BROKEN), GARBLED) for name in ("responses", "gemini", "tongyi")),
    *(
        (name, events(START, error(0, "The tool broke.").body), SERVER)
        for name in CHAT_CLIENTS[:-1]
    ),
    ("openai", events(START, error(0, "Slow down.", code=429).body), RATE),
    ("openai", events(), GARBLED),
    ("responses", events({"type": "error", "code": "server_error", "message": "Oh."}), SERVER),
    (
        "anthropic",
        events({"type": "error", "error": {"type": "api_error", "message": "Oh."}}),
        SERVER,
    ),
    ("anthropic", events({"type": "error", "error": {"type": "rate_limit_error"}}), RATE),
    ("gemini", events(error(0, "Oh.", code=503, status="UNAVAILABLE").body), SERVER),
    ("bedrock", bedrock_events(("modelStreamErrorException", {"message": "Oh."})), SERVER),
    ("bedrock", bedrock_events(("throttlingException", {"message": "Wait."})), RATE),
    (
        "bedrock",
        bedrock_events(("messageStart", {"role": "assistant"})),
        "provider.unavailable/connection",
    ),
    ("ollama", Http(200, {"error": "the model stopped"}), SERVER),
    ("ollama", Http(200, BROKEN), GARBLED),
    (
        "tongyi",
        events()._replace(body='event:error\ndata:{"code": "Throttling.RateQuota"}\n\n'),
        RATE,
    ),
]


def cause_in(error):
    (finding,) = diagnose("", error=error, parser="provider")
    return f"{finding.category}/{finding.shape}"


@pytest.mark.parametrize("name", MODELS)
def test_the_status_outweighs_the_words(user, name):
    truths = {429: RATE, 500: SERVER, 503: SERVER, 401: REJECTED + "credentials"}
    for status in truths:
        reply = failure(name, status, "The quota service lost this tool schema.")
        for way in WAYS:
            getattr(user, way)(model(name, way, reply) | PARSER)
    assert causes_of(user) == [cause for cause in truths.values() for _ in WAYS]


@pytest.mark.parametrize(("name", "reply", "cause"), ERRORS)
def test_an_error_and_its_text_have_the_same_right_cause(user, name, reply, cause):
    raised = [getattr(user, way)(model(name, way, reply) | PARSER) for way in WAYS]
    assert causes_of(user) == [cause, cause]
    if name not in ("openai", "azure"):  # their text has neither the code nor the headers
        assert cause_in(f"{type(raised[0]).__name__}: {raised[0]}") == cause


@pytest.mark.parametrize(("name", "reply", "cause"), ERRORS)
def test_heal_asks_again_just_where_waiting_helps(name, reply, cause):
    passes = cause in (RATE, SERVER, TIMEOUT)
    assert (healed(Provider(name, reply, GOOD).llm) == COURSE) == passes


@pytest.mark.parametrize(("name", "stream", "cause"), BROKEN_STREAMS)
def test_a_stream_that_breaks_is_the_providers_fault(user, name, stream, cause):
    assert isinstance(user.stream(model(name, "stream", stream) | PARSER), Exception)
    assert causes_of(user) == [cause]


@pytest.mark.parametrize("name", MODELS)
def test_a_body_that_is_no_answer_is_an_outage(name):
    page = Http(200, "<html>Please wait</html>", {"content-type": "text/html"})
    inside = failure(name, 200, "It failed.") if name == "ollama" else error(200, "No.", code=502)
    for reply in (Http(200, "\n\n"), page, inside):
        assert healed(Provider(name, reply, GOOD).llm) == COURSE, reply


@pytest.mark.parametrize("name", MODELS)
def test_the_async_client_is_read_alike(user, name):
    llm = Provider(name, failure(name, 429, "Wait."), failure(name, 502, "Oh."), GOOD).llm
    healer = parsewatch.heal(llm, Course, backoff_seconds=0)
    assert asyncio.run(healer.ainvoke("Extract.", user.config)) == COURSE
    assert causes_of(user) == [RATE, SERVER, None]


def test_a_garbled_body_is_not_blamed_on_the_model_that_was_asked_for_json(user):
    user.invoke(Provider("openai", Http(200, BROKEN)).llm.with_structured_output(Course))
    user.invoke(Provider("ollama", Http(200, {"message": 3})).llm.with_structured_output(Course))
    assert [cause.partition("/")[0] for cause in causes_of(user)] == ["provider.unavailable"] * 2


def test_a_request_that_the_client_cannot_make_is_not_retried():
    provider = Provider("ollama", GOOD)
    raised = healed(provider.llm.bind(no_such_option=1))
    assert cause_in(raised) == REJECTED + "other"
    assert provider.requests == []


@pytest.mark.parametrize("name", ["openai", "anthropic", "mistral", "bedrock", "tongyi", "groq"])
def test_the_wait_that_a_header_asks_for_is_read(name):
    reply = failure(name, 429, "Wait.")
    reply = reply._replace(headers={**(reply.headers or {}), "Retry-After": "7"})
    assert read_error(outcome_of(Provider(name, reply).llm.invoke, "Hi")).retry_after == 7


def test_the_wait_that_geminis_body_asks_for_is_read():
    raised = outcome_of(Provider("gemini", gemini_quota("PerMinute")).llm.invoke, "Hi")
    assert read_error(raised).retry_after == 0.01


@pytest.mark.parametrize(
    ("words", "is_about_the_output"),
    [
        ("tool call validation failed: `/guests` should be an array", True),
        ("The JSON could not be generated; see failed_generation.", True),
        ("Generated JSON does not match the expected schema.", True),
        ("Tool choice is required, but model did not call a tool", True),
        ("Could not parse the model's output", True),
        ("A message with 'tool_calls' must be followed by tool messages", False),
        ("Tool call id does not match the pattern", False),
        ("Each function call needs a matching function response", False),
        ("Error validating function parameters: the schema must be an object", False),
        ("We could not parse the JSON body of your request.", False),
        ("Start the server with --tool-call-parser", False),
    ],
)
def test_a_bare_400_tells_a_bad_output_from_a_bad_request(words, is_about_the_output):
    cause = cause_in(f"Error code: 400 - {words}")
    assert cause.startswith("response.tool_protocol" if is_about_the_output else REJECTED)


def test_an_output_that_reads_like_a_providers_error_is_still_an_output():
    output = json.dumps({"code": "tool_use_failed", "message": "Error 500"}).replace('"', "'")
    (finding, *_) = diagnose(output, Course, f"Invalid json output: {output}")
    assert finding.category == "syntax.non_json_dialect"
