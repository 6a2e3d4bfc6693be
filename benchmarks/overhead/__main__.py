"""What a collector adds to a call: `python -m benchmarks.overhead`.

Each collector runs in several processes, since the same code is a few percent faster in one than
in another. They take turns on short blocks in shuffled order, and each figure is the median of
per-round differences from no collector, so the machine's noise largely cancels.
CPU covers a block and its flush, background threads included. `delivered` is the share of
calls that reached the store or sink, so that dropping data cannot pass for speed.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, closing
from http.server import ThreadingHTTPServer
from itertools import product
from operator import sub
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.overhead.peers import BASELINE, LANGCHAINS_PEERS, PEERS, offline_env
from benchmarks.overhead.sink import SinkHandler, decode
from benchmarks.overhead.workloads import FAIL_EVERY, STACKS, WORKLOADS

MODES = ("sync", "async")
WARMUP = 30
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
        self.start_ms, self.versions = self.read().values()
        self.cpu: dict[str, list[float]] = {mode: [] for mode in MODES}

    def read(self) -> dict[str, Any]:
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"peer {self.name!r} stopped; see its error above")
        self.last = json.loads(line)
        return self.last

    def ask(self, request: Any) -> dict[str, Any]:
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.read()

    def delivered(self) -> float | None:
        """None for a collector that is meant to deliver nothing."""
        stored, bodies = self.last["stored"], self.sink.bodies
        if stored is None and (bodies or PEERS[self.name].packages):
            stored = len({m for item in bodies for m in MARKER.findall(decode(*item))})
        return None if stored is None else stored / self.last["sent"]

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


def measure(workers: list[Worker], given: argparse.Namespace) -> None:
    order = random.Random(0)
    for mode, worker in product(MODES, workers):
        worker.ask([mode, WARMUP, None])
    for _, mode in product(range(given.rounds), given.modes):
        for worker in order.sample(workers, len(workers)):
            worker.cpu[mode].append(worker.ask([mode, given.block, given.rate])["cpu"])


def report(workload: str, peers: dict[str, list[Worker]], modes: list[str]) -> None:
    def blocks(name: str, mode: str) -> list[float]:
        return [cpu for worker in peers[name] for cpu in worker.cpu[mode]]

    bare = " / ".join(f"{median(blocks(BASELINE, mode)):.0f}" for mode in modes)
    print(f"{workload}: {bare} µs of CPU without a collector ({' / '.join(modes)})")
    for name, workers in [*peers.items()][1:]:
        added = (median(map(sub, blocks(name, mode), blocks(BASELINE, mode))) for mode in modes)
        shares = [share for worker in workers if (share := worker.delivered()) is not None]
        print(
            f"  {name:14}+{' / '.join(f'{each:.0f}' for each in added)} µs;"
            f" start {median(worker.start_ms for worker in workers):.0f} ms;"
            f" delivered {min(shares, default=None)}; {workers[0].versions}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--peers", nargs="+", choices=PEERS, default=LANGCHAINS_PEERS)
    add("--workloads", nargs="+", choices=WORKLOADS + STACKS, default=WORKLOADS)
    add("--tracers-python", default=sys.executable, help="an interpreter that has the tracers")
    add("--rounds", type=int, default=9)
    add("--block", type=int, default=200, help=f"calls a block, a multiple of {FAIL_EVERY}")
    add("--processes", type=int, default=3, help="for each collector")
    add("--modes", nargs="+", choices=MODES, default=MODES)
    add("--rate", type=float, help="calls a second; by default, one follows another at once")
    given = parser.parse_args()
    for workload in given.workloads:
        with ExitStack() as stack:
            peers: dict[str, list[Worker]] = {name: [] for name in [BASELINE, *given.peers]}
            for name, _ in product(peers, range(given.processes)):
                python = given.tracers_python if PEERS[name].packages else sys.executable
                peers[name].append(stack.enter_context(closing(Worker(name, python, workload))))
            measure([worker for workers in peers.values() for worker in workers], given)
            report(workload, peers, given.modes)


if __name__ == "__main__":
    main()
