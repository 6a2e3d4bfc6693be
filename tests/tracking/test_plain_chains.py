"""Under `watch`, a plain chain is not tracked. It must give what tracking would have given."""

import asyncio
import gc
import threading
import uuid
import weakref
from contextlib import suppress
from itertools import count

import pytest
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import (
    JsonOutputParser,
    PydanticOutputParser,
    PydanticToolsParser,
    StrOutputParser,
)
from langchain_core.outputs import ChatResult
from langchain_core.prompt_values import StringPromptValue
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable
from msgspec import to_builtins
from pydantic import field_validator

import parsewatch
from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.claims import open_claim
from parsewatch.collector.sources.langchain import plain_chains, tracker
from parsewatch.collector.sources.langchain.run_table import RunTable
from tests.scenarios.models import (
    GOOD,
    INPUT,
    NO_AGE,
    PROMPT,
    PROSE,
    Person,
    ScriptedModel,
    person_parser,
    tool_reply,
)


class Unfenced(Runnable):
    """It reports no run."""

    def invoke(self, message, config=None, **_):
        return message.content.strip("`")


class Rewording(ScriptedModel):
    def generate_prompt(self, _, *args, **kwargs):
        return super().generate_prompt([StringPromptValue(text="Who?")], *args, **kwargs)

    async def agenerate_prompt(self, _, *args, **kwargs):
        return await super().agenerate_prompt([StringPromptValue(text="Who?")], *args, **kwargs)


class Router(ScriptedModel):
    def _generate(self, messages, **kwargs):
        (ScriptedModel(NO_AGE) | JsonOutputParser()).invoke("Which model?")
        return super()._generate(messages, **kwargs)


class Checking(ScriptedModel):
    def _generate(self, messages, **kwargs):
        JsonOutputParser().parse('{"allowed": true}')
        return super()._generate(messages, **kwargs)


class Mute(ScriptedModel):
    def _generate(self, messages, **kwargs):
        return ChatResult(generations=[])


class Confirmed(Person):
    @field_validator("name")
    @classmethod
    def ask_again(cls, name):
        (PROMPT | ScriptedModel(NO_AGE) | person_parser()).invoke({"text": name})


def refusal():
    return AIMessage("", additional_kwargs={"refusal": "I cannot help with that."})


def tools(*arguments):
    model = ScriptedModel(tool_reply("Person", *arguments)).bind_tools([Person])
    return PROMPT | model | PydanticToolsParser(tools=[Person])


PLAIN = {
    "good": lambda: PROMPT | ScriptedModel(GOOD) | person_parser(),
    "bad": lambda: PROMPT | ScriptedModel(NO_AGE) | person_parser(),
    "text model": lambda: PROMPT | FakeListLLM(responses=[PROSE]) | JsonOutputParser(),
    "another prompt is sent": lambda: PROMPT | Rewording(GOOD) | person_parser(),
    "tool call": lambda: tools(GOOD),
    "second tool call bad": lambda: tools(GOOD, NO_AGE),
    "chat": lambda: PROMPT | ScriptedModel(PROSE) | StrOutputParser(),
    "unjudged": lambda: PROMPT | ScriptedModel(GOOD),
    "json mode": lambda: (
        PROMPT
        | ScriptedModel(PROSE).bind(response_format={"type": "json_object"})
        | StrOutputParser()
    ),
}
OTHERS = {
    "outage": lambda: PROMPT | ScriptedModel(ConnectionError("reset")) | person_parser(),
    "chat with retries": lambda: PROMPT | ScriptedModel(PROSE).with_retry() | StrOutputParser(),
    "no generations": lambda: PROMPT | Mute(GOOD) | person_parser(),
    "refusal": lambda: PROMPT | ScriptedModel(refusal()) | person_parser(),
    "edited": lambda: (PROMPT | ScriptedModel(f"`{GOOD}`")).pipe(Unfenced()) | person_parser(),
    "chain in the model": lambda: PROMPT | Router(GOOD) | person_parser(),
    "parser in the model": lambda: PROMPT | Checking(GOOD) | person_parser(),
    "chain in a validator": lambda: (
        PROMPT | ScriptedModel(GOOD) | PydanticOutputParser(pydantic_object=Confirmed)
    ),
    "handler on the model": lambda: (
        PROMPT | ScriptedModel(GOOD, callbacks=[parsewatch.ParseWatch(clock=int)]) | person_parser()
    ),
}


