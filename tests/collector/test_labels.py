"""Labels come from `context` and from the metadata keys that are named, and from nowhere else."""

import pytest

import parsewatch
from tests.mock_providers import Provider
from tests.scenarios.models import GOOD, INPUT, PROMPT, Person, ScriptedModel, person_parser
from tests.support import record


@pytest.fixture
def watching(user):
    user.handler = parsewatch.watch(labels=["tenant", "absent"])
    yield
    parsewatch.unwatch()


def test_only_the_named_keys_are_kept(user, watching):
    metadata = {"tenant": "acme", "session": "s-1"}
    with parsewatch.context(request_id=81, beta=True):
        (PROMPT | ScriptedModel(GOOD) | person_parser()).invoke(INPUT, {"metadata": metadata})
    (call,) = user.calls()
    assert call["labels"] == {"request_id": "81", "beta": "true", "tenant": "acme"}


def test_a_context_labels_the_calls_of_every_source(user, watching):
    client = Provider("openai", GOOD).llm.root_client
    messages = [{"role": "user", "content": "Ada is 36."}]
    with parsewatch.context(tenant="acme"):
        client.chat.completions.parse(model="m", messages=messages, response_format=Person)
        person_parser().parse(GOOD)
        user.handler.record(record(labels={"own": "1"}))
    assert len(user.json("find", "--label", "tenant=acme")) == 3
