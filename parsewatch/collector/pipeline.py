"""The queue and the two threads that all handlers of one warehouse share.

callback → queue → (preparing thread) → spool → (delivering thread) → warehouse
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from parsewatch import forks, threads
from parsewatch.collector.delivery import Delivery
from parsewatch.collector.losses import Losses
from parsewatch.collector.pacing import STINT_SECONDS, Pacing
from parsewatch.collector.preloading import preload_for_greenlets
from parsewatch.collector.sampling import Sampler
from parsewatch.collector.spool import Spool
from parsewatch.collector.stopping import ending
from parsewatch.records import Call

TICK_SECONDS = 0.3
MOST_QUEUED = 2_000
_TIMES_AS_MANY_FOR_A_LOOP = 4
_BYTES_A_PLACE = 16_000
_CALLS_A_BATCH = 500
_CHARACTERS_A_BATCH = 500_000  # encoding one holds the GIL
_LINGER_SECONDS = 5.0

Prepare = Callable[[Any], Call]


class _Batch:
    """What one thread has taken from the queue."""

    def __init__(self) -> None:
        self.thread = threads.get_ident()
        self.entries: list[tuple[Prepare, Any]] = []


class Pipeline:
    def __init__(self, url: str, spool: Spool) -> None:
        self.sampler = Sampler()
        self._url = url
        self._spool = spool
        self._users: WeakSet[object] = WeakSet()
        # Not WeakMethods, whose callback may print an error as Python exits.
        self._tenders: WeakKeyDictionary[object, Callable[[Any, bool], None]] = WeakKeyDictionary()
        self._owes_delivery = True  # of what earlier processes left, if of nothing else
        self._renew()
        preload_for_greenlets(url)

    def _renew(self) -> None:
        """All that a forked child must not share with its parent."""
        self.losses = Losses()
        self._delivery = Delivery(self._url, self._spool, self.sampler, self.losses)
        self.tallies = self._delivery.tallies
        self._queue: deque[tuple[Prepare, Any]] = deque()
        self._places_taken = 0
        self._being_prepared: set[_Batch] = set()
        self._wake = threads.Condition()
        self._pacing = Pacing(self._is_behind)
        self._one_at_a_time = threads.RLock()
        self._starting = threads.RLock()
        self._running: set[str] = set()
        self._closing_thread: int | None = None
        self._wanted_at = time.monotonic()
        self._losses_at_last_flush = 0
        self._has_finished = False

    def join(self, user: object) -> None:
        """The threads run while any user lives, and a little longer."""
        with self._starting:
            self._users.add(user)
            self._start()

    def tend(self, close_calls: Callable[[bool], None]) -> None:
        method: Any = close_calls
        self._tenders[method.__self__] = method.__func__

    def submit(self, prepare: Prepare, observed: Any, size: int) -> None:
        self._queue.append((prepare, observed))
        before = self._places_taken
        self._places_taken += 1 + size // _BYTES_A_PLACE
        if self._places_taken >= _CALLS_A_BATCH > before:
            with self._wake:
                self._wake.notify_all()
        if self._has_finished or ending.may_end_unseen():
            self._prepare_all()
        elif self._places_taken > MOST_QUEUED:
            self._hold_back()

    def pace(self) -> None:
        """Between two steps of closing calls, our own thread rests if it holds up no source."""
        is_ours = threads.get_ident() == self._closing_thread
        if is_ours and not ending.calls_lock._is_owned():  # type: ignore[attr-defined]
            self._pacing.rest_after_a_stint()

    def _hold_back(self) -> None:
        """A caller that outruns the preparing thread does some of its work. A loop only waits.

        That work is done under the sources' lock, so it would stop a loop from any thread.
        """
        if threads.get_ident() == self._closing_thread:  # ours, which prepares them next
            return
        has_room = self._places_taken <= _TIMES_AS_MANY_FOR_A_LOOP * MOST_QUEUED
        if not (self._pacing.slow_event_loops() and has_room):
            self._prepare(after_a_stint=None)

    def _is_behind(self) -> bool:
        return self._places_taken > MOST_QUEUED and "preparing" in self._running

    def flush(self, timeout: float) -> bool:
        return threads.run_aside(partial(self._flush, time.monotonic() + timeout))

    def _flush(self, deadline: float) -> bool:
        self._start()
        if threads.get_ident() == threading.main_thread().ident:
            is_taken = self._prepare_all(deadline=deadline)
        else:  # the main one may be running a loop
            is_taken = self._prepare_with_rests(deadline - time.monotonic(), deadline)
        is_spooled = is_taken and self._wait_for_others(deadline)
        delivered = is_spooled and self._delivery.wait(deadline - time.monotonic())
        lost = self.losses.total > self._losses_at_last_flush
        self._losses_at_last_flush = self.losses.total
        return delivered and not lost

    def _start(self) -> None:
        with self._starting:
            self._wanted_at = time.monotonic()
            for name, work in (("preparing", self._keep_preparing), ("delivering", self._deliver)):
                if name not in self._running and threads.start(work):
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
            with self._wake:
                self._wake.wait_for(self._has_a_batch, TICK_SECONDS)
            self._pacing.begin_a_stint()
            self._closing_thread = threads.get_ident()
            self._close_calls(everything=False)
            self._closing_thread = None
            self._prepare_with_rests(TICK_SECONDS)

    def _has_a_batch(self) -> bool:
        return self._places_taken >= _CALLS_A_BATCH and bool(self._queue)

    def _close_calls(self, *, everything: bool) -> None:
        for held in self._tenders.keyrefs():
            try:
                if (tender := held()) is not None:
                    self._tenders[tender](tender, everything)
            except Exception as error:
                self.losses.add("it could not be closed", 1, error)

    def _wait_for_others(self, deadline: float) -> bool:
        """Until what other threads have taken from the queue is in the spool."""
        taken = set(self._being_prepared)
        while not taken.isdisjoint(self._being_prepared.copy()):
            if time.monotonic() > deadline:
                return False
            threads.sleep(0.001)
        return True

    def _prepare_with_rests(self, turn_timeout: float, deadline: float = math.inf) -> bool:
        """Two threads that did so at once would work in each other's rests."""
        if not (self._queue and self._one_at_a_time.acquire(timeout=max(turn_timeout, 0))):
            return not self._queue
        try:
            return self._prepare_all(self._pacing.rest, deadline)
        finally:
            self._one_at_a_time.release()

    def _prepare_all(
        self, after_a_stint: Callable[[], None] = lambda: None, deadline: float = math.inf
    ) -> bool:
        """Spool what is queued now. False if some is left when a stint ends past the deadline."""
        left = len(self._queue)
        while left > 0 and self._queue:
            left -= self._prepare(after_a_stint, deadline)
            if time.monotonic() > deadline:
                break
        return left <= 0 or not self._queue

    def _prepare(self, after_a_stint: Callable[[], None] | None, deadline: float = math.inf) -> int:
        """Spool one batch, and give its size. Without `after_a_stint`, one stint is all."""
        calls, batch = [], _Batch()
        try:
            self._being_prepared.add(batch)
            with forks.no_fork():  # the first call imports the diagnosis
                calls = self._take(batch, after_a_stint, deadline)
            if calls:
                self._owes_delivery = True
                self._delivery.put(calls)
        except Exception as error:
            self.losses.add("it could not be saved", len(calls), error)
        except BaseException:  # a signal's handler has raised it on the host's thread
            self._give_back(batch)
            raise
        finally:
            self._being_prepared.discard(batch)
        return max(len(calls), 1)

    def _take(
        self, batch: _Batch, after_a_stint: Callable[[], None] | None, deadline: float
    ) -> list[Call]:
        entries, characters, began = batch.entries, 0, time.monotonic()
        while len(entries) < _CALLS_A_BATCH and characters < _CHARACTERS_A_BATCH:
            try:
                entries.append(self._queue.popleft())
            except IndexError:
                break
            # An estimate: it assumes that the queued calls are of one size.
            self._places_taken -= self._places_taken // (len(self._queue) + 1)
            prepare, observed = entries[-1]
            try:
                # A prepared call has its id, so it counts once even if it is saved twice.
                entries[-1] = (_as_it_is, call := prepare(observed))
            except Exception as error:
                entries.pop()
                self.losses.add("it could not be prepared", 1, error)
            else:
                for attempt in call.attempts:
                    characters += len(attempt.output or "")
            if time.monotonic() - began > STINT_SECONDS:
                if after_a_stint is None or time.monotonic() > deadline:
                    break
                after_a_stint()
                began = time.monotonic()
        return [call for _, call in entries]

    def _give_back(self, batch: _Batch) -> None:
        self._queue.extend(batch.entries)
        self._being_prepared.discard(batch)

    def _save_all(self, may_close_calls: bool) -> None:
        for batch in self._being_prepared.copy():
            if batch.thread == threads.get_ident():  # a signal's handler is ending the process
                self._give_back(batch)
        if may_close_calls:
            self._close_calls(everything=True)
        self._has_finished = True  # no thread may be left to save a later call
        self._prepare_all()
        self._wait_for_others(time.monotonic() + _LINGER_SECONDS)

    def _deliver_all(self) -> None:
        if (self._owes_delivery or self.losses or self.tallies) and "delivering" in self._running:
            with suppress(OSError):
                self._delivery.finish()
            self._owes_delivery = False


def _as_it_is(call: Call) -> Call:
    return call


_pipelines: dict[tuple[str, Path], Pipeline] = {}


def pipeline_for(url: str) -> Pipeline:
    ending.take_last_word()
    spool = Spool(url)
    key = (url, spool.folder)
    return _pipelines.get(key) or _pipelines.setdefault(key, Pipeline(url, spool))


def _finish_all(may_close_calls: bool) -> None:
    pipelines = list(_pipelines.values())
    for pipeline in pipelines:
        pipeline._save_all(may_close_calls)
    for pipeline in pipelines:
        pipeline._deliver_all()


def _restart_in_child() -> None:
    for pipeline in list(_pipelines.values()):
        pipeline._owes_delivery = False
        pipeline._renew()
        if pipeline._users:
            pipeline._start()


ending.last_work.append(_finish_all)
forks.in_child.append(_restart_in_child)
