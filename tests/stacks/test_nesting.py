"""LangChain beside the SDKs, in one program, each with the calls that it must record."""

import asyncio

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.runnables import RunnableLambda
from pydantic import ValidationError
from pytest import raises

from tests.scenarios.truth import bad, failed, first_try, recovered
from tests.stacks.checking import records
from tests.stacks.people import (
    ADA,
    GOOD,
    NEGATIVE_AGE,
    NO_AGE,
    TEXT,
    Person,
    gpt,
)
from tests.stacks.provider import Provider, Reply


@records(
    recovered(bad("invalid_value", "age")),
    failed(bad("missing_field", "age")),
    ordered=False,
)
def test_langchain_and_sdk_in_one_chain():
    """LangChain's requests are counted once. A step that uses the SDK itself is a second call."""
    server = Provider(Reply(NEGATIVE_AGE), Reply(GOOD), Reply(NO_AGE))
    extract = server.langchain().with_structured_output(Person)

    def look_up(person):
        chat = server.openai().chat.completions
        with raises(ValidationError):
            chat.parse(**gpt(f"Who is {person.name}'s mother?"), response_format=Person)
        return person

    chain = extract.with_retry(wait_exponential_jitter=False) | RunnableLambda(look_up)
    assert chain.invoke(TEXT) == ADA
    return server.requests


@records(*[first_try()] * 6)
def test_each_way_of_running_a_model_counts_once():
    server = Provider(*[Reply(GOOD)] * 6)
    extract = server.langchain().with_structured_output(Person)

    async def main():
        await extract.abatch([TEXT, TEXT])
        [_ async for _ in extract.astream(TEXT)]
        await server.openai(True).chat.completions.parse(**gpt(), response_format=Person)

    asyncio.run(main())
    list(extract.stream(TEXT))
    server.openai().chat.completions.parse(**gpt(), response_format=Person)
    return server.requests


@records(first_try())
def test_the_reader_of_a_models_stream_may_use_the_sdk():
    server = Provider(Reply(GOOD))
    for _ in GenericFakeChatModel(messages=iter(["Hello"])).stream("Hi"):
        server.openai().chat.completions.parse(**gpt(), response_format=Person)
    return server.requests
