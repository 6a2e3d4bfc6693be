"""From a failure to its request and back, in Chromium."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from parsewatch import hash_input
from tests.analysis.histories import write
from tests.dashboard.steps import drawn, fill, opened, search
from tests.support import DAY, bad, call, cli, record

LINES = "Course: data structures\nCredits: three\nTerm: autumn"
LONG = json.dumps({"name": "one more word " * 500 + "the middle", "credit": "3 points"})
TRACE = '"><img src=/planted.png>'


@pytest.fixture
def address(viewer):
    labels = {"tenant": "acme", "user": "ada@example.com"}
    fill(
        viewer.db,
        record(LONG, id="long", input=LINES, trace_id=TRACE, labels=labels),
        *(record(labels={"tenant": "acme"}) for _ in range(30)),
    )
    now, empty = time.time(), bad("response.empty", None)
    write(
        viewer.warehouse,
        [call(bad("syntax.truncated", None, ok=True), id="quiet", time=now - 60)],
        [call(empty, id="old", chain="retired", time=now - 100 * DAY, hash_key_id="0ther")],
        [call(chain="retired", time=now - 100 * DAY) for _ in range(4)],
    )
    return viewer.address


def test_a_pasted_input_leads_to_its_call_and_all_of_its_output(address, page):
    main = opened(page, f"{address}/calls")
    search(page, LINES)
    expect(main.locator("summary.call")).to_have_count(1)
    expect(page.get_by_label("Search")).to_have_value(LINES)
    expect(main).to_contain_text("hashed with a different key (0ther)")
    drawn(page).locator("summary.call").click()
    main.get_by_text(f"Show all {len(LONG):,} characters").click()
    expect(main.locator(".text").last).to_be_visible()
    assert main.locator(".text").last.text_content() == LONG
    for text in ("long", TRACE, "tenant=acme"):
        main.locator("code").get_by_text(text, exact=True).click()
        assert page.evaluate("getSelection().toString()") == text
    link = main.get_by_role("link", name="Open trace")
    address = "https://tracer.invalid/t/%22%3E%3Cimg%20src%3D%2Fplanted.png%3E"
    expect(link).to_have_attribute("href", address)
    expect(link).to_have_attribute("target", "_blank")


def test_a_search_is_paged_cleared_and_says_what_the_range_hides(address, page):
    main = opened(page, f"{address}/calls?range=7+days")
    listed = main.locator("summary.call")
    search(page, "tenant=acme")
    expect(main).to_contain_text("Calls with the label tenant=acme")
    drawn(page).get_by_role("button", name="Older").click()
    expect(listed).to_have_count(6)
    expect(main).not_to_contain_text("different key")
    search(page, "old")
    expect(main).to_contain_text("Some calls match, but none with this range")
    drawn(page).get_by_role("button", name="Clear", exact=True).click()
    expect(listed).to_have_count(25)
    expect(page.get_by_label("Search")).to_have_value("")
    main.get_by_text("Silent", exact=True).first.click()
    expect(listed).to_have_count(1)
    expect(listed).to_contain_text("Silent")


def test_a_link_holds_a_search_as_it_is_stored_and_never_as_typed(address, page):
    main = opened(page, f"{address}/calls")
    listed, box = main.locator("summary.call"), page.get_by_label("Search")
    search(page, "a secret that no call has")
    expect(main).to_contain_text("No calls match")
    assert page.url == f"{address}/calls"
    search(page, LINES)
    expect(page).to_have_url(f"{address}/calls?search={hash_input(LINES)}")
    search(page, "user=ada@example.com")
    expect(page).to_have_url(re.compile(r"\?search=user%3D%23[0-9a-f]{16}$"))
    expect(box).to_have_value("user=ada@example.com")
    drawn(page)
    first_box = box.element_handle()
    box.press("Enter")  # the same search again
    first_box.wait_for_element_state("hidden")
    expect(box).to_have_value("user=ada@example.com")
    page.go_back()
    expect(box).to_have_value(hash_input(LINES))
    page.go_forward()
    page.reload()
    expect(drawn(page)).to_contain_text("Calls with the label user=#")
    expect(listed).to_have_count(1)
    page.get_by_role("button", name="Clear", exact=True).click()
    expect(listed).to_have_count(25)
    expect(page).to_have_url(f"{address}/calls")
    expect(opened(page, f"{address}/calls?search=").locator("summary.call")).to_have_count(25)


def test_a_search_enters_the_link_when_its_call_arrives(viewer, address, page):
    main = opened(page, f"{address}/calls")
    search(page, "a late input")
    expect(main).to_contain_text("No calls match")
    fill(viewer.db, record(input="a late input"))
    expect(main.locator("summary.call")).to_have_count(1)
    expect(page).to_have_url(f"{address}/calls?search={hash_input('a late input')}")
    expect(page.get_by_label("Search")).to_have_value("a late input")


def test_a_type_whose_chain_stopped_is_idle_and_its_example_names_its_call(address, page):
    main = opened(page, f"{address}/types?range=7+days&chain=retired")
    expect(main.locator(".ranked .badge")).to_have_text("Idle")
    main.get_by_role("link", name="Open").click()
    expect(main.locator("h1 + p")).to_contain_text("Idle Not seen in")
    expect(main).to_contain_text("Call old")


def test_health_counts_pruned_calls_apart(viewer, address, page):
    cli("prune", "--calls-older-than", 50, "--yes", "--db", viewer.db)
    main = opened(page, f"{address}/health")
    expect(main.get_by_test_id("stMetric").nth(2)).to_contain_text("33 stored")
    expect(main).to_contain_text("33 stored, 4 pruned")
    expect(main).to_contain_text("Hash keys seen, with pruned calls")
