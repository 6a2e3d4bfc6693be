"""The dashboard in Chromium."""

import json
import time
import uuid
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from parsewatch import ParseWatch
from parsewatch.collector.spool import Spool
from parsewatch.settings import warehouse_url
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.failure_types import is_stale
from tests.analysis.histories import spread, write
from tests.browser import PAGES, dashboard, wait_until_drawn
from tests.support import DAY, bad, cli, eventually, record
from tests.systems import free_port, run_sql

expect.set_options(timeout=60_000)

UNIT = '{"name": "数据结构", "credit": "3学分"}'
GOOD = '{"name": "数据结构", "credit": 3}'
# Relative addresses, so that a fetch would reach only the test's own server.
PLANTED = "![a](/planted.png)<img src=/planted2.png>[b](/planted3)**c**`</div>$x$"


def fill(db, *records):
    handler = ParseWatch(db=db)
    for given in records:
        handler.record(given)
    assert handler.flush(60)


def courses():
    """Version one writes a unit in half of its replies, and version two never does."""
    right = {"output": GOOD, "model": "small", "latency_ms": 400, "input_tokens": 50}
    retried = [right | {"output": UNIT}, right | {"mechanism": "with_retry"}]
    for number in range(120):
        is_old = number < 60
        yield record(
            attempts=retried if is_old and number % 2 else [right],
            input=f"课程 {number}",
            prompt_version="one" if is_old else "two",
            time=time.time() - 9 * DAY * is_old - 200 + number,
        )
    yield record("No.", chain="tickets", time=time.time() - 500)


def visit(page, title):
    page.get_by_test_id("stSidebar").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, level=1)).to_be_visible()
    wait_until_drawn(page)
    expect(page.get_by_test_id("stException")).to_have_count(0)
    return page.get_by_test_id("stMain")


def test_every_page_answers_its_question(db, page):
    fill(db, *courses())
    cli("analyze", "--db", db)
    with dashboard(db) as server:
        page.goto(server.address)
        main = visit(page, "Overview")
        expect(main).to_contain_text("90 of 121 calls")
        expect(main).to_contain_text("The failure rate fell from 50.0% to 0%")

        expect(visit(page, "Failure types")).to_contain_text("96.8% of failures")
        expect(main.locator(".ranked").last).to_contain_text("none lately")
        main.get_by_role("link", name="Open").last.click()
        expect(main.locator("mark").first).to_contain_text("3学分")
        expect(main.locator(".pair").first).to_contain_text(GOOD)

        expect(visit(page, "Chains").locator("tr", has_text="credit")).to_contain_text("25.0% (30)")
        page.get_by_role("tab", name="Compare").click()
        expect(main.locator("tr", has_text="carries a unit")).to_contain_text("Went")

        expect(visit(page, "Retries")).to_contain_text("Retry 1 recovers 100% (30 of 30)")

        expect(visit(page, "Calls").locator("details")).to_have_count(25)
        newest = main.locator("summary").first.inner_text()
        page.get_by_role("button", name="Older").click()
        expect(main.locator("summary").first).not_to_have_text(newest)
        page.get_by_label("Search").fill("课程 7")
        page.keyboard.press("Enter")
        expect(main.locator("details")).to_have_count(1)
        main.locator("summary").click()
        expect(main.locator(".text")).to_have_text([UNIT, GOOD])
        page.get_by_role("button", name="Export").click()
        with page.expect_download() as export:
            page.get_by_role("button", name="JSON Lines").click()
        assert json.loads(Path(export.value.path()).read_bytes())["outcome"] == "recovered"
        page.keyboard.press("Escape")

        visit(page, "Predictor").get_by_label("Output", exact=True).fill(UNIT)
        page.get_by_role("button", name="Predict", exact=True).click()
        expect(main).to_contain_text("Chance of failing")

        visit(page, "Reports")
        expect(main.frame_locator("iframe").locator("h1")).to_contain_text("Error taxonomy")
        with page.expect_download() as report:
            page.get_by_role("button", name="JSON").click()
        assert json.loads(Path(report.value.path()).read_bytes())["calls"] >= 60

        expect(visit(page, "Collector health")).to_contain_text("No problems found")


