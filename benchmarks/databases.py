"""New warehouses on both databases, for the length of a benchmark."""

import os
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

from tests.systems import Postgres


@contextmanager
def both():
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        os.environ["PARSEWATCH_HOME"] = folder
        yield {"SQLite": str(Path(folder) / "warehouse.db"), "Postgres": postgres.new_database()}


def given_or_both(db):
    return nullcontext({"given": db}) if db else both()
