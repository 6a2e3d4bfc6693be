import json
import os
import socket
import subprocess
import sys
import threading
import zlib

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import BaseModel

from parsewatch import Predictor
from parsewatch.analysis.predictor import model
from parsewatch.analysis.predictor.training import train
from parsewatch.warehouse import predictors
from tests.predictor.history import BAD_ESCAPE, BAD_UNIT, GOOD, LATEX, record, risk, store, usual
from tests.support import COURSE_SCHEMA


def test_the_prompt_sets_the_risk_before_the_call(predictor):
    risky = risk(predictor, prompt=LATEX)
    assert risky.probability == pytest.approx(0.6, abs=0.12)
    assert risk(predictor).probability == pytest.approx(0.05, abs=0.03)
    assert (risky.stage, risky.basis, risky.high, risky.version) == (
        "prompt",
        "classifier",
        False,
        1,
    )
    assert "The prompt's number of" in risky.reasons[-1]


def test_a_doomed_stream_is_high_and_a_sound_one_is_not(predictor):
    doomed = risk(predictor, BAD_ESCAPE[:30], complete=False)
    assert doomed.high
    assert "backslash" in doomed.reasons[0]
    for length in range(len(GOOD) + 1):
        assert risk(predictor, GOOD[:length], complete=False).probability < 0.3


def test_the_whole_output_names_the_field(predictor):
    assert risk(predictor, BAD_UNIT).high
    assert "`credit`" in risk(predictor, BAD_UNIT).reasons[0]
    assert risk(predictor, GOOD).probability < 0.01


@pytest.mark.parametrize("output", ["", "I cannot help.", "{'name': 'a'}", '{"title": "a"}'])
def test_a_new_kind_of_failure_from_a_new_model_is_caught(predictor, output):
    answer = risk(predictor, output, model="new")
    assert answer.high
    assert "unknown" in answer.reasons[1]
    assert not risk(predictor, GOOD, model="new").high


@pytest.mark.parametrize(
    "outputs", [[BAD_UNIT, GOOD, GOOD] * 40 + [GOOD] * 120, [GOOD] * 30], ids=["fixed", "young"]
)
def test_the_parsers_rules_hold_where_no_classifier_was_trained(sqlite, outputs):
    store(sqlite, map(record, outputs))
    train(sqlite)
    predictor = Predictor.load(db=sqlite.url)
    answers = [risk(predictor, output) for output in ("not json {{{", BAD_UNIT, GOOD)]
    assert [(each.high, each.basis) for each in answers[:2]] == [(True, "rules")] * 2
    assert answers[2].probability < 0.01
    assert risk(predictor, BAD_ESCAPE[:30], complete=False).high
    assert not risk(predictor, GOOD[:30], complete=False).high


def test_the_rules_of_a_given_schema_hold_with_no_history_at_all(tmp_path):
    predictor, schema = Predictor.load(db=tmp_path / "none.db"), json.loads(COURSE_SCHEMA)
    assert [risk(predictor, each, schema=schema).high for each in (BAD_UNIT, GOOD)] == [True, False]


def test_a_blank_start_tells_nothing(predictor):
    assert risk(predictor, " \n", complete=False) == risk(predictor)


@pytest.mark.parametrize("names", [{"chain": "new"}, {"model": "new"}, {"model": None}])
def test_an_unknown_name_gets_a_prior_marked_as_such(predictor, names):
    answer = risk(predictor, **names)
    assert answer.basis == "prior"
    assert answer.probability == pytest.approx(0.2, abs=0.05)
    assert "prior" in answer.reasons[0]


def test_a_given_schema_replaces_the_stored_one(predictor):
    class Person(BaseModel):
        age: int

    assert not risk(predictor, '{"age": 3}', schema=Person).high
    assert risk(predictor, GOOD, schema=Person, chain="new").high
    assert risk(predictor, GOOD, chain="new").basis == "prior"


def test_in_a_chain_with_several_schemas_a_reply_is_held_to_its_own(sqlite):
    person = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
    store(sqlite, [*usual(300), *[record('{"age": 3}', schema=person)] * 5])
    train(sqlite)
    predictor = Predictor.load(db=sqlite.url)
    outputs = (GOOD, '{"age": 3}', '{"unheard": 1}', BAD_UNIT, '{"age": "old"}')
    assert [risk(predictor, output).high for output in outputs] == [False] * 3 + [True] * 2


