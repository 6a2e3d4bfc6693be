"""The calls that may yet get a retry, or a later judgement."""

import sys
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any, ParamSpec, TypeVar
from weakref import WeakSet, ref

from parsewatch import forks
from parsewatch.collector.sources.callers import calling_line
from parsewatch.collector.sources.exchanges.exchange import Exchange, observed_call
from parsewatch.collector.sources.exchanges.loops import is_retry, is_same_question
from parsewatch.collector.sources.watcher import Watcher
from parsewatch.libraries.output_forms import looks_structured

MOST_OPEN_CALLS = 1_000
LONGEST_HOLD_SECONDS = 3_600.0

P = ParamSpec("P")
T = TypeVar("T")


class OpenCalls:
    """A source runs all its own code through `safely`, these methods included."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self._is_stopped = False
        self.reset()
        watcher.before_flush.append(self.close_finished)
        watcher.recorder.tend(self.tend)
        _everyones.add(self)

    def reset(self) -> None:
        self._open: dict[Exchange, None] = {}
        """The last exchange of each call, oldest first."""
        self._latest: dict[Any, Exchange] = {}
        self._threads_tools: dict[str | None, dict[str, Any]] = {}
        """The tools of conversations that a server keeps, by the ids of their latest responses."""

    def safely(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
        """A fault in `work` is counted, and kept from the host."""
        try:
            with self.watcher.recorder.lock:
                return work(*args, **kwargs)
        except Exception as error:
            self.watcher.fail(error)
            return None

    def begin(self, asker: object = None) -> Exchange:
        """`asker` is the run that retries, where that is not the current thread or task."""
        exchange = Exchange(self.watcher.clock(), ref(asker or _current_asker()), calling_line())
        if previous := self._latest.pop(exchange.asker, None):
            exchange.previous, previous.is_held = previous, True
        return exchange

    def tools_of_thread(self, previous_id: str | None) -> dict[str, Any]:
        return self._threads_tools.get(previous_id, {})

    def stop_clock(self, exchange: Exchange) -> None:
        if exchange.latency_ms is None:
            exchange.latency_ms = (self.watcher.clock() - exchange.time) * 1000

    def end(self, exchange: Exchange) -> None:
        """An unjudged response is held to what was asked. With no response, it is void."""
        if exchange.has_ended:
            return
        exchange.has_ended = True
        self.stop_clock(exchange)
        exchange.judgement = exchange.judgement or exchange.demanded()
        if exchange.request.is_in_thread and exchange.response:
            self._threads_tools[exchange.response.message_id] = exchange.request.tools
            if len(self._threads_tools) > MOST_OPEN_CALLS:
                del self._threads_tools[next(iter(self._threads_tools))]
        previous, exchange.previous = exchange.previous, None
        if previous not in self._open:
            previous = None
        if exchange.judgement is None:
            self._count(exchange)
            if previous:
                self._wait(previous)
            return
        if previous:
            is_joined = is_same_question(previous, exchange) and (
                not previous.accepts(previous.judgement)
                if exchange.mechanism and previous.judgement
                else is_retry(previous, exchange)
            )
            if is_joined:
                exchange.previous, exchange.mechanism = previous, exchange.mechanism or "loop"
                del self._open[previous]
            else:
                self.close(previous)
        self._open[exchange] = None
        self._wait(exchange, exchange.is_held)

    def close(self, exchange: Exchange) -> None:
        if exchange in self._open:
            del self._open[exchange]
            if self._latest.get(exchange.asker) is exchange:
                del self._latest[exchange.asker]
            self.watcher.recorder.submit(observed_call(exchange))

    def release(self, exchange: Exchange) -> None:
        """The library that held it will neither retry it nor judge it again."""
        if exchange in self._open:
            self._wait(exchange)

    def close_finished(self) -> None:
        self.safely(self._sweep, 0.0, LONGEST_HOLD_SECONDS)

    def tend(self, is_exiting: bool) -> None:
        limits = (0.0, 0.0) if is_exiting else (self.watcher.idle_seconds, LONGEST_HOLD_SECONDS)
        with self.watcher.recorder.lock:
            self._sweep(*limits)

    def stop(self) -> None:
        """From now on no call waits, unless a retry is under way."""
        self._is_stopped = True
        self.close_finished()

    def _wait(self, exchange: Exchange, is_held: bool = False) -> None:
        exchange.is_held, exchange.retry_stream, exchange.idle_since = is_held, None, monotonic()
        if not is_held and (self._is_stopped or (exchange.judgement and exchange.judgement.ok)):
            self.close(exchange)
            return
        self._latest[exchange.asker] = exchange
        if len(self._open) > MOST_OPEN_CALLS:
            self.close(next((each for each in self._open if not each.is_held), exchange))

    def _sweep(self, idle_seconds: float, held_seconds: float) -> None:
        now = monotonic()
        for exchange in [*self._open]:
            unheld = idle_seconds if exchange.asker() else 0.0
            wait = held_seconds if exchange.awaits_retry else unheld
            if now - exchange.idle_since >= wait:
                self.close(exchange)

    def _count(self, exchange: Exchange) -> None:
        if text := exchange.output:
            kind: Any = "unjudged" if looks_structured(text) else "chat"
            self.watcher.recorder.tally(kind, exchange.caller or exchange.chain or "")


def _current_asker() -> object:
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    task = asyncio and loop and asyncio.current_task(loop)
    return _served_by(task) if task else threading.current_thread()


def _served_by(task: Any) -> object:
    """Before Python 3.12, `wait_for` makes a task for each turn of its caller's loop."""
    if sys.version_info < (3, 12):
        for on_done, _ in getattr(task, "_callbacks", None) or ():
            if getattr(getattr(on_done, "func", None), "__name__", "") == "_release_waiter":
                for wake_up, _ in on_done.args[0]._callbacks or ():
                    return _served_by(wake_up.__self__)
    return task


_everyones: WeakSet[OpenCalls] = WeakSet()


def _forget_parents_calls() -> None:
    for calls in _everyones:
        calls.reset()


forks.in_child.insert(0, _forget_parents_calls)  # before the threads that close calls start again
