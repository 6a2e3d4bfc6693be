"""The handler leaves its host as it was."""

import asyncio
import copy
import gc
import os
import pickle
import threading
import uuid
import weakref
from collections import Counter
from contextlib import suppress
from contextvars import copy_context

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import BaseOutputParser, PydanticOutputParser
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.prompt_values import StringPromptValue
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from pydantic import field_validator

import parsewatch
from parsewatch import ParseWatch, hash_input
from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.langchain import open_calls, run_table
from parsewatch.collector.sources.langchain.judges import models
from tests.scenarios.models import (
    ADA,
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
from tests.support import eventually, python, stored_calls


def chain_of(*replies, **options):
    return PROMPT | ScriptedModel(*replies, **options) | person_parser()


def outcomes(handler, db=None):
    assert handler.flush()
    return [call.outcome for call in stored_calls(db)]


def held_by(handler):
    """How many objects the handler keeps alive, apart from code and its recorder."""
    seen, waiting = set(), [handler]
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not (callable(each) or isinstance(each, Recorder)):
            seen.add(id(each))
            waiting += gc.get_referents(each)
    return len(seen)


def replay(handler, number, root, result):
    """The events of a call that succeeds, fails, is plain chat or is abandoned, by its number."""
    chain, model, parse = (uuid.UUID(int=number * 3 + offset) for offset in (1, 2, 3))
    handler.on_chain_start(None, INPUT, run_id=chain, parent_run_id=root, name="RunnableSequence")
    handler.on_llm_start({}, [f"item {number}"], run_id=model, parent_run_id=chain)
    if number % 4 == 3:
        return
    handler.on_llm_end(result, run_id=model)
    if number % 4 < 2:
        handler.on_chain_start(None, GOOD, run_id=parse, parent_run_id=chain, run_type="parser")
        if number % 4:
            handler.on_chain_error(OutputParserException("no"), run_id=parse)
        else:
            handler.on_chain_end(ADA, run_id=parse)
    handler.on_chain_end(None, run_id=chain)


@pytest.mark.parametrize("under_one_root", [False, True])
def test_memory_is_flat_and_no_finished_call_is_lost(monkeypatch, under_one_root):
    counted, dropped = [0], []
    monkeypatch.setattr(open_calls, "SWEEP_AT_ATTEMPTS", 100)
    monkeypatch.setattr(open_calls, "MAX_ATTEMPTS_PER_ROOT", 400)
    for method in ("submit", "submit_unwritten"):
        monkeypatch.setattr(Recorder, method, lambda *_: counted.append(counted.pop() + 1))
    monkeypatch.setattr(Recorder, "drop", lambda _, reason, count: dropped.extend([reason] * count))
    handler, root = ParseWatch(), uuid.uuid4() if under_one_root else None
    if root:
        handler.on_chain_start(None, {}, run_id=root, name="worker")
    result = LLMResult(generations=[[ChatGeneration(message=AIMessage(GOOD))]])
    sizes = []
    for number in range(6000):
        replay(handler, number, root, result)
        if number % 500 == 499:
            sizes.append(held_by(handler))
    assert max(sizes[6:]) < 1.2 * max(sizes[:6])
    handler.tracker.tend(True)
    assert counted == [3000] and not dropped


def test_past_the_limit_of_live_runs_the_oldest_are_counted_as_dropped(monkeypatch, user):
    monkeypatch.setattr(run_table, "MAX_OPEN_RUNS", 200)
    live = [uuid.uuid4() for _ in range(300)]
    for run_id in live:
        user.handler.on_llm_start({}, ["Ada"], run_id=run_id)
    kept = len(user.handler.tracker._runs)
    assert kept <= 200
    assert user.json("doctor")["drops"] == {"too many runs were open at once": 300 - kept}


@pytest.mark.parametrize("method", ["batch", "abatch"])
def test_a_batch_is_never_taken_for_abandoned_runs(monkeypatch, submitted, method):
    monkeypatch.setattr(run_table, "FIRST_SWEEP_AT", 8)
    texts = [f"item {number}" for number in range(40)]
    result = getattr(chain_of(*[GOOD] * 40), method)(texts, {"callbacks": [ParseWatch()]})
    assert (asyncio.run(result) if method == "abatch" else result) == [ADA] * 40
    assert sorted(call.input for call in submitted) == sorted(texts)


def test_abandoned_streams_leave_nothing_behind(handler, config, submitted):
    async def abandon(count):
        for _ in range(count):
            async for _ in (PROMPT | ScriptedModel(GOOD)).astream(INPUT, config):
                break
            await asyncio.sleep(0)

    asyncio.run(abandon(150))
    gc.collect()
    eventually(lambda: not handler.tracker._runs)
    assert not submitted


def test_a_long_roots_calls_appear_while_it_runs(monkeypatch):
    monkeypatch.setattr(open_calls, "SETTLE_SECONDS", 0.05)
    chain = chain_of(GOOD, PROSE)

    def work(_):
        for text in ("Ada", "Bob"):
            with suppress(OutputParserException):
                chain.invoke({"text": text})
        return eventually(lambda: len(stored_calls()) == 2)

    assert RunnableLambda(work).invoke(0, {"callbacks": [ParseWatch(idle_seconds=0.1)]})


def test_flush_closes_finished_calls_but_none_that_is_being_retried(handler, config):
    seen = []

    def flush(value):
        seen.append(outcomes(handler))
        return value

    retried = (flush | chain_of(PROSE, GOOD)).with_retry(wait_exponential_jitter=False)
    (retried | flush).invoke(INPUT, config)
    assert seen == [[], [], ["recovered"]]


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]
)
def test_a_copy_still_records_with_its_options(duplicate, tmp_path):
    db = tmp_path / "other.db"
    config = duplicate({"callbacks": [duplicate(ParseWatch(db=db, app="shop", mask=str.upper))]})
    chain_of(GOOD).invoke(INPUT, config)
    assert config["callbacks"][0].flush()
    assert [(call.app, call.attempts[0].output) for call in stored_calls(db)] == [
        ("shop", GOOD.upper())
    ]