def test_the_threshold_can_be_set(trained):
    assert risk(Predictor.load(db=trained.url, high_above=0.3), prompt=LATEX).high
    with pytest.raises(ValueError, match="high_above"):
        Predictor.load(db=trained.url, high_above=85)


@pytest.mark.parametrize("name", ["chain", "prompt", "output", "schema"])
def test_a_wrong_argument_is_named(predictor, name):
    with pytest.raises(TypeError, match=name):
        risk(predictor, **{"output": GOOD, name: 3})


@given(st.text('{}[]":,\\`u1e-.<n 学\ud800\0', max_size=30), st.booleans())
@example("[" * 100_000, False)
@example('{"credit": ' + "9" * 5_000 + ", ", False)
def test_any_text_gets_a_probability(predictor, text, complete):
    answer = risk(predictor, text, prompt=text, model=text, complete=complete)
    assert 0 < answer.probability < 1


def test_an_empty_warehouse_gives_a_prior(db, tmp_path):
    answer = risk(Predictor.load(db=db), BAD_UNIT)
    assert (answer.basis, answer.high, answer.version) == ("prior", False, None)
    assert not (tmp_path / "warehouse.db").exists()


def test_an_unreachable_warehouse_gives_a_prior_and_one_warning(caplog):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        predictor = Predictor.load(db=f"postgresql://u:secret@127.0.0.1:{ours.getsockname()[1]}/d")
        predictor.refresh()
    assert risk(predictor).basis == "prior"
    assert len(caplog.records) == 1
    assert "secret" not in caplog.text


def with_tree(tree):
    stage = {"counts": {}, "intercept": 0, "trees": [tree]}
    return zlib.compress(msgspec.json.encode({"stages": {"prompt": stage}}))


DAMAGED = {
    "pickle": b"\x80\x04K\x01.",
    "cut short": with_tree([0])[:-12],
    "bomb": zlib.compress(b" " * 20_000_000),
    "too large": bytes(2_000_001),
    "deep": zlib.compress(b'{"stages":{"prompt":{"trees":[' + b"[0,0,0,[" * 100_000),
    "no such feature": with_tree([0, 99, 0, [[0], [0]]]),
    "overflow": with_tree([1e308]),
    "negative count": zlib.compress(b'{"counts": {"a": [-10, 0]}}'),
    "other format": model.encode(model.Model(format=0)),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_version_is_skipped_for_the_one_before(trained, sqlite, damage, caplog):
    predictors.add(sqlite, "{}", predictors.model(trained, 1, 10**7))
    predictors.add(sqlite, "{}", DAMAGED[damage])
    answer = risk(Predictor.load(db=sqlite.url), BAD_UNIT)
    assert (answer.version, answer.high) == (1, True)
    assert "Version 2" in caplog.text


def finish_refreshing():
    for thread in threading.enumerate():
        if thread.name == "parsewatch-predictor":
            thread.join()


def test_a_new_version_is_picked_up_without_waiting(trained, warehouse, monkeypatch):
    predictor = Predictor.load(db=warehouse.url, refresh_seconds=0)
    predictors.add(warehouse, "{}", predictors.model(trained, 1, 10**7))
    answered, read = threading.Event(), predictors.with_models
    monkeypatch.setattr(predictors, "with_models", lambda w: answered.wait(10) and read(w))
    assert risk(predictor).version is None
    answered.set()
    finish_refreshing()
    assert predictor.version == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_picks_up_new_versions_too(trained, warehouse):
    stored = predictors.model(trained, 1, 10**7)
    predictors.add(warehouse, "{}", stored)
    predictor = Predictor.load(db=warehouse.url, refresh_seconds=0)
    risk(predictor)
    if (child := os.fork()) == 0:
        try:
            predictors.add(warehouse, "{}", stored)
            risk(predictor)
            finish_refreshing()
        finally:
            os._exit(predictor.version)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    finish_refreshing()


def test_serving_and_an_idle_training_run_import_nothing_heavy(trained):
    program = """
import sys, parsewatch
from parsewatch.analysis.predictor.training import train
from parsewatch.warehouse import Warehouse
assert parsewatch.Predictor.load(db=sys.argv[1]).predict(chain="course_info", output="no").high
assert not train(Warehouse(sys.argv[1])).trained
print(*{"numpy", "pandas", "scipy", "sklearn", "streamlit"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program, trained.url]).strip() == b""
