"""An app that works without parsewatch works with it."""

import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from parsewatch import settings
from parsewatch.warehouse import Warehouse
from tests.support import python, stored_calls

RECORD = """
import parsewatch, sys
sys.modules["langchain_core"] = None
handler = parsewatch.watch()
handler.record({"chain": "course", "attempts": [{"output": "no"}]})
"""
PATCH = "from gevent import monkey; monkey.patch_all()\n"
APP_USER = 54_321


def test_a_parser_of_the_main_script_is_pickled_without_parsewatch(tmp_path):
    sender = """
        import cloudpickle, parsewatch, pathlib, sys
        from langchain_core.language_models import FakeListChatModel
        from langchain_core.output_parsers import BaseOutputParser

        parsewatch.watch()

        class YesNo(BaseOutputParser):
            def parse(self, text):
                return text == "yes"

        pickled = cloudpickle.dumps((FakeListChatModel(responses=["yes"]) | YesNo(), YesNo().parse))
        pathlib.Path(sys.argv[1]).write_bytes(pickled)
        assert cloudpickle.loads(pickled)[1]("yes") and YesNo().parse("yes")
    """
    receiver = """
        import pathlib, pickle, sys
        sys.modules["parsewatch"] = None
        chain, parse = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
        assert chain.invoke("Well?") is True and parse("no") is False
    """
    python(sender, tmp_path / "chain")
    python(receiver, tmp_path / "chain")
    assert len(stored_calls()) == 2


def test_joblibs_workers_run_a_parser_of_the_main_script_and_record_it():
    script = """
        import parsewatch
        from joblib import Parallel, delayed
        from langchain_core.output_parsers import BaseOutputParser

        class YesNo(BaseOutputParser):
            def parse(self, text):
                return text == "yes"

        def work(text):
            parsewatch.watch()
            return YesNo().parse(text)

        parsewatch.watch()
        assert Parallel(2)(map(delayed(work), ["yes", "no", "yes"])) == [True, False, True]
    """
    assert (python(script).stderr, len(stored_calls())) == ("", 3)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other folders")
@pytest.mark.parametrize("home_variable", ["", "os.environ['HOME'] = os.devnull"])
def test_a_process_without_a_home_folder_records_its_calls(home_variable, tmp_path, monkeypatch):
    """As in a container that runs under a user id that has no account."""
    for name in ("HOME", "XDG_DATA_HOME", "PARSEWATCH_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    python(f"import os, pwd; pwd.getpwuid = {{}}.__getitem__\n{home_variable}{RECORD}")
    assert len(stored_calls(tmp_path / f"parsewatch-{os.geteuid()}" / "warehouse.db")) == 1


@pytest.mark.parametrize("start", [PATCH + RECORD, RECORD + PATCH], ids=["before", "after"])
def test_under_gevent_the_warehouse_is_waited_for_on_another_thread(start, home):
    script = """
import gevent, sqlalchemy
system_thread = monkey.get_original("_thread", "get_ident")
users = set()
sqlalchemy.event.listen(sqlalchemy.Engine, "begin", lambda _: users.add(system_thread()))
other = gevent.spawn(int)
assert not handler.flush(0.1) and other.dead
while not users:
    gevent.sleep(0.05)
assert system_thread() not in users
from parsewatch.collector import delivery
delivery.EXIT_WAIT_SECONDS = 0
"""
    Warehouse().totals("calls")
    with closing(sqlite3.connect(home / "warehouse.db")) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        assert python(start + script).stderr == ""


@pytest.mark.parametrize("module", ["parsewatch.collector.preparing", "sqlalchemy"])
def test_gevent_may_patch_while_our_threads_import(module):
    wait = f"import time\nwhile {module!r} not in sys.modules: time.sleep(0.001)\n"
    script = f"{RECORD}{wait}{PATCH}import sqlalchemy\nassert handler.flush(60)"
    assert (python(script).stderr, len(stored_calls())) == ("", 1)


def test_under_gevent_our_threads_import_no_library(db):
    """gevent's import locks fail when the host imports the same module at the same time."""
    script = """
import sys, parsewatch
from tests.collector.programs import extract
system_thread = monkey.get_original("_thread", "get_ident")
host = system_thread()

class Finder:
    def find_spec(self, name, *_):
        if system_thread() != host and not name.startswith("parsewatch"):
            print(name)

handler = parsewatch.watch(db=sys.argv[1])
sys.meta_path.insert(0, Finder())
extract(10)
handler.record({"chain": "c", "schema": {"required": ["name"]}, "attempts": [{"output": "{}"}]})
assert handler.flush(60)
"""
    assert (python(PATCH + script, db).stdout, len(stored_calls(db))) == ("", 11)


as_root = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")


@as_root
def test_what_root_makes_in_the_apps_folder_belongs_to_the_app(user, home):
    os.chown(home, APP_USER, APP_USER)
    user.cli("doctor")
    user.handler.record({"chain": "course", "attempts": [{"output": "no"}]})
    assert user.handler.flush(60)
    waiting = Path(user.json("doctor")["spool_folder"], "waiting")
    settings.new_private_file(waiting).close()
    owners = {path.name: path.stat().st_uid for path in home.rglob("*")}
    assert owners.keys() >= {"hash.key", "warehouse.db", "warehouse.db-wal", "spool", "waiting"}
    assert set(owners.values()) == {APP_USER}


@as_root
@pytest.mark.parametrize("mode", [0o2770, 0o777, 0o1777], ids=oct)
@pytest.mark.parametrize("command", ["doctor", "doctor --deliver", "export", "find --input text"])
def test_root_makes_nothing_where_it_cannot_tell_who_the_app_is(user, home, mode, command):
    home.chmod(mode)
    done = user.cli(*command.split())
    assert "Start the app first" in done.stdout + done.stderr
    assert [*home.iterdir()] == []


@as_root
def test_an_app_that_runs_as_root_keeps_its_files_private_in_a_shared_folder(user, home):
    home.chmod(0o777)
    user.handler.record({"chain": "course", "attempts": [{"output": "no"}]})
    assert user.cli("doctor").returncode == 0
    assert {path.stat().st_mode & 0o77 for path in home.rglob("*")} == {0}


@as_root
def test_a_temporary_folder_that_another_user_made_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (theirs := tmp_path / "parsewatch-0").mkdir()
    os.chown(theirs, APP_USER, APP_USER)
    chosen = settings._temporary_home.__wrapped__()
    assert (chosen.parent, chosen.stat().st_uid) == (tmp_path, 0)