@pytest.fixture
def observe(submitted, monkeypatch):
    """What one run of a chain records, and whether any run of it was tracked."""
    tallies, tracked, add = [], [], RunTable.add
    monkeypatch.setattr(Recorder, "tally", lambda _, *tally: tallies.append(tally))
    monkeypatch.setattr(RunTable, "add", lambda *run: tracked.append(1) or add(*run))

    async def ask(chain, given, config):
        await chain.ainvoke(given, config)  # coverage names this line

    def observe(make, is_async, given=INPUT):
        watcher = parsewatch.watch(clock=count().__next__, labels="tenant")
        config = {"run_id": uuid.UUID(int=7), "run_name": "people", "metadata": {"tenant": "acme"}}
        with suppress(Exception), parsewatch.context(request="r-1"):
            chain = make()
            asyncio.run(ask(chain, given, config)) if is_async else chain.invoke(given, config)
        watcher.tracker.tend(True)
        assert not watcher.tracker.held
        calls = to_builtins(submitted, enc_hook=repr)
        seen = calls, tallies[:], bool(tracked)
        for each in submitted, tallies, tracked:
            each.clear()
        return seen

    return observe


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("name", PLAIN | OTHERS)
def test_it_records_what_tracking_does(observe, monkeypatch, name, is_async):
    calls, tallies, was_tracked = observe((PLAIN | OTHERS)[name], is_async)
    assert calls or tallies
    assert was_tracked == (name in OTHERS)
    monkeypatch.setattr(plain_chains, "MOST_HELD_RUNS", -1)
    assert observe((PLAIN | OTHERS)[name], is_async) == (calls, tallies, True)


def test_a_text_that_a_silent_step_changed_is_recorded_as_the_parser_got_it(observe):
    def chain():
        return ScriptedModel(f"`{GOOD}`") | Unfenced() | person_parser()

    ((call,), _, _) = observe(chain, False, "Ada is 36.")
    assert call["attempts"][0]["output"] == GOOD


def test_a_plain_chats_answer_that_the_program_parses_keeps_its_request(submitted):
    watcher = parsewatch.watch()
    text = (PROMPT | ScriptedModel(GOOD) | StrOutputParser()).invoke(INPUT)
    person_parser().parse(text)
    watcher.flush()
    assert [call.input for call in submitted] == [INPUT["text"]]


def test_a_history_that_grows_during_the_request_is_hashed_as_it_was_sent(submitted):
    history = [HumanMessage("Ada is 36.")]

    class Interrupted(ScriptedModel):
        def _generate(self, messages, **kwargs):
            history.append(HumanMessage("Bob is 50."))
            return super()._generate(messages, **kwargs)

    parsewatch.watch()
    prompt = ChatPromptTemplate([("placeholder", "{history}")])
    (prompt | Interrupted(GOOD) | person_parser()).invoke({"history": history})
    assert [call.input for call in submitted] == ["Ada is 36."]


def test_a_slow_chain_is_tracked_in_the_end_and_keeps_its_times(submitted, monkeypatch):
    monkeypatch.setattr(tracker, "_LONGEST_HOLD_SECONDS", 0)
    watcher = parsewatch.watch(clock=count(100).__next__)

    class Slow(ScriptedModel):
        def _generate(self, messages, **kwargs):
            watcher.tracker.tend(False)
            assert not watcher.tracker.held
            return super()._generate(messages, **kwargs)

    (PROMPT | Slow(GOOD) | person_parser()).invoke(INPUT)
    assert [(call.time, call.attempts[0].latency_ms) for call in submitted] == [(100, 1000)]


def test_a_request_made_by_the_reader_of_the_tokens_is_not_taken_for_the_models(submitted):
    claimed = []

    class Streaming(ScriptedModel):
        def _generate(self, messages, run_manager=None, **kwargs):
            claimed.append(bool(open_claim()))
            run_manager.on_llm_new_token("{")
            claimed.append(bool(open_claim()))
            return super()._generate(messages, **kwargs)

    parsewatch.watch()
    (PROMPT | Streaming(GOOD) | person_parser()).invoke(INPUT)
    assert claimed == [True, False] and len(submitted) == 1


def test_a_fault_at_the_models_start_is_counted_once_and_holds_nothing(submitted, monkeypatch):
    drops, ticks = [], count()
    monkeypatch.setattr(Recorder, "drop", lambda *drop: drops.append(drop))
    watcher = parsewatch.watch(clock=lambda: 1 / next(ticks))
    watcher.raise_error = False
    (PROMPT | ScriptedModel(GOOD) | person_parser()).invoke(INPUT)
    assert (len(drops), len(submitted), len(watcher.tracker.held)) == (1, 1, 0)


def test_a_parser_that_starts_while_unwatch_passes_its_chain_on_is_heard(submitted, monkeypatch):
    is_waiting, may_parse, add = threading.Event(), threading.Event(), RunTable.add

    class Waiting(PydanticOutputParser):
        def invoke(self, *args, **kwargs):
            is_waiting.set()
            may_parse.wait(10)
            return super().invoke(*args, **kwargs)

    def add_slowly(*run):
        if not may_parse.is_set():
            may_parse.set()
            thread.join(0.2)
        return add(*run)

    monkeypatch.setattr(RunTable, "add", add_slowly)
    parsewatch.watch()
    chain = PROMPT | ScriptedModel(GOOD) | Waiting(pydantic_object=Person)
    thread = threading.Thread(target=chain.invoke, args=[INPUT])
    thread.start()
    is_waiting.wait(10)
    parsewatch.unwatch()
    thread.join()
    assert [call.input for call in submitted] == [INPUT["text"]]


def test_the_hosts_objects_are_let_go(submitted):
    class Document:
        pass

    parsewatch.watch()
    document = Document()
    held = weakref.ref(document)
    gc.disable()
    try:
        (PROMPT | ScriptedModel(GOOD) | person_parser()).invoke(INPUT | {"unused": document})
        del document
        assert submitted and held() is None
    finally:
        gc.enable()
