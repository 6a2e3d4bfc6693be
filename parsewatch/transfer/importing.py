"""Reads a file of records into the warehouse, a batch at a time."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from operator import itemgetter
from typing import IO, Any, NamedTuple

from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.record_format import RecordError
from parsewatch.collector.record_reader import RecordReader
from parsewatch.collector.writer import Writer
from parsewatch.plurals import counted
from parsewatch.privacy.hashing import hash_key
from parsewatch.records import Call
from parsewatch.transfer.failure_types import ExportedType, IncomingTypes, take_types
from parsewatch.transfer.file_kinds import SourceFile
from parsewatch.transfer.line_ids import LineId, LineIds, note_key
from parsewatch.transfer.preparing_apart import TOO_DEEP, BatchPreparer
from parsewatch.transfer.traces.faults import GZIP_ERRORS
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.identity import known_ids
from parsewatch.warehouse.rows import pack

LONGEST_LINE = 64_000_000
_LINES_A_BATCH = 1_000
_CHARACTERS_A_BATCH = 8_000_000
_BATCHES_WORTH_A_PROCESS = 5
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


@dataclass
class _Batch:
    lines: list[_Line] = field(default_factory=list)
    characters: int = 0
    types: list[tuple[list[ExportedType], dict[str, Any], Call]] = field(default_factory=list)
    messages: list[tuple[int, Callable[[int, str], None], str]] = field(default_factory=list)
    """They wait for those of earlier lines, which are still being prepared."""

    @property
    def is_full(self) -> bool:
        is_long = self.characters >= _CHARACTERS_A_BATCH
        return is_long or len(self.lines) + len(self.messages) >= _LINES_A_BATCH

    def tell(self) -> None:
        messages, self.messages = self.messages, []
        for number, listener, words in sorted(messages, key=itemgetter(0)):
            listener(number, words)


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
        self._key = hash_key()
        self._is_key_noted = False
        self._reader = RecordReader(
            self._key, lambda words: self._reading.messages.append((self._number, remark, words))
        )
        self._preparer = BatchPreparer(self._key, self._writer.clean_calls(), store_text)
        self._types = IncomingTypes(warehouse)
        self._reading, self._writing = _Batch(), _Batch()
        self._number = 0
        self._numbers: dict[int, int] = {}
        """The line of each call that is being written, by the call's place in memory."""

    def run(self, file: IO[bytes]) -> Imported:
        """Keeps every good line, and complains of each bad one with its number."""
        source = SourceFile(file)
        source.expect(None)
        with closing(LineIds(self._key)) as ids, closing(self._preparer):
            is_first = True
            for number, text in self._lines(source):
                self._read(number, text, ids)
                if self._reading.is_full:
                    if is_first and self._is_much_work(source):
                        self._preparer.start_process()
                    is_first = False
                    self._advance()
            self._advance()
            self._advance()
        self._warehouse.settle()
        return self._result

    def _is_much_work(self, source: SourceFile) -> bool:
        """By the first batch. Exported calls have been diagnosed already."""
        is_raw = any(isinstance(line.call, ObservedCall) for line in self._reading.lines)
        return is_raw and source.share_read() * _BATCHES_WORTH_A_PROCESS <= 1

    def _read(self, number: int, text: str, ids: LineIds) -> None:
        batch, self._number = self._reading, number
        try:
            record = _parse(text)
            types = take_types(record)
            call = self._reader.read(record)
        except RecordError as error:
            self._unreadable(number, str(error))
        except RecursionError:
            self._unreadable(number, TOO_DEEP)
        else:
            if types and isinstance(call, Call):
                batch.types.append((types, record, call))
            batch.lines.append(_Line(number, call, None if call.id else ids.next_for(text)))
            batch.characters += len(text)

    def _advance(self) -> None:
        """Have the batch that was read prepared, and meanwhile write the one before it."""
        batch, self._reading = self._reading, _Batch()
        self._leave_out_known(batch)
        for noted in self._writing.types:
            self._types.note(*noted)
        given_ids = [line.call.id for line in self._writing.lines]
        prepared = self._preparer.collect() if given_ids else []
        if batch.lines:
            self._preparer.submit([line.call for line in batch.lines])
        try:
            self._write(prepared, given_ids)
        finally:
            self._writing.tell()
        self._writing = batch

    def _lines(self, source: SourceFile) -> Iterator[tuple[int, str]]:
        text = io.TextIOWrapper(source.content(), encoding="utf-8-sig", errors="surrogateescape")
        number = 0
        try:
            while line := text.readline(LONGEST_LINE):
                number += 1
                if number == 1 and "\0" in line[:4]:
                    self._unreadable(1, "the file is not UTF-8 text; save it as UTF-8")
                    return
                if number == 1 and line.strip() == "[":
                    self._unreadable(
                        1, "the file is one JSON array; `jq -c .[]` gives one call a line"
                    )
                    return
                if len(line) == LONGEST_LINE:
                    self._unreadable(number, f"it is longer than {LONGEST_LINE:,} characters")
                    while line and not line.endswith("\n"):
                        line = text.readline(LONGEST_LINE)
                elif line := line.strip("\ufeff \t\n"):  # files that were joined have a mark each
                    yield number, line
        except GZIP_ERRORS as error:
            cause = f"the gzip file is damaged or cut short from here on ({error})"
            self._unreadable(number + 1, cause)

    def _leave_out_known(self, batch: _Batch) -> None:
        """A made id stands for the whole line, so its being known settles the matter."""
        made = [each for line in batch.lines for each in line.made_id or ()]
        known = known_ids(self._warehouse, made)
        new = [line for line in batch.lines if known.isdisjoint(line.made_id or ())]
        self._result.already_there += len(batch.lines) - len(new)
        batch.lines = new
        for line in new:
            if line.made_id:
                line.call.id = line.made_id.keyed

    def _write(self, prepared: list[Call | str], given_ids: list[str | None]) -> None:
        bad_before = self._result.bad_lines
        calls, masked, self._numbers = [], [], {}
        for line, call, given_id in zip(self._writing.lines, prepared, given_ids, strict=True):
            if isinstance(call, str):
                self._bad(self._writing, line.number, call)
                continue
            calls.append(call)
            self._numbers[id(call)] = line.number
            if given_id and call.id != given_id:
                masked.append((call, given_id))
            if line.made_id or call.id != given_id:
                self._note_key(line.number)
        self._keep_keys_of_format_1(masked)
        added = self._writer.write(calls)
        self._types.write()
        self._result.added += added
        self._result.already_there += len(prepared) - added - self._result.bad_lines + bad_before

    def _keep_keys_of_format_1(self, masked: list[tuple[Call, str]]) -> None:
        """Format 1 masked no id. A call that it stored is known by the key that it got then."""
        known = known_ids(self._warehouse, [given_id for _, given_id in masked])
        for call, given_id in masked:
            if given_id in known:
                call.id = pack(given_id, 16)[0].hex()

    def _note_key(self, number: int) -> None:
        if not self._is_key_noted and (others := note_key(self._warehouse, self._key)):
            words = (
                f"earlier imports used a different hash key ({', '.join(others)}), so a line"
                " that they added without an `id`, or with a private one, is added again. Give"
                " every host the same PARSEWATCH_HASH_KEY"
            )
            self._writing.messages.append((number, self._remark, words))
        self._is_key_noted = True

    def _refuse(self, call: Call, reason: str, error: Exception | None) -> None:
        cause = f"{reason} ({type(error).__name__})" if error else reason
        self._bad(self._writing, self._numbers[id(call)], cause)

    def _unreadable(self, number: int, cause: str) -> None:
        self._bad(self._reading, number, cause)

    def _bad(self, batch: _Batch, number: int, cause: str) -> None:
        self._result.bad_lines += 1
        batch.messages.append((number, self._complain, cause))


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
