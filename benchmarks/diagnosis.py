"""Accuracy and speed of diagnosis: `python -m benchmarks.diagnosis [REPLIES] [--show N]`."""

import argparse
import json
import random
import statistics
import time
from collections import Counter
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from benchmarks import replies, wide_schemas
from parsewatch.diagnosis import diagnose, examine, repair
from parsewatch.diagnosis.schema.text import schema_text

CASES = Path(__file__).parent.parent / "tests" / "diagnosis" / "cases.jsonl"
GROWING = {
    "tuples": lambda n: '{"rows": [' + '("a", 1), ' * (n // 10) + "]}",
    "LaTeX": lambda n: '{"text": "' + r"\alpha \n " * (n // 10) + '"}',
    "quotes": lambda n: '{"text": "' + 'a "b" c d ' * (n // 10) + '"}',
    "braces in prose": lambda n: "So {'a': 1} " * (n // 12),
    "channels": lambda n: "<|channel|>analysis<|end|>" * (n // 26),
    "wrong items": lambda n: json.dumps({"rows": ["3 kg"] * (n // 8)}),
}
ROWS = {"properties": {"rows": {"type": "array", "items": {"type": "integer"}}}}


def seconds(function, *arguments, **options):
    start = time.thread_time()
    function(*arguments, **options)
    return time.thread_time() - start


def least_seconds(calls, rounds=3):
    """For each call, which is a function and its arguments. They take turns, to share any noise."""
    timed = ([seconds(*call) for call in calls] for _ in range(rounds))
    return [*map(min, *timed)]


def score_cases():
    cases = [json.loads(line) for line in CASES.read_text(encoding="utf-8").splitlines()]
    arguments = ("output", "schema", "error", "finish_reason", "parser", "tool_name")
    right = 0
    for case in cases:
        findings = diagnose(*(case[name] for name in arguments))
        first = (findings[0].category, findings[0].field) if findings else ("ok", None)
        right += first == (case["category"], case["field"])
    print(f"Labelled cases with category and field right: {right} of {len(cases)}")


def score_replies(real):
    results = [examine(reply["output"], reply["text"]) for reply in real]
    agreed = sum(result.ok == reply["parses"] for result, reply in zip(results, real, strict=True))
    print(f"Verdicts that agree with PydanticOutputParser: {agreed:,} of {len(real):,}")
    for title, ok in (("Rejected", False), ("Silent", True)):
        firsts = [each.findings[0] for each in results if each.ok == ok and each.findings]
        print(f"{title}: {len(firsts):,}")
        for (category, shape), count in Counter(
            (f.category, f.shape) for f in firsts
        ).most_common():
            print(f"  {count:5} {category} {shape}")


def time_replies(real):
    failures = [
        (each["output"], each["text"], each["error"]) for each in real if not each["parses"]
    ]
    accepted = partial(examine, ok=True)
    for title, calls in {
        "diagnose, on real failures": [(diagnose, *each) for each in failures],
        "examine, which also tries a repair": [(examine, *each) for each in failures],
        "examine, on accepted replies": [
            (accepted, each["output"], each["text"]) for each in real if each["parses"]
        ],
        "examine, on all with no verdict": [(examine, r["output"], r["text"]) for r in real],
    }.items():
        times = [each * 1e6 for each in least_seconds(calls)]
        print(
            f"{title}: median {statistics.median(times):.1f} µs, mean {statistics.mean(times):.1f}"
        )


def time_lengths():
    sound, rounds = '{"name": "数据结构", "credit": 3}', range(100_000)
    total = seconds(lambda: [examine(sound, "{}", None, "stop", ok=True) for _ in rounds])
    print(f"A short, sound output: {total / len(rounds) * 1e6:.1f} µs")
    for name, make in GROWING.items():
        small, large = (seconds(examine, make(size), ROWS) for size in (99_000, 990_000))
        print(f"Ten times the {name}: {large / small:.1f} times as long, {large:.2f} s")


def _error_of(output, schema):
    try:
        if isinstance(schema, type):
            schema.model_validate_json(output)
    except ValidationError as error:
        return error
    return None


def time_widths():
    """Ten times the fields, for each kind of schema and of fault."""
    pairs = [*zip(wide_schemas.cases(20), wide_schemas.cases(200), strict=True)]
    for function in (diagnose, repair):
        results = []
        for pair in pairs:
            calls = [
                (function, output, schema, *[_error_of(output, schema)] * (function is diagnose))
                for _, output, schema in pair
            ]
            narrow, wide = least_seconds(calls, 5)
            results.append((wide / narrow, wide, pair[0][0]))
        ratios, times, _ = zip(*results, strict=True)
        print(
            f"{function.__name__}, 200 fields against 20, in {len(results)} cases: median"
            f" {statistics.median(ratios):.1f} times as long; at most {max(times) * 1e3:.0f} ms"
        )
        for ratio, wide, name in sorted(results, reverse=True)[:3]:
            print(f"  {ratio:.1f} times, {wide * 1e3:.1f} ms: {name}")


def show(failures, count, seed):
    for number, reply in enumerate(random.Random(seed).sample(failures, count)):
        output = reply["output"]
        first = diagnose(output, reply["text"], reply["error"])[0]
        start, end = first.start or 0, first.end or 0
        evidence = (
            f"{output[max(start - 30, 0) : start]}⟦{output[start:end][:50]}⟧{output[end:][:15]}"
        )
        print(number, first.category, first.shape, first.field or "", repr(evidence), end=" ")
        print(repr(output[:15]), repr(output[-25:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", nargs="?", help="the folder of real replies")
    parser.add_argument("--show", type=int, help="print this many random diagnoses instead")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not options.show:
        score_cases()
        time_lengths()
        time_widths()
    if not options.replies:
        return
    real = replies.load(options.replies)
    texts = {reply["schema"]: reply["json_schema"] for reply in real}
    texts = {key: schema_text(schema) for key, schema in texts.items()}
    real = [reply | {"text": texts[reply["schema"]]} for reply in real]
    failures = [reply for reply in real if not reply["parses"]]
    if options.show:
        show(failures, options.show, options.seed)
        return
    score_replies(real)
    time_replies(real)


if __name__ == "__main__":
    main()
