"""The predictor on real replies, through import, analyze, load and predict.

python -m benchmarks.prediction FOLDER [--split question|model] [--all-tasks] [--sorted]

The truth is the data's own `parses`. The baseline is the past rate of the chain and model.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks import replies as source
from parsewatch import Predictor
from parsewatch.analysis.predictor.fitting import score
from parsewatch.warehouse import Warehouse, predictors

FOLDS = 4
GUARD_STEP = 50
STAGES = {
    "prompt": lambda reply: {},
    "first 200": lambda reply: {"output": reply["output"][:200], "complete": False},
    "whole output": lambda reply: {"output": reply["output"]},
}


def trained_on(replies, folder):
    file, db = folder / "calls.jsonl", str(folder / "warehouse.db")
    file.write_text("".join(f"{json.dumps(source.as_record(reply))}\n" for reply in replies))
    for command in (["import", str(file)], ["analyze"]):
        subprocess.run(
            [sys.executable, "-m", "parsewatch", *command, "--db", db],
            env=os.environ | {"PARSEWATCH_HOME": str(folder)},
            check=True,
            stdout=subprocess.DEVNULL,
        )
    return Predictor.load(db=db), len(predictors.model(Warehouse(db), 1, 2**30))


def past_rates(replies):
    """The rate of a reply's chain and model, with one reply's worth of its chain's rate."""
    outcomes = defaultdict(list)
    for reply in replies:
        for group in ((), reply["task"], (reply["task"], reply["model"])):
            outcomes[group].append(not reply["parses"])
    counts = {group: (sum(failed), len(failed)) for group, failed in outcomes.items()}

    def rate(reply):
        estimate = 0.0
        for group in ((), reply["task"], (reply["task"], reply["model"])):
            failures, total = counts.get(group, (0, 0))
            estimate = (failures + estimate) / (total + 1)
        return estimate

    return rate


def stopped_at(predictor, call, output):
    """How many characters had come when a guard stopped the stream, if it did before the end."""
    for length in range(GUARD_STEP, len(output), GUARD_STEP):
        if predictor.predict(**call, output=output[:length], complete=False).high:
            return length
    return None


def measure(predictor, rate, reply, options):
    call = {"chain": reply["task"], "model": reply["model"], "prompt": reply["prompt"]}
    if not options.stored_schema:
        call["schema"] = reply["json_schema"]
    result = {"failed": not reply["parses"], "baseline": rate(reply), "size": len(reply["output"])}
    for stage, given in STAGES.items():
        started = time.thread_time()
        result[stage] = predictor.predict(**call, **given(reply)).probability
        result[f"{stage} ms"] = (time.thread_time() - started) * 1e3
    if options.guard:
        result["stopped"] = stopped_at(predictor, call, reply["output"])
    return result


def report(results):
    failed = np.array([result["failed"] for result in results])
    baseline = score(failed, [result["baseline"] for result in results])
    print(f"{len(results):,} replies, {failed.sum():,} failures")
    print(f"baseline      Brier {baseline.brier:.4f}, PR-AUC {baseline.pr_auc:.3f}")
    for stage in STAGES:
        predicted = np.array([result[stage] for result in results])
        scores, high = score(failed, predicted), failed[predicted > 0.85]
        times = [result[f"{stage} ms"] for result in results]
        print(
            f"{stage:13} Brier {scores.brier:.4f} ({scores.brier / baseline.brier - 1:+.1%}), "
            f"PR-AUC {scores.pr_auc:.3f}, calibration error {scores.calibration_error:.3f}, "
            f"{high.sum():,} of {len(high):,} high ones fail, "
            f"{statistics.mean(times):.2f} ms (99% within {np.quantile(times, 0.99):.2f})"
        )


def report_guard(results):
    bad = [result for result in results if result["failed"]]
    good = [result for result in results if not result["failed"]]
    saved = sum(result["size"] - result["stopped"] for result in bad if result["stopped"])
    print(
        f"A guard that looks every {GUARD_STEP} characters saves "
        f"{saved / sum(result['size'] for result in bad):.1%} of the failed output, "
        f"and stops {statistics.mean(bool(result['stopped']) for result in good):.2%} "
        "of the good replies."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--split", choices=["question", "model"], default="question")
    parser.add_argument("--all-tasks", action="store_true", help=f"with {source.NEARLY_ALL_FAIL}")
    parser.add_argument("--sorted", action="store_true", help="import by chain and model")
    parser.add_argument("--stored-schema", action="store_true", help="predict without schema=")
    parser.add_argument("--guard", action="store_true", help="also replay the streams")
    parser.add_argument("--folds", type=int, default=FOLDS, help=f"how many of the {FOLDS} to run")
    options = parser.parse_args()
    replies = source.load(options.folder)
    replies = replies if options.all_tasks else source.varied(replies)
    random.Random(0).shuffle(replies)
    if options.sorted:
        replies.sort(key=lambda reply: (reply["task"], reply["model"]))
    field = "question_id" if options.split == "question" else "model"
    results = []
    for fold in range(options.folds):
        parts = {False: [], True: []}
        for reply in replies:
            parts[zlib.crc32(reply[field].encode()) % FOLDS == fold].append(reply)
        with tempfile.TemporaryDirectory() as folder:
            predictor, size = trained_on(parts[False], Path(folder))
            rate = past_rates(parts[False])
            results += [measure(predictor, rate, reply, options) for reply in parts[True]]
        print(f"fold {fold + 1}: the stored model has {size:,} bytes", flush=True)
    report(results)
    if options.guard:
        report_guard(results)


if __name__ == "__main__":
    main()
