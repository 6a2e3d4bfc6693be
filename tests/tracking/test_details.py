"""What a call is filed under, and what is kept of each attempt."""

import asyncio
from itertools import count

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate, FewShotPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableLambda
from pydantic import ValidationError

import parsewatch
from parsewatch import ParseWatch
from parsewatch.privacy import freeze
from tests.scenarios import agents, graphs, modes, more_agents, parsers, providers
from tests.scenarios.models import (
    GOOD,
    INPUT,
    NO_AGE,
    PROMPT,
    QUESTION,
    Person,
    ScriptedModel,
    person_parser,
)
from tests.support import python, stored_calls


def ask(prompt, value, config):
    (prompt | ScriptedModel(GOOD) | person_parser()).invoke(value, config)


def in_a_function(chain):
    def extract(value):
        return chain.invoke(value)

    return RunnableLambda(extract)


@pytest.mark.parametrize("method", ["invoke", "batch", "abatch", "stream"])
@pytest.mark.parametrize(
    ("wrap", "name"),
    [
        (lambda chain: chain, None),
        (lambda chain: chain.with_retry().with_fallbacks([chain]), None),
        (lambda chain: PROMPT | chain.middle[0].with_retry() | chain.last, None),
        (in_a_function, None),
        (lambda chain: chain.with_config(run_name="课程").with_retry(), "课程"),
        (lambda chain: in_a_function(chain).with_config(run_name="outer"), "outer"),
        (lambda c: in_a_function(c.with_config(run_name="in")).with_config(run_name="out"), "in"),
        (lambda c: c.with_config(run_name="a", metadata={"parsewatch_chain": "b"}), "b"),
    ],
)
def test_the_chain_is_the_nearest_name_that_the_user_gave(wrap, name, method, config, submitted):
    run = getattr(wrap(PROMPT | ScriptedModel(GOOD) | person_parser()), method)
    result = run([INPUT] if "batch" in method else INPUT, config)
    asyncio.run(result) if method == "abatch" else list(result)
    assert [(call.chain, call.schema, call.input) for call in submitted] == [
        (name, Person, "Ada is 36.")
    ]


