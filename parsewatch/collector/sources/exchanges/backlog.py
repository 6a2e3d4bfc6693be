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
_BYTES_A_JOB = 1_000
_BYTES_A_STEP = 20_000


class _Job(Struct):
    work: Callable[..., object]
    args: tuple[Any, ...]
    time: float
    size: int


class Backlog:
    """Jobs must hold nothing that the host may change, or that it expects to see collected."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._recorder = watcher, watcher.recorder
        self._clock, self._lock = watcher.clock, watcher.recorder.lock
        self.now = 0.0
        """When the job that is being done was left."""
        self.reset()

    def reset(self) -> None:
        self._jobs: deque[_Job] = deque()
        self._gathering: dict[object, _Job] = {}
        self._size = 0
        self._most: float = MOST_BYTES

    def later(self, work: Callable[..., object], *args: Any, size: int = 0) -> None:
        """`size` is that of what the arguments hold. While there is room, it waits for no lock."""
        size += _BYTES_A_JOB
        self._gathering.clear()
        self._jobs.append(_Job(work, args, self._time(), size))
        self._size += size
        if self._size > self._most:
            self._make_room()

    def gather(self, work: Callable[[list[bytes]], object], chunk: bytes) -> None:
        """Chunks go to `work` together, unless something else has happened between them."""
        time, size = self._time(), len(chunk)
        with self._lock:  # or the job might be done just before it gets the chunk
            if (job := self._gathering.get(work)) is None:
                job = self._gathering[work] = _Job(work, ([],), time, 0)
                self._jobs.append(job)
            job.args[0].append(chunk)
            job.time = time
            job.size += size
            self._size += size
        if self._size > self._most:
            self._make_room()

    def catch_up(self) -> None:
        """Callers leave more jobs meanwhile, so it goes on while each round is shorter."""
        last_round = math.inf
        while 0 < (left := len(self._jobs)) < last_round:
            last_round = left
            while left > 0 and self._jobs:
                left -= self._step()
                self._recorder.pace()

    def stop_waiting(self) -> None:
        """From now on callers do their own work, as no thread may be left to do it."""
        self._most = -math.inf
        self.catch_up()

    def _time(self) -> float:
        try:
            return self._clock()
        except Exception as error:  # the program may have given its own
            self._watcher.fail(error)
            return 0.0

    def _make_room(self) -> None:
        while self._jobs and self._size > self._most:
            self._step()

    def _step(self) -> int:
        """Do a few small jobs or a large one, and give their number."""
        count = size = 0
        with self._lock:
            while self._jobs and size < _BYTES_A_STEP:
                job = self._jobs.popleft()
                self._gathering.clear()
                self._size -= job.size
                count, size, self.now = count + 1, size + job.size, job.time
                try:
                    job.work(*job.args)
                except Exception as error:
                    self._watcher.fail(error)
        return count
