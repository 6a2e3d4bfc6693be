"""`doctor` is green only where it saw records arrive, and nothing is stuck, lost or split."""

import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from parsewatch.collector import spool
from parsewatch.collector.health import Health, checking, spools
from parsewatch.collector.health.arrivals import check_arrivals
from parsewatch.settings import warehouse_url
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.ingest import Ingest
from tests.support import DAY, HOUR, call, python, record
from tests.systems import free_port

FRIDAY = datetime(2026, 12, 18, tzinfo=UTC)
EVERY_DAY = range(28)
WEEKDAYS = [ago for ago in EVERY_DAY if ago % 7 < 5]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(spools, "STUCK_SECONDS", 0.0)


def arrival(call_hours, now):
    """Both count hours from the start of Friday."""
    Ingest(warehouse := Warehouse()).write(
        [call(time=FRIDAY.timestamp() + h * HOUR) for h in call_hours]
    )
    check_arrivals(state := Health("", "", ""), warehouse, FRIDAY + timedelta(hours=now))
    return "stopped" if state.problems else "arriving" if state.arriving else "unknown"


def leave(db, calls):
    disk = spool.Spool(warehouse_url(db))
    return disk.write(spool.encode([call(time=time.time()) for _ in range(calls)], []))


@pytest.mark.parametrize(
    ("days_before_friday", "calls_a_day", "days_later", "expected"),
    [
        (EVERY_DAY, 10, 1, "arriving"),
        (EVERY_DAY, 10, 2, "stopped"),
        (EVERY_DAY, 1, 9, "stopped"),
        (EVERY_DAY, 10, 60, "unknown"),
        (WEEKDAYS, 10, 3, "arriving"),
        (WEEKDAYS, 10, 4, "stopped"),
        (range(5), 10, 3, "unknown"),
        (range(5), 10, 9, "stopped"),
        (range(0, 42, 7), 50, 7, "arriving"),
        (range(0, 42, 7), 50, 9, "stopped"),
        (range(0, 42, 7), 1, 9, "unknown"),
        ([0], 500, 9, "unknown"),
    ],
)
def test_silence_is_judged_by_the_past(days_before_friday, calls_a_day, days_later, expected):
    hours = [12 - 24 * ago for ago in days_before_friday] * calls_a_day
    assert arrival(hours, 12 + 24 * days_later) == expected


@pytest.mark.parametrize(
    ("days_before_friday", "open_hours", "stops_at", "now", "expected"),
    [
        (range(5), range(24), 10, 10.5, "arriving"),
        (range(5), range(24), 10, 14, "stopped"),
        (range(2), range(24), 10, 14, "unknown"),
        ([0], range(24), 10, 14, "unknown"),
        (WEEKDAYS, range(9, 17), 11, 15, "stopped"),
        (WEEKDAYS, range(9, 17), 17, 23, "arriving"),
        (WEEKDAYS, range(9, 17), 17, 24 + 15, "arriving"),
        (range(9), [2], 2.3, 20, "arriving"),
        (range(9), [2], 3, 24 + 5, "stopped"),
    ],
)
def test_hours_of_silence_are_held_against_the_same_hours_before(
    days_before_friday, open_hours, stops_at, now, expected
):
    hours = [h + n / 6 - 24 * d for d in days_before_friday for h in open_hours for n in range(6)]
    assert arrival([hour for hour in hours if hour < stops_at], now) == expected


