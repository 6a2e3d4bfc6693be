"""Async, batch, streaming and caching, and programs that must not be read as retries."""

import asyncio

from langchain_core.caches import InMemoryCache
from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.runnables import RunnableLambda
from pytest import raises

from tests.scenarios.classic import output_parsers
from tests.scenarios.models import (
    ADA,
    GOOD,
    INPUT,
    NO_AGE,
    PROMPT,
    PROSE,
    WORDY_AGE,
    ScriptedModel,
    person_parser,
)
from tests.scenarios.truth import bad, failed, first_try, recovered, scenario

_BATCH_REPLIES = [[GOOD], [PROSE, GOOD], [NO_AGE, WORDY_AGE], [WORDY_AGE, GOOD]] * 5
_BATCH_INPUTS = [{"text": f"<item {number}>"} for number in range(20)]
_BATCH_CALLS = [
    first_try(),
    recovered(bad("syntax")),
    failed(bad("missing_field", "age"), bad("wrong_type", "age")),
    recovered(bad("wrong_type", "age")),
] * 5


def _batch_chain():
    keys = [item["text"] for item in _BATCH_INPUTS]
    model = ScriptedModel(script=dict(zip(keys, _BATCH_REPLIES, strict=True)))
    chain = PROMPT | model | person_parser()
    return model, chain.with_retry(stop_after_attempt=2, wait_exponential_jitter=False)


@scenario(*_BATCH_CALLS, ordered=False)
def batch_of_20_mixed(handlers):
    """Twenty concurrent calls under with_retry.

    The returned list is not checked: with_retry().batch can hand a failed item the result of
    another item, and then ends the failed item's root run as a success.
    """
    model, chain = _batch_chain()
    chain.batch(_BATCH_INPUTS, {"callbacks": handlers}, return_exceptions=True)
    return model.requests


@scenario(*_BATCH_CALLS, ordered=False)
def async_map_of_20_mixed(handlers):
    """The same twenty calls, concurrent on one event loop and under one root run."""
    model, chain = _batch_chain()

    async def extract_all(items):
        return await asyncio.gather(*map(chain.ainvoke, items), return_exceptions=True)

    results = asyncio.run(
        RunnableLambda(extract_all).ainvoke(_BATCH_INPUTS, {"callbacks": handlers})
    )
    assert results.count(ADA) == 15
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def async_fixing_parser(handlers):
    """OutputFixingParser under ainvoke."""
    model = ScriptedModel(NO_AGE, GOOD)
    chain = PROMPT | model | output_parsers.OutputFixingParser.from_llm(model, person_parser())
    assert asyncio.run(chain.ainvoke(INPUT, {"callbacks": handlers})) == ADA
    return model.requests


@scenario(first_try())
def stream_ok(handlers):
    """Many partial parses of one response are one attempt."""
    model = ScriptedModel(GOOD)
    chunks = list((PROMPT | model | JsonOutputParser()).stream(INPUT, {"callbacks": handlers}))
    assert len(chunks) > 1 and chunks[-1] == ADA.model_dump()
    return model.requests


@scenario(failed(bad("missing_field", "age")))
def stream_swallows_failure(handlers):
    """A streaming parser yields nothing for an invalid answer, and does not raise."""
    model = ScriptedModel(NO_AGE)
    assert not list((PROMPT | model | person_parser()).stream(INPUT, {"callbacks": handlers}))
    return model.requests


@scenario(failed(bad("syntax")))
def astream_events_swallows_failure(handlers):
    """The same silence under astream_events."""
    model = ScriptedModel(PROSE)
    chain = PROMPT | model | person_parser()

    async def collect():
        events = chain.astream_events(INPUT, {"callbacks": handlers}, version="v2")
        return [event["event"] async for event in events]

    assert "on_parser_stream" not in asyncio.run(collect())
    return model.requests


@scenario(failed(*[bad("missing_field", "age")] * 3), cache_hits=2)
def cache_replays_bad_answer(handlers):
    """Each retry gets the same cached answer: three attempts, of which two make no request."""
    model = ScriptedModel(NO_AGE, GOOD, cache=InMemoryCache())
    chain = (PROMPT | model | person_parser()).with_retry(wait_exponential_jitter=False)
    with raises(OutputParserException):
        chain.invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(other_requests=2)
def plain_chat(handlers):
    """Text chat is no structured call, whether it succeeds or the provider fails."""
    model = ScriptedModel(PROSE, ConnectionError("reset"))
    chain = PROMPT | model | StrOutputParser()
    assert chain.invoke(INPUT, {"callbacks": handlers}) == PROSE
    with raises(ConnectionError):
        chain.invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), failed(bad("missing_field", "age")))
def two_calls_in_one_sequence(handlers):
    """Two model-and-parser pairs flattened into one sequence."""
    model = ScriptedModel(GOOD, NO_AGE)
    step = PROMPT | model | person_parser()
    with raises(OutputParserException):
        (step | (lambda person: {"text": person.name}) | step).invoke(
            INPUT, {"callbacks": handlers}
        )
    return model.requests


@scenario(failed(bad("syntax")), first_try())
def skipped_item_is_not_a_retry(handlers):
    """A loop skips a failed document and moves on to a different one."""
    model = ScriptedModel(PROSE, GOOD)
    inner = PROMPT | model | person_parser()

    def extract_all(texts):
        people = []
        for text in texts:
            try:
                people.append(inner.invoke({"text": text}))
            except OutputParserException:
                continue
        return people

    texts = ["Bob is 50.", "Ada is 36."]
    assert RunnableLambda(extract_all).invoke(texts, {"callbacks": handlers}) == [ADA]
    return model.requests


@scenario(first_try(), failed(bad("syntax")), ordered=False)
def batch_neighbour_is_not_a_failure(handlers):
    """One bad item makes batch raise, and the root run of the good item gets the error too."""
    model = ScriptedModel(script={"<good>": [GOOD], "<bad>": [PROSE]})
    with raises(OutputParserException):
        (PROMPT | model | person_parser()).batch(
            [{"text": "<good>"}, {"text": "<bad>"}], {"callbacks": handlers}
        )
    return model.requests


@scenario(first_try())
def later_bug_is_not_a_parse_failure(handlers):
    """The answer parses, and the next step raises."""
    model = ScriptedModel(GOOD)
    chain = PROMPT | model | person_parser() | (lambda person: int(person.name))
    with raises(ValueError):
        chain.invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(other_requests=1)
def cancellation_is_not_a_failure(handlers):
    """The caller cancels while the model is still answering."""

    async def cancel_midway():
        started = asyncio.Event()

        class SlowModel(ScriptedModel):
            async def _agenerate(self, messages, **kwargs):
                self._next_reply(messages)
                started.set()
                await asyncio.sleep(60)

        model = SlowModel(GOOD)
        chain = PROMPT | model | person_parser()
        task = asyncio.create_task(chain.ainvoke(INPUT, {"callbacks": handlers}))
        await started.wait()
        task.cancel()
        with raises(asyncio.CancelledError):
            await task
        return model.requests

    return asyncio.run(cancel_midway())


@scenario(first_try())
def abandoned_stream_is_not_a_failure(handlers):
    """The caller stops after the first chunk. LangChain still reads the whole, valid answer."""
    model = ScriptedModel(GOOD)
    stream = (PROMPT | model | JsonOutputParser()).stream(INPUT, {"callbacks": handlers})
    next(stream)
    stream.close()
    return model.requests
