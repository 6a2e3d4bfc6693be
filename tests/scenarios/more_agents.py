"""Agents and graphs as users build them."""

import asyncio
import json
import operator
from typing import Annotated, Any, TypedDict

from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import JsonOutputParser, PydanticOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from pydantic import BaseModel, ValidationError
from pytest import raises

from tests.scenarios.agents import save_person
from tests.scenarios.models import (
    ACME,
    ADA,
    GOOD,
    INPUT,
    NO_AGE,
    PROMPT,
    PROSE,
    QUESTION,
    WORDY_AGE,
    Company,
    Person,
    ScriptedModel,
    person_parser,
    tool_reply,
)
from tests.scenarios.truth import bad, failed, first_try, recovered, scenario


class State(TypedDict, total=False):
    text: str
    todo: list[str]
    draft: Any
    error: Any
    errors: Annotated[list, operator.add]
    is_valid: bool


def _line(*nodes, state=State):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0].__name__)


@scenario(recovered(bad("no_output")), other_requests=1)
def agent_names_an_unknown_tool(handlers):
    """No tool run starts for the first turn."""
    model = ScriptedModel(tool_reply("store", GOOD), tool_reply("save_person", GOOD), "Saved.")
    create_agent(model, [save_person]).invoke(QUESTION, {"callbacks": handlers})
    return model.requests


@scenario(failed(bad("wrong_type", "age")), recovered(bad("missing_field", "staff")), ordered=False)
def agent_gives_up_on_a_tool_and_answers(handlers):
    """The tool's arguments and the final answer have different schemas."""
    model = ScriptedModel(
        tool_reply("save_person", WORDY_AGE),
        tool_reply("Company", '{"title": "Acme"}'),
        tool_reply("Company", ACME),
    )
    agent = create_agent(model, [save_person], response_format=ToolStrategy(Company), name="clerk")
    asyncio.run(agent.ainvoke(QUESTION, {"callbacks": handlers}))
    return model.requests


@scenario(recovered(bad("missing_field", "age")), first_try(), other_requests=1)
def hand_built_agent_with_parallel_tool_calls(handlers):
    """One of two calls is wrong and is made again. The turn after that is new work."""
    model = ScriptedModel(
        tool_reply("save_person", GOOD, NO_AGE),
        *(tool_reply("save_person", GOOD) for _ in "12"),
        "OK.",
    )

    def chat(state):
        return {"messages": [model.bind_tools([save_person]).invoke(state["messages"])]}

    graph = _line(chat, state=MessagesState).add_node("tools", ToolNode([save_person]))
    graph.add_conditional_edges("chat", tools_condition).add_edge("tools", "chat")
    list(graph.compile().stream(QUESTION, {"callbacks": handlers}, stream_mode="messages"))
    return model.requests


@scenario(first_try(), other_requests=1)
def tool_body_raises_a_validation_error(handlers):
    """The arguments were fine; the tool's own data is not."""

    @tool
    def look_up(name: str) -> str:
        """Look a person up."""
        return str(Person(name=name, age="unknown"))

    model = ScriptedModel(tool_reply("look_up", NO_AGE), "Not found.")
    create_agent(model, [look_up]).invoke(QUESTION, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), recovered(bad("syntax")), other_requests=1, ordered=False)
def tool_runs_a_chain_of_its_own(handlers):
    """An extraction inside a tool inside an agent."""
    model = ScriptedModel(tool_reply("read", '{"text": "Ada"}'), PROSE, GOOD, "Done.")

    @tool
    def read(text: str) -> str:
        """Read a text."""
        chain = (PROMPT | model | person_parser()).with_retry(wait_exponential_jitter=False)
        return chain.invoke({"text": text}).name

    create_agent(model, [read]).invoke(QUESTION, {"callbacks": handlers})
    return model.requests


@scenario(recovered(bad("wrong_type", "age")), other_requests=1)
def classic_tool_calling_agent(handlers):
    """AgentExecutor, with a tool that turns its validation error into an observation."""
    forgiving = save_person.model_copy(update={"handle_validation_error": True})
    model = ScriptedModel(
        tool_reply("save_person", WORDY_AGE), tool_reply("save_person", GOOD), "Saved."
    )
    prompt = ChatPromptTemplate([("user", "{text}"), ("placeholder", "{agent_scratchpad}")])
    agent = create_tool_calling_agent(model, [forgiving], prompt)
    AgentExecutor(agent=agent, tools=[forgiving]).invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(failed(bad("syntax")), first_try(), first_try())