def test_an_app_that_stopped_is_named_beside_one_that_runs(user, db, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_DB", db)
    user.load(record(app="shop", time=time.time() - ago * DAY) for ago in range(9, 30))
    user.load([record(app="crm")])
    done = user.cli("doctor")
    assert (done.returncode, done.stdout.count("stopped arriving")) == (1, 1)
    assert "`shop`" in done.stdout


def test_no_problems_is_said_only_once_calls_arrive(user):
    def summary():
        done = user.cli("doctor")
        assert done.returncode == 0
        return done.stdout.splitlines()[-1]

    assert summary().startswith("No calls yet")
    user.load([record(time=time.time() - 20 * DAY)])
    assert summary().startswith("No recent calls")
    user.load([record(app="live")])
    assert summary() == "No problems found."


def test_the_json_keeps_its_first_keys(user):
    assert user.json("doctor").keys() >= {
        *("warehouse", "hash_key_id", "spool_folder", "error", "schema_version", "calls"),
        *("last_call", "size_bytes", "calls_a_day", "growth_bytes_a_day", "spool_files"),
        *("spool_bytes", "drops", "hash_keys", "problems"),
    }


def test_hash_keys_that_differ_are_a_problem(user, monkeypatch):
    user.load([record(id=1, input="a")])
    monkeypatch.setenv("PARSEWATCH_HASH_KEY", "another host's")
    assert "This host has a different hash key" in user.json("doctor")["problems"][0]
    user.load([record(id=2, input="a")])
    assert "hashed with different keys" in user.json("doctor")["problems"][0]


def test_calls_for_a_mistyped_address_are_named_and_can_be_brought_over(user, db, impatient):
    mistyped = f"postgresql://app:hunter2@127.0.0.1:{free_port()}/mistyped"
    script = """
        import sys, parsewatch
        handler = parsewatch.ParseWatch(db=sys.argv[1])
        for _ in range(237):
            handler.record({"chain": "course", "attempts": [{"output": "no"}]})
    """
    python(script, mistyped)
    done = user.cli("doctor", "--db", db)
    assert done.returncode == 1
    assert f"237 calls for `{mistyped.replace('hunter2', '***')}`" in done.stdout
    assert not any(b"hunter2" in p.read_bytes() for p in user.home.rglob("*") if p.is_file())
    advice = done.stdout.partition("`parsewatch ")[2].partition("`")[0]
    state = user.json(*advice.split(), "--db", db)
    assert (state["calls"], state["problems"], state["other_spools"]) == (237, [], [])


def test_a_stranded_spool_of_format_1_has_no_address_and_is_brought_over(user, impatient):
    folder = leave("postgresql://app@db/old", 3).parent
    (folder / "address").unlink()
    assert user.json("doctor")["other_spools"] == [
        {"name": folder.name, "address": None, "calls": 3}
    ]
    assert user.json("doctor", "--deliver-from", folder.name)["calls"] == 3
    assert user.cli("doctor", "--deliver-from", "..").returncode == 2


@pytest.mark.parametrize("has_address", [True, False])
def test_what_an_interrupted_demo_left_is_no_problem(user, home, impatient, has_address):
    Warehouse(home / "demo.db").totals("calls")
    folder = leave(home / "demo.db", 3).parent
    if not has_address:
        (folder / "address").unlink()
    state = user.json("doctor")
    assert (state["problems"], "3 calls" in state["notes"][0]) == ([], True)


def test_a_file_on_its_way_to_another_warehouse_is_waited_for(user, monkeypatch):
    monkeypatch.setattr(spools, "STUCK_SECONDS", 600.0)
    passing = leave("postgresql://app@db/live", 3)
    monkeypatch.setattr(spools.time, "sleep", lambda _: passing.unlink(missing_ok=True))
    assert (user.json("doctor")["problems"], passing.exists()) == ([], False)


def test_a_new_file_that_nobody_delivers_is_a_problem(user, monkeypatch):
    monkeypatch.setattr(spools, "STUCK_SECONDS", 0.5)
    user.load([record()])
    leave(None, 3)
    assert "waiting in the spool (3 calls)" in user.json("doctor")["problems"][0]


def test_a_lock_that_lets_only_readers_through_is_a_problem(user, warehouse, db, monkeypatch):
    monkeypatch.setattr(checking, "PATIENCE_SECONDS", 1.0)
    Ingest(warehouse).write([call(time=time.time())])
    with Warehouse(db).writing() as blocker:
        if not warehouse.path:
            blocker.exec_driver_sql("LOCK parsewatch_calls IN EXCLUSIVE MODE")
        assert "a write gets no turn" in user.json("doctor", "--db", db)["problems"][0]
    assert user.json("doctor", "--db", db)["problems"] == []


def test_a_damaged_file_is_a_problem_before_and_after_delivery(user, impatient):
    path = leave(None, 3)
    os.truncate(path, 50)
    for options in ([], ["--deliver"]):
        done = user.cli("doctor", *options)
        assert (done.returncode, "1 damaged spool file" in done.stdout) == (1, True)


@pytest.mark.parametrize("ending", ["draft", "v2.part"], ids=["format 1", "format 2"])
def test_the_draft_of_a_killed_process_is_delivered_or_counted(user, ending):
    whole, cut = leave(None, 3), leave(None, 2)
    os.truncate(cut, 50)
    for number, path in enumerate((whole, cut)):
        path.rename(path.with_name(f"{number:020}-1-00.{ending}"))
    state = user.json("doctor", "--deliver")
    assert (state["calls"], state["drops"]) == (3, {"a spool file was damaged": 1})
