"""Pieces of the input stay out of errors, and the program's own words stay in."""

import json
import textwrap
import urllib.parse
from typing import Annotated, Literal

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from pydantic import AfterValidator, BaseModel, create_model, field_validator

from tests.privacy.planting import TEXT, chain, prepared
from tests.support import record

LETTER = f'{TEXT}\n\nShe writes "soon", from account 44172231.\n' + "More text. " * 500
CHINESE = "客户王小明住在杭州市西湖区，欠了三年的灯油钱。张伟是担保人。"
THAI = "สวัสดีครับผมชื่อสมชายอยู่กรุงเทพ"
RULE = "credit must be a whole number between one and ten"


class Course(BaseModel):
    level: Literal["Graduate School", "Evening Class"] = "Evening Class"
    credit: int

    @field_validator("credit")
    @classmethod
    def is_small(cls, credit):
        raise ValueError("credit must be a whole number between one and ten")


def rejecting(message):
    """A type of string that no value passes."""

    def reject(_):
        raise ValueError(message)

    return Annotated[str, AfterValidator(reject)]


def quote_schema(message):
    return create_model("Quote", quote=(rejecting(message), ...))


def stored_error(error, given):
    attempt = {"output": '{"name": "x", "credit": 3}', "error": error}
    return prepared(record(input=given, attempts=[attempt]))[0].attempts[0].error


@pytest.mark.parametrize(
    ("given", "piece"),
    [
        *((LETTER, LETTER[start:end]) for start, end in ((0, 50), (0, 12), (8, 47), (35, 66))),
        (LETTER, LETTER),
        (LETTER, textwrap.fill(TEXT, 20)),
        (LETTER, TEXT.lower()),
        (LETTER, TEXT.upper()),
        (LETTER, json.dumps(json.dumps(LETTER[60:110]))),
        (LETTER, repr(LETTER[60:110])),
        *((LETTER, piece) for piece in ("Quorvane", "zelda quorvane", "44172231", "'quorvane'")),
        *((CHINESE, piece) for piece in ("王小明", "“张伟”", CHINESE[4:12], json.dumps(CHINESE))),
        (LETTER, urllib.parse.quote(TEXT[:29])),
        (LETTER, "'lantern'"),
        (CHINESE, urllib.parse.quote_plus(CHINESE[:12])),
        (CHINESE, repr(CHINESE[:12].encode())),
        (THAI, THAI[9:26]),
        ({"user": "zelda", "balance": 8200.55}, "8200.55"),
        ({"user": "zelda", "account": 44172231}, "zelda 44172231"),
        ("filler words " * 80_000 + TEXT, TEXT[20:]),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_piece_of_the_input_leaves_an_error(given, piece):
    error = stored_error(f"no match with {piece} here", given)
    left = error.removeprefix("no match with").removesuffix("here").replace("[input]", "")
    assert error.startswith("no match with")
    assert sum(map(str.isalnum, left)) <= 2, error


@pytest.mark.parametrize(
    ("error", "given"),
    [
        ("credit must be positive", "The credit must be paid. Name: Ada"),
        ("KeyError: 'credit'", "name: x, credit: 3"),
        ("学分必须是整数", "数据结构，3学分"),
        ("Date is in the future", "Invoice Date: 2031-01-01"),
        (RULE, [("system", f"Mind that {RULE}."), ("user", "Algebra")]),
        (RULE, {"text": "Algebra", "format_instructions": f"Mind that {RULE}."}),
    ],
)
def test_a_static_message_stays(error, given):
    assert stored_error(error, given) == error


@pytest.mark.parametrize("where", ["template", "variable"])
def test_rules_choices_and_stock_messages_stay_though_the_prompt_holds_them(user, where):
    rules = f"{RULE}. Input should be 'Graduate School' or 'Evening Class'."
    steps = chain('{"level": "x", "credit": 3}', Course, "{text} " + rules * (where == "template"))
    user.invoke(steps, {"text": rules if where == "variable" else TEXT})
    (attempt,) = user.calls()[0]["attempts"]
    assert "[input]" not in json.dumps(attempt)
    assert RULE in [finding.get("detail") for finding in attempt["findings"]]


def test_a_validators_quotation_reaches_no_export_report_or_alert(user):
    schema = quote_schema(f"quote not found in source: {LETTER}")
    user.invoke(chain('{"quote": "zzz"}', schema), {"text": LETTER})
    shown = json.dumps([user.calls(), user.report(), user.cli("check").stdout])
    assert "quote not found in source: [input]" in user.report()["failure_types"][0]["title"]
    assert "Quorvane" not in shown


def test_input_in_a_tools_error_is_not_stored(user):
    agents = pytest.importorskip("langchain.agents")

    class ToolCaller(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

    @tool
    def look_up(account: rejecting(f"no such account in: {TEXT[:50]}")):
        """Look up an account."""

    request = AIMessage("", tool_calls=[{"name": "look_up", "args": {"account": "x"}, "id": "1"}])
    agent = agents.create_agent(ToolCaller(messages=iter([request, "Sorry."])), [look_up])
    user.invoke(agent, {"messages": [("user", TEXT)]})
    assert "no such account in: [input]" in user.calls()[0]["attempts"][0]["error"]


def test_an_echo_of_input_that_only_the_retrys_prompt_holds_is_masked(user):
    retry = chain(f"I only see: {TEXT}", Course, "Extract: {text}\nBackground: {background}")
    steps = chain("No.", Course).with_fallbacks([retry])
    user.invoke(steps, {"text": "Which course?", "background": TEXT})
    assert user.calls()[0]["attempts"][1]["output"] == "I only see: [input]"


def test_what_a_retry_is_told_of_the_last_attempt_is_no_input(user):
    output, schema = '{"quote": "some words of the model"}', quote_schema(RULE)
    told = RunnableLambda(lambda given: given | {"last": output, "error": RULE})
    retry = told | chain(output, schema, "Extract: {text}\nYou wrote {last}, but {error}")
    user.invoke(chain(output, schema).with_fallbacks([retry]), {"text": TEXT})
    first, second = user.calls()[0]["attempts"]
    assert (second["output"], second["error"]) == (output, first["error"])
    assert RULE in first["error"]
