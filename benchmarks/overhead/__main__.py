"""What a collector adds to a call: `python -m benchmarks.overhead`.

Each collector runs in its own process. They take turns on short blocks in shuffled order, and each
figure is the median of per-round differences from no collector, so the machine's noise largely
cancels. CPU covers a block and its flush, background threads included. `delivered` is the share of
calls that reached the store or sink, so that dropping data cannot pass for speed.
"""

import argparse
import json
import os
import platform
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

from benchmarks.overhead.peers import BASELINE, LANGCHAINS_PEERS, PEERS, offline_env
from benchmarks.overhead.sink import SinkHandler, decode
from benchmarks.overhead.workloads import FAIL_EVERY, STACKS, WORKLOADS

MODES = ("sync", "async")
WARMUP = 30
STARTS = 3
MARKER = re.compile(rb"REQ-(\d{7})")


class Worker:
    """One peer's process, with its own sink and scratch directory."""

    def __init__(self, name: str, python: str, workload: str) -> None:
        self.name = name
        self.sink = ThreadingHTTPServer(("127.0.0.1", 0), SinkHandler)
        self.sink.bodies = []
        threading.Thread(target=self.sink.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{self.sink.server_port}"
        self.scratch = tempfile.TemporaryDirectory()
        self.process = subprocess.Popen(
            [Path(python).absolute(), "-m", "benchmarks.overhead.worker", name, url, workload],
            cwd=self.scratch.name,
            env=offline_env(url),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.last: dict[str, Any] = {}

    def read(self) -> dict[str, Any]:
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"peer {self.name!r} stopped; see its error above")
        self.last = json.loads(line)
        return self.last

    def ask(self, request: Any) -> dict[str, Any]:
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.read()

    def delivery(self) -> dict[str, Any]:
        sent, stored, bodies = self.last["sent"], self.last["stored"], self.sink.bodies
        if stored is None and (bodies or PEERS[self.name].packages):
            stored = len({m for item in bodies for m in MARKER.findall(decode(*item))})
        return {
            "delivered": None if stored is None else round(stored / sent, 4),
            "wire_bytes_per_invoke": round(sum(len(body) for _, body in bodies) / sent),
        }

    def close(self) -> None:
        self.process.stdin.close()
        try:
            self.process.wait(timeout=15)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.sink.shutdown()
        self.sink.server_close()
        self.scratch.cleanup()


def summarise(blocks: list[dict], baseline: list[dict]) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    for clock in ("wall", "cpu"):
        pairs = [(a[clock], b[clock]) for a, b in zip(blocks, baseline, strict=True)]
        ratios = [a / b for a, b in pairs]
        low, _, high = statistics.quantiles(ratios, n=4, method="inclusive")
        summary[clock] = {
            "us": round(statistics.median(a for a, _ in pairs)),
            "added_us": round(statistics.median(a - b for a, b in pairs)),
            "ratio": round(statistics.median(ratios), 2),
            "ratio_iqr": [round(low, 2), round(high, 2)],
        }
    return summary


def benchmark(pythons: dict[str, str], rounds: int, block: int, workload: str) -> dict[str, Any]:
    results: dict[str, dict[str, Any]] = {name: {} for name in pythons}
    start_ms: dict[str, list[float]] = {name: [] for name in pythons}
    blocks = {(name, mode): [] for name in pythons for mode in MODES}
    workers: list[Worker] = []
    try:
        for _ in range(STARTS - 1):
            for name, python in pythons.items():
                with closing(Worker(name, python, workload)) as probe:
                    start_ms[name].append(probe.read()["start_ms"])
        for name, python in pythons.items():
            workers.append(worker := Worker(name, python, workload))
            start_ms[name].append(worker.read()["start_ms"])
            results[name].update(worker.ask("start"))
            for mode in MODES:
                worker.ask([mode, WARMUP])
        order = random.Random(0)
        for _ in range(rounds):
            for mode in MODES:
                for worker in order.sample(workers, len(workers)):
                    blocks[worker.name, mode].append(worker.ask([mode, block]))
        for worker in workers:
            result = results[worker.name]
            result["start_ms"] = round(statistics.median(start_ms[worker.name]))
            result.update(worker.delivery())
            for mode in MODES:
                result[mode] = summarise(blocks[worker.name, mode], blocks[BASELINE, mode])
    finally:
        for worker in workers:
            worker.close()
    return {
        "python": platform.python_version(),
        "cpus": os.cpu_count(),
        "rounds": rounds,
        "block": block,
        "peers": results,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--peers", nargs="+", choices=PEERS, default=LANGCHAINS_PEERS)
    add("--workloads", nargs="+", choices=WORKLOADS + STACKS, default=WORKLOADS)
    add("--tracers-python", default=sys.executable, help="an interpreter that has the tracers")
    add("--rounds", type=int, default=9)
    add("--block", type=int, default=200, help=f"calls a block, a multiple of {FAIL_EVERY}")
    given = parser.parse_args()
    pythons = {
        name: given.tracers_python if PEERS[name].packages else sys.executable
        for name in [BASELINE, *given.peers]
    }
    for workload in given.workloads:
        results = benchmark(pythons, given.rounds, given.block, workload)["peers"]
        bare = " / ".join(str(results[BASELINE][mode]["cpu"]["us"]) for mode in MODES)
        print(f"{workload}: {bare} µs of CPU without a collector (sync / async)")
        for name in given.peers:
            result = results[name]
            added = " / ".join(str(result[mode]["cpu"]["added_us"]) for mode in MODES)
            print(
                f"  {name:14}+{added} µs; start {result['start_ms']} ms;"
                f" delivered {result['delivered']}; {result['versions']}"
            )


if __name__ == "__main__":
    main()
