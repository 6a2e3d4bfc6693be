"""Totals stay exact across exits, forks, kills and crowds."""

import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.request import urlopen

import pytest

from parsewatch import ParseWatch
from parsewatch.warehouse import Warehouse
from tests.support import ROOT, cli, eventually, python, stored_calls
from tests.systems import free_port

START = """
import multiprocessing, os, sys, threading, time
import parsewatch
from tests.collector.programs import extract
from tests.collector.served import work
handler = parsewatch.watch(db=sys.argv[1])
"""


def counts(db):
    """Calls and failures, which the rows and the rollups must agree on."""
    calls, (total,) = stored_calls(db), Warehouse(db).totals("calls")
    failed = sum(call.outcome == "failed" for call in calls)
    assert (total["calls"], total["failed"]) == (len(calls), failed)
    return len(calls), failed


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_calls_are_stored_when_the_process_ends(db, ending):
    done = python(f"{START}extract(30)\n{ending}", db)
    assert (counts(db), done.stderr) == ((30, 3), "")


def test_eight_processes_share_a_new_warehouse_while_a_report_reads_it(db):
    script = """
        import sys, parsewatch
        sys.modules["langchain_core"] = None  # it starts sooner
        handler = parsewatch.watch(db=sys.argv[1])
        for number in range(300):
            handler.record({"chain": "c", "attempts": [{"output": "{}" if number % 10 else "no"}]})
        assert handler.flush(120)
    """
    with ThreadPoolExecutor(8) as threads:
        writers = [threads.submit(python, script, db) for _ in range(8)]
        while not all(writer.done() for writer in writers):
            cli("report", "--db", db)
    assert [writer.result().stderr for writer in writers] == [""] * 8
    assert counts(db) == (2_400, 240)


def test_forks_in_the_middle_of_writing_record_each_call_once(db):
    script = """
children = []
for _ in range(5):
    extract(50)
    threading.Thread(target=handler.flush).start()
    time.sleep(0.002 * len(children))
    extract(10)
    if child := os.fork():
        children.append(child)
    else:
        extract(20)
        os._exit(0 if handler.flush(60) else 1)
assert [os.waitpid(child, 0)[1] for child in children] == [0] * 5
assert handler.flush(60)
"""
    python(START + script, db)
    assert counts(db) == (400, 40)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_children_need_no_flush(tmp_path, method):
    ending = f"""
if __name__ == "__main__":
    from concurrent.futures import ProcessPoolExecutor
    context = multiprocessing.get_context("{method}")
    with context.Pool(2) as pool:
        pool.map(extract, [10] * 4)
        pool.apply(work)
    with ProcessPoolExecutor(1, context) as pool:
        list(pool.map(extract, [10] * 4))
"""
    (script := tmp_path / "job.py").write_text(f"import sys; sys.path.append('.'){START}{ending}")
    subprocess.run([sys.executable, script, tmp_path / "w.db"], cwd=ROOT, check=True, timeout=180)
    assert counts(tmp_path / "w.db") == (82, 9)


def test_gunicorn_with_preload_on_postgres(postgres, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_DB", db := postgres.new_database())
    address = f"127.0.0.1:{free_port()}"
    command = ["gunicorn", "--preload", "-w", "3", "-b", address, "tests.collector.preloaded"]

    def request(_=None):
        try:
            return urlopen(f"http://{address}", timeout=60).read()
        except OSError:
            return None

    with subprocess.Popen([sys.executable, "-m", *command], cwd=ROOT) as server:
        try:
            eventually(request)
            with ThreadPoolExecutor(4) as threads:
                assert set(threads.map(request, range(20))) == {b"9"}
        finally:
            server.terminate()
    assert counts(db) == (230, 23)


def test_a_killed_process_leaves_its_older_calls_to_the_next(tmp_path):
    db = tmp_path / "w.db"
    Warehouse(db).totals("calls")
    with closing(sqlite3.connect(db)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        script = """
from parsewatch.collector import spool
extract(100)
while sum(spool.contents(f).calls for each in spool.all_spools() for f in each.files()) < 100:
    time.sleep(0.05)
os.kill(os.getpid(), 9)
"""
        assert python(START + script, db, check=False).returncode == -signal.SIGKILL
    assert counts(db) == (0, 0)
    assert ParseWatch(db=db).flush()
    assert counts(db) == (100, 10)


def test_a_kill_while_writing_corrupts_nothing(db):
    script = """
extract(10); handler.flush(60)
threading.Timer(0.7, os.kill, (os.getpid(), 9)).start()
while True:
    extract(10); handler.flush(); print(flush=True)
"""
    flushed = 10 + 10 * python(START + script, db, check=False).stdout.count("\n")
    assert ParseWatch(db=db).flush()
    assert flushed <= counts(db)[0] <= flushed + 10


def test_collecting_loads_no_analysis_library(tmp_path):
    heavy = "{'pandas', 'sklearn', 'streamlit', 'scipy'} & sys.modules.keys()"
    python(f"{START}extract(10); assert handler.flush(60); assert not {heavy}", tmp_path / "w.db")


def test_an_analysis_killed_as_it_assigns_types_assigns_none(db):
    python(f"{START}extract(30); assert handler.flush(60)", db)
    script = """
        import os, sys
        from sqlalchemy import Engine, event
        from parsewatch.cli import app

        @event.listens_for(Engine, "after_cursor_execute")
        def die(connection, cursor, statement, *_):
            if statement.startswith("UPDATE"):
                os.kill(os.getpid(), 9)

        app(["analyze", "--db", sys.argv[1]])
    """

    def types():
        return {f.type for call in stored_calls(db) for f in call.attempts[0].findings}

    assert python(script, db, check=False).returncode == -9
    assert types() == {None}
    cli("analyze", "--db", db)
    assert types() == {1}
