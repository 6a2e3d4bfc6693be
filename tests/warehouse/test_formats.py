"""What each release stored must keep opening. The files in `formats/` are never changed."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from sqlalchemy import func, select

from parsewatch import ParseWatch, Predictor
from parsewatch.collector.record_format import FORMAT, as_record
from parsewatch.collector.spool import Spool
from parsewatch.settings import warehouse_url
from parsewatch.warehouse import Warehouse, tables
from parsewatch.warehouse.announcements import Announcement, announced
from parsewatch.warehouse.finding import calls_of_trace, calls_with_labels
from parsewatch.warehouse.health import drops
from parsewatch.warehouse.tallies import tallied
from tests import support
from tests.support import cli, record, stored_calls
from tests.warehouse.make_format import FOLDER, HASH_KEY, NOW

FORMATS = sorted(path for path in (Path(__file__).parent / "formats").iterdir())
each_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda path: path.name)


@pytest.fixture
def restored(folder, db, request):
    """The address of a copy of the folder's warehouse."""
    if db.startswith("postgresql"):
        restore = ["-q", "-v", "ON_ERROR_STOP=1", "-f", folder / "postgres.sql", db]
        request.getfixturevalue("postgres").client("psql", *restore)
    else:
        shutil.copy(folder / "warehouse.db", db)
    return db


def records(text, *, types=True):
    calls = [json.loads(line) for line in text.splitlines()]
    for finding in (f for call in calls for a in call["attempts"] for f in a["findings"]):
        finding["type"] = finding["type"] if types else None
    for call in calls:
        del call["format"]
        if not types:
            call.pop("failure_types", None)
    return calls


def as_known_to(old, new):
    return {key: new[key] for key in old}


def assert_holds(db, folder, *, types):
    """A later release may add keys to a call or an attempt, and changes none."""
    then = records((folder / "export.jsonl").read_text("utf-8"), types=types)
    now = records(cli("export", "--db", db).stdout, types=types)
    for old, new in zip(then, now, strict=True):
        new["attempts"] = [
            as_known_to(*each) for each in zip(old["attempts"], new["attempts"], strict=True)
        ]
        assert as_known_to(old, new) == old


@each_format
def test_a_stored_warehouse_opens_whole_and_takes_more(folder, db, restored):
    assert_holds(db, folder, types=True)
    report = json.loads(cli("report", "--week", "2026-W52", "--json", "--db", db).stdout)
    assert (report["calls"], report["failure_rate"]) == (9, pytest.approx(4 / 8))
    by_minute = Warehouse(db).totals("calls", by=["minute"], measures=["calls"])
    assert sum(row["calls"] for row in by_minute) == len(stored_calls(db))
    type_id = report["failure_types"][0]["id"]
    cli("mute", report["failure_types"][0]["key"], "--db", db)
    listed = json.loads(cli("types", "--json", "--db", db).stdout)
    assert [each["id"] for each in listed if each["status"] == "muted"] == [type_id]
    assert Predictor.load(db).version == 1
    handler = ParseWatch(db=db)
    handler.record(record(id="pruned"))
    handler.record(record(id="later"))
    assert handler.flush()
    assert {call.id for call in stored_calls(db)} & {"pruned", "later"} == {"later"}


@each_format
def test_an_export_and_a_spool_are_read_whole(folder, tmp_path, monkeypatch):
    cli("import", folder / "export.jsonl", "--db", imported := tmp_path / "imported.db")
    assert_holds(imported, folder, types=folder.name != "1")
    monkeypatch.setattr("time.time", lambda: NOW)  # older tallies would be let go
    shutil.copytree(folder / "spool", Spool(warehouse_url(spooled := tmp_path / "w.db")).folder)
    assert ParseWatch(db=spooled).flush()
    assert_holds(spooled, folder, types=False)
    if folder.name != "1":
        assert_counts_what_is_in_no_call(Warehouse(spooled))


def assert_counts_what_is_in_no_call(warehouse):
    assert [each[:2] for each in drops(warehouse)] == [("the warehouse refused it", 2)]
    assert [each[:4] for each in tallied(warehouse, datetime(2026, 12, 21, tzinfo=UTC))] == [
        ("default", "chat", "support", 7),
        ("default", "unjudged", "course_info", 3),
    ]


@pytest.mark.parametrize("folder", FORMATS[1:], ids=lambda path: path.name)
def test_requests_are_found_and_alerts_remembered_from_format_2_on(restored, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_HASH_KEY", HASH_KEY)
    warehouse = Warehouse(restored)
    for label, ids in {
        ("tenant", "acme"): ["retried", "prose", "labelled"],
        ("user", "ada@example.com"): ["prose"],
        ("租户", "数据 = 1"): ["silent"],
    }.items():
        assert [call.id for call in calls_with_labels(warehouse, [label])] == ids
    traced = [call for call in stored_calls(restored) if call.trace_id]
    assert len(traced) == 3
    for call in traced:
        assert [found.id for found in calls_of_trace(warehouse, call.trace_id)] == [call.id]
    now, ten_minutes = int(NOW) * 10**6, 600 * 10**6
    assert announced(warehouse, "") == {
        "due": Announcement(now, "due", now - ten_minutes, 0.02, now + ten_minutes),
        "sent": Announcement(now, "sent"),
        "over": Announcement(now, "over"),
    }
    assert_counts_what_is_in_no_call(warehouse)


@pytest.mark.parametrize("folder", [FOLDER], ids=[FORMAT])
def test_the_current_format_is_stored_with_a_value_in_every_column(restored):
    """If not, see "Add a migration" in CONTRIBUTING.md."""
    with Warehouse(restored).reading() as connection:
        columns = [column for table in tables.metadata.tables.values() for column in table.c]
        assert [str(c) for c in columns if not connection.scalar(select(func.count(c)))] == []


def test_what_is_written_now_is_not_taken_for_format_1():
    """0.1.0 would keep the keys that it knows, and lose labels and trace ids without a word."""
    assert Spool("").write(b"{}").name.endswith(f".v{FORMAT}.json")
    assert as_record(support.call())["format"] == FORMAT == int(FORMATS[-1].name) > 1
