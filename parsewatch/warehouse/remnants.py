"""What erased calls leave outside their own rows: names, schemas and the words of signatures."""

import uuid
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from sqlalchemy import Connection, delete, exists, func, select, update

from parsewatch.records import Attempt, Finding
from parsewatch.warehouse import rows, tables
from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.ingest import evidence_of
from parsewatch.warehouse.limits import OTHER
from parsewatch.warehouse.properties import set_property

_c, _slices, _signatures = tables.calls.c, tables.slices.c, tables.signatures.c
_MOST_CALLS_SEARCHED = 2_000

# Each name of a slice, and the columns elsewhere that repeat it.
NAME_COLUMNS: dict[str, list[Any]] = {
    "app": [tables.statuses.c.app],
    "chain": [_signatures.untitled, tables.statuses.c.chain],
    "model": [tables.retry_kinds.c.retry_model, tables.retry_kinds.c.served_model],
    "prompt_version": [],
    "schema": [_signatures.schema],
    "schema_digest": [_signatures.untitled],
}


def remove_remnants(connection: Connection, erased: Sequence[Any]) -> None:
    """`erased` are rows of `calls` that have just been deleted. What others hold too stays."""
    calls_of_slice = Counter(row.slice_id for row in erased)
    _remove_schemas(connection, calls_of_slice)
    _remove_names(connection, calls_of_slice)
    details = [rows.decode_detail(row.detail) for row in erased if row.detail]
    for signature in {signature for detail in details for signature in detail.signatures}:
        theirs = {evidence_of(*found) for each in details for found in _findings(each, signature)}
        _reword(connection, signature, theirs)
    renew_writers(connection)


def rename(connection: Connection, column: str, name: str, new_name: str) -> None:
    for each in (_slices[column], *NAME_COLUMNS[column]):
        connection.execute(update(each.table).where(each == name).values({each.name: new_name}))


def renew_writers(connection: Connection) -> None:
    """Have every writer read names and schemas anew, since it remembers their ids."""
    set_property(connection, "warehouse_id", uuid.uuid4().hex)


def _remove_schemas(connection: Connection, slice_ids: Collection[int]) -> None:
    schemas = tables.schemas.c
    theirs = select(_slices.schema_digest).where(_slices.id.in_(slice_ids))
    for digest, text in connection.execute(
        select(schemas.digest, schemas.text).where(schemas.digest.in_(theirs))
    ).all():
        users = select(_slices.id).where(_slices.schema_digest == digest)
        if not connection.scalar(select(exists().where(_c.slice_id.in_(users)))):
            connection.execute(delete(tables.schemas).where(schemas.digest == digest))
            _remove_models_with(connection, text)


def _remove_models_with(connection: Connection, schema: str) -> None:
    """A predictor keeps the schemas of the calls that it learnt from."""
    predictors = tables.predictors.c
    for version, model in connection.execute(select(predictors.version, predictors.model)).all():
        with suppress(zlib.error):
            if msgspec.json.encode(schema) in zlib.decompress(model):
                holder = update(tables.predictors).where(predictors.version == version)
                connection.execute(holder.values(model=b""))


def _remove_names(connection: Connection, calls_of_slice: Counter[int]) -> None:
    """By the rollups, since the trend of calls that were pruned for their age needs its names."""
    daily = tables.daily_calls.c
    totals = select(daily.slice_id, func.sum(daily.calls)).where(daily.slice_id.in_(calls_of_slice))
    emptied = [
        slice_id
        for slice_id, calls in connection.execute(totals.group_by(daily.slice_id))
        if calls == calls_of_slice[slice_id]
    ]
    for column in NAME_COLUMNS:
        names = select(_slices[column]).where(_slices[column] != "")
        only_theirs = names.where(_slices.id.in_(emptied)).except_(
            names.where(_slices.id.not_in(emptied))
        )
        for name in connection.scalars(only_theirs).all():
            rename(connection, column, name, OTHER)


def _reword(connection: Connection, signature: int, their_evidence: set[str]) -> None:
    """Give a signature the evidence of a call that is left, or no words where none is."""
    this = _signatures.id == signature
    stored = connection.execute(select(_signatures.evidence, _signatures.field).where(this)).one()
    words: dict[str, str] = {"evidence": "", "detail": ""}
    for attempt, finding in _other_findings(connection, signature):
        is_theirs = stored.evidence in their_evidence
        words = {"evidence": evidence_of(attempt, finding) if is_theirs else stored.evidence}
        if words["evidence"] or not stored.evidence:
            break
    if "detail" in words and not _is_in_a_schema(connection, stored.field):
        words["field"] = ""
    connection.execute(update(tables.signatures).where(this).values(words))


def _other_findings(connection: Connection, signature: int) -> Iterator[tuple[Attempt, Finding]]:
    """Those of the calls that it leads, which an index finds, then of the days that mention it."""
    for search, most in _searches(connection, signature):
        query = select(_c.detail).where(_c.detail.is_not(None), search).order_by(_c.time.desc())
        for detail in connection.scalars(query.limit(most)).all():
            yield from _findings(rows.decode_detail(detail), signature)


def _searches(connection: Connection, signature: int) -> Iterator[tuple[Any, int]]:
    """The cheapest first, since the latest call nearly always ends the search."""
    yield _c.signature_id == signature, 1
    yield _c.signature_id == signature, _MOST_CALLS_SEARCHED
    daily = tables.daily_findings.c
    mentions = select(daily.day, daily.slice_id).where(daily.signature_id == signature)
    for day, slice_id in connection.execute(mentions.order_by(daily.day.desc())).all():
        start = day * MICROSECONDS_A_DAY
        during = _c.time.between(start, start + MICROSECONDS_A_DAY - 1)
        yield (
            (_c.slice_id == slice_id) & during & _c.signature_id.is_not(None),
            _MOST_CALLS_SEARCHED,
        )


def _findings(detail: rows.Detail, signature: int) -> Iterator[tuple[Attempt, Finding]]:
    found = ((attempt, finding) for attempt in detail.attempts for finding in attempt.findings)
    return (each for each, its in zip(found, detail.signatures, strict=True) if its == signature)


def _is_in_a_schema(connection: Connection, field: str) -> bool:
    name = field.rpartition(".")[2].replace("[]", "")
    has_it = tables.schemas.c.text.contains(f'"{name}"', autoescape=True)
    return bool(connection.scalar(select(exists().where(has_it))))
