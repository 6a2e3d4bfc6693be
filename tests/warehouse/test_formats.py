"""What each release stored must keep opening. The files in `formats/` are never changed."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from parsewatch import ParseWatch, Predictor
from parsewatch.collector.spool import Spool
from parsewatch.settings import warehouse_url
from parsewatch.warehouse import Warehouse
from tests.support import cli, record, stored_calls

FORMATS = sorted(path for path in (Path(__file__).parent / "formats").iterdir())


def records(text, *, types=True):
    calls = [json.loads(line) for line in text.splitlines()]
    for finding in (f for call in calls for a in call["attempts"] for f in a["findings"]):
        finding["type"] = finding["type"] if types else None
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


@pytest.mark.parametrize("folder", FORMATS, ids=lambda path: path.name)
def test_a_stored_warehouse_opens_whole_and_takes_more(folder, db, request):
    if db.startswith("postgresql"):
        psql = request.getfixturevalue("postgres").bin / "psql"
        restore = [psql, "-q", "-v", "ON_ERROR_STOP=1", "-f", folder / "postgres.sql", db]
        subprocess.run(restore, check=True, capture_output=True)
    else:
        shutil.copy(folder / "warehouse.db", db)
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


@pytest.mark.parametrize("folder", FORMATS, ids=lambda path: path.name)
def test_an_export_and_a_spool_are_read_whole(folder, tmp_path):
    cli("import", folder / "export.jsonl", "--db", imported := tmp_path / "imported.db")
    shutil.copytree(folder / "spool", Spool(warehouse_url(spooled := tmp_path / "w.db")).folder)
    assert ParseWatch(db=spooled).flush()
    for db in (imported, spooled):
        assert_holds(db, folder, types=False)
