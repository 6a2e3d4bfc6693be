"""A warehouse among other things in production: a pooler, viewers, an app's own tables."""

import json
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import Column, Integer, MetaData, Table, create_engine

from parsewatch.warehouse import Warehouse, WarehouseError
from parsewatch.warehouse.ingest import Ingest
from tests.support import bad, call, cli, eventually, python, stored_calls
from tests.systems import free_port, is_listening, need, new_viewer, run_sql


def test_an_app_keeps_its_own_tables_and_alembic_history(postgres):
    db, app_tables = postgres.new_database(), MetaData()
    for name in ("calls", "slices", "schemas"):
        Table(name, app_tables, Column("id", Integer, primary_key=True))
    engine = create_engine(db.replace("postgresql:", "postgresql+psycopg:"))
    app_tables.create_all(engine)
    run_sql(db, "CREATE TABLE alembic_version AS SELECT 'a1b2c3' AS version_num")
    Ingest(Warehouse(db)).write([recorded := call(bad())])
    assert stored_calls(db) == [recorded]

    def include_name(name, kind, parents):
        return not (kind == "table" and name.startswith("parsewatch_"))

    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": include_name})
        assert context.get_current_revision() == "a1b2c3"
        assert compare_metadata(context, app_tables) == []


def test_the_search_path_puts_the_tables_in_a_schema_of_their_own(postgres):
    db = postgres.new_database()
    run_sql(db, "CREATE SCHEMA watch")
    Ingest(Warehouse(f"{db}?options=-csearch_path%3Dwatch")).write([call()])
    schemas = "SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'parsewatch%'"
    assert run_sql(db, schemas) == [("watch",)]


def test_a_viewer_needs_only_select(postgres):
    db = postgres.new_database()
    Ingest(Warehouse(db)).write([call(bad()), call()])
    viewer = new_viewer(db)
    report = json.loads(
        cli("report", "--week", "2026-W52", "--format", "json", "--db", viewer).stdout
    )
    assert (report["calls"], report["failure_rate"]) == (2, 0.5)
    assert cli("export", "--db", viewer).stdout.count("\n") == 2
    assert json.loads(cli("doctor", "--json", "--db", viewer).stdout)["calls"] == 2
    with pytest.raises(WarehouseError, match="permission denied"):
        Ingest(Warehouse(viewer)).write([call()])


def test_many_writers_through_pgbouncer_in_transaction_mode(postgres):
    found = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    program = need(found, "needs pgbouncer: apt-get install pgbouncer")
    db, port, settings = postgres.new_database(), free_port(), postgres.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 2\n"
    )
    pooled = db.replace(str(postgres.port), str(port), 1)

    def write(number):
        ingest = Ingest(Warehouse(pooled))
        return sum(ingest.write([call(bad(), chain=f"c{number}"), call()]) for _ in range(12))

    with subprocess.Popen([program, "-q", settings], user=postgres.user) as pooler:
        try:
            eventually(lambda: is_listening(port))
            with ThreadPoolExecutor(6) as threads:
                assert sum(threads.map(write, range(6))) == 144
            assert len(stored_calls(pooled)) == Warehouse(db).totals("calls")[0]["calls"] == 144
        finally:
            pooler.terminate()


@pytest.mark.parametrize("is_in_use", [False, True])
def test_a_sqlite_file_that_may_only_be_read(is_in_use):
    script = """
        import os, sys
        from parsewatch.warehouse import Warehouse
        from parsewatch.warehouse.failure_types import may_write
        Warehouse().totals("calls")  # loads all that it needs, while it may
        if os.geteuid() == 0:
            os.setuid(65534)
        viewer = Warehouse(sys.argv[1])
        print(viewer.totals("calls")[0]["calls"], may_write(viewer))
    """
    with tempfile.TemporaryDirectory() as folder:
        Ingest(writer := Warehouse(db := Path(folder, "w.db"))).write([call()])
        if not is_in_use:
            writer.close()
        for path in (files := sorted(Path(folder).iterdir())):
            path.chmod(0o444)
        Path(folder).chmod(0o555)
        assert python(script, db).stdout == "1 False\n"
        assert sorted(Path(folder).iterdir()) == files
