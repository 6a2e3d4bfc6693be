"""What sets the failing calls apart, on simulated histories: `python -m benchmarks.contrasts`.

Counts those in which exactly the planted cause is named, and nothing where none was planted.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

from parsewatch.warehouse import Warehouse
from tests.analysis.planted_contrasts import CAUSES, is_right, named


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--calls", type=int, default=4_000)
    options.add_argument("--random", type=int, default=200, help="histories with no cause")
    options.add_argument("--planted", type=int, default=20, help="histories for each cause")
    given = options.parse_args()
    for cause in CAUSES:
        histories, right, empty = given.random if cause == "nothing" else given.planted, 0, 0
        for seed in range(histories):
            with (
                tempfile.TemporaryDirectory() as folder,
                closing(Warehouse(Path(folder) / "warehouse.db")) as warehouse,
            ):
                found = named(warehouse, cause, seed, given.calls)
            right, empty = right + is_right(cause, found), empty + (not found)
            if found and not is_right(cause, found):
                print(f"  history {seed}: {[each.summary for each in found]}")
        print(f"{cause}: {right} of {histories} right; nothing named in {empty}", flush=True)


if __name__ == "__main__":
    main()
