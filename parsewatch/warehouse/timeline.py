"""When each chain ran which prompt version or model."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import groupby, pairwise
from typing import Any, TypeVar

from sqlalchemy import Connection, func, literal, select

from parsewatch.warehouse import recent, tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import (
    MICROSECONDS_A_DAY,
    MICROSECONDS_A_MINUTE,
    as_datetime,
    day_number,
    stored_time,
)
from parsewatch.warehouse.scope import EVERYTHING, Scope
from parsewatch.warehouse.spans import (
    FIRST_TIME,
    LAST_TIME,
    SPAN,
    Span,
    active_slices,
    calls_in,
    spans_by,
)

MOST_CALLS_RECOUNTED = 20_000
_MOST_CALLS_LISTED = 2_000
_PARTS_BETWEEN_CUTS = 24
_NEARLY_ALL = 0.9
"""Erasing one user's calls does not make a day unreadable."""

_c, _daily, _slices = tables.calls.c, tables.daily_calls.c, tables.slices.c

Timeline = dict[str, list[Span]]
"""For each name, its spans in order."""
_Names = tuple[str, str, str]
_Kind = TypeVar("_Kind", bound=str)


def first_and_last_calls(warehouse: Warehouse) -> tuple[datetime, datetime] | None:
    edges = (
        select(pick(time)).where(_daily.day == select(pick(_daily.day)).scalar_subquery())
        for pick, time in ((func.min, FIRST_TIME), (func.max, LAST_TIME))
    )
    with warehouse.reading() as connection:
        first, last = map(connection.scalar, edges)
    return None if first is None or last is None else (as_datetime(first), as_datetime(last))


def is_quick_by_minute(warehouse: Warehouse, first_call: datetime) -> bool:
    """Whether all of a warehouse's calls can be totalled by the minute, in full and quickly."""
    (total,) = warehouse.totals("calls", measures=["calls"])
    start = stored_time(first_call)
    return can_be_cut(warehouse, EVERYTHING, Span(start, EVERYTHING.times[1] - 1, total["calls"]))


def first_seen(warehouse: Warehouse, scope: Scope, kind: str) -> dict[tuple[str, str], datetime]:
    """For each chain and its prompt versions or models, earliest first."""
    with warehouse.reading() as connection:
        rows = connection.execute(spans_by(scope, _slices.chain, _slices[kind])).all()
    rows = sorted(rows, key=lambda row: (row[2], row[3]))
    return {(chain, name): as_datetime(first) for chain, name, first, *_ in rows}


def read_timelines(
    warehouse: Warehouse, scope: Scope, kinds: Iterable[_Kind], daily_from: date
) -> Iterator[tuple[_Kind, str, str, Timeline]]:
    """With their kind, app and chain. The scope's times are ignored.

    A name has a span for each day, and one for all before `daily_from`.
    """
    own, is_early = scope.slice_conditions(_daily.slice_id), _daily.day < day_number(daily_from)
    early = select(literal(day_number(date.min)), _daily.slice_id, *SPAN).where(*own, is_early)
    later = select(_daily.day, _daily.slice_id, FIRST_TIME, LAST_TIME, _daily.calls)
    queries = early.group_by(_daily.slice_id), later.where(*own, ~is_early).order_by(_daily.day)
    names = select(tables.slices).where(*scope.slice_conditions(_slices.id))
    with warehouse.reading() as connection:
        # The driver's tuples are far quicker than rows, and SQLite would sort to group by name.
        rows = [row for query in queries for row in connection.execute(query).cursor.fetchall()]
        slices = connection.execute(names).all()
    for kind in kinds:
        spans = _by_name(rows, {s.id: (s.app, s.chain, getattr(s, kind)) for s in slices})
        for (app, chain), group in groupby(sorted(spans), lambda names: names[:2]):
            yield kind, app, chain, {names[2]: spans[names] for names in group}


