"""with_structured_output on the real OpenAI and Anthropic clients, against a loopback server."""

import openai
from langchain_core.exceptions import OutputParserException
from pydantic import ValidationError
from pytest import raises

from tests.scenarios.models import (
    ADA,
    CUT_OFF,
    GOOD,
    NEGATIVE_AGE,
    NO_AGE,
    PROSE,
    WORDY_AGE,
    Person,
)
from tests.scenarios.server import MockProvider, Reply
from tests.scenarios.truth import accepted_despite, bad, failed, first_try, recovered, scenario

TEXT = "Ada is 36."


@scenario(first_try(), first_try(), first_try())
def openai_all_methods_ok(handlers):
    """json_schema, function_calling and json_mode, each valid at once."""
    with MockProvider(Reply(GOOD), Reply(tool_arguments=GOOD), Reply(GOOD)) as server:
        for method in ("json_schema", "function_calling", "json_mode"):
            chain = server.openai().with_structured_output(Person, method=method)
            assert chain.invoke(TEXT, {"callbacks": handlers}) == ADA
    return server.requests


@scenario(recovered(bad("invalid_value", "age")))
def openai_json_schema_invalid_then_retried(handlers):
    """The SDK validates inside the model run, so the failure arrives as a model error."""
    with MockProvider(Reply(NEGATIVE_AGE), Reply(GOOD)) as server:
        chain = server.openai().with_structured_output(Person)
        chain = chain.with_retry(wait_exponential_jitter=False)
        assert chain.invoke(TEXT, {"callbacks": handlers}) == ADA
    return server.requests


@scenario(failed(bad("truncated")))
def openai_json_schema_length(handlers):
    """The token limit raises even with include_raw=True."""
    with MockProvider(Reply(CUT_OFF, cut_off=True)) as server:
        chain = server.openai().with_structured_output(Person, include_raw=True)
        with raises(openai.LengthFinishReasonError):
            chain.invoke(TEXT, {"callbacks": handlers})
    return server.requests


@scenario(failed(bad("refusal")))
def openai_refusal(handlers):
    """The model declines to answer."""
    with MockProvider(Reply(refusal="I cannot help with that.")) as server:
        chain = server.openai().with_structured_output(Person)
        with raises(Exception, match="cannot help"):
            chain.invoke(TEXT, {"callbacks": handlers})
    return server.requests


@scenario(failed(bad("no_output")))
def openai_no_tool_call(handlers):
    """The model answers in prose, and the chain returns None without raising."""
    with MockProvider(Reply(PROSE)) as server:
        chain = server.openai().with_structured_output(Person, method="function_calling")
        assert chain.invoke(TEXT, {"callbacks": handlers}) is None
    return server.requests


@scenario(failed(bad("syntax")))
def openai_invalid_tool_call(handlers):
    """Tool arguments that are not JSON land in invalid_tool_calls; the chain returns None."""
    with MockProvider(Reply(tool_arguments="{name: Ada}")) as server:
        chain = server.openai().with_structured_output(Person, method="function_calling")
        assert chain.invoke(TEXT, {"callbacks": handlers}) is None
    return server.requests


@scenario(failed(bad("wrong_type", "age")))
def openai_include_raw_swallows_error(handlers):
    """include_raw=True returns the error as data. Its inner fallback is not a recovery."""
    with MockProvider(Reply(tool_arguments=WORDY_AGE)) as server:
        chain = server.openai().with_structured_output(
            Person, method="function_calling", include_raw=True
        )
        result = chain.invoke(TEXT, {"callbacks": handlers})
    assert result["parsed"] is None and isinstance(result["parsing_error"], ValidationError)
    return server.requests


@scenario(failed(bad("missing_field", "age")))
def openai_json_mode_missing_field(handlers):
    """json_mode gives JSON, but not the schema."""
    with MockProvider(Reply(NO_AGE)) as server:
        chain = server.openai().with_structured_output(Person, method="json_mode")
        with raises(OutputParserException):
            chain.invoke(TEXT, {"callbacks": handlers})
    return server.requests


@scenario(first_try(), other_requests=2)
def openai_sdk_retries_http_errors(handlers):
    """The SDK retries a 429 and a 500 within one model run, which is one attempt."""
    with MockProvider(Reply(status=429), Reply(status=500), Reply(GOOD)) as server:
        chain = server.openai(max_retries=2).with_structured_output(Person)
        assert chain.invoke(TEXT, {"callbacks": handlers}) == ADA
    return server.requests


@scenario(failed(bad("provider")), other_requests=1)
def openai_rate_limited(handlers):
    """The SDK runs out of HTTP retries."""
    with MockProvider(Reply(status=429), Reply(status=429)) as server:
        chain = server.openai(max_retries=1).with_structured_output(Person)
        with raises(openai.RateLimitError):
            chain.invoke(TEXT, {"callbacks": handlers})
    return server.requests


@scenario(failed(bad("truncated")), requires="langchain_anthropic")
def anthropic_tool_call_cut_off(handlers):
    """max_tokens shows up as a missing field; only stop_reason names the real cause."""
    with MockProvider(Reply(tool_arguments=NO_AGE, cut_off=True)) as server:
        chain = server.anthropic().with_structured_output(Person)
        with raises(ValidationError):
            chain.invoke(TEXT, {"callbacks": handlers})
    return server.requests


@scenario(first_try(accepted_despite("truncated")), requires="langchain_anthropic")
def anthropic_json_schema_cut_off(handlers):
    """A cut-off last string is closed by the parser and passes validation."""
    with MockProvider(Reply(CUT_OFF, cut_off=True)) as server:
        chain = server.anthropic().with_structured_output(Person, method="json_schema")
        assert chain.invoke(TEXT, {"callbacks": handlers}).name == "Ada Lovel"
    return server.requests


@scenario(recovered(bad("refusal")), requires="langchain_anthropic")
def fallback_across_providers(handlers):
    """Anthropic refuses and OpenAI answers."""
    with MockProvider(Reply(refusal="I cannot help with that."), Reply(GOOD)) as server:
        chain = server.anthropic().with_structured_output(Person)
        chain = chain.with_fallbacks([server.openai().with_structured_output(Person)])
        assert chain.invoke(TEXT, {"callbacks": handlers}) == ADA
    return server.requests
