"""New calls and outages take nothing away from a reader. In Chromium."""

import re
import time

from playwright.sync_api import expect

from parsewatch.analysis.clustering import cluster
from parsewatch.collector import spool
from parsewatch.warehouse import Warehouse
from tests.analysis.histories import spread, write
from tests.browser import LAPTOP, dashboard, wait_until_drawn
from tests.proxy import Proxy
from tests.support import bad, call
from tests.systems import run_sql

expect.set_options(timeout=60_000)


def versions(chain, start):
    one = spread(20, (start, start - 1), bad(), every=2, chain=chain, prompt_version="one")
    return one + spread(20, (start - 1, start - 2), chain=chain, prompt_version="two")


def opened(page, address):
    page.goto(address)
    wait_until_drawn(page)
    return page.get_by_test_id("stMain")


def test_live_updates_leave_what_is_being_read(postgres, chromium):
    db = postgres.new_database()
    write(warehouse := Warehouse(db), versions("tickets", 3), clustered=False)
    # As a reader, the dashboard leaves the clustering to this test.
    run_sql(
        db, "CREATE ROLE onlooker LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO onlooker"
    )
    with (
        dashboard(db.replace("postgres@", "onlooker@")) as server,
        chromium.new_context(viewport=LAPTOP) as window,
    ):
        paths = "calls", "reports", "chains?tab=Compare", "type?type=value.unit_in_number"
        calls, report, compare, new = (
            opened(window.new_page(), f"{server.address}/{path}") for path in paths
        )
        calls.locator("summary.call").nth(2).click()
        read = calls.locator("details[open]").inner_text()
        text = report.frame_locator("iframe").locator("html")
        assert text.evaluate("() => (scrollTo(0, 200), scrollY)") == 200
        compare.page.wait_for_url("**of=tickets*")

        cluster(warehouse)
        expect(new.page).to_have_url(re.compile(r"type=\d+$"))
        wait_until_drawn(new.page)
        examples = new.locator(".pw:has(.pair)")
        shown = examples.all_inner_texts()

        later = spread(30, (0.1, 0), bad(), chain="tickets", prompt_version="two")
        write(warehouse, versions("articles", 4) + later)
        expect(compare).to_contain_text("30 of 50 calls failed")
        expect(compare.get_by_role("combobox", name="Of chain")).to_have_value("tickets")
        expect(new.get_by_test_id("stMetric").first).to_contain_text("50 calls")
        wait_until_drawn(new.page)
        assert examples.all_inner_texts() == shown != []
        expect(report.get_by_role("button", name="Show what is new")).to_be_visible()
        assert text.evaluate("() => scrollY") == 200
        expect(calls.get_by_role("button", name="Show what is new")).to_be_visible()
        assert calls.locator("details[open]").inner_text() == read

        calls.get_by_role("button", name="Show what is new").click()
        expect(calls.locator("summary.call", has_text="Failed")).to_have_count(25)
        assert calls.locator("details[open]").inner_text() == read
    warehouse.close()


def test_an_outage_is_said_and_the_view_comes_back_after_it(postgres, page):
    db = postgres.new_database()
    write(warehouse := Warehouse(db), versions("tickets", 3))
    warehouse.close()
    with Proxy(postgres.port) as proxy, dashboard(proxy.to(db)) as server:
        address = f"{server.address}/calls?chain=tickets&outcome=Failed&range=7+days"
        main = opened(page, address)
        page.get_by_text("Live updates").click()
        page.get_by_role("button", name="Export").click()
        spool.Spool(proxy.to(db)).write(spool.encode([call(time=time.time())] * 3, []))
        name = db.rpartition("/")[2]
        run_sql(postgres.url(), f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        sessions = f"pg_stat_activity WHERE datname = '{name}'"
        run_sql(postgres.url(), f"SELECT pg_terminate_backend(pid) FROM {sessions}")
        expect(main).to_contain_text("Waiting in this host's spool: 3 calls")
        expect(main.locator("summary.call")).to_have_count(10)
        page.get_by_role("button", name="CSV").click()
        expect(page.get_by_test_id("stDownloadButtonError")).to_be_visible()
        page.keyboard.press("Escape")
        main.get_by_role("radio", name="First try").click()
        expect(main.locator("summary.call")).to_have_count(0)
        expect(page.get_by_role("heading", name="Cannot reach the warehouse")).to_be_visible()

        run_sql(postgres.url(), f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        expect(main.locator("summary.call", has_text="First try")).to_have_count(25)
        expect(main).not_to_contain_text("Cannot reach")
        assert page.url == address.replace("Failed", "First+try")

        proxy.is_paused = True
        page.get_by_role("link", name="Retries").click()
        expect(main).to_contain_text("Waiting for the warehouse to answer")
        server.kill()  # it would wait for its queries
