import pytest

from tests.browser import LAPTOP, browser


@pytest.fixture(scope="module")
def chromium():
    with browser() as opened:
        yield opened


@pytest.fixture
def page(chromium):
    """A tab that fails the test if it asks for anything but the dashboard's own files."""
    tab, requests = chromium.new_page(viewport=LAPTOP), []
    tab.set_default_timeout(60_000)
    tab.on("request", lambda request: requests.append(request.url))
    yield tab
    tab.close()
    fetched = [url for url in requests if url.startswith("http")]
    assert fetched
    assert [url for url in fetched if "//127.0.0.1:" not in url or "/planted" in url] == []
