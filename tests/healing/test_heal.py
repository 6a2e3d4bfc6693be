import asyncio
import pickle
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace
from typing import TypedDict

import pytest
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import (
    BaseOutputParser,
    JsonOutputParser,
    PydanticToolsParser,
    XMLOutputParser,
)
from langchain_core.prompts import ChatPromptTemplate
from pydantic import BaseModel, ValidationError, field_validator

from parsewatch import ParseWatch, hash_input, heal
from parsewatch.healing import HealingError, RecoveryRates, healer
from tests.scenarios.checking import strict
from tests.scenarios.models import (
    ADA,
    CUT_OFF,
    GOOD,
    INPUT,
    NEGATIVE_AGE,
    NO_AGE,
    PROMPT,
    PROSE,
    WORDY_AGE,
    Person,
    ScriptedModel,
    person_parser,
    tool_reply,
)
from tests.scenarios.server import MockProvider, Reply
from tests.support import eventually, python, stored_calls

MENDABLE = "好的：{'name'：'Ada'，'age'：36,}"
AT_LIMIT = AIMessage(CUT_OFF, response_metadata={"finish_reason": "length"})


class HttpError(Exception):
    def __init__(self, status, message="failed", **headers):
        super().__init__(message)
        self.status_code, self.response = status, SimpleNamespace(headers=headers)


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(healer, "time", SimpleNamespace(sleep=seconds.append))
    return seconds


@pytest.fixture(params=["invoke", "ainvoke"])
def ask(request):
    def ask(runnable, value="Ada is 36.", config=None):
        result = getattr(runnable, request.param)(value, config)
        return asyncio.run(result) if request.param == "ainvoke" else result

    return ask


@pytest.mark.parametrize("answer", [GOOD, MENDABLE, f'{{"Person": {GOOD}}}'])
def test_a_sound_or_mendable_answer_takes_one_request(ask, answer):
    model = ScriptedModel(answer)
    assert ask(heal(model, Person)) == ADA
    assert model._prompts == ["Ada is 36."]


def test_a_retry_shows_the_latest_output_alone_with_findings_and_schema(ask):
    model = ScriptedModel(WORDY_AGE, NEGATIVE_AGE, GOOD)
    assert ask(PROMPT | heal(model, Person), INPUT) == ADA
    first, second, third = model._prompts
    assert second.startswith(first) and WORDY_AGE in second and '"minimum":0' in second
    assert third.startswith(first) and NEGATIVE_AGE in third and "- `age`" in third
    assert "thirty-six" not in third


@pytest.mark.parametrize("max_retries", [0, 2])
def test_giving_up_raises_one_error_with_every_attempt(ask, max_retries):
    model = ScriptedModel(*[NO_AGE] * 5)
    with pytest.raises(OutputParserException) as caught:
        ask(heal(model, Person, max_retries=max_retries))
    error = pickle.loads(pickle.dumps(caught.value))
    assert [each.category for each in error.attempts] == ["shape.missing_field"] * (max_retries + 1)
    assert (error.llm_output, model.requests) == (NO_AGE, max_retries + 1)
    assert isinstance(caught.value.__cause__.__cause__, ValidationError)


@pytest.mark.parametrize("default", [None, ADA])
def test_giving_up_returns_the_default(ask, default):
    assert ask(heal(ScriptedModel(PROSE), Person, max_retries=0, default=default)) is default


@pytest.mark.parametrize("error", [KeyError("age"), StopIteration(), TimeoutError()])
def test_whatever_a_parser_raises_is_a_parse_failure(error, waits):
    class Strict(BaseOutputParser):
        def parse(self, text):
            raise error

    with pytest.raises(HealingError) as caught:
        heal(ScriptedModel(PROSE, PROSE), Strict(), max_retries=1).invoke("x")
    assert caught.value.__cause__ is error and len(caught.value.attempts) == 2 and not waits


class PersonDict(TypedDict):
    name: str
    age: int


@pytest.mark.parametrize(
    ("judge", "expected"),
    [
        (person_parser(), ADA),
        (Person.model_json_schema(), ADA.model_dump()),
        (PersonDict, ADA.model_dump()),
        (JsonOutputParser(pydantic_object=Person), ADA.model_dump()),
        (JsonOutputParser() | Person.model_validate, ADA),
        (Person.model_validate_json, ADA),
    ],
)
def test_every_kind_of_judge_retries_and_repairs(ask, judge, expected):
    handler, model = strict(ParseWatch()), ScriptedModel(NO_AGE, MENDABLE)
    assert ask(heal(model, judge), config={"callbacks": [handler]}) == expected
    assert handler.flush()
    (call,) = stored_calls()
    assert [(each.ok, each.repaired) for each in call.attempts] == [(False, False), (False, True)]
    assert call.attempts[0].findings[0].field == "age"


def test_other_formats_and_text_models():
    model = FakeListLLM(responses=[PROSE, "<age>36</age>"])
    assert heal(model, XMLOutputParser(parser="xml")).invoke("x") == {"age": "36"}


