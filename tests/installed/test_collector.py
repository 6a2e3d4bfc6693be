"""`parsewatch-collector` at its lowest versions."""

import json
from pathlib import Path

import pytest

from tests.installed.environments import COLLECTOR, lower_bounds

COURSES = Path(__file__).with_name("programs") / "courses.py"
OLDEST = ("--resolution=lowest-direct", f"{COLLECTOR}[postgres,metrics]")


@pytest.fixture(scope="module")
def collector(new_environment):
    return new_environment().uv_install(*OLDEST)


@pytest.fixture(scope="module")
def with_langchain(new_environment):
    return new_environment().uv_install(*OLDEST, "langchain-core==0.3.0")


@pytest.fixture
def recorded(collector, db, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_DB", db)
    collector.program("recording.py")


def test_each_lower_bound_is_what_gets_tested(collector):
    installed = collector.versions()
    assert lower_bounds(COLLECTOR, "postgres", "metrics").items() <= installed.items()
    assert not {"langchain-core", "numpy"} & installed.keys()


def test_it_replays_failures_that_have_no_type_yet(collector, recorded):
    def replay(name, *options):
        return collector.cli(
            "replay", f"{COURSES}:{name}", "--chain=courses", *options, check=False
        )

    cured = json.loads(replay("without_unit", "--json").stdout)
    assert {(t["id"], t["category"], t["now_parse"]) for t in cured["failure_types"]} == {
        (None, "value.unit_in_number", 50),
        (None, "syntax.non_json_dialect", 0),
    }
    assert [replay(name).returncode for name in ("CourseInfo", "Narrow")] == [0, 1]


def test_it_writes_a_fix(collector, recorded, tmp_path):
    fixed, chain = tmp_path / "fixed.py", "--chain=courses"
    options = ("--out", fixed, "--unit", "credit=学分", "--json")
    proof = json.loads(collector.cli("fix", f"{COURSES}:CourseInfo", chain, *options).stdout)
    assert (proof["cured"], proof["changed"]) == (proof["failures"], 0)
    assert proof["cured"] > 50


def test_it_looks_after_a_warehouse(collector, recorded, tmp_path):
    assert "No problems found" in collector.cli("doctor").stdout
    assert "3学分" in collector.cli("find", "--input", "2").stdout
    collector.cli("prune", "--input", "2", "--yes")
    collector.cli("export", "--out", tmp_path / "calls.jsonl")
    collector.cli("import", tmp_path / "calls.jsonl", "--db", copy := tmp_path / "copy.db")
    assert json.loads(collector.cli("doctor", "--json", "--db", copy).stdout)["calls"] == 199


def test_it_uses_what_the_full_one_has_learned(collector, oldest_full, recorded):
    oldest_full.cli("analyze")
    collector.program("predicting.py")
    replayed = collector.cli("replay", f"{COURSES}:CourseInfo", "--chain=courses")
    assert "`credit` carries a unit" in replayed.stdout


def test_it_watches_and_heals_with_the_apps_langchain(with_langchain, db, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_DB", db)
    with_langchain.program("healing.py")


@pytest.mark.parametrize("command", ["demo", "dashboard", "analyze", "report", "check", "receive"])
def test_a_command_that_needs_more_says_so_and_writes_nothing(collector, command, home):
    done = collector.cli(command, check=False)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout, "`pip install .`" in line) == (2, "", True)
    assert not home.exists()
    assert "--db" in collector.cli(command, "--help").stdout
