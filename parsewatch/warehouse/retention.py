"""Removes old text, old calls or chosen calls. The rollups, and so all trends, stay."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, select, update

from parsewatch.records import Call
from parsewatch.warehouse import dialects, rows, tables
from parsewatch.warehouse.calls import located
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, day_number
from parsewatch.warehouse.health import size_in_bytes
from parsewatch.warehouse.identity import note_pruned
from parsewatch.warehouse.properties import get_property, set_property
from parsewatch.warehouse.remnants import note_remnants, remove_remnants, renew_writers
from parsewatch.warehouse.scope import EVERYTHING, Scope
from parsewatch.warehouse.sightings import remove_sightings

EXAMPLES_KEPT = 3
MOST_BYTES_REWRITTEN = 100_000_000
"""Writers wait while a file is rewritten."""
_CALLS_A_STEP = 2_000
_ERASED_A_STEP = 500  # fewer, since each may lie on a page of its own
_KEY_BYTES = 16
_c = tables.calls.c
_CHOSEN = _c.key.in_(bindparam("keys", expanding=True))
_DOOMED = select(_c.key, _c.time, _c.slice_id, _c.fingerprint, _c.trace_id, _c.labels).where(
    _CHOSEN
)
_HAS_TEXT = (_c.detail.is_not(None), _c.sample_weight > 0)


class Pruning:
    """Calls before one day, and text before another, but for each failure type's last examples."""

    def __init__(
        self, warehouse: Warehouse, *, calls_before: date | None, text_before: date | None
    ) -> None:
        self._warehouse = warehouse
        self._call_days = self._days(None, calls_before)
        self._text_days = self._days(calls_before, text_before)
        self._examples = _examples(warehouse)

    def count(self) -> tuple[int, int]:
        """How many calls would go, and how many more would lose their text."""
        return self._count(self._call_days), self._count(self._text_days, *_HAS_TEXT)

    def run(self, advance: Callable[[int], None] = lambda _: None) -> None:
        for day in self._call_days:
            for connection, found in self._steps(day, [_c.key]):
                advance(len(_delete(connection, [row.key for row in found])))
        for day in self._text_days:
            for connection, found in self._steps(day, [_c.key, _c.detail], *_HAS_TEXT):
                advance(_remove_text(connection, found))
        clear_disk(self._warehouse, rewrite=False)

    def _days(self, start: date | None, before: date | None) -> list[int]:
        if before is None:
            return []
        scope = Scope(start=start, end=before - timedelta(days=1))
        totals = self._warehouse.totals("calls", scope, ["day"], ["calls"])
        return [day_number(row["day"]) for row in totals]

    def _on(self, day: int) -> list[Any]:
        during = located(EVERYTHING, day * MICROSECONDS_A_DAY, (day + 1) * MICROSECONDS_A_DAY)
        return [*during, _c.key.not_in(self._examples[day])] if day in self._examples else during

    def _count(self, days: Sequence[int], *conditions: Any) -> int:
        query = select(func.count()).select_from(tables.calls).where(*conditions)
        with self._warehouse.reading() as connection:
            return sum(connection.execute(query.where(*self._on(d))).scalar_one() for d in days)

    def _steps(
        self, day: int, columns: list[Any], *conditions: Any
    ) -> Iterator[tuple[Connection, Sequence[Any]]]:
        query = select(*columns).where(*self._on(day), *conditions).limit(_CALLS_A_STEP)
        while True:
            with self._warehouse.reading() as connection:
                found = connection.execute(query).all()
            if not found:
                return
            with self._warehouse.writing_a_step() as connection:
                yield connection, found


def _examples(warehouse: Warehouse) -> dict[int, list[bytes]]:
    """By day, the keys of each type's latest calls. A signature without a type counts as one."""
    latest = (
        select(_c.time, _c.key)
        .where(_c.signature_id == bindparam("signature"))
        .order_by(_c.time.desc())
        .limit(EXAMPLES_KEPT)
    )
    by_type: defaultdict[int, list[tuple[int, bytes]]] = defaultdict(list)
    with warehouse.reading() as connection:
        signatures = connection.execute(select(tables.signatures.c.id, tables.signatures.c.type))
        for signature, type_id in signatures.all():
            found = connection.execute(latest, {"signature": signature})
            by_type[type_id or -signature] += [(row.time, row.key) for row in found]
    by_day: defaultdict[int, list[bytes]] = defaultdict(list)
    for calls in by_type.values():
        for moment, key in sorted(calls)[-EXAMPLES_KEPT:]:
            by_day[moment // MICROSECONDS_A_DAY].append(key)
    return dict(by_day)


class Erasure:
    """Some calls, and the names, schemas and words that no other call holds."""

    def __init__(self, warehouse: Warehouse, calls: Iterable[Call]) -> None:
        self._warehouse = warehouse
        self._keys = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115 (`close` ends it)
        for call in calls:
            self._keys.write(rows.key_of(call)[0])
        self.count = self._keys.tell() // _KEY_BYTES

    def run(self, advance: Callable[[int], None] = lambda _: None) -> bool:
        """As `clear_disk`. Where it is stopped, the next erasure removes what this one has left."""
        self._keys.seek(0)
        for start in range(0, self.count, _ERASED_A_STEP):
            count = min(self.count - start, _ERASED_A_STEP)
            keys = [self._keys.read(_KEY_BYTES) for _ in range(count)]
            with self._warehouse.writing_a_step() as connection:
                dialects.keep_log(connection)
                note_remnants(connection, _delete(connection, keys, _c.detail))
                if start + count == self.count:
                    remove_remnants(connection)
            advance(count)
        is_quick = size_in_bytes(self._warehouse) <= MOST_BYTES_REWRITTEN
        return clear_disk(self._warehouse, rewrite=is_quick)

    def close(self) -> None:
        self._keys.close()


def clear(warehouse: Warehouse) -> None:
    """Remove everything, trends too."""
    with warehouse.writing() as connection:
        for table in tables.metadata.tables.values():
            connection.execute(delete(table))
        renew_writers(connection)


def _delete(connection: Connection, keys: list[bytes], *columns: Any) -> Sequence[Any]:
    """Gives the rows that were still there."""
    dialects.lock(connection)
    found = connection.execute(_DOOMED.add_columns(*columns), {"keys": keys}).all()
    note_pruned(connection, found)
    connection.execute(delete(tables.calls).where(_CHOSEN), {"keys": keys})
    remove_sightings(connection, found)  # after the calls, as writers lock them
    before = int(get_property(connection, "pruned_calls") or 0)
    set_property(connection, "pruned_calls", str(before + len(found)))
    return found


def _remove_text(connection: Connection, found: Sequence[Any]) -> int:
    changes = []
    for row in found:
        detail = rows.decode_detail(row.detail)
        for attempt in detail.attempts:
            attempt.output = attempt.error = None
            for finding in attempt.findings:
                finding.start = finding.end = None
        changes.append({"call": row.key, "textless": rows.encode_detail(detail)})
    dialects.lock(connection)
    statement = update(tables.calls).where(_c.key == bindparam("call"))
    connection.execute(statement.values(detail=bindparam("textless"), sample_weight=0), changes)
    return len(changes)


def clear_disk(warehouse: Warehouse, *, rewrite: bool) -> bool:
    """Of what has been removed. Says whether no copy of it can be left."""
    if not warehouse.path:
        return False
    with warehouse.reading() as connection:
        if rewrite:
            dialects.rewrite_file(connection)
        return dialects.drain_log(connection) and rewrite
