"""Work that a caller leaves for the collector's thread, which does it in the order it was left.

That spares the caller, and takes less CPU in all: between two requests a client runs so much code
that ours would start from cold caches each time.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from parsewatch.collector.sources.watcher import Watcher

MOST_BYTES = 8_000_000
"""Beyond this, a caller does the oldest work itself."""
_BYTES_A_JOB = 2_000


class _Job(Struct):
    work: Callable[..., object]
    args: tuple[Any, ...]
    time: float = 0.0
    size: int = 0


class Backlog:
    """Jobs must hold nothing that the host may change, or that it expects to see collected."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._recorder = watcher, watcher.recorder
        self._lock = watcher.recorder.lock
        self.now = 0.0
        """When the job that is being done was left."""
        self.reset()

    def reset(self) -> None:
        self._jobs: deque[_Job] = deque()
        self._gathering: dict[object, _Job] = {}
        self._size, self._most = 0, MOST_BYTES

    def later(self, work: Callable[..., object], *args: Any, size: int = 0) -> None:
        """`size` is that of the bytes among the arguments."""
        with self._lock:
            self._jobs.append(job := _Job(work, args))
            self._gathering.clear()
            self._add_to(job, size + _BYTES_A_JOB)

    def gather(self, work: Callable[[list[bytes]], object], chunk: bytes) -> None:
        """Chunks go to `work` together, unless something else has happened between them."""
        with self._lock:
            if (job := self._gathering.get(work)) is None:
                job = self._gathering[work] = _Job(work, ([],))
                self._jobs.append(job)
            job.args[0].append(chunk)
            self._add_to(job, len(chunk))

    def catch_up(self) -> None:
        """Callers leave more jobs meanwhile, so it goes on while each round is shorter."""
        last_round = math.inf
        while 0 < (this_round := len(self._jobs)) < last_round:
            for _ in range(this_round):
                with self._lock:  # a caller waits for one job at most
                    if self._jobs:
                        self._do_oldest()
                self._recorder.pace()
            last_round = this_round

    def stop_waiting(self) -> None:
        """From now on callers do their own work, as no thread may be left to do it."""
        self._most = 0
        self.catch_up()

    def _add_to(self, job: _Job, size: int) -> None:
        job.size += size
        self._size += size
        try:
            job.time = self._watcher.clock()
        except Exception as error:  # the program may have given its own
            self._watcher.fail(error)
        while self._jobs and (self._size > self._most or self._recorder.may_end_unseen()):
            self._do_oldest()

    def _do_oldest(self) -> None:
        job = self._jobs.popleft()
        self._gathering.clear()
        self._size -= job.size
        self.now = job.time
        try:
            job.work(*job.args)
        except Exception as error:
            self._watcher.fail(error)
