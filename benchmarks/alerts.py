"""How soon alerts come, how often they are false, and what a round of `check --every` costs.

`python -m benchmarks.alerts [--only rates|silence|rounds] [--calls 10000000]`. All traffic is
simulated and seeded. Rates are judged in memory by the product's rule, and silence in a warehouse.
"""

import argparse
import statistics
import time
from datetime import UTC, datetime, timedelta

from benchmarks import databases
from benchmarks.simulated import DAY, Traffic
from benchmarks.writer import fill
from parsewatch.analysis.alerts.chains import chain_states
from parsewatch.analysis.alerts.due import run_check
from parsewatch.analysis.alerts.surges import OUTAGE, SPIKE
from parsewatch.analysis.clustering import cluster
from parsewatch.warehouse import Scope, Warehouse
from tests.analysis import traffic
from tests.analysis.traffic import SCHEDULES, UNREACHED, steady
from tests.support import HOUR

QUARTER = 91
TRIALS = 1_000
ROUNDS = 7


def rates(quarters):
    print(f"Calls until an alert, from 2%, in {TRIALS:,} trials:")
    jumps = [
        ("spike to 50%", SPIKE, lambda chance: steady(chance, 100, 0.5), 25),
        ("spike to 10%", SPIKE, lambda chance: steady(chance, 500, 0.1), 300),
        ("total outage", OUTAGE, lambda _: [UNREACHED] * 20, 10),
    ]
    for past in (140_000, 1_000, 100):
        for name, gauge, after, target in jumps:
            found = [traffic.calls_until_caught(gauge, after, s, past) for s in range(TRIALS)]
            median = statistics.median(calls or float("inf") for calls in found)
            within = sum(calls is not None and calls <= target for calls in found) / TRIALS
            print(f"  {name} after {past:,} calls: median {median:g}, {within:.1%} within {target}")
    print(f"False alarms in three months of 10,000 calls a day, over {quarters} new chains:")
    days = (steady, traffic.wandering, traffic.clustered, traffic.rate_limited)
    for day in (*days, traffic.one_bad_input):
        alarms = sum(traffic.false_alarms(day, seed, QUARTER) for seed in range(quarters))
        print(f"  {day.__name__.replace('_', ' ')}: {alarms / quarters:.2f}")


def silence(quarters):
    print(f"False silences in three months, over {quarters} new chains; minutes to see a stop:")
    stop = 31 * DAY + 10 * HOUR  # a Thursday morning
    for name, schedule in SCHEDULES.items():
        alarms = sum(traffic.false_silences(schedule, seed, QUARTER) for seed in range(quarters))
        minutes = traffic.minutes_until_missed(schedule, 0, stop)
        print(f"  {name}: {alarms / quarters:.2f}; {'never' if minutes > 40_000 else minutes}")
    minutes = traffic.minutes_until_missed(lambda _, days: range(0, days * DAY, 60), 0, stop)
    print(f"  a call a minute: seen in {minutes} minutes")


def show_round(name, warehouse):
    cluster(warehouse)
    parts = {
        "a round": lambda: run_check(warehouse, Scope(), max_failure_rate=0.5),
        "of which chains": lambda: chain_states(warehouse, Scope(), datetime.now(UTC)),
        "chains, had all been silent for 3 hours": lambda: chain_states(
            warehouse, Scope(), datetime.now(UTC) + timedelta(hours=3)
        ),
    }
    figures = []
    for label, part in parts.items():
        times = []
        for _ in range(ROUNDS):
            began, cpu = time.perf_counter(), time.process_time()
            part()
            times.append((time.perf_counter() - began, time.process_time() - cpu))
        wall, cpu = map(statistics.median, zip(*times, strict=True))
        figures.append(f"{label} {wall:.2f} s ({cpu:.2f} s of this process's CPU)")
    print(f"{name}, {warehouse.totals('calls')[0]['calls']:,} calls: {', '.join(figures)}")


def rounds(calls, db):
    """At a tenth of the calls and at all of them, in 20 chains and 90 days."""
    with databases.given_or_both(db) as warehouses:
        for name, address in warehouses.items():
            warehouse = Warehouse(address)
            for seed, more in enumerate([0] if db else [calls // 10, calls - calls // 10]):
                if more:
                    fill(warehouse, more, time.time() - 90 * DAY, time.time(), Traffic(seed))
                show_round(name, warehouse)


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--only", choices=["rates", "silence", "rounds"])
    options.add_argument("--quarters", type=int, default=10)
    options.add_argument("--calls", type=int, default=10_000_000)
    options.add_argument("--db", help="A filled warehouse, for the rounds.")
    given = options.parse_args()
    if given.only in (None, "rates"):
        rates(given.quarters)
    if given.only in (None, "silence"):
        silence(given.quarters)
    if given.only in (None, "rounds"):
        rounds(given.calls, given.db)


if __name__ == "__main__":
    main()