def test_awkward_inputs_are_left_alone(handler, config):
    class Touchy:
        def __repr__(self):
            raise AssertionError

        def __str__(self):
            return "Ada"

    cycle, numbers = {}, (number for number in range(3))
    cycle["self"] = cycle
    extras = {"lock": threading.Lock(), "cycle": cycle, "numbers": numbers, "touchy": Touchy()}
    for value in (Touchy(), cycle, numbers, threading.Lock()):
        with pytest.raises(OutputParserException):
            chain_of(NO_AGE).invoke({"text": value, **extras}, config | {"metadata": extras})
    assert list(numbers) == [0, 1, 2]
    assert outcomes(handler) == ["failed"] * 4


def test_the_hosts_objects_are_let_go_when_a_call_closes(config, handler):
    class Session:
        pass

    session = Session()
    alive = weakref.ref(session)
    chain_of(GOOD).invoke(INPUT | {"session": session}, config)
    del session
    gc.collect()
    assert alive() is None


def test_concurrent_calls_keep_their_own_outputs(handler, config, caplog):
    answers = {f"<{number}>": f'{{"name": "n{number}"}}' for number in range(200)}
    chain = chain_of(script={text: [answer] for text, answer in answers.items()})

    async def ask(number, text):
        if number % 2:
            return [chunk async for chunk in chain.astream({"text": text})]
        return await chain.ainvoke({"text": text})

    async def ask_all(texts):
        await asyncio.gather(*map(ask, range(200), texts), return_exceptions=True)

    asyncio.run(RunnableLambda(ask_all).ainvoke([*answers], config))
    assert outcomes(handler) == ["failed"] * 200 and not caplog.records
    assert {call.input_hash: call.attempts[0].output for call in stored_calls()} == {
        hash_input(text): answer for text, answer in answers.items()
    }


def test_context_variables_are_unchanged():
    def work():
        chain_of(GOOD).invoke(INPUT)
        list(chain_of(GOOD).stream(INPUT))
        for error in (PROSE, KeyboardInterrupt(), asyncio.CancelledError()):
            with suppress(BaseException):
                chain_of(error).invoke(INPUT)
        with suppress(OutputParserException):
            person_parser().parse(PROSE)
        return dict(copy_context())

    unwatched = copy_context().run(work)
    parsewatch.watch()
    assert copy_context().run(work) == unwatched


def test_other_handlers_see_the_same_runs_and_validators_run_once():
    names, validated = [], []

    class Spy(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, *, parent_run_id, name, **_):
            names.append((name, parent_run_id is None))

    class Counted(Person):
        @field_validator("name")
        @classmethod
        def count(cls, name):
            validated.append(name)
            return name

    parser = PydanticOutputParser(pydantic_object=Counted)
    chain = PROMPT | ScriptedModel(GOOD, GOOD) | (lambda message: parser.parse(message.content))
    chain.invoke(INPUT, {"callbacks": [Spy()]})
    handler = parsewatch.watch()
    chain.invoke(INPUT, {"callbacks": [Spy()]})
    assert outcomes(handler) == ["first_try"]
    assert names[:3] == names[3:] and validated == ["Ada"] * 2


