"""The writer's rate and the disk per call: `python -m benchmarks.writer [--calls 3000000]`.

Fills each database with simulated calls over 90 days, then times further batches: alone, and
beside a thread that computes on the other core. With --db it fills that warehouse and keeps it.
With --labels each call has a trace id and two labels.
"""

import argparse
import os
import threading
import time
from contextlib import nullcontext

from benchmarks import databases
from benchmarks.simulated import DAY, Traffic
from parsewatch.warehouse import Warehouse, health, properties
from parsewatch.warehouse.ingest import Ingest

BATCH = 8_000  # what a collector writes at once when it is behind
TIMED_BATCHES = 10


def fill(warehouse, calls, start, end, traffic):
    ingest, batches = Ingest(warehouse), -(-calls // BATCH)
    step = (end - start) / batches
    for number in range(batches):
        count = min(BATCH, calls - number * BATCH)
        ingest.write(traffic.calls(count, start + number * step, start + (number + 1) * step))
    return ingest


def rate(ingest, batches):
    began = time.perf_counter()
    written = sum(ingest.write(batch) for batch in batches)
    return written / (time.perf_counter() - began)


def rate_beside_a_busy_thread(ingest, batches):
    cores, done = sorted(os.sched_getaffinity(0)), threading.Event()

    def compute():
        os.sched_setaffinity(0, cores[-1:])  # on one core the fight for the GIL would be hidden
        while not done.is_set():
            sum(range(1_000))

    threading.Thread(target=compute).start()
    os.sched_setaffinity(0, cores[:1])
    try:
        return rate(ingest, batches)
    finally:
        done.set()
        os.sched_setaffinity(0, cores)


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--calls", type=int, default=3_000_000)
    options.add_argument("--db")
    options.add_argument("--labels", action="store_true")
    given = options.parse_args()
    with nullcontext({"given": given.db}) if given.db else databases.both() as warehouses:
        for name, db in warehouses.items():
            warehouse, traffic, end = (
                Warehouse(db),
                Traffic(labelled=given.labels),
                time.time() - DAY,
            )
            properties.mark_simulated(warehouse)
            ingest = fill(warehouse, given.calls, end - 90 * DAY, end, traffic)
            disk = health.size_in_bytes(warehouse) / given.calls
            more = [
                traffic.calls(BATCH, end + 600 * n, end + 600 * (n + 1))
                for n in range(2 * TIMED_BATCHES)
            ]
            alone = rate(ingest, more[:TIMED_BATCHES])
            beside = rate_beside_a_busy_thread(ingest, more[TIMED_BATCHES:])
            print(
                f"{name}, {given.calls:,} calls: {disk:.0f} B a call; {alone:,.0f} calls/s,"
                f" and {beside:,.0f} ({beside / alone:.2f} of that) beside a busy thread"
            )


if __name__ == "__main__":
    main()
