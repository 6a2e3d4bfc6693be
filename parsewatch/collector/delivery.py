"""Carries prepared batches to the warehouse, on the only thread that ever waits for it."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from parsewatch import threads
from parsewatch.collector import spool
from parsewatch.collector.losses import Losses
from parsewatch.collector.sampling import Sampler
from parsewatch.collector.tallies import Tallies
from parsewatch.forks import no_fork
from parsewatch.records import Call, Drop, Tally

if TYPE_CHECKING:
    from parsewatch.collector.writer import Writer

MOST_BYTES_IN_MEMORY = 32 << 20
EXIT_WAIT_SECONDS = 5.0
_CALLS_A_WRITE = 8_000
_BYTES_A_WRITE = 2 << 20  # a driver holds the GIL while it copies them
# What is in the spool is safe, so it can wait for company.
_GATHER_SECONDS = 1.0
_BYTES_WORTH_A_WRITE = 1 << 20
# A younger file is most likely in its own process's hands.
_LEFT_BEHIND_SECONDS = 3.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
# Short, since a fork waits for SQLite. The batch is on disk, and is tried again.
_LOCK_WAIT_SECONDS = 0.5
_TURN_WAIT_SECONDS = 30.0
# After so long without a word, Postgres gets a new connection and a smaller batch.
PATIENCE_SECONDS = 10.0


class _Parcel(NamedTuple):
    calls: list[Call]
    counts: list[Drop | Tally]
    path: Path | None
    size: int = 0


class Delivery:
    """Each batch goes to the spool first. A copy in memory saves reading it back."""

    def __init__(self, url: str, disk: spool.Spool, sampler: Sampler, losses: Losses) -> None:
        self._url = url
        self._spool = disk
        self._sampler = sampler
        self._losses = losses
        self.tallies = Tallies()
        self._writer: Writer | None = None
        self._resumed = False
        self._is_unsettled = False
        self._loading = False
        self._held: deque[_Parcel] = deque()
        self._held_bytes = 0
        self._changed = threads.Condition()
        self._asked = self._answered = self._failed = 0

    @property
    def idle(self) -> bool:
        return not self._held and self._asked == self._answered

    def put(self, calls: list[Call]) -> None:
        drops = self._losses.take()
        counts: list[Drop | Tally] = [*drops, *self.tallies.take()]
        content = spool.encode(calls, counts)
        path = problem = None
        try:
            path = self._spool.write(content)
        except OSError as error:
            problem = error
            self._losses.warn_once(f"cannot write to its spool in {self._spool.folder}", error)
        with self._changed:
            if self._held_bytes < MOST_BYTES_IN_MEMORY:
                self._held.append(_Parcel(calls, counts, path, len(content)))
                self._held_bytes += len(content)
                if self._has_a_load():
                    self._changed.notify_all()
                return
        if path is None:
            self._losses.put_back(drops)
            if calls:
                self._losses.add("no room in the spool or in memory", len(calls), problem)

    def wait(self, timeout: float) -> bool:
        """True once all that was put, or is in the spool, has been written."""
        with self._changed:
            request = self._ask()
            return self._changed.wait_for(lambda: self._answered >= request, timeout)

    def finish(self) -> None:
        """One last try at exit. What it cannot deliver stays in the spool."""
        with self._changed:
            request = self._ask()
            deadline = time.monotonic() + EXIT_WAIT_SECONDS
            while max(self._answered, self._failed) < request and time.monotonic() < deadline:
                if self._loading:  # slow on a busy machine, but no sign of an outage
                    deadline = time.monotonic() + EXIT_WAIT_SECONDS
                self._changed.wait(0.1)
            unsaved = sum(len(parcel.calls) for parcel in self._held if parcel.path is None)
        if unsaved:
            self._losses.add("the process ended with no warehouse and no spool", unsaved)
        counts: list[Drop | Tally] = [*self._losses.take(), *self.tallies.take()]
        if counts:
            self._spool.write(spool.encode([], counts), past_limit=True)

    def deliver_now(self) -> None:
        """On the caller's thread, with no `run`. Raises WarehouseError in an outage."""
        deadline = time.monotonic() + _TURN_WAIT_SECONDS
        while True:
            try:
                return self._deliver(everything=True)
            except Exception as error:
                if not getattr(error, "locked", False) or time.monotonic() > deadline:
                    raise

    def _ask(self) -> int:
        self._asked += 1
        self._changed.notify_all()
        return self._asked

    def run(self, wanted: Callable[[], bool]) -> None:
        pause = 0.0
        while wanted():
            with self._changed:
                request = self._asked
            try:
                self._deliver(everything=request > self._answered)
            except Exception as error:
                pause = self._note_failure(error, request, pause)
            else:
                pause = 0.0
            self._rest(request, pause)
        self.close()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.warehouse.close()

    def _note_failure(self, error: Exception, request: int, pause: float) -> float:
        if getattr(error, "locked", False):  # writers take turns on SQLite
            return _SHORTEST_PAUSE
        self._losses.warn_once("keeps its records until it can reach the warehouse", error)
        self._failed = request
        return min(max(2 * pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def _rest(self, request: int, pause: float) -> None:
        with self._changed:
            if not pause:
                self._answered = request
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._asked > request or (self._has_a_load() and not pause),
                pause or _GATHER_SECONDS,
            )

    def _has_a_load(self) -> bool:
        return self._held_bytes >= _BYTES_WORTH_A_WRITE

    def _deliver(self, *, everything: bool) -> None:
        if self.tallies.is_due or (everything and self.tallies):
            self.put([])
        self._deliver_held()
        files = self._spool.files(0.0 if everything else _LEFT_BEHIND_SECONDS)
        for parcels in self._loads(self._read(files)):
            self._write(parcels)
        if self._losses:  # what was refused or damaged just now
            self._deliver_held()
        if self._writer is not None and self._is_unsettled:
            self._writer.warehouse.settle()
            self._is_unsettled = False

    def _deliver_held(self) -> None:
        if self._losses:
            self.put([])
        with self._changed:
            held = list(self._held)
        for parcels in self._loads(held):
            self._write(parcels)
            with self._changed:
                self._held_bytes -= sum(self._held.popleft().size for _ in parcels)

    def _loads(self, parcels: Iterable[_Parcel]) -> Iterator[list[_Parcel]]:
        """Small parcels together, since a transaction costs as much as a hundred calls."""
        load: list[_Parcel] = []
        calls = size = 0
        for parcel in parcels:
            load.append(parcel)
            calls, size = calls + len(parcel.calls), size + parcel.size
            most = self._writer.calls_a_batch if self._writer else _CALLS_A_WRITE
            if calls >= min(most, _CALLS_A_WRITE) or size >= _BYTES_A_WRITE:
                yield load
                load, calls, size = [], 0, 0
        if load:
            yield load

    def _read(self, files: Iterable[Path]) -> Iterator[_Parcel]:
        for path in files:
            try:
                size = path.stat().st_size
                batch = spool.read(path)
            except FileNotFoundError:
                continue  # another process delivered it
            except OSError as error:
                self._losses.warn_once(f"cannot read a file in {self._spool.folder}", error)
            except ValueError:
                self._spool.put_aside(path)
                self._losses.add("a spool file was damaged")
            else:
                yield _Parcel(batch.calls, [*batch.drops, *batch.tallies], path, size)

    def _write(self, parcels: list[_Parcel]) -> None:
        writer = self._writer or self._load()
        if not self._resumed:
            self._sampler.resume(writer.clean_calls())
            self._resumed = True
        self._is_unsettled = True
        writer.write(
            [*chain.from_iterable(parcel.calls for parcel in parcels)],
            [*chain.from_iterable(parcel.counts for parcel in parcels)],
        )
        for parcel in parcels:
            if parcel.path is not None:
                self._spool.remove(parcel.path)

    def _load(self) -> "Writer":
        self._loading = True
        try:
            with no_fork():
                from parsewatch.collector.writer import Writer
                from parsewatch.warehouse import Warehouse

                warehouse = Warehouse(
                    self._url,
                    lock_wait_seconds=_LOCK_WAIT_SECONDS,
                    patience_seconds=PATIENCE_SECONDS,
                )
        finally:
            self._loading = False
        self._writer = Writer(
            warehouse, lambda _, reason, error: self._losses.add(reason, 1, error)
        )
        return self._writer
