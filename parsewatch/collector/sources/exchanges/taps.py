"""Copies of what a program reads from a stream, taken as it reads."""

from functools import partial
from typing import Any
from weakref import ref

from parsewatch.collector.sources.exchanges.exchange import Exchange
from parsewatch.collector.sources.exchanges.following import followed
from parsewatch.collector.sources.exchanges.noting import Exchanges
from parsewatch.libraries.introspection import field
from parsewatch.libraries.provider_streams import StreamedResponse

_READERS = ("iter_bytes", "aiter_bytes")


class Tap:
    """Reads an httpx response whose body is yet to come, and ends the exchange when it has."""

    def __init__(self, exchanges: Exchanges, exchange: Exchange, http_response: Any) -> None:
        self._exchanges, self.exchange = exchanges, exchange
        self.has_judge = False
        """Whoever sets this ends the exchange."""
        content_type = http_response.headers.get("content-type", "")
        self._whole = bytearray() if content_type.startswith("application/json") else None
        self._stream = StreamedResponse(content_type)
        self._is_over = False
        self._held = ref(http_response)  # or a cycle would keep a dropped stream's connection open
        exchanges.later(self._hold_previous)
        for name in _READERS:
            setattr(http_response, name, partial(self._start_reading, name))

    @staticmethod
    def on(http_response: Any) -> "Tap | None":
        """The tap on a response that nothing has read yet."""
        tap = getattr(getattr(field(http_response, "iter_bytes"), "func", None), "__self__", None)
        return tap if isinstance(tap, Tap) else None

    def _start_reading(self, name: str, *args: Any, **kwargs: Any) -> Any:
        http_response: Any = self._held()
        for each in _READERS:
            vars(http_response).pop(each, None)
        chunks = getattr(http_response, name)(*args, **kwargs)
        return followed(self._exchanges, chunks, self._on_end, self._on_chunks)

    # The rest is done later.

    def read_so_far(self) -> None:
        """A judge may reject the response before its end."""
        if self._is_over:
            return
        if self._whole is None:
            self.exchange.response = self._stream.so_far()
        else:
            self.exchange.read(self._whole)

    def _hold_previous(self) -> None:
        if self.exchange.previous:
            self.exchange.previous.retry_stream = self._held

    def _on_chunks(self, chunks: list[bytes]) -> None:
        if self._whole is not None:
            self._whole += b"".join(chunks)
            return
        self._stream.feed(b"".join(chunks))
        if self._stream.error:
            self._on_end(None, f"APIError: {self._stream.error}")
        elif self._stream.is_complete:  # the SDKs stop reading at the last event
            self._on_end(None)

    def _on_end(self, error: BaseException | None, error_event: str | None = None) -> None:
        if self._is_over:
            return
        if failure := error if isinstance(error, Exception) else error_event:
            self.exchange.fail(failure)
        elif error is None:
            self.read_so_far()
        self._is_over = error is None or bool(failure)
        self._exchanges.joiner.stop_clock(self.exchange)
        if not self.has_judge:
            self._exchanges.joiner.end(self.exchange)
