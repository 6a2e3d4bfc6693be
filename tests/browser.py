"""The real dashboard in the system's Chromium, for tests and benchmarks."""

import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import eventually
from tests.systems import chromium, free_port, is_listening

PAGES = {
    "": "Overview",
    "types": "Failure types",
    "chains": "Chains",
    "retries": "Retries",
    "calls": "Calls",
    "predictor": "Predictor",
    "reports": "Reports",
    "health": "Collector health",
}
LAPTOP = {"width": 1366, "height": 860}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# The switch is the last thing that a run draws.
_DRAWN = """() => document.querySelector('[data-test-script-state=notRunning]')
    && document.body.innerText.includes('Live updates')
    && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]')"""


@contextmanager
def dashboard(db, *arguments, **options):
    """Gives the server's process, with its `address`."""
    port = free_port()
    command = [sys.executable, "-m", "parsewatch", "dashboard", "--db", db, "--port", port]
    with subprocess.Popen([*map(str, command), *arguments], **options) as server:
        try:
            eventually(lambda: server.poll() is not None or is_listening(port))
            server.port, server.address = port, f"http://127.0.0.1:{port}"
            yield server
        finally:
            server.terminate()


@contextmanager
def browser():
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=chromium(), args=_QUIET)
        yield opened
        opened.close()


def wait_until_drawn(page):
    page.wait_for_function(_DRAWN, timeout=90_000)
