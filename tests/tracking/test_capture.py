"""Each structured answer is recorded once, with its schema and its real cause. Chat is not."""

import asyncio
import json
from typing import TypedDict
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.output_parsers import (
    BaseOutputParser,
    JsonOutputParser,
    PydanticOutputParser,
    StrOutputParser,
)
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel, ValidationError

import parsewatch
from tests.mock_providers import Answer, Provider, chunk, error, events


class Course(BaseModel):
    name: str
    credit: int


class State(TypedDict, total=False):
    text: str
    course: Course
    error: str | None
    tries: int


@tool
def enrol(course: str, seats: int) -> str:
    """Reserve seats on a course."""
    return "reserved"


GOOD = '{"name": "Algebra", "credit": 3}'
BAD = '{"name": "Algebra", "credit": "3 credits"}'
PROMPT = ChatPromptTemplate.from_messages([("system", "Be brief."), ("human", "Read: {text}")])
PARSER = PydanticOutputParser(pydantic_object=Course)
INPUT = {"text": "Algebra, 3 credits"}
ASK = {"messages": [("user", "Two seats on Algebra, please.")]}


def says(*replies):
    return FakeListChatModel(responses=list(replies))


# Plain chat and unrelated errors


def test_chat_is_not_recorded_when_a_later_step_reads_a_json_file(user, tmp_path):
    settings = tmp_path / "settings.json"
    settings.write_text('{"signature": " The registry"}')

    def add_signature(text):
        with settings.open() as file:
            return text + json.loads(file.read())["signature"]

    chain = PROMPT | says("Your seat is booked.") | StrOutputParser() | add_signature
    assert user.invoke(chain, INPUT) == "Your seat is booked. The registry"
    assert user.causes() == []


def test_chat_is_not_recorded_when_a_later_steps_name_happens_to_hold_parse(user):
    def to_sparse_vector(text):
        return [len(word) for word in text.split()]

    chain = PROMPT | says("Good morning") | StrOutputParser() | to_sparse_vector
    assert user.invoke(chain, INPUT) == [4, 7]
    assert user.causes() == []


def test_a_later_nodes_outage_leaves_a_validated_answer_good(user):
    graph = StateGraph(State)
    graph.add_node("ask", lambda state: {"course": (PROMPT | says(GOOD) | PARSER).invoke(state)})
    graph.add_node("save", lambda state: {"error": "server closed the connection unexpectedly"})
    graph.add_edge(START, "ask").add_edge("ask", "save")
    assert user.invoke(graph.compile(), INPUT)["course"].credit == 3
    assert user.causes() == [("first_try", [None])]


# Schema, version and hash


def test_a_subclass_that_calls_super_records_what_its_base_does(user):
    class Logging(parsewatch.ParseWatch):
        def on_chain_start(self, *args, **kwargs):
            return super().on_chain_start(*args, **kwargs)

    chain = PROMPT | says(BAD) | JsonOutputParser(pydantic_object=Course)
    for handler in (parsewatch.ParseWatch(), Logging()):
        user.handler = handler
        user.invoke(chain, INPUT)
        handler.flush(60)
    keys = ("schema", "prompt_version", "input_hash")
    base, subclass = ({key: call.get(key) for key in keys} for call in user.calls())
    assert all(base.values())
    assert subclass == base


def test_a_rate_limit_does_not_change_the_prompt_version(user):
    answer = Answer(call=("Course", GOOD))
    llm = Provider("openai", answer, error(429, "Slow down."), answer).llm
    structured = llm.with_structured_output(Course, method="function_calling")
    chain = PROMPT | structured.with_retry(wait_exponential_jitter=False)
    assert [user.invoke(chain, INPUT).credit for _ in range(2)] == [3, 3]
    calm, limited = (call["prompt_version"] for call in user.calls())
    assert calm and limited == calm


def test_one_fault_in_a_graph_is_one_type_whether_or_not_it_recovers(user):
    llm = says(BAD, GOOD, BAD, BAD)

    def generate(state):
        return {"text": llm.invoke("Describe the course.").content, "tries": 1}

    def validate(state):
        try:
            return {"course": Course.model_validate_json(state["text"]), "error": None}
        except ValidationError as problem:
            return {"error": str(problem)}

    def correct(state):
        return {"text": llm.invoke(f"Fix {state['text']}: {state['error']}").content, "tries": 2}

    graph = StateGraph(State).add_node(generate).add_node(validate).add_node(correct)
    graph.add_edge(START, "generate").add_edge("generate", "validate")
    graph.add_edge("correct", "validate")
    graph.add_conditional_edges(
        "validate", lambda state: "correct" if state["error"] and state["tries"] < 2 else END
    )
    for _ in range(2):
        user.invoke(graph.compile(name="catalogue"), {"tries": 0})
    assert [outcome for outcome, _ in user.causes()] == ["recovered", "failed"]
    assert [each["count"] for each in user.report()["failure_types"]] == [2]


