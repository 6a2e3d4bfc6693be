"""A link carries the whole view, and each view fits any screen. In Chromium."""

import os
import time
from urllib.parse import parse_qsl, urljoin, urlsplit

import pytest
from playwright.sync_api import expect

from parsewatch.diagnosis.taxonomy import CATEGORIES
from parsewatch.warehouse import Warehouse
from tests.analysis.histories import spread, write
from tests.browser import PAGES, dashboard
from tests.dashboard.steps import box, drawn, opened, pick, visit, wait_until_listening
from tests.support import DAY, bad, call, good

NORTH, SOUTH = (f"课程信息抽取与学分校验流水线之{side}区" for side in "北南")
# Text that is cut off, runs down in a narrow column, or lies beyond the page's edge.
ILLEGIBLE = """main => [...main.querySelectorAll('.pw :is(span, p, td, h1), .stMetric p')]
    .filter(each => {
        const box = each.getBoundingClientRect(), size = parseFloat(getComputedStyle(each).fontSize)
        return each.checkVisibility() && each.innerText.trim() && (
            each.scrollWidth > each.clientWidth + 1
            || box.right > innerWidth
            || box.width < 4 * size && box.height > 6 * size && !each.matches('td'))
    }).map(each => each.innerText)"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("views"), time.time()
    categories = [name for name in CATEGORIES if not name.startswith("provider")][:20]
    write(
        Warehouse(folder / "w.db"),
        [call(bad(name), good(), time=now - 20 * DAY) for name in categories],
        spread(6, (9, 1), good(model="thinker")),
        spread(23, (9, 1), chain="invoice_lines"),
        *(
            spread(4, hours, chain=chain, prompt_version=version)
            for chain in (NORTH, SOUTH)
            for version, hours in [("one", (8, 5)), ("two", (4, 1))]
        ),
    )
    with dashboard(folder / "w.db", env=os.environ | {"PARSEWATCH_HOME": str(folder)}) as server:
        yield server.address


def query(address):
    return parse_qsl(urlsplit(address).query)


def expect_query(page, /, **wanted):
    page.wait_for_url(lambda address: sorted(query(address)) == sorted(wanted.items()))
    drawn(page)


def test_filters_are_those_of_the_url_and_show_on_the_page(site, page):
    main = opened(page, f"{site}/?model=thinker&chain=course_info")
    expect(main).to_contain_text("6 of 6 calls")
    pick(page, "Chain", "invoice_lines")
    expect(main).to_contain_text("Chain invoice_lines · Model thinker. No call has ever matched")
    expect_query(page, chain="invoice_lines", model="thinker")
    expect(box(page, "Model")).to_have_value("thinker")
    page.get_by_role("button", name="Clear filters").click()
    expect_query(page)
    page.go_back()
    expect(box(page, "Chain")).to_have_value("invoice_lines")

    box(page, "Chain").click()
    expect(page.get_by_role("option")).to_contain_text(["课程…线之北区", "课程…线之南区"])
    page.get_by_role("option", name="南区").click()
    expect(main).to_contain_text(f"Chain {SOUTH}")


def test_links_and_back_keep_the_range_the_filters_the_pill_and_the_page(site, page):
    main = opened(page, f"{site}/types?chain=course_info")
    pick(page, "Time range", "Custom")
    page.wait_for_url("**&from=*&to=*")
    filters = dict(query(page.url))
    assert [*filters] == ["chain", "range", "from", "to"]
    drawn(page)
    (pill := main.get_by_test_id("stButtonGroup").get_by_role("radio").first).click()
    filters_and_pill = filters | {"state": pill.inner_text().lower()}
    expect_query(page, **filters_and_pill)
    main.get_by_role("button", name="Page 2").click()
    expect(main.locator(".ranked")).to_have_count(5)
    expect_query(page, **filters_and_pill, page="2")
    for link in page.locator("a[href]:not([href^='#'])").all():
        assert filters.items() <= dict(query(link.get_attribute("href"))).items()
    overview = page.get_by_role("link", name="Overview").get_attribute("href")
    assert urlsplit(urljoin(page.url, overview)).path == "/overview"

    link = main.get_by_role("link", name="Open").first
    target = urljoin(page.url, link.get_attribute("href"))
    link.click()
    expect(page).to_have_url(target)
    expect(page.get_by_role("heading", name="Examples")).to_be_visible()
    page.go_back()
    expect(main.locator(".ranked")).to_have_count(5)
    expect(pill).to_be_checked()


def test_a_comparison_and_a_week_are_written_out_in_one_step_of_the_history(site, page):
    main = opened(page, f"{site}/chains?tab=Compare&of={SOUTH}")
    whole = {"tab": "Compare", "compare": "Prompt versions", "of": SOUTH}
    expect_query(page, **whole, old="one", new="two")
    pick(page, "Before", "two")
    expect_query(page, **whole, old="two", new="one")
    expect(main).not_to_contain_text("Not shown")
    page.get_by_role("link", name="Reports").click()
    page.wait_for_url("**/reports?week=*")
    drawn(page)
    page.go_back()
    expect(main.locator("code").first).to_have_text("two")


def test_what_a_link_cannot_show_is_said_and_is_not_green(site, page):
    main = opened(page, f"{site}/types?chain=gone&range=fortnight")
    expect(main).to_contain_text("Chain gone. No call has ever matched this.")
    expect(main.get_by_test_id("stAlertContentInfo")).to_contain_text("No responses match")
    expect(main).to_contain_text("The link's range=fortnight is not among the choices")
    expect_query(page, chain="gone", range="fortnight")
    main = opened(page, f"{site}/reports?week=**1999**&range=Custom&from=2999-01-01&to=x")
    expect(main).to_contain_text("The link's week=**1999** is not among the choices")
    expect(main).to_contain_text("The link's from=2999-01-01 is not a date from 1970-01-01 to")
    expect(main).to_contain_text("The link's to=x is not a date")


def test_a_page_of_calls_and_an_opened_call_can_be_linked(site, page):
    main = opened(page, f"{site}/calls")
    page.get_by_role("button", name="Older").click()
    expect(main).to_contain_text("Page 2")
    expect(drawn(page).locator("summary.call").first).to_be_in_viewport()
    main.locator("summary.call").nth(3).click()
    page.wait_for_url("**/calls?after=*&call=*")
    read, listed = main.locator("details[open]").inner_text(), main.locator("summary.call")
    rows, call_id = listed.all_text_contents(), dict(query(page.url))["call"]
    opened(page, page.url)
    assert (main.locator("details[open]").inner_text(), listed.all_text_contents()) == (read, rows)
    opened(page, f"{site}/calls?call={call_id}&call=erased")
    assert main.locator("details[open]").inner_text() == read
    expect(main).to_contain_text("No call with the id erased is stored")


def test_every_page_is_legible_at_each_width(site, page):
    main = opened(page, f"{site}/type?type=1")
    for title in [None, *PAGES.values()]:
        if title:
            visit(page, title)
        assert "`" not in main.inner_text()
        for width in (900, 1024):
            page.set_viewport_size({"width": width, "height": 900})
            page.wait_for_function(f"() => !({ILLEGIBLE})(document.body).length")


def test_on_a_phone_the_sidebar_makes_way_for_each_page(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(site)
    wait_until_listening(page)
    for title in ("Failure types", "Chains", "Retries", "Calls"):
        page.get_by_test_id("stExpandSidebarButton").click()
        page.get_by_test_id("stSidebar").get_by_role("link", name=title).click()
        expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")
        expect(page.get_by_role("heading", name=title, level=1)).to_be_visible()
        expect(page.locator("[data-test-script-state=notRunning] .pw").first).to_be_visible()
        page.wait_for_function(f"() => !({ILLEGIBLE})(document.body).length")
