"""Programs on Anthropic's SDK, each with the calls that it must record."""

import asyncio
import json
from contextlib import suppress

import anthropic
import pytest
from pydantic import ValidationError
from pytest import raises

from tests.scenarios.truth import bad, failed, first_try, recovered
from tests.stacks.checking import records
from tests.stacks.people import (
    ADA,
    CUT_OFF,
    GOOD,
    NEGATIVE_AGE,
    NO_AGE,
    PROSE,
    SCHEMA,
    WORDY_AGE,
    Person,
    claude,
)
from tests.stacks.provider import Provider, Reply


@records(first_try(), failed(bad("truncated")))
def test_parse_ok_then_cut_off():
    """The token limit arrives as a ValidationError that does not carry the stop reason."""
    server = Provider(Reply(GOOD), Reply(CUT_OFF, cut_off=True))
    messages = server.anthropic().messages
    assert messages.parse(**claude(), output_format=Person).parsed_output == ADA
    with raises(ValidationError):
        messages.parse(**claude("Ada Lovelace turned 36."), output_format=Person)
    return server.requests


@records(recovered(bad("wrong_type", "age")))
def test_forced_tool_own_loop():
    """The program answers a bad tool call with an error result, and the model corrects it."""
    server = Provider(Reply(tool_arguments=WORDY_AGE), Reply(tool_arguments=GOOD))
    client, request = server.anthropic(), claude()
    request["tools"] = [{"name": "person", "input_schema": SCHEMA}]
    request["tool_choice"] = {"type": "tool", "name": "person"}
    for _ in range(3):
        [block] = client.messages.create(**request).content
        try:
            person = Person(**block.input)
            break
        except ValidationError as error:
            result = {"type": "tool_result", "tool_use_id": block.id, "is_error": True}
            request["messages"] += [
                {"role": "assistant", "content": [block]},
                {"role": "user", "content": [result | {"content": str(error)}]},
            ]
    assert person == ADA
    return server.requests


def client_on(cloud, server):
    options = {"base_url": "http://127.0.0.1", "http_client": server.http_client("anthropic")}
    if cloud == "bedrock":
        keys = {"aws_access_key": "x", "aws_secret_key": "x", "aws_region": "us-east-1"}
        return anthropic.AnthropicBedrock(**keys, **options)
    return anthropic.AnthropicVertex(region="global", project_id="p", access_token="x", **options)


@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
def test_the_clients_of_clouds(cloud, recorded):
    server = Provider(Reply(tool_arguments=NO_AGE), Reply(tool_arguments=GOOD))
    messages, tools = client_on(cloud, server).messages, [{"name": "save", "input_schema": SCHEMA}]
    messages.create(**claude(), tools=tools)
    with messages.stream(**claude(), tools=tools) as stream:
        assert stream.get_final_message().content[0].input == json.loads(GOOD)
    [call] = recorded()
    assert [(each.ok, each.model, each.output_tokens) for each in call.attempts] == [
        (False, "claude-haiku-4-5", 11),
        (True, "claude-haiku-4-5", 12),
    ]
    assert cloud in call.attempts[0].provider


@pytest.mark.parametrize("beta", [False, True])
@records(recovered(bad("invalid_value", "age")), failed(bad("refusal")))
def test_a_stream_is_held_to_bounds_that_the_schema_leaves_out(beta):
    server = Provider(Reply(NEGATIVE_AGE), Reply(GOOD), Reply(refusal="I cannot help with that."))

    async def main():
        client = server.anthropic(asynchronous=True)
        messages = client.beta.messages if beta else client.messages
        for _ in range(2):
            with suppress(ValidationError):
                async with messages.stream(**claude(), output_format=Person) as stream:
                    await stream.get_final_message()
        with raises(ValidationError):
            await messages.parse(**claude(), output_format=Person)

    asyncio.run(main())
    return server.requests


@records(failed(bad("provider")), failed(bad("truncated")), other_requests=1)
def test_streams_that_break_or_are_cut_off():
    server = Provider(
        Reply(GOOD, breaks="event"), Reply(tool_arguments=CUT_OFF, cut_off=True), Reply(PROSE)
    )
    messages = server.anthropic().messages
    with raises(anthropic.APIError), messages.stream(**claude(), output_format=Person) as stream:
        stream.until_done()
    tools = [{"name": "save", "input_schema": SCHEMA}]
    list(messages.create(**claude("Bob"), tools=tools, stream=True))
    with messages.stream(**claude("Hello")) as stream:
        assert "".join(stream.text_stream) == PROSE
    return server.requests


@records(first_try(), recovered(bad("wrong_type", "age")), other_requests=1)
def test_the_tool_runner():
    """It sends its tools only once, where the server keeps the thread."""
    turns = [Reply(tool_arguments=text, tool="save") for text in (GOOD, WORDY_AGE, GOOD)]
    server = Provider(*turns, Reply("Saved."))

    @anthropic.beta_tool
    def save(name: str, age: int) -> str:
        return "done"

    server.anthropic().beta.messages.tool_runner(**claude(), tools=[save]).until_done()
    return server.requests
