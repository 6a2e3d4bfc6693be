"""A call is found, and erased, by its id, its trace id and its labels."""

import json
import random
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import func, select, text

from parsewatch.warehouse import Scope, Warehouse, tables
from parsewatch.warehouse.calls import calls_for_input
from parsewatch.warehouse.finding import calls_with_labels
from parsewatch.warehouse.ingest import Ingest
from parsewatch.warehouse.sightings import add_sightings
from tests.scenarios.models import GOOD, INPUT, PROMPT, ScriptedModel, person_parser
from tests.support import MONDAY, bad, call, erase, eventually, record

HEX = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture
def found(user, db, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_DB", str(db))
    return lambda *words: [call["id"] for call in user.json("find", *words)]


def line(number, seconds=0, **keys):
    return record(id=f"c{number}", time=MONDAY + seconds, **keys)


def test_calls_are_found_by_each_label_newest_first(user, found):
    labels = [{"tenant": "acme" if n % 3 else "宏达", "request": n} for n in range(300)]
    user.load(line(n, n * 1_000, chain=f"c{n % 7}", labels=labels[n]) for n in range(300))
    assert found("--label", "tenant=宏达") == [f"c{n}" for n in range(297, -1, -3)]
    assert found("--label", "tenant=acme", "--label", "request=8") == found("--id", "c8") == ["c8"]
    assert found("--label", "tenant=acme", "--limit", 2) == ["c299", "c298"]
    assert found("--label", "tenant=acm") == found("--label", "request=acme") == []


@pytest.mark.parametrize("stored", [HEX, str(uuid.UUID(HEX)), HEX.upper()])
def test_a_trace_id_keeps_its_form_and_is_found_in_any(stored, user, found):
    user.load([line(1, trace_id=stored), line(2, trace_id="req-7")])
    assert {call["trace_id"] for call in user.calls()} == {stored, "req-7"}
    assert found("--trace-id", HEX) == found("--trace-id", uuid.UUID(HEX)) == ["c1"]
    assert found("--trace-id", "req-7") == ["c2"]


PRIVATE = {
    "user": "ada@example.com",
    "caller": "13812345678",
    "api_key": "mK7x9q2w8e1r5tZp4v",
    "question": "Where does Ada Lovelace of Surrey live now?",
    "long": "x" * 5_000,
}


def test_a_private_value_is_masked_and_still_found_after_export(user, found, tmp_path):
    user.load([line(1, labels=PRIVATE, input={"text": PRIVATE["question"]})])
    user.load([line(2, labels={"user": "bob@example.com"})])
    exported = user.calls()
    assert not any(value in json.dumps(exported) for value in PRIVATE.values())
    user.cli("export", "--out", tmp_path / "calls.jsonl")
    user.cli("import", tmp_path / "calls.jsonl", "--db", tmp_path / "copy.db")
    (shown,) = [call["labels"] for call in exported if call["id"] == "c1"]
    for key, value in [*PRIVATE.items(), *shown.items()]:
        assert found("--label", f"{key}={value}") == ["c1"]
        assert found("--label", f"{key}={value}", "--db", tmp_path / "copy.db") == ["c1"]


def test_erasing_by_a_label_leaves_the_calls_that_share_its_minute(user, found, db):
    user.load(line(n, labels={"user": f"u{n % 2}", "tenant": "acme"}) for n in range(4))
    assert user.cli("prune", "--label", "user=u1", "--yes").returncode == 0
    assert sorted(found("--label", "tenant=acme")) == ["c0", "c2"]
    user.cli("prune", "--label", "user=u0", "--yes")
    with Warehouse(db).reading() as connection:
        left = connection.scalar(select(func.count()).select_from(tables.sightings))
    assert (user.calls(), left) == ([], 0)


def test_labels_come_back_as_they_were_given(warehouse):
    values = [HEX, HEX.upper(), str(uuid.UUID(HEX)), f"{HEX}----", f"{HEX[1:]}\n", "", "宏达"]
    labels = {f"key {number}": value for number, value in enumerate(values)}
    Ingest(warehouse).write([call(labels=labels)])
    assert [each.labels for each in calls_with_labels(warehouse, [("key 0", HEX)])] == [labels]


def test_the_index_follows_batches_and_erasures_of_any_size(warehouse):
    chance, ingest, stored = random.Random(0), Ingest(warehouse), []
    for size in [1, 39, 1, 40, 300, *[7] * 12, 81]:
        users = [f"u{chance.randrange(4)}" for _ in range(size)]
        batch = [
            call(time=MONDAY + chance.randrange(700), labels={"user": user, "a": "b"}, trace_id=HEX)
            for user in users
        ]
        ingest.write(batch)
        stored += batch
        if size > 39:
            chance.shuffle(stored)
            erase(warehouse, stored[:30])
            del stored[:30]
    for user in ("u0", "u1", "u2", "u3"):
        found = calls_with_labels(warehouse, [("a", "b"), ("user", user)])
        assert {c.id for c in found} == {c.id for c in stored if c.labels["user"] == user}
    with warehouse.reading() as connection:
        sizes = connection.scalars(select(func.length(tables.sightings.c.hashes))).all()
    assert sum(sizes) == 4 * 3 * len(stored)
    assert max(sizes) < 1_000
    assert len(sizes) < 25


def test_a_label_without_its_key_is_refused(user):
    done = user.cli("prune", "--label", "acme", "--yes")
    assert (done.returncode, "KEY=VALUE" in done.stderr) == (2, True)


def test_a_chains_call_has_its_root_runs_id_and_a_link(user, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_TRACE_URL", "https://traces.example/{trace_id}?tab=1")
    root = uuid.uuid4()
    (PROMPT | ScriptedModel(GOOD) | person_parser()).invoke(INPUT, user.config | {"run_id": root})
    assert f"https://traces.example/{root}?tab=1" in user.cli("find", "--trace-id", root).stdout


def test_opentelemetrys_trace_id_comes_first(user):
    trace = pytest.importorskip("opentelemetry.trace")
    span = trace.NonRecordingSpan(trace.SpanContext(int(HEX, 16), 1, is_remote=False))
    with trace.use_span(span):
        user.invoke(PROMPT | ScriptedModel(GOOD) | person_parser(), INPUT)
    assert [call["trace_id"] for call in user.calls()] == [HEX]


def test_trace_ids_of_other_forms_are_not_taken_for_each_other(user, found):
    user.load(line(n, trace_id=given) for n, given in enumerate(["1-23", "12-3", "aB", "Ab"]))
    assert (found("--trace-id", "1-23"), found("--trace-id", "Ab")) == (["c0"], ["c3"])


def test_a_search_keeps_to_its_scope(warehouse):
    labels = {"tenant": "acme"}
    Ingest(warehouse).write(
        [call(*[bad()] * (n % 2), id=f"c{n}", time=MONDAY + n, labels=labels) for n in range(6)]
    )
    since, until = (datetime.fromtimestamp(MONDAY + n, UTC) for n in (2, 5))

    def ids(**scope):
        return [each.id for each in calls_with_labels(warehouse, [*labels.items()], Scope(**scope))]

    assert ids(since=since, until=until) == ["c4", "c3", "c2"]
    assert ids(since=since, category="value.unit_in_number") == ["c5", "c3"]


def test_a_call_that_is_written_during_an_erasure_is_still_found(postgres, monkeypatch):
    warehouse, labels = Warehouse(postgres.new_database()), {"tenant": "acme"}
    ingest, erased = Ingest(warehouse), call(labels=labels)
    ingest.write([erased])
    with ThreadPoolExecutor() as pool:
        erasures = []

        def add_and_wait(connection, stored):
            add_sightings(connection, stored)
            erasures.append(pool.submit(erase, warehouse, [erased]))
            waiting = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
            eventually(lambda: erasures[0].done() or connection.scalar(waiting))

        monkeypatch.setattr("parsewatch.warehouse.ingest.add_sightings", add_and_wait)
        ingest.write([kept := call(labels=labels)])
        erasures[0].result()
    assert [each.id for each in calls_with_labels(warehouse, [*labels.items()])] == [kept.id]
    warehouse.close()


@pytest.fixture
def crowded(home, monkeypatch):
    """Six users' calls of many sizes, on a build of SQLite that overwrites nothing by default."""
    connect, chance = sqlite3.connect, random.Random(1)

    def plain_connect(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA secure_delete = OFF")
        return connection

    def one(number):
        name = f"USER{chance.randrange(6)}"
        attempts = [bad(output=" " * 16 + name * chance.choice([1, 30, 300, 3_000]))]
        return call(*attempts * (number % 5 == 0), time=MONDAY + number, labels={"user": name})

    monkeypatch.setattr(sqlite3, "connect", plain_connect)
    with closing(Warehouse()) as warehouse:
        Ingest(warehouse).write(calls := [*map(one, range(3_000))])
        yield warehouse, calls


def copies_of(name, warehouse):
    files = warehouse.path.parent.glob(f"{warehouse.path.name}*")
    return sum(file.read_bytes().count(name.encode()) for file in files)


def test_no_copy_of_an_erased_call_stays_in_the_file_or_comes_back(crowded, user):
    warehouse, calls = crowded
    for name in map("USER{}".format, range(6)):
        assert copies_of(name, warehouse)
        assert user.cli("prune", "--label", f"user={name}", "--yes").stderr == ""
        assert Ingest(warehouse).write(calls) == 0
        assert copies_of(name, warehouse) == 0


def test_a_file_too_large_to_rewrite_is_overwritten_and_said_to_be(crowded, user, monkeypatch):
    monkeypatch.setattr("parsewatch.warehouse.retention.MOST_BYTES_REWRITTEN", 1)
    before = copies_of("USER0", crowded[0])
    assert "`VACUUM`" in user.cli("prune", "--label", "user=USER0", "--yes").stderr
    assert copies_of("USER0", crowded[0]) < before / 100


def test_a_private_id_is_found_as_it_was_given(user, found):
    user.load(record(id="ada@example.com", app=app) for app in "ab")
    assert len(ids := found("--id", "ada@example.com")) == 2
    assert "ada@example.com" not in ids


@pytest.mark.parametrize(
    "masked", [{"input": "Ada", "labels": {"user": "Ada"}}, {"labels": {"user": "a@example.com"}}]
)
def test_another_hash_key_is_named_where_any_label_is_masked(masked, user, monkeypatch):
    def warns():
        with monkeypatch.context() as other_host:
            other_host.setenv("PARSEWATCH_HASH_KEY", "the key of another host")
            return "different key" in user.cli("prune", "--label", "user=Ada", "--yes").stderr

    user.load([line(1, input=masked.get("input"), labels={"user": "Bob"})])
    assert not warns()
    user.load([line(2, **masked)])
    assert warns()


def test_an_inputs_calls_are_read_a_page_at_a_time(warehouse):
    Ingest(warehouse).write([call(input_hash="ab" * 32, time=MONDAY - n) for n in range(450)])
    calls = calls_for_input(warehouse, "ab" * 32)
    assert next(calls).time == MONDAY
    erase(warehouse, calls_for_input(warehouse, "ab" * 32))
    assert len([*calls]) == 199


def test_blanks_are_no_trace_id_and_no_part_of_a_key(user, found):
    user.load([line(1, trace_id=" ", labels={" tenant": "acme", "": HEX})])
    assert [(c["trace_id"], c["labels"]) for c in user.calls()] == [(None, {"tenant": "acme"})]
    assert (found("--label", "tenant=acme"), found("--trace-id", HEX)) == (["c1"], [])
