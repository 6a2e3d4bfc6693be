"""What a user does, to the warehouse and in the browser."""

from playwright.sync_api import expect

from parsewatch import ParseWatch
from tests.browser import wait_until_drawn

UNIT = '{"name": "数据结构", "credit": "3学分"}'
GOOD = '{"name": "数据结构", "credit": 3}'


def fill(db, *records):
    handler = ParseWatch(db=db)
    for given in records:
        handler.record(given)
    assert handler.flush(60)


def opened(page, address):
    page.goto(address)
    return drawn(page)


def visit(page, title):
    page.get_by_test_id("stSidebar").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, level=1)).to_be_visible()
    return drawn(page)


def drawn(page):
    wait_until_drawn(page)
    wait_until_listening(page)
    expect(page.get_by_test_id("stException")).to_have_count(0)
    return page.get_by_test_id("stMain")


def wait_until_listening(page):
    """The page's own script comes a moment after its content."""
    page.wait_for_function("() => 'parsewatchListeners' in window")


def box(page, label):
    return page.get_by_role("combobox", name=label, exact=True)


def pick(page, label, option):
    box(page, label).click()
    page.get_by_role("option", name=option).click()


def search(page, text):
    wait_until_drawn(page)
    page.get_by_label("Search").fill(text)
    page.keyboard.press("Enter")
