"""Databases that are built or set up in unusual ways hold every call as it is."""

import shutil
import sqlite3
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import each_call
from parsewatch.warehouse.failure_types import read_signatures
from parsewatch.warehouse.ingest import Ingest
from tests.support import FORMAT_1, MONDAY, bad, call, python, record
from tests.systems import new_viewer, run_sql

WORDS = "I’m sorry — é, 数据 🙂 \\u2019 \x1a41;"


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1251", "EUC_JP", "SQL_ASCII"])
def test_postgres_in_any_encoding(postgres, encoding):
    warehouse = Warehouse(postgres.new_database(encoding))
    attempt = bad(field=WORDS, detail=WORDS, output=WORDS, model=WORDS, finish_reason=WORDS)
    written = call(attempt, chain=WORDS, id=WORDS, schema='{"title":"课程’"}')
    assert Ingest(warehouse).write([written, call(time=MONDAY + 1)]) == 2
    assert list(each_call(warehouse, Scope(chain=WORDS))) == [written]
    assert [(s.schema, s.field) for s in read_signatures(warehouse)] == [("课程’", WORDS)]


def test_what_the_encoding_has_is_stored_as_it_is(postgres):
    Ingest(Warehouse(db := postgres.new_database("LATIN1"))).write([call(chain="café")])
    assert run_sql(db, "SELECT chain FROM parsewatch_slices") == [("café",)]


def test_a_sqlite_that_allows_999_variables(user, monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        connection = real(*arguments, **options)
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect)
    lines = [record(time=MONDAY - 400 * 86_400, input="same")] * 1_100
    user.load(lines)
    user.load(exported := user.calls())
    assert len(exported) == len(user.calls()) == 1_100
    assert user.cli("prune", "--input", "same", "--yes").returncode == 0
    user.load(lines)
    assert user.calls() == []


def test_a_postgres_viewer_is_told_who_can_migrate(postgres, user):
    db = postgres.new_database()
    postgres.client("psql", "-f", FORMAT_1 / "postgres.sql", db)
    viewer = new_viewer(db)
    export = ("export", "--db", viewer)
    assert "Run `parsewatch doctor` once as its owner" in user.cli(*export).stderr
    user.cli("doctor", "--db", db)
    assert user.cli(*export).stdout.count("\n") == 8
    readable = f"has_table_privilege('{urlsplit(viewer).username}', tablename, 'SELECT')"
    ours = f"SELECT DISTINCT {readable} FROM pg_tables WHERE tablename LIKE 'parsewatch%'"
    assert run_sql(db, ours) == [(True,)]


def test_a_sqlite_viewer_is_told_who_can_migrate():
    script = """
        import os, sys
        from parsewatch.warehouse import Warehouse
        Warehouse().totals("calls")  # loads all that it needs, while it may
        if os.geteuid() == 0:
            os.setuid(65534)
        Warehouse(sys.argv[1]).totals("calls")
    """
    with tempfile.TemporaryDirectory() as folder:
        (db := Path(shutil.copy(FORMAT_1 / "warehouse.db", folder))).chmod(0o444)
        Path(folder).chmod(0o555)
        assert "once as its owner" in python(script, db, check=False).stderr
