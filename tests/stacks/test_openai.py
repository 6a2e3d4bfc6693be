"""Programs on OpenAI's SDK, each with the calls that it must record."""

import asyncio
import gc
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import openai
import pytest
from pydantic import ValidationError
from pytest import raises

import parsewatch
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
    SHAPE,
    SHOUTED,
    TEXT,
    TOOLS,
    WORDY_AGE,
    Person,
    ShoutedPerson,
    gpt,
)
from tests.stacks.provider import Provider, Reply
from tests.user import outcome_of


@records(first_try(), other_requests=2)
def test_parse_among_plain_chat():
    """Plain chat is no call, even when its answer is JSON."""
    server = Provider(Reply(PROSE), Reply(GOOD), Reply(GOOD))
    chat = server.openai().chat.completions
    chat.create(**gpt("Hello"))
    assert chat.parse(**gpt(), response_format=Person).choices[0].message.parsed == ADA
    chat.create(**gpt("Show me an example of JSON."))
    return server.requests


@records(failed(bad("invalid_value", "name")), other_requests=2)
def test_parse_validator_after_http_retries():
    """The SDK's own retries of a 429 and a 500 are one attempt, which a validator rejects."""
    server = Provider(Reply(status=429), Reply(status=500), Reply(GOOD))
    with raises(ValidationError):
        server.openai(max_retries=2).chat.completions.parse(**gpt(), response_format=ShoutedPerson)
    return server.requests


@records(failed(bad("truncated")), failed(bad("refusal")))
def test_parse_cut_off_then_refused():
    """Two inputs: the token limit raises, and a refusal returns with nothing parsed."""
    server = Provider(Reply(CUT_OFF, cut_off=True), Reply(refusal="I cannot help with that."))
    chat = server.openai().chat.completions
    with raises(openai.LengthFinishReasonError):
        chat.parse(**gpt(), response_format=Person)
    reply = chat.parse(**gpt("Who lives at number 12?"), response_format=Person)
    assert reply.choices[0].message.parsed is None
    return server.requests


@records(recovered(bad("wrong_type", "age")))
def test_json_schema_own_loop_with_feedback():
    """The program validates by itself, and asks again with the bad answer and the error."""
    server = Provider(Reply(WORDY_AGE), Reply(GOOD))
    client, request = server.openai(), gpt()
    for _ in range(3):
        reply = client.chat.completions.create(**request, response_format=SHAPE)
        text = reply.choices[0].message.content
        try:
            person = Person.model_validate_json(text)
            break
        except ValidationError as error:
            request["messages"] += [
                {"role": "assistant", "content": text},
                {"role": "user", "content": f"Fix this: {error}"},
            ]
    assert person == ADA
    return server.requests


@records(failed(bad("truncated")))
def test_json_object_streamed_and_cut_off():
    """JSON mode has no schema. The stream raises nothing, and the program's json.loads does."""
    server = Provider(Reply(CUT_OFF, cut_off=True))
    stream = server.openai().chat.completions.create(
        **gpt(), response_format={"type": "json_object"}, stream=True
    )
    text = "".join(chunk.choices[0].delta.content or "" for chunk in stream)
    with raises(json.JSONDecodeError):
        json.loads(text)
    return server.requests


@records(failed(bad("missing_field", "age")), other_requests=1)
def test_optional_tool():
    """Prose is a fair answer where the tool is optional. Arguments that lack a key are not."""
    server = Provider(Reply(PROSE), Reply(tool_arguments=NO_AGE))
    chat = server.openai().chat.completions
    assert not chat.create(**gpt("Hello"), tools=TOOLS).choices[0].message.tool_calls
    [call] = chat.create(**gpt(), tools=TOOLS).choices[0].message.tool_calls
    with raises(ValidationError):
        Person.model_validate_json(call.function.arguments)
    return server.requests


@records(recovered(bad("invalid_value", "age")))
def test_responses_parse_async_asked_again():
    """The very same request is sent again after a ValidationError."""
    server = Provider(Reply(NEGATIVE_AGE), Reply(GOOD))

    async def main():
        responses = server.openai(asynchronous=True).responses
        for _ in range(2):
            try:
                return await responses.parse(model="gpt-4o-mini", input=TEXT, text_format=Person)
            except ValidationError:
                continue
        return None

    assert asyncio.run(main()).output_parsed == ADA
    return server.requests


@records(failed(bad("invalid_value", "name")))
def test_stream_manager_validator():
    """completions.stream validates while it is read, long after the request has returned."""
    server = Provider(Reply(GOOD))
    chat = server.openai().chat.completions
    with raises(ValidationError), chat.stream(**gpt(), response_format=ShoutedPerson) as stream:
        stream.get_final_completion()
    return server.requests