def test_events_without_a_start_or_a_parent_are_harmless(handler, config):
    for end in (handler.on_chain_end, handler.on_llm_end, handler.on_tool_end):
        end(None, run_id=uuid.uuid4(), parent_run_id=uuid.uuid4())
    for fail in (handler.on_chain_error, handler.on_llm_error, handler.on_tool_error):
        fail(ValueError(), run_id=uuid.uuid4())
    assert chain_of(GOOD, callbacks=[handler]).invoke(INPUT) == ADA
    with pytest.raises(OutputParserException):
        (PROMPT | ScriptedModel(NO_AGE) | person_parser().with_config(config)).invoke(INPUT)
    assert outcomes(handler) == ["failed"]


def test_a_fault_of_our_own_is_counted_and_kept_from_the_host(handler, config, monkeypatch, caplog):
    monkeypatch.setattr(ParseWatch, "raise_error", False)
    monkeypatch.setattr(models, "read_result", lambda result: {}[GOOD])
    assert chain_of(GOOD).invoke(INPUT, config) == ADA
    assert not handler.flush() and not handler.tracker._runs
    assert "a callback failed" in caplog.text and "Ada" not in caplog.text


def test_a_dropped_handler_loses_no_call():
    model = ScriptedModel(tool_reply("Person", GOOD)).bind_tools([Person])
    model.invoke([HumanMessage("Ada")], {"callbacks": [ParseWatch()]})
    gc.collect()
    assert outcomes(ParseWatch()) == ["first_try"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_has_neither_the_parents_calls_nor_its_lock():
    python("""
        import multiprocessing, threading
        from langchain_core.runnables import RunnableLambda
        import parsewatch
        from tests.scenarios.models import GOOD, INPUT, PROMPT, ScriptedModel, person_parser

        handler = parsewatch.watch()
        chain = PROMPT | ScriptedModel(GOOD, GOOD) | person_parser()
        held, forked = threading.Event(), threading.Event()

        def hold():
            with handler.tracker.lock:
                held.set()
                forked.wait()

        def work(_):
            chain.invoke(INPUT, {"run_name": "parent"})
            threading.Thread(target=hold).start()
            held.wait()
            ask = lambda: chain.invoke(INPUT, {"run_name": "child"})
            child = multiprocessing.get_context("fork").Process(target=ask)
            child.start()
            forked.set()
            child.join()

        RunnableLambda(work).invoke(0)
    """)
    assert sorted(call.chain for call in stored_calls()) == ["child", "parent"]


def test_watching_twice_or_beside_a_handler_records_once(tmp_path):
    parsewatch.watch(app="first")
    watcher = parsewatch.watch(app="global")
    elsewhere = ParseWatch(db=tmp_path / "other.db")
    chain = chain_of(GOOD, GOOD, GOOD)
    chain.invoke(INPUT)
    chain.invoke(INPUT, {"callbacks": [ParseWatch(app="own"), elsewhere, watcher]})
    (RunnableLambda(dict) | chain.with_config(callbacks=[ParseWatch(app="inner")])).invoke(INPUT)
    assert outcomes(watcher) == ["first_try"] * 3
    assert [call.app for call in stored_calls()] == ["global", "own", "inner"]
    assert outcomes(elsewhere, tmp_path / "other.db") == ["first_try"]


def test_watch_reaches_threads_and_later_classes_and_can_be_undone(submitted):
    original = PydanticOutputParser.__dict__["parse_result"]
    handler = parsewatch.watch()

    class Number(BaseOutputParser[int]):
        def parse(self, text):
            return int(text)

    def work():
        chain_of(GOOD).invoke(INPUT)
        assert Number().parse(text="7") == Number().parse("7") == 7

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    parsewatch.unwatch()
    work()
    handler.flush()
    assert [call.attempts[0].output for call in submitted] == [GOOD, "7", "7"]
    assert PydanticOutputParser.__dict__["parse_result"] is original
    assert not hasattr(Number.parse, "__wrapped__")


def test_a_watched_parser_takes_its_instance_by_keyword(submitted):
    handler, generations = parsewatch.watch(), [ChatGeneration(message=AIMessage(GOOD))]
    assert PydanticOutputParser.parse(self=person_parser(), text=GOOD) == ADA
    assert PydanticOutputParser.parse_result(self=person_parser(), result=generations) == ADA
    handler.flush()
    assert [call.attempts[0].output for call in submitted] == [GOOD, GOOD]


def test_only_a_parsers_first_parameter_is_taken_for_the_output(submitted):
    class Cited(BaseOutputParser):
        def parse(self, reply, question="", **names):
            return int(reply)

    handler = parsewatch.watch()
    assert Cited().parse(question="How old is Ada?", reply="36") == 36
    assert person_parser().parse_with_prompt(prompt="Who is Ada?", completion=GOOD) == ADA
    assert Cited().parse(36, "How old is Ada?") == 36
    handler.flush()
    outputs = [call.attempts[0].output for call in submitted]
    assert outputs[:2] == ["36", GOOD] and "How old is Ada?" not in outputs


def test_a_parsers_other_text_is_never_stored_whatever_its_name(user, caplog):
    class Sourced(BaseOutputParser):
        def parse(self, reply, text=None):
            return int(reply)

    class Asked(BaseOutputParser):
        def parse(self, question, answer):
            return int(answer)

    user.handler = parsewatch.watch()
    Sourced().parse(text="How old is Ada?", reply="36")
    with pytest.raises(TypeError):
        Sourced().parse(text="How old is Ada?")
    Asked().parse("How old is Ada?", "37")
    assert not user.handler.flush() and "one of several texts" in caplog.text
    assert [call["attempts"][0]["output"] for call in user.calls()] == ["36"]


def test_a_question_is_not_taken_for_the_output_in_any_form(user):
    class Asked(BaseOutputParser):
        def parse(self, question=None, answer=None):
            return 36

    class Decorated(BaseOutputParser):
        def parse(self, *args, **kwargs):
            return 36

    class Completed(BaseOutputParser):
        def parse(self, text, completion):
            return 36

    user.handler, question = parsewatch.watch(), "How old is Ada?"
    for parser in Asked(), Decorated(), Completed():
        parser.parse(question, "36")
        parser.parse(question, AIMessage("36"))
        parser.parse(HumanMessage(question), "36")
    assert not user.handler.flush()
    assert [call["attempts"][0]["output"] for call in user.calls()] == ["36"] * 3


def test_the_prompt_that_a_parser_is_given_is_masked_as_input(user):
    class Quoting(BaseOutputParser):
        def parse(self, text):
            raise NotImplementedError

        def parse_with_prompt(self, reply, prompt):
            raise ValueError(f"Bad answer to: {prompt.to_string()}")

    user.handler, question = parsewatch.watch(), "Summarise the letter about the unpaid rent"
    with pytest.raises(ValueError, match=question):
        Quoting().parse_with_prompt(f"You asked: {question}", StringPromptValue(text=question))
    ((attempt,),) = (call["attempts"] for call in user.calls())
    assert attempt["output"] == "You asked: [input]" and "unpaid rent" not in str(attempt)


def test_equal_refusals_are_separate_calls_when_the_parser_is_built_for_each(user):
    user.handler = parsewatch.watch()
    for _ in range(3):
        with pytest.raises(OutputParserException):
            person_parser().parse("Sorry, I cannot help with that.")
    assert [len(call["attempts"]) for call in user.calls()] == [1, 1, 1]


def test_a_parse_is_seen_through_a_mixin_a_bare_decorator_or_a_message(submitted):
    class Counting:
        def parse(self, text):
            return int(text)

    class Mixed(Counting, BaseOutputParser):
        pass

    class Decorated(BaseOutputParser):
        def parse(*args, **kwargs):
            return int(kwargs["reply"])

    class OfMessages(BaseOutputParser):
        def parse(self, message):
            return int(message.content)

    original, handler = Counting.parse, parsewatch.watch()
    assert Counting().parse("0") == 0
    Mixed().parse("1"), Decorated().parse(reply="2"), OfMessages().parse(AIMessage("3"))
    handler.flush()
    parsewatch.unwatch()
    assert [call.attempts[0].output for call in submitted] == ["1", "2", "3"]
    assert Counting.parse is original


def test_a_parse_under_way_is_kept_when_watch_turns_to_another_warehouse(submitted, tmp_path):
    class Turning(BaseOutputParser):
        def parse(self, text):
            parsewatch.watch(db=tmp_path / "other.db")
            return int(text)

    handler = parsewatch.watch()
    Turning().parse("36")
    handler.flush()
    assert [call.attempts[0].output for call in submitted] == ["36"]


def test_a_template_that_is_edited_in_place_gets_a_new_version(user):
    user.handler, template = parsewatch.watch(), ChatPromptTemplate([("human", "Who is {name}?")])
    chain = template | ScriptedModel(GOOD, GOOD, GOOD, GOOD) | person_parser()
    chain.invoke({"name": "Ada"})
    chain.invoke({"name": "Grace"})
    template.append(("human", "Reply in JSON."))
    chain.invoke({"name": "Ada"})
    template.messages[0].prompt.template = "Describe {name}."
    chain.invoke({"name": "Ada"})
    assert sorted(Counter(call["prompt_version"] for call in user.calls()).values()) == [1, 1, 2]


def test_a_template_made_for_one_request_is_let_go(user):
    user.handler, template = parsewatch.watch(), PROMPT.partial(scan="A" * 1_000)
    (template | ScriptedModel(GOOD) | person_parser()).invoke(INPUT)
    assert len(user.calls()) == 1
    held = weakref.ref(template)
    del template
    gc.collect()
    assert held() is None
