"""Removes every stored text that could hold an input. Counts, types and constant names stay.

The inputs are gone, so nothing can be compared with them. A name or schema is taken for the
program's own where the calls of several inputs share it.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, select, update

from parsewatch.diagnosis.schema.text import load_schema, schema_text
from parsewatch.privacy.names import is_identifier, masked_name
from parsewatch.privacy.schema_parts import parts_of, pruned
from parsewatch.warehouse import dialects, rows, tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.limits import OTHER
from parsewatch.warehouse.remnants import NAME_COLUMNS, rename, renew_writers
from parsewatch.warehouse.retention import clear_disk

_SEVERAL_INPUTS = 3
_CALLS_A_STEP = 2_000
_c, _slices, _signatures = tables.calls.c, tables.slices.c, tables.signatures.c


def count_calls(warehouse: Warehouse) -> int:
    with warehouse.reading() as connection:
        return connection.scalar(select(func.count()).select_from(tables.calls)) or 0


def scrub(warehouse: Warehouse, advance: Callable[[int], None] = lambda _: None) -> bool:
    """As `clear_disk`. It may be stopped and run again."""
    with warehouse.writing() as connection:
        dialects.lock(connection)
        names = _scrub_names(connection)
        fields = _scrub_schemas(connection)
        _scrub_signatures(connection, fields)
        connection.execute(update(tables.predictors).values(model=b""))
        renew_writers(connection)
    _scrub_calls(warehouse, cache(partial(_kept, names)), fields, advance)
    return clear_disk(warehouse, rewrite=True)


def _kept(shared: set[str], name: str) -> str:
    return masked_name(name) if is_identifier(name) or name in shared else OTHER


def _is_shared(connection: Connection, column: Any, value: str) -> bool:
    """Whether several inputs had it. A call that has no hash, or was pruned, counts as one."""
    slices, daily = select(_slices.id).where(column == value), tables.daily_calls.c
    inputs = select(func.coalesce(_c.input_hash, _c.key)).where(_c.slice_id.in_(slices)).distinct()
    found = len(connection.scalars(inputs.limit(_SEVERAL_INPUTS)).all())
    if found == _SEVERAL_INPUTS:
        return True
    ever = connection.scalar(select(func.sum(daily.calls)).where(daily.slice_id.in_(slices))) or 0
    left = connection.scalar(select(func.count()).where(_c.slice_id.in_(slices))) or 0
    return found + ever - left >= _SEVERAL_INPUTS


def _scrub_names(connection: Connection) -> set[str]:
    """Gives the names that several inputs share."""
    shared: set[str] = set()
    for column in NAME_COLUMNS:
        names = connection.scalars(select(_slices[column]).distinct()).all()
        doubtful = [name for name in names if not is_identifier(name)]
        shared.update(name for name in doubtful if _is_shared(connection, _slices[column], name))
        for name in names:
            if (kept := _kept(shared, name)) != name:
                rename(connection, column, name, kept)
    kinds = tables.retry_kinds.c
    for each in (kinds.mechanism, kinds.retry_model, _signatures.schema, _signatures.shape):
        _replace(connection, each, partial(_kept, shared))
    return shared


def _scrub_schemas(connection: Connection) -> set[str]:
    """Leaves the names and types of the shared ones, and gives those names."""
    schemas, names = tables.schemas.c, {"", "*"}
    for digest, text in connection.execute(select(schemas.digest, schemas.text)).all():
        if _is_shared(connection, _slices.schema_digest, digest):
            shape = pruned(load_schema(text), lambda n: masked_name(n) == n, lambda _: False)
            names |= parts_of(shape).names
            this = update(tables.schemas).where(schemas.digest == digest)
            connection.execute(this.values(text=schema_text(shape)))
        else:
            connection.execute(delete(tables.schemas).where(schemas.digest == digest))
    return names


def _scrub_signatures(connection: Connection, fields: set[str]) -> None:
    connection.execute(update(tables.signatures).values(detail="", evidence=""))
    _replace(connection, _signatures.field, partial(_field, fields))


def _field(names: set[str], field: str) -> str:
    return field if names.issuperset(field.replace("[]", "").split(".")) else ""


def _replace(connection: Connection, column: Any, new: Callable[[str], str]) -> None:
    for old in connection.scalars(select(column).distinct()).all():
        if old and new(old) != old:
            statement = update(column.table).where(column == old)
            connection.execute(statement.values({column.name: new(old)}))


def _scrub_calls(
    warehouse: Warehouse,
    name: Callable[[str], str],
    fields: set[str],
    advance: Callable[[int], None],
) -> None:
    page = select(_c.key, _c.detail, _c.finish_reason).order_by(_c.key).limit(_CALLS_A_STEP)
    rewrite = update(tables.calls).where(_c.key == bindparam("call")).values(sample_weight=0)
    last = b""
    while True:
        with warehouse.writing_a_step() as connection:
            found = connection.execute(page.where(_c.key > last)).all()
            changes = [
                {
                    "call": key,
                    "detail": detail and _wordless(detail, name, fields),
                    "finish_reason": reason and name(reason),
                }
                for key, detail, reason in found
                if detail or (reason and name(reason) != reason)
            ]
            if changes:
                connection.execute(rewrite, changes)
        if not found:
            return
        last = found[-1].key
        advance(len(found))


def _wordless(stored: str, name: Callable[[str], str], fields: set[str]) -> str:
    detail = rows.decode_detail(stored)
    for attempt in detail.attempts:
        attempt.output = attempt.error = attempt.tool_name = None
        for fact, value in attempt.facts().items():
            if isinstance(value, str):
                setattr(attempt, fact, name(value))
        for finding in attempt.findings:
            finding.field = _field(fields, finding.field or "") or None
            finding.shape, finding.detail = name(finding.shape), ""
            finding.start = finding.end = None
    # Without one, the call goes by its digest.
    detail.id, detail.input_hash = (
        key if key and (key.isdigit() or name(key) == key) else None
        for key in (detail.id, detail.input_hash)
    )
    if detail.names:
        detail.names = {key: value and name(value) for key, value in detail.names.items()}
        detail.names["schema"] = None
    return rows.encode_detail(detail)
