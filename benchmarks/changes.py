"""Verdicts on simulated histories with planted effects: `python -m benchmarks.changes [--each N]`.

Each history is written to a warehouse, and read as the dashboard and the report read it.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from parsewatch.warehouse import Warehouse
from tests.analysis.planted_changes import STORIES, score

COLUMNS = ("planted", "seen", "invented", "effects", "found", "wrong sign", "harmless", "blamed")


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--each", type=int, default=150, help="histories of each kind")
    options.add_argument("--seed", type=int, default=1_000)
    given = options.parse_args()
    whole = Counter()
    print(f"{'':<16}", *(f"{column:>10}" for column in COLUMNS))
    for story in STORIES:
        with tempfile.TemporaryDirectory() as folder:
            warehouse = Warehouse(Path(folder) / "warehouse.db")
            counts = score(warehouse, story, range(given.seed, given.seed + given.each))
            warehouse.close()
        print(f"{story.__name__:<16}", *(f"{counts[column]:>10,}" for column in COLUMNS))
        whole += counts
    for part, of in (
        ("seen", "planted"),
        ("wrong sign", "effects"),
        ("found", "effects"),
        ("clear and found", "clear"),
        ("blamed", "harmless"),
    ):
        print(f"{part}: {whole[part]:,} of {whole[of]:,} {of} ({whole[part] / whole[of]:.2%})")


if __name__ == "__main__":
    main()
