"""Sums over the rollups, for any range of time.

Each groups by one of `minute`, `hour`, `day` and `week` (its Monday), and by `app`, `chain`,
`model`, `prompt_version`, `schema` and `hash_key_id`. A name that was not recorded is "".

calls
    `calls` = `first_try` + `recovered` + `failed`; `repaired` is the part of `recovered` that a
    local repair mended. `responded` got a response; of those, the first response was `rejected`,
    or accepted with a finding (`silent`). `provider_errors` counts attempts. `input_tokens`,
    `output_tokens` and `latency_ms` cover all attempts; `retry_tokens` and `retry_ms` those after
    the first response.
findings, also by `signature`, `type`, `category`, `field`, `shape` and `detail`
    `calls` whose first response has this as its first finding; of those, `silent`, `retried` by a
    model, `recovered` in any way and `repairable`, with the first response's `tokens`,
    `retry_tokens` and `retry_ms`. `mentions` counts first responses that have it in any place,
    and `in_field` those in which it is the first finding of its field.
    `provider_errors` counts attempts, and is the only measure of the provider's categories.
retries, also by `number` (2 for the first retry), `category` (of the response before it),
`mechanism`, `retry_model`, `temperature`, `provider` and `served_model`
    Model `attempts` that followed a rejected response, how many `recovered` (if only by a repair of
    their output), and their `input_tokens`, `output_tokens`, `cache_read_tokens`,
    `cache_write_tokens` and `latency_ms`. No provider errors, hits of LangChain's cache or repairs.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal

from sqlalchemy import (
    BigInteger,
    Connection,
    Double,
    FromClause,
    Integer,
    Select,
    Table,
    bindparam,
    cast,
    func,
    literal_column,
    select,
    union_all,
)

from parsewatch.warehouse import dialects, rollups, stretches, tables
from parsewatch.warehouse.days import (
    EPOCH_WEEKDAY,
    MICROSECONDS_A_DAY,
    MICROSECONDS_A_MINUTE,
    MICROSECONDS_AN_HOUR,
    as_date,
    as_datetime,
)
from parsewatch.warehouse.recounting import recount
from parsewatch.warehouse.scope import EVERYTHING, Scope
from parsewatch.warehouse.stretches import SINGLE_CALLS, Stretch

Rollup = Literal["calls", "findings", "retries"]

_TABLES = {
    "calls": tables.daily_calls,
    "findings": tables.daily_findings,
    "retries": tables.daily_retries,
}
_DIMENSIONS = {
    "signature_id": tables.signatures,
    "retry_kind_id": tables.retry_kinds,
    "slice_id": tables.slices,
}
_CONDITIONS: dict[str, Callable[[Scope, Any], list[Any]]] = {
    "signature_id": Scope.signature_conditions,
    "retry_kind_id": Scope.retry_conditions,
    "slice_id": Scope.slice_conditions,
}
_FIRST_TIME, _LAST_TIME = EVERYTHING.times
_MOST_DAYS_LISTED = 800
_MOST_TYPES_LOOKED_UP = 20
_WIDTHS = {
    "minute": MICROSECONDS_A_MINUTE,
    "hour": MICROSECONDS_AN_HOUR,
    "day": MICROSECONDS_A_DAY,
    "week": MICROSECONDS_A_DAY,
}
_READERS: dict[str, Callable[[Any], Any]] = {
    "minute": lambda minute: as_datetime(minute * MICROSECONDS_A_MINUTE),
    "hour": lambda hour: as_datetime(hour * MICROSECONDS_AN_HOUR),
    "day": as_date,
    "week": as_date,
    "number": int,
    "temperature": lambda text: float(text) if text[-1:].isdigit() else None,
}


def read(
    connection: Connection,
    rollup: Rollup,
    scope: Scope,
    by: Sequence[str],
    measures: Sequence[str] | None,
) -> list[dict[str, Any]]:
    table = _TABLES[rollup]
    measures = measures or rollups.measures(table)
    sources = {name: _source(name, table) for name in by}
    widths = {_WIDTHS[name] for name in by if name in _WIDTHS} or {MICROSECONDS_A_DAY}
    if len(widths) > 1:
        raise ValueError("Totals are grouped by one of minute, hour and day at a time.")
    (width,) = widths
    parts = stretches.split(connection, scope, width)
    # An empty stretch gives the one row of zeros, where there are no groups.
    rolled_up = [part for part in parts if part.width != SINGLE_CALLS] or [Stretch(width, 0, 0)]
    selects = [_sums(connection, table, scope, p, sources, measures, width) for p in rolled_up]
    query = _by_name(table, union_all(*selects).subquery(), sources, measures)
    names = [*sources, *measures]
    rows = [dict(zip(names, row, strict=True)) for row in connection.execute(query).all()]
    if recounted := [
        row | dict.fromkeys(_WIDTHS, row["time"]) | {"week": _monday(row["time"])}
        for part in parts
        if part.width == SINGLE_CALLS
        for row in recount(connection, table, scope, part, width)
    ]:
        rows = _merged(rows + recounted, [*sources], measures)
    for name in _READERS.keys() & sources:
        for row in rows:
            row[name] = _READERS[name](row[name])
    return rows


def _source(name: str, table: Table) -> str:
    """The part of the rollup's key that leads to a name."""
    if name in _WIDTHS:
        return "time"
    for key in reversed(_ids(table)):
        if name in _DIMENSIONS[key].c or key == f"{name}_id":
            return key
    raise ValueError(f"These totals cannot be grouped by {name!r}.")


