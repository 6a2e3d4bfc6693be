"""`analyze`, `report` and `check`, and their delivery to servers on loopback."""

import email
import json
import socketserver

import pytest
from typer.testing import CliRunner

from parsewatch.analysis.periods import last_full_week, today, week_name
from parsewatch.analysis.recorded_text import chat
from parsewatch.cli import app
from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Warehouse, announcements
from tests.analysis.histories import FIRST, calls, write
from tests.analysis.hooks import SECRET, Webhook, serving
from tests.support import bad, cli, python
from tests.systems import new_viewer

NOW = (today() - FIRST).days


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.lower().startswith(b"data"):
                self.wfile.write(b"354 go on\r\n")
                body = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(body))
            self.wfile.write(b"250 ok\r\n")


@pytest.fixture
def steady(warehouse):
    days = range(NOW - 42, NOW + 1, 7)
    write(warehouse, *(calls(45, day=day) + calls(5, bad(), day=day) for day in days))
    return warehouse


def test_analyze_clusters_and_trains_once(warehouse, db):
    write(warehouse, calls(9, bad()) + calls(2, bad("response.empty", None)), clustered=False)
    first = json.loads(run("analyze", "--json", "--db", db).stdout)
    assert (first["new_types"], first["states"]) == (2, {"new": 2})
    assert first["predictor"]["trained"]
    assert (
        "0 new signatures.\n2 failure types in 2025-W02: 2 new."
        in run("analyze", "--db", db).stdout
    )


def test_check_announces_each_change_once_and_again_after_a_failure(steady, db, hook):
    arguments = ("check", "--db", db, "--notify", hook.url)
    assert (run(*arguments).exit_code, hook.received) == (0, [])
    write(steady, calls(3, bad("response.empty", None), day=NOW), clustered=False)
    hook.status = 500
    with pytest.raises(ParsewatchError, match=r"^Could not deliver to address 1 \(JSON\)\.$"):
        run(*arguments)
    hook.status = 200
    assert [run(*arguments).exit_code for _ in range(2)] == [1, 1]
    write(steady, calls(60, bad(), day=NOW))
    run(*arguments)
    new, rising = (message["message"] for message in hook.received)
    assert new.startswith("New: Empty reply")
    assert "Rising: `credit` carries a unit" in rising
    assert "New:" not in rising
    assert SECRET not in str(announcements.announced(steady, ""))


def test_an_address_that_failed_does_not_make_the_others_repeat(tmp_path, hook):
    write(Warehouse(db := tmp_path / "w.db"), calls(1, bad(), day=NOW - 7))
    with serving(Webhook) as other:
        arguments = ("check", "--db", db, "--notify", f"json://{other.place}", "--notify", hook.url)
        other.status = 500
        with pytest.raises(ParsewatchError, match="address 1"):
            run(*arguments)
        other.status = 200
        run(*arguments)
    assert (len(other.received), len(hook.received)) == (1, 1)


def test_a_limit_is_announced_each_time_it_is_passed(steady, db, hook):
    arguments = ("check", "--db", db, "--max-failure-rate", "8%", "--notify", hook.url, "--json")
    assert [alert["kind"] for alert in json.loads(run(*arguments).stdout)["alerts"]] == ["limit"]
    run(*arguments)
    write(steady, calls(20, day=NOW))
    assert run(*arguments).exit_code == 0
    write(steady, calls(2, bad(), day=NOW))
    assert run(*arguments).exit_code == 1
    assert len(hook.received) == 2


def test_a_report_goes_to_chat_without_mentions_or_links(tmp_path, hook):
    chain = "<!channel> @everyone [pay](https://example.com) <at user_id='all'>"
    write(Warehouse(db := tmp_path / "w.db"), calls(3, bad(), day=NOW - 7, chain=chain))
    run("report", "--db", db, "--notify", hook.url, "--out", tmp_path / "week.html")
    (sent,) = hook.received
    assert week_name(last_full_week()) in sent["title"]
    assert "3学分" in sent["message"]
    assert not any(mark in sent["message"] for mark in ("<", "@", "://", "](", "example.com"))
    assert (tmp_path / "week.html").read_text(encoding="utf-8").startswith("<!doctype html>")


def test_chat_keeps_numbers_and_the_names_of_our_own_functions():
    plain = "Use `parsewatch.repair` on `1.5 hours`."
    assert chat(plain) == plain
    assert "." not in chat("`parsewatch.repair.example.com 10.0.0.1`").replace("0.1", "")


def test_an_email_carries_the_whole_report(tmp_path):
    write(Warehouse(db := tmp_path / "w.db"), calls(3, bad(), day=NOW - 7))
    with serving(Mailbox) as box:
        url = f"mailto://{box.place}?from=app@example.com&to=team@example.com&mode=insecure"
        run("report", "--db", db, "--notify", url)
    (page,) = [part for part in box.received[0].walk() if part.get_filename()]
    assert "<h2>Top fixes</h2>" in page.get_payload(decode=True).decode()


@pytest.mark.parametrize("scheme", ["json", "nonsense"])
def test_errors_never_show_an_address(tmp_path, hook, scheme):
    hook.status = 403
    url = f"{scheme}://user:{SECRET}@{hook.place}/{SECRET}"
    done = cli("report", "--db", tmp_path / "w.db", "--notify", url, check=False)
    assert done.returncode == 2
    assert "address 1" in done.stderr
    assert SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize("rate", ["5", "high", "nan", "-1%"])
def test_a_wrong_limit_is_refused(rate):
    with pytest.raises(ParsewatchError, match="must be below 100%"):
        run("check", f"--max-failure-rate={rate}")


def test_a_viewer_gets_a_report_but_no_false_all_clear(postgres):
    db = postgres.new_database()
    write(Warehouse(db), calls(2, bad(), day=NOW - 7), clustered=False)
    viewer = new_viewer(db)
    (found,) = json.loads(run("report", "--json", "--db", viewer).stdout)["failure_types"]
    assert (found["id"], found["count"], found["state"]) == (None, 2, None)
    with pytest.raises(ParsewatchError, match="Cannot judge 2 failures"):
        run("check", "--db", viewer)


def test_a_report_with_nothing_to_cluster_loads_no_heavy_library(tmp_path):
    write(Warehouse(db := tmp_path / "w.db"), calls(3, bad(), day=NOW - 7))
    script = """
        import sys
        from parsewatch.cli import app
        app(["report", "--db", sys.argv[1]], standalone_mode=False)
        assert not {"numpy", "pandas", "sklearn", "apprise", "streamlit"} & sys.modules.keys()
    """
    assert "carries a unit" in python(script, db).stdout
