"""`watch` hears of runs from the callback managers, and learns all that a handler does."""

import asyncio
import inspect
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from typing import TypedDict
from unittest.mock import patch

import pytest
from langchain_core.callbacks import (
    AsyncCallbackManager,
    BaseCallbackHandler,
    CallbackManager,
    manager,
)
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.prompts import ChatPromptTemplate
from langgraph.graph import START, StateGraph
from langgraph.types import TracePolicy
from pydantic import BaseModel, StrictInt, field_validator

import parsewatch
from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.claims import open_claim
from tests.scenarios.models import GOOD, INPUT, NO_AGE, PROMPT, ScriptedModel, person_parser
from tests.support import python


@pytest.fixture(autouse=True)
def unpatched(home):
    """An earlier test's patch may still be waiting for a stream that was let go."""
    parsewatch.watch()
    parsewatch.unwatch()


def methods():
    classes = [each for each in vars(manager).values() if isinstance(each, type)]
    return {(cls, name): value for cls in classes for name, value in vars(cls).items()}


def test_the_managers_keep_their_signatures_and_are_put_back():
    before = methods()
    parsewatch.watch()
    wrapped = {key: method for key, method in methods().items() if method is not before[key]}
    assert (AsyncCallbackManager, "on_chain_start") in wrapped
    for key, method in wrapped.items():
        assert inspect.signature(method) == inspect.signature(before[key])
        assert inspect.iscoroutinefunction(method) == inspect.iscoroutinefunction(before[key])
    assert not CallbackManager.configure().handlers
    parsewatch.unwatch()
    assert methods() == before


def test_a_patch_that_another_library_has_wrapped_goes_quiet(monkeypatch, submitted):
    original = CallbackManager.on_chain_start
    monkeypatch.setattr(CallbackManager, "on_chain_start", original)
    parsewatch.watch()
    ours = CallbackManager.on_chain_start
    CallbackManager.on_chain_start = lambda *args, **kwargs: ours(*args, **kwargs)
    parsewatch.unwatch()
    (PROMPT | ScriptedModel(GOOD) | person_parser()).invoke(INPUT)
    assert not submitted


def test_an_async_method_that_another_library_has_wrapped_is_awaited(monkeypatch, submitted):
    original = AsyncCallbackManager.on_chat_model_start
    monkeypatch.setattr(
        AsyncCallbackManager, "on_chat_model_start", lambda *args, **kw: original(*args, **kw)
    )
    parsewatch.watch()
    asyncio.run((PROMPT | ScriptedModel(GOOD) | person_parser()).ainvoke(INPUT))
    parsewatch.unwatch()
    assert [call.input for call in submitted] == [INPUT["text"]]


def model_that_first(act, *replies):
    class Interrupted(ScriptedModel):
        def _generate(self, *args, **kwargs):
            if not self.requests:
                act()
            return super()._generate(*args, **kwargs)

    return Interrupted(*replies)


@pytest.mark.parametrize("is_watched_again", [False, True])
def test_a_call_under_way_at_unwatch_is_recorded_whole(submitted, is_watched_again):
    def unwatch():
        parsewatch.unwatch()
        Context().run((ScriptedModel(GOOD) | person_parser()).invoke, "A new call")
        if is_watched_again:
            parsewatch.watch()

    before = methods()
    parsewatch.watch()
    chain = PROMPT | model_that_first(unwatch, NO_AGE, GOOD) | person_parser()
    chain.with_retry(wait_exponential_jitter=False).invoke(INPUT)
    assert [[attempt.ok for attempt in call.attempts] for call in submitted] == [[False, True]]
    parsewatch.unwatch()
    deadline = time.monotonic() + 60
    while methods() != before and time.monotonic() < deadline:
        time.sleep(0.02)
    assert methods() == before


