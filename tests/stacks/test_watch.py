"""What `watch` and `context` promise, whatever the source."""

import asyncio
import gc
import inspect
import json
import os
import pickle
import weakref
from contextvars import Context, ContextVar
from unittest.mock import Mock, patch

import openai
import pytest
from langchain_core.output_parsers import PydanticOutputParser
from pydantic import BaseModel, ValidationError, field_validator
from pydantic_ai import Agent, ModelRetry

import parsewatch
from parsewatch.collector.context import current_context
from parsewatch.collector.sources import sdks
from parsewatch.collector.sources.claims import Claim
from parsewatch.collector.sources.exchanges import joining
from tests.stacks.people import GOOD, NO_AGE, PROSE, SHAPE, TEXT, Person, claude, gpt
from tests.stacks.provider import Provider, Reply
from tests.support import eventually, python, stored_calls
from tests.user import outcome_of

IMPORTED_LATER = """
import sys
import parsewatch

watcher = parsewatch.watch()
watcher.raise_error = True
assert not {"langchain_core", "openai", "anthropic", "instructor", "pydantic_ai"} & {*sys.modules}

from tests.stacks.people import GOOD, Person, gpt
from tests.stacks.provider import Provider, Reply

Provider(Reply(GOOD)).openai().chat.completions.parse(**gpt(), response_format=Person)
assert "langchain_core" not in sys.modules
assert isinstance(watcher, parsewatch.ParseWatch)

from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import PydanticOutputParser

model = FakeListChatModel(responses=[GOOD], callbacks=[watcher])
(model | PydanticOutputParser(pydantic_object=Person)).invoke("Who?")
"""


def test_it_imports_no_library_and_becomes_a_handler_with_langchain():
    python(IMPORTED_LATER)
    assert [call.outcome for call in stored_calls()] == ["first_try"] * 2


def test_unwatch_undoes_it_and_delivers_what_was_waiting():
    def seams():
        base = openai._base_client.SyncAPIClient
        return [vars(base)["request"], vars(base)["_process_response"], vars(Agent)["iter"]]

    before, chat = seams(), Provider(Reply(NO_AGE), Reply(GOOD)).openai().chat.completions
    parsewatch.watch(app="first")
    watcher = parsewatch.watch(app="second")
    chat.create(**gpt(), response_format=SHAPE)
    parsewatch.unwatch()
    chat.create(**gpt(), response_format=SHAPE)
    assert all(now is then for now, then in zip(seams(), before, strict=True))
    assert watcher.recorder.flush(60)
    assert [(call.app, call.outcome) for call in stored_calls()] == [("second", "failed")]


def test_sources_are_chosen(user):
    server, parse = Provider(Reply(GOOD), Reply(GOOD)), vars(PydanticOutputParser)["parse_result"]
    user.handler = parsewatch.watch(sources=["langchain", "anthropic"])
    assert vars(PydanticOutputParser)["parse_result"] is parse
    server.openai().chat.completions.parse(**gpt(), response_format=Person)
    server.anthropic().messages.parse(**claude(), output_format=Person)
    with pytest.raises(ValueError, match="'gemini' is no source"):
        parsewatch.watch(sources=["gemini"])
    assert user.handler.flush(60)
    assert [call.attempts[0].provider for call in stored_calls()] == ["anthropic"]


def test_doctor_says_why_a_source_is_off(user, monkeypatch):
    base = openai._base_client.SyncAPIClient
    request = vars(base)["request"]
    monkeypatch.delattr(openai._base_client.AsyncAPIClient, "_process_response")
    user.handler = parsewatch.watch(app="shop")
    assert vars(base)["request"] is request
    doctor = user.cli("doctor", "--json")
    why = f"openai {openai.__version__}: AsyncAPIClient has no _process_response"
    assert any("`shop`" in line and why in line for line in json.loads(doctor.stdout)["problems"])


def test_chat_is_counted_for_coverage_with_its_line(user):
    user.handler = parsewatch.watch()
    chat = Provider(Reply(PROSE), Reply(PROSE), *[Reply(GOOD)] * 10).openai().chat.completions
    list(chat.create(**gpt(), stream=True))
    Agent(Provider(Reply(PROSE)).pydantic_ai()).run_sync(TEXT)
    for _ in range(11):
        chat.create(**gpt())
    state = json.loads(user.cli("doctor", "--json").stdout)
    assert [(app["chat"], app["unjudged"]) for app in state["coverage"]] == [(3, 10)]
    assert any("test_watch.py:" in line for line in state["problems"])


