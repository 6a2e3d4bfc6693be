"""OpenAI's Responses API, streams, bound tools and several generations."""

from contextlib import suppress

from langchain_core.messages import AIMessage
from langchain_core.output_parsers import PydanticToolsParser
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import ValidationError
from pytest import raises

from tests.scenarios.models import (
    ADA,
    CUT_OFF,
    GOOD,
    INPUT,
    NEGATIVE_AGE,
    NO_AGE,
    PROMPT,
    PROSE,
    WORDY_AGE,
    Company,
    Person,
    ScriptedModel,
    person_parser,
    tool_reply,
)
from tests.scenarios.providers import TEXT
from tests.scenarios.server import MockProvider, Reply
from tests.scenarios.truth import accepted_despite, bad, failed, first_try, recovered, scenario


@scenario(recovered(bad("invalid_value", "age"), bad("refusal"), bad("truncated")))
def responses_api_json_schema(handlers):
    """Three ways to fail, then an answer."""
    replies = Reply(NEGATIVE_AGE), Reply(refusal="No."), Reply(CUT_OFF, cut_off=True), Reply(GOOD)
    with MockProvider(*replies) as server:
        chain = server.openai(use_responses_api=True).with_structured_output(Person)
        chain = chain.with_retry(stop_after_attempt=4, wait_exponential_jitter=False)
        assert chain.invoke(TEXT, {"callbacks": handlers}) == ADA
    return server.requests


@scenario(first_try(accepted_despite("truncated")), failed(bad("wrong_type", "age")))
def responses_api_parser_and_tool(handlers):
    """Text in blocks beside reasoning, and a function call."""
    with MockProvider(Reply(CUT_OFF, cut_off=True), Reply(tool_arguments=WORDY_AGE)) as server:
        model, config = server.openai(use_responses_api=True), {"callbacks": handlers}
        (model | person_parser()).invoke(TEXT, config)
        with raises(ValidationError):
            model.with_structured_output(Person, method="function_calling").invoke(TEXT, config)
    return server.requests


@scenario(first_try(), failed(bad("invalid_value", "age")), failed(bad("missing_field", "age")))
def openai_structured_streams(handlers):
    """json_schema twice, then function_calling."""
    with MockProvider(Reply(GOOD), Reply(NEGATIVE_AGE), Reply(tool_arguments=NO_AGE)) as server:
        for method in ("json_schema", "json_schema", "function_calling"):
            chain = server.openai().with_structured_output(Person, method=method)
            with suppress(ValidationError):
                list(chain.stream(TEXT, {"callbacks": handlers}))
    return server.requests


@scenario(*[first_try(accepted_despite("missing_field", "age"))] * 2)
def schema_given_as_a_dict(handlers):
    """Nothing validates a dict schema."""
    with MockProvider(Reply(NO_AGE), Reply(tool_arguments=NO_AGE)) as server:
        for method in ("json_schema", "function_calling"):
            chain = server.openai().with_structured_output(
                Person.model_json_schema(), method=method
            )
            assert chain.invoke(TEXT, {"callbacks": handlers}) == {"name": "Ada"}
    return server.requests


@scenario(first_try(), failed(bad("syntax")), other_requests=1)
def bound_tools_and_no_parser(handlers):
    """A good call, one that is not JSON, and words, which the model was free to give."""
    replies = Reply(tool_arguments=GOOD), Reply(tool_arguments="{name: Ada}"), Reply(PROSE)
    with MockProvider(*replies) as server:
        for _ in replies:
            server.openai().bind_tools([Person]).invoke(TEXT, {"callbacks": handlers})
    return server.requests


@scenario(first_try(), failed(bad("wrong_type", "age")))
def tools_parser_with_several_calls(handlers):
    """A list of tool calls is one answer, and the bad one is its fault."""
    model = ScriptedModel(tool_reply("Person", GOOD, GOOD), tool_reply("Person", GOOD, WORDY_AGE))
    chain = model.bind_tools([Company, Person]) | PydanticToolsParser(tools=[Company, Person])
    assert chain.invoke(TEXT, {"callbacks": handlers}) == [ADA, ADA]
    with raises(ValidationError):
        chain.invoke(TEXT, {"callbacks": handlers})
    return model.requests


@scenario(first_try())
def several_generations(handlers):
    """The parser reads only the first of the choices."""

    class TwoChoices(ScriptedModel):
        def _generate(self, messages, **kwargs):
            choices = [self._next_reply(messages), AIMessage(PROSE)]
            return ChatResult(generations=[ChatGeneration(message=each) for each in choices])

    model = TwoChoices(GOOD)
    assert (PROMPT | model | person_parser()).invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests
