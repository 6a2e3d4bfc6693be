"""Hand-built LangGraph graphs, and trustcall."""

import json
from typing import Any, TypedDict

from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import ValidationError

from tests.scenarios.models import (
    ADA,
    GOOD,
    INPUT,
    NEGATIVE_AGE,
    NO_AGE,
    PROMPT,
    PROSE,
    QUESTION,
    WORDY_AGE,
    Person,
    ScriptedModel,
    person_parser,
    tool_reply,
)
from tests.scenarios.truth import bad, failed, first_try, recovered, scenario


class State(TypedDict, total=False):
    text: str
    draft: Any
    errors: list[str]
    tries: int
    person: dict


def _correction_graph(model, parser, validate_draft, max_tries):
    """extract -> validate -> correct -> validate, with errors kept as strings in the state."""
    chain = PROMPT | model | parser

    def extract(state):
        return {"draft": chain.invoke({"text": state["text"]}), "tries": 1}

    def validate(state):
        try:
            return {"person": validate_draft(state["draft"]).model_dump(), "errors": []}
        except ValidationError as error:
            return {
                "errors": [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
            }

    def correct(state):
        text = f"{state['text']}\nFix these errors: {state['errors']}"
        return {"draft": chain.invoke({"text": text}), "tries": state["tries"] + 1}

    def route(state):
        return "correct" if state["errors"] and state["tries"] < max_tries else END

    graph = StateGraph(State).add_node(extract).add_node(validate).add_node(correct)
    graph.add_edge(START, "extract").add_edge("extract", "validate").add_edge("correct", "validate")
    return graph.add_conditional_edges("validate", route).compile()


@scenario(recovered(bad("missing_field", "age"), bad("invalid_value", "age")))
def graph_correction_loop_recovers(handlers):
    """The parser run succeeds each time, and the validate node overrules it twice."""
    model = ScriptedModel(NO_AGE, NEGATIVE_AGE, GOOD)
    graph = _correction_graph(model, JsonOutputParser(), Person.model_validate, max_tries=3)
    assert graph.invoke(INPUT, {"callbacks": handlers})["person"] == ADA.model_dump()
    return model.requests


@scenario(failed(bad("syntax"), bad("wrong_type", "age")))
def graph_correction_loop_gives_up(handlers):
    """No structured parser runs, and the graph ends normally with errors in its state."""
    model = ScriptedModel(PROSE, WORDY_AGE)
    graph = _correction_graph(model, StrOutputParser(), Person.model_validate_json, max_tries=2)
    assert graph.invoke(INPUT, {"callbacks": handlers})["errors"]
    return model.requests


@scenario(recovered(bad("syntax")), first_try(), ordered=False)
def graph_retry_policy_with_fan_out(handlers):
    """Two parallel tasks of one node, of which RetryPolicy reruns only one."""
    model = ScriptedModel(script={"first": [PROSE, GOOD], "second": [GOOD]})

    def extract(state):
        assert (PROMPT | model | person_parser()).invoke(state) == ADA

    policy = RetryPolicy(retry_on=OutputParserException, initial_interval=0, jitter=False)
    graph = StateGraph(State).add_node(extract, retry_policy=policy)
    graph.add_conditional_edges(
        START, lambda _: [Send("extract", {"text": text}) for text in ("first", "second")]
    )
    graph.compile().invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), first_try())
def graph_interrupt_is_not_a_failure(handlers):
    """Resuming reruns the node from its top, so the model is asked again. That is no retry."""
    model = ScriptedModel(GOOD, GOOD)

    def review(state):
        person = (PROMPT | model | person_parser()).invoke({"text": state["text"]})
        interrupt("Approve?")
        return {"person": person.model_dump()}

    graph = StateGraph(State).add_node(review).add_edge(START, "review")
    app = graph.compile(checkpointer=InMemorySaver())
    config = {"callbacks": handlers, "configurable": {"thread_id": "1"}}
    assert "__interrupt__" in app.invoke(INPUT, config)
    assert app.invoke(Command(resume=True), config)["person"] == ADA.model_dump()
    return model.requests


@scenario(recovered(bad("missing_field", "age")), requires="trustcall")
def trustcall_patches(handlers):
    """trustcall repairs a tool call by asking for a JSON patch."""
    from trustcall import create_extractor

    first = tool_reply("Person", NO_AGE)
    patch = {
        "json_doc_id": first.tool_calls[0]["id"],
        "planned_edits": "Add the age.",
        "patches": [{"op": "add", "path": "/age", "value": 36}],
    }
    model = ScriptedModel(first, tool_reply("PatchFunctionErrors", json.dumps(patch)))
    extractor = create_extractor(model, tools=[Person], tool_choice="Person")
    assert extractor.invoke(QUESTION, {"callbacks": handlers})["responses"] == [ADA]
    return model.requests