def test_context_names_the_calls_of_every_source(user):
    user.handler = parsewatch.watch()
    server = Provider(*[Reply(GOOD)] * 4, Reply(tool_arguments=GOOD))
    extract = server.langchain().with_structured_output(Person).with_config(run_name="own")
    record = {"attempts": [{"output": GOOD}]}

    async def ask(name):
        async with parsewatch.context(chain=name, tenant=7):
            await asyncio.sleep(0)
            assert current_context().labels == {"request_id": "r-81", "tenant": "7"}
            await extract.ainvoke(TEXT)

    async def main():
        await asyncio.gather(ask("task"), ask("task too"))

    with parsewatch.context(chain="census", prompt_version=2, request_id="r-81"):
        stream = server.openai().chat.completions.create(
            **gpt(), response_format=SHAPE, stream=True
        )
        asyncio.run(main())
        extract.invoke(TEXT, {"metadata": {"parsewatch_chain": "stated"}})
        Agent(server.pydantic_ai(), output_type=Person, name="own").run_sync(TEXT)
        PydanticOutputParser(pydantic_object=Person).parse(GOOD)
        user.handler.record(record)
    list(stream)
    user.handler.record(record | {"chain": "outside"})
    assert user.handler.flush(60)
    assert sorted((call.chain, call.prompt_version) for call in stored_calls()) == [
        *[("census", "2")] * 4,
        *[("outside", None), ("stated", "2"), ("task", "2"), ("task too", "2")],
    ]


def test_no_input_is_stored(recorded, home):
    """The model echoes a system prompt, a message and a tool's result, as validators do."""
    secrets = ["Zebulon Quarrington of Wexcombe", "Philippa Thistlewood of Marlow", "Osric Vane-Ek"]
    system, message, result = (f"The patient {secret} was seen today." for secret in secrets)
    echo = json.dumps({"name": " and ".join([system, message, result]), "age": 36})

    class Picky(BaseModel):
        name: str

        @field_validator("name")
        @classmethod
        def known(cls, name):
            raise ValueError(f"nobody is called {name}")

    block = {"type": "tool_result", "tool_use_id": "1", "content": result}
    request = claude(message) | {"system": system}
    request["messages"] += [{"role": "user", "content": [block]}]
    with pytest.raises(ValidationError):
        Provider(Reply(echo)).anthropic().messages.parse(**request, output_format=Picky)
    server = Provider(Reply(tool_arguments="{}", tool="look_up"), *[Reply(tool_arguments=echo)] * 2)
    agent = Agent(server.pydantic_ai(), output_type=Person, instructions=system)
    agent.tool_plain(name="look_up")(lambda: {"note": result})

    @agent.output_validator
    def known(person: Person):
        raise ModelRetry(f"nobody is called {person.name}")

    assert isinstance(outcome_of(agent.run_sync, message), Exception)
    assert [call.outcome for call in recorded()] == ["failed", "first_try", "failed"]
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"nobody is called" in stored
    assert not [
        word for word in " ".join(secrets).split() if len(word) > 4 and word.encode() in stored
    ]


def test_a_fault_of_ours_is_counted_and_the_host_gets_what_it_would_have(monkeypatch):
    def ask():
        chat = Provider(Reply(GOOD), Reply(NO_AGE), Reply(GOOD)).openai().chat.completions
        answer = chat.parse(**gpt(), response_format=Person)
        error = outcome_of(lambda: chat.parse(**gpt(), response_format=Person))
        stream = chat.create(**gpt(), response_format=SHAPE, stream=True)
        chunks = list(stream)
        pickle.dumps(stream.response)
        return answer, type(error), str(error), error.__context__, type(stream), chunks

    unwatched, watcher = ask(), parsewatch.watch()
    try:
        assert ask() == unwatched and watcher.flush(60)
        monkeypatch.setattr(sdks, "read_request", None)
        assert ask() == unwatched and not watcher.flush(60)
    finally:
        parsewatch.unwatch()


def test_a_call_waits_for_a_retry_only_so_long_and_only_so_many(user, monkeypatch):
    user.handler = parsewatch.watch(idle_seconds=0.01)
    Provider(Reply(NO_AGE)).openai().chat.completions.create(**gpt(), response_format=SHAPE)
    eventually(lambda: user.handler.recorder.flush(60) and stored_calls())
    user.handler = parsewatch.watch()
    monkeypatch.setattr(joining, "MOST_OPEN_CALLS", 2)
    chat = Provider(*[Reply(NO_AGE)] * 5).openai(asynchronous=True).chat.completions

    async def main():
        tasks = [asyncio.create_task(chat.create(**gpt(), response_format=SHAPE)) for _ in range(5)]
        await asyncio.wait(tasks)
        eventually(lambda: user.handler.recorder.flush(60) and len(stored_calls()) > 1)
        assert len(stored_calls()) == 1 + 3

    asyncio.run(main())


def test_a_flush_does_not_part_a_call_from_its_retry_under_way(recorded):
    chat = Provider(Reply(NO_AGE), Reply(GOOD)).openai().chat.completions
    chat.create(**gpt(), response_format=SHAPE)
    retry = chat.create(**gpt(), response_format=SHAPE, stream=True)
    assert recorded() == []
    list(retry)
    assert [call.outcome for call in recorded()] == ["recovered"]