def test_a_type_is_resolved_confirmed_and_reopened_on_its_page(tmp_path, page):
    fill(db := tmp_path / "w.db", *courses(), record(UNIT, app="staging"))
    cli("analyze", "--db", db)
    with dashboard(db) as server:
        page.goto(f"{server.address}/type?type=1")
        main = page.get_by_test_id("stMain")
        own, staging = (main.locator("table").first.locator("tr").nth(n) for n in (0, 1))
        wait_until_drawn(page)
        page.get_by_label("Note").fill("Prompt two")
        page.get_by_role("combobox", name="Where").click()
        page.get_by_role("option", name="default / course_info").click()
        page.get_by_role("button", name="Resolve").click()
        expect(own).to_contain_text("ResolvedThe fix is not confirmed yet")
        expect(own).to_contain_text("Prompt two")
        expect(staging).to_contain_text("Open")
        fill(db, *(record() for _ in range(20)))
        expect(own).to_contain_text("confirmed. None in 20 calls since; 10 were expected.")
        page.get_by_role("button", name="Reopen").click()
        expect(own).to_contain_text("Open")
        expect(main).to_contain_text("History (3)")


def test_filters_live_in_the_url_and_follow_to_every_page(tmp_path, page):
    fill(db := tmp_path / "w.db", *courses())
    with dashboard(db) as server:
        page.goto(f"{server.address}/?chain=course_info&range=7+days")
        expect(visit(page, "Overview")).to_contain_text("60 of 60 calls")
        expect(visit(page, "Chains")).not_to_contain_text("tickets")
        visit(page, "Failure types").get_by_role("link", name="Open").click()
        expect(page.get_by_role("heading", name="Examples")).to_be_visible()
        assert "chain=course_info" in page.url
        assert "range=7" in page.url


def test_a_first_hour_shows_by_the_minute_and_says_what_the_edit_did(tmp_path, chromium):
    edited = time.time() - 600
    runs = [("one", edited - 600, [UNIT, GOOD] * 15), ("two", edited, [GOOD] * 30)]
    fill(
        db := tmp_path / "w.db",
        *(
            record(output, prompt_version=version, time=start + number)
            for version, start, outputs in runs
            for number, output in enumerate(outputs)
        ),
    )
    there = datetime.fromtimestamp(edited, ZoneInfo("Asia/Kolkata"))
    with dashboard(db) as server, chromium.new_page(timezone_id="Asia/Kolkata") as page:
        page.goto(server.address)
        main = visit(page, "Overview")
        expect(main).to_contain_text("One bar a minute")
        expect(main).to_contain_text(f"{there:%H:%M:%S} UTC+5:30 · The failure rate fell")
        main.get_by_role("link", name="Compare").click()
        expect(main).to_contain_text("15 of 30 calls failed")
        page.get_by_role("button", name="Choose others").click()
        expect(main).to_contain_text(f"first seen {there.day} {there:%b %Y %H:%M:%S}")
        expect(visit(page, "Calls")).to_contain_text("UTC+5:30")