@pytest.mark.parametrize(
    "judge", [Person, PydanticToolsParser(tools=[Person], first_tool_only=True)]
)
def test_answers_in_tool_calls(judge):
    model = ScriptedModel(
        PROSE, tool_reply("Person", NO_AGE), tool_reply("Person", '{"Name": "Ada", "age": 36}')
    )
    assert heal(model.bind_tools([Person]), judge).invoke("x") == ADA


def test_a_repair_must_pass_the_users_validator():
    class NotAda(Person):
        @field_validator("name")
        @classmethod
        def check(cls, name):
            assert name != "Ada"
            return name

    model = ScriptedModel(MENDABLE, '{"name": "Eve", "age": 3}')
    assert heal(model, NotAda).invoke("x").name == "Eve"


def test_units_and_backslashes_are_never_guessed():
    class Course(BaseModel):
        topic: str
        credit: int

    answer = '{"topic": "\\frac{1}{2}", "credit": "3学分"}'
    assert heal(ScriptedModel(answer), Course, max_retries=0, default=None).invoke("x") is None
    course = heal(ScriptedModel(answer), Course, units={"credit": "学分"}).invoke("x")
    assert course == Course(topic="\\frac{1}{2}", credit=3)
    assert (
        heal(ScriptedModel('{"topic": "\\frac", "credit": 3}'), Course).invoke("x").topic
        == "\\frac"
    )


def test_repair_can_be_turned_off():
    model = ScriptedModel(MENDABLE, GOOD)
    assert heal(model, Person, repair=False).invoke("x") == ADA and model.requests == 2


@pytest.mark.parametrize("answer", ["I'm sorry, but I can't help with that.", AT_LIMIT])
def test_incurable_answers_are_not_retried(answer):
    model = ScriptedModel(answer, GOOD)
    with pytest.raises(HealingError):
        heal(model, Person, retry_temperature=1).invoke("x")
    assert model.requests == 1


@pytest.mark.parametrize(("limit", "expected"), [(100, None), (400, ADA)])
def test_a_cut_off_answer_is_retried_only_with_a_higher_limit(limit, expected):
    model = ScriptedModel(AT_LIMIT, GOOD)
    first, second = model.bind(max_tokens=100), model.bind(max_tokens=limit)
    assert heal(first, Person, retry_llm=second, default=None).invoke("x") == expected


def test_should_retry_replaces_the_rule():
    failures = []
    model = ScriptedModel(AT_LIMIT, NO_AGE, GOOD)
    healed = heal(
        model, Person, should_retry=lambda f: failures.append(f) or f.number < 2, default=0
    )
    assert healed.invoke("x") == 0
    assert [each.category for each in failures] == ["response.truncated", "shape.missing_field"]


def test_the_retry_prompt_adds_to_or_replaces_the_request():
    model = ScriptedModel(NO_AGE, GOOD, NO_AGE, GOOD)
    heal(model, Person, retry_prompt="请修正。").invoke("x")
    whole = ChatPromptTemplate([("system", "Fix {output}"), ("placeholder", "{messages}")])
    heal(model, Person, retry_prompt=whole).invoke("x")
    assert model._prompts[1::2] == [f"x\n{NO_AGE}\n请修正。", f"Fix {NO_AGE}\nx"]


def test_outages_back_off_and_repeat_the_request_unchanged(waits):
    model = ScriptedModel(NO_AGE, HttpError(429), HttpError(503), ConnectionError(), GOOD)
    assert heal(model, Person, max_retries=4).invoke("x") == ADA
    assert len(set(model._prompts[1:])) == 1
    assert [low <= wait <= 2 * low for wait, low in zip(waits, (0.5, 1, 2), strict=True)] == [
        True
    ] * 3


@pytest.mark.parametrize("header", ["Retry-After", "retry-after-ms", "date"])
def test_retry_after_is_honoured(waits, header):
    values = {"Retry-After": "20", "retry-after-ms": "20000"}
    as_date = {"Retry-After": formatdate(time.time() + 21)}
    error = HttpError(429, **({header: values[header]} if header in values else as_date))
    assert heal(ScriptedModel(error, GOOD), Person).invoke("x") == ADA
    assert 15 < waits[0] < 24


@pytest.mark.parametrize(
    ("error", "requests"),
    [
        (HttpError(400), 1),
        (HttpError(429, "You exceeded your current quota"), 1),
        (HttpError(429, **{"retry-after": "3600"}), 1),
        (ConnectionError("reset"), 3),
    ],
)
def test_a_providers_error_stays_what_it_is(ask, error, requests):
    model = ScriptedModel(*[error] * 3)
    with pytest.raises(type(error)) as caught:
        ask(heal(model, Person, default=None, backoff_seconds=0))
    assert caught.value is error and model.requests == requests