def test_nothing_of_a_dropped_stream_is_kept(recorded):
    chat = Provider(Reply(GOOD)).openai().chat.completions
    stream = chat.create(**gpt(), response_format=SHAPE, stream=True)
    next(stream)
    response = weakref.ref(stream.response)
    del stream
    gc.collect()
    assert response() is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_waiting_call_is_saved_at_exit_and_not_by_a_forked_child_too():
    python("""
        import os, sys, parsewatch
        from tests.stacks.people import NO_AGE, SHAPE, gpt
        from tests.stacks.provider import Provider, Reply
        parsewatch.watch()
        Provider(Reply(NO_AGE)).openai().chat.completions.create(**gpt(), response_format=SHAPE)
        if os.fork():
            os.wait()
    """)
    assert [call.outcome for call in stored_calls()] == ["failed"]


def test_a_half_read_stream_does_not_hang_the_exit():
    python("""
import atexit, operator, threading, time
import parsewatch
from tests.stacks.people import GOOD, SHAPE, gpt
from tests.stacks.provider import Provider, Reply

lock = parsewatch.watch().recorder.lock
chat = Provider(Reply(GOOD)).openai().chat.completions
stream = chat.create(**gpt(), response_format=SHAPE, stream=True)
next(stream)
stream.response.close = int  # Python 3.13.0 crashes in httpx's, with or without parsewatch

# The thread takes the lock after the last exit hook, as the collector's own may.
is_late = threading.Event()
steps = map(operator.call, [is_late.wait, lock.acquire])
threading.Thread(target=list, args=[steps], daemon=True).start()

class Last:
    def __del__(self):
        is_late.set()
        time.sleep(0.2)

atexit.register(id, Last())
""")


@pytest.mark.parametrize("chunks_read", [0, 1])
def test_a_flush_delivers_a_call_whose_next_request_was_abandoned(chunks_read, recorded):
    chat = Provider(Reply(NO_AGE), Reply(GOOD)).openai().chat.completions
    chat.create(**gpt(), response_format=SHAPE)
    with chat.create(**gpt(), response_format=SHAPE, stream=True) as stream:
        for _ in range(chunks_read):
            next(stream)
    assert [call.outcome for call in recorded()] == ["failed"]


def test_input_beside_the_messages_is_not_stored(recorded):
    secret = "The patient Zebulon Quarrington was seen today."
    client = Provider(*[Reply(json.dumps({"name": secret}))] * 3).openai()
    prompt = {"id": "pmpt_1", "variables": {"note": secret}}
    outcome_of(lambda: client.responses.parse(model="m", prompt=prompt, text_format=Person))
    for beside in {"prediction": {"content": secret}}, {"documents": [{"text": secret}]}:
        client.chat.completions.create(**gpt(*beside), response_format=SHAPE, extra_body=beside)
    calls = recorded()
    assert [call.attempts[0].output for call in calls] == ['{"name": "[input]"}'] * 3
    assert calls[0].input_hash == parsewatch.hash_input(secret)


def test_a_patched_method_can_be_pickled(recorded):
    request = pickle.loads(pickle.dumps(openai.OpenAI.request))
    assert request.__wrapped__ is openai.OpenAI.request.__wrapped__


def test_a_patched_coroutine_function_is_still_one(recorded):
    assert inspect.iscoroutinefunction(openai.AsyncOpenAI.request.__wrapped__)
    assert inspect.iscoroutinefunction(openai.AsyncOpenAI.request)
    assert not inspect.iscoroutinefunction(openai.OpenAI.request)


class Fake:
    def request(self, cast_to, options, **_):
        return options.url


@pytest.mark.parametrize(
    "fake", [Fake().request, Mock(wraps=Fake().request), staticmethod(Fake().request)]
)
def test_a_fake_in_place_of_a_method_gets_no_self(fake, user, monkeypatch):
    monkeypatch.setattr(openai._base_client.SyncAPIClient, "request", fake)
    user.handler = parsewatch.watch()
    assert Provider().openai().chat.completions.create(**gpt()) == "/chat/completions"
    assert user.handler.flush(60)


def test_a_claim_does_not_keep_its_context_for_the_garbage_collector():
    """Pydantic AI sets a run's context variables again as the run ends."""

    def run():
        with Claim() as claim:
            copied.set(claim)
        return weakref.ref(claim)

    copied = ContextVar("copied")
    claim = Context().run(run)
    assert claim() is None


@pytest.mark.parametrize("is_a_fake", [False, True])
def test_watching_again_puts_back_a_wrapper_that_a_patch_took_with_it(user, is_a_fake):
    client = openai._base_client.SyncAPIClient
    with patch.object(client, "request", Mock() if is_a_fake else client.request):
        parsewatch.watch()
    user.handler = parsewatch.watch()
    Provider(Reply(GOOD)).openai().chat.completions.parse(**gpt(), response_format=Person)
    assert parsewatch.watch() is user.handler
    assert user.handler.flush(60)
    assert len(stored_calls()) == 1