@pytest.mark.parametrize(
    ("scenario", "chain", "mechanism"),
    [
        (parsers.with_retry_recovers, None, "with_retry"),
        (parsers.fallback_with_exception_key, None, "fallback"),
        (parsers.fixing_parser_recovers, None, "fixing_parser"),
        (parsers.retry_parser_recovers, None, "retry_parser"),
        (parsers.handwritten_retry_loop, None, "loop"),
        (modes.cache_replays_bad_answer, None, "with_retry"),
        (agents.tool_strategy_recovers, None, "agent"),
        (agents.model_retry_middleware, None, "middleware"),
        (agents.agent_executor_handles_parsing_errors, None, "agent"),
        (more_agents.agent_gives_up_on_a_tool_and_answers, "clerk", "agent"),
        (graphs.graph_correction_loop_recovers, "extract", "graph_loop"),
        (graphs.graph_retry_policy_with_fan_out, "extract", "graph_retry"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_retry_names_its_mechanism(scenario, chain, mechanism, handler, submitted):
    scenario([handler])
    call = max(submitted, key=lambda call: len(call.attempts))
    first, *retries = call.attempts
    assert (call.chain, first.mechanism) == (chain, None)
    assert {attempt.mechanism for attempt in retries} == {mechanism}
    assert sum(attempt.cached for attempt in retries) == scenario.cache_hits


def test_attempts_keep_their_model_usage_and_time(submitted):
    providers.openai_json_schema_invalid_then_retried([ParseWatch(clock=count(100).__next__)])
    (call,) = submitted
    assert (call.time, call.schema) == (100, Person)
    assert [
        (each.model, each.input_tokens, each.output_tokens, each.finish_reason, each.latency_ms)
        for each in call.attempts
    ] == [("gpt-4o-mini", 20, 10, "stop", 1000)] * 2


def test_the_input_is_what_the_user_passed(config, submitted):
    parts = [("system", "{rules} {day}"), ("placeholder", "{history}"), ("user", "{text}")]
    prompt = ChatPromptTemplate(parts).partial(rules="Answer in JSON.")
    history = [HumanMessage("你好"), AIMessage("Hello")]
    variables = {"day": 3, "history": history, "text": "Ada"}
    expected = [freeze(variables), "Ada", freeze(QUESTION), freeze(history)]
    ask(prompt, variables | {"unused": 1}, config)
    ask(PROMPT, "Ada", config)
    ask(RunnableLambda(lambda state: state["messages"]), QUESTION, config)
    ask(RunnableLambda(list), history, config)
    history.append(HumanMessage("later"))
    assert [call.input for call in submitted] == expected
    assert submitted[0].prompt == "Answer in JSON. 3\n你好\nHello\nAda"


def test_a_bare_parse_and_a_legacy_chain_know_their_request(submitted):
    handler = parsewatch.watch()
    parsers.parse_called_bare([])
    handler.flush()
    parsers.legacy_llm_chain([])
    assert [(call.input, call.schema, bool(call.template)) for call in submitted] == [
        ("Ada is 36.", Person, True)
    ] * 3


def test_the_template_changes_with_its_wording_alone(config, submitted):
    def few_shot(example):
        shown = PromptTemplate.from_template("{a}")
        return FewShotPromptTemplate(
            examples=[{"a": example}], example_prompt=shown, suffix="{text}"
        )

    dated = PromptTemplate.from_template("{day} {text}")
    same = [dated.partial(day="Monday"), dated.partial(day=lambda: "Friday")]
    roles = [ChatPromptTemplate([(role, "{text}")]) for role in ("user", "system")]
    for number, prompt in enumerate([*same, *roles, PROMPT, few_shot("x"), few_shot("y")]):
        ask(prompt, {"text": f"input {number}"}, config)
    templates = [call.template for call in submitted]
    assert templates[0] == templates[1] and len(set(templates)) == 6
    assert not any("input" in template or "0x" in template for template in templates)


def test_the_prompt_version_is_the_same_in_every_process(handler, config):
    python("""
        import parsewatch
        from tests.scenarios.models import GOOD, PROMPT, ScriptedModel, person_parser
        parsewatch.watch()
        (PROMPT | ScriptedModel(GOOD) | person_parser()).invoke({"text": "Bob"})
    """)
    ask(PROMPT, INPUT, config)
    ask(PROMPT, INPUT, config | {"metadata": {"prompt_version": 7}})
    assert handler.flush()
    there, here, stated = (call.prompt_version for call in stored_calls())
    assert there and (there, stated) == (here, "7")


@pytest.mark.parametrize("output", ['{"name": "' + "x" * 10_000_000, "[" * 10_000], ids=len)
def test_a_huge_or_deep_answer_is_recorded(output, handler, config):
    with pytest.raises(ValidationError):
        (ScriptedModel(output) | (lambda m: Person.model_validate_json(m.content))).invoke(
            "x", config
        )
    assert handler.flush()
    assert [call.outcome for call in stored_calls()] == ["failed"]


def test_error_keys_can_be_chosen(submitted):
    from langgraph.graph import START, StateGraph

    def extract(state):
        return {"draft": ScriptedModel(NO_AGE).invoke("Ada").content}

    def review(state):
        return {"问题": [{"loc": ("age",), "msg": "Field required", "type": "missing"}]}

    graph = StateGraph(dict).add_sequence([extract, review]).add_edge(START, "extract").compile()
    graph.invoke({}, {"callbacks": [ParseWatch(error_keys="问题")]})
    (attempt,) = submitted[0].attempts
    (finding,) = parsewatch.diagnose(attempt.output, error=attempt.error, parser=attempt.parser)
    assert (attempt.ok, finding.category, finding.field) == (False, "shape.missing_field", "age")
