import json
import random
import re

import msgspec
import pytest

from parsewatch.privacy.hashing import HashKey
from tests.traces.checking import assert_true
from tests.traces.recordings import TRUTH, Reading, spans

OTLP = [name for name in TRUTH if not name.startswith("phoenix")]


@pytest.mark.parametrize("name", OTLP)
def test_all_that_a_trace_shows_is_read_in_any_order_and_twice(name):
    given = spans(name)
    calls = Reading(given).calls
    assert_true(calls, name)
    again = Reading(random.Random(name).sample(given * 2, len(given) * 2)).calls
    assert again == calls
    assert {call.trace_id for call in calls} <= {span.trace_id for span in given}
    assert all(call.app == "shop" and call.input_hash for call in calls)


@pytest.mark.parametrize(
    ("name", "gaps"),
    [
        ("genai-default.openai.recovers", ["text", "text"]),
        ("genai-default.anthropic.recovers", ["text", "text"]),
        ("genai.anthropic.recovers", ["tools", "tools"]),
        ("genai.vercel_ai.two_inputs", ["format", "format"]),
        ("genai.vercel_ai.cut_off", ["format"]),
        ("ai6.vercel_ai.recovers", ["format", "format"]),
        ("openinference-both.langchain.plain_chat", [None]),
    ],
)
def test_what_a_trace_cannot_show_is_in_no_call(name, gaps):
    reading = Reading(spans(f"{name}.pb.gz"))
    assert (reading.calls, reading.gaps) == ([], gaps)


def test_an_output_that_the_tracer_lost_is_not_stored_as_an_empty_one():
    (call,) = Reading(spans("langfuse.openai.fails.pb.gz")).calls
    assert [attempt.output for attempt in call.attempts] == [None, None]
    assert (call.chain, call.attempts[0].findings[0].field) == ("extract", "currency")


def test_a_failure_and_a_success_of_one_model_share_their_slice():
    calls = [Reading(spans(f"langfuse.openai.{p}.pb.gz")).calls[0] for p in ("clean", "cut_off")]
    assert {(call.chain, call.attempts[0].model) for call in calls} == {("Invoice", "gpt-4o-mini")}


@pytest.mark.parametrize("name", [name for name in OTLP if "fails" in name or "tool_arg" in name])
def test_an_input_that_the_output_and_the_errors_repeat_is_not_kept(name):
    secret = "Zofia Brandt owes for her treatment at the fertility clinic"
    sentence = "Northwind Paper bills 1,200.50 dollars."
    text = msgspec.json.encode(given := spans(name)).decode()
    for echo in (sentence, "Northwind Paper", "a lot", "dollars"):
        text = text.replace(echo, secret)
    calls = Reading(msgspec.json.decode(text, type=list[type(given[0])])).calls
    assert b"fertility" not in msgspec.json.encode(calls)
    assert len(calls) == len(Reading(given).calls)


@pytest.mark.parametrize("name", [name for name in OTLP if re.search(r"langchain.*\.recov", name)])
def test_a_templates_variables_are_the_input(name):
    (call,) = Reading(spans(name)).calls
    assert call.input_hash == HashKey("key").hash("Northwind Paper bills 1,200.50 dollars.")
    assert json.loads(call.schema)["required"] == ["vendor", "total", "currency"]
