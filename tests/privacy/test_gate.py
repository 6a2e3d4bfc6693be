"""No field of a call is a way round the gate, and constant names pass it as they are."""

import json
from typing import get_args, get_type_hints

import msgspec
import pytest

from parsewatch import ParseWatch
from parsewatch.collector import delivery
from parsewatch.collector.gate.passing import Gate
from parsewatch.collector.gate.stored_schema import NO_SCHEMA
from parsewatch.collector.observations import ObservedAttempt, ObservedCall
from parsewatch.collector.record_format import _Attempt, _Record
from parsewatch.collector.recorder import Recorder
from parsewatch.collector.tallies import Tallies
from parsewatch.privacy.hashing import HashKey
from parsewatch.records import Call, Finding
from tests.privacy.planting import TEXT, prepared, stored_bytes
from tests.support import MONDAY, good, record

PLANTED = f"{TEXT} Write to mailmark@example.com"
SCHEMA = {
    "title": PLANTED,
    "description": PLANTED,
    "properties": {PLANTED: {"enum": [PLANTED]}, "credit": {"default": PLANTED, "x-note": PLANTED}},
    "required": [PLANTED],
}


def holds_text(hint):
    return hint is str or any(map(holds_text, get_args(hint)))


def planted(kind, *, but=()):
    hints = get_type_hints(kind)
    names = [n for n in kind.__struct_fields__ if holds_text(hints[n]) and n not in but]
    return {name: {PLANTED: PLANTED} if name == "labels" else PLANTED for name in names}


def attempts(kind, make_finding):
    """One that is diagnosed, and one that brings its findings."""
    texts = planted(kind, but=["parser"]) | {"error": PLANTED}
    finding = make_finding(**planted(Finding) | {"category": "other"})
    return [texts, texts | {"ok": False, "findings": (finding,)}]


@pytest.mark.parametrize("store_text", [True, False])
def test_a_marker_in_every_text_field_reaches_no_spool_database_export_or_log(
    user, db, store_text, caplog, monkeypatch, request
):
    spooled, put = [], delivery.Delivery.put

    def put_and_note(self, calls):
        spooled.append(msgspec.json.encode(calls))
        put(self, calls)

    monkeypatch.setattr(delivery.Delivery, "put", put_and_note)
    recorder = Recorder(db=db, app=PLANTED, store_text=store_text)
    observed = [ObservedAttempt(**each) for each in attempts(ObservedAttempt, Finding)]
    given = {"time": MONDAY, "input": TEXT, "schema": SCHEMA}
    for but in ([], ["id", "chain", "app", "prompt_version", "template"]):
        texts = {"chain": None} | planted(ObservedCall, but=but)
        recorder.submit(ObservedCall(**texts, **given, attempts=observed))
    line = planted(_Record, but=["parser"]) | given | {"attempts": attempts(_Attempt, dict)}
    recorder.record(line | {"id": f"{PLANTED}!"})
    assert recorder.flush(60)
    for bad in ({"outcome": PLANTED}, {"parser": PLANTED}, {"time": PLANTED}):
        recorder._pipeline.losses._told.clear()
        recorder.record(line | bad)
    recorder._pipeline.losses._told.clear()
    recorder.record(record(attempts=[{"output": "", "findings": [{"category": PLANTED}]}]))
    recorder.drop("a callback failed", ValueError(PLANTED))
    recorder.flush(60)

    export = user.cli("export", "--db", db).stdout
    assert len(export.splitlines()) == 3
    places = {"spool": b"".join(spooled), "export": export.encode(), "log": caplog.text.encode()}
    places["database"] = stored_bytes(db, request)
    assert all(b"parsewatch" in p or b"[input]" in p for p in places.values())
    assert [n for n, p in places.items() if b"Quorvane" in p or b"mailmark" in p] == []


