"""Sums over the daily rollups.

Each groups by `day`, `week` (its Monday), `app`, `chain`, `model`, `prompt_version`, `schema`
and `hash_key_id`. A name that was not recorded is "".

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
    Model `attempts` that followed a rejected response, how many `recovered`, and their
    `input_tokens`, `output_tokens`, `cache_read_tokens`, `cache_write_tokens` and `latency_ms`.
    No provider errors, hits of LangChain's cache or repairs.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from sqlalchemy import (
    BigInteger,
    Connection,
    Double,
    FromClause,
    cast,
    func,
    literal_column,
    select,
)

from parsewatch.warehouse import rollups, tables
from parsewatch.warehouse.days import EPOCH_WEEKDAY, as_date
from parsewatch.warehouse.scope import Scope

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
    "day": Scope.day_conditions,
    "signature_id": Scope.signature_conditions,
    "retry_kind_id": Scope.retry_conditions,
    "slice_id": Scope.slice_conditions,
}
_READERS: dict[str, Callable[[Any], Any]] = {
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
    keys = [column.name for column in table.primary_key]
    sources = {name: _source(name, keys) for name in by}
    # Summing by ids first, in the order of the primary key, leaves few rows to join and sort.
    grouped: list[Any] = [table.c[key] for key in keys if key in sources.values()]
    if len(grouped) == len(keys) and "day" not in sources:  # that would leave every row
        grouped[0] = _monday(table.c.day).label("day")
    inner = (
        select(*grouped, *(func.sum(table.c[name]).label(name) for name in measures))
        .where(*(part for key in keys for part in _CONDITIONS[key](scope, table.c[key])))
        .group_by(*(literal_column(str(place + 1)) for place in range(len(grouped))))
        .subquery()
    )
    joined: FromClause = inner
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
    query = select(*groups, *sums).select_from(joined).group_by(*groups).order_by(*groups)
    names = [*sources, *measures]
    rows = [dict(zip(names, row, strict=True)) for row in connection.execute(query).all()]
    for name in _READERS.keys() & sources:
        for row in rows:
            row[name] = _READERS[name](row[name])
    return rows


def _source(name: str, keys: Sequence[str]) -> str:
    """The column of the rollup's key that leads to a name."""
    if name in ("day", "week"):
        return "day"
    for key in reversed(keys[1:]):
        if name in _DIMENSIONS[key].c or key == f"{name}_id":
            return key
    raise ValueError(f"These totals cannot be grouped by {name!r}.")


def _group(name: str, key: str, inner: FromClause) -> Any:
    if name == "week":
        return _monday(inner.c.day)
    return inner.c[key] if key in ("day", f"{name}_id") else _DIMENSIONS[key].c[name]


def _monday(day: Any) -> Any:
    # Literals, since Postgres cannot tell that two bound parameters make the same group.
    return day - (day + literal_column(str(EPOCH_WEEKDAY))) % literal_column("7")
