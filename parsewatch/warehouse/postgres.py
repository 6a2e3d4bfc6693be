"""A psycopg connection that never waits for good, and stores any text in any encoding."""

import re
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.types.string import StrBinaryDumper, StrDumperUnknown, TextLoader

_TAKES_ANY_TEXT = ("UTF8", "SQL_ASCII")
_SINGLE_BYTE = ("LATIN", "WIN", "ISO_8859", "KOI8")
_MARK = "\x1a"  # ASCII's substitute character
_ESCAPE = re.compile(f"{_MARK}([0-9a-f]{{1,5}}|10[0-9a-f]{{4}});")


class SilenceError(psycopg.OperationalError):
    sqlstate = "57014"  # as when the server itself cancels a statement


class Connection(psycopg.Connection[Any]):
    """TCP's own timeouts miss a paused server or a stuck proxy, whose kernel still answers."""

    patience_seconds = float("inf")

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return super().wait(self._until_silent(gen), *arguments, **options)
        except SilenceError:
            self.pgconn.finish()
            raise

    def _until_silent(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg sends in what the socket is ready for, or zero ten times a second."""
        heard_at = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                if ready := (yield awaited):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.patience_seconds:
                    raise SilenceError(f"it gave no answer for {self.patience_seconds:g} s")
                awaited = exchange.send(ready)
        except StopIteration as end:
            return end.value


def connect(patience_seconds: float, *arguments: Any, **options: Any) -> Connection:
    connection = Connection.connect(*arguments, **options)
    connection.patience_seconds = patience_seconds
    encoding = connection.info.parameter_status("server_encoding") or "UTF8"
    if encoding not in _TAKES_ANY_TEXT:
        _escape_text(connection, encoding)
    return connection


def _escape_text(connection: Connection, encoding: str) -> None:
    """A character that the database lacks is stored as the mark, its number and a semicolon."""
    lacking = re.compile(f"[^{re.escape(_characters(encoding).replace(_MARK, ''))}]")

    def escaped(text: str) -> str:
        return lacking.sub(lambda found: f"{_MARK}{ord(found[0]):x};", text)

    class BinaryDumper(StrBinaryDumper):
        def dump(self, obj: str) -> Buffer | None:
            return super().dump(escaped(obj))

    class Dumper(StrDumperUnknown):
        def dump(self, obj: str) -> Buffer | None:
            return super().dump(escaped(obj))

    class Loader(TextLoader):
        def load(self, data: Buffer) -> str:
            return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), str(data, "utf-8"))

    connection.adapters.register_dumper(str, BinaryDumper)
    connection.adapters.register_dumper(str, Dumper)  # the last one is the default
    connection.adapters.register_loader("text", Loader)


def _characters(encoding: str) -> str:
    """Those that the encoding surely has. Python and Postgres disagree on the multibyte ones."""
    if encoding.startswith(_SINGLE_BYTE):
        codec = encoding.replace("WIN", "cp").replace("KOI8", "koi8_")
        with suppress(LookupError):
            return bytes(range(256)).decode(codec, "ignore")
    return bytes(range(128)).decode()
