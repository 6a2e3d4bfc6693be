"""The writer's rate and the disk per call: `python -m benchmarks.writer [--calls 3000000]`.

Fills each database with simulated calls over 90 days, then times further batches: alone, and
beside a thread that computes on the other core. With --db it fills that warehouse and keeps it.
With --labels each call has a trace id and two labels. With --cpu it only gives this process's CPU
for the small batches of a collector that keeps up.
"""

import argparse
import os
import statistics
import threading
import time

from msgspec.structs import replace

from benchmarks import databases
from benchmarks.simulated import DAY, Traffic
from parsewatch.records import Attempt
from parsewatch.warehouse import Warehouse, health, properties
from parsewatch.warehouse.ingest import Ingest

BATCH = 8_000  # what a collector writes at once when it is behind
TIMED_BATCHES = 10
ROUNDS = 41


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


def cpu_a_batch(warehouse, size):
    """As a collector delivers: clean calls of one chain with a trace id, and the log emptied."""
    traffic, ingest, seconds = Traffic(labelled=True), Ingest(warehouse), []
    for _ in range(ROUNDS):
        calls = traffic.calls(size, time.time(), time.time() + 1)
        clean = (Attempt(ok=True, model="gpt-4o", latency_ms=1.5, input_tokens=9, output_tokens=9),)
        names = {"chain": "one", "prompt_version": "v1", "schema": None, "labels": None}
        calls = [replace(call, attempts=clean, sample_weight=0, **names) for call in calls]
        began = time.process_time()
        ingest.write(calls)
        warehouse.settle()
        seconds.append(time.process_time() - began)
    return statistics.median(seconds)


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--calls", type=int, default=3_000_000)
    options.add_argument("--db")
    options.add_argument("--labels", action="store_true")
    options.add_argument("--cpu", action="store_true")
    given = options.parse_args()
    with databases.given_or_both(given.db) as warehouses:
        for name, db in warehouses.items():
            if given.cpu:
                costs = (
                    f"{n}: {cpu_a_batch(Warehouse(db), n) * 1e6:,.0f}" for n in (1, 20, 200, 500)
                )
                print(f"{name}, µs of CPU by the calls in a batch: {'; '.join(costs)}")
                continue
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
