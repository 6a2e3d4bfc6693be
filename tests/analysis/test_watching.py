"""`check`: what it says, what it sends and when, and watching with `--every`."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.wecombot import NotifyWeComBot

from parsewatch.analysis.alerts.announcing import announce
from parsewatch.analysis.alerts.due import run_check
from parsewatch.analysis.alerts.notifying import Address
from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Scope, Warehouse, announcements
from tests.analysis.histories import spread, write
from tests.analysis.test_commands import run
from tests.support import ROOT, bad, eventually, good, outage
from tests.systems import run_sql


def break_down(warehouse, **names):
    write(warehouse, spread(60, (9, 3), **names), spread(12, (3, 2), outage(), **names))


def recover(warehouse):
    write(warehouse, spread(15, (2, 1)))


def tell(warehouse, url, check=None):
    return announce(warehouse, check or run_check(warehouse, Scope()), Address(url, 1))


def openings(hook):
    return [each["message"].partition(":")[0] for each in hook.received]


def test_an_alert_is_sent_once_and_once_more_when_it_is_over(warehouse, db, hook, monkeypatch):
    monkeypatch.setenv("PARSEWATCH_DASHBOARD_URL", "https://watch.example.com/")
    arguments = ("check", "--db", db, "--notify", hook.url)
    break_down(warehouse, app="default")
    assert [run(*arguments, *more).exit_code for more in ([], ["--app", "default"])] == [1, 1]
    write(warehouse, spread(3, (2, 2)))
    assert (run(*arguments).exit_code, openings(hook)) == (1, ["Outage"])
    recover(warehouse)
    assert [run(*arguments).exit_code for _ in range(2)] == [0, 0]
    write(warehouse, spread(12, (1, 0), outage()))
    run(*arguments)
    assert openings(hook) == ["Outage", "Over", "Outage"]
    link = "https://watch.example.com/calls?app=default&chain=course_info&outcome=Failed"
    assert hook.received[0]["message"].endswith(f"{link}&range=Last+24+hours")


def test_a_silence_ends_with_the_next_call(hook):
    write(warehouse := Warehouse(), spread(300, (39 * 24, 9 * 24)))
    assert tell(warehouse, hook.url)
    write(warehouse, spread(1, (1, 0)))
    assert tell(warehouse, hook.url)
    assert openings(hook) == ["Silence", "Over"]


def test_checks_at_the_same_moment_send_it_once(warehouse, db, hook):
    start = threading.Barrier(4)

    def check(_):
        found = run_check(own := Warehouse(db), Scope())
        start.wait()
        assert tell(own, hook.url, found)
        own.close()

    for change in (break_down, recover):
        change(warehouse)
        with ThreadPoolExecutor(start.parties) as pool:
            list(pool.map(check, range(start.parties)))
    assert openings(hook) == ["Outage", "Over"]


def test_a_slow_check_does_not_undo_a_later_one(hook):
    break_down(warehouse := Warehouse())
    slow = run_check(warehouse, Scope())
    tell(warehouse, hook.url)
    recover(warehouse)
    tell(warehouse, hook.url)
    tell(warehouse, hook.url, slow)
    assert openings(hook) == ["Outage", "Over"]


def test_what_could_not_be_sent_is_told_even_if_it_is_over_by_then(warehouse, hook):
    hook.status = 500
    for change in (break_down, recover):
        change(warehouse)
        assert not tell(warehouse, hook.url)
    hook.status = 200
    assert tell(warehouse, hook.url)
    (sent,) = hook.received
    assert sent["message"].startswith("Over: the outage in `course_info` of the app `default`")


def test_what_a_killed_check_was_sending_is_taken_over_later(hook, monkeypatch):
    break_down(warehouse := Warehouse())
    with monkeypatch.context() as killed:
        killed.setattr(announcements, "HOLD_SECONDS", 0)
        killed.setattr(announcements, "put_back", lambda *_: None)
        killed.setattr(Address, "send_alerts", lambda *_, **__: [])
        tell(warehouse, hook.url)
    assert (tell(warehouse, hook.url), openings(hook)) == (True, ["Outage"])


@pytest.mark.parametrize(
    ("service", "url", "text_of", "limit"),
    [
        (NotifyDiscord, f"discord://{'1' * 18}/{'t' * 68}", lambda m: m["content"], 2_000),
        (NotifyWeComBot, "wecombot://key", lambda m: m["text"]["content"].encode(), 2_048),
    ],
    ids=["Discord", "WeCom"],
)
def test_many_alerts_fit_a_service_s_limit(hook, monkeypatch, service, url, text_of, limit):
    monkeypatch.setattr(service, "notify_url", f"http://{hook.place}")
    monkeypatch.setattr(service, "request_rate_per_sec", 0)
    warehouse, chains = Warehouse(), [f"课程信息抽取{'链' * 40}{number:02}" for number in range(14)]
    for number, chain in enumerate(chains):
        failure = bad(field=f"学分{'甲乙丙丁戊己庚辛壬癸子丑寅卯'[number]}")
        write(
            warehouse,
            spread(60, (9, 3), chain=chain),
            spread(12, (3, 2), failure, good(), chain=chain),
        )
    assert tell(warehouse, url)
    texts = list(map(text_of, hook.received))
    assert len(texts) > 1
    assert max(map(len, texts)) <= limit
    said = json.dumps(hook.received, ensure_ascii=False)
    assert all(said.count(f"jumped in `{chain}`") == 1 for chain in chains)
    assert "And 14 more" in said


def test_the_json_keeps_its_first_keys_and_places_each_alert(tmp_path):
    # The failures come at one moment: a type that began in the week before would be rising.
    write(Warehouse(db := tmp_path / "w.db"), spread(60, (9, 3)), spread(30, (2, 2), bad()))
    found = json.loads(run("check", "--db", db, "--json", "--max-failure-rate", "5%").stdout)
    assert found.keys() >= {"week", "calls", "alerts"}
    assert [alert["kind"] for alert in found["alerts"]] == ["spike", "outage", "limit", "new"]
    for alert in found["alerts"]:
        assert alert.keys() >= {"kind", "week", "title", "detail", "failure_type"}
        assert (alert["app"], alert["chain"]) == ("default", "course_info")


def test_all_is_well_is_said_only_of_what_was_looked_at(tmp_path):
    arguments = ("check", "--db", db := tmp_path / "w.db")
    with pytest.raises(ParsewatchError, match="Nothing to check"):
        run(*arguments)
    write(Warehouse(db), spread(20, (30 * 24, 30 * 24)))
    assert run(*arguments).stdout.startswith("There were no calls to check")
    write(Warehouse(db), spread(20, (1, 0)), spread(2, (0, 0), chain="new"))
    said = run(*arguments).stdout
    assert said.startswith("Nothing needs attention in the 22 calls")
    assert "Not judged: spike in 1 chain, outage in 1 chain" in said
    for more in (["--chain", "mistyped"], ["--week", "2020-W01"]):
        with pytest.raises(ParsewatchError, match="Nothing to check"):
            run(*arguments, *more)


@pytest.mark.parametrize("more", [["0"], ["nan"], ["inf"], ["60", "--week", "2026-W52"]])
def test_a_wrong_interval_is_refused(more):
    with pytest.raises(ParsewatchError, match="--every"):
        run("check", "--every", *more)


def test_watching_survives_an_outage_of_the_database(postgres, hook, tmp_path):
    db, log = postgres.new_database(), tmp_path / "log"
    name, elsewhere = db.rpartition("/")[2], postgres.new_database()
    break_down(warehouse := Warehouse(db))
    command = [sys.executable, "-m", "parsewatch", "check", "--every", "0.1", "--db", db]
    with log.open("w") as out:
        watcher = subprocess.Popen(
            [*command, "--notify", hook.url], stdout=out, stderr=out, cwd=ROOT
        )
    try:
        eventually(
            lambda: [a.stage for a in announcements.announced(warehouse, "").values()] == ["sent"]
        )
        run_sql(elsewhere, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        run_sql(
            elsewhere,
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'",
        )
        eventually(lambda: "Trying again" in log.read_text())
        run_sql(elsewhere, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        recover(warehouse)
        eventually(lambda: len(hook.received) == 2)
    finally:
        watcher.kill()
        watcher.wait()
        warehouse.close()
    assert openings(hook) == ["Outage", "Over"]
    assert [log.read_text().count(word) for word in ("Outage: ", "Over: ")] == [1, 1]
