"""One collector's process: it runs blocks of calls when asked, and reports their cost."""

import asyncio
import importlib
import importlib.metadata
import json
import socket
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from langchain_core.exceptions import OutputParserException

from benchmarks.overhead.peers import PEERS
from benchmarks.overhead.workloads import FAIL_EVERY, STACKS, build, make_input


def refuse_remote_hosts() -> None:
    lookup = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        if host not in (None, "127.0.0.1", "::1", "localhost"):
            print(f"refused lookup of {host!r}", file=sys.stderr)
            raise socket.gaierror(f"only loopback is allowed, not {host!r}")
        return lookup(host, *args, **kwargs)

    socket.getaddrinfo = loopback_only


def paced(inputs: list[dict[str, str]], rate: float) -> Iterator[dict[str, str]]:
    for item in inputs:
        yield item
        time.sleep(1 / rate)


def run_worker(name: str, sink: str, workload: str) -> None:
    """Answer one JSON line on stdout for each JSON request on stdin."""
    replies, sys.stdout = sys.stdout, sys.stderr
    refuse_remote_hosts()
    spec, chain = PEERS[name], build(workload)

    def reply(**values: Any) -> None:
        print(json.dumps(values), file=replies, flush=True)

    chain.invoke(make_input(workload, 1))  # so LangChain's lazy imports are not billed to the peer
    start = time.perf_counter()
    for module in spec.modules:
        importlib.import_module(module)
    collector = spec.setup(sink)
    start_ms = (time.perf_counter() - start) * 1e3

    if workload in STACKS:
        chain.connect()
    config = {"callbacks": collector.callbacks}
    versions = {p: importlib.metadata.version(p) for p in ("langchain-core", *spec.packages)}
    reply(start_ms=start_ms, versions=versions)

    def run_sync(inputs: Iterable[dict[str, str]]) -> int:
        failures = 0
        for item in inputs:
            try:
                if workload == "stream":
                    list(chain.stream(item, config))
                else:
                    chain.invoke(item, config)
            except OutputParserException:
                failures += 1
        return failures

    async def run_async(inputs: Iterable[dict[str, str]]) -> int:
        failures = 0
        for item in inputs:
            try:
                if workload == "stream":
                    [chunk async for chunk in chain.astream(item, config)]
                else:
                    await chain.ainvoke(item, config)
            except OutputParserException:
                failures += 1
        return failures

    sent = 0
    with closing(asyncio.new_event_loop()) as loop:
        for line in sys.stdin:
            mode, count, rate = json.loads(line)
            inputs = [make_input(workload, i) for i in range(sent, sent + count)]
            inputs = paced(inputs, rate) if rate else inputs
            sent += count
            cpu = time.process_time()
            if mode == "sync":
                failures = run_sync(inputs)
            else:
                failures = loop.run_until_complete(run_async(inputs))
            collector.flush()
            cpu = time.process_time() - cpu
            if workload in ("invoke", "long") and failures * FAIL_EVERY != count:
                raise RuntimeError(f"{failures} parse failures in {count} invocations")
            stored = (
                collector.delivered() if collector.delivered and "chat" not in workload else None
            )
            reply(cpu=cpu / count * 1e6, sent=sent, stored=stored)


if __name__ == "__main__":
    run_worker(*sys.argv[1:])
