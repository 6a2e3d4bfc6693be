from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from parsewatch import migrations
from parsewatch.warehouse import Warehouse, WarehouseError, tables
from parsewatch.warehouse.ingest import Ingest
from tests.support import call


def test_the_migrations_build_the_tables_that_the_code_uses(warehouse):
    with warehouse.reading() as connection:
        options = {"version_table": migrations.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []


def test_columns_are_in_the_order_that_bulk_inserts_assume(warehouse):
    with warehouse.reading() as connection:
        for table in tables.metadata.tables.values():
            stored = connection.exec_driver_sql(f"SELECT * FROM {table.name}").keys()
            assert list(stored) == table.c.keys()


def test_the_list_of_revisions_is_complete():
    scripts = ScriptDirectory(Path(migrations.__file__).parent).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == migrations.REVISIONS


def test_a_newer_schema_is_refused_by_readers_and_running_writers(warehouse, db):
    ingest = Ingest(warehouse)
    ingest.write([call()])
    with warehouse.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'")
    for use in (lambda: ingest.write([call()]), lambda: Warehouse(db).totals("calls")):
        with pytest.raises(WarehouseError, match=r"schema 9999, which is newer.*Upgrade"):
            use()


def test_threads_can_start_several_warehouses_at_once(tmp_path):
    def start(number):
        return Ingest(Warehouse(tmp_path / f"{number % 3}.db")).write([call()])

    with ThreadPoolExecutor(9) as threads:
        assert sum(threads.map(start, range(9))) == 9


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes\n" * 100)
    with pytest.raises(WarehouseError, match="not a database"):
        Warehouse(path).totals("calls")
    assert path.read_text() == "my notes\n" * 100
