"""The dashboard in Chromium."""

import json
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from parsewatch.analysis.clustering import cluster
from parsewatch.analysis.statuses import set_status
from parsewatch.warehouse import Scope
from tests.analysis.histories import spread, write
from tests.browser import PAGES, dashboard
from tests.dashboard.steps import GOOD, UNIT, box, drawn, fill, opened, pick, search, visit
from tests.support import DAY, bad, record
from tests.systems import run_sql

# Relative addresses, so that a fetch would reach only the test's own server.
PLANTED = "![a](/planted.png)<img src=/planted2.png>[b](/planted3)**c**`</div>$x$"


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


def test_an_empty_warehouse_fills_is_analysed_and_each_page_answers_its_question(tmp_path, page):
    with dashboard(db := tmp_path / "w.db") as server:
        main = opened(page, server.address)
        expect(main).to_contain_text("parsewatch.watch()")
        fill(db, *courses())
        expect(main).to_contain_text("90 of 121 calls")
        # The dashboard's own analysis ends with the predictor, and then nothing redraws a page.
        expect(visit(page, "Predictor")).to_contain_text("Quality against the baseline")
        drawn(page).get_by_label("Output", exact=True).fill(UNIT)
        page.get_by_role("button", name="Predict", exact=True).click()
        expect(main).to_contain_text("Chance of failing")

        visit(page, "Overview")
        expect(main).to_contain_text("The failure rate fell from 50.0% to 0%")

        expect(visit(page, "Failure types")).to_contain_text("96.8% of failures")
        expect(main.locator(".ranked").last).to_contain_text("none lately")
        main.get_by_role("link", name="Open").last.click()
        expect(main.locator("mark").first).to_contain_text("3学分")
        expect(main.locator(".pair").first).to_contain_text(GOOD)
        expect(main).to_contain_text("type 1")
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        code = drawn(page).get_by_test_id("stCode").filter(has_text="fixes.patched")
        code.hover()
        code.get_by_role("button", name="Copy").click()
        assert "def parse(" in page.evaluate("navigator.clipboard.readText()")

        expect(visit(page, "Chains").locator("tr", has_text="credit")).to_contain_text("25.0% (30)")
        page.get_by_role("tab", name="Compare").click()
        expect(main.locator("tr", has_text="carries a unit")).to_contain_text("Went")

        expect(visit(page, "Retries")).to_contain_text("Retry 1 recovers 100% (30 of 30)")

        expect(visit(page, "Calls").locator("details")).to_have_count(25)
        newest = main.locator("summary").first.inner_text()
        page.get_by_role("button", name="Older").click()
        expect(main.locator("summary").first).not_to_have_text(newest)
        search(page, "课程 7")
        expect(main.locator("details")).to_have_count(1)
        drawn(page).locator("summary").click()
        expect(main.locator(".text")).to_have_text([UNIT, GOOD])
        page.get_by_role("button", name="Export").click()
        with page.expect_download() as export:
            page.get_by_role("button", name="JSON Lines").click()
        assert json.loads(Path(export.value.path()).read_bytes())["outcome"] == "recovered"
        page.keyboard.press("Escape")

        visit(page, "Reports")
        expect(main.frame_locator("iframe").locator("h1")).to_contain_text("Error taxonomy")
        with page.expect_download() as report:
            page.get_by_role("button", name="JSON").click()
        assert json.loads(Path(report.value.path()).read_bytes())["calls"] >= 60

        expect(visit(page, "Collector health")).to_contain_text("No problems found")

        page.goto(f"{server.address}/?chain=course_info&range=7+days")
        expect(main).to_contain_text("60 of 60 calls")
        expect(visit(page, "Chains")).not_to_contain_text("tickets")


def test_a_type_is_resolved_confirmed_and_reopened_on_its_page(viewer, page):
    fill(viewer.db, *courses(), record(UNIT, app="staging"))
    cluster(viewer.warehouse)
    run_sql(viewer.db, "GRANT INSERT ON parsewatch_statuses TO onlooker")
    main = opened(page, f"{viewer.address}/type?type=1")
    own, staging = (main.locator("table").first.locator("tr").nth(n) for n in (0, 1))
    page.get_by_label("Note").fill("Prompt two")
    pick(page, "Where", "default / course_info")
    page.get_by_role("button", name="Resolve").click()
    expect(own).to_contain_text("ResolvedThe fix is not confirmed yet")
    expect(own).to_contain_text("Prompt two")
    expect(staging).to_contain_text("Open")
    fill(viewer.db, *(record() for _ in range(20)))
    expect(own).to_contain_text("confirmed. None in 20 calls since; 10 were expected.")
    drawn(page).get_by_role("button", name="Reopen").click()
    expect(own).to_contain_text("Open")
    expect(main).to_contain_text("History (3)")


