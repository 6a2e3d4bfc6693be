"""`parsewatch` at its lowest versions, and its wheel."""

import json
import sys

import pytest

from tests.analysis.test_commands import Mailbox, Webhook, serving
from tests.browser import LAPTOP, PAGES, browser, dashboard, wait_until_drawn
from tests.installed.environments import lower_bounds, uv
from tests.support import ROOT, stored_calls
from tests.traces.recordings import FOLDER, content
from tests.traces.test_files import SAVINGS, rows_of
from tests.traces.test_receiving import JSON, PROTOBUF, receiver


@pytest.fixture(scope="module")
def demo(oldest_full, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PARSEWATCH_HOME", str(folder))
        oldest_full.cli("demo", "--no-serve")
    return folder / "demo.db"


def test_each_lower_bound_is_what_gets_tested(oldest_full):
    bounds = lower_bounds(ROOT, "postgres", "notify", "login", "metrics")
    assert bounds.items() <= oldest_full.versions().items()


def test_the_demo_is_reported_and_sent(oldest_full, demo):
    with serving(Webhook) as hook, serving(Mailbox) as box:
        mail = f"mailto://{box.place}?from=app@example.com&to=team@example.com&mode=insecure"
        addresses = ("--notify", f"json://{hook.place}", "--notify", mail)
        report = json.loads(oldest_full.cli("report", "--json", "--db", demo, *addresses).stdout)
    states = {each["state"]: each["category"] for each in report["failure_types"]}
    assert states["gone"] == "envelope.surrounding_text"
    assert report["week"] in hook.received[0]["title"]
    (page,) = [part for part in box.received[0].walk() if part.get_filename()]
    assert "<h2>Top fixes</h2>" in page.get_payload(decode=True).decode()


def test_the_dashboard_draws_every_page(oldest_full, demo, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(oldest_full.python))
    with dashboard(demo) as server, browser() as chromium:
        page = chromium.new_page(viewport=LAPTOP)
        for path, title in PAGES.items():
            page.goto(f"{server.address}/{path}")
            wait_until_drawn(page)
            assert page.get_by_role("heading", name=title, level=1).count() == 1
            assert page.get_by_test_id("stException").count() == 0


def test_messages_are_clustered_and_tokens_priced(oldest_full, db, tmp_path):
    """The demo's failures need no scikit-learn to cluster, and its model has no price."""
    usage = {"model": "gpt-4o-mini", "input_tokens": 5000, "output_tokens": 1000}
    rule = "ValueError: the course must be one that the faculty has listed for this year, and not"
    with (tmp_path / "calls.jsonl").open("w") as file:
        for word in ("algebra", "botany", "chemistry", "drama", "economics", "french"):
            attempts = [{"output": "{}", "error": f"{rule} {word}"}, {"output": "{}"}]
            record = {"chain": "c", "time": "2026-12-22", "attempts": [a | usage for a in attempts]}
            print(json.dumps(record), file=file)
    oldest_full.cli("import", tmp_path / "calls.jsonl", "--db", db)
    report = oldest_full.cli("report", "--week=2026-W52", "--json", "--db", db).stdout
    assert [each["count"] for each in json.loads(report)["failure_types"]] == [6]
    assert "$0.0" in oldest_full.cli("report", "--week=2026-W52", "--db", db).stdout


def test_traces_are_imported_and_received(oldest_full, tmp_path, monkeypatch):
    for name, format_ in (
        ("genai.pydantic_ai.fails.pb.gz", "otlp"),
        ("phoenix-spans.langchain.all.jsonl.gz", "phoenix"),
    ):
        oldest_full.cli("import", FOLDER / name, "--format", format_)
    for saving in ("array", "parquet"):
        (path := tmp_path / saving).write_bytes(SAVINGS[saving](rows_of("langsmith")))
        assert "7 " in oldest_full.cli("import", path, "--format", "langsmith").stdout
    monkeypatch.setattr(sys, "executable", str(oldest_full.python))
    with receiver() as client:
        body = content("genai.openai.clean.pb.gz")
        assert client.post("/v1/traces", content=body, headers=PROTOBUF).is_success
        assert client.post("/v1/traces", content=b"{", headers=JSON).json()["message"]
    assert len(stored_calls()) == 16


def test_the_wheel_runs_the_demo_beside_the_collector(new_environment, collector_wheel, tmp_path):
    uv("build", ROOT, "--wheel", "--out-dir", tmp_path)
    wheels = (*tmp_path.glob("*.whl"), collector_wheel)
    both = new_environment().uv_install("-c", ROOT / "constraints.txt", *wheels)
    assert "failure types" in both.cli("demo", "--no-serve").stdout