# Failures that raise nothing


def test_a_parser_that_returns_its_exceptions_has_failed(user):
    class Forgiving(BaseOutputParser[dict]):
        def parse(self, text):
            try:
                return {"data": Course.model_validate_json(text), "errors": []}
            except ValidationError as problem:
                return {"data": None, "errors": [problem]}

    assert user.invoke(PROMPT | says(BAD) | Forgiving(), INPUT)["errors"]
    assert [outcome for outcome, _ in user.causes()] == ["failed"]


@pytest.mark.parametrize(
    "text",
    [
        '<function_calls><invoke name="enrol"><parameter name="course">Algebra</parameter>'
        '<parameter name="seats">2</parameter></invoke></function_calls>',
        'I will reserve them now.\nenrol{"course": "Algebra", "seats": 2}',
    ],
    ids=["markup", "name_and_json"],
)
def test_an_agents_tool_call_that_arrives_as_text_is_a_failure(user, text):
    agent = create_agent(Provider("openai", text).llm, [enrol])
    assert user.invoke(agent, ASK)["messages"][-1].content == text
    assert user.causes() == [("failed", ["response.tool_protocol"])]


def test_an_agents_empty_reply_that_is_flagged_as_a_malformed_call_is_a_failure(user):
    llm = Provider("openai", Answer(finish="MALFORMED_FUNCTION_CALL")).llm
    assert user.invoke(create_agent(llm, [enrol]), ASK)["messages"][-1].content == ""
    assert user.causes() == [("failed", ["response.tool_protocol"])]


# JSON modes with no parser


def test_ollamas_json_format_is_recorded_without_a_parser(user):
    llm = Provider("ollama", Answer('{"name": "Alg', finish="length"), format="json").llm
    assert user.invoke(llm).content == '{"name": "Alg'
    assert user.causes() == [("failed", ["response.truncated"])]


def test_geminis_response_schema_is_recorded_without_a_parser(user):
    mode = {"response_mime_type": "application/json", "response_schema": Course.model_json_schema()}
    assert user.invoke(Provider("gemini", BAD, **mode).llm).text == BAD
    assert [causes for _, causes in user.causes()] == [["value.unit_in_number"]]


def test_the_responses_apis_text_format_is_recorded_without_a_parser(user):
    form = {"type": "json_schema", "name": "Course", "schema": Course.model_json_schema()}
    assert user.invoke(Provider("responses", BAD).llm.bind(text={"format": form})).text == BAD
    assert [causes for _, causes in user.causes()] == [["value.unit_in_number"]]


# Streams


def test_an_error_in_mid_stream_is_one_call(user):
    failure = {"error": {"message": "Something broke.", "type": "server_error"}}
    llm = Provider("openai", events(chunk('{"name": "Alg'), failure)).llm
    assert isinstance(user.stream(llm | PARSER), Exception)
    assert [outcome for outcome, _ in user.causes()] == ["failed"]


def test_live_streams_among_thousands_of_open_runs_are_all_recorded_with_their_input(user):
    count, other_runs = 300, [uuid4() for _ in range(12_000)]
    everyone = asyncio.Barrier(count + 1)

    class Waiting(BaseChatModel):
        """Answers once every request, and then every other run, is open."""

        _llm_type = property(lambda self: "waiting")

        def _generate(self, *args, **kwargs):
            raise NotImplementedError

        async def _astream(self, *args, **kwargs):
            await everyone.wait()
            await everyone.wait()
            yield ChatGenerationChunk(message=AIMessageChunk(GOOD))

    chain = PROMPT | Waiting() | PARSER

    async def read(number):
        return [each async for each in chain.astream({"text": str(number)}, user.config)]

    async def crowd():
        await everyone.wait()
        for run_id in other_runs:
            user.handler.on_chain_start({}, {}, run_id=run_id)
        await everyone.wait()

    async def read_all():
        await asyncio.gather(crowd(), *map(read, range(count)))

    asyncio.run(read_all())
    calls = user.calls()
    hashes = {call.get("input_hash") for call in calls} - {None}
    assert (len(calls), len(hashes)) == (count, count)
