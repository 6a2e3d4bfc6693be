"""Commands and pages on a large warehouse: `python -m benchmarks.scale [--calls 10000000]`.

Fills each database with a year of simulated calls, or takes --db. A page is timed in Chromium from
the click until it is drawn, and a new tab from its address. The dashboard caches no query.
"""

import argparse
import statistics
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from benchmarks import databases
from benchmarks.alerts import show_round
from benchmarks.commands import peak_megabytes, timed
from benchmarks.simulated import DAY, Traffic
from benchmarks.writer import fill
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.calls import latest_calls
from tests.browser import LAPTOP, PAGES, browser, dashboard, wait_until_drawn

FILTERS = {
    "last hour": "range=Last+hour",
    "last 24 hours": "range=Last+24+hours",
    "6 weeks": "",
    "a year": "range=1+year",
    "a year of one chain": "range=1+year&chain=chain_03",
    "a year of one model": "range=1+year&model=gpt-4o",
}
DAYS = 365
ROUNDS = 3
SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
# Timed in the page, so that Playwright's own round trips do not count.
CLICK_AND_WAIT = """async (target) => {
    const app = document.querySelector('[data-test-script-state]');
    let started = false;
    const watcher = new MutationObserver(() => { started = true; });
    watcher.observe(app, {attributeFilter: ['data-test-script-state']});
    const began = performance.now();
    target.click();
    do await new Promise(requestAnimationFrame);
    while (!started || app.dataset.testScriptState !== 'notRunning'
        || document.querySelector('[data-stale=true], [data-testid=stSkeleton]'));
    await new Promise(requestAnimationFrame);
    watcher.disconnect();
    return (performance.now() - began) / 1000;
}"""


def commands(db, calls):
    def show(label, *arguments):
        seconds, megabytes = timed(*arguments)
        print(f"  {label}: {seconds:.2f} s, {megabytes:.0f} MB")

    warehouse = Warehouse(db)
    show("analyze, in full", "analyze", "--retrain", "--db", db)
    fill(warehouse, calls // DAYS, time.time() - DAY, time.time(), Traffic(seed=time.time()))
    show("analyze, a further day", "analyze", "--db", db)
    show("report", "report", "--db", db)
    show("check", "check", "--db", db)
    show("types", "types", "--db", db)
    show("find", "find", "--hash", latest_calls(warehouse, limit=1)[0].input_hash, "--db", db)
    show("doctor", "doctor", "--db", db)
    show("--help", "--help")
    show_round("  check --every", warehouse)


def visit_each(page):
    targets = {
        title: page.locator(".st-key-navigation").get_by_role("link", name=title)
        for title in reversed(PAGES.values())
    }
    tabs = [("Compare", "Compare"), ("Back to rates", "Rates")]
    further = {
        "Failure types": [("A type", page.get_by_role("link", name="Open").first)],
        "Chains": [(name, page.get_by_role("tab", name=label)) for name, label in tabs],
    }
    for title, target in targets.items():
        for name, clicked in [(title, target), *further.get(title, ())]:
            yield name, clicked.evaluate(CLICK_AND_WAIT)
            assert page.get_by_test_id("stException").count() == 0
            page.wait_for_timeout(200)


@contextmanager
def new_tab(window, address):
    """Gives the page, and the seconds until it was drawn."""
    with window.new_page() as page:
        began = time.perf_counter()
        page.goto(address)
        wait_until_drawn(page)
        yield page, time.perf_counter() - began


def first_tab(chromium, db, label):
    """The server has just started, and the browser has none of its files yet."""
    with chromium.new_context(viewport=LAPTOP) as window:
        began = time.perf_counter()
        with dashboard(db, **SILENT) as server:
            up = time.perf_counter() - began
            with new_tab(window, f"{server.address}/?{FILTERS[label]}") as (_, seconds):
                print(f"  {label}: server up in {up:.2f} s, then its first tab in {seconds:.2f} s")


def every_page(window, address):
    """The median seconds of each."""
    times = defaultdict(list)
    with new_tab(window, address) as (page, _):
        page.wait_for_timeout(5_000)  # for the dashboard's own analysis to end
    for _ in range(ROUNDS):
        with new_tab(window, address) as (page, loading):
            for name, seconds in [("a new tab", loading), *visit_each(page)]:
                times[name].append(seconds)
    return {name: statistics.median(each) for name, each in times.items()}


def pages(db):
    with browser() as chromium:
        first_tab(chromium, db, "6 weeks")
        first_tab(chromium, db, "a year")
        with dashboard(db, **SILENT) as server, chromium.new_context(viewport=LAPTOP) as window:
            for label, query in FILTERS.items():
                times = every_page(window, f"{server.address}/?{query}").items()
                print(f"  {label} (s): {', '.join(f'{name} {each:.2f}' for name, each in times)}")
            status = Path(f"/proc/{server.pid}/status").read_text()
            print(f"  server's peak: {peak_megabytes(status):.0f} MB")


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--calls", type=int, default=10_000_000)
    options.add_argument("--last-day", type=int, default=0, help="of those, in the last 24 hours")
    options.add_argument("--db")
    options.add_argument("--only", choices=["commands", "pages"])
    given = options.parse_args()
    with databases.given_or_both(given.db) as warehouses:
        for name, db in warehouses.items():
            if not given.db:
                start, end = time.time() - DAYS * DAY, time.time() - DAY
                fill(Warehouse(db), given.calls - given.last_day, start, end, Traffic())
            if given.last_day:
                # Calls go on into the next hour, since filling and measuring take time.
                now = time.time()
                fill(Warehouse(db), given.last_day, now - DAY + 3_600, now + 3_600, Traffic(now))
            print(f"{name}, {Warehouse(db).totals('calls')[0]['calls']:,} calls")
            if given.only != "pages":
                commands(db, given.calls)
            if given.only != "commands":
                pages(db)


if __name__ == "__main__":
    main()