def test_recorded_text_stays_text_and_a_viewer_needs_only_to_read(postgres, page):
    db, role = postgres.new_database(), f"viewer_{uuid.uuid4().hex}"
    schema = {"title": PLANTED, "type": "object", "properties": {PLANTED: {"type": "integer"}}}
    attempt = {"output": json.dumps({PLANTED: f"3{PLANTED}"}), "error": PLANTED, "model": PLANTED}
    attempts = [attempt, attempt | {"mechanism": PLANTED}]
    names = {"chain": PLANTED, "app": PLANTED, "schema": schema, "attempts": attempts}
    ages = [(0, PLANTED), (8, f"old {PLANTED}")] * 20
    fill(db, *(record(**names, prompt_version=v, time=time.time() - d * DAY) for d, v in ages))
    run_sql(db, f"CREATE ROLE {role} LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    with dashboard(db.replace("postgres@", f"{role}@")) as server:
        page.goto(server.address)
        expect(visit(page, "Failure types")).to_contain_text("shown by category")
        cli("analyze", "--db", db)
        main = page.get_by_test_id("stMain")
        expect(main).not_to_contain_text("shown by category")
        main.get_by_role("link", name="Open").first.click()
        expect(main.locator(".text").first).to_contain_text(PLANTED)
        cli("mute", 1, "--note", PLANTED, "--db", db)
        expect(main.locator("tr", has_text="Muted").first.locator(".note")).to_have_text(PLANTED)
        wait_until_drawn(page)
        expect(main.get_by_test_id("stForm")).to_have_count(0)
        assert page.locator("[src*=planted], [href^='/planted']").count() == 0
        cli("reopen", 1, "--db", db)
        for title in PAGES.values():
            visit(page, title)
            if title in ("Overview", "Failure types", "Chains", "Retries", "Calls"):
                expect(main).to_contain_text("![a](/planted.png)<img src=/planted2.png>")
            if title == "Reports":
                expect(main.frame_locator("iframe").locator("body")).to_contain_text("<img src=")
            page.get_by_role("combobox", name="Chain", exact=True).click()
            expect(page.get_by_role("option")).to_have_text([PLANTED])
            page.keyboard.press("Escape")
            for frame in page.frames:
                assert frame.locator("[src*=planted], [href^='/planted']").count() == 0


def test_the_overview_leads_with_alerts_also_for_a_viewer(postgres, page):
    db, role = postgres.new_database(), f"viewer_{uuid.uuid4().hex}"
    spike = spread(60, (9, 1)) + spread(24, (1, 0), bad(), every=2)
    write(Warehouse(db), spike, spread(300, (39 * 24, 9 * 24), chain="nightly"), clustered=False)
    run_sql(db, f"CREATE ROLE {role} LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    with dashboard(db.replace("postgres@", f"{role}@")) as server:
        page.goto(server.address)
        main = page.get_by_test_id("stMain")
        expect(main.locator(".badge").first).to_have_text("Spike")
        expect(main).to_contain_text("Calls stopped in nightly")
        main.get_by_role("link", name="Open").first.click()
        expect(page.get_by_role("heading", name="Failure types", level=1)).to_be_visible()
        assert "chain=course_info" in page.url


def test_an_empty_warehouse_says_how_to_attach_then_shows_and_analyses_calls(tmp_path, page):
    with dashboard(db := tmp_path / "w.db") as server:
        page.goto(server.address)
        main = page.get_by_test_id("stMain")
        expect(main).to_contain_text("parsewatch.watch()")
        fill(db, record(UNIT))
        expect(main).to_contain_text("0 of 1 calls")
        eventually(lambda: not is_stale(Warehouse(db)))
        expect(main).to_contain_text("carries a unit")
        for title in PAGES.values():
            visit(page, title)


def test_an_open_health_page_does_not_stay_green(tmp_path, page):
    fill(db := tmp_path / "w.db", record())
    with dashboard(db) as server:
        page.clock.install()
        page.goto(server.address)
        main = visit(page, "Collector health")
        expect(main).to_contain_text("No problems found")
        Spool(warehouse_url(db)).write(b"{")
        page.clock.fast_forward("01:00")
        expect(main).to_contain_text("1 damaged spool file")
        expect(main).not_to_contain_text("No problems")


@pytest.mark.parametrize("path", ["", "calls"])
def test_an_unreachable_warehouse_says_so(page, path):
    with dashboard(f"postgresql://app:hunter2@127.0.0.1:{free_port()}/db") as server:
        page.goto(f"{server.address}/{path}")
        expect(page.get_by_role("heading", name="Cannot reach the warehouse")).to_be_visible()
        expect(page.get_by_test_id("stException")).to_have_count(0)
        assert "hunter2" not in page.content()


def test_what_sets_the_failing_calls_apart(tmp_path, page):
    db, start = str(tmp_path / "warehouse.db"), time.time() - 600
    fails = [n < 40 or n >= 370 for n in range(400)]
    fill(
        db,
        *(
            record(
                UNIT if failed else GOOD,
                time=start + n,
                labels={"tenant": "<b>acme</b>" if n < 100 else "other"},
            )
            for n, failed in enumerate(fails)
        ),
    )
    cli("types", "--db", db)
    with dashboard(db) as server:
        for path in ("type?type=1", "predictor"):
            page.goto(f"{server.address}/{path}")
            main = page.get_by_test_id("stMain")
            expect(main).to_contain_text("4 times as often for tenant=<b>acme</b>")
            expect(main).to_contain_text("40.0% of 100 calls, against 10.0% of 300 calls otherwise")