@records(failed(bad("no_output")))
def test_an_empty_answer_that_a_streams_helper_rejects_is_the_models():
    server = Provider(Reply(""))
    helper = server.openai().responses.stream(model="m", input=TEXT, text_format=Person)
    with raises(ValidationError), helper as stream:
        list(stream)
    return server.requests


@pytest.mark.parametrize("size", [None, 7, 100_000])
@records(first_try(), failed(bad("invalid_value", "name")), failed(bad("missing_field", "age")))
def test_streams_however_their_bytes_arrive(size):
    server = Provider(Reply(GOOD), Reply(GOOD), Reply(tool_arguments=NO_AGE), size=size)
    client = server.openai()
    with client.responses.stream(model="m", input=TEXT, text_format=Person) as stream:
        assert stream.get_final_response().output_parsed == ADA
    shouted = client.responses.stream(model="m", input="Bob", text_format=ShoutedPerson)
    with shouted as stream, raises(ValidationError):  # caught within the stream's block
        list(stream)
    list(client.chat.completions.create(**gpt(), tools=TOOLS, stream=True))
    return server.requests


@records(first_try(), other_requests=4)
def test_a_stream_that_is_left_before_its_end_is_no_call():
    server = Provider(*[Reply(GOOD)] * 5)
    chat = server.openai().chat.completions
    chat.create(**gpt(), response_format=SHAPE, stream=True).close()
    with chat.stream(**gpt(), response_format=Person) as stream:
        next(stream)
    next(chat.create(**gpt(), response_format=SHAPE, stream=True))
    gc.collect()

    async def main():
        chat = server.openai(asynchronous=True).chat.completions
        async for _ in await chat.create(**gpt(), response_format=SHAPE, stream=True):
            break
        kept = await chat.create(**gpt(), response_format=SHAPE, stream=True)
        async for chunk in kept:
            if chunk.choices[0].finish_reason:
                return kept
        return None

    assert asyncio.run(main())
    return server.requests


@pytest.mark.parametrize("breaks", ["connection", "event"])
@records(recovered(bad("provider"), bad("provider")))
def test_a_stream_that_breaks_is_the_providers_failure(breaks):
    server = Provider(Reply(GOOD, breaks=breaks), Reply(GOOD, breaks=breaks), Reply(GOOD))
    chat = server.openai().chat.completions
    with raises(Exception, match=r"scripted|timed out"):
        list(chat.create(**gpt(), response_format=SHAPE, stream=True))
    with raises(Exception, match=r"scripted|timed out"):
        list(chat.create(**gpt(), response_format=SHAPE, stream=True))
    list(chat.create(**gpt(), response_format=SHAPE, stream=True))
    return server.requests


@records(
    failed(bad("invalid_value", "name")),
    failed(bad("missing_field", "age")),
    failed(bad("wrong_type", "age")),
    first_try(),
)
def test_raw_responses():
    """Parsed twice, never parsed, read as text, and streamed."""
    server = Provider(Reply(GOOD), Reply(NO_AGE), Reply(WORDY_AGE), Reply(GOOD))
    chat = server.openai().chat.completions
    raw = chat.with_raw_response.parse(**gpt("a"), response_format=ShoutedPerson)
    for _ in range(2):
        with raises(ValidationError):
            raw.parse()
    chat.with_raw_response.parse(**gpt("b"), response_format=Person)
    with chat.with_streaming_response.create(**gpt("c"), response_format=SHAPE) as response:
        assert "thirty" in response.text()
    list(chat.with_raw_response.create(**gpt("d"), response_format=SHAPE, stream=True).parse())
    return server.requests


@records(recovered(bad("provider")), failed(bad("provider")), other_requests=1)
def test_provider_errors_count_where_structure_was_asked_for():
    server = Provider(Reply(status=429), Reply(status=500), Reply(GOOD), Reply(status=401))
    chat = server.openai().chat.completions
    with raises(openai.RateLimitError):
        chat.parse(**gpt(), response_format=Person)
    with raises(openai.InternalServerError):
        chat.create(**gpt("Hello"))
    chat.parse(**gpt(), response_format=Person)
    with raises(openai.AuthenticationError):
        chat.parse(**gpt(), response_format=Person)
    return server.requests


@records(first_try(), recovered(bad("wrong_type", "age")), other_requests=1)
def test_a_tool_loop():
    """Each turn of arguments is a call, and the turn that corrects one is its next attempt."""
    turns = [Reply(tool_arguments=text) for text in (GOOD, WORDY_AGE, GOOD)]
    server = Provider(*turns, Reply("Saved."))
    chat, request = server.openai().chat.completions, gpt()
    while (message := chat.create(**request, tools=TOOLS).choices[0].message).tool_calls:
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "noted"}
        request["messages"] += [message, result]
    return server.requests


