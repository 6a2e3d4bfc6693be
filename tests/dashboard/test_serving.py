"""The set-ups of docs/serving.md in Chromium: nginx, OIDC login and a read-only role."""

import json
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from parsewatch.analysis.clustering import cluster
from parsewatch.analysis.predictor.training import train
from parsewatch.warehouse import Warehouse
from tests.browser import LAPTOP, PAGES, dashboard
from tests.dashboard.identity_provider import CLIENT, identity_provider
from tests.dashboard.nginx import HOST, VIEWER, documented, nginx
from tests.dashboard.steps import GOOD, UNIT, drawn, fill, visit
from tests.support import DAY, record
from tests.systems import free_port, new_viewer


def fill_and_analyse(db):
    """Which a viewer cannot do."""
    times = [time.time() - 8 * DAY * (number < 20) for number in range(40)]
    fill(db, *(record([GOOD, UNIT][n % 2], input=f"课程 {n}", time=t) for n, t in enumerate(times)))
    cluster(warehouse := Warehouse(db))
    train(warehouse)
    warehouse.close()


@pytest.fixture
def tab(chromium):
    """One that knows the proxy's password, and fails the test if it leaves this machine."""
    context = chromium.new_context(
        viewport=LAPTOP, ignore_https_errors=True, http_credentials=VIEWER
    )
    context.set_default_timeout(60_000)
    hosts = set()
    context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    yield context.new_page()
    context.close()
    assert hosts <= {HOST, "127.0.0.1", None}


def test_a_viewer_behind_nginx_reads_every_page_and_is_told_what_needs_writing(
    postgres, tab, tmp_path, monkeypatch
):
    db, port = postgres.new_database(), free_port()
    fill_and_analyse(db)
    monkeypatch.setenv("PARSEWATCH_DASHBOARD_URL", public := f"https://{HOST}:{port}/parsewatch")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with (
        (imports := tmp_path / "imports.txt").open("w") as log,
        dashboard(new_viewer(db), "--behind-proxy", stderr=log) as server,
        nginx(tmp_path, port, server.port),
    ):
        tab.goto(f"{public}/type?type=1")  # as an alert links to it
        main = tab.get_by_test_id("stMain")
        expect(main.locator("mark").first).to_contain_text("3学分")
        expect(drawn(tab).get_by_test_id("stCode").first).to_be_hidden()  # only loads the colours
        assert {"numpy", "pandas"} & {*imports.read_text().split()} == {"numpy"}
        expect(main).to_contain_text("Resolving and muting need write access")
        expect(tab.get_by_role("button", name="Resolve")).to_have_count(0)

        shown = {
            "Overview": "20 of 40 calls",
            "Failure types": "carries a unit",
            "Chains": "course_info",
            "Retries": "retr",
            "Calls": "course_info",
            "Predictor": "Predict",
            "Reports": "Markdown",
            "Collector health": "No problems found",
        }
        for path, title in PAGES.items():
            expect(visit(tab, title)).to_contain_text(shown[title])
            assert tab.url.partition("?")[0] == f"{public}/{path or 'overview'}"

        visit(tab, "Calls").get_by_role("button", name="Export").click()
        with tab.expect_download() as export:
            tab.get_by_role("button", name="JSON Lines").click()
        lines = Path(export.value.path()).read_bytes().splitlines()
        assert [json.loads(line)["chain"] for line in lines] == ["course_info"] * 40
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth)")

        stranger = tab.context.browser.new_context(ignore_https_errors=True)
        assert stranger.request.get(public.replace(HOST, "127.0.0.1") + "/").status == 401
        stranger.close()


def test_a_login_is_refused_given_and_ended(tab, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    db, inside = tmp_path / "w.db", "parsewatch.watch()"
    public = f"https://{HOST}:{(port := free_port())}/parsewatch"
    log_in, main = tab.get_by_role("button", name="Log in"), tab.get_by_test_id("stMain")
    with identity_provider() as provider:
        (tmp_path / ".streamlit").mkdir()
        (tmp_path / ".streamlit" / "secrets.toml").write_text(
            documented("toml")
            .replace("https://tools.example.com/parsewatch", public)
            .replace("https://login.example.com", provider.address)
            .replace("…", CLIENT)
        )
        with (
            dashboard(db, "--login", cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server,
            nginx(tmp_path, port, server.port, asks_password=False),
        ):
            tab.goto(f"{public}/calls")
            log_in.click()
            tab.get_by_role("link", name="bob").click()
            expect(log_in).to_be_visible()
            assert not db.exists()

            log_in.click()
            tab.get_by_role("link", name="ada").click()
            expect(main).to_contain_text(inside)

            with tab.expect_event("load"):
                tab.get_by_role("button", name="Log out").click()
            expect(log_in).to_be_visible()
            expect(main).not_to_contain_text(inside)
            assert provider.logouts == 1
            server.terminate()
            assert "access_denied" in server.stderr.read()
