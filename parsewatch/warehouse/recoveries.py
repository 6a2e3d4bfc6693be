"""What the rollups cannot say of recovered calls, read from the calls themselves."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select, update

from parsewatch.records import Call
from parsewatch.warehouse import dialects, rows, tables
from parsewatch.warehouse.calls import located
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.failure_types import may_write
from parsewatch.warehouse.properties import get_property, set_property
from parsewatch.warehouse.rollups import retries_in
from parsewatch.warehouse.scope import Scope

_LAST_DAY_TO_RECOUNT = "recount_retries_until"
_MOST_CALLS_READ = 200
_SLICES_A_STEP = 25
_c, _calls, _retries = tables.calls.c, tables.daily_calls.c, tables.daily_retries.c


class Passage(NamedTuple):
    """What a call took to get through provider errors."""

    retries: int
    rejections: int


def passages(warehouse: Warehouse, scope: Scope, days: list[date]) -> set[Passage]:
    """Those of the scope's stored calls on these days."""
    has_error = _c.detail.contains('"category":"provider.')
    found = set()
    with warehouse.reading() as connection:
        for day in days:
            start, end = scope.on_days(day, day).times
            during = located(scope, max(start, scope.times[0]), min(end, scope.times[1]))
            for call in _recovered(connection, *during, has_error, limit=_MOST_CALLS_READ):
                earlier = call.attempts[:-1]
                found.add(Passage(len(earlier), sum(not a.is_provider_error for a in earlier)))
    return found


def recount_repaired_retries(warehouse: Warehouse) -> None:
    """Format 1 counted a retry that was then repaired as not recovered. Safe to stop and repeat."""
    with warehouse.reading() as connection:
        if (last := get_property(connection, _LAST_DAY_TO_RECOUNT)) is None:
            return
        query = select(_calls.day).where(_calls.repaired > 0, _calls.day <= int(last)).distinct()
        days = connection.scalars(query.order_by(_calls.day.desc())).all()
    if not may_write(warehouse, tables.daily_retries):
        return
    for day in days:
        repairing = select(_calls.slice_id).where(_calls.day == day, _calls.repaired > 0)
        with warehouse.reading() as connection:
            slices = connection.scalars(repairing.order_by(_calls.slice_id)).all()
        for start in range(0, len(slices), _SLICES_A_STEP):
            with warehouse.writing_a_step() as connection:
                dialects.lock(connection)
                for slice_id in slices[start : start + _SLICES_A_STEP]:
                    _recount(connection, day, slice_id)
                set_property(connection, _LAST_DAY_TO_RECOUNT, str(day))
    with warehouse.writing() as connection:
        name = tables.properties.c.name
        connection.execute(delete(tables.properties).where(name == _LAST_DAY_TO_RECOUNT))


def _recount(connection: Connection, day: int, slice_id: int) -> None:
    start = day * MICROSECONDS_A_DAY
    during = _c.slice_id == slice_id, _c.time.between(start, start + MICROSECONDS_A_DAY - 1)
    counts = Counter(
        kind
        for call in _recovered(connection, *during)
        for kind, attempt in retries_in(call)
        if attempt.ok or attempt.repaired
    )
    for kind, count in counts.items():
        its_id = select(tables.retry_kinds.c.id).filter_by(**kind._asdict())
        row = _retries.day == day, _retries.slice_id == slice_id, _retries.retry_kind_id.in_(its_id)
        # Where calls have been pruned, the rollup knows of more than are left.
        is_short = _retries.recovered < count, _retries.attempts >= count
        connection.execute(
            update(tables.daily_retries).where(*row, *is_short), {"recovered": count}
        )


def _recovered(
    connection: Connection, *conditions: Any, limit: int | None = None
) -> Iterator[Call]:
    """With their attempts only."""
    is_recovered = _c.detail.is_not(None), _c.outcome == rows.OUTCOMES["recovered"]
    query = select(_c.detail).where(*is_recovered, *conditions).limit(limit)
    for detail in connection.scalars(query).all():
        yield Call(id="", time=0, chain="", attempts=rows.decode_detail(detail).attempts)