def _by_name(rows: Iterable[Any], name_of: Mapping[int, _Names]) -> dict[_Names, list[Span]]:
    """Joins the spans that slices of one name have on a day. The rows are in order of day."""
    found: dict[_Names, list[Span]] = {}
    spans_of = {slice_id: found.setdefault(name, []) for slice_id, name in name_of.items()}
    for day, slice_id, first, last, calls in rows:
        spans = spans_of[slice_id]
        if spans and (span := spans[-1]).last >= day * MICROSECONDS_A_DAY:
            spans[-1] = Span(
                first if first < span.first else span.first,
                last if last > span.last else span.last,
                span.calls + calls,
            )
        else:
            spans.append(Span(first, last, calls))
    return {name: spans for name, spans in found.items() if spans}


def finer_spans(
    warehouse: Warehouse, scope: Scope, kind: str, day: Mapping[str, Span], cuts: Collection[int]
) -> Timeline:
    """Splits one day's spans into single calls where those are few, else into parts.

    No part crosses one of the cuts. A span whose calls have been pruned stays whole.
    """
    start, end = min(day.values()).first, max(span.last for span in day.values()) + 1
    named = select(_slices.id, _slices[kind].label("name"))
    named = named.where(_slices.id.in_(active_slices(scope, start, end)))
    found: Timeline = defaultdict(list)
    with warehouse.reading() as connection:
        name_of = {row.id: row.name for row in connection.execute(named)}
        if sum(span.calls for span in day.values()) <= _MOST_CALLS_LISTED:
            during = _c.slice_id.in_(name_of), _c.time >= start, _c.time < end
            listed = select(_c.time, _c.slice_id).where(*during).order_by(_c.time)
            for time, slice_id in connection.execute(listed).all():
                found[name_of[slice_id]].append(Span(time, time, 1))
        else:
            for name in day.keys() & name_of.values():
                ids = [slice_id for slice_id in name_of if name_of[slice_id] == name]
                found[name] = [*_parts(connection, ids, day[name], cuts)]
    return {
        name: found[name] if calls_in(found[name]) >= _NEARLY_ALL * span.calls else [span]
        for name, span in day.items()
    }


def _parts(
    connection: Connection, ids: Sequence[int], span: Span, cuts: Collection[int]
) -> Iterator[Span]:
    start, end = span.first, span.last + 1
    edges = {
        low + (high - low) * part // _PARTS_BETWEEN_CUTS
        for low, high in pairwise(sorted({start, end, *(c for c in cuts if start < c < end)}))
        for part in range(_PARTS_BETWEEN_CUTS + 1)
    }
    # A subquery for each figure looks it up in the index. Grouping would sort every call.
    within = f"FROM {tables.calls.name} WHERE slice_id = s.id AND time >= low AND time < high"
    query = (
        f"WITH parts (low, high) AS (VALUES {','.join(map(str, pairwise(sorted(edges))))})"
        f" SELECT min((SELECT min(time) {within})), max((SELECT max(time) {within})),"
        f" sum((SELECT count(*) {within})) FROM parts, {tables.slices.name} s"
        f" WHERE s.id IN ({','.join(map(str, ids))}) GROUP BY low ORDER BY low"
    )
    for first, last, calls in connection.exec_driver_sql(query).all():
        if calls:
            yield Span(first, last, int(calls))


def can_be_cut(warehouse: Warehouse, scope: Scope, span: Span) -> bool:
    """Whether a part of a span can be totalled in full, and quickly."""
    with warehouse.reading() as connection:
        if span.first >= recent.complete_since(connection) * MICROSECONDS_A_MINUTE:
            return True
        if span.calls > MOST_CALLS_RECOUNTED:
            return False
        slices = active_slices(scope, span.first, span.last + 1)
        during = _c.slice_id.in_(slices), _c.time.between(span.first, span.last)
        stored = connection.execute(select(func.count()).where(*during)).scalar_one()
    return stored >= _NEARLY_ALL * span.calls
