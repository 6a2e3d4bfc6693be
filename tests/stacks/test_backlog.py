"""Requests are read some time after they were made, and that must change nothing."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

import parsewatch
from parsewatch.collector.recorder import Recorder
from tests.stacks.memory import check_a_rejection_keeps_no_frames, read_by_callers
from tests.stacks.people import GOOD, NO_AGE, SHAPE, TEXT, Person, gpt
from tests.stacks.provider import Provider, Reply
from tests.support import python, stored_calls


@pytest.fixture(autouse=True)
def nothing_is_read_before_a_flush(monkeypatch):
    monkeypatch.setattr(Recorder, "tend", lambda *_: None)


def test_what_the_program_changes_or_drops_afterwards(recorded):
    client = Provider(Reply(tool_arguments=GOOD)).openai()
    request, tools = gpt(), [openai.pydantic_function_tool(Person)]
    answer = client.chat.completions.parse(**request, tools=tools)
    request["messages"][0]["content"] = answer.choices[0].message.tool_calls = None
    client.base_url, dropped = "http://127.0.0.1:11434", weakref.ref(client)
    tools.clear()
    del client
    gc.collect()
    assert dropped() is None
    [call] = recorded()
    assert (call.outcome, call.input_hash) == ("first_try", parsewatch.hash_input(TEXT))
    assert call.attempts[0].provider == "openai"


def test_latency_is_that_of_the_request(user):
    now = [1_700_000_000.0]
    user.handler = parsewatch.watch(clock=lambda: now[0])
    chat = Provider(Reply(GOOD)).openai().chat.completions
    stream = chat.create(**gpt(), response_format=SHAPE, stream=True)
    now[0] += 2
    list(stream)
    now[0] += 60
    assert user.handler.flush(60)
    assert [call.attempts[0].latency_ms for call in stored_calls()] == [2000]


def test_a_request_during_a_stream_is_no_retry_of_it(recorded):
    chat = Provider(Reply(NO_AGE), Reply(GOOD)).openai().chat.completions
    stream = chat.create(**gpt(), response_format=SHAPE, stream=True)
    next(stream)
    second = chat.create(**gpt(), response_format=SHAPE, stream=True)
    list(stream)
    list(second)
    assert sorted(call.outcome for call in recorded()) == ["failed", "first_try"]


def test_callers_do_the_work_that_does_not_fit():
    chat = Provider(*[Reply(GOOD)] * 5).openai().chat.completions
    assert read_by_callers(lambda text: chat.parse(**gpt(text), response_format=Person)) == 4


def test_an_error_takes_room_too():
    chat = Provider(*[Reply(status=429)] * 5).openai().chat.completions
    assert read_by_callers(lambda text: chat.parse(**gpt(text[0]), response_format=Person)) == 4


def test_a_rejection_keeps_none_of_the_callers_variables():
    chat = Provider(Reply(NO_AGE)).openai().chat.completions
    check_a_rejection_keeps_no_frames(lambda: chat.parse(**gpt(), response_format=Person))


def test_a_caller_does_not_wait_for_the_collectors_work(user):
    user.handler = parsewatch.watch()
    chat = Provider(Reply(GOOD)).openai().chat.completions
    with ThreadPoolExecutor(1) as pool, Recorder.lock:
        pool.submit(chat.parse, **gpt(), response_format=Person).result(60)
    assert user.handler.flush(60) and len(stored_calls()) == 1


def test_a_request_after_the_collectors_own_exit_hook_is_saved():
    python("""
        import atexit
        atexit.register(lambda: chat.parse(**gpt(), response_format=Person))
        import parsewatch
        from tests.stacks.people import GOOD, Person, gpt
        from tests.stacks.provider import Provider, Reply
        parsewatch.watch()
        chat = Provider(Reply(GOOD), Reply(GOOD)).openai().chat.completions
        chat.parse(**gpt(), response_format=Person)
    """)
    assert parsewatch.ParseWatch().flush(60)
    assert [call.outcome for call in stored_calls()] == ["first_try"] * 2


def test_a_body_that_cannot_be_read_costs_no_other_call(user):
    user.handler = parsewatch.watch()
    chat = Provider(Reply(NO_AGE), Reply(body={"choices": [None]})).openai().chat.completions
    for _ in range(2):
        chat.create(**gpt(), response_format=SHAPE)
    assert not user.handler.flush(60)
    assert [[each.output for each in call.attempts] for call in stored_calls()] == [[NO_AGE]]
