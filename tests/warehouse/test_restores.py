"""After a backup is restored under them, writers and readers keep each call's own names."""

import shutil
import subprocess
import sys
from collections import Counter
from itertools import count

import pytest

from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.calls import each_call
from parsewatch.warehouse.ingest import Ingest
from tests.support import FORMAT_1, MONDAY, bad, call, good, stored_calls

_times = count(MONDAY)


def named(name):
    """A call whose slice, schema, signature and kind of retry are all its name's own."""
    attempts = bad(field=name), good(mechanism=name)
    return call(*attempts, chain=name, schema=f'{{"title":"{name}"}}', time=next(_times))


def elsewhere(statement, source, target):
    """Closing the file in this process would drop the locks of its connections."""
    script = f"import os, shutil, sqlite3, sys; source, target = sys.argv[1:]; {statement}"
    subprocess.run([sys.executable, "-S", "-c", script, source, target], check=True)


BACKUP = "sqlite3.connect(source).backup(sqlite3.connect(target))"
SQLITE_RESTORES = {
    "restore": BACKUP,
    "copy": "shutil.copy2(source, target)",
    "move": "os.replace(source, target)",
}


@pytest.fixture(params=[*SQLITE_RESTORES, "pg_restore"])
def backups(request, tmp_path):
    """A warehouse's address, a way to back it up and a way to restore that."""
    file = tmp_path / "backup"
    if request.param in SQLITE_RESTORES:
        db, restoring = tmp_path / "w.db", SQLITE_RESTORES[request.param]
        return db, lambda: elsewhere(BACKUP, db, file), lambda: elsewhere(restoring, file, db)
    postgres = request.getfixturevalue("postgres")
    db = postgres.new_database()
    return (
        db,
        lambda: postgres.client("pg_dump", "-Fc", "--table", "parsewatch_*", "-f", file, db),
        lambda: postgres.client("pg_restore", "--clean", "--if-exists", "-1", "-d", db, file),
    )


@pytest.mark.parametrize("added_by_others", [0, 2, 3])
def test_a_running_writer_files_calls_under_their_own_names(backups, added_by_others):
    db, back_up, restore = backups
    running, reader = Ingest(Warehouse(db)), Warehouse(db)
    running.write([old := named("old")])
    back_up()
    running.write([named("billing"), named("orders")])
    assert len(list(each_call(reader))) == 3
    restore()
    Ingest(Warehouse(db)).write(others := [named(f"other{n}") for n in range(added_by_others)])
    running.write(later := [named("orders"), named("billing")])
    assert list(each_call(reader)) == [old, *others, *later]
    for rollup, name in (("findings", "field"), ("retries", "mechanism")):
        pairs = [(row["chain"], row[name]) for row in reader.totals(rollup, by=["chain", name])]
        assert sorted(pairs) == sorted((each.chain, each.chain) for each in [old, *others, *later])


def test_a_reader_in_mid_export_forgets_the_names_that_were_undone(backups):
    db, back_up, restore = backups
    Ingest(Warehouse(db)).write([named("old")])
    back_up()
    Ingest(Warehouse(db)).write([named("undone"), call(chain="old", time=MONDAY + 86_400)])
    exporting = each_call(Warehouse(db))
    assert [next(exporting).chain, next(exporting).chain] == ["old", "undone"]
    restore()
    Ingest(Warehouse(db)).write([later := call(bad(), chain="new", time=MONDAY + 86_400)])
    assert list(exporting) == [later]


def test_a_backup_of_format_1_is_migrated_by_the_running_writer(tmp_path):
    running = Ingest(Warehouse(db := tmp_path / "w.db"))
    running.write([named("billing")])
    elsewhere(BACKUP, shutil.copy(FORMAT_1 / "warehouse.db", tmp_path / "old.db"), db)
    running.write([named("billing")])
    assert Counter(each.chain for each in stored_calls(db))["billing"] == 1


def test_a_dump_of_format_1_is_migrated_though_it_leaves_newer_tables(postgres, tmp_path):
    old, db, dump = postgres.new_database(), postgres.new_database(), tmp_path / "dump"
    postgres.client("psql", "-f", FORMAT_1 / "postgres.sql", old)
    postgres.client("pg_dump", "-Fc", "--table", "parsewatch_*", "-f", dump, old)
    running = Ingest(Warehouse(db))
    running.write([named("billing")])
    postgres.client("pg_restore", "--clean", "--if-exists", "-1", "-d", db, dump)
    running.write([later := named("billing")])
    assert sorted(c.id for c in stored_calls(db)) == sorted(
        c.id for c in [*stored_calls(old), later]
    )


@pytest.mark.parametrize("way", SQLITE_RESTORES)
def test_calls_keep_their_chain_after_a_backup_is_restored_under_a_running_app(user, home, way):
    def record(chain, times):
        for _ in range(times):
            user.handler.record({"chain": chain, "attempts": [{"output": "{}"}]})
        assert user.handler.flush(60)

    record("old", 1)
    elsewhere(BACKUP, home / "warehouse.db", home / "backup.db")
    record("billing", 1)
    elsewhere(SQLITE_RESTORES[way], home / "backup.db", home / "warehouse.db")
    record("billing", 5)
    user.load([{"chain": "support", "attempts": [{"output": "{}"}]}])
    assert Counter(each["chain"] for each in user.calls()) == {"old": 1, "billing": 5, "support": 1}
