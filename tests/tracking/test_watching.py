"""`watch` hears of runs from the callback managers, and learns all that a handler does."""

import asyncio
import inspect
from typing import TypedDict

import pytest
from langchain_core.callbacks import AsyncCallbackManager, CallbackManager, manager
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.outputs import ChatGeneration, LLMResult
from langgraph.graph import START, StateGraph
from langgraph.types import TracePolicy
from pydantic import BaseModel, field_validator

import parsewatch
from tests.scenarios.models import GOOD, INPUT, NO_AGE, PROMPT, ScriptedModel, person_parser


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
    ],
)
def test_a_stream_is_parsed_again_only_where_its_end_is_in_doubt(submitted, is_by_hand, reply, ok):
    seen = []

    class Tagged(BaseModel):
        name: str
        tags: list[str] = None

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