def graph_works_through_a_list(handlers):
    """Each turn of the loop has another document, so none is a retry."""
    model = ScriptedModel(PROSE, GOOD, GOOD)

    def extract(state):
        text, *rest = state["todo"]
        try:
            return {
                "draft": (PROMPT | model | person_parser()).invoke({"text": text}),
                "todo": rest,
            }
        except OutputParserException as error:
            return {"errors": [str(error)], "todo": rest}

    graph = _line(extract).add_conditional_edges(
        "extract", lambda s: "extract" if s["todo"] else END
    )
    graph.compile().invoke({"todo": ["Bob is 50.", "Ada is 36.", "Eve"]}, {"callbacks": handlers})
    return model.requests


@scenario(recovered(bad("missing_field", "age")), other_requests=1)
def graph_reflects_before_it_corrects(handlers):
    """A chat turn stands between the failure and its retry, in a graph with a pydantic state."""
    model = ScriptedModel(NO_AGE, "The age is absent.", GOOD)

    class Work(BaseModel):
        text: str
        hint: str = ""
        draft: Any = None
        error: str | None = None

    def extract(state):
        chain = PROMPT | model | JsonOutputParser()
        return {"draft": chain.invoke({"text": f"{state.text} {state.hint}".strip()})}

    def review(state):
        try:
            Person(**state.draft)
        except ValidationError as error:
            return Command(update={"error": str(error)}, goto="reflect")
        return Command(update={"error": None}, goto=END)

    def reflect(state):
        return {"hint": model.invoke(f"What went wrong? {state.error}").content}

    graph = _line(extract, review, state=Work).add_node(reflect).add_edge("reflect", "extract")
    graph.compile().invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(recovered(bad("syntax")))
def node_parses_and_passes_its_whole_state_on(handlers):
    """One node asks, parses and catches. The old error is still in the state when it succeeds."""
    model = ScriptedModel(PROSE, GOOD)

    def extract(state):
        answer = model.invoke(f"{state['text']} {state.get('error', '')}").content
        try:
            return {**state, "draft": json.loads(answer)}
        except ValueError as error:
            return {**state, "error": f"Not JSON: {error}"}

    graph = _line(extract)
    graph.add_conditional_edges("extract", lambda s: END if s.get("draft") else "extract")
    graph.compile().invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), other_requests=1)
def graph_error_is_about_something_else(handlers):
    """A node reports an outage of its own, after an extraction and after chat."""
    model = ScriptedModel(GOOD, PROSE)
    for parser in (person_parser(), StrOutputParser()):

        def ask(state, parser=parser):
            return {"draft": (PROMPT | model | parser).invoke(state), "error": None}

        def save(state):
            return {"error": "the database is down"}

        _line(ask, save).compile().invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(failed(bad("missing_field", "age")), first_try())
def graph_validates_the_earlier_of_two_answers(handlers):
    """The validating node is about the person, though the company came later."""
    model = ScriptedModel(NO_AGE, ACME)

    def person(state):
        return {"draft": (PROMPT | model | JsonOutputParser()).invoke(state)}

    def company(state):
        (PROMPT | model | PydanticOutputParser(pydantic_object=Company)).invoke(state)

    def validate(state):
        return {"draft": Person(**state["draft"])}

    with raises(ValidationError):
        _line(person, company, validate).compile().invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def subgraph_is_run_again(handlers):
    """The outer graph validates what an inner one extracted, and only sets a flag."""
    model = ScriptedModel(NO_AGE, GOOD)

    def ask(state):
        return {"draft": (PROMPT | model | JsonOutputParser(pydantic_object=Person)).invoke(state)}

    def check(state):
        return {"is_valid": "age" in state["draft"]}

    graph = StateGraph(State).add_node("extract", _line(ask).compile()).add_node(check)
    graph.add_edge(START, "extract").add_edge("extract", "check")
    graph.add_conditional_edges("check", lambda s: END if s["is_valid"] else "extract")
    assert graph.compile().invoke(INPUT, {"callbacks": handlers})["draft"] == ADA.model_dump()
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def graph_feeds_the_error_back_as_a_message(handlers):
    """No key of the state holds the error."""
    model = ScriptedModel(NO_AGE, GOOD)

    def ask(state):
        return {"messages": [model.invoke(state["messages"])]}

    def review(state):
        try:
            Person.model_validate_json(state["messages"][-1].content)
        except ValidationError as error:
            return Command(update={"messages": [("user", str(error))]}, goto="ask")
        return None

    _line(ask, review, state=MessagesState).compile().invoke(QUESTION, {"callbacks": handlers})
    return model.requests


@scenario(failed(bad("provider")), other_requests=1)
def agent_meets_an_outage(handlers):
    """It is a call where a structured answer was due, and not where the agent might just chat."""
    model = ScriptedModel(TimeoutError(), TimeoutError())
    for answer in (ToolStrategy(Person), None):
        agent = create_agent(model, [save_person], response_format=answer)
        with raises(TimeoutError):
            agent.invoke(QUESTION, {"callbacks": handlers})
    return model.requests
