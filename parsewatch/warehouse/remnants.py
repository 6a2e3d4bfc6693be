"""What erased calls leave outside their own rows: names, schemas and the words of signatures."""

import uuid
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from sqlalchemy import Connection, delete, exists, func, select, update

from parsewatch.records import Attempt, Finding
from parsewatch.warehouse import rows, tables
from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.ingest import evidence_of
from parsewatch.warehouse.limits import OTHER
from parsewatch.warehouse.properties import get_property, set_property

_c, _slices, _signatures = tables.calls.c, tables.slices.c, tables.signatures.c
_MOST_CALLS_SEARCHED = 2_000
_PROPERTY = "erased"

# Each name of a slice, and the columns elsewhere that repeat it.
NAME_COLUMNS: dict[str, list[Any]] = {
    "app": [tables.statuses.c.app],
    "chain": [_signatures.untitled, tables.statuses.c.chain],
    "model": [tables.retry_kinds.c.retry_model, tables.retry_kinds.c.served_model],
    "prompt_version": [],
    "schema": [_signatures.schema],
    "schema_digest": [_signatures.untitled],
}


class _Erased(msgspec.Struct):
    """It is stored with each step of an erasure, so that stopping one leaves nothing for good."""

    calls_of_slice: dict[int, int] = {}
    """Of all erasures so far."""
    slices: set[int] = set()
    """These and the signatures are yet to be gone through."""
    signatures: set[int] = set()
    quoting: set[int] = set()
    """The signatures whose evidence is an erased call's."""

    @classmethod
    def read(cls, connection: Connection) -> "_Erased":
        return msgspec.json.decode(get_property(connection, _PROPERTY) or "{}", type=cls)

    def write(self, connection: Connection) -> None:
        set_property(connection, _PROPERTY, msgspec.json.encode(self).decode())


def note_remnants(connection: Connection, deleted: Sequence[Any]) -> None:
    """For rows of `calls` that have just been erased. Call it with `dialects.lock` held."""
    erased, quoted = _Erased.read(connection), set()
    for row in deleted:
        erased.slices.add(row.slice_id)
        erased.calls_of_slice[row.slice_id] = erased.calls_of_slice.get(row.slice_id, 0) + 1
        if row.detail:
            found = _findings(rows.decode_detail(row.detail))
            quoted |= {(its, evidence_of(attempt, finding)) for its, attempt, finding in found}
    signatures = {signature for signature, _ in quoted}
    stored = select(_signatures.id, _signatures.evidence).where(_signatures.id.in_(signatures))
    erased.signatures |= signatures
    erased.quoting |= {row.id for row in connection.execute(stored) if tuple(row) in quoted}
    erased.write(connection)


def remove_remnants(connection: Connection) -> None:
    """Those that were noted. What other calls hold too stays."""
    erased = _Erased.read(connection)
    _remove_schemas(connection, erased.slices)
    _remove_names(connection, erased.calls_of_slice)
    for signature in erased.signatures:
        _reword(connection, signature, is_theirs=signature in erased.quoting)
    _Erased(erased.calls_of_slice).write(connection)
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


def _remove_names(connection: Connection, calls_of_slice: Mapping[int, int]) -> None:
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


def _reword(connection: Connection, signature: int, *, is_theirs: bool) -> None:
    """Give a signature the evidence of a call that is left, or no words where none is."""
    this = _signatures.id == signature
    stored = connection.execute(select(_signatures.evidence, _signatures.field).where(this)).one()
    words: dict[str, str] = {"evidence": "", "detail": ""}
    for attempt, finding in _other_findings(connection, signature):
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
            found = _findings(rows.decode_detail(detail))
            yield from ((attempt, finding) for its, attempt, finding in found if its == signature)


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


def _findings(detail: rows.Detail) -> Iterator[tuple[int, Attempt, Finding]]:
    """Each with its signature."""
    found = ((attempt, finding) for attempt in detail.attempts for finding in attempt.findings)
    return ((its, *each) for its, each in zip(detail.signatures, found, strict=True))


def _is_in_a_schema(connection: Connection, field: str) -> bool:
    name = field.rpartition(".")[2].replace("[]", "")
    has_it = tables.schemas.c.text.contains(f'"{name}"', autoescape=True)
    return bool(connection.scalar(select(exists().where(has_it))))
