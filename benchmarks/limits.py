"""Tries each stated limit under a cap on memory and time: `python -m benchmarks.limits`."""

import io
import json
import multiprocessing
import os
import resource
import tempfile
import time
from pathlib import Path

import parsewatch
from benchmarks.commands import peak_megabytes
from parsewatch.privacy.masking import Masker
from parsewatch.transfer.importing import LONGEST_LINE, Importer
from parsewatch.warehouse import Warehouse
from tests.collector.programs import CourseInfo, extract
from tests.support import record

MOST_BYTES, MOST_SECONDS = 1 << 30, 60
AWKWARD = (
    "key=",
    "a",
    "1",
    "1 ",
    "a@",
    "a.",
    "eyJ",
    "://a:",
    "password:",
    "\\",
    "学@",
    "sk-",
    '"',
    "{",
    "[1,",
)


def imported(lines, added):
    content = "".join(json.dumps(line) + "\n" for line in lines).encode()
    result = Importer(Warehouse(), lambda *_: None).run(io.BytesIO(content))
    assert result.added == added, result


def masking_a_million_awkward_characters():
    for piece in AWKWARD:
        Masker(piece * 20)(piece * (1_000_000 // len(piece)), 1_000_000)


def diagnosing_and_repairing_a_million_awkward_characters():
    for piece in AWKWARD:
        text = '{"name": ' + piece * (990_000 // len(piece))
        assert parsewatch.diagnose(text, CourseInfo)
        parsewatch.repair(text, CourseInfo)


def a_10_mb_output_and_one_10_000_deep():
    imported([record(json.dumps({"name": "ab " * 3_400_000})), record("[" * 10_000)], added=2)


def a_line_just_under_the_limit():
    imported([record("x" * (LONGEST_LINE - 1_000))], added=1)


def a_line_past_the_limit():
    imported([record("x" * 2 * LONGEST_LINE), record()], added=1)


def records_of_1_000_and_1_001_attempts():
    imported([record(attempts=[{"output": "no"}] * n) for n in (1_000, 1_001)], added=1)


def an_output_with_50_000_faults():
    schema = {"type": "object", "additionalProperties": False}
    imported([record(json.dumps({f"k{n}": n for n in range(50_000)}), schema=schema)], added=1)


def new_names_in_each_of_50_000_calls():
    def flood(n):
        schema = {"title": f"S{n}", "type": "object", "additionalProperties": False}
        attempts = [{"output": f'{{"key{n}": 1}}', "model": f"m{n}"}]
        return record(
            attempts=attempts, schema=schema, chain=f"c{n}", prompt_version=n, app=f"a{n}"
        )

    imported(map(flood, range(50_000)), added=50_000)
    assert len(Warehouse().totals("calls", by=["slice"])) < 1_000


def a_burst_of_200_000_records():
    handler = parsewatch.ParseWatch()
    for _ in range(200_000):
        handler.record(record())
    assert handler.flush(MOST_SECONDS)
    assert Warehouse().totals("calls")[0]["calls"] == 200_000


def an_outage_of_20_000_calls():
    Path(os.environ["PARSEWATCH_HOME"], "warehouse.db").mkdir()
    assert extract(20_000, parsewatch.ParseWatch()) == 18_000


TRIALS = (
    masking_a_million_awkward_characters,
    diagnosing_and_repairing_a_million_awkward_characters,
    a_10_mb_output_and_one_10_000_deep,
    a_line_just_under_the_limit,
    a_line_past_the_limit,
    records_of_1_000_and_1_001_attempts,
    an_output_with_50_000_faults,
    new_names_in_each_of_50_000_calls,
    a_burst_of_200_000_records,
    an_outage_of_20_000_calls,
)


def capped(trial):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    began = time.perf_counter()
    trial()
    megabytes = peak_megabytes(Path("/proc/self/status").read_text())
    print(f"{trial.__name__}: {time.perf_counter() - began:.1f} s, {megabytes:.0f} MB")


def main():
    for trial in TRIALS:
        with tempfile.TemporaryDirectory() as os.environ["PARSEWATCH_HOME"]:
            process = multiprocessing.Process(target=capped, args=(trial,))
            process.start()
            process.join()
            if process.exitcode:
                print(f"{trial.__name__}: FAILED ({process.exitcode})")


if __name__ == "__main__":
    main()
