"""Small ids for slices, signatures and kinds of retry, of which there are only so many.

Past a limit, the offending name is counted as `(other)`. The limits are on new names a week, so
a chain that once flooded one is told apart again when the flood ends.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, select

from parsewatch.warehouse import dialects, tables

OTHER = "(other)"
MOST_ROWS = 30_000

Key = tuple[str, ...]


class Limit(NamedTuple):
    column: str
    new_a_week: int
    within: tuple[str, ...] = ()


SLICE_LIMITS = (
    Limit("app", 100),
    Limit("chain", 500),
    Limit("model", 500),
    Limit("prompt_version", 50, within=("app", "chain")),
    Limit("schema", 100, within=("app", "chain")),
    Limit("schema_digest", 100, within=("app", "chain")),
    Limit("parser", 50),
    Limit("hash_key_id", 20),
)
SIGNATURE_LIMITS = (
    Limit("schema", 500),
    Limit("field", 100, within=("schema", "category")),
    Limit("shape", 50, within=("category",)),
    Limit("detail", 100, within=("schema", "category", "field")),
    Limit("detail", 400, within=("schema", "category")),
)
RETRY_KIND_LIMITS = (Limit("mechanism", 50), Limit("retry_model", 500), Limit("temperature", 30))


class _Allowance:
    """The names that one limit has let in so far."""

    def __init__(self, limit: Limit, columns: Sequence[str]) -> None:
        self._most = limit.new_a_week
        self._position = columns.index(limit.column)
        self._within = [columns.index(column) for column in limit.within]
        self._names: defaultdict[Key, set[str]] = defaultdict(lambda: {"", OTHER})
        self._added: Counter[tuple[Key, int]] = Counter()

    def fold(self, key: Key, week: int) -> Key:
        group = tuple(key[position] for position in self._within)
        if self._added[group, week] < self._most or key[self._position] in self._names[group]:
            return key
        return (*key[: self._position], OTHER, *key[self._position + 1 :])

    def note(self, key: Key, week: int) -> None:
        group = tuple(key[position] for position in self._within)
        if key[self._position] not in self._names[group]:
            self._names[group].add(key[self._position])
            self._added[group, week] += 1


class Dimension:
    """One writer's copy of a dimension's table. It is wrong after a rollback: make a new one."""

    def __init__(self, table: Table, limits: Sequence[Limit]) -> None:
        self.ids: dict[Key, int] = {}
        self._table = table
        self._columns = [
            c.name for c in table.c if c.name not in ("id", "first_week", "evidence", "type")
        ]
        self._allowances = [_Allowance(limit, self._columns) for limit in limits]
        self._limited = {limit.column for limit in limits}
        self._last_id = 0
        self._locked: Connection | None = None

    def resolve(self, connection: Connection, key: Key, week: int, *rest: Any) -> tuple[int, Key]:
        """The id of a key that `ids` lacks, and the key that it is counted under."""
        folded = self._fold(key, week)
        if folded not in self.ids and connection is not self._locked:
            dialects.lock(connection)
            self._locked = connection
            self._catch_up(connection)
            folded = self._fold(key, week)
        if folded not in self.ids:
            row = (self._last_id + 1, week, *folded, *rest)
            dialects.insert_all(connection, self._table, [row], "DO NOTHING")
            self._note(self._last_id + 1, week, folded)
        return self.ids[folded], folded

    def _fold(self, key: Key, week: int) -> Key:
        for allowance in self._allowances:
            if key not in self.ids:
                key = allowance.fold(key, week)
        if key in self.ids or self._last_id < MOST_ROWS:
            return key
        names = zip(self._columns, key, strict=True)
        return tuple(OTHER if column in self._limited else name for column, name in names)

    def _catch_up(self, connection: Connection) -> None:
        c = self._table.c
        query = select(c.id, c.first_week, *(c[name] for name in self._columns))
        for row in connection.execute(query.where(c.id > self._last_id).order_by(c.id)):
            self._note(row[0], row[1], row[2:])

    def _note(self, identity: int, week: int, key: Key) -> None:
        self.ids[key] = self._last_id = identity
        for allowance in self._allowances:
            allowance.note(key, week)


class Dimensions:
    def __init__(self) -> None:
        self.slices = Dimension(tables.slices, SLICE_LIMITS)
        self.signatures = Dimension(tables.signatures, SIGNATURE_LIMITS)
        self.retry_kinds = Dimension(tables.retry_kinds, RETRY_KIND_LIMITS)
        self.schema_digests: set[str] = {"", OTHER}
