"""Joins exchanges into calls. A call stays open while it may get a retry or a later judgement."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sources.exchanges.exchange import Exchange, observed_call
from parsewatch.collector.sources.exchanges.loops import is_retry, is_same_question
from parsewatch.libraries.output_forms import looks_structured

MOST_OPEN_CALLS = 1_000


class Joiner:
    """A call goes by its last exchange, whose `previous` leads to the others."""

    def __init__(self, recorder: Recorder, clock: Callable[[], float]) -> None:
        self._recorder, self._clock = recorder, clock
        self.is_patient = True
        """Whether a call waits for a retry that has not begun."""
        self.reset()

    def reset(self) -> None:
        self._open: dict[Exchange, None] = {}
        """Oldest first."""
        self._latest: dict[Any, Exchange] = {}
        """The open call that each asker's next request may retry."""
        self._threads_tools: dict[str | None, dict[str, Any]] = {}
        """The tools of conversations that a server keeps, by the ids of their latest responses."""

    def begin(self, exchange: Exchange) -> None:
        """Hold the asker's last call, until this exchange's end shows whether it is a retry."""
        if previous := self._latest.pop(exchange.asker, None):
            exchange.previous, previous.is_held = previous, True

    def stop_clock(self, exchange: Exchange) -> None:
        if exchange.latency_ms is None:
            exchange.latency_ms = (self._clock() - exchange.time) * 1000

    def end(self, exchange: Exchange) -> None:
        """An unjudged response is held to what was asked. With no response, it is void."""
        if exchange.has_ended:
            return
        exchange.has_ended = True
        self.stop_clock(exchange)
        if exchange.request.is_in_thread:
            self._keep_tools(exchange)
        exchange.judgement = exchange.judgement or exchange.demanded()
        held = exchange.previous if exchange.previous in self._open else None
        exchange.previous = None
        if exchange.judgement:
            self._add(exchange, held)
        else:
            self._tally(exchange)
            if held:
                self.release(held)

    def release(self, exchange: Exchange) -> None:
        """Whatever held the call will neither retry it nor judge it again."""
        exchange.is_held = False
        if exchange in self._open:
            self._wait_or_close(exchange)

    def close(self, exchange: Exchange) -> None:
        if exchange in self._open:
            del self._open[exchange]
            if self._latest.get(exchange.asker) is exchange:
                del self._latest[exchange.asker]
            self._recorder.submit(observed_call(exchange))

    def without_askers(self) -> set[Exchange]:
        return {exchange for exchange in self._open if not exchange.asker()}

    def sweep(self, idle_seconds: float, held_seconds: float, abandoned: set[Exchange]) -> None:
        """Close the calls that have waited that long, and those that nobody is left to retry."""
        now = monotonic()
        for exchange in [*self._open]:
            unheld_seconds = 0.0 if exchange in abandoned else idle_seconds
            patience = held_seconds if exchange.awaits_retry else unheld_seconds
            if now - exchange.idle_since >= patience:
                self.close(exchange)

    def tools_of_thread(self, previous_id: str | None) -> dict[str, Any]:
        return self._threads_tools.get(previous_id, {})

    def _add(self, exchange: Exchange, held: Exchange | None) -> None:
        """As the next attempt of the call that it held, or else as a call of its own."""
        if held and _retries(exchange, held):
            exchange.previous, exchange.mechanism = held, exchange.mechanism or "loop"
            del self._open[held]
        elif held:
            self.close(held)
        self._open[exchange] = None
        self._wait_or_close(exchange)

    def _wait_or_close(self, exchange: Exchange) -> None:
        is_accepted = exchange.judgement and exchange.judgement.ok
        if not exchange.is_held and (is_accepted or not self.is_patient):
            self.close(exchange)
            return
        exchange.retry_stream, exchange.idle_since = None, monotonic()
        self._latest[exchange.asker] = exchange
        if len(self._open) > MOST_OPEN_CALLS:
            self.close(next((each for each in self._open if not each.is_held), exchange))

    def _keep_tools(self, exchange: Exchange) -> None:
        if exchange.response:
            self._threads_tools[exchange.response.message_id] = exchange.request.tools
            if len(self._threads_tools) > MOST_OPEN_CALLS:
                del self._threads_tools[next(iter(self._threads_tools))]

    def _tally(self, exchange: Exchange) -> None:
        if text := exchange.output:
            place = exchange.caller or exchange.chain or ""
            self._recorder.tally("unjudged" if looks_structured(text) else "chat", place)


def _retries(new: Exchange, old: Exchange) -> bool:
    """A library says when it asks again. A loop of the program's shows only in the messages."""
    if not is_same_question(old, new):
        return False
    return not old.accepts(old.judgement) if new.mechanism and old.judgement else is_retry(old, new)
