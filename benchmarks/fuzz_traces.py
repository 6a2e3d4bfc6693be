"""The `traces` target of `benchmarks.fuzz`.

An input is a byte that picks the format, a byte that picks how it is saved, and the content.
"""

import csv
import gzip
import io
import json
import random
import re
from contextlib import suppress
from itertools import count

import atheris

from parsewatch.settings import ParsewatchError
from parsewatch.transfer.traces import receiving
from parsewatch.transfer.traces.importing import TraceImporter
from parsewatch.warehouse import Warehouse
from tests.traces import recordings

FORMATS = ("otlp", "langfuse", "langsmith", "phoenix")
ODD_VALUES = (
    *(None, True, 0, -1, 1.5, 2**63, 10**400, 1e308, float("inf"), float("nan")),
    *(
        "",
        " ",
        "\0",
        "\ud83d",
        "²",
        "学" * 300,
        "9" * 5000,
        "NaN",
        "__REDACTED__",
        '{"',
        "[" * 2000,
    ),
    *([], {}, [[]], [None], [{}], {"": {}}, {"$ref": "#"}, [{"text": "a"}]),
)
_TRACE_ID = re.compile(rb'(?i)(trace_?id"+: ?"+)[0-9a-f]{8}')


def _as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _as_table(rows):
    rows = [row for row in rows if isinstance(row, dict)]
    table = csv.DictWriter(file := io.StringIO(), {key: 0 for row in rows for key in row})
    table.writeheader()
    for row in rows:
        table.writerow({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()})
    return file.getvalue().encode(errors="replace")


SAVINGS = (
    _as_lines,
    lambda rows: json.dumps(rows).encode(),
    lambda rows: gzip.compress(_as_lines(rows)),
    _as_table,
)


def seeds():
    def seed(format_, rows):
        return bytes([FORMATS.index(format_), 0]) + json.dumps(rows).encode()

    for name in recordings.TRUTH:
        content = recordings.content(name)
        if name.startswith("phoenix"):
            rows = [*map(json.loads, content.splitlines())]
            yield from (seed("phoenix", rows[n : n + 8]) for n in range(0, len(rows), 8))
        elif name.startswith("langfuse"):
            yield seed("langfuse", recordings.as_langfuse(name))
        elif name.endswith(".json.gz"):
            yield seed("otlp", [json.loads(content)])
        elif name.startswith("langsmith"):
            yield seed("langsmith", recordings.as_langsmith(name))
        elif ".recovers." in name:
            yield b"\0\0" + content


def reader(db):
    """Whatever the content, a refusal is the only exception, and what was stored is counted."""
    warehouse, runs = Warehouse(str(db)), count(1)

    def read(data):
        if len(data) < 2:
            return
        # With new ids, the calls are not skipped as known.
        content = _TRACE_ID.sub(rb"\g<1>%08x" % next(runs), data[2:])
        for media_type in ("application/json", "application/x-protobuf"):
            with suppress(receiving._Refusal):
                receiving._spans(content.removeprefix(b"[").removesuffix(b"]"), media_type)
        with suppress(ValueError, RecursionError):
            if isinstance(rows := json.loads(content), list):
                content = SAVINGS[data[1] % len(SAVINGS)](rows)
        complaints = []
        with suppress(ParsewatchError):
            importer = TraceImporter(warehouse, complaints.append)
            result = importer.run(io.BytesIO(content), FORMATS[data[0] % len(FORMATS)])
            assert result.summary()
            assert result.already_there >= 0
            assert bool(complaints) == bool(result.bad_spans)

    return read


def mutate(data, max_size, seed):
    """Changes a few values of the JSON, also within its texts. Now and then, changes bytes."""
    chance = random.Random(seed)
    with suppress(ValueError, RecursionError):
        if chance.random() < 0.9:
            rows = json.loads(data[2:])
            for _ in range(chance.randint(1, 6)):
                rows = _changed(rows, chance)
            saving = chance.randrange(len(SAVINGS))
            return (bytes([data[0], saving]) + json.dumps(rows).encode())[:max_size]
    return atheris.Mutate(data, max_size)


def _changed(value, chance):
    holder = [value]
    places = [(holder, 0)]
    for parent, step in places:
        if isinstance(part := parent[step], dict | list):
            places += [(part, n) for n in (part if isinstance(part, dict) else range(len(part)))]
    # Long texts hold the messages, whose own values are most of what is read.
    weights = [1 + (len(p[s]) // 50 if isinstance(p[s], str) else 0) for p, s in places]
    (parent, step), (other, its_step) = chance.choices(places, weights, k=2)
    part, roll = parent[step], chance.random()
    if isinstance(part, str) and part.startswith(("{", "[")) and roll < 0.9:
        with suppress(ValueError):
            parent[step] = json.dumps(_changed(json.loads(part), chance))
    elif roll < 0.1 and parent is not holder:
        del parent[step]
    elif roll < 0.2 and isinstance(part, str):
        parent[step] = part[: chance.randint(0, len(part))]
    else:
        new = chance.choice([[part], other[its_step], *chance.sample(ODD_VALUES, 4)])
        parent[step] = json.loads(json.dumps(new))
    return holder[0]
