"""The rate and memory of `parsewatch import`: `python -m benchmarks.importing REPLIES`.

Imports the real replies, then ten times as many. The lines have neither ids nor verdicts, which
is the slowest kind. Times include starting the command. The memory is the command's, without the
process that prepares its calls.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks import databases, replies
from benchmarks.commands import timed
from parsewatch.warehouse import Warehouse


def main(folder):
    records = [replies.as_record(reply) | {"id": None} for reply in replies.load(folder)]
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as scratch, databases.both() as warehouses:
            path, calls = Path(scratch) / "calls.jsonl", copies * len(records)
            with path.open("w", encoding="utf-8") as file:
                for copy in range(copies):
                    for record in records:
                        print(json.dumps(record | {"app": f"copy {copy}"}), file=file)
            for name, db in warehouses.items():
                seconds, megabytes = timed("import", path, "--db", db)
                assert Warehouse(db).totals("calls")[0]["calls"] == calls
                print(
                    f"{name}, {calls:,} calls: {calls / seconds:,.0f} a second, {megabytes:.0f} MB"
                )


if __name__ == "__main__":
    main(sys.argv[1])
