"""Accuracy and speed of diagnosis: `python -m benchmarks.diagnosis REPLIES [--show N]`."""

import argparse
import json
import random
import statistics
import time
from collections import Counter
from pathlib import Path

from benchmarks import replies
from parsewatch.diagnosis import diagnose, examine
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
    start = time.thread_time()
    results = [examine(reply["output"], reply["text"]) for reply in real]
    print(f"examine, with no verdict: {len(real) / (time.thread_time() - start):,.0f} a second")
    agreed = sum(result.ok == reply["parses"] for result, reply in zip(results, real, strict=True))
    print(f"Verdicts that agree with PydanticOutputParser: {agreed:,} of {len(real):,}")
    for title, ok in (("Rejected", False), ("Silent", True)):
        firsts = [each.findings[0] for each in results if each.ok == ok and each.findings]
        print(f"{title}: {len(firsts):,}")
        for (category, shape), count in Counter(
            (f.category, f.shape) for f in firsts
        ).most_common():
            print(f"  {count:5} {category} {shape}")


def time_failures(failures):
    times = [seconds(diagnose, each["output"], each["text"], each["error"]) for each in failures]
    print(f"Median on real failures: {statistics.median(times) * 1e6:.0f} µs")
    sound, rounds = '{"name": "数据结构", "credit": 3}', range(100_000)
    total = seconds(lambda: [examine(sound, "{}", None, "stop", ok=True) for _ in rounds])
    print(f"A short, sound output: {total / len(rounds) * 1e6:.1f} µs")
    for name, make in GROWING.items():
        small, large = (seconds(examine, make(size), ROWS) for size in (99_000, 990_000))
        print(f"Ten times the {name}: {large / small:.1f} times as long, {large:.2f} s")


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
    parser.add_argument("replies", help="the folder of real replies")
    parser.add_argument("--show", type=int, help="print this many random diagnoses instead")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    real = replies.load(options.replies)
    texts = {reply["schema"]: reply["json_schema"] for reply in real}
    texts = {key: schema_text(schema) for key, schema in texts.items()}
    real = [reply | {"text": texts[reply["schema"]]} for reply in real]
    failures = [reply for reply in real if not reply["parses"]]
    if options.show:
        show(failures, options.show, options.seed)
        return
    score_cases()
    score_replies(real)
    time_failures(failures)


if __name__ == "__main__":
    main()
