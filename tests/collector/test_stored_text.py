"""What is kept of the text, and what never is."""

import json
import sqlite3
import stat
from contextlib import closing

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel, ConfigDict, field_validator

from parsewatch import ParseWatch, hash_input
from parsewatch.collector.gate.texts import OUTPUT_CHARACTERS
from parsewatch.collector.sampling import KEPT_IN_FULL, Sampler
from parsewatch.warehouse import Warehouse
from tests.collector.programs import PARSER, PROMPT
from tests.support import cli, record, stored_calls
from tests.user import this_week

INPUT = "INPUTMARK 这是一份保密的课程大纲\nINPUTMARK"
SECRETS = ["sk-" + "KEYMARK9" * 5, "mailmark@example.com", "13812345678", "11010519491231002X"]
TRACES = ["INPUTMARK", "KEYMARK", "mailmark", "12345678", "19491231"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str
    credit: int

    @field_validator("name")
    @classmethod
    def known(cls, name):
        if name != "数据结构":
            raise ValueError(f"没有这门课：{name}，请联系 {SECRETS[1]}")
        return name


def run(handler, output, parser=PARSER, text=INPUT):
    chain = PROMPT | FakeListChatModel(responses=[output]) | parser
    chain.with_fallbacks([RunnableLambda(lambda _: None)]).invoke(
        {"text": text}, {"callbacks": [handler]}
    )


def only_attempt(handler):
    assert handler.flush(60)
    (call,) = stored_calls()
    return call.attempts[0]


def test_no_marker_reaches_any_file_log_export_or_report(home, caplog):
    Warehouse().totals("calls")
    handler, strict = ParseWatch(), PydanticOutputParser(pydantic_object=Strict)
    with closing(sqlite3.connect(home / "warehouse.db")) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        for planted in [INPUT, *(f"联系方式是{secret}请保密" for secret in SECRETS)]:
            run(handler, f"抱歉，{planted}")
            for answer in (
                {"name": planted, "credit": 3},
                {"name": "数据结构", "credit": f"3{planted}"},
                {"name": "x" * 20, "note": planted},
                {"name": "数据结构", "credit": 3, planted: 1},
            ):
                run(handler, json.dumps(answer), strict)
                run(handler, json.dumps(answer, ensure_ascii=False))
            error = ConnectionError(f"could not send {planted!r}")
            handler.record(record(input=INPUT, attempts=[{"output": "", "error": error}]))
        handler.flush(0)
        spooled = b"".join(path.read_bytes() for path in home.rglob("*.json"))
    assert handler.flush(60)
    assert [call.input_hash for call in stored_calls()] == [hash_input(INPUT)] * 50
    week = this_week()
    printed = [cli("export", "--format", kind).stdout for kind in ("jsonl", "csv")]
    printed += [cli("report", "--week", week, "--format", f).stdout for f in ("md", "html", "json")]
    files = [path for path in home.rglob("*") if path.is_file()]
    places = [
        spooled,
        *(text.encode() for text in printed),
        b"".join(p.read_bytes() for p in files),
    ]
    assert all(b"CourseInfo" in place for place in places)
    everything = b"".join(places) + caplog.text.encode()
    assert [trace for trace in TRACES if trace.encode() in everything] == []
    assert (home / "hash.key").read_bytes() not in b"".join(places[:-1])
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [home, *home.rglob("*")]} == {0}


def test_the_finding_still_points_at_its_evidence():
    handler = ParseWatch(mask=lambda text: text.replace("王小明", "[name]"))
    run(handler, '{"name": "王小明 wang@example.com", "credit": "3学分"}')
    attempt = only_attempt(handler)
    assert json.loads(attempt.output) == {"name": "[name] [email]", "credit": "3学分"}
    assert attempt.evidence(attempt.findings[0]).strip('"') == "3学分"
    assert attempt.masked


def raising_mask(text):
    raise RuntimeError(f"MASKMARK {text}")


@pytest.mark.parametrize(
    "options", [{"mask": raising_mask}, {"mask": lambda _: None}, {"store_text": False}]
)
def test_without_text_the_cause_is_still_counted(options, home, caplog):
    handler = ParseWatch(**options)
    answer = '{"name": "数据结构", "credit": "3 UNITMARK", "KEYMARK": 1}'
    run(handler, answer, PydanticOutputParser(pydantic_object=Strict))
    attempt = only_attempt(handler)
    assert (attempt.output, attempt.error) == (None, None)
    assert {(finding.category, finding.field) for finding in attempt.findings} == {
        ("value.unit_in_number", "credit"),
        ("shape.extra_field", None),
    }
    stored = b"".join(path.read_bytes() for path in home.glob("warehouse.db*"))
    assert b"MARK" not in stored + caplog.text.encode()


@pytest.mark.parametrize("odd", ["\0", "\\u0000", "\ud83d", "\\ud83d"])
def test_nul_and_half_an_emoji_are_stored_exported_and_reported(db, odd):
    handler = ParseWatch(db=db)
    schema = {"title": f"T{odd}", "type": "object", "additionalProperties": False}
    attempt = {"output": f'{{"key{odd}": "{odd}"}}', "error": f"no {odd}", "model": f"m{odd}"}
    names = dict.fromkeys(("id", "chain", "app", "prompt_version", "input"), f"name{odd}")
    for number in range(100):
        odd_one = record(attempts=[attempt], schema=schema, **names)
        handler.record((odd_one if number == 50 else record()) | {"time": "2026-12-21"})
    assert handler.flush(60)
    assert len([json.loads(line) for line in cli("export", "--db", db).stdout.splitlines()]) == 100
    report = cli("report", "--week", "2026-W52", "--format", "json", "--db", db)
    assert json.loads(report.stdout)["calls"] == 100


def test_a_huge_output_is_cut_and_not_called_truncated():
    handler = ParseWatch()
    run(handler, json.dumps({"name": " ".join(map(str, range(1_400_000))), "credit": 3}))
    attempt = only_attempt(handler)
    assert (attempt.ok, attempt.cut, attempt.findings) == (True, True, ())
    assert len(attempt.output) <= OUTPUT_CHARACTERS


def test_a_very_deep_output_is_recorded_and_not_called_truncated():
    handler = ParseWatch()
    run(handler, '{"a":' * 10_000 + "1" + "}" * 10_000)
    attempt = only_attempt(handler)
    assert (attempt.ok, attempt.cut) == (False, True)
    assert attempt.findings[0].category != "response.truncated"


def test_the_sample_shrinks_and_its_weights_stand_for_all():
    sampler = Sampler()
    weights = [sampler.weight(f"call-{number}", "chain", "model") for number in range(100_000)]
    assert weights[:KEPT_IN_FULL] == [1] * KEPT_IN_FULL
    assert sum(map(bool, weights)) < 2_000
    assert sum(weights) == pytest.approx(100_000, rel=0.15)
    assert sampler.weight("first", "chain", "another model") == 1
