"""Writes batches of calls with their rollups, each call once however often it arrives."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace
from sqlalchemy import Connection, delete, select

from parsewatch.records import Attempt, Call, Drop, Finding, Tally
from parsewatch.warehouse import dialects, recent, rows, tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, microseconds, week_number
from parsewatch.warehouse.dimensions import Dimension, Dimensions, Key
from parsewatch.warehouse.identity import Holder, Holders
from parsewatch.warehouse.keys import SliceKey
from parsewatch.warehouse.limits import OTHER
from parsewatch.warehouse.rollups import Rollups, retries_in
from parsewatch.warehouse.sightings import add_sightings
from parsewatch.warehouse.tallies import write_tallies

MOST_CALLS_A_BATCH = 10_000
EVIDENCE_CHARACTERS = 48

_IF_LONGER = (
    "(digest) DO UPDATE SET text = excluded.text"
    f" WHERE length(excluded.text) > length({tables.schemas.name}.text)"
)
_ANY_PRUNED = f"SELECT 1 FROM {tables.pruned_calls.name} LIMIT 1"


class _Entry(Struct, gc=False):
    """A call's row, and what the rollups need of it."""

    row: Any
    call: Call
    """The very object that was given, by which a caller knows one that is left out."""
    signatures: Sequence[list[int]]
    retries: Sequence[tuple[int, Attempt]]


class Ingest:
    """One thread's way of writing. It remembers the ids of slices and signatures."""

    def __init__(
        self, warehouse: Warehouse, on_taken_id: Callable[[Call], None] = lambda _: None
    ) -> None:
        """`on_taken_id` gets each call that is left out because a different one has its id."""
        self._warehouse = warehouse
        self._on_taken_id = on_taken_id
        self._dimensions = Dimensions()
        self._expired: tuple[Dimensions, int] | None = None

    def write(self, calls: Sequence[Call], counts: Sequence[Drop | Tally] = ()) -> int:
        """Write all in one transaction, and give the number of calls that were new."""
        try:
            added, left_out = self._write(calls, counts)
        except BaseException:
            self._dimensions.schema_lengths.clear()  # no stamp shows that a text was rolled back
            self._expired = None
            raise
        for call in left_out:
            self._on_taken_id(call)
        return added

    def _write(
        self, calls: Sequence[Call], counts: Sequence[Drop | Tally]
    ) -> tuple[int, list[Call]]:
        with self._warehouse.writing() as connection:
            dialects.keep_log(connection)
            self._dimensions = self._dimensions.checked(connection)
            first_recent = self._expire(connection)
            new, left_out = self._store(connection, calls)
            rollups = Rollups(first_recent)
            for e in new:
                rollups.add(e.call, e.row.time, e.row.slice_id, e.signatures, e.retries)
            rollups.write(connection)
            add_sightings(connection, ((e.row, e.call) for e in new))
            drops = sorted(_drop_row(each) for each in counts if isinstance(each, Drop))
            dialects.insert_all(connection, tables.drops, drops, "DO NOTHING")
            write_tallies(connection, [each for each in counts if isinstance(each, Tally)])
        return len(new), left_out

    def _expire(self, connection: Connection) -> int:
        """Gives the first minute that is kept. It has work once an hour, and after a restore."""
        first = recent.first_minute_kept()
        if self._expired != (self._dimensions, first) and recent.expire(connection, first):
            self._expired = self._dimensions, first
        return first

    def _store(
        self, connection: Connection, calls: Sequence[Call], *, shares_id: bool = False
    ) -> tuple[list[_Entry], list[Call]]:
        """The entries that were new, and the calls whose id belongs to a different one."""
        new, taken = _insert(connection, [self._entry(connection, c, shares_id) for c in calls])
        if not taken:
            return new, []
        holders = Holders(connection, {entry.row.key for entry in taken})
        left_out, sharing = [], []
        for entry in taken:
            holder = holders.of(entry.row.key, entry.call)
            if holder is Holder.ANOTHER_APP and not shares_id:
                sharing.append(entry.call)
            elif holder is not Holder.THIS_CALL:
                left_out.append(entry.call)
        also_new, also_left_out = self._store(connection, sharing, shares_id=True)
        return new + also_new, left_out + also_left_out

    def _entry(self, connection: Connection, call: Call, shares_id: bool) -> _Entry:
        given = call
        if shares_id or call.key:
            call = replace(call, key=rows.key_in_app(call) if shares_id else None)
        time = microseconds(call.time)
        day = time // MICROSECONDS_A_DAY
        key = stored_key = rows.slice_key(call)
        slice_id = self._dimensions.slices.ids.get(key)
        if slice_id is None:
            slice_id, stored_key = self._dimensions.slices.resolve(
                connection, key, week_number(day)
            )
        digest = stored_key.schema_digest
        if call.schema and len(call.schema) > self._dimensions.schema_lengths.get(digest, 0):
            self._add_schema(connection, digest, call.schema)
        # Two empty lists for each clean call would keep the garbage collector busy.
        signatures: Sequence[list[int]] = ()
        retries: Sequence[tuple[int, Attempt]] = ()
        lead = None
        first = call.attempts[0]
        if first.findings or not first.ok or len(call.attempts) > 1:
            response, untitled = call.first_response, _untitled(stored_key)
            signatures = []
            for attempt in call.attempts:
                signatures.append(self._signatures(connection, attempt, key.schema, untitled, day))
                if attempt is response and attempt.findings:
                    lead = signatures[-1][0]
            kinds = self._dimensions.retry_kinds
            retries = [(_id(kinds, connection, kind, day), a) for kind, a in retries_in(call)]
        row = rows.to_row(
            call,
            time,
            slice_id,
            folded_into=None if stored_key == key else stored_key,
            signatures=tuple(s for found in signatures for s in found) if signatures else (),
            signature_id=lead,
        )
        return _Entry(row=row, call=given, signatures=signatures, retries=retries)

    def _add_schema(self, connection: Connection, digest: str, text: str) -> None:
        """A schema's wording follows its shape, once the collector knows that it is static."""
        if digest != OTHER:
            dialects.lock(connection)
            dialects.insert_all(connection, tables.schemas, [(digest, text)], _IF_LONGER)
            self._dimensions.schema_lengths[digest] = len(text)

    def _signatures(
        self, connection: Connection, attempt: Attempt, schema: str, untitled: str, day: int
    ) -> list[int]:
        ids, known = [], self._dimensions.signatures
        for finding in attempt.findings:
            key = rows.signature_key(schema, finding)
            evidence = evidence_of(attempt, finding)
            ids.append(_id(known, connection, key, day, evidence=evidence, untitled=untitled))
        return ids


