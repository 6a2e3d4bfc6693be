"""Finds the traces whose spans lie too far apart in a file to be held until they are whole."""

import sqlite3
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter

from parsewatch.collector.sources.traces.open_traces import weight_of


class Passes:
    """Says in which reading of a file each trace is taken. Pass 0 has all that lie together,
    and any other as many scattered ones as fit in memory.

    It keeps ids and sizes in a scratch file, so that memory does not grow with the import.
    """

    def __init__(self, spans: Iterable[tuple[str, int]], most_bytes: int) -> None:
        """`spans` has each one's trace id and size."""
        self._scratch = sqlite3.connect("")
        run = self._scratch.execute
        run("CREATE TABLE seen (id PRIMARY KEY, first, last, size) WITHOUT ROWID")
        run("CREATE TABLE scattered (id PRIMARY KEY, pass) WITHOUT ROWID")
        place = 0
        for trace_id, together in groupby(spans, itemgetter(0)):
            weight = sum(weight_of(size) for _, size in together)
            run(
                "INSERT INTO seen VALUES (:id, :place, :place + :size, :size)"
                " ON CONFLICT (id) DO UPDATE SET last = :place + :size, size = size + :size",
                {"id": hash(trace_id), "place": place, "size": weight},
            )
            place += weight
        if place > most_bytes:
            run(
                "INSERT INTO scattered SELECT id, 1 + (sum(size) OVER (ORDER BY first) - size) / ?"
                " FROM seen WHERE last - first > ?",
                (most_bytes, most_bytes // 3),
            )
        self.count: int = 1 + (run("SELECT max(pass) FROM scattered").fetchone()[0] or 0)

    def has(self, number: int, trace_id: str) -> bool:
        if self.count == 1:
            return True
        query = "SELECT pass FROM scattered WHERE id = ?"
        return number in (self._scratch.execute(query, (hash(trace_id),)).fetchone() or [0])

    def close(self) -> None:
        self._scratch.close()