def test_an_app_may_call_watch_for_each_request(submitted):
    def serve(number):
        watcher = parsewatch.watch(app="shop", labels=["tenant"], mask=lambda text: text.strip())
        (PROMPT | ScriptedModel(GOOD) | person_parser()).invoke({"text": f"request {number}"})
        return watcher

    with ThreadPoolExecutor(8) as pool:
        (watcher,) = set(pool.map(serve, range(200)))
    watcher.flush()
    assert sorted(call.input for call in submitted) == sorted(f"request {n}" for n in range(200))


def test_a_watch_that_would_record_differently_replaces_the_last(monkeypatch, tmp_path):
    watchers = [parsewatch.watch()]
    for name in "PARSEWATCH_HASH_KEY", "PARSEWATCH_DB", "PARSEWATCH_HOME":
        monkeypatch.setenv(name, str(tmp_path / name))
        watchers.append(parsewatch.watch())
    watchers.append(parsewatch.watch(store_text=False))
    watchers.append(parsewatch.watch(store_text=False, sources=["langchain"]))
    assert len(set(watchers)) == 6


def test_masks_of_the_same_code_that_hold_other_values_differ():
    def hiding(name):
        return lambda text: text.replace(name, "")

    assert parsewatch.watch(mask=hiding("Ada")) is not parsewatch.watch(mask=hiding("Bo"))


def test_a_wrapper_that_could_not_be_taken_off_keeps_no_old_option(monkeypatch, user):
    original = CallbackManager.on_chat_model_start
    monkeypatch.setattr(CallbackManager, "on_chat_model_start", original)
    parsewatch.watch(app="old")
    ours = CallbackManager.on_chat_model_start
    CallbackManager.on_chat_model_start = lambda *args, **kwargs: ours(*args, **kwargs)
    parsewatch.unwatch()
    user.handler = parsewatch.watch(app="new", store_text=False)
    (PROMPT | ScriptedModel(GOOD) | person_parser()).invoke(INPUT)
    assert [(c["app"], c["attempts"][0].get("output")) for c in user.calls()] == [("new", None)]


@pytest.mark.parametrize(
    ("owner", "name"),
    [(CallbackManager, "on_chain_start"), (PydanticOutputParser, "parse_result")],
)
def test_wrappers_do_not_pile_up_under_a_tests_fakes(owner, name):
    original = vars(owner)[name]
    for _ in range(3):
        parsewatch.watch()
        with patch.object(owner, name):
            parsewatch.watch()
    parsewatch.watch()
    assert vars(owner)[name].__wrapped__ is original


def test_a_child_may_watch_though_another_thread_was_doing_so_at_the_fork():
    done = python("""
        import os, signal, threading, parsewatch
        from parsewatch.collector.sources import watching
        holder = threading.Thread(target=watching._lock.acquire)
        holder.start(), holder.join()
        if not os.fork():
            signal.alarm(30)
            parsewatch.watch()
            os._exit(0)
        print(os.wait()[1])
    """)
    assert done.stdout.split() == ["0"]


def test_a_watch_of_another_warehouse_frees_the_claims_of_the_last(tmp_path):
    parsewatch.watch()
    model_that_first(lambda: parsewatch.watch(db=tmp_path / "other.db"), GOOD).invoke("Ada?")
    assert open_claim() is None  # or this thread's own requests to OpenAI would go unseen


def test_a_template_may_change_before_its_call_is_written_out(monkeypatch):
    queued = []
    monkeypatch.setattr(Recorder, "submit_unwritten", lambda _, *call: queued.append(call))
    parsewatch.watch()
    prompt = ChatPromptTemplate([("user", "{text}")], metadata={"prompt_version": "v1"})
    (prompt | ScriptedModel(GOOD) | person_parser()).invoke(INPUT)
    prompt.metadata["prompt_version"] = "v2"
    prompt.append(("ai", "Noted."))
    (call,) = (write(notes) for write, notes, _ in queued)
    assert call.prompt_version == "v1" and call.template.endswith("{text}")


