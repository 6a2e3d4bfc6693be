"""Where a source notes what it sees on the caller's thread, to be read and joined later."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar
from weakref import WeakSet, ref

from parsewatch import forks
from parsewatch.collector.sources.exchanges.askers import current_asker
from parsewatch.collector.sources.exchanges.backlog import Backlog
from parsewatch.collector.sources.exchanges.exchange import Exchange
from parsewatch.collector.sources.exchanges.joining import Joiner
from parsewatch.collector.sources.watcher import Watcher

LONGEST_HOLD_SECONDS = 3_600.0

P = ParamSpec("P")
T = TypeVar("T")


class Exchanges:
    """On the caller's thread a source only copies, within `safely`. It leaves the rest for `later`.

    The `joiner`, and whatever it has been given, are for that later work alone.
    """

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self._backlog = backlog = Backlog(watcher)
        self.later, self.gather = backlog.later, backlog.gather
        self.joiner = Joiner(watcher.recorder, lambda: backlog.now)
        watcher.before_flush.append(self._close_finished)
        watcher.recorder.tend(self._tend)
        _everyones.add(self)

    def safely(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
        """A fault in `work` is counted, and kept from the host."""
        try:
            return work(*args, **kwargs)
        except Exception as error:
            self.watcher.fail(error)
            return None

    def begin(self, caller: str | None = None, asker: object = None) -> Exchange:
        """`asker` is the run that retries, where that is not the current thread or task."""
        if self.watcher.recorder.may_end_unseen():
            self._backlog.stop_waiting()
        exchange = Exchange(self.watcher.clock(), ref(asker or current_asker()), caller)
        hash(exchange.asker)  # which a weak reference can work out only while its object lives
        self.later(self.joiner.begin, exchange)
        return exchange

    def stop(self) -> None:
        """From now on no call waits, unless a retry is under way."""
        self._backlog.stop_waiting()
        self.joiner.is_patient = False
        self._close_finished()

    def _close_finished(self) -> None:
        self._backlog.catch_up()
        self.safely(self._sweep, 0.0, LONGEST_HOLD_SECONDS)

    def _tend(self, is_exiting: bool) -> None:
        if is_exiting:
            self._backlog.stop_waiting()
            self._sweep(0.0, 0.0)
        else:
            self._backlog.catch_up()
            self._sweep(self.watcher.idle_seconds, LONGEST_HOLD_SECONDS)

    def _sweep(self, idle_seconds: float, held_seconds: float) -> None:
        with self.watcher.recorder.lock:
            abandoned = self.joiner.without_askers()
        self._backlog.catch_up()  # an asker may have retried just before it went
        with self.watcher.recorder.lock:
            self.joiner.sweep(idle_seconds, held_seconds, abandoned)

    def _forget(self) -> None:
        self._backlog.reset()
        self.joiner.reset()


_everyones: WeakSet[Exchanges] = WeakSet()


def _forget_parents_calls() -> None:
    for exchanges in _everyones:
        exchanges._forget()


forks.in_child.insert(0, _forget_parents_calls)  # before the threads that close calls start again
