"""An id names one call in each app, and no call is taken for another without a word."""

import hashlib
import json
import shutil

import pytest

from parsewatch import ParseWatch
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.calls import latest_calls
from tests.support import FORMAT_1, record

LONG_AGO = "2020-03-02T10:00:00Z"
SURVEY = {"chain": "survey", "input": "yes", "time": LONG_AGO, "attempts": [{"output": "{}"}]}
# What 0.1.0 made of that line's first and second occurrence.
SURVEY_IDS_IN_FORMAT_1 = ["f4435c51939054c7add410757f9035ce", "3d3a7ab8af7accae2d8fe6c409bb6952"]


def imported(user, *records, options=()):
    file = user.home / "calls.jsonl"
    file.write_text("".join(json.dumps(each) + "\n" for each in records))
    return tuple(user.json("import", file, *options).values())


def prune(user):
    assert user.cli("prune", "--calls-older-than", 1, "--yes").returncode == 0


def test_two_apps_may_use_the_same_ids(user, db, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_DB", db)
    ids = ["1", "order-7", "ab" * 16]
    shop, crm, blog = (
        [record(id=each, app=app, time=LONG_AGO) for each in ids] for app in ("shop", "crm", "blog")
    )
    assert imported(user, *shop, *crm) == (6, 0, 0)
    assert imported(user, *crm, *shop) == (0, 6, 0)
    exported = user.calls()
    assert sorted((c["app"], c["id"]) for c in exported) == sorted(
        (each["app"], each["id"]) for each in shop + crm
    )
    assert imported(user, *exported) == (0, 6, 0)
    paged = []
    while page := latest_calls(Warehouse(), limit=1, after=paged[-1] if paged else None):
        paged += page
    assert len(paged) == 6
    prune(user)
    assert imported(user, *blog, *crm, *shop, *exported) == (3, 12, 0)


def test_two_handlers_may_record_the_same_id_and_erasing_one_call_leaves_the_other(user):
    for app in ("shop", "crm"):
        handler = ParseWatch(app=app)
        for _ in range(2):
            handler.record(record(id=1, input=f"for {app}"))
        assert handler.flush(60)
    assert [(c["app"], c["id"]) for c in user.calls()] == [("shop", "1"), ("crm", "1")]
    assert user.cli("prune", "--input", "for crm", "--yes").returncode == 0
    assert [c["app"] for c in user.calls()] == ["shop"]


@pytest.mark.parametrize("pruned", [False, True])
def test_a_different_call_with_a_known_id_is_reported(user, db, monkeypatch, pruned):
    monkeypatch.setenv("PARSEWATCH_DB", db)
    first = record(id=1, time=LONG_AGO, input="a")
    assert imported(user, first, options=["--no-text"]) == (1, 0, 0)
    if pruned:
        prune(user)
    others = [
        first | {"chain": "other"},
        first | {"input": "b"},
        first | {"time": "2020-03-02T10:00:01Z"},
        first | record('{"name": "算法", "credit": 4}'),
    ]
    assert imported(user, first, *others) == (0, 1, 4)
    done = user.import_lines(first, others[0])
    assert (done.returncode, "line 2: a different call has its id" in done.stderr) == (1, True)


def test_another_hash_key_tells_calls_with_ids_apart_by_what_is_stored(user, monkeypatch):
    first = record(id=1, input="a")
    user.load([first])
    monkeypatch.setenv("PARSEWATCH_HASH_KEY", "another host's")
    assert imported(user, first, first | record("No.")) == (0, 1, 1)


def test_record_counts_a_different_call_with_a_known_id_as_dropped(user):
    user.handler.record(record(id=1))
    user.handler.record(record("No.", id=1))
    assert not user.handler.flush(60)
    assert user.json("doctor")["drops"] == {"a different call has its id": 1}


def test_what_format_1_stored_or_pruned_is_known_and_other_apps_are_not_taken_for_it(user, home):
    shutil.copy(FORMAT_1 / "warehouse.db", home / "warehouse.db")
    exported = [*map(json.loads, (FORMAT_1 / "export.jsonl").read_text("utf-8").splitlines())]
    old = [*exported, record(id="pruned")]
    assert imported(user, *old) == (0, 9, 0)
    assert imported(user, *(each | {"app": "crm"} for each in old)) == (9, 0, 0)
    assert imported(user, record(id="pruned", time=LONG_AGO)) == (1, 0, 0)


def test_lines_without_ids_that_format_1_imported_add_nothing(user):
    user.load(SURVEY | {"id": each} for each in SURVEY_IDS_IN_FORMAT_1)
    assert imported(user, SURVEY, SURVEY) == (0, 2, 0)
    prune(user)
    assert imported(user, SURVEY, SURVEY, SURVEY) == (1, 2, 0)


@pytest.mark.parametrize(
    "line",
    [SURVEY, record(), record(id="ada@example.com")],
    ids=["input", "no input", "private id"],
)
def test_the_id_of_an_imported_line_cannot_be_worked_out_without_the_key(user, monkeypatch, line):
    ids = set()
    for key in ("ours", "guessed"):
        monkeypatch.setenv("PARSEWATCH_HASH_KEY", key)
        monkeypatch.setenv("PARSEWATCH_DB", str(user.home / f"{key}.db"))
        user.load([line])
        user.load([line])
        (call,) = user.calls()
        ids.add(call["id"])
    assert len(ids - set(SURVEY_IDS_IN_FORMAT_1)) == 2


def test_a_private_id_that_format_1_stored_is_still_known(user):
    line = record(id="ada@example.com", time=LONG_AGO)
    user.load([line | {"id": hashlib.blake2b(b"ada@example.com", digest_size=16).hexdigest()}])
    with Warehouse().writing() as connection:
        connection.exec_driver_sql("UPDATE parsewatch_calls SET fingerprint = NULL")
    assert imported(user, line, line | {"id": "bo@example.com"}) == (1, 1, 0)


def test_an_import_says_when_an_earlier_one_had_another_key(user, monkeypatch):
    assert "different hash key" not in user.import_lines(SURVEY).stderr
    monkeypatch.setenv("PARSEWATCH_HASH_KEY", "another host's")
    assert user.import_lines(SURVEY, SURVEY).stderr.count("different hash key") == 1


def test_an_id_that_is_taken_in_a_second_app_is_refused_by_its_line(user):
    done = user.import_lines(*(record(id="1", app=app, time=n) for n, app in enumerate("abb")))
    assert done.stdout == "Imported 2 calls; 1 bad line left out.\n"
    assert "line 3: a different call has its id" in done.stderr
