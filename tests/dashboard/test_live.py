"""New calls and outages take nothing away from a reader. In Chromium."""

import re
import time

from playwright.sync_api import expect

from parsewatch.analysis.clustering import cluster
from parsewatch.collector import spool
from tests.analysis.histories import spread, write
from tests.dashboard.steps import box, drawn, fill, opened
from tests.support import FORMAT_1, bad, call, record
from tests.systems import run_sql


def versions(chain, start):
    one = spread(20, (start, start - 1), bad(), every=2, chain=chain, prompt_version="one")
    return one + spread(20, (start - 1, start - 2), chain=chain, prompt_version="two")


def opened_beside(page, path):
    with page.expect_popup() as tab:
        page.evaluate("path => void open(path)", path)
    return drawn(tab.value)


def test_live_updates_leave_what_is_being_read(viewer, page):
    write(viewer.warehouse, versions("tickets", 3), clustered=False)
    calls = opened(page, f"{viewer.address}/calls")
    paths = "reports", "chains?tab=Compare", "predictor", "type?type=value.unit_in_number"
    report, compare, predictor, new = (opened_beside(page, path) for path in paths)
    calls.locator("summary.call").nth(2).click()
    calls.page.wait_for_url("**call=*")
    read = calls.locator("details[open]").inner_text()
    text = report.frame_locator("iframe").locator("html")
    expect(text).to_contain_text("Error taxonomy")
    assert text.evaluate("() => (scrollTo(0, 200), scrollY)") == 200
    compare.page.wait_for_url("**of=tickets*")
    predictor.page.wait_for_url("**for=tickets*")
    predictor.get_by_role("button", name="Predict", exact=True).click()
    expect(predictor).to_contain_text("Chance of failing")
    examples = new.locator(".pw:has(.pair)")

    cluster(viewer.warehouse)
    expect(new.page).to_have_url(re.compile(r"type=\d+$"))
    drawn(new.page)
    shown = examples.all_inner_texts()

    later = spread(30, (0.1, 0), bad(), chain="tickets", prompt_version="two")
    write(viewer.warehouse, versions("articles", 4) + later)
    expect(compare).to_contain_text("30 of 50 calls failed")
    expect(box(compare, "Of chain")).to_have_value("tickets")
    expect(predictor).to_contain_text("among 70 calls")
    expect(drawn(predictor.page)).to_contain_text("Chance of failing")
    expect(new.get_by_test_id("stMetric").first).to_contain_text("50 calls")
    drawn(new.page)
    assert examples.all_inner_texts() == shown != []
    expect(report.get_by_role("button", name="Show what is new")).to_be_visible()
    assert text.evaluate("() => scrollY") == 200
    expect(calls.get_by_role("button", name="Show what is new")).to_be_visible()
    assert calls.locator("details[open]").inner_text() == read

    calls.get_by_role("button", name="Show what is new").click()
    expect(calls.locator("summary.call", has_text="Failed")).to_have_count(25)
    assert calls.locator("details[open]").inner_text() == read


def test_an_outage_is_said_and_the_view_comes_back_after_it(viewer, postgres, page):
    write(viewer.warehouse, versions("tickets", 3))
    address = f"{viewer.address}/calls?chain=tickets&outcome=Failed&range=7+days"
    main = opened(page, address)
    page.get_by_text("Live updates").click()
    page.get_by_role("button", name="Export").click()
    drawn(page)
    spool.Spool(viewer.url).write(spool.encode([call(time=time.time())] * 3, []))
    run_sql(postgres.url(), "ALTER DATABASE viewed ALLOW_CONNECTIONS false")
    sessions = "pg_stat_activity WHERE datname = 'viewed'"
    run_sql(postgres.url(), f"SELECT pg_terminate_backend(pid, 60000) FROM {sessions}")
    expect(main).to_contain_text("Waiting in this host's spool: 3 calls")
    expect(main.locator("summary.call")).to_have_count(10)
    page.get_by_role("button", name="CSV").click()
    failure = main.locator(".pw", has_text="The export failed")
    expect(failure).to_contain_text("is not currently accepting connections")
    expect(main).to_contain_text("Cannot read the warehouse")
    assert "hunter2" not in page.content()
    page.keyboard.press("Escape")
    main.get_by_role("radio", name="First try").click()
    expect(main.locator("summary.call")).to_have_count(0)
    expect(page.get_by_role("heading", name="Cannot read the warehouse")).to_be_visible()

    run_sql(postgres.url(), "ALTER DATABASE viewed ALLOW_CONNECTIONS true")
    expect(main.locator("summary.call", has_text="First try")).to_have_count(25)
    expect(main).not_to_contain_text("Cannot")
    assert page.url == address.replace("Failed", "First+try")

    viewer.proxy.is_paused = True
    page.get_by_role("link", name="Retries").click()
    expect(main).to_contain_text("Waiting for the warehouse to answer")


def test_a_viewer_of_an_older_format_is_told_what_its_owner_must_do(viewer, postgres, page):
    stored = FORMAT_1 / "postgres.sql"
    postgres.client("psql", "-q", "-v", "ON_ERROR_STOP=1", "-f", stored, viewer.db)
    main = opened(page, viewer.address)
    expect(main.locator("h1")).to_have_text("Cannot read the warehouse")
    expect(main).to_contain_text("Run parsewatch doctor once as its owner")


def test_an_open_health_page_does_not_stay_green(viewer, own_page):
    fill(viewer.db, record())
    own_page.clock.install()
    main = opened(own_page, f"{viewer.address}/health")
    expect(main).to_contain_text("No problems found")
    spool.Spool(viewer.url).write(b"{")
    own_page.clock.fast_forward("01:00")
    expect(main).to_contain_text("1 damaged spool file")
    expect(main).not_to_contain_text("No problems")
