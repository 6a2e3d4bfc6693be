"""Prepares an import's calls in a second process, while the first reads and writes.

There is only one, since what is stored of a call depends on the calls before it. It is a new
interpreter, so it needs no fork and does not run the program's main module again.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.preparing import Preparer
from parsewatch.collector.record_format import RecordError
from parsewatch.collector.sampling import Group, Sampler
from parsewatch.privacy.hashing import HashKey, hash_key
from parsewatch.records import Call

TOO_DEEP = "it is nested too deeply"
OBJECTS_A_COLLECTION = 50_000
"""With so many calls or spans held, the garbage collector's usual 700 wastes time."""

_READY = b"parsewatch is ready\n"
_BROKEN = (OSError, EOFError, pickle.UnpicklingError, RecursionError)


class BatchPreparer:
    """Takes one batch at a time. Where there is no second process, `collect` does the work."""

    def __init__(self, key: HashKey, clean_calls: Mapping[Group, int], store_text: bool) -> None:
        self._settings = (key.id, clean_calls, store_text)
        sampler = Sampler()
        sampler.resume(clean_calls)
        self._preparer = Preparer(key, sampler, store_text=store_text)
        self._process: Any = None
        self._calls: Sequence[Call | ObservedCall] = ()

    def start_process(self) -> None:
        """Call it before the first batch."""
        if _cores() < 2 or not sys.executable or getattr(sys, "frozen", False):
            return
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # this process then meets the same error, and tells
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            )
            # Whatever an interpreter prints as it starts is no answer.
            if not any(line.endswith(_READY) for line in self._process.stdout):
                self.close()
        self._send(self._settings)

    def submit(self, calls: Sequence[Call | ObservedCall]) -> None:
        self._calls = calls
        self._send(calls)

    def collect(self) -> list[Call | str]:
        """For each call of the batch, what may be stored of it or why nothing may."""
        if self._process:
            try:
                return list(pickle.load(self._process.stdout))
            except _BROKEN:
                self.close()
        return [*map(self._prepared, self._calls)]

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()

    def _prepared(self, call: Call | ObservedCall) -> Call | str:
        try:
            return self._preparer.prepare(call)
        except RecordError as error:
            return str(error)
        except RecursionError:
            return TOO_DEEP

    def _send(self, message: object) -> None:
        if self._process:
            try:
                _write(self._process.stdin, message)
            except _BROKEN:
                self.close()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _write(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve(batches: IO[bytes], results: IO[bytes]) -> None:
    """Until the first process closes the pipe, or dies."""
    results.write(_READY)
    results.flush()
    gc.set_threshold(OBJECTS_A_COLLECTION)
    key, (key_id, clean_calls, store_text) = hash_key(), pickle.load(batches)
    if key.id != key_id:
        return  # without a writable home, each process makes up a key
    preparer = BatchPreparer(key, clean_calls, store_text)
    with suppress(EOFError):
        while True:
            preparer.submit(pickle.load(batches))
            _write(results, preparer.collect())


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # so that nothing else gets into the pipe
        _serve(sys.stdin.buffer, answers)
