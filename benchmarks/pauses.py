"""The longest pause in a host's event loop: `python -m benchmarks.pauses`.

A LangChain app gets 30 KB outputs from a fake model that answers at once, so a backlog forms. A
task notes the longest time between two of its turns, from the first call until all is stored in a
new SQLite file. Each case runs in a new process, with and without the collector. The garbage
collector stops a loop too, for longer the more a process has imported, so its time is shown apart.

With `--source record` the app only hands over records, faster than they can be prepared. One
task can then be slowed without a long pause, and several cannot. With `--source openai` it asks
that client, whose replies come from memory.
"""

import argparse
import asyncio
import gc
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, product, takewhile

from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.prompts import ChatPromptTemplate
from pydantic import ValidationError

import parsewatch
from benchmarks.overhead.workloads import Invoice

CHARACTERS = 30_000
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
WORDING = {
    "english": "Hex bolt M8 x 40, zinc plated, lot {}. Call the depot on the day of delivery.",
    "chinese": "镀锌六角螺栓，批次{}。请在交货当天致电仓库，核对数量、单价以及发票上的付款条件。",
}


def outputs(language, kind):
    """A failing output lacks a field, has a number in words, or is prose."""
    words = WORDING[language]
    count = CHARACTERS // (len(words) + 48)
    lines = [{"item": words.format(n), "quantity": n, "price": 0.12} for n in range(count)]
    good = {"vendor": "Acme", "total": 1.5, "currency": "EUR", "tags": [], "lines": lines}
    answers = [good | {"note": ""}]
    if kind == "failing":
        answers = [good, good | {"note": "", "total": "1.249,50"}]
    texts = [json.dumps(answer, ensure_ascii=False) for answer in answers]
    prose = " ".join(map(words.format, range(2 * count)))[:CHARACTERS]
    return texts + [prose] * (kind == "failing")


class Stopwatch:
    """Times the gaps between a task's turns, less the garbage collections within them."""

    def __init__(self, clock):
        self._clock = clock
        self._pauses, self._collections = [], []
        self._full_collections = 0
        gc.callbacks.append(self._note_collection)

    def __str__(self):
        pauses = sorted(self._pauses)
        longest, rare = pauses[-1] * 1e3, pauses[len(pauses) * 99 // 100] * 1e3
        collection = max((end - start for start, end in self._collections), default=0) * 1e3
        return (
            f"longest {longest:.0f} ms, 99th percentile {rare:.0f} ms;"
            f" {self._full_collections} full collections, up to {collection:.0f} ms"
        )

    def _note_collection(self, phase, details):
        if phase == "start":
            self._collections.append([self._clock(), math.inf])
            self._full_collections += details["generation"] == 2
        else:
            self._collections[-1][1] = self._clock()

    def _collecting(self, since, until):
        """The loop may get its turn before a collection's end is noted."""
        recent = takewhile(lambda span: span[1] > since, reversed(self._collections))
        return sum(max(min(end, until) - max(start, since), 0) for start, end in recent)

    async def run(self):
        while True:
            began = self._clock()
            await asyncio.sleep(0.0001)
            ended = self._clock()
            self._pauses.append(ended - began - self._collecting(began, ended))


def openai_asker(texts):
    import httpx2
    from openai import AsyncOpenAI

    head = {"id": "1", "model": "small", "object": "chat.completion", "created": 1}
    messages = [{"role": "assistant", "content": text} for text in texts]
    choices = [{"index": 0, "message": each, "finish_reason": "stop"} for each in messages]
    bodies = cycle([head | {"choices": [choice]} for choice in choices])
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, json=next(bodies)))
    http = httpx2.AsyncClient(transport=transport)
    chat = AsyncOpenAI(api_key="bench", base_url="http://127.0.0.1", http_client=http).chat

    async def ask(text):
        with suppress(ValidationError):
            asked = [{"role": "user", "content": text}]
            await chat.completions.parse(model="small", messages=asked, response_format=Invoice)

    return ask


async def host(given):
    language, kind, is_watched = given.case
    texts, document = outputs(language, kind), WORDING[language] * 10
    prompt = ChatPromptTemplate.from_messages([("human", "{document}")])
    parser = PydanticOutputParser(pydantic_object=Invoice)
    chain = prompt | FakeListChatModel(responses=texts) | parser
    numbers, replies, watcher = iter(range(given.calls)), cycle(texts), None
    ask_openai = given.source == "openai" and openai_asker(texts)

    async def call(number):
        if given.source == "langchain":
            with suppress(OutputParserException):
                await chain.ainvoke({"document": f"{number} {document}"})
        elif ask_openai:
            await ask_openai(f"{number} {document}")
        elif watcher:
            attempts = [{"output": f"{next(replies)} "}]
            record = {"chain": "invoice", "schema": Invoice, "input": f"{number} {document}"}
            watcher.record(record | {"attempts": attempts})
        await asyncio.sleep(0)

    async def keep_calling():
        for number in numbers:
            await call(number)

    await call(-1)  # the library's lazy imports
    watcher = parsewatch.watch() if is_watched else None
    stopwatch = Stopwatch(CLOCKS[given.clock])
    timing = asyncio.create_task(stopwatch.run())
    await asyncio.sleep(0.01)
    await asyncio.gather(*(keep_calling() for _ in range(given.tasks)))
    if watcher:
        await asyncio.to_thread(watcher.flush, 600)
    timing.cancel()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{stopwatch}; {megabytes} MB" + (f", {stored():,} stored" if watcher else ""))


def stored():
    from parsewatch.warehouse import Warehouse

    return sum(row["calls"] for row in Warehouse().totals("calls", measures=["calls"]))


def in_new_process(*case):
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--case", json.dumps(case)]
        settings = {"PARSEWATCH_HOME": home, "PARSEWATCH_DB": "", "LANGSMITH_TRACING": "false"}
        return subprocess.check_output(command, env=os.environ | settings, text=True).rstrip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--calls", type=int, default=3_000)
    add("--tasks", type=int, default=4, help="how many calls are open at once")
    add("--source", choices=["langchain", "openai", "record"], default="langchain")
    add("--languages", nargs="+", choices=WORDING, default=[*WORDING])
    add("--kinds", nargs="+", choices=["failing", "clean"], default=["failing", "clean"])
    add("--clock", choices=CLOCKS, default="wall", help="cpu is a rough guide on a busy machine")
    add("--case", type=json.loads, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.case:
        asyncio.run(host(given))
        return
    for language, kind in product(given.languages, given.kinds):
        print(f"{language}, {kind}, {given.calls:,} calls")
        for name, is_watched in (("without", False), ("with", True)):
            print(f"  {name:8}{in_new_process(language, kind, is_watched)}", flush=True)


if __name__ == "__main__":
    main()
