import os
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from parsewatch.warehouse import Warehouse
from tests.browser import LAPTOP, browser, dashboard
from tests.proxy import Proxy
from tests.systems import run_sql

_PATIENCE_MS = 60_000
expect.set_options(timeout=_PATIENCE_MS)


@pytest.fixture(scope="package")
def chromium():
    with browser() as opened:
        yield opened


@pytest.fixture(scope="package")
def shared_tab(chromium):
    """A tab that has had Streamlit open starts it in half the time."""
    with chromium.new_context(viewport=LAPTOP) as window:
        window.set_default_timeout(_PATIENCE_MS)
        window.add_init_script("try { localStorage.clear() } catch {}")  # the sidebar's state
        yield window.new_page()


@pytest.fixture
def page(shared_tab):
    """A tab that fails the test if it asks for anything but the dashboard's own files."""
    window, requests = shared_tab.context, []

    def note(request):
        requests.append(request.url)

    shared_tab.set_viewport_size(LAPTOP)
    window.on("request", note)
    yield shared_tab
    window.remove_listener("request", note)
    for other in window.pages[1:]:
        other.close()
    shared_tab.goto("about:blank")
    fetched = [url for url in requests if url.startswith("http")]
    assert fetched
    assert [url for url in fetched if "//127.0.0.1:" not in url or "/planted" in url] == []


@pytest.fixture
def own_page(chromium):
    """For a test that sets the clock, which holds for a whole window. It is in India."""
    with chromium.new_page(viewport=LAPTOP, timezone_id="Asia/Kolkata") as tab:
        tab.set_default_timeout(_PATIENCE_MS)
        yield tab


@pytest.fixture(scope="package")
def viewers_server(postgres, tmp_path_factory):
    run_sql(postgres.url(), "DROP DATABASE IF EXISTS viewed WITH (FORCE)")
    run_sql(postgres.url(), "DROP ROLE IF EXISTS onlooker; CREATE ROLE onlooker LOGIN")
    settings = {
        "PARSEWATCH_HOME": str(tmp_path_factory.mktemp("viewer") / "home"),
        "PARSEWATCH_HASH_KEY": "this host's",
        "PARSEWATCH_TRACE_URL": "https://tracer.invalid/t/{trace_id}",
    }
    with Proxy(postgres.port) as proxy:
        url = proxy.to(postgres.url("viewed", "onlooker:hunter2"))
        with dashboard(url, env=os.environ | settings) as server:
            yield SimpleNamespace(address=server.address, url=url, proxy=proxy, settings=settings)
            server.kill()  # it would wait for the queries that the proxy held back


@pytest.fixture
def viewer(viewers_server, postgres, home, monkeypatch):
    """A dashboard that may only read, and so analyses nothing, on a new Postgres database.

    `db` and `warehouse` are the owner's, and `url` is the dashboard's, by way of `proxy`.
    """
    for name, value in viewers_server.settings.items():
        monkeypatch.setenv(name, value)
    shutil.rmtree(os.environ["PARSEWATCH_HOME"], ignore_errors=True)
    viewers_server.proxy.is_paused = False
    run_sql(postgres.url(), "DROP DATABASE IF EXISTS viewed WITH (FORCE)")
    run_sql(postgres.url(), "CREATE DATABASE viewed")
    db = postgres.url("viewed")
    run_sql(db, "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO onlooker")
    warehouse = Warehouse(db)
    yield SimpleNamespace(**vars(viewers_server), db=db, warehouse=warehouse)
    warehouse.close()
