"""Writes batches of calls with their rollups, each call once however often it arrives."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import Connection, delete, select

from parsewatch import migrations
from parsewatch.records import Attempt, Call, Drop, Finding
from parsewatch.warehouse import dialects, rows, tables
from parsewatch.warehouse.connection import Warehouse, WarehouseError
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, microseconds, week_number
from parsewatch.warehouse.dimensions import OTHER, Dimension, Dimensions, Key
from parsewatch.warehouse.keys import SignatureKey
from parsewatch.warehouse.rollups import Rollups, retries_in

MOST_CALLS_A_BATCH = 10_000
EVIDENCE_CHARACTERS = 48

_STATE = (
    f"SELECT value, (SELECT version_num FROM {migrations.VERSION_TABLE})"
    f" FROM {tables.properties.name} WHERE name = 'warehouse_id'"
)
_IF_LONGER = (
    "(digest) DO UPDATE SET text = excluded.text"
    f" WHERE length(excluded.text) > length({tables.schemas.name}.text)"
)
_ANY_PRUNED = f"SELECT 1 FROM {tables.pruned_calls.name} LIMIT 1"


class _Entry(Struct, gc=False):
    """A call's row, and what the rollups need of it."""

    row: Any
    call: Call
    day: int
    signatures: list[list[int]]
    retries: list[tuple[int, Attempt]]


class Ingest:
    """One thread's way of writing. It remembers the ids of slices and signatures."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._warehouse_id: str | None = None
        self._dimensions = Dimensions()

    def write(self, calls: Sequence[Call], drops: Sequence[Drop] = ()) -> int:
        """Write all in one transaction, and give the number of calls that were new."""
        try:
            with self._warehouse.writing() as connection:
                added = self._write_calls(connection, calls) if calls else 0
                lost = sorted(map(_drop_row, drops))
                dialects.insert_all(connection, tables.drops, lost, "DO NOTHING")
                return added
        except BaseException:
            self._warehouse_id = None
            raise

    def _write_calls(self, connection: Connection, calls: Sequence[Call]) -> int:
        warehouse_id, revision = connection.exec_driver_sql(_STATE).one()
        if revision != migrations.REVISIONS[-1]:
            raise WarehouseError(migrations.too_new(self._warehouse.name, revision))
        if warehouse_id != self._warehouse_id:
            self._warehouse_id, self._dimensions = warehouse_id, Dimensions()
        made = [self._entry(connection, call) for call in calls]
        # Of calls with equal ids, the first is kept.
        entries = {entry.row.key: entry for entry in reversed(made)}
        ordered = [astuple(entries[key].row) for key in sorted(entries)]
        inserted = dialects.insert_new(connection, tables.calls, ordered)
        new = entries.keys() if inserted is None else inserted
        # Checked after the insert, which waits for a prune that is deleting the same call.
        if connection.exec_driver_sql(_ANY_PRUNED).first():
            new = new - _remove_pruned(connection, list(new))
        rollups = Rollups()
        for key in new:
            entry = entries[key]
            rollups.add(entry.call, entry.day, entry.row.slice_id, entry.signatures, entry.retries)
        rollups.write(connection)
        return len(new)

    def _entry(self, connection: Connection, call: Call) -> _Entry:
        time = microseconds(call.time)
        day = time // MICROSECONDS_A_DAY
        key = stored_key = rows.slice_key(call)
        slice_id = self._dimensions.slices.ids.get(key)
        if slice_id is None:
            slice_id, stored_key = self._dimensions.slices.resolve(
                connection, key, week_number(day)
            )
        if call.schema:
            self._add_schema(connection, stored_key.schema_digest, call.schema)
        signatures: list[list[int]] = []
        retries: list[tuple[int, Attempt]] = []
        lead = None
        first = call.attempts[0]
        if first.findings or not first.ok or len(call.attempts) > 1:
            response = call.first_response
            for attempt in call.attempts:
                signatures.append(self._signatures(connection, attempt, key.schema, day))
                if attempt is response and attempt.findings:
                    lead = signatures[-1][0]
            kinds = self._dimensions.retry_kinds
            retries = [(_id(kinds, connection, kind, day), a) for kind, a in retries_in(call)]
        row = rows.to_row(
            call,
            time,
            slice_id,
            folded=stored_key != key,
            signatures=tuple(s for found in signatures for s in found) if signatures else (),
            signature_id=lead,
        )
        return _Entry(row=row, call=call, day=day, signatures=signatures, retries=retries)

    def _add_schema(self, connection: Connection, digest: str, text: str) -> None:
        """A schema's wording follows its shape, once the collector knows that it is static."""
        lengths = self._dimensions.schema_lengths
        if digest != OTHER and len(text) > lengths.get(digest, 0):
            dialects.lock(connection)
            dialects.insert_all(connection, tables.schemas, [(digest, text)], _IF_LONGER)
            lengths[digest] = len(text)

    def _signatures(
        self, connection: Connection, attempt: Attempt, schema: str, day: int
    ) -> list[int]:
        ids = []
        for finding in attempt.findings:
            key = SignatureKey(
                schema=schema,
                category=finding.category,
                field=finding.field or "",
                shape=finding.shape,
                detail=finding.detail,
            )
            evidence = evidence_of(attempt, finding)
            ids.append(_id(self._dimensions.signatures, connection, key, day, evidence=evidence))
        return ids


def evidence_of(attempt: Attempt, finding: Finding) -> str:
    """As a signature keeps it."""
    return attempt.evidence(finding)[:EVIDENCE_CHARACTERS].replace("\0", "\ufffd")


def _id(
    dimension: Dimension[Key], connection: Connection, key: Key, day: int, **others: Any
) -> int:
    if known := dimension.ids.get(key):
        return known
    identity, _ = dimension.resolve(connection, key, week_number(day), **others)
    return identity


def _drop_row(drop: Drop) -> tuple[Any, ...]:
    stored = {"key": bytes.fromhex(drop.id), "time": microseconds(drop.time)}
    return tables.in_order(tables.drops, {**stored, "count": drop.count, "reason": drop.reason})


def _remove_pruned(connection: Connection, keys: list[bytes]) -> set[bytes]:
    column = tables.pruned_calls.c.key
    pruned = set(connection.scalars(select(column).where(column.in_(keys))))
    if pruned:
        connection.execute(delete(tables.calls).where(tables.calls.c.key.in_(pruned)))
    return pruned