@records(failed(bad("no_output")), failed(bad("no_output")), failed(bad("invalid_value", "name")))
def test_tools_that_are_skipped_unknown_or_validated():
    server = Provider(
        Reply(PROSE), Reply(tool_arguments=GOOD, tool="other"), Reply(tool_arguments=GOOD)
    )
    chat = server.openai().chat.completions
    chat.create(**gpt("a"), tools=TOOLS, tool_choice="required")
    chat.create(**gpt("b"), tools=TOOLS)
    with raises(ValidationError):
        chat.parse(**gpt("c"), tools=[openai.pydantic_function_tool(ShoutedPerson)])
    return server.requests


@pytest.mark.parametrize("feedback", ["message", "prompt"])
@records(recovered(bad("invalid_value", "name")))
def test_a_validator_of_the_programs_own_is_seen_in_its_feedback(feedback):
    server = Provider(Reply(GOOD), Reply(SHOUTED))
    chat, request = server.openai().chat.completions, gpt()
    text = chat.create(**request, response_format=SHAPE).choices[0].message.content
    error = outcome_of(ShoutedPerson.model_validate_json, text)
    request["messages"] += [{"role": "user", "content": f"Fix this: {error}\nThank you."}]
    chat.create(
        **request if feedback == "message" else gpt(f"{TEXT} {error}"), response_format=SHAPE
    )
    return server.requests


@records(recovered(bad("missing_field", "age")))
def test_a_retry_in_a_conversation_that_the_server_keeps():
    server = Provider(Reply(NO_AGE), Reply(GOOD))
    responses = server.openai().responses
    text = {"format": {"type": "json_schema", "name": "Person", "schema": SCHEMA}}
    first = responses.create(model="m", input=TEXT, text=text)
    responses.create(model="m", input="And the age?", text=text, previous_response_id=first.id)
    return server.requests


@records(failed(bad("missing_field", "age")), first_try(), first_try(), first_try())
def test_what_is_no_retry():
    """Another input that begins alike, the same request after a success, and a conversation."""
    server = Provider(Reply(NO_AGE), Reply(GOOD), Reply(GOOD), Reply(GOOD))
    chat, longer = server.openai().chat.completions, gpt("item 12")
    longer["messages"] += gpt("And her sister?")["messages"]
    for request in (gpt("item 1"), gpt("item 12"), gpt("item 12"), longer):
        chat.create(**request, response_format=SHAPE)
    return server.requests


@records(*[recovered(bad("missing_field", "age"))] * 8)
def test_threads_and_tasks_each_have_their_own_loop():
    words = [f"word-{letter}" for letter in "abcdefgh"]
    server = Provider(scripts={word: [Reply(NO_AGE), Reply(GOOD)] for word in words})
    chat, in_tasks = server.openai().chat.completions, server.openai(True).chat.completions

    def ask(word):
        for _ in range(2):
            with suppress(ValidationError):
                chat.parse(**gpt(word), response_format=Person)

    async def ask_async(word):
        for _ in range(2):
            await in_tasks.create(**gpt(word), response_format=SHAPE)
            await asyncio.sleep(0)

    async def main():
        await asyncio.gather(*map(ask_async, words[4:]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, words[:4]))
    asyncio.run(main())
    return server.requests


@records(failed(bad("missing_field", "age")), first_try(), ordered=False)
def test_a_validator_that_asks_a_model():
    server = Provider(Reply(GOOD), Reply(NO_AGE))
    chat = server.openai().chat.completions

    class Checked(Person):
        def model_post_init(self, _):
            chat.create(**gpt("Who?"), response_format=SHAPE)

    chat.parse(**gpt(), response_format=Checked)
    return server.requests


@records(failed(bad("provider")), failed(bad("missing_field", "age")))
def test_an_error_sent_as_a_success_and_an_output_that_the_server_rejects():
    rejected = {"code": "json_validate_failed", "message": "No.", "failed_generation": NO_AGE}
    server = Provider(
        Reply(body={"error": {"code": 429, "message": "Slow down."}}),
        Reply(body={"error": rejected}, status=400),
    )
    chat = server.openai().chat.completions
    assert chat.create(**gpt("Bob"), response_format=SHAPE).choices is None
    with raises(openai.BadRequestError):
        chat.create(**gpt(), response_format=SHAPE)
    return server.requests


