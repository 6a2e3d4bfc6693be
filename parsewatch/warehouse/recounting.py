"""Works out a rollup's rows from single calls, for stretches of time that no rollup covers."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import Connection, Table, func, literal_column, select

from parsewatch.warehouse import rows, tables
from parsewatch.warehouse.keys import RetryKindKey
from parsewatch.warehouse.rollups import Tallies, retries_in
from parsewatch.warehouse.scope import Scope
from parsewatch.warehouse.spans import active_slices
from parsewatch.warehouse.stretches import Stretch

_c = tables.calls.c


def recount(
    connection: Connection, rollup: Table, scope: Scope, stretch: Stretch, width: int
) -> Iterator[dict[str, Any]]:
    """Rows with all names and measures. Their `time` counts in steps of `width`."""
    is_of_calls = rollup is tables.daily_calls
    found = tally_calls(connection, scope, stretch, width, with_clean=is_of_calls).of[rollup]
    slice_names = _names(connection, tables.slices, {key[-1] for key in found})
    kinds: dict[Any, dict[str, Any]] = {}
    if rollup is tables.daily_findings:
        wanted = scope.signature_conditions(tables.signatures.c.id)
        kinds = _names(connection, tables.signatures, {key[1] for key in found}, *wanted)
    elif rollup is tables.daily_retries:
        kinds = {key[1]: key[1]._asdict() for key in found if scope.has_category(key[1].category)}
    for (time, *kind, slice_id), tally in found.items():
        if not kind:
            yield {**slice_names[slice_id], "time": time, "slice": slice_id, **asdict(tally)}
        elif kind[0] in kinds:
            ids = {"time": time, "slice": slice_id, "signature": kind[0]}
            yield kinds[kind[0]] | slice_names[slice_id] | ids | asdict(tally)


def tally_calls(
    connection: Connection,
    scope: Scope,
    stretch: Stretch,
    width: int,
    *,
    with_clean: bool = True,
    kind_id: Callable[[RetryKindKey], int | RetryKindKey] = lambda kind: kind,
) -> Tallies:
    slices = stretch.slices or active_slices(scope, stretch.start, stretch.end)
    during = _c.slice_id.in_(slices), _c.time >= stretch.start, _c.time < stretch.end
    place = _c.time // literal_column(str(width), _c.time.type), _c.slice_id
    tallies = Tallies()
    detailed = select(*place, _c.detail).where(*during, _c.detail.is_not(None))
    for time, slice_id, text in connection.execute(detailed):
        detail = rows.decode_detail(text)
        call, ids = detail.bare_call(), iter(detail.signatures)
        signatures = [[next(ids) for _ in attempt.findings] for attempt in call.attempts]
        retries = [(kind_id(kind), attempt) for kind, attempt in retries_in(call)]
        tallies.add(call, time, slice_id, signatures, retries)
    if with_clean:
        usage = (func.sum(column) for column in (_c.latency_ms, _c.input_tokens, _c.output_tokens))
        plain = select(*place, func.count(), *usage).where(*during, _c.detail.is_(None))
        for row in connection.execute(plain.group_by(*place)):
            tallies.add_clean(*(value or 0 for value in row))
    return tallies


def _names(
    connection: Connection, dimension: Table, ids: set[int], *conditions: Any
) -> dict[int, dict[str, Any]]:
    if not ids:
        return {}
    query = select(dimension).where(dimension.c.id.in_(ids), *conditions)
    return {row.id: row._asdict() for row in connection.execute(query)}
