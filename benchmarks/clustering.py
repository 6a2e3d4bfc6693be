"""How good the failure types and their states are: `python -m benchmarks.clustering [REPLIES]`."""

import argparse
import os
import tempfile
from itertools import accumulate
from pathlib import Path

from benchmarks import replies
from parsewatch.analysis.clustering import cluster
from parsewatch.analysis.failure_types import failure_types
from parsewatch.warehouse import Scope, Warehouse
from tests.analysis import histories, known_causes

CALLS, SEEDS, WEEKS = 1_500, 5, 2_000


def known(folder):
    for runs in (1, 30):
        scores = []
        for seed in range(SEEDS):
            warehouse = Warehouse(folder / f"known-{runs}-{seed}.db")
            records, step = list(known_causes.mix(CALLS, seed)), CALLS // runs
            for start in range(0, CALLS, step):
                histories.import_records(warehouse, records[start : start + step])
                cluster(warehouse)
            scores.append(histories.agreement(warehouse))
        spread = f"{min(scores):.3f} to {max(scores):.3f}"
        print(f"30 known causes, clustered in {runs} runs: adjusted Rand index {spread}")


def states():
    for types in (1, 5, 30):
        for calls in (500, 5_000, 500_000):
            rate = histories.false_alarm_rate(types, WEEKS, calls)
            print(f"{types} types, {calls:,} calls a week: false alarms in {rate:.1%} of weeks")
        for history in (1, 4):
            caught = histories.doubling_caught(types, WEEKS, history)
            print(f"{types} types, {history} earlier weeks: a doubling is caught in {caught:.1%}")


def real(folder, path):
    warehouse = Warehouse(folder / "real.db")
    histories.import_records(warehouse, map(replies.as_record, replies.load(path)))
    signatures = cluster(warehouse).new_signatures
    chains = [row["chain"] for row in warehouse.totals("calls", by=["chain"])]
    others = tuple(chain for chain in chains if chain != replies.NEARLY_ALL_FAIL)
    for name, scope in (("without risk-cot", Scope(chain=others)), ("in all", Scope())):
        types = failure_types(warehouse, scope)
        needed = 1 + sum(part < 0.99 for part in accumulate(each.share for each in types))
        print(f"Real replies {name}: {len(types)} types, of which {needed} cover 99%")
    print(f"From {signatures} signatures:")
    for each in types[:needed]:
        print(f"{each.count:6,}  {each.repairable_share:4.0%} repairable  {each.title}")


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("replies", nargs="?", help="a folder of real replies")
    path = options.parse_args().replies
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PARSEWATCH_HOME"] = folder
        known(Path(folder))
        states()
        if path:
            real(Path(folder), path)


if __name__ == "__main__":
    main()
