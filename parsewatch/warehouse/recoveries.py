"""What the rollups cannot say of recovered calls, read from the calls themselves."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, select, update

from parsewatch.warehouse import dialects, rows, tables
from parsewatch.warehouse.calls import located
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.failure_types import may_write
from parsewatch.warehouse.keys import RetryKindKey
from parsewatch.warehouse.properties import get_property, set_property
from parsewatch.warehouse.rollups import retries_in
from parsewatch.warehouse.scope import Scope

_LAST_DAY_TO_RECOUNT = "recount_retries_until"
_MOST_CALLS_READ = 200
_SLICES_A_STEP = 25
_c, _calls, _retries = tables.calls.c, tables.daily_calls.c, tables.daily_retries.c
_RECOVERED = select(_c.detail).where(
    _c.detail.is_not(None), _c.outcome == rows.OUTCOMES["recovered"]
)
_OF_SLICES = _RECOVERED.add_columns(_c.slice_id).where(
    _c.slice_id.in_(bindparam("slices", expanding=True)),
    _c.time >= bindparam("start"),
    _c.time < bindparam("end"),
)
_KIND_ID = select(tables.retry_kinds.c.id).filter_by(
    **{name: bindparam(name) for name in RetryKindKey._fields}
)
_RAISE_COUNT = (
    update(tables.daily_retries)
    .where(_retries.day == bindparam("its_day"), _retries.slice_id == bindparam("slice"))
    .where(_retries.retry_kind_id.in_(_KIND_ID))
    # Where calls have been pruned, the rollup knows of more than are left.
    .where(_retries.recovered < bindparam("count"), _retries.attempts >= bindparam("count"))
    .values(recovered=bindparam("count"))
)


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
            query = _RECOVERED.where(*during, has_error).limit(_MOST_CALLS_READ)
            for detail in connection.scalars(query).all():
                earlier = rows.decode_detail(detail).attempts[:-1]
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
                _recount(connection, day, slices[start : start + _SLICES_A_STEP])
                set_property(connection, _LAST_DAY_TO_RECOUNT, str(day))
    with warehouse.writing() as connection:
        name = tables.properties.c.name
        connection.execute(delete(tables.properties).where(name == _LAST_DAY_TO_RECOUNT))


def _recount(connection: Connection, day: int, slices: Sequence[int]) -> None:
    start = day * MICROSECONDS_A_DAY
    those = {"slices": slices, "start": start, "end": start + MICROSECONDS_A_DAY}
    counts = Counter(
        (slice_id, kind)
        for detail, slice_id in connection.execute(_OF_SLICES, those).all()
        for kind, attempt in retries_in(rows.decode_detail(detail).bare_call())
        if attempt.ok or attempt.repaired
    )
    if changes := [
        {"its_day": day, "slice": slice_id, "count": count, **kind._asdict()}
        for (slice_id, kind), count in counts.items()
    ]:
        connection.execute(_RAISE_COUNT, changes)