def test_a_new_field_is_masked_without_a_rule_of_its_own():
    class Later(Call, kw_only=True):
        remarks: dict[str, str]
        notes: tuple[str, ...]

    call = Later(
        id="1", time=0, chain="c", attempts=(good(),), remarks={PLANTED: PLANTED}, notes=(TEXT,)
    )
    seen = ObservedCall(time=0, chain=None, attempts=[], input=TEXT)
    Gate(HashKey("k"), None, None).mask_names(call, seen, NO_SCHEMA)
    assert (call.notes, [*call.remarks.values()]) == (("[input]",), ["[input]. Write to [email]"])
    assert [*call.remarks] == [*call.remarks.values()]


@pytest.mark.parametrize(
    "name",
    [
        *("course_info", "CourseInfo", "Invoice", "2026-01-05", "20260105100008", "Extract course"),
        *("gpt-4o-mini-2024-07-18", "ft:gpt-4o:acme:13812345678", "claude-3-5-sonnet@20240620"),
        *("hf_mistral_7b_instruct", "meta-llama/Llama-3.1-70B-Instruct", "课程信息抽取"),
        "hf_Qwen3-235B-A22B-FP8",
    ],
)
def test_a_constant_name_stays_though_the_input_mentions_it(name):
    text = f"Course info for the Invoice, 课程信息：ask {name} now"
    attempt = {"output": "{}", "model": name}
    line = record(chain=name, app=name, prompt_version=name, input=text, attempts=[attempt])
    (call,) = prepared(line, mask=lambda _: "[all]")
    assert {call.chain, call.app, call.prompt_version, call.attempts[0].model} == {name}


@pytest.mark.parametrize(
    ("name", "text", "stored"),
    [
        ("reply to quorvane@example.com", "Hello", "reply to [email]"),
        ("redis://:correct-horse@cache:6379", "Hello", "redis://[secret]@cache:6379"),
        ("call 13812345678", "Hello", "call [phone]"),
        ("user-13812345678", "I am 13812345678", "user-[phone]"),
        (f"ask: {TEXT[:24]}", TEXT, "ask: [input]"),
        ("letter for Zelda", TEXT, "letter for [input]"),
        ("ask_Zelda_Quorvane", TEXT, "ask_[input]"),
        ("zelda-quorvane-of-tumble-lane", TEXT, "[input]"),
        ("what_is_quorvanitis", "what_is_quorvanitis", "[input]"),
        ("回复：王小明", "王小明欠了三年的灯油钱", "回复：[input]"),
    ],
)
def test_a_name_that_is_made_from_data_is_masked(name, text, stored):
    assert prepared(record(chain=name, input=text))[0].chain == stored


def test_the_app_of_a_tally_is_masked():
    tallies = Tallies()
    tallies.add("for quorvane@example.com", "chat", "app.py:1")
    assert [tally.app for tally in tallies.take()] == ["for [email]"]


@pytest.mark.parametrize(
    "key",
    [
        "sk-proj-abcdefghij1234567890ABCDEFGH",
        "hf_" + "qWeRtyUioPasDfgh" * 2,
        "sk-lf-1a2b3c4d-0000-4e5f-8a9b-0c1d2e3f4a5b",
        "AKIA" + "YKPBMASA" * 2,
        "whsec_" + "u8OWCDEV" * 4,
        "0a1b" * 8 + "." + "aB3x" * 4,
    ],
)
def test_an_id_or_a_label_that_holds_a_key_is_hashed_and_a_number_is_kept(user, key):
    kept = {"13812345678", "task-abcdef1234567"}
    user.load(record(id=each, trace_id=key, labels={"caller": key}) for each in (f"{key}:7", *kept))
    assert len({call["id"] for call in user.calls()} - kept) == 1
    assert key not in str(user.calls())
    assert len(user.json("find", "--id", f"{key}:7")) == 1
    assert len(user.json("find", "--label", f"caller={key}")) == 3
    assert len(user.json("find", "--trace-id", key)) == 3


def test_ids_that_need_masking_stay_apart_and_count_once(user):
    user.handler = ParseWatch()
    for address in ("a@example.com", "b@example.com", "a@example.com"):
        user.handler.record(record(id=address))
    calls = user.calls()
    assert len(calls) == 2
    assert "example" not in json.dumps(calls)
