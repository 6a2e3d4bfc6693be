"""Steps that parse, catch or raise in their own way: what is the output's fault, and what not."""

import ast
import asyncio
import json
import re
import uuid
from types import FunctionType

import pytest
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langgraph.graph import START, StateGraph
from pydantic import ValidationError

from tests.scenarios.models import GOOD, PROSE, Person, ScriptedModel, person_parser

BROKEN = '{"name": "Ada", "age": 36,}'
FENCED = f"```json\n{GOOD}\n```"


def outcomes(user):
    return [outcome for outcome, _ in user.causes()]


def strips_fence(text):
    if text.startswith("```"):
        text = text.strip("`")[4:]
    try:
        return json.loads(text)
    except ValueError:
        return {}


def substitutes(text):
    payload = re.sub(r"```(json)?", "", text).strip()
    try:
        return json.loads(payload)
    except ValueError:
        return {}


def reads_whole(text):
    try:
        return json.loads(text)
    except ValueError:
        return None


def searches(text):
    found = re.search(r"\{.*\}", text)
    try:
        return json.loads(found[0]) if found else None
    except ValueError:
        return None


def read(text):
    return json.loads(text)


def returns_the_message(text):
    try:
        return read(text)
    except ValueError as error:
        return {"problem": str(error)}


def raises_its_own(text):
    try:
        return json.loads(text)
    except ValueError:
        raise RuntimeError("The model failed.") from None


def finds_no_payload(text):
    if "{" not in text:
        raise ValueError(f"No JSON in: {text}")
    return json.loads(text)


@pytest.mark.parametrize(
    ("step", "bad"),
    [
        (strips_fence, PROSE),
        (substitutes, PROSE),
        (reads_whole, FENCED),
        (reads_whole, ""),
        (searches, BROKEN),
        (returns_the_message, BROKEN),
        (raises_its_own, BROKEN),
        (finds_no_payload, PROSE),
        (lambda text: json.loads(text[text.find("{") : text.rfind("}") + 1]), PROSE),
        (lambda text: Person(**json.loads(text)), f"[{GOOD}]"),
        (lambda text: ast.literal_eval(text), '{"name": "Ada", "age": null}'),
    ],
)
def test_a_steps_very_first_failure_is_seen(step, bad, user):
    unseen = FunctionType(step.__code__, globals())  # no earlier test has shown that it parses
    chain = ScriptedModel(bad, GOOD) | StrOutputParser() | unseen
    for _ in range(2):
        user.invoke(chain)
    assert outcomes(user) == ["failed", "first_try"]


def test_an_async_step_that_keeps_its_error_to_itself_has_failed(user):
    async def parse(message):
        text = message.content.strip()
        try:
            return json.loads(text)
        except ValueError:
            return {}

    asyncio.run((ScriptedModel(PROSE) | parse).ainvoke("Ada is 36.", user.config))
    assert outcomes(user) == ["failed"]


def reads_on_one_path(text):
    data = None
    if text.startswith("{"):
        data = json.loads(text)
    return data


def reuses_the_name(text):
    text = json.dumps({"port": 80})
    return json.loads(text)


def takes_it_on_one_path(text):
    body = '{"port": 80}'
    if not text:
        body = text
    return json.loads(body)


@pytest.mark.parametrize("step", [reads_on_one_path, reuses_the_name, takes_it_on_one_path])
def test_chat_that_never_reaches_the_reader_is_no_call(step, user):
    user.invoke(ScriptedModel(PROSE) | StrOutputParser() | step)
    assert outcomes(user) == []


def run_graph(user, *nodes):
    graph = StateGraph(dict).add_sequence(nodes).add_edge(START, nodes[0].__name__)
    user.invoke(graph.compile(), {})


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [([BROKEN, GOOD, PROSE], ["failed", "first_try", "failed"]), ([PROSE], [])],
)
def test_a_node_that_asks_and_falls_back_is_judged_once_it_shows_that_it_parses(
    outputs, expected, user
):
    model = ScriptedModel(*outputs)

    def route(state):
        reply = model.invoke("Ada is 36.")
        try:
            return {"name": json.loads(reply.content)["name"].strip(), "known": True, "n": 1}
        except ValueError:
            return {"known": False}

    for _ in outputs:
        run_graph(user, route)
    assert outcomes(user) == expected


def test_prose_fails_where_the_prompt_asked_for_the_keys_of_the_nodes_class(user):
    model = ScriptedModel(PROSE)

    def extract(state):
        reply = model.invoke(person_parser().get_format_instructions())
        try:
            return {"person": Person.model_validate_json(reply.content)}
        except ValidationError:
            return {"person": None}

    run_graph(user, extract)
    assert [(call["outcome"], call["schema"]["title"]) for call in user.calls()] == [
        ("failed", "Person")
    ]


def check_draft(state):
    try:
        return {"data": json.loads(state["draft"])}
    except ValueError as error:
        return {"error": str(error)}


def check_in_own_words(state):
    try:
        return {"data": json.loads(state["draft"])}
    except ValueError:
        return {"error": "Unreadable."}


def load_settings(state):
    try:
        return {"settings": json.loads(state.get("file", ""))}
    except ValueError as error:
        return {"error": str(error)}


def cite_the_manual(state):
    return {"answer": "The manual explains OUTPUT_PARSING_FAILURE."}


@pytest.mark.parametrize(
    ("node", "output", "expected"),
    [
        (check_draft, f"{PROSE}\n", ["failed"]),
        (check_in_own_words, BROKEN, ["failed"]),
        (load_settings, PROSE, []),
        (cite_the_manual, PROSE, []),
    ],
)
def test_a_nodes_error_counts_only_if_it_took_the_output(node, output, expected, user):
    def ask(state):
        return {"draft": ScriptedModel(output).invoke("Ada is 36.").content.strip()}

    run_graph(user, ask, node)
    assert outcomes(user) == expected


class Row(Person):
    owner_id: int


@pytest.mark.parametrize(
    ("parser", "step", "outcome"),
    [
        (person_parser(), lambda person: Row(**person.model_dump()), "first_try"),
        (JsonOutputParser(), lambda data: Row(**data), "failed"),
        (JsonOutputParser(), lambda data: uuid.UUID("unset"), "first_try"),
        (JsonOutputParser(), lambda data: uuid.UUID(data["name"]), "failed"),
    ],
)
def test_a_later_error_counts_only_if_it_is_about_what_the_model_was_to_give(
    parser, step, outcome, user
):
    user.invoke(ScriptedModel(GOOD) | parser | step)
    assert outcomes(user) == [outcome]
