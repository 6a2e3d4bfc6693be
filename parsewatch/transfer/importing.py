"""Reads a file of records into the warehouse, a batch at a time."""

import gzip
import hashlib
import io
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import IO, Any

from parsewatch.collector.preparing import Preparer
from parsewatch.collector.record_format import RecordError, read_record
from parsewatch.collector.sampling import Sampler
from parsewatch.collector.writer import Writer
from parsewatch.privacy.hashing import hash_key
from parsewatch.records import Call
from parsewatch.warehouse import Warehouse

LONGEST_LINE = 64_000_000
_CALLS_A_BATCH = 2_000
_CHARACTERS_A_BATCH = 16_000_000
_decode = json.JSONDecoder(parse_constant=lambda _: None).decode  # pandas writes NaN for none


@dataclass
class Imported:
    added: int = 0
    already_there: int = 0
    bad_lines: int = 0


class Importer:
    def __init__(
        self, warehouse: Warehouse, complain: Callable[[int, str], None], *, store_text: bool = True
    ) -> None:
        self._complain = complain
        self._result = Imported()
        self._writer = Writer(warehouse, self._refuse)
        sampler = Sampler()
        sampler.resume(self._writer.clean_calls())
        self._preparer = Preparer(hash_key(), sampler, store_text=store_text)
        self._batch: list[Call] = []
        self._line_numbers: dict[str, int] = {}

    def run(self, file: IO[bytes]) -> Imported:
        """Keeps every good line, and complains of each bad one with its number."""
        characters = 0
        with closing(_Occurrences()) as occurrences:
            for number, line in self._lines(file):
                try:
                    call = self._call(line, occurrences)
                except RecordError as error:
                    self._bad(number, str(error))
                    continue
                self._batch.append(call)
                self._line_numbers[call.id] = number
                characters += len(line)
                if len(self._batch) >= _CALLS_A_BATCH or characters >= _CHARACTERS_A_BATCH:
                    self._write()
                    characters = 0
        self._write()
        return self._result

    def _lines(self, file: IO[bytes]) -> Iterator[tuple[int, str]]:
        buffered = io.BufferedReader(file)  # type: ignore[type-var]
        stream = (
            gzip.GzipFile(fileobj=buffered) if buffered.peek(2)[:2] == b"\x1f\x8b" else buffered
        )
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
        number = 0
        try:
            while line := text.readline(LONGEST_LINE):
                number += 1
                if number == 1 and "\0" in line[:4]:
                    self._bad(1, "the file is not UTF-8 text; save it as UTF-8")
                    return
                if number == 1 and line.strip() == "[":
                    self._bad(1, "the file is one JSON array; `jq -c .[]` gives one call a line")
                    return
                if len(line) == LONGEST_LINE:
                    self._bad(number, f"it is longer than {LONGEST_LINE:,} characters")
                    while line and not line.endswith("\n"):
                        line = text.readline(LONGEST_LINE)
                elif line := line.strip("\ufeff \t\n"):  # files that were joined have a mark each
                    yield number, line
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            self._bad(number + 1, f"the gzip file is damaged or cut short from here on ({error})")

    def _call(self, line: str, occurrences: "_Occurrences") -> Call:
        try:
            call = read_record(_parse(line))
            call.id = call.id or occurrences.id_for(line)
            return self._preparer.prepare(call)
        except RecursionError:
            raise RecordError("it is nested too deeply") from None

    def _write(self) -> None:
        bad_before = self._result.bad_lines
        added = self._writer.write(self._batch)
        self._result.added += added
        self._result.already_there += len(self._batch) - added - self._result.bad_lines + bad_before
        self._batch, self._line_numbers = [], {}

    def _refuse(self, call: Call, error: Exception) -> None:
        self._bad(self._line_numbers[call.id], f"the warehouse refused it ({type(error).__name__})")

    def _bad(self, number: int, cause: str) -> None:
        self._result.bad_lines += 1
        self._complain(number, cause)


def _parse(line: str) -> Any:
    try:
        line.encode()
        given = _decode(line)
    except UnicodeError:
        raise RecordError("it is not UTF-8; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.pos + 1}"
        raise RecordError(f"it is not one JSON object on one line ({problem})") from None
    except ValueError:
        raise RecordError("it holds a number that is too long") from None
    if not isinstance(given, dict):
        raise RecordError("it is not a JSON object; write one call on each line")
    return given


class _Occurrences:
    """Counts equal lines in a scratch file, so that memory does not grow with the import."""

    def __init__(self) -> None:
        self._scratch = sqlite3.connect("")
        self._scratch.execute("CREATE TABLE seen (line PRIMARY KEY, times) WITHOUT ROWID")

    def id_for(self, line: str) -> str:
        digest = hashlib.blake2b(line.encode(), digest_size=16).digest()
        times = 1
        if not self._scratch.execute(
            "INSERT OR IGNORE INTO seen VALUES (?, 1)", (digest,)
        ).rowcount:
            self._scratch.execute("UPDATE seen SET times = times + 1 WHERE line = ?", (digest,))
            ((times,),) = self._scratch.execute("SELECT times FROM seen WHERE line = ?", (digest,))
        return hashlib.blake2b(digest + str(times).encode(), digest_size=16).hexdigest()

    def close(self) -> None:
        self._scratch.close()
