"""Packages that are built on LangChain, under `watch()`, with planted failures."""

import asyncio
import json
import os

import pytest
from langchain_core.documents import Document
from pydantic import BaseModel

import parsewatch
from tests.mock_providers import Answer, Provider
from tests.user import outcome_of

os.environ["RAGAS_DO_NOT_TRACK"] = "true"


class Person(BaseModel):
    name: str
    age: int


class Text(BaseModel):
    text: str


GOOD, WORDY = '{"name": "Ada", "age": 36}', '{"name": "Ada", "age": "36岁"}'
UNIT = "value.unit_in_number"


@pytest.fixture(autouse=True)
def watching(user):
    user.handler = parsewatch.watch()
    user.handler.raise_error = True
    yield
    parsewatch.unwatch()


def ragas_prompt():
    class Extract(pytest.importorskip("ragas.prompt").PydanticPrompt):
        instruction, input_model, output_model = "Extract the person.", Text, Person

    return Extract()


def ask_ragas(llm):
    return outcome_of(asyncio.run, ragas_prompt().generate(llm, Text(text="Ada is 36.")))


def unjudged(user):
    return sum(app["unjudged"] for app in user.json("doctor")["coverage"])


def test_ragas_repairs_within_one_call(user):
    good_fix, bad_fix = (json.dumps({"text": text}) for text in (GOOD, WORDY))
    replies = [f"Sure: {GOOD}", WORDY, good_fix, WORDY, bad_fix]
    llm = pytest.importorskip("ragas.llms").LangchainLLMWrapper(Provider("openai", *replies).llm)
    for _ in range(3):
        ask_ragas(llm)
    assert user.causes() == [
        ("first_try", [None]),
        ("recovered", [UNIT, None]),
        ("failed", [UNIT, UNIT]),
    ]


def test_a_failure_that_ragas_tells_no_callback_of_is_unjudged(user):
    ask_ragas(Provider("openai", WORDY).llm)
    assert (user.causes(), unjudged(user)) == ([], 1)


def test_kor(user):
    kor = pytest.importorskip("kor")
    schema, validator = kor.from_pydantic(Person)
    replies = [f'<json>{{"person": {text}}}</json>' for text in (GOOD, WORDY, "{'name': 'Ada'}")]
    chain = kor.create_extraction_chain(
        Provider("openai", *replies).llm,
        schema,
        encoder_or_encoder_class="json",
        validator=validator,
    )
    for _ in replies:
        chain.invoke("Ada is 36.")
    assert user.causes() == [
        ("first_try", [None]),
        ("failed", [UNIT]),
        ("failed", ["syntax.non_json_dialect"]),
    ]
    assert len({(call["chain"], call["prompt_version"]) for call in user.calls()}) == 1


def test_langmem(user):
    edit = {"op": "replace", "path": "/age", "value": 36}
    patch = {"json_doc_id": "call00001", "planned_edits": "Drop the unit.", "patches": [edit]}
    calls = [("Person", GOOD), ("Person", WORDY), ("PatchFunctionErrors", json.dumps(patch))]
    llm = Provider("openai", *(Answer(call=call) for call in calls), "Nothing to keep.").llm
    manager = pytest.importorskip("langmem").create_memory_manager(llm, schemas=[Person])
    for _ in range(3):
        manager.invoke({"messages": [("user", "Ada is 36.")]})
    assert user.causes() == [("first_try", [None]), ("recovered", [UNIT, None])]


def transform(*replies, **options):
    graphs = pytest.importorskip("langchain_experimental.graph_transformers")
    transformer = graphs.LLMGraphTransformer(Provider("openai", *replies).llm, **options)
    for _ in replies:
        outcome_of(transformer.convert_to_graph_documents, [Document("Ada knows Bob.")])


def test_the_graph_transformer(user):
    transform(
        *(
            json.dumps({"nodes": [node], "relationships": []})
            for node in ({"id": "Ada", "type": "Person"}, {"id": "Ada"})
        )
    )
    assert user.causes() == [("first_try", [None]), ("failed", ["shape.missing_field"])]


def test_the_graph_transformer_without_tools_is_unjudged(user):
    row = (
        '[{"head": "Ada", "head_type": "P", "relation": "KNOWS", "tail": "Bob", "tail_type": "P"}]'
    )
    transform(row, row[:40], ignore_tool_usage=True)
    assert (user.causes(), unjudged(user)) == ([], 2)