def _ids(table: Table) -> list[str]:
    return [column.name for column in table.primary_key if column.name in _DIMENSIONS]


def _sums(
    connection: Connection,
    daily: Table,
    scope: Scope,
    stretch: Stretch,
    sources: dict[str, str],
    measures: Sequence[str],
    width: int,
) -> Select[Any]:
    """Summing by ids first leaves few rows to join and sort."""
    is_daily = stretch.width == MICROSECONDS_A_DAY
    c = (daily if is_daily else tables.RECENT[daily]).c
    stored, unit = (c.day, MICROSECONDS_A_DAY) if is_daily else (c.minute, MICROSECONDS_A_MINUTE)
    conditions = [] if is_daily else [c.width == stretch.width // unit]
    ids: dict[str, Any] = {key: c[key] for key in _ids(daily)}
    first, past = stretch.start // unit, stretch.end // unit
    has_few_types = "signature_id" in ids and 0 < len(scope.types or ()) <= _MOST_TYPES_LOOKED_UP
    if is_daily and has_few_types and (days := _few_days(connection, stored, range(first, past))):
        # With its days spelled out, the primary key leads to a type's rows and past all others.
        conditions.append(stored.in_(bindparam(None, [*days], literal_execute=True)))
        ids["slice_id"] += 0
    else:
        conditions += [stored >= first] * (stretch.start > _FIRST_TIME)
        conditions += [stored < past] * (stretch.end < _LAST_TIME)
    if stretch.slices:
        conditions.append((c.slice_id + 0).in_(stretch.slices))
    conditions += [part for key in ids for part in _CONDITIONS[key](scope, ids[key])]
    grouped: list[Any] = [c[key] for key in ids if key in sources.values()]
    if "time" in sources.values():
        time = stored if width == unit else stored // _literal(width // unit)
        # SQLite sorts for any grouping but the primary key's, so it does best with days first.
        days_first = dialects.is_sqlite(connection) and len(grouped) < len(ids)
        if "week" in sources and "day" not in sources and not days_first:
            time = _monday(time)
        grouped.insert(0, time.label("time"))
    return (
        select(*grouped, *(func.sum(c[name]).label(name) for name in measures))
        .where(*conditions)
        .group_by(*(_literal(place + 1) for place in range(len(grouped))))
    )


def _few_days(connection: Connection, day: Any, days: range) -> range | None:
    """Those of the days that can have rows, if they are few enough to list."""
    if len(days) > _MOST_DAYS_LISTED:
        first, last = (connection.scalar(select(pick(day))) or 0 for pick in (func.min, func.max))
        days = range(max(days.start, first), min(days.stop, last + 1))
    return days if len(days) <= _MOST_DAYS_LISTED else None


def _by_name(
    table: Table, inner: FromClause, sources: dict[str, str], measures: Sequence[str]
) -> Select[Any]:
    joined = inner
    for key in _DIMENSIONS.keys() & sources.values():
        joined = joined.join(_DIMENSIONS[key], _DIMENSIONS[key].c.id == inner.c[key])
    groups = [_group(name, key, inner) for name, key in sources.items()]
    sums = [
        cast(
            func.coalesce(func.sum(inner.c[name]), 0),
            Double if isinstance(table.c[name].type, Double) else BigInteger,
        )
        for name in measures
    ]
    return select(*groups, *sums).select_from(joined).group_by(*groups).order_by(*groups)


def _group(name: str, key: str, inner: FromClause) -> Any:
    if name == "week":
        return _monday(inner.c.time)
    return inner.c[key] if key in ("time", f"{name}_id") else _DIMENSIONS[key].c[name]


def _merged(
    rows: Sequence[dict[str, Any]], by: Sequence[str], measures: Sequence[str]
) -> list[dict[str, Any]]:
    groups: defaultdict[tuple[Any, ...], list[dict[str, Any]]] = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in by)].append(row)
    return [
        dict(zip(by, key, strict=True)) | {m: sum(row[m] for row in groups[key]) for m in measures}
        for key in sorted(groups, key=lambda key: [0 if each is None else each for each in key])
    ]


def _monday(day: Any) -> Any:
    if isinstance(day, int):
        return day - (day + EPOCH_WEEKDAY) % 7
    return day - (day + _literal(EPOCH_WEEKDAY)) % _literal(7)


def _literal(number: int) -> Any:
    # Postgres cannot tell that two bound parameters make the same group.
    return literal_column(str(number), Integer)
