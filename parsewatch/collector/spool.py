"""Batches on disk, from when they are prepared until the warehouse has them.

A file is never changed, and writing a batch twice counts it once. So any process may deliver
any file, and none needs a lock.
"""

import errno
import hashlib
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from parsewatch.records import Call, Drop, Tally
from parsewatch.settings import home, new_private_file, without_password

MOST_BYTES = 1 << 30
# An older release must pass these by: it would deliver the part that it knows, and delete the file.
_SUFFIX, _DRAFT = ".v2.json", ".v2.part"
_READABLE, _READABLE_DRAFTS = (".v1.json", _SUFFIX), (".draft", _DRAFT)
_DAMAGED = ".damaged"
_ADDRESS = "address"
_BLOCK_BYTES = 4_096
_MEASURE_EVERY_SECONDS = 10.0
_ABANDONED_DRAFT_SECONDS = 3_600


class Batch(msgspec.Struct, kw_only=True):
    calls: list[Call]
    drops: list[Drop]
    tallies: list[Tally] = []


class _File(Batch):
    schemas: list[str]
    """Each schema once. A call's `schema` is its position here."""


def encode(calls: Sequence[Call], counts: Sequence[Drop | Tally]) -> bytes:
    positions: dict[str, str] = {}
    slim = [
        replace(call, schema=call.schema and positions.setdefault(call.schema, str(len(positions))))
        for call in calls
    ]
    drops = [each for each in counts if isinstance(each, Drop)]
    tallies = [each for each in counts if isinstance(each, Tally)]
    return msgspec.json.encode(
        _File(calls=slim, drops=drops, tallies=tallies, schemas=[*positions])
    )


def read(path: Path) -> Batch:
    """Raises ValueError for a damaged file."""
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_File)
        for call in stored.calls:
            call.schema = call.schema and stored.schemas[int(call.schema)]
    except (msgspec.DecodeError, IndexError) as error:
        raise ValueError(f"{path} is damaged") from error
    return stored


class Contents(NamedTuple):
    calls: int = 0
    drops: Sequence[Drop] = ()
    is_damaged: bool = False


class _Outline(msgspec.Struct):
    calls: list[msgspec.Raw]
    drops: list[Drop]


@lru_cache(maxsize=100_000)
def contents(path: Path) -> Contents:
    """What a file holds, without reading its calls."""
    try:
        outline = msgspec.json.decode(path.read_bytes(), type=_Outline)
    except OSError:
        return Contents()  # delivered meanwhile, or another user's
    except (msgspec.DecodeError, ValueError):
        return Contents(is_damaged=True)
    return Contents(len(outline.calls), outline.drops)


def _folder_for(address: str) -> Path:
    return home() / "spool" / hashlib.sha256(os.fsencode(address)).hexdigest()[:16]


class Spool:
    def __init__(self, url: str, folder: Path | None = None) -> None:
        # Named without the password, so that records survive a change of it.
        self.address = without_password(url)
        self.folder = folder or _folder_for(self.address)
        self._bytes = 0
        self._measured_at = -_MEASURE_EVERY_SECONDS

    def write(self, content: bytes, *, past_limit: bool = False) -> Path:
        """Raises OSError where the disk or the spool is full, or the folder is read-only."""
        size = len(content) + _BLOCK_BYTES
        if time.monotonic() - self._measured_at > _MEASURE_EVERY_SECONDS:
            self._bytes, self._measured_at = self.size(), time.monotonic()
        if self._bytes + size > MOST_BYTES and not past_limit:
            raise OSError(errno.EDQUOT, "The spool is full")
        name = f"{time.time_ns():020}-{os.getpid()}-{os.urandom(4).hex()}"
        draft, path = self.folder / f"{name}{_DRAFT}", self.folder / f"{name}{_SUFFIX}"
        try:
            with new_private_file(draft) as file:
                file.write(content)
            draft.replace(path)
        except OSError:
            self.remove(draft)
            raise
        self._bytes += size
        self._note_address()
        return path

    def _note_address(self) -> None:
        if self.address and not (self.folder / _ADDRESS).exists():
            with suppress(OSError), new_private_file(self.folder / _ADDRESS) as file:
                file.write(os.fsencode(self.address))

    def remove(self, path: Path) -> None:
        with suppress(OSError):
            self._bytes -= path.stat().st_size + _BLOCK_BYTES
            path.unlink()

    def files(self, older_than_seconds: float = 0.0) -> list[Path]:
        """Oldest first. With them are the drafts of killed processes, which may well be whole."""
        ready, now = [], time.time()
        for name in sorted(entry.name for entry in self._entries()):
            age = abs(now - int(name[:20]) / 1e9)
            is_abandoned = name.endswith(_READABLE_DRAFTS) and age > _ABANDONED_DRAFT_SECONDS
            if is_abandoned or (name.endswith(_READABLE) and age >= older_than_seconds):
                ready.append(self.folder / name)
        return ready

    def put_aside(self, damaged: Path) -> None:
        damaged.replace(damaged.with_suffix(_DAMAGED))

    def damaged(self) -> list[Path]:
        return [Path(entry.path) for entry in self._entries() if entry.name.endswith(_DAMAGED)]

    def size(self) -> int:
        total = 0
        for entry in self._entries():
            with suppress(OSError):  # delivered meanwhile
                total += entry.stat().st_size + _BLOCK_BYTES
        return total

    def _entries(self) -> list[os.DirEntry[str]]:
        try:
            return [entry for entry in os.scandir(self.folder) if entry.name[:20].isdecimal()]
        except OSError:
            return []


def all_spools() -> list[Spool]:
    """Those of every address that this host has recorded for. An unknown address is empty."""
    try:
        folders = sorted((home() / "spool").iterdir())
    except OSError:
        return []
    return [Spool(_address_of(folder), folder) for folder in folders]


def _address_of(folder: Path) -> str:
    with suppress(OSError):
        return os.fsdecode((folder / _ADDRESS).read_bytes())
    # 0.1.0 noted none, but the data folder's own warehouses can be told by the folder's name.
    nearby = (str(path.resolve()) for path in home().glob("*.db"))
    return next((path for path in nearby if _folder_for(path) == folder), "")
