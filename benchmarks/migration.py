"""The upgrade from format 1 while apps record: `python -m benchmarks.migration [--calls 10000000]`.

Fills each database in format 1 with one day of simulated calls, repeated over 90 days. Then it
migrates, and does the work that `analyze` catches up on, while two collectors record and flush
20 calls ten times a second. A wait is the time that one flush takes. With --old, a checkout of
0.1.0, two collectors of that release record as well, until the new format refuses them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, cast, func, insert, literal, select

from benchmarks import databases
from benchmarks.commands import timed
from benchmarks.simulated import DAY, Traffic
from benchmarks.writer import fill
from parsewatch import migrations
from parsewatch.warehouse import Scope, Warehouse, dialects, tables
from parsewatch.warehouse.backfilling import backfill
from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.recoveries import recount_repaired_retries

DAYS, WRITERS = 90, 2
NAMES = [tables.slices, tables.schemas, tables.signatures, tables.retry_kinds]
DATED = [tables.calls, *tables.RECENT]
# It begins at a line on its standard input, and ends with that input.
WRITER = """
import json, select, sys, time
import parsewatch.collector.writer
from parsewatch import ParseWatch
handler, waits = ParseWatch(db=sys.argv[1], app="live"), []
print(flush=True)
sys.stdin.readline()
while not select.select([sys.stdin], [], [], 0.1)[0]:
    for number in range(20):
        handler.record({"chain": "live", "attempts": [{"output": "{}" if number else "{"}]})
    began = time.time()
    handler.flush(float(sys.argv[2]))
    waits.append((began, time.time()))
print(json.dumps(waits))
"""


class RepairingTraffic(Traffic):
    """Format 1 miscounted retries that were then repaired, so some must be there to recount."""

    def calls(self, *arguments):
        calls = super().calls(*arguments)
        for call in calls:
            last = call.attempts[-1]
            last.repaired = len(call.attempts) > 1 and not last.ok
        return calls


def fill_format_1(db, yesterday):
    engine = dialects.make_engine(Warehouse(db).url, 30, 3_600)
    with engine.begin() as connection, yesterday.reading() as source:
        dialects.begin(connection, 3_600, write=True)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, "0001")
        old = MetaData()
        old.reflect(connection)
        for table in (*NAMES, *DATED):
            target = old.tables[table.name]
            found = source.execute(select(*(table.c[each.name] for each in target.c))).all()
            dialects.insert_all(connection, target, found, "DO NOTHING")
    midnight = int(time.time() // DAY - 1) * MICROSECONDS_A_DAY
    for days in range(DAYS - 1, 0, -1):
        with engine.begin() as connection:
            dialects.begin(connection, 3_600, write=True)
            for table in DATED:
                connection.execute(earlier_copy(old.tables[table.name], midnight, days))
    engine.dispose()


def earlier_copy(table, midnight, days):
    c = table.c
    if "day" in c:
        moved, its = {"day": c.day - days}, [c.day >= midnight // MICROSECONDS_A_DAY]
    else:
        key = literal(bytes([0, DAYS - days])).op("||")(func.substr(c.key, 3))
        moved = {
            "time": c.time - days * MICROSECONDS_A_DAY,
            "hash_bucket": c.hash_bucket - (days << 32),
            "key": cast(key, c.key.type),
        }
        its = [c.key >= b"\1", c.key < b"\xff"]  # the copies' keys start with zero
    columns = select(*(moved.get(column.name, column) for column in c))
    return insert(table).from_select(c.keys(), columns.where(*its))


def start_writer(db, checkout, patience_seconds):
    writer = subprocess.Popen(
        [sys.executable, "-P", "-c", WRITER, db, str(patience_seconds)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": str(checkout)},
    )
    assert writer.stdout.readline(), f"no collector starts in {checkout}"
    return writer


def let_go(writers):
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()


def upgrade(db, stored, old_checkout):
    warehouse, times = Warehouse(db), {}
    old = [start_writer(db, old_checkout, 1) for _ in range(WRITERS if old_checkout else 0)]
    new = [start_writer(db, Path(__file__).parents[1], 600) for _ in range(WRITERS)]
    let_go(old)
    time.sleep(3)
    let_go(new)  # they race with this process to migrate
    for name, step in {
        "migration": lambda: warehouse.totals("calls", Scope(app="live")),
        "recount of retries": lambda: recount_repaired_retries(warehouse),
        "backfill": lambda: backfill(warehouse),
        "nothing": lambda: time.sleep(3),
    }.items():
        began = time.time()
        step()
        times[name] = began, time.time()
    flushes = [json.loads(writer.communicate()[0]) for writer in (*new, *old)]
    for name, (began, ended) in times.items():
        waits = [b - a for each in flushes[:WRITERS] for a, b in each if a < ended and b > began]
        print(f"  {name}: {ended - began:.2f} s; longest wait {max(waits, default=0):.2f} s")
    timed("doctor", "--deliver", "--db", db)  # what the old release had to leave in the spool
    recorded = 20 * sum(map(len, flushes))
    with warehouse.reading() as connection:
        rows = connection.scalar(select(func.count()).select_from(tables.calls))
    counted = warehouse.totals("calls")[0]["calls"]
    print(f"  {recorded:,} calls recorded, {rows - stored:,} stored, {counted - stored:,} counted")
    assert rows == counted == stored + recorded


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--calls", type=int, default=10_000_000)
    options.add_argument("--old", type=Path)
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as folder, databases.both() as warehouses:
        yesterday, end = Warehouse(Path(folder) / "day.db"), time.time() // DAY * DAY
        fill(yesterday, a_day := given.calls // DAYS, end - DAY, end, RepairingTraffic())
        for name, db in warehouses.items():
            began = time.time()
            fill_format_1(db, yesterday)
            print(f"{name}, {a_day * DAYS:,} calls, filled in {time.time() - began:.0f} s")
            upgrade(db, a_day * DAYS, given.old)


if __name__ == "__main__":
    main()
