"""Programs on instructor, each with the calls that it must record."""

import asyncio
import json
from contextlib import suppress

import instructor
import pytest
from instructor.core import IncompleteOutputException, InstructorRetryException
from pydantic import ValidationError, field_validator
from pytest import raises
from tenacity import AsyncRetrying, Retrying, stop_after_attempt

from tests.scenarios.truth import bad, failed, first_try, recovered
from tests.stacks.checking import records
from tests.stacks.memory import check_a_rejection_keeps_no_frames, read_by_callers
from tests.stacks.people import (
    CUT_OFF,
    GOOD,
    NO_AGE,
    PROSE,
    SCHEMA,
    SHOUTED,
    WORDY_AGE,
    Person,
    ShoutedPerson,
    claude,
    gpt,
)
from tests.stacks.provider import Provider, Reply

retries_everything = instructor.__version__ < "1.16"
only_later = pytest.mark.skipif(retries_everything, reason="1.15 retries cut-offs and streams")


@records(recovered(bad("missing_field", "age"), bad("invalid_value", "name")))
def test_tools_recovers():
    """Three requests through the OpenAI SDK are one call, and are counted once."""
    server = Provider(*[Reply(tool_arguments=text) for text in ('{"name": "ADA"}', GOOD, SHOUTED)])
    client = instructor.from_openai(server.openai())
    person = client.chat.completions.create(**gpt(), response_model=ShoutedPerson, max_retries=3)
    assert person.name == "ADA"
    return server.requests


@records(failed(bad("syntax"), bad("wrong_type", "age")))
def test_json_mode_async_gives_up():
    """The schema is only in the prompt. Two attempts are allowed, and both fail."""
    server = Provider(Reply(PROSE), Reply(WORDY_AGE))
    client = instructor.from_openai(server.openai(asynchronous=True), mode=instructor.Mode.JSON)
    twice = AsyncRetrying(stop=stop_after_attempt(2))
    with raises(InstructorRetryException):
        asyncio.run(client.create(**gpt(), response_model=Person, max_retries=twice))
    return server.requests


@only_later
@records(failed(bad("truncated")), other_requests=1)
def test_cut_off_and_plain_chat():
    """The token limit is not retried and fires no error hook. No response_model means no call."""
    server = Provider(Reply(tool_arguments=CUT_OFF, cut_off=True), Reply(PROSE))
    client = instructor.from_openai(server.openai())
    with raises(IncompleteOutputException):
        client.create(**gpt(), response_model=Person, max_retries=3)
    client.create(**gpt("Hello"), response_model=None)
    return server.requests


@only_later
@records(first_try(), failed(bad("wrong_type", "age")))
def test_partial_streams():
    """Many snapshots are one attempt. A late error is raised to the reader, with no retry."""
    server = Provider(Reply(tool_arguments=GOOD), Reply(tool_arguments=WORDY_AGE))
    client = instructor.from_openai(server.openai())
    assert list(client.create_partial(**gpt(), response_model=Person))[-1].age == 36
    with raises(ValidationError):
        list(client.create_partial(**gpt("Ada is thirty-six."), response_model=Person))
    return server.requests


@records(recovered(bad("wrong_type", "age")), first_try())
def test_on_anthropic_and_on_a_patched_client_with_the_programs_hooks():
    server = Provider(*[Reply(tool_arguments=text) for text in (WORDY_AGE, GOOD, GOOD)])
    client, errors = instructor.from_anthropic(server.anthropic()), []
    client.on("parse:error", errors.append)
    assert client.create(**claude(), response_model=Person, max_retries=2).age == 36
    assert [type(error) for error in errors] == [ValidationError]
    instructor.patch(server.openai()).chat.completions.create(**gpt(), response_model=Person)
    return server.requests


@records(recovered(bad("provider"), bad("no_output")))
def test_a_loop_of_the_programs_own_around_it():
    server = Provider(Reply(status=429), Reply(PROSE), Reply(tool_arguments=GOOD))
    client = instructor.from_openai(server.openai())
    for _ in range(3):
        with suppress(InstructorRetryException):
            client.create(
                **gpt(), response_model=Person, max_retries=Retrying(stop=stop_after_attempt(1))
            )
    return server.requests


@records(recovered(bad("invalid_value", "name")), first_try(), first_try(), ordered=False)
def test_a_request_within_a_validator_is_a_call_of_its_own():
    server = Provider(Reply(GOOD), Reply(GOOD), Reply(f"```json\n{SHOUTED}\n```"), Reply(GOOD))
    sdk = server.openai()

    class Checked(Person):
        @field_validator("name")
        @classmethod
        def known(cls, name):
            sdk.chat.completions.parse(**gpt("Who?"), response_format=Person)
            assert name.isupper()
            return name

    client = instructor.from_openai(sdk, mode=instructor.Mode.MD_JSON)
    assert client.create(**gpt(), response_model=Checked, max_retries=2).name == "ADA"
    return server.requests


