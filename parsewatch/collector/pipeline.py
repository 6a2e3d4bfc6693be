"""The queue and the two threads that all handlers of one warehouse share.

callback → queue → (preparing thread) → spool → (delivering thread) → warehouse
"""

import atexit
import multiprocessing
import multiprocessing.util
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakMethod, WeakSet

from parsewatch import forks
from parsewatch.collector.delivery import Delivery
from parsewatch.collector.losses import Losses
from parsewatch.collector.sampling import Sampler
from parsewatch.collector.spool import Spool
from parsewatch.records import Call

TICK_SECONDS = 0.3
MOST_QUEUED = 2_000
_CHARACTERS_A_PLACE = 16_000
_CALLS_A_BATCH = 500
_CALLS_A_CALLER_TAKES = 20
_LINGER_SECONDS = 5.0

Prepare = Callable[[Any], Call]


class Pipeline:
    def __init__(self, url: str, spool: Spool) -> None:
        self.sampler = Sampler()
        self._url = url
        self._spool = spool
        self._users: WeakSet[object] = WeakSet()
        self._tenders: set[WeakMethod[Callable[[bool], None]]] = set()
        self._renew()

    def _renew(self) -> None:
        """All that a forked child must not share with its parent."""
        self.losses = Losses()
        self._delivery = Delivery(self._url, self._spool, self.sampler, self.losses)
        self.tallies = self._delivery.tallies
        self._queue: deque[tuple[Prepare, Any]] = deque()
        self._places_taken = 0
        self._being_prepared: set[object] = set()
        self._wake = threading.Event()
        self._starting = threading.RLock()
        self._running: set[str] = set()
        self._wanted_at = time.monotonic()
        self._losses_at_last_flush = 0

    def join(self, user: object) -> None:
        """The threads run while any user lives, and a little longer."""
        with self._starting:
            self._users.add(user)
            self._start()

    def tend(self, close_calls: Callable[[bool], None]) -> None:
        self._tenders.add(WeakMethod(close_calls, self._tenders.discard))

    def submit(self, prepare: Prepare, observed: Any, characters: int) -> None:
        self._queue.append((prepare, observed))
        self._places_taken += 1 + characters // _CHARACTERS_A_PLACE
        # A pool ends its workers with SIGTERM, so theirs cannot wait in the queue.
        if self._places_taken > MOST_QUEUED or multiprocessing.current_process().daemon:
            self._prepare(_CALLS_A_CALLER_TAKES)
        elif self._places_taken >= _CALLS_A_BATCH and not self._wake.is_set():
            self._wake.set()

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        self._start()
        delivered = self._drain(deadline) and self._delivery.wait(deadline - time.monotonic())
        lost = self.losses.total > self._losses_at_last_flush
        self._losses_at_last_flush = self.losses.total
        return delivered and not lost

    def _start(self) -> None:
        with self._starting:
            self._wanted_at = time.monotonic()
            for name, work in (("preparing", self._keep_preparing), ("delivering", self._deliver)):
                if name not in self._running:
                    with suppress(RuntimeError):  # no thread can start while Python shuts down
                        threading.Thread(
                            target=work, name=f"parsewatch-{name}", daemon=True
                        ).start()
                        self._running.add(name)

    def _wanted(self, name: str) -> bool:
        with self._starting:
            if self._users or self._queue or self._being_prepared or not self._delivery.idle:
                self._wanted_at = time.monotonic()
            elif time.monotonic() - self._wanted_at > _LINGER_SECONDS:
                self._running.discard(name)
                return False
            return True

    def _deliver(self) -> None:
        self._delivery.run(lambda: self._wanted("delivering"))

    def _keep_preparing(self) -> None:
        while self._wanted("preparing"):
            self._wake.wait(TICK_SECONDS)
            self._wake.clear()
            self._close_calls(everything=False)
            self._prepare_all()

    def _close_calls(self, *, everything: bool) -> None:
        for tender in list(self._tenders):
            try:
                if close_calls := tender():
                    close_calls(everything)
            except Exception as error:
                self.losses.add("it could not be closed", 1, error)

    def _drain(self, deadline: float) -> bool:
        """Put all that is queued into the spool, and wait for what other threads took."""
        self._prepare_all()
        taken = set(self._being_prepared)
        while not taken.isdisjoint(self._being_prepared.copy()):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.001)
        return True

    def _prepare_all(self) -> None:
        for _ in range(0, len(self._queue), _CALLS_A_BATCH):
            self._prepare(_CALLS_A_BATCH)

    def _prepare(self, most: int) -> None:
        calls, claim = [], object()
        self._being_prepared.add(claim)
        try:
            with forks.no_fork():  # the first call imports the diagnosis
                calls = self._take(most)
            if calls:
                self._delivery.put(calls)
        except Exception as error:
            self.losses.add("it could not be saved", len(calls), error)
        finally:
            self._being_prepared.discard(claim)

    def _take(self, most: int) -> list[Call]:
        calls: list[Call] = []
        for _ in range(most):
            try:
                prepare, observed = self._queue.popleft()
            except IndexError:
                break
            # An estimate: it assumes that the queued calls are of one size.
            self._places_taken -= self._places_taken // (len(self._queue) + 1)
            try:
                calls.append(prepare(observed))
            except Exception as error:
                self.losses.add("it could not be prepared", 1, error)
        return calls

    def _finish(self) -> None:
        self._close_calls(everything=True)
        self._drain(time.monotonic() + _LINGER_SECONDS)
        if "delivering" in self._running:
            with suppress(OSError):
                self._delivery.finish()


_pipelines: dict[tuple[str, Path], Pipeline] = {}


def pipeline_for(url: str) -> Pipeline:
    spool = Spool(url)
    key = (url, spool.folder)
    return _pipelines.get(key) or _pipelines.setdefault(key, Pipeline(url, spool))


def _finish_all() -> None:
    for pipeline in list(_pipelines.values()):
        pipeline._finish()


def _restart_in_child() -> None:
    for pipeline in list(_pipelines.values()):
        pipeline._renew()
        if pipeline._users:
            pipeline._start()


def _finish_with_worker(_: object = None) -> None:
    # A multiprocessing child ends by os._exit, which skips atexit.
    multiprocessing.util.Finalize(None, _finish_all, exitpriority=0)


atexit.register(_finish_all)
forks.in_child.append(_restart_in_child)
multiprocessing.util.register_after_fork(Pipeline, _finish_with_worker)
if multiprocessing.parent_process() is not None:
    _finish_with_worker()
