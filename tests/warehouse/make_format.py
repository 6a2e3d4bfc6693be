"""Writes the current format's folder in `formats/`: python -m tests.warehouse.make_format"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from unittest import mock

from parsewatch.analysis.clustering import cluster
from parsewatch.analysis.predictor.training import train
from parsewatch.analysis.statuses import set_status
from parsewatch.cli import app
from parsewatch.collector import spool
from parsewatch.collector.preparing import Preparer
from parsewatch.collector.record_format import FORMAT
from parsewatch.collector.record_reader import RecordReader
from parsewatch.collector.sampling import Sampler
from parsewatch.privacy.hashing import hash_key
from parsewatch.records import Drop, Tally
from parsewatch.warehouse import Warehouse, announcements
from parsewatch.warehouse.announcements import Announcement
from parsewatch.warehouse.days import as_datetime, microseconds
from parsewatch.warehouse.ingest import Ingest
from tests.support import DAY, MONDAY, cli, erase, record
from tests.systems import Postgres

FOLDER = Path(__file__).parent / "formats" / str(FORMAT)
HASH_KEY = "only for the stored formats"
NOW = MONDAY + 4 * DAY + 3_600
"""Just after the last call, since tallies and totals by the minute are kept only for a while."""

_GOOD = '{"name": "数据结构", "credit": 3}'
_FACTS = {"model": "small", "temperature": 0.2, "finish_reason": "stop", "latency_ms": 412.5}
_FACTS |= {"input_tokens": 40, "output_tokens": 12, "provider": "azure", "served_model": "gpt-4o"}
_FACTS |= {"cache_read_tokens": 16, "cache_write_tokens": 8}


def _record(name, day, *attempts, **more):
    given = {"id": name, "time": MONDAY + day * DAY, "input": f"课程 {day}", "prompt_version": "v1"}
    return record(attempts=[_FACTS | attempt for attempt in attempts], **given, **more)


def _records():
    unit = {"output": '{"name": "ada@example.com", "credit": "3学分"}'}
    acme = {"tenant": "acme"}
    return [
        _record("0" * 32, 0, {"output": _GOOD}, trace_id="0af7651916cd43dd8448eb211c80319c"),
        _record("outage", 0.1, {"output": "", "error": "Error code: 429 - slow down"}),
        _record("labelled", 1, {"output": _GOOD}, labels=acme),
        _record("prose", 1.1, {"output": "No \0 JSON"}, labels=acme | {"user": "ada@example.com"}),
        _record("plain", 2, {"output": _GOOD}, trace_id="b7ad6b71-6920-4331-8448-eb211c80319c"),
        _record("repaired", 2.1, {"output": "{'name': 'x', 'credit': 1}", "repaired": True}),
        _record(
            "silent",
            3,
            {"output": '{"credit": 3, "name": "数据', "ok": True, "finish_reason": "length"},
            labels={"租户": "数据 = 1"},
        ),
        _record(
            "retried",
            4,
            unit,
            {"output": _GOOD, "mechanism": "with_retry"},
            trace_id="request 81",
            labels=acme | {"request_id": "r-81"},
        ),
        _record("pruned", 1.2, {"output": _GOOD}),
    ]


def _store(db, calls, counts):
    with closing(Warehouse(db)) as warehouse:
        Ingest(warehouse).write(calls, counts)
        erase(warehouse, calls[-1:])
        start = microseconds(NOW - 600)
        held = {"due": Announcement(microseconds(NOW), "due", start, 0.02)}
        announcements.take(warehouse, "", lambda _: held)
        told = {stage: Announcement(microseconds(NOW), stage) for stage in ("sent", "over")}
        announcements.put_back(warehouse, told)


def _analyse(db):
    with closing(Warehouse(db)) as warehouse:
        cluster(warehouse)
        train(warehouse)


def _set_statuses(db):
    first, second = (
        each["id"] for each in json.loads(cli("types", "--json", "--db", db).stdout)[:2]
    )
    early, late = (as_datetime(microseconds(moment)) for moment in (NOW - 60, NOW))
    with closing(Warehouse(db)) as warehouse:
        set_status(warehouse, first, "resolved", note="Prompt two: 不要单位", time=early)
        set_status(warehouse, second, "muted", lasting=timedelta(days=7), time=early)
        set_status(warehouse, second, "open", time=late)


def _dump(postgres, db):
    command = [postgres.bin / "pg_dump", "--no-owner", db]
    dump = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    # Without what only some versions of psql and Postgres know.
    return re.sub(r"(?m)^(--.*|\\(un)?restrict .*|SET transaction_timeout .*|)\n", "", dump)


def make(scratch):
    os.environ |= {"PARSEWATCH_HOME": str(scratch), "PARSEWATCH_HASH_KEY": HASH_KEY}
    reader, preparer = RecordReader(hash_key(), print), Preparer(hash_key(), Sampler())
    calls = [preparer.prepare(reader.read(given)) for given in _records()]
    calls[2] = Preparer(hash_key(), Sampler(), store_text=False).prepare(reader.read(_records()[2]))
    counts = [
        Drop("d" * 32, NOW, "the warehouse refused it", 2),
        Tally("a" * 32, NOW, "default", "chat", "support", 7),
        Tally("b" * 32, NOW, "default", "unjudged", "course_info", 3),
    ]
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "spool").mkdir(parents=True)
    written = spool.Spool("", scratch / "spool").write(spool.encode(calls[:-1], counts))
    name = f"{int(NOW) * 10**9:020}-1-00000000{''.join(written.suffixes)}"
    shutil.copyfile(written, FOLDER / "spool" / name)

    _store(sqlite := str(scratch / "warehouse.db"), calls, counts)
    _analyse(sqlite)
    _set_statuses(sqlite)
    (export := FOLDER / "export.jsonl").write_text(cli("export", "--db", sqlite).stdout, "utf-8")
    with closing(sqlite3.connect(sqlite)) as connection:
        connection.execute("VACUUM INTO ?", [str(FOLDER / "warehouse.db")])

    with Postgres() as postgres:
        _store(db := postgres.new_database(), calls, counts)
        # For the same types and statuses, whose keys are random. Here, where the clock stands.
        app(["import", str(export), "--db", db], standalone_mode=False)
        _analyse(db)
        (FOLDER / "postgres.sql").write_text(_dump(postgres, db), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, mock.patch("time.time", lambda: NOW):
        make(Path(folder))
