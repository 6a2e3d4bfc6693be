"""Ids for lines that bring none: the same for the same line, so a second import adds nothing."""

import hashlib
import sqlite3
from typing import NamedTuple

from parsewatch.privacy.hashing import HashKey
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.properties import get_property, set_property

_PROPERTY = "line_id_keys"
_MOST_KEYS_NOTED = 20


class LineId(NamedTuple):
    keyed: str
    in_format_1: str
    """Anyone who guesses the line can work this one out. It is looked up, and never stored."""


class LineIds:
    """Counts equal lines in a scratch file, so that memory does not grow with the import."""

    def __init__(self, key: HashKey) -> None:
        self._key = key
        self._scratch = sqlite3.connect("")
        self._scratch.execute("CREATE TABLE seen (line PRIMARY KEY, times) WITHOUT ROWID")

    def next_for(self, line: str) -> LineId:
        digest = hashlib.blake2b(line.encode(), digest_size=16).digest()
        times, run = 1, self._scratch.execute
        if not run("INSERT OR IGNORE INTO seen VALUES (?, 1)", (digest,)).rowcount:
            run("UPDATE seen SET times = times + 1 WHERE line = ?", (digest,))
            ((times,),) = run("SELECT times FROM seen WHERE line = ?", (digest,))
        unkeyed = hashlib.blake2b(digest + str(times).encode(), digest_size=16).hexdigest()
        return LineId(self._key.hash(f"parsewatch line {unkeyed}")[:32], unkeyed)

    def close(self) -> None:
        self._scratch.close()


def note_key(warehouse: Warehouse, key: HashKey) -> list[str]:
    """Note that this key makes ids here, and give the ids of the other keys that have."""
    with warehouse.writing() as connection:
        others = [k for k in (get_property(connection, _PROPERTY) or "").split() if k != key.id]
        set_property(connection, _PROPERTY, " ".join([*others[-_MOST_KEYS_NOTED:], key.id]))
    return others
