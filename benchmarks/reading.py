"""From a request to its calls, DataFrames and contrasts: `python -m benchmarks.reading --db FILE`.

Takes a warehouse that `benchmarks.writer --labels --db FILE` filled, and adds and erases calls.
Gives this process's CPU time, without imports, and the time on the clock.
"""

import argparse
import time
from contextlib import closing, contextmanager
from itertools import islice

from msgspec.structs import replace

import parsewatch
from benchmarks.simulated import TENANTS
from parsewatch.analysis.contrasts import contrasts
from parsewatch.analysis.failure_types import failure_types
from parsewatch.analysis.periods import Period
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import each_call, latest_calls
from parsewatch.warehouse.finding import calls_of_trace, calls_with_labels
from parsewatch.warehouse.ingest import Ingest
from parsewatch.warehouse.retention import Erasure
from parsewatch.warehouse.searching import Search


@contextmanager
def timed(name):
    cpu, clock, counted = time.process_time(), time.perf_counter(), []
    yield counted.append
    cpu, clock = time.process_time() - cpu, time.perf_counter() - clock
    print(f"{name} ({counted[0]:,}): {cpu:.3f} s of CPU, {clock:.3f} s", flush=True)


def frames(warehouse):
    parsewatch.read_calls(warehouse.url, chain="")
    for name in ("read_calls", "read_attempts", "read_findings", "read_types"):
        with timed(name) as count:
            count(len(getattr(parsewatch, name)(warehouse.url)))


def apart(warehouse):
    first, *_, last = failure_types(warehouse, Scope())
    for name, scope, failure_type in [
        ("the commonest type", Scope(), first),
        ("the rarest type", Scope(), last),
        ("a chain", Scope(chain=next(iter(first.chains))), None),
    ]:
        with timed(f"contrasts of {name}") as count:
            count(contrasts(warehouse, scope, failure_type).calls)


def plant_silent_failures(warehouse):
    """The hardest to list: one a day, among the rejected calls of the commonest type."""
    commonest = max(failure_types(warehouse, Scope()), key=lambda each: each.count)
    days = Period.of(warehouse, Scope()).points("day")
    planted = [
        replace(call, id=f"silent {day}", attempts=(replace(call.first_response, ok=True),))
        for day in days
        for call in latest_calls(warehouse, commonest.narrow(Scope(start=day, end=day)), limit=1)
    ]
    Ingest(warehouse).write(planted)


def searching(warehouse):
    """A first page of the dashboard's Calls."""
    plant_silent_failures(warehouse)
    with timed("silent failures") as count:
        count(len(latest_calls(warehouse, outcome="silent", limit=26)))
    early = Scope(end=Period.of(warehouse, Scope()).start)
    (one,) = latest_calls(warehouse, early, outcome="failed", limit=1)
    for name, text, outcome in [
        ("an id", one.id, None),
        ("a trace id", one.trace_id, None),
        ("a unique label", f"request_id={one.labels['request_id']}", None),
        ("an input of no call", "one\ntwo\nthree", None),
        ("the commonest tenant", "tenant=tenant-0", None),
        ("its failed calls", "tenant=tenant-0", "failed"),
        ("its silent failures", "tenant=tenant-0", "silent"),
    ]:
        with timed(f"search {name}") as count:
            count(len([*islice(Search(warehouse, text).calls(Scope(), outcome, 26), 26)]))


def of_a_type(warehouse):
    """The first 20, as `find --type` reads them."""
    first, *_, last = sorted(failure_types(warehouse, Scope()), key=lambda each: -each.count)
    for name, failure_type in (("commonest", first), ("rarest", last)):
        scope = failure_type.narrow(Scope())
        with timed(f"find the {name} type") as count:
            count(len([*islice(each_call(warehouse, scope, newest_first=True, page=100), 20)]))
        with timed("  with the commonest tenant") as count:
            count(len([*islice(calls_with_labels(warehouse, [("tenant", "tenant-0")], scope), 20)]))


def finding(warehouse):
    early = Scope(end=Period.of(warehouse, Scope()).start)
    one, other = latest_calls(warehouse, early, outcome="failed", limit=2)
    request, common = ("request_id", one.labels["request_id"]), ("tenant", "tenant-0")
    searches = {
        "a unique label": lambda: calls_with_labels(warehouse, [request]),
        "a trace id": lambda: calls_of_trace(warehouse, other.trace_id),
        "a rare tenant": lambda: calls_with_labels(
            warehouse, [("tenant", f"tenant-{TENANTS - 1}")]
        ),
        "the commonest tenant": lambda: calls_with_labels(warehouse, [common]),
        "that tenant and a unique label": lambda: calls_with_labels(warehouse, [common, request]),
    }
    for name, calls in searches.items():
        with timed(f"find {name}") as count:
            count(len([*islice(calls(), 1_000)]))
    for name, calls in islice(searches.items(), 3):
        with timed(f"prune {name}") as count, closing(Erasure(warehouse, calls())) as erasure:
            erasure.run()
            count(erasure.count)


def main():
    parts = {part.__name__: part for part in (frames, apart, searching, of_a_type, finding)}
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--db", required=True)
    options.add_argument("--only", choices=parts)
    given = options.parse_args()
    for name in [given.only] if given.only else parts:
        parts[name](Warehouse(given.db))


if __name__ == "__main__":
    main()
