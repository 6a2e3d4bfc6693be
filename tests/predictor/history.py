"""A simulated history, stored as the collector would store it."""

import json
import random

from parsewatch.collector.preparing import Preparer
from parsewatch.collector.record_format import read_record
from parsewatch.collector.sampling import Sampler
from parsewatch.privacy.hashing import HashKey
from parsewatch.warehouse.ingest import Ingest
from tests.support import COURSE_SCHEMA, MONDAY

PLAIN = "Describe the course on data structures."
LATEX = r"Describe the course on $\sqrt{x}$ and $\sum x$."
GOOD = '{"name": "Data structures and their uses", "credit": 3}'
BAD_ESCAPE = r'{"name": "Roots such as \sqrt{x} and their uses", "credit": 3}'
BAD_UNIT = '{"credit": "3学分", "name": "数据结构与算法"}'


def record(output, *, prompt=PLAIN, model="small", chain="course_info", schema=None, **attempt):
    return {
        "chain": chain,
        "schema": schema or json.loads(COURSE_SCHEMA),
        "input": prompt,
        "attempts": [{"model": model, "output": output, **attempt}],
    }


def usual(count, **names):
    """A quarter of the prompts hold LaTeX, and 60% of those fail. So do 5% of the others."""
    chance = random.Random(count)
    for _ in range(count):
        if chance.random() < 0.25:
            yield record(BAD_ESCAPE if chance.random() < 0.6 else GOOD, prompt=LATEX, **names)
        else:
            yield record(BAD_UNIT if chance.random() < 0.05 else GOOD, **names)


def store(warehouse, records, *, start=MONDAY, **options):
    preparer = Preparer(HashKey("test"), Sampler(), **options)
    calls = []
    for number, given in enumerate(records):
        seen = read_record(given)
        seen.id, seen.time = f"{start}-{number}", start + number
        calls.append(preparer.prepare(seen))
    Ingest(warehouse).write(calls)
    return calls


def risk(predictor, output=None, **changes):
    asked = {"chain": "course_info", "model": "small", "prompt": PLAIN, "output": output}
    return predictor.predict(**asked | changes)