def test_a_first_hour_shows_by_the_minute_and_says_what_the_edit_did(viewer, own_page):
    edited = time.time() - 600
    runs = [("one", edited - 600, [UNIT, GOOD] * 15), ("two", edited, [GOOD] * 30)]
    fill(
        viewer.db,
        *(
            record(output, prompt_version=version, time=start + number)
            for version, start, outputs in runs
            for number, output in enumerate(outputs)
        ),
    )
    there = datetime.fromtimestamp(edited, ZoneInfo("Asia/Kolkata"))
    main = opened(own_page, viewer.address)
    expect(main).to_contain_text("One bar a minute")
    expect(main).to_contain_text(f"{there:%H:%M:%S} UTC+5:30 · The failure rate fell")
    main.get_by_role("link", name="Compare").click()
    expect(main).to_contain_text("15 of 30 calls failed")
    main.get_by_role("button", name="Choose others").click()
    expect(main).to_contain_text(f"first seen {there.day} {there:%b %Y %H:%M:%S}")
    expect(visit(own_page, "Calls")).to_contain_text("UTC+5:30")


def test_recorded_text_stays_text_and_a_viewer_needs_only_to_read(viewer, page):
    schema = {"title": PLANTED, "type": "object", "properties": {PLANTED: {"type": "integer"}}}
    attempt = {"output": json.dumps({PLANTED: f"3{PLANTED}"}), "error": PLANTED, "model": PLANTED}
    attempts = [attempt, attempt | {"mechanism": PLANTED}]
    names = {"chain": PLANTED, "app": PLANTED, "schema": schema, "attempts": attempts}
    ages = [(0, PLANTED), (8, f"old {PLANTED}")] * 20
    fill(
        viewer.db, *(record(**names, prompt_version=v, time=time.time() - d * DAY) for d, v in ages)
    )
    main = opened(page, f"{viewer.address}/types")
    expect(main).to_contain_text("shown by category")
    cluster(viewer.warehouse)
    set_status(viewer.warehouse, 1, "muted", Scope(), note=PLANTED)
    opened(page, f"{viewer.address}/type?type=1")
    expect(main.locator(".text").first).to_contain_text(PLANTED)
    expect(main.locator("tr", has_text="Muted").first.locator(".note")).to_have_text(PLANTED)
    expect(main.get_by_test_id("stForm")).to_have_count(0)
    assert page.locator("[src*=planted], [href^='/planted']").count() == 0
    page.get_by_text("Live updates").click()
    set_status(viewer.warehouse, 1, "open", Scope())
    for title in PAGES.values():
        visit(page, title)
        if title in ("Overview", "Failure types", "Chains", "Retries", "Calls"):
            expect(main).to_contain_text("![a](/planted.png)<img src=/planted2.png>")
        if title == "Reports":
            expect(main.frame_locator("iframe").locator("body")).to_contain_text("<img src=")
        for frame in page.frames:
            assert frame.locator("[src*=planted], [href^='/planted']").count() == 0
    box(page, "Chain").click()
    expect(page.get_by_role("option")).to_have_text([PLANTED])


def test_the_overview_leads_with_alerts_also_for_a_viewer(viewer, page):
    spike = spread(60, (9, 1)) + spread(24, (1, 0), bad(), every=2)
    write(viewer.warehouse, spike, spread(300, (39 * 24, 9 * 24), chain="nightly"), clustered=False)
    main = opened(page, viewer.address)
    expect(main.locator(".badge").first).to_have_text("Spike")
    expect(main).to_contain_text("Calls stopped in nightly")
    main.get_by_role("link", name="Open").first.click()
    expect(page.get_by_role("heading", name="Failure types", level=1)).to_be_visible()
    assert "chain=course_info" in page.url
    page.go_back()
    pick(page, "Model", "small")
    expect(main).to_contain_text("judged over all of a chain's models")


def test_what_sets_the_failing_calls_apart(viewer, page):
    start = time.time() - 600
    fails = [n < 40 or n >= 370 for n in range(400)]
    fill(
        viewer.db,
        *(
            record(
                UNIT if failed else GOOD,
                time=start + n,
                labels={"tenant": "<b>acme</b>" if n < 100 else "other"},
            )
            for n, failed in enumerate(fails)
        ),
        *(record(GOOD, time=start, input="sent twice", labels={"tenant": "other"}) for _ in "ab"),
    )
    cluster(viewer.warehouse)
    for path in ("type?type=1", "predictor"):
        main = opened(page, f"{viewer.address}/{path}")
        expect(main).to_contain_text("4 times as often for tenant=<b>acme</b>")
        expect(main).to_contain_text("40.0% of 100 calls, against 10.0% of 301 calls otherwise.")
        expect(main).to_contain_text("1 more call could not be compared.")
        expect(main).to_contain_text("among 402 calls")
