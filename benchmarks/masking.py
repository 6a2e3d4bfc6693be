"""Masking in both directions: secrets that it misses, and ordinary text that it changes.

python -m benchmarks.masking [FOLDER ...]

Each folder has a `records.jsonl.gz` of real replies. What is masked in them is printed, to be read.
"""

import json
import sys
import time
from collections import Counter

from benchmarks import masking_cases as cases
from benchmarks.replies import records_in
from parsewatch.privacy.masking import Masker

WHOLE = 10**6


def masked(text):
    return Masker()(text, WHOLE)


def misses(spellings, values):
    """The spellings that leave a part of some value, as they are or inside a JSON string."""
    return [
        spelling
        for spelling in spellings
        if any(
            part in masked(quote(spelling.replace("§", value))).text
            for value in values
            for part in (value[:5], value[-5:])
            for quote in (str, json.dumps)
        )
    ]


def changed(texts):
    return [text for text in texts if masked(text).changed]


def show(what, wrong, texts):
    print(f"{what}: {len(texts) - len(wrong)} of {len(texts)}")
    for text in wrong:
        print(f"    {text!r}")


def outputs_in(folder):
    records = records_in(folder)
    return [each["output"] for record in records for each in record.get("attempts", [record])]


def show_real(folder):
    outputs, began = outputs_in(folder), time.process_time()
    results = [result for result in map(masked, outputs) if result.changed]
    each = (time.process_time() - began) / len(outputs) * 1e6
    print(f"{folder}: {len(results)} of {len(outputs):,} outputs changed, {each:.0f} µs each")
    places = Counter(
        (result.original[max(0, start - 24) : start], result.original[start:end][:60])
        for result in results
        for start, end, _ in result.edits
    )
    for (before, value), times in places.most_common():
        print(f"    {times} x {value!r} after {before!r}")


def main():
    for name, (secrets, numbers, ordinary) in cases.SETS.items():
        show(f"{name}, secrets masked", misses(secrets, cases.SECRETS), secrets)
        show(f"{name}, numbers masked", misses(numbers, cases.NUMBERS), numbers)
        show(f"{name}, ordinary values kept", changed(ordinary), ordinary)
    for folder in sys.argv[1:]:
        show_real(folder)


if __name__ == "__main__":
    main()
