"""What is not seen is counted, and `doctor` says where it ran and how to see it."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.output_parsers import PydanticOutputParser, StrOutputParser

import parsewatch
from parsewatch.collector.health import check_health
from parsewatch.collector.health.coverage import CURE
from parsewatch.records import Tally
from parsewatch.warehouse.ingest import Ingest
from tests.scenarios.models import GOOD, INPUT, PROMPT, PROSE, Person, ScriptedModel, person_parser
from tests.support import python


def coverage(user):
    (app,) = user.json("doctor")["coverage"]
    return app["judged"], app["chat"], app["unjudged"]


def chat(*outputs):
    return PROMPT | ScriptedModel(*outputs) | StrOutputParser()


@pytest.mark.parametrize("is_async", [False, True])
def test_doctor_names_the_line_whose_json_nothing_judges(is_async, user):
    chain = chat(*[GOOD] * 12)

    async def ask():
        return await chain.ainvoke(INPUT, user.config)

    for _ in range(12):
        json.loads(asyncio.run(ask()) if is_async else chain.invoke(INPUT, user.config))
    done = user.cli("doctor")
    assert (done.returncode, coverage(user), user.calls()) == (1, (0, 0, 12), [])
    assert "test_coverage.py:" in done.stdout and CURE in done.stdout


def test_following_the_advice_has_each_response_judged(user):
    names = {"prompt": PROMPT, "llm": ScriptedModel(GOOD, PROSE), "YourClass": Person}
    exec(CURE, {"PydanticOutputParser": PydanticOutputParser}, names)
    for _ in range(2):
        user.invoke(names["chain"], INPUT)
    user.handler = parsewatch.watch()
    try:
        for _ in range(300):
            person_parser().parse(chat(GOOD).invoke(INPUT))
    finally:
        parsewatch.unwatch()
    assert coverage(user) == (302, 0, 0)


def test_a_chat_that_shows_json_now_and_then_is_no_problem(user):
    chain = chat(*[GOOD] * 50, *[PROSE] * 250)
    for _ in range(300):
        user.invoke(chain, INPUT)
    assert (coverage(user), user.json("doctor")["problems"]) == ((0, 250, 50), [])


def test_a_script_that_only_chats_is_counted_at_its_exit():
    python("""
import parsewatch
from langchain_core.language_models import FakeListChatModel
parsewatch.watch(app="chat")
FakeListChatModel(responses=["Hello."]).invoke("Hi")
""")
    assert [(each.app, each.chat) for each in check_health().coverage] == [("chat", 1)]


def test_a_handler_that_is_called_from_another_thread_counts_its_unread_frames(user):
    class Forwarding(parsewatch.ParseWatch):
        def on_chain_start(self, *args, **kwargs):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(super().on_chain_start, *args, **kwargs).result()

    user.handler = Forwarding()
    for _ in range(5):
        user.invoke(PROMPT | ScriptedModel(GOOD) | person_parser(), INPUT)
    state = user.json("doctor")
    assert state["coverage"][0]["unread_frames"] == 10
    assert "could not be found on the stack" in state["problems"][0]


def test_a_tally_counts_once_in_any_order_and_stops_being_a_problem(warehouse):
    def tally(key, count, days_ago):
        return Tally(key * 32, time.time() - days_ago * 86_400, "app", "unjudged", "a.py:1", count)

    ingest = Ingest(warehouse)
    ingest.write([], [tally("a", 30, 2), tally("a", 20, 2), tally("b", 99, 20)])
    ingest.write([], [tally("a", 10, 2), tally("c", 5, 3)])
    state = check_health(warehouse)
    assert (state.coverage[0].unjudged, state.problems, len(state.notes)) == (35, [], 1)
