"""A warehouse or a disk in trouble costs the host nothing, and no record goes missing unsaid."""

import errno
import json
import os
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from parsewatch import ParseWatch
from parsewatch.collector import delivery, pipeline, spool
from parsewatch.collector.health import check_health
from parsewatch.collector.writer import Writer
from parsewatch.warehouse import Warehouse
from tests.collector.programs import extract
from tests.support import call, cli, eventually, good, python, record, stored_calls
from tests.systems import free_port


@pytest.fixture
def locked(tmp_path):
    """A SQLite warehouse, and the connection that holds its write lock."""
    Warehouse(tmp_path / "w.db").totals("calls")
    with closing(sqlite3.connect(tmp_path / "w.db")) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        yield tmp_path / "w.db", blocker


def test_postgres_stops_and_restarts_under_load(own_postgres, caplog):
    db = own_postgres.new_database()
    handler, stop = ParseWatch(db=db), threading.Event()

    def load():
        rounds = 0
        while not stop.is_set():
            assert extract(10, handler) == 9
            rounds += 1
        return rounds * 10

    with ThreadPoolExecutor() as threads:
        made = threads.submit(load)
        try:
            for mode in ("fast", "immediate"):
                assert handler.flush(60)
                own_postgres.stop(mode)
                eventually(lambda: not handler.flush(0.5))
                own_postgres.start()
        finally:
            stop.set()
    assert handler.flush(60)
    assert len(stored_calls(db)) == Warehouse(db).totals("calls")[0]["calls"] == made.result()
    assert len(caplog.records) == 1
    assert check_health(db).problems == []


def test_the_next_process_delivers_and_only_to_the_same_warehouse(own_postgres, tmp_path):
    db = own_postgres.new_database().replace("postgres@", "postgres:hunter2@")
    own_postgres.stop()
    script = """
        import sys, parsewatch
        from tests.collector.programs import extract
        extract(20, parsewatch.ParseWatch(db=sys.argv[1]))
    """
    logged = python(script, db).stderr
    doctor = cli("doctor", "--json", "--db", db, check=False)
    assert (doctor.returncode, json.loads(doctor.stdout)["spool_files"] > 0) == (1, True)
    assert "until it can reach the warehouse" in logged
    assert "hunter2" not in logged + doctor.stdout + doctor.stderr
    assert ParseWatch(db=tmp_path / "other.db").flush()
    assert stored_calls(tmp_path / "other.db") == []
    own_postgres.start()
    assert "No problems" in cli("doctor", "--deliver", "--db", db).stdout
    assert len(stored_calls(db)) == 20


def test_a_server_that_never_answers_holds_up_neither_calls_nor_exit():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        db = f"postgresql://app@127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=3600"
        script = """
            import sys, parsewatch
            from parsewatch.collector import delivery
            from tests.collector.programs import extract
            delivery.EXIT_WAIT_SECONDS = 0.5
            handler = parsewatch.watch(db=sys.argv[1])
            assert extract(50) == 45 and not handler.flush(1) and extract(50) == 45
        """
        python(script, db)
    files = spool.Spool(db).files()
    assert sum(len(spool.read(path).calls) for path in files) == 100


def test_a_full_queue_and_full_memory_overflow_to_the_spool(locked, monkeypatch):
    db, blocker = locked
    monkeypatch.setattr(pipeline, "MOST_QUEUED", 30)
    monkeypatch.setattr(delivery, "MOST_BYTES_IN_MEMORY", 20_000)
    handler, shared = ParseWatch(db=db), pipeline.pipeline_for(f"sqlite:///{db}")
    for _ in range(2_000):
        handler.record(record())
        assert len(shared._queue) <= 31
    assert not handler.flush(0.1)
    assert shared._delivery._held_bytes < 40_000
    blocker.rollback()
    assert handler.flush(60)
    assert len(stored_calls(db)) == 2_000


