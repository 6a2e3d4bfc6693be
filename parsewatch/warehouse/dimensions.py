"""Small ids for slices, signatures and kinds of retry.

Rows are only ever added, one after another, and each has a random stamp. So whoever finds the last
row that it knew, with the same stamp, knows that no backup was restored under it.
"""

import secrets
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, func, select

from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.keys import RetryKindKey, SignatureKey, SliceKey
from parsewatch.warehouse.limits import (
    RETRY_KIND_LIMITS,
    SIGNATURE_LIMITS,
    SLICE_LIMITS,
    Allowances,
    Limit,
)

NEWEST_ROWS_READ = 20_000
_WEEKS_IN_USE = 5
_WAREHOUSE_ID = f"SELECT value FROM {tables.properties.name} WHERE name = 'warehouse_id'"

Key = TypeVar("Key", SliceKey, SignatureKey, RetryKindKey)


class Dimension(Generic[Key]):
    """One writer's copy of a dimension's table."""

    def __init__(
        self,
        table: Table,
        key_class: type[Key],
        limits: Sequence[Limit],
        *,
        used_in: ColumnElement[int],
        lasting: Sequence[str],
    ) -> None:
        self.ids: dict[Key, int] = {}
        self.table = table
        self.last_id = 0
        self.last_stamp: int | None = None
        self._key_class: type[Key] = key_class
        self._allowances = Allowances(limits)
        self._used_in: Any = used_in
        self._lasting = lasting
        self._locked: Connection | None = None

    def resolve(
        self, connection: Connection, key: Key, week: int, **others: Any
    ) -> tuple[int, Key]:
        """The id of a key that `ids` lacks, and the key that it is counted under."""
        folded = self._fold(key, week, others)
        if folded not in self.ids and connection is not self._locked:
            dialects.lock(connection)
            self._locked = connection
            self._catch_up(connection, week)
            folded = self._fold(key, week, others)
        if folded not in self.ids:
            row = {"id": self.last_id + 1, "first_week": week, "stamp": secrets.randbits(63)}
            row |= folded._asdict() | others
            # Naming the key fails where a restore has yet to load the table and build its index.
            dialects.insert_all(
                connection, self.table, [tables.in_order(self.table, row)], "(id) DO NOTHING"
            )
            self._note(row)
        return self.ids[folded], folded

    def _fold(self, key: Key, week: int, others: dict[str, Any]) -> Key:
        if key in self.ids:
            return key
        return self._key(self._allowances.fold(key._asdict() | others, week))

    def _key(self, row: dict[str, Any]) -> Key:
        return self._key_class._make([row[name] for name in self._key_class._fields])

    def _catch_up(self, connection: Connection, week: int) -> None:
        c = self.table.c
        wanted = c.id > self.last_id
        newest = connection.scalar(select(func.max(c.id))) or 0
        if newest - self.last_id > NEWEST_ROWS_READ:
            wanted &= (c.id > newest - NEWEST_ROWS_READ) | self._still_matters(week)
        shared: dict[Any, Any] = {}  # most names repeat
        found = connection.execute(select(self.table).where(wanted).order_by(c.id))
        columns = list(found.keys())
        for row in found:
            values = [shared.setdefault(v, v) if isinstance(v, str) else v for v in row]
            self._note(dict(zip(columns, values, strict=True)))

    def _still_matters(self, week: int) -> ColumnElement[bool]:
        """Years of a flood must not fill a host's memory. A row that is left out may get a twin."""
        c, day = self.table.c, self._used_in.table.c.day
        in_use = select(self._used_in).where(day >= (week - _WEEKS_IN_USE) * 7)
        first_of_each = select(func.min(c.id)).group_by(*(c[name] for name in self._lasting))
        return c.id.in_(in_use.union(first_of_each.correlate(None)))

    def _note(self, row: dict[str, Any]) -> None:
        self.ids[self._key(row)] = self.last_id = row["id"]
        self.last_stamp = row["stamp"]
        self._allowances.note(row, row["first_week"])


class Dimensions:
    def __init__(self, warehouse_id: str | None = None) -> None:
        self._warehouse_id = warehouse_id
        self.schema_lengths: dict[str, int] = {}
        self.slices = Dimension(
            tables.slices,
            SliceKey,
            SLICE_LIMITS,
            used_in=tables.daily_calls.c.slice_id,
            lasting=("app", "chain", "model"),
        )
        self.signatures = Dimension(
            tables.signatures,
            SignatureKey,
            SIGNATURE_LIMITS,
            used_in=tables.daily_findings.c.signature_id,
            lasting=("schema", "category"),
        )
        self.retry_kinds = Dimension(
            tables.retry_kinds,
            RetryKindKey,
            RETRY_KIND_LIMITS,
            used_in=tables.daily_retries.c.retry_kind_id,
            lasting=("mechanism", "retry_model"),
        )

    def checked(self, connection: Connection) -> "Dimensions":
        """These, or empty ones where a rollback or a restore has undone what they remember."""
        each = (self.slices, self.signatures, self.retry_kinds)
        queries = [f"SELECT stamp FROM {d.table.name} WHERE id = {d.last_id}" for d in each]
        found = _values(connection, _WAREHOUSE_ID, *queries)
        remembered = (self._warehouse_id, *(dimension.last_stamp for dimension in each))
        return self if found == remembered else Dimensions(found[0])


def newest_stamps(connection: Connection) -> tuple[Any, ...]:
    """While these stay the same, so does what each slice's and signature's id stands for."""
    both = (tables.slices, tables.signatures)
    queries = [f"SELECT stamp FROM {table.name} ORDER BY id DESC LIMIT 1" for table in both]
    return _values(connection, _WAREHOUSE_ID, *queries)


def _values(connection: Connection, *queries: str) -> tuple[Any, ...]:
    return tuple(connection.exec_driver_sql(f"SELECT ({'), ('.join(queries)})").one())