def test_cancellation_ends_a_wait_without_blocking_the_loop():
    model = ScriptedModel(HttpError(429, **{"retry-after": "50"}), GOOD)

    async def cancel():
        task = asyncio.create_task(heal(model, Person, default=None).ainvoke("x"))
        while not model.requests:
            await asyncio.sleep(0.001)
        await asyncio.sleep(0.02)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert model.requests == 1


@pytest.mark.parametrize("method", ["batch", "abatch"])
def test_batches_keep_their_items_apart(method):
    script = {"<a>": [NO_AGE, GOOD], "<b>": [PROSE] * 3, "<c>": [MENDABLE]}
    handler = strict(ParseWatch())
    batch = getattr(heal(ScriptedModel(script=script), Person), method)
    results = batch([*script], {"callbacks": [handler]}, return_exceptions=True)
    first, second, third = asyncio.run(results) if method == "abatch" else results
    assert first == third == ADA and isinstance(second, HealingError)
    assert handler.flush()
    assert {
        call.input_hash: (len(call.attempts), call.recovered_by) for call in stored_calls()
    } == {
        hash_input("<a>"): (2, "retry"),
        hash_input("<b>"): (3, None),
        hash_input("<c>"): (1, "repair"),
    }


def test_it_is_a_graph_node(ask):
    from langgraph.graph import START, MessagesState, StateGraph

    class State(MessagesState):
        person: Person

    handler, model = strict(ParseWatch()), ScriptedModel(NO_AGE, GOOD)
    graph = StateGraph(State).add_node("extract", heal(model, Person, output_key="person"))
    app = graph.add_edge(START, "extract").compile()
    assert ask(app, {"messages": ["Ada is 36."]}, {"callbacks": [handler]})["person"] == ADA
    assert handler.flush()
    assert [(call.chain, call.recovered_by) for call in stored_calls()] == [("extract", "retry")]


def test_the_collector_records_a_real_clients_attempts():
    handler = strict(ParseWatch())
    with MockProvider(Reply(status=429), Reply(NEGATIVE_AGE), Reply(GOOD)) as server:
        model = server.openai(temperature=0).bind(response_format=Person)
        chain = PROMPT | heal(model, Person, retry_temperature=0.7)
        assert chain.invoke(INPUT, {"callbacks": [handler]}) == ADA
    assert handler.flush()
    (call,) = stored_calls()
    assert (call.chain, call.input_hash) == ("Person", hash_input(INPUT))
    assert [
        (each.mechanism, each.temperature, [found.category for found in each.findings])
        for each in call.attempts
    ] == [(None, 0, ["provider.rate_limit"]), ("heal", 0, ["value.constraint"]), ("heal", 0.7, [])]


def test_recovery_rates_skip_the_retries_that_never_help():
    config = {"callbacks": [strict(ParseWatch())], "run_name": "people"}

    def requests(*answers, name="people", **options):
        model = ScriptedModel(*answers)
        chain = PROMPT | heal(model, Person, max_retries=1, default=None, **options)
        chain.invoke(INPUT, config | {"run_name": name})
        return model.requests

    for _ in range(3):
        requests(NO_AGE, NO_AGE)
        requests(WORDY_AGE, GOOD)
    assert config["callbacks"][0].flush()
    rates = RecoveryRates(min_retries=3, explore=0)
    eventually(lambda: requests(NO_AGE, NO_AGE, should_retry=rates) == 1)
    assert requests(WORDY_AGE, GOOD, should_retry=rates) == 2
    assert requests(NO_AGE, GOOD, name="other", should_retry=rates) == 2


def test_recovery_rates_never_wait_for_the_warehouse(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(RecoveryRates, "refresh", lambda self: released.wait())
    healed = heal(ScriptedModel(NO_AGE, GOOD), Person, should_retry=RecoveryRates())
    assert healed.invoke("x") == ADA
    released.set()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"max_retries": -1}, ValueError),
        ({"retry_prompt": "{mistake}"}, ValueError),
        ({"schema_or_parser": 3}, TypeError),
        ({"llm": "gpt-4o"}, TypeError),
        ({"llm": ScriptedModel(GOOD) | person_parser()}, TypeError),
    ],
)
def test_wrong_arguments_are_named(arguments, error):
    with pytest.raises(error, match=r"heal|retr"):
        heal(**{"llm": ScriptedModel(), "schema_or_parser": Person} | arguments).invoke("x")


def test_healing_and_watching_need_only_langchain_core():
    python("""
        import sys
        for name in ("langchain", "langchain_classic", "langgraph", "openai", "pandas", "sklearn"):
            sys.modules[name] = None
        import parsewatch
        from tests.scenarios.models import ADA, GOOD, NO_AGE, Person, ScriptedModel
        from tests.support import stored_calls

        handler = parsewatch.watch()
        assert parsewatch.heal(ScriptedModel(NO_AGE, GOOD), Person).invoke("x") == ADA
        assert handler.flush()
        assert [call.recovered_by for call in stored_calls()] == ["retry"]
    """)