def test_what_fits_nowhere_is_counted_logged_once_and_shown(locked, monkeypatch, caplog):
    db, blocker = locked
    monkeypatch.setattr(spool, "MOST_BYTES", 30_000)
    monkeypatch.setattr(delivery, "MOST_BYTES_IN_MEMORY", 20_000)
    handler = ParseWatch(db=db)
    for _ in range(20):
        extract(20, handler)
        handler.flush(0)
    blocker.rollback()
    eventually(handler.flush)
    dropped = 400 - len(stored_calls(db))
    assert dropped > 0
    doctor = cli("doctor", "--db", db, check=False)
    assert (doctor.returncode, f"{dropped}: no room in the spool" in doctor.stdout) == (1, True)
    assert caplog.text.count("dropped a record") == 1


def test_a_home_that_cannot_be_written_still_delivers(db, home):
    home.write_text("a file where the folder should be")
    handler = ParseWatch(db=db)
    assert extract(10, handler) == 9
    assert handler.flush(60)
    assert len(stored_calls(db)) == 10


def test_a_full_disk_never_reaches_the_host(tmp_path):
    script = """
        import resource, signal, sys, parsewatch
        from tests.collector.programs import extract
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, -1))
        handler = parsewatch.watch(db=sys.argv[1])
        assert extract(20) == 18 and not handler.flush(2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        assert handler.flush(60)
    """
    assert os.strerror(errno.EFBIG) in python(script, tmp_path / "w.db").stderr
    assert len(stored_calls(tmp_path / "w.db")) == 20


def test_with_no_warehouse_and_no_spool_the_exit_says_so(home):
    home.write_text("a file where the folder should be")
    script = "import parsewatch; from tests.collector.programs import extract\n"
    assert "dropped a record" in python(script + "parsewatch.watch(); extract(3)").stderr


def test_one_bad_record_costs_only_itself(warehouse):
    calls, refused = [call() for _ in range(20)], []
    calls[7] = call(good(input_tokens=2**70))
    assert Writer(warehouse, lambda call, *_: refused.append(call)).write(calls) == 19
    assert refused == [calls[7]]


def test_a_record_that_is_not_one_is_counted_and_does_not_raise(tmp_path, caplog):
    handler = ParseWatch(db=tmp_path / "w.db")
    for given in (record(), {"attempts": []}, None, record()):
        handler.record(given)
    assert (handler.flush(), handler.flush()) == (False, True)
    state = check_health(tmp_path / "w.db")
    assert (state.calls, state.drops) == (2, {"it was not in the record format": 2})
    assert "attempts" in caplog.text


def test_a_damaged_spool_file_is_set_aside(tmp_path):
    disk = spool.Spool(f"sqlite:///{tmp_path}/w.db")
    content = spool.encode([call()], [])
    disk.write(content[:-5]), disk.write(content)
    eventually(ParseWatch(db=tmp_path / "w.db").flush)
    state = check_health(tmp_path / "w.db")
    assert (state.calls, state.drops) == (1, {"a spool file was damaged": 1})


def test_500_handlers_share_their_threads_and_connections(db):
    # In a process of its own: what earlier tests left running opens files now and then.
    script = """
        import gc, os, sys
        from parsewatch import ParseWatch
        from tests.collector.programs import extract

        def in_use():
            gc.collect()
            return len(sys._current_frames()), len(os.listdir("/dev/fd"))

        extract(1, first := ParseWatch(db=sys.argv[1]))
        assert first.flush(60)
        threads, descriptors = in_use()
        for _ in range(500):
            extract(1, ParseWatch(db=sys.argv[1]))
        assert first.flush(60)
        assert in_use()[0] <= threads
        assert in_use()[1] <= descriptors + 2
    """
    python(script, db)
    assert len(stored_calls(db)) == 501


def test_an_unreachable_warehouse_is_one_line_from_the_command():
    done = cli("export", "--db", f"postgresql://app@127.0.0.1:{free_port()}/db", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("Error: Cannot use the warehouse")
