"""Small ids for slices, signatures and kinds of retry, of which there are only so many.

Past a limit, the offending name is counted as `(other)`. The limits are on new names a week, so
a chain that once flooded one is told apart again when the flood ends.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import Connection, Table, select

from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.keys import RetryKindKey, SignatureKey, SliceKey

OTHER = "(other)"
MOST_ROWS = 30_000

Key = TypeVar("Key", SliceKey, SignatureKey, RetryKindKey)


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

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self._names: defaultdict[tuple[str, ...], set[str]] = defaultdict(lambda: {"", OTHER})
        self._added: Counter[tuple[tuple[str, ...], int]] = Counter()

    def fold(self, key: Key, week: int) -> Key:
        group, name = self._place(key)
        if self._added[group, week] < self._limit.new_a_week or name in self._names[group]:
            return key
        return key._replace(**{self._limit.column: OTHER})

    def note(self, key: Key, week: int) -> None:
        group, name = self._place(key)
        if name not in self._names[group]:
            self._names[group].add(name)
            self._added[group, week] += 1

    def _place(self, key: Key) -> tuple[tuple[str, ...], str]:
        group = tuple(getattr(key, column) for column in self._limit.within)
        return group, getattr(key, self._limit.column)


class Dimension(Generic[Key]):
    """One writer's copy of a dimension's table. It is wrong after a rollback: make a new one."""

    def __init__(self, table: Table, key_class: type[Key], limits: Sequence[Limit]) -> None:
        self.ids: dict[Key, int] = {}
        self._table = table
        self._key_class: type[Key] = key_class
        self._allowances = [_Allowance(limit) for limit in limits]
        self._limited = {limit.column for limit in limits}
        self._last_id = 0
        self._locked: Connection | None = None

    def resolve(
        self, connection: Connection, key: Key, week: int, **others: Any
    ) -> tuple[int, Key]:
        """The id of a key that `ids` lacks, and the key that it is counted under."""
        folded = self._fold(key, week)
        if folded not in self.ids and connection is not self._locked:
            dialects.lock(connection)
            self._locked = connection
            self._catch_up(connection)
            folded = self._fold(key, week)
        if folded not in self.ids:
            row = {"id": self._last_id + 1, "first_week": week, **folded._asdict(), **others}
            dialects.insert_all(
                connection, self._table, [tables.in_order(self._table, row)], "DO NOTHING"
            )
            self._note(self._last_id + 1, week, folded)
        return self.ids[folded], folded

    def _fold(self, key: Key, week: int) -> Key:
        for allowance in self._allowances:
            if key not in self.ids:
                key = allowance.fold(key, week)
        if key in self.ids or self._last_id < MOST_ROWS:
            return key
        return key._replace(**dict.fromkeys(self._limited, OTHER))

    def _catch_up(self, connection: Connection) -> None:
        c = self._table.c
        query = select(c.id, c.first_week, *(c[name] for name in self._key_class._fields))
        newer = query.where(c.id > self._last_id).order_by(c.id)
        for identity, week, *names in connection.execute(newer):
            self._note(identity, week, self._key_class._make(names))

    def _note(self, identity: int, week: int, key: Key) -> None:
        self.ids[key] = self._last_id = identity
        for allowance in self._allowances:
            allowance.note(key, week)


class Dimensions:
    def __init__(self) -> None:
        self.slices = Dimension(tables.slices, SliceKey, SLICE_LIMITS)
        self.signatures = Dimension(tables.signatures, SignatureKey, SIGNATURE_LIMITS)
        self.retry_kinds = Dimension(tables.retry_kinds, RetryKindKey, RETRY_KIND_LIMITS)
        self.schema_lengths: dict[str, int] = {}