def _untitled(key: SliceKey) -> str:
    """What stands in for a schema's title, so that schemas without one do not share a limit."""
    if key.schema:
        return ""
    return key.chain if key.schema_digest in ("", OTHER) else key.schema_digest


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


def _insert(connection: Connection, entries: list[_Entry]) -> tuple[list[_Entry], list[_Entry]]:
    """Gives the entries that were new, and those whose key was taken, also by an earlier one."""
    if not entries:
        return [], []
    first_with = {entry.row.key: entry for entry in reversed(entries)}
    new = _insert_unpruned(connection, first_with)
    if len(new) == len(entries):
        return entries, []
    taken = [e for e in entries if e.row.key not in new or first_with[e.row.key] is not e]
    return [first_with[key] for key in new], taken


def _insert_unpruned(connection: Connection, entries: Mapping[bytes, _Entry]) -> set[bytes]:
    """Gives the keys that were new."""
    on_sqlite, keys = dialects.is_sqlite(connection), set(entries)
    if on_sqlite:  # so that an erased call does not reach the file again
        keys -= _pruned(connection, keys)
    ordered = [astuple(entries[key].row) for key in sorted(keys)]
    inserted = dialects.insert_new(connection, tables.calls, ordered) if keys else None
    keys = keys if inserted is None else inserted
    # On Postgres, the insert may have waited for a prune that was deleting the same call.
    if not on_sqlite and (pruned := _pruned(connection, keys)):
        connection.execute(delete(tables.calls).where(tables.calls.c.key.in_(pruned)))
        keys -= pruned
    return keys


def _pruned(connection: Connection, keys: set[bytes]) -> set[bytes]:
    if not connection.exec_driver_sql(_ANY_PRUNED).first():
        return set()
    column = tables.pruned_calls.c.key
    return set(connection.scalars(select(column).where(column.in_(keys))))