@records(first_try(), failed(bad("provider")), other_requests=1)
def test_async_streams_whole_left_and_broken():
    people = json.dumps({"tasks": [json.loads(GOOD)] * 2})
    replies = [Reply(tool_arguments=people), Reply(tool_arguments=GOOD)]
    server = Provider(*replies, Reply(tool_arguments=GOOD, breaks="event"))
    client = instructor.from_openai(server.openai(asynchronous=True))

    async def main():
        every = client.create_iterable(**gpt(), response_model=Person)
        assert [person.age async for person in every] == [36, 36]
        async for _ in client.create_partial(**gpt("Bob"), response_model=Person):
            break
        with raises(Exception, match="scripted"):
            [_ async for _ in client.create_partial(**gpt("Eve"), response_model=Person)]

    asyncio.run(main())
    return server.requests


@pytest.mark.parametrize("mode", ["TOOLS", "JSON", "RESPONSES_TOOLS"])
def test_the_facts_of_its_attempts(mode, recorded):
    kind = "text" if mode == "JSON" else "tool_arguments"
    server = Provider(Reply(**{kind: NO_AGE}), Reply(**{kind: GOOD}))
    client = instructor.from_openai(server.openai(), mode=instructor.Mode[mode])
    client.create(**gpt(), response_model=Person, max_retries=2)
    [call] = recorded()
    assert (call.chain, json.loads(call.schema)) == ("Person", SCHEMA)
    assert [(each.input_tokens, each.mechanism, each.provider) for each in call.attempts] == [
        (101, None, "openai"),
        (102, "instructor", "openai"),
    ]
    assert "Field required" in call.attempts[0].error


@pytest.mark.skipif(not retries_everything, reason="later versions retry neither")
@records(recovered(bad("truncated")), recovered(bad("wrong_type", "age")))
def test_a_cut_off_and_a_stream_that_are_retried():
    good = Reply(tool_arguments=GOOD)
    cut_off, wordy = Reply(tool_arguments=CUT_OFF, cut_off=True), Reply(tool_arguments=WORDY_AGE)
    server = Provider(cut_off, good, wordy, good)
    client = instructor.from_openai(server.openai())
    client.create(**gpt(), response_model=Person, max_retries=2)
    list(client.create_partial(**gpt(), response_model=Person, max_retries=2))
    return server.requests


def test_no_input_is_stored(recorded, home):
    note = "The patient Zebulon Quarrington of Wexcombe was seen today."
    server = Provider(*[Reply(json.dumps({"name": note, "age": note}))] * 2)
    client = instructor.from_openai(server.openai(), mode=instructor.Mode.JSON)
    with raises(InstructorRetryException):
        twice = Retrying(stop=stop_after_attempt(2))
        client.create(**gpt(note), response_model=Person, max_retries=twice)
    [call] = recorded()
    assert [each.findings[0].field for each in call.attempts if each.output] == ["age", "age"]
    assert not any(
        b"Quarrington" in path.read_bytes() for path in home.rglob("*") if path.is_file()
    )


def test_what_a_validator_quotes_of_its_context_is_not_stored(recorded):
    class Cited(Person):
        @field_validator("name")
        @classmethod
        def in_source(cls, name, info):
            raise ValueError(f"not in {info.context['source']}")

    client = instructor.from_openai(Provider(Reply(tool_arguments=GOOD)).openai())
    context = {"source": "The patient Zebulon Quarrington was seen today."}
    with raises(Exception, match="Zebulon"):
        client.create(**gpt(), response_model=Cited, context=context, max_retries=0)
    [call] = recorded()
    assert "not in [input]" in call.attempts[0].error


@pytest.mark.parametrize("long_part", ["prompt", "context", "answer"])
def test_callers_do_the_work_that_does_not_fit(long_part):
    def ask(text):
        parts = {"prompt": "Who?", "context": "", "answer": "Ada", long_part: text}
        answer = json.dumps({"name": parts["answer"], "age": 36})
        client = instructor.from_openai(Provider(Reply(tool_arguments=answer)).openai())
        context = {"source": parts["context"]}
        client.create(**gpt(parts["prompt"]), response_model=Person, context=context)

    assert read_by_callers(ask) >= 3


def test_a_rejection_keeps_none_of_the_callers_variables():
    client = instructor.from_openai(Provider(*[Reply(tool_arguments=NO_AGE)] * 2).openai())
    check_a_rejection_keeps_no_frames(
        lambda: client.create(**gpt(), response_model=Person, max_retries=1)
    )