def test_the_facts_of_an_attempt(recorded):
    server = Provider(Reply(WORDY_AGE), Reply(GOOD), Reply(GOOD))
    azure = openai.AzureOpenAI(
        api_key="x",
        api_version="2024-10-21",
        azure_endpoint="http://127.0.0.1",
        http_client=server.http_client("openai"),
    )
    once = gpt() | {"messages": iter(gpt()["messages"]), "temperature": 0.5}
    with raises(ValidationError):
        azure.chat.completions.parse(**once, response_format=Person)
    azure.chat.completions.parse(**gpt(), response_format=Person)
    usage = {"stream": True, "stream_options": {"include_usage": True}}
    list(server.openai().chat.completions.create(**gpt(), response_format=SHAPE, **usage))
    retried, streamed = recorded()
    assert server.seen[0]["messages"] == gpt()["messages"]
    assert (retried.chain, retried.input_hash) == ("Person", parsewatch.hash_input(TEXT))
    assert [
        (each.model, each.provider, each.input_tokens, each.output_tokens, each.mechanism)
        for each in (*retried.attempts, *streamed.attempts)
    ] == [
        ("gpt-4o-mini", "azure", 101, 11, None),
        ("gpt-4o-mini", "azure", 102, 12, "loop"),
        ("gpt-4o-mini", "openai", 103, 13, None),
    ]
    first = retried.attempts[0]
    assert (first.temperature, first.finish_reason) == (0.5, "stop") and first.latency_ms > 0


def _user(*texts):
    return [{"role": "user", "content": text} for text in texts]


ASKED = "Who is Ada Lovelace?"
CACHED = [{"type": "text", "text": ASKED, "cache_control": {"type": "ephemeral"}}]


@pytest.mark.parametrize(
    "turns",
    [
        [_user(ASKED), _user(ASKED, "Give her age."), _user(ASKED, "Give a number.")],
        [_user(ASKED), _user(ASKED, "Give her age."), _user(ASKED)],
        [_user(ASKED + "\nGive every field." * turn) for turn in range(3)],
        [_user("Extract." + " Miss no field." * turn, ASKED) for turn in range(3)],
        [_user(CACHED), _user(ASKED, "Give her age."), _user(ASKED, "Give her age.", "Please.")],
    ],
    ids=["feedback replaced", "afresh", "prompt grows", "system prompt grows", "cache mark moves"],
)
@records(recovered(bad("missing_field", "age"), bad("missing_field", "age")))
def test_loops_that_rewrite_their_messages(turns):
    server = Provider(Reply(NO_AGE), Reply(NO_AGE), Reply(GOOD))
    chat = server.openai().chat.completions
    for messages in turns:
        chat.create(model="m", messages=messages, response_format=SHAPE)
    return server.requests


@records(recovered(bad("missing_field", "age"), bad("missing_field", "age")))
def test_a_schema_is_the_same_in_another_form():
    server = Provider(Reply(NO_AGE), Reply(NO_AGE), Reply(GOOD))
    chat = server.openai().chat.completions
    for _ in range(2):
        with raises(ValidationError):
            chat.parse(**gpt(), response_format=type("Person", (Person,), {}))
    chat.create(**gpt(), response_format=SHAPE)
    return server.requests


@records(recovered(bad("missing_field", "age")))
def test_a_loop_with_a_timeout_on_each_turn():
    server = Provider(Reply(NO_AGE), Reply(GOOD))

    async def main():
        chat = server.openai(asynchronous=True).chat.completions
        for _ in range(2):
            await asyncio.wait_for(chat.create(**gpt(), response_format=SHAPE), 60)

    asyncio.run(main())
    return server.requests


@records(*[failed(bad("missing_field", "age"))] * 2, recovered(bad("missing_field", "age")))
def test_prompts_and_conversations_that_the_server_keeps():
    server = Provider(*[Reply(NO_AGE)] * 3, Reply(GOOD))
    responses = server.openai().responses
    text = {"format": {"type": "json_schema", "name": "Person", "schema": SCHEMA}}
    for name in ("Bob", "Ada"):
        prompt = {"id": "pmpt_1", "variables": {"name": name}}
        responses.create(model="m", input="Go.", prompt=prompt, text=text)
    for said in (TEXT, "And the age?"):
        responses.create(model="m", input=said, text=text, conversation="conv_1")
    return server.requests


@records(*[failed(bad("missing_field", "age"))] * 2)
def test_a_compatible_servers_objects_in_place_of_text():
    call = {"id": "1", "function": {"name": "save_person", "arguments": {"name": "Ada"}}}
    delta = {"content": [{"type": "text", "text": NO_AGE}]}
    chunk = json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]})
    server = Provider(
        Reply(body={"choices": [{"message": {"tool_calls": [call]}}]}),
        Reply(body=f"data: {chunk}\n\n"),
    )
    chat = server.openai().chat.completions
    chat.create(**gpt("Bob"), tools=TOOLS)
    list(chat.create(**gpt(), response_format=SHAPE, stream=True))
    return server.requests
