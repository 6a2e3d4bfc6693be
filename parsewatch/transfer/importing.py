"""Reads a file of records into the warehouse, a batch at a time."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.preparing import Preparer
from parsewatch.collector.record_format import RecordError
from parsewatch.collector.record_reader import RecordReader
from parsewatch.collector.sampling import Sampler
from parsewatch.collector.writer import Writer
from parsewatch.plurals import counted
from parsewatch.privacy.hashing import hash_key
from parsewatch.records import Call
from parsewatch.transfer.failure_types import IncomingTypes, take_types
from parsewatch.transfer.file_kinds import SourceFile
from parsewatch.transfer.line_ids import LineId, LineIds, note_key
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.identity import known_ids
from parsewatch.warehouse.rows import pack

LONGEST_LINE = 64_000_000
_CALLS_A_BATCH = 2_000
_CHARACTERS_A_BATCH = 16_000_000
_decode = json.JSONDecoder(parse_constant=lambda _: None).decode  # pandas writes NaN for none


@dataclass
class Imported:
    added: int = 0
    already_there: int = 0
    bad_lines: int = 0

    @property
    def is_whole(self) -> bool:
        return not self.bad_lines

    def summary(self) -> list[str]:
        parts = [f"Imported {counted(self.added, 'call')}"]
        parts += [f"{self.already_there:,} already there"] * bool(self.already_there)
        parts += [f"{counted(self.bad_lines, 'bad line')} left out"] * bool(self.bad_lines)
        return ["; ".join(parts) + "."]


class _Line(NamedTuple):
    number: int
    call: Call | ObservedCall
    made_id: LineId | None


class Importer:
    def __init__(
        self,
        warehouse: Warehouse,
        complain: Callable[[int, str], None],
        remark: Callable[[int, str], None] = lambda *_: None,
        *,
        store_text: bool = True,
    ) -> None:
        """Both get a line's number: `complain` where it is left out, and `remark` where not."""
        self._warehouse = warehouse
        self._complain = complain
        self._remark = remark
        self._result = Imported()
        self._writer = Writer(warehouse, self._refuse)
        sampler = Sampler()
        sampler.resume(self._writer.clean_calls())
        self._key = hash_key()
        self._is_key_noted = False
        self._reader = RecordReader(self._key, lambda words: remark(self._number, words))
        self._preparer = Preparer(self._key, sampler, store_text=store_text)
        self._types = IncomingTypes(warehouse)
        self._number = 0
        self._numbers: dict[int, int] = {}
        """The line of each call that is being written, by the call's place in memory."""

    def run(self, file: IO[bytes]) -> Imported:
        """Keeps every good line, and complains of each bad one with its number."""
        batch: list[_Line] = []
        characters = 0
        with closing(LineIds(self._key)) as ids:
            for number, text in self._lines(file):
                with self._on_line(number):
                    record = _parse(text)
                    types = take_types(record)
                    call = self._reader.read(record)
                    if types and isinstance(call, Call):
                        self._types.note(types, record, call)
                    batch.append(_Line(number, call, None if call.id else ids.next_for(text)))
                    characters += len(text)
                if len(batch) >= _CALLS_A_BATCH or characters >= _CHARACTERS_A_BATCH:
                    self._write(batch)
                    batch, characters = [], 0
        self._write(batch)
        self._warehouse.settle()
        return self._result

    def _lines(self, file: IO[bytes]) -> Iterator[tuple[int, str]]:
        source = SourceFile(file)
        source.expect(None)
        text = io.TextIOWrapper(source.content(), encoding="utf-8-sig", errors="surrogateescape")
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

    @contextmanager
    def _on_line(self, number: int) -> Iterator[None]:
        self._number = number
        try:
            yield
        except RecordError as error:
            self._bad(number, str(error))
        except RecursionError:
            self._bad(number, "it is nested too deeply")

    def _write(self, batch: list[_Line]) -> None:
        bad_before = self._result.bad_lines
        calls, masked, self._numbers = [], [], {}
        for number, call, made_id in self._not_imported_before(batch):
            if made_id:
                call.id = made_id.keyed
                self._note_key(number)
            with self._on_line(number):
                given_id = call.id
                calls.append(prepared := self._preparer.prepare(call))
                self._numbers[id(prepared)] = number
                if given_id and prepared.id != given_id:
                    masked.append((prepared, given_id))
                    self._note_key(number)
        self._keep_keys_of_format_1(masked)
        added = self._writer.write(calls)
        self._types.write()
        self._result.added += added
        self._result.already_there += len(batch) - added - self._result.bad_lines + bad_before

    def _not_imported_before(self, batch: list[_Line]) -> list[_Line]:
        """A made id stands for the whole line, so its being known settles the matter."""
        made = [each for line in batch for each in line.made_id or ()]
        known = known_ids(self._warehouse, made)
        return [line for line in batch if known.isdisjoint(line.made_id or ())]

    def _keep_keys_of_format_1(self, masked: list[tuple[Call, str]]) -> None:
        """Format 1 masked no id. A call that it stored is known by the key that it got then."""
        known = known_ids(self._warehouse, [given_id for _, given_id in masked])
        for call, given_id in masked:
            if given_id in known:
                call.id = pack(given_id, 16)[0].hex()

    def _note_key(self, number: int) -> None:
        if not self._is_key_noted and (others := note_key(self._warehouse, self._key)):
            self._remark(
                number,
                f"earlier imports used a different hash key ({', '.join(others)}), so a line"
                " that they added without an `id`, or with a private one, is added again. Give"
                " every host the same PARSEWATCH_HASH_KEY",
            )
        self._is_key_noted = True

    def _refuse(self, call: Call, reason: str, error: Exception | None) -> None:
        cause = f"{reason} ({type(error).__name__})" if error else reason
        self._bad(self._numbers[id(call)], cause)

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
