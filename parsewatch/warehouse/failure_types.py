"""Signatures, the failure types that they are given, and when each slice began."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import NamedTuple

from sqlalchemy import Connection, Table, bindparam, func, select, update

from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.calls import located
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, as_date, as_datetime, day_number
from parsewatch.warehouse.keys import SignatureKey
from parsewatch.warehouse.scope import Scope
from parsewatch.warehouse.spans import FIRST_TIME

_s, _t = tables.signatures.c, tables.failure_types.c
_TYPED = select(func.count(_s.type))


class Signature(NamedTuple):
    id: int
    schema: str
    category: str
    field: str
    shape: str
    detail: str
    evidence: str
    type: int | None


class Slice(NamedTuple):
    id: int
    app: str
    chain: str
    model: str
    prompt_version: str
    first_seen: datetime
    responded: int

    @property
    def place(self) -> tuple[str, str]:
        return self.app, self.chain


def read_signatures(warehouse: Warehouse) -> list[Signature]:
    query = select(*(_s[name] for name in Signature._fields)).order_by(_s.id)
    with warehouse.reading() as connection:
        return [Signature(*row) for row in connection.execute(query).all()]


def read_slices(warehouse: Warehouse, scope: Scope) -> list[Slice]:
    """The slices with calls in the scope, in the order in which they began."""
    daily, slices = tables.daily_calls.c, tables.slices.c
    spans = (
        select(
            daily.slice_id,
            func.min(FIRST_TIME).label("first_seen"),
            func.sum(daily.responded).label("responded"),
        )
        .where(*scope.day_conditions(daily.day), *scope.slice_conditions(daily.slice_id))
        .group_by(daily.slice_id)
        .subquery()
    )
    names = (slices.id, slices.app, slices.chain, slices.model, slices.prompt_version)
    query = (
        select(*names, spans.c.first_seen, spans.c.responded)
        .join(spans, spans.c.slice_id == slices.id)
        .order_by(spans.c.first_seen, slices.id)
    )
    with warehouse.reading() as connection:
        rows = connection.execute(query).all()
    return [Slice(**row._asdict())._replace(first_seen=as_datetime(row.first_seen)) for row in rows]


def first_and_last_days(warehouse: Warehouse, scope: Scope) -> dict[int, tuple[date, date]]:
    """The first and last day on which each signature was a call's first finding in the scope."""
    daily = tables.daily_findings.c
    during = *scope.day_conditions(daily.day), *scope.slice_conditions(daily.slice_id + 0)
    rows = select(daily.day, daily.signature_id).where(*during, daily.calls > 0)
    with warehouse.reading() as connection:
        # SQLite sorts in order to group, and drops the repeats of the primary key's start for free.
        seen = (rows.distinct() if dialects.is_sqlite(connection) else rows).subquery().c
        query = select(seen.signature_id, func.min(seen.day), func.max(seen.day))
        found = connection.execute(query.group_by(seen.signature_id)).all()
    return {signature: (as_date(first), as_date(last)) for signature, first, last in found}


def is_stale(warehouse: Warehouse) -> bool:
    """Whether a signature has no type yet."""
    with warehouse.reading() as connection:
        return connection.scalar(select(_s.id).where(_s.type.is_(None)).limit(1)) is not None


def count_typed(warehouse: Warehouse) -> int:
    with warehouse.reading() as connection:
        return connection.scalar(_TYPED) or 0


def may_write(
    warehouse: Warehouse, table: Table = tables.signatures, privilege: str = "UPDATE"
) -> bool:
    if warehouse.path:
        return not warehouse.path.exists() or dialects.can_write_file(warehouse.path)
    allowed = func.has_table_privilege(table.name, privilege)
    query = select(allowed & (func.current_setting("transaction_read_only") == "off"))
    with warehouse.reading() as connection:
        return bool(connection.scalar(query))


def assign_types(warehouse: Warehouse, types: Mapping[int, int], typed_before: int) -> bool:
    """Give signatures their types, unless another job has assigned some in the meantime."""
    statement = update(tables.signatures).where(_s.id == bindparam("signature"))
    with warehouse.writing() as connection:
        dialects.lock(connection)
        if connection.scalar(_TYPED) != typed_before:
            return False
        connection.execute(statement, [{"signature": s, "type": t} for s, t in types.items()])
        # A key is random, since one made of a signature's words could give them away.
        rows = [(identity, f"t{secrets.randbits(44):011x}") for identity in {*types.values()}]
        dialects.insert_all(connection, tables.failure_types, rows, "(id) DO NOTHING")
        return True


def adopt_type(
    connection: Connection,
    its_id: int,
    key: str,
    signatures: Sequence[SignatureKey],
    known_as: int | None,
) -> list[int]:
    """Take over another warehouse's type, and give the types that its signatures have here.

    A signature that has a type keeps it. A type that is new here keeps its key, and its id if
    that is free.
    """
    dialects.lock(connection)
    found: dict[int, int | None] = {}
    for each in signatures:
        query = select(_s.id, _s.type).filter_by(**each._asdict())
        found |= {row.id: row.type for row in connection.execute(query)}
    local = sorted(set(filter(None, found.values())))
    if untyped := [signature for signature, has in found.items() if has is None]:
        identity = connection.scalar(select(_t.id).where(_t.key == key)) or known_as
        identity = identity or (local[0] if local else _add_type(connection, its_id, key))
        connection.execute(update(tables.signatures).where(_s.id.in_(untyped)), {"type": identity})
        return list(dict.fromkeys([identity, *local]))
    return local


def _add_type(connection: Connection, identity: int, key: str) -> int:
    if connection.scalar(select(_t.id).where(_t.id == identity)):
        identity = connection.execute(select(func.max(_t.id))).scalar_one() + 1
    connection.execute(tables.failure_types.insert(), {"id": identity, "key": key})
    return identity


def read_keys(warehouse: Warehouse) -> dict[int, str]:
    with warehouse.reading() as connection:
        return {row.id: row.key for row in connection.execute(select(_t.id, _t.key))}


def find_type(warehouse: Warehouse, name: str) -> int | None:
    """The id of the type that has this id or key."""
    names = read_keys(warehouse).items()
    return next((identity for identity, key in names if name in (str(identity), key)), None)


def latest_times(warehouse: Warehouse, scope: Scope, limit: int) -> list[datetime]:
    """When the latest stored calls of the scope's types were made, newest first."""
    time, (first, end) = tables.calls.c.time, scope.times
    # Postgres would read and sort all of them, so the last days are tried first.
    starts = {max(_start_of_last(warehouse, scope, limit), first), first}
    with warehouse.reading() as connection:
        for start in sorted(starts, reverse=True):
            query = select(time).where(*located(scope, start, end)).order_by(time.desc())
            if len(found := connection.scalars(query.limit(limit)).all()) == limit:
                break
    return [*map(as_datetime, found)]


def _start_of_last(warehouse: Warehouse, scope: Scope, calls: int) -> int:
    """The last midnight after which the scope's types have had so many calls."""
    for row in reversed(warehouse.totals("findings", scope.whole_days, ["day"], ["calls"])):
        if (calls := calls - row["calls"]) <= 0:
            return day_number(row["day"]) * MICROSECONDS_A_DAY
    return scope.times[0]