def test_a_call_within_a_prompt_belongs_to_its_chain(submitted):
    parsewatch.watch()
    inner = ScriptedModel(GOOD) | person_parser()
    prompt = PROMPT.partial(text=lambda: inner.invoke("Who?").name)
    (prompt | ScriptedModel(GOOD) | person_parser()).invoke({}, {"run_name": "outer"})
    first, second = submitted
    assert first.chain == second.chain == "outer" and first.trace_id == second.trace_id


def test_a_prompt_that_never_ends_is_let_go(handler):
    class Refuses(BaseCallbackHandler):
        raise_error = True

        def on_chain_start(self, *args, run_type=None, **details):
            assert run_type != "prompt"

    with pytest.raises(AssertionError):
        (PROMPT | ScriptedModel(GOOD)).invoke(INPUT, {"callbacks": [handler, Refuses()]})
    handler.tracker._runs.sweep()
    assert not handler.tracker._runs.prompts


def test_a_package_may_call_the_managers_by_keyword(submitted):
    handler = parsewatch.watch()
    (run,) = CallbackManager.configure().on_chat_model_start(
        serialized={},
        messages=[[HumanMessage("Ada is 36.")]],
        invocation_params={"response_format": {"type": "json_object"}},
    )
    run.on_llm_end(response=LLMResult(generations=[[ChatGeneration(message=AIMessage(GOOD))]]))
    handler.flush()
    assert [call.attempts[0].output for call in submitted] == [GOOD]


@pytest.mark.parametrize("is_async", [False, True])
def test_what_a_trace_policy_hides_from_tracers_is_still_judged(submitted, is_async):
    class State(TypedDict, total=False):
        answer: str
        validation_error: str

    graph = StateGraph(State)
    graph.add_node("ask", lambda _: {"answer": ScriptedModel(NO_AGE).invoke("Ada?").content})
    graph.add_node(
        "check",
        lambda state: {"validation_error": "age: Field required"},
        trace_policy=TracePolicy(process_outputs=lambda _: {"hidden": True}),
    )
    compiled = graph.add_edge(START, "ask").add_edge("ask", "check").compile()
    parsewatch.watch()
    asyncio.run(compiled.ainvoke({})) if is_async else compiled.invoke({})
    assert [attempt.ok for call in submitted for attempt in call.attempts] == [False]


@pytest.mark.parametrize("is_by_hand", [False, True])
@pytest.mark.parametrize(
    ("reply", "ok"),
    [
        ('{"name": "ada", "tags": ["a", "b"]}', True),
        ('```json\n{"tags": [], "name": "ADA"}\n```', True),
        ('{"name": "ada", "tags": ["a", 2]}', False),
        ('{"name": "ada", "tags": null}', False),
        ('{"tags": [], "name": "ada of Lovelace"}', False),
        ('{"name": "ada", "tags": ["a"], "name": "ada of Lovelace", "tags": ["a"]}', False),
        ('{"name": "ada", "age":        36.0}', False),
    ],
)
def test_a_stream_is_parsed_again_only_where_its_end_is_in_doubt(submitted, is_by_hand, reply, ok):
    seen = []

    class Tagged(BaseModel):
        name: str
        tags: list[str] = None
        age: StrictInt = 0

        @field_validator("name")
        @classmethod
        def shout(cls, name):
            seen.append(name)
            assert len(name) < 12
            return name.upper()

    def validations(config):
        seen.clear()
        chain = ScriptedModel(reply) | PydanticOutputParser(pydantic_object=Tagged)
        assert list(chain.stream("Ada?", config))
        return len(seen)

    unwatched = validations({})
    handler = parsewatch.ParseWatch() if is_by_hand else parsewatch.watch()
    watched = validations({"callbacks": [handler] if is_by_hand else []})
    assert [call.attempts[0].ok for call in submitted] == [ok]
    assert watched == unwatched + (not ok)
