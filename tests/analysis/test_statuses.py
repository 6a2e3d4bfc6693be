"""Resolving, muting and reopening, from the command line."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from parsewatch.analysis.alerts.announcing import news
from parsewatch.analysis.alerts.due import run_check
from parsewatch.analysis.statuses import set_status, statuses
from parsewatch.warehouse import Scope, Warehouse
from tests.analysis.histories import mixed, write
from tests.support import DAY, HOUR, bad, call, erase, good, record, stored_calls
from tests.systems import new_viewer

NOTE = "提示 `v2` <b>*\x1b[2J\n=1+1"


def traffic(start, end, calls, failures=0, fault=None, **names):
    """Between two ages in seconds."""
    mix = [((good(),), calls - failures), ((fault or bad(),), failures)]
    return mixed(time.time() - start, time.time() - end, mix, **names)


def alerts(user, *options):
    return [(each["kind"], each["title"]) for each in user.json("check", *options)["alerts"]]


def fixes(user):
    return [fix["id"] for fix in user.report()["top_fixes"]]


def resolve_at(warehouse, age):
    set_status(warehouse, 1, "resolved", time=datetime.now(UTC) - timedelta(seconds=age))


def said(warehouse):
    (only,) = statuses(warehouse)[1].values()
    return only


def test_a_resolved_type_is_quiet_until_calls_made_since_have_it(user, local):
    write(local, traffic(1, 0, 200, 40))
    assert ([kind for kind, _ in alerts(user)], fixes(user)) == (["new"], [1])
    assert (
        user.cli("resolve", 1).stdout
        == "Type 1 is resolved in `course_info` of the app `default`.\n"
    )
    resolved = time.time()
    write(local, traffic(2, 1, 50, 50))  # delivered late
    assert (alerts(user), fixes(user)) == ([], [])

    write(local, [call(bad(), time=time.time()) for _ in range(3)])
    assert alerts(user) == []
    write(local, mixed(resolved, time.time(), [((good(),), 40), ((bad(),), 10)]))
    (found,) = user.json("types")
    assert (found["state"], found["status"], fixes(user)) == ("regressed", "resolved", [1])
    assert [kind for kind, _ in alerts(user)] == ["regressed"]
    assert "13 in 53 calls since it was resolved" in user.cli("check").stdout

    user.cli("resolve", 1)
    assert (alerts(user), fixes(user)) == ([], [])


@pytest.mark.parametrize("age", [HOUR, 5 * DAY])
def test_a_fix_is_confirmed_by_the_calls_since(warehouse, age):
    # The rate is taken from the first day with a failure to the last, so both ends have one.
    first = age + 3 * DAY
    write(
        warehouse,
        traffic(first, first, 1, 1),
        traffic(first, age, 298, 23),
        traffic(age, age, 1, 1),
    )
    resolve_at(warehouse, age)
    assert (
        said(warehouse).summary().endswith("not confirmed yet. No call has got a response since.")
    )
    write(warehouse, traffic(age, age / 2, 12))
    assert said(warehouse).summary().endswith("yet. None in 12 calls since; 1 was expected.")
    write(warehouse, traffic(age, 0, 400), traffic(age, 0, 50, 50, chain="other"))
    summary = "The fix is confirmed. None in 412 calls since; 34 were expected."
    assert said(warehouse).summary() == summary


def test_a_slow_rollout_is_no_comeback_and_a_long_calm_hides_none(local):
    write(local, traffic(9 * DAY, 8 * DAY, 200, 40))
    resolve_at(local, 8 * DAY)
    write(local, traffic(8 * DAY, 8 * DAY - HOUR, 40, 8), traffic(8 * DAY - HOUR, HOUR, 2_000, 2))
    assert said(local).is_quiet
    write(local, traffic(HOUR, 0, 30, 6))
    assert said(local).summary().startswith("It is back. 5 in ")


def test_a_type_behind_another_finding_is_not_cured(local):
    write(local, traffic(2 * DAY, DAY, 100, 20))
    resolve_at(local, DAY)
    behind = bad(findings=bad(field="name").findings + bad().findings)
    write(local, traffic(DAY, 0, 100, 20, behind), clustered=False)
    assert said(local).confirmation.verdict == "regressed"


def test_a_mute_in_staging_does_not_silence_production(user, local):
    write(local, traffic(1, 0, 100, 30, app="staging"), traffic(1, 0, 100, app="production"))
    assert user.cli("mute", 1).stdout == "Type 1 is muted in `course_info` of the app `staging`.\n"
    write(local, traffic(0.1, 0, 30, 30, app="staging"))
    assert (alerts(user), fixes(user), user.json("types")[0]["status"]) == ([], [], "muted")

    write(local, traffic(1, 0, 20, 5, app="production"))
    assert "(5 of 120)" in user.cli("check").stdout
    assert (alerts(user, "--app", "staging"), fixes(user)) == ([], [1])
    assert user.json("types")[0]["status"] == "open"
    user.cli("reopen", 1, "--app", "staging")
    assert alerts(user, "--app", "staging")


@pytest.mark.parametrize("command", ["mute", "resolve"])
def test_a_quiet_type_makes_no_spike_and_hides_no_other(user, local, command):
    write(local, traffic(9 * DAY, HOUR, 700, 14), traffic(HOUR, 60, 40, 40))
    assert "spike" in dict(alerts(user))
    user.cli(command, 1)
    assert alerts(user) == []
    write(local, traffic(60, 0, 25, 25, bad("response.empty", None)))
    spike = next(each for each in user.json("check")["alerts"] if each["kind"] == "spike")
    assert "25 of its last 25 calls" in spike["detail"]
    assert spike["detail"].endswith("Calls of resolved or muted types are left out.")


def test_a_muted_type_is_no_part_of_the_usual_rate(user, local):
    empty = bad("response.empty", None)
    write(local, traffic(9 * DAY, HOUR, 700, 210))
    write(local, traffic(HOUR, 0, 75, 45), traffic(HOUR, 0, 75, 75, empty))
    user.cli("mute", 1)
    spike = next(each for each in user.json("check")["alerts"] if each["kind"] == "spike")
    assert ("against 0% before" in spike["detail"], spike["causes"]) == (
        True,
        ["Empty reply: 100%"],
    )


def test_each_comeback_is_announced_once(local):
    known = {}

    def announced():
        found = news(run_check(local, Scope()), known)
        known.update({name: each.told for name, each in found.items()})
        return sum(each.lines[0].startswith("Regressed") for each in found.values() if each.lines)

    write(local, traffic(DAY, 900, 100, 20))
    for age in (800, 400):
        resolve_at(local, age)
        write(local, traffic(age - 100, age - 200, 30, 6))
        assert (announced(), announced()) == (1, 0)


def test_a_mute_ends(user, local):
    write(local, traffic(1, 0, 100, 30))
    yesterday = datetime.now(UTC) - timedelta(days=1)
    set_status(local, 1, "muted", lasting=timedelta(hours=23), time=yesterday)
    assert (user.json("types")[0]["status"], fixes(user)) == ("open", [1])
    user.cli("mute", 1, "--for", "7d")
    assert said(local).entry.until - said(local).entry.time == timedelta(days=7)
    assert alerts(user) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["resolve", "9" * 30], "no failure type 999"),
        (["resolve", 1, "--app", "typo"], "only in `course_info`"),
        (["resolve", 1, "--chain", "\udc80"], "only in `course_info`"),
        (["mute", 1, "--for", "7"], "as in 7d"),
        (["mute", 1, "--for", "0d"], "as in 7d"),
        (["reopen", 1, "--note", "x" * 2_001], "2,000 characters"),
    ],
)
def test_bad_input_sets_nothing(user, local, words, cause):
    write(local, traffic(1, 0, 2, 1))
    done = user.cli(*words)
    assert (done.returncode, statuses(local)) == (2, {})
    assert cause in done.stderr


def test_a_viewer_sees_statuses_and_sets_none(user, postgres):
    db = postgres.new_database()
    write(Warehouse(db), traffic(1, 0, 2, 1))
    user.cli("mute", 1, "--note", "a\0\udc80", "--db", db)
    viewer = new_viewer(db)
    assert user.json("types", "--db", viewer)[0]["statuses"][0]["note"] == "a\ufffd\ufffd"
    assert "needs write access" in user.cli("reopen", 1, "--db", viewer).stderr


def test_types_and_their_history_survive_export_and_import(user, local, db):
    write(local, traffic(9, 8, 1, 1, bad("response.empty", None)))
    write(local, traffic(5, 4, 20, 5), traffic(3, 2, 9, 9, bad(detail="分"), app="staging"))
    user.cli("mute", 2, "--for", "2w")
    user.cli("resolve", 2, "--app", "default", "--note", NOTE)
    assert "\x1b" not in user.cli("types").stdout
    user.cli("export", "--out", file := user.home / "all.jsonl")
    for _ in range(2):
        assert user.cli("import", file, "--db", db).stderr.count("line") == 0
    assert user.json("types", "--db", db) == user.json("types")
    assert user.cli("export", "--db", db).stdout == file.read_text()
    assert "提示" not in user.cli("export", "--app", "staging").stdout


def test_an_import_joins_the_types_that_are_there(user, local, tmp_path):
    write(local, traffic(5, 4, 5, 5), traffic(5, 4, 2, 2, bad("response.empty", None)))
    user.cli("resolve", 1)
    user.cli("mute", 2)
    user.cli("export", "--out", file := tmp_path / "all.jsonl")
    write(
        Warehouse(other := tmp_path / "other.db"), traffic(9, 8, 1, 1, bad("response.empty", None))
    )
    user.cli("import", file, "--db", other)
    found = {each["id"]: each for each in user.json("types", "--db", other)}
    assert [(found[n]["category"], found[n]["status"]) for n in (1, 2)] == [
        ("response.empty", "muted"),
        ("value.unit_in_number", "resolved"),
    ]
    assert found[2]["key"] == next(each["key"] for each in user.json("types") if each["id"] == 1)


@pytest.mark.parametrize("types", ["x", [{"id": 1, "key": "1"}], [{"id": 2**40, "key": "t" * 12}]])
def test_a_damaged_type_makes_a_bad_line(user, types):
    done = user.import_lines(record(failure_types=types))
    assert (done.returncode, "`failure_types" in done.stderr) == (1, True)


def test_an_erased_name_leaves_the_history_too(user, local):
    write(local, traffic(1, 0, 1, 1, chain="Ada's own"))
    user.cli("mute", 1)
    erase(local, stored_calls())
    assert said(local).place == ("(other)", "(other)")
