"""The warehouse's tables. Days count from 1970-01-01 in UTC, and times are in microseconds."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)

from parsewatch.warehouse.keys import RetryKindKey, SignatureKey, SliceKey

metadata = MetaData()


def _table(name: str, *parts: Any, **options: Any) -> Table:
    # The prefix lets an app keep its own tables in the same database.
    return Table(f"parsewatch_{name}", metadata, *parts, **options)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _dimension(name: str, key: tuple[str, ...], *others: Column[Any]) -> Table:
    """Gives each combination of names a small id."""
    identity = Column("id", Integer, primary_key=True, autoincrement=False)
    first_week = Column("first_week", Integer, nullable=False)
    stamp = Column("stamp", BigInteger)  # null in the rows that format 1 made
    return _table(name, identity, first_week, *_required(Text, *key), *others, stamp)


def _rollup(
    name: str, key: str, counts: str, tokens: str, milliseconds: str, added_tokens: str = ""
) -> Table:
    return _table(
        name,
        *(Column(column, Integer, primary_key=True) for column in key.split()),
        *_required(Integer, *counts.split()),
        *_required(BigInteger, *tokens.split()),
        *_required(Double, *milliseconds.split()),
        *(Column(n, BigInteger, nullable=False, server_default="0") for n in added_tokens.split()),
        sqlite_with_rowid=False,
    )


def _recent(daily: Table) -> Table:
    """The same totals for the `width` minutes from a `minute` on."""
    key = ["width", "minute", *daily.primary_key.columns.keys()[1:]]
    return _table(
        daily.name.replace("parsewatch_daily", "recent"),
        *(Column(name, Integer, primary_key=True) for name in key),
        *(Column(c.name, c.type, nullable=False) for c in daily.c if not c.primary_key),
        sqlite_with_rowid=False,
    )


def _partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


def in_order(table: Table, row: Mapping[str, Any]) -> tuple[Any, ...]:
    """A row that is given by name, as the bulk inserts take it. An absent column is null."""
    return tuple(row.get(column.name) for column in table.c)


properties = _table("properties", Column("name", Text, primary_key=True), *_required(Text, "value"))

schemas = _table("schemas", Column("digest", Text, primary_key=True), *_required(Text, "text"))

slices = _dimension("slices", SliceKey._fields)

signatures = _dimension(
    "signatures",
    SignatureKey._fields,
    Column("evidence", Text, nullable=False),
    Column("type", Integer),
    Column("untitled", Text, nullable=False, server_default=""),
)

failure_types = _table(
    "failure_types",
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("key", Text, nullable=False),
    Index("parsewatch_failure_types_by_key", "key", unique=True),
)

statuses = _table(
    "statuses",
    Column("id", Integer, primary_key=True, autoincrement=False),
    *_required(Integer, "type"),
    *_required(BigInteger, "time"),
    Column("until", BigInteger),
    *_required(Text, "app", "chain", "status", "note"),
)

retry_kinds = _dimension(
    "retry_kinds",
    RetryKindKey._fields[:-2],
    *(Column(name, Text, nullable=False, server_default="") for name in RetryKindKey._fields[-2:]),
)

# The order of the columns spares Postgres its alignment padding.
calls = _table(
    "calls",
    Column("time", BigInteger, nullable=False),
    Column("hash_bucket", BigInteger),
    Column("latency_ms", Double),
    Column("temperature", Double),
    Column("input_tokens", Integer),
    Column("output_tokens", Integer),
    Column("slice_id", Integer, nullable=False),
    Column("signature_id", Integer),
    Column("sample_weight", Integer, nullable=False),
    Column("outcome", SmallInteger, nullable=False),
    Column("key", LargeBinary, primary_key=True),
    Column("input_hash", LargeBinary),
    Column("finish_reason", Text),
    Column("prompt_measures", LargeBinary),
    Column("detail", Text),
    Column("fingerprint", LargeBinary),
    Column("cache_read_tokens", Integer),
    Column("cache_write_tokens", Integer),
    Column("provider", Text),
    Column("served_model", Text),
    Column("trace_id", LargeBinary),
    Column("labels", LargeBinary),
    Index("parsewatch_calls_by_slice", "slice_id", "time"),
    _partial_index("parsewatch_calls_by_hash", "hash_bucket", where="hash_bucket IS NOT NULL"),
    _partial_index("parsewatch_calls_detailed", "slice_id", "time", where="detail IS NOT NULL"),
    _partial_index(
        "parsewatch_calls_by_signature", "signature_id", "time", where="signature_id IS NOT NULL"
    ),
)

# Where to look for the calls with a label or a trace id. `sightings.py` describes the pages.
sightings = _table(
    "sightings",
    Column("kind", SmallInteger, primary_key=True),
    Column("span", Integer, primary_key=True),
    Column("page", BigInteger, primary_key=True),
    *_required(LargeBinary, "hashes", "places"),
    sqlite_with_rowid=False,
)

# Rollups outlive pruned calls, so the keys stay too: a replay must not count them again.
pruned_calls = _table(
    "pruned_calls",
    Column("key", LargeBinary, primary_key=True),
    Column("slice_id", Integer),
    Column("day", Integer),
    Column("fingerprint", LargeBinary),
    sqlite_with_rowid=False,
)

daily_calls = _rollup(
    "daily_calls",
    key="day slice_id",
    counts="calls responded rejected silent first_try recovered repaired failed provider_errors",
    tokens="input_tokens output_tokens retry_tokens",
    milliseconds="latency_ms retry_ms",
)
daily_findings = _rollup(
    "daily_findings",
    key="day signature_id slice_id",
    counts="calls silent retried recovered repairable mentions in_field provider_errors",
    tokens="tokens retry_tokens",
    milliseconds="retry_ms",
)
daily_retries = _rollup(
    "daily_retries",
    key="day retry_kind_id slice_id",
    counts="attempts recovered",
    tokens="input_tokens output_tokens",
    milliseconds="latency_ms",
    added_tokens="cache_read_tokens cache_write_tokens",
)

MINUTE_WIDTH, HOUR_WIDTH = 1, 60
RECENT = {daily: _recent(daily) for daily in (daily_calls, daily_findings, daily_retries)}
recent_calls = RECENT[daily_calls]

# Of the slice's calls on that day. Null in the rows that format 1 made.
daily_calls.append_column(Column("first_time", BigInteger))
daily_calls.append_column(Column("last_time", BigInteger))

drops = _table(
    "drops",
    Column("key", LargeBinary, primary_key=True),
    *_required(BigInteger, "time", "count"),
    *_required(Text, "reason"),
)

tallies = _table(
    "tallies",
    Column("key", LargeBinary, primary_key=True),
    *_required(BigInteger, "time", "count"),
    *_required(Text, "app", "kind", "place"),
    Index("parsewatch_tallies_by_time", "time"),
)

predictors = _table(
    "predictors",
    Column("version", Integer, primary_key=True, autoincrement=False),
    *_required(BigInteger, "time"),
    *_required(Text, "metrics"),
    *_required(LargeBinary, "model"),
)

announcements = _table(
    "announcements",
    Column("name", Text, primary_key=True),
    *_required(BigInteger, "time"),
    Column("stage", Text, nullable=False, server_default="sent"),
    Column("start", BigInteger),
    Column("usual_rate", Double),
    Column("held_until", BigInteger),
)
