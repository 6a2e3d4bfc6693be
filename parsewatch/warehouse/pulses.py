"""When an app's or a chain's calls came, and how its latest ones ended.

Each query walks the index of slices and times, for a bounded number of steps.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, bindparam, cast, func, select

from parsewatch.warehouse import rows, tables, totals
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import as_datetime, microseconds
from parsewatch.warehouse.scope import Scope

PAST = timedelta(weeks=12)
_DAY = timedelta(days=1)
_FAILED = rows.OUTCOMES["failed"]
_c, _slices = tables.calls.c, tables.slices.c


class Day(NamedTuple):
    calls: int
    responded: int
    rejected: int
    silent: int
    failed: int


class Beat(NamedTuple):
    """What is cheap to read of a call."""

    time: int
    key: bytes
    slice_id: int
    input_hash: bytes | None
    signature_id: int | None
    """Of the first finding in its first response."""
    outcome: int

    @property
    def has_finding(self) -> bool:
        return self.signature_id is not None

    @property
    def is_unanswered(self) -> bool:
        return self.outcome == _FAILED

    @property
    def is_unreached(self) -> bool:
        """It met nothing but provider errors."""
        return self.outcome == _FAILED and self.signature_id is None

    def passed(self) -> "Beat":
        """As if its first response had been sound."""
        return self._replace(signature_id=None, outcome=rows.OUTCOMES["first_try"])


class Setup(NamedTuple):
    prompt_version: str
    model: str
    schema_digest: str


_OWN = _c.slice_id.in_(bindparam("slices", expanding=True))
_DURING = (_c.time >= bindparam("start"), _c.time < bindparam("end"))
_COUNT = select(_c.time).where(_OWN, *_DURING).limit(bindparam("most"))


def _in_each_slice(summary: Any, time: Any) -> Any:
    chosen = _slices.id.in_(bindparam("slices", expanding=True))
    return select(summary(time.scalar_subquery())).select_from(tables.slices).where(chosen)


_TIMES = select(_c.time).where(_c.slice_id == _slices.id).correlate(tables.slices).limit(1)
# `prune` leaves a few calls with findings behind, as examples.
_FIRST_KEPT = _in_each_slice(func.min, _TIMES.where(_c.signature_id.is_(None)).order_by(_c.time))
# No call older than some slice's nth latest is among the n latest of them all.
_CUTOFF = _in_each_slice(
    func.max, _TIMES.where(*_DURING).order_by(_c.time.desc()).offset(bindparam("skipped"))
)
_LATEST = (
    select(*(_c[name] for name in Beat._fields))
    .where(_OWN, *_DURING)
    .order_by(_c.time.desc(), _c.key.desc())
    .limit(bindparam("most"))
)


def _slots_query() -> Any:
    size = cast(bindparam("size"), BigInteger)
    slots = select(cast(bindparam("start"), BigInteger).label("start")).cte(recursive=True)
    following = slots.c.start + size
    slots = slots.union_all(select(following).where(following < bindparam("end")))
    during = (_c.time >= slots.c.start, _c.time < slots.c.start + size)
    # The order keeps Postgres to the index.
    first = select(_c.time).where(_OWN, *during).order_by(_c.slice_id, _c.time).limit(1)
    return select(first.scalar_subquery().is_not(None)).select_from(slots).order_by(slots.c.start)


_SLOTS = _slots_query()


@dataclass
class Pulse:
    """The last twelve weeks of some slices."""

    warehouse: Warehouse
    days: dict[date, Day] = field(default_factory=dict)
    """Those with calls, oldest first."""
    setups: dict[int, Setup] = field(default_factory=dict)
    last_times: dict[int, int] = field(default_factory=dict)
    """Of each slice that still has a call."""
    ignored: Collection[int] = ()
    """The signatures whose calls count as passed."""

    @property
    def last_call(self) -> datetime | None:
        """None where the last day's calls were pruned."""
        last = as_datetime(max(self.last_times.values(), default=0))
        return last if last.date() >= max(self.days) else None

    def without(self, scope: Scope) -> "Pulse":
        """As if the calls of the scope's types had passed. Its names must be this pulse's."""
        days, signatures = dict(self.days), set()
        scope, measures = scope.on_days(min(days), max(days)), ["calls", "silent", "recovered"]
        for row in self.warehouse.totals("findings", scope, ["day", "signature"], measures):
            signatures.add(row["signature"])
            if day := days.get(row["day"]):
                rejected = row["calls"] - row["silent"]
                # Calls may have arrived since the days were read.
                days[row["day"]] = day._replace(
                    rejected=max(day.rejected - rejected, 0),
                    silent=max(day.silent - row["silent"], 0),
                    failed=max(day.failed - rejected + row["recovered"], 0),
                )
        return replace(self, days=days, ignored=signatures)

    def kept_since(self) -> datetime | None:
        """The time from which on no calls were pruned."""
        with self.warehouse.reading() as connection:
            first = connection.scalar(_FIRST_KEPT, {"slices": list(self.last_times)})
        return None if first is None else as_datetime(first)

    def latest(self, most: int, start: datetime, end: datetime) -> list[Beat]:
        """The last calls between two times, oldest first."""
        given = self._between(start, end) | {"most": most, "skipped": most - 1}
        with self.warehouse.reading() as connection:
            given["start"] = connection.scalar(_CUTOFF, given) or given["start"]
            calls = map(Beat._make, connection.execute(_LATEST, given).all()[::-1])
        return [call.passed() if call.signature_id in self.ignored else call for call in calls]

    def has_calls(self, count: int, start: datetime, end: datetime) -> bool:
        with self.warehouse.reading() as connection:
            found = connection.execute(_COUNT, self._between(start, end) | {"most": count})
            return len(found.all()) == count

    def busy_slots(self, size: timedelta, start: datetime, end: datetime) -> list[bool]:
        """For each stretch of this size, whether it has a call."""
        given = self._between(start, end) | {"size": microseconds(size.total_seconds())}
        with self.warehouse.reading() as connection:
            return list(map(bool, connection.scalars(_SLOTS, given).all()))

    def _between(self, start: datetime, end: datetime) -> dict[str, Any]:
        first = microseconds(start.timestamp())
        slices = [each for each, last in self.last_times.items() if last >= first]
        return {"slices": slices, "start": first, "end": microseconds(end.timestamp())}


def pulses(
    warehouse: Warehouse, scope: Scope, by: Sequence[str], now: datetime
) -> dict[tuple[str, ...], Pulse]:
    """By the names in `by`, such as app and chain."""
    # A clock that is a little ahead must not hide today's calls.
    scope = replace(scope, start=(now - PAST).date(), end=(now + _DAY).date())
    daily = tables.daily_calls.c
    active = select(daily.slice_id).where(*scope.day_conditions(daily.day))
    ahead = microseconds((now + _DAY).timestamp())
    last = _TIMES.where(_c.time < ahead).order_by(_c.time.desc()).scalar_subquery()
    query = select(
        _slices.id, last.label("last"), *(_slices[name] for name in (*by, *Setup._fields))
    )
    found: defaultdict[tuple[str, ...], Pulse] = defaultdict(lambda: Pulse(warehouse))
    with warehouse.reading() as connection:
        for row in totals.read(connection, "calls", scope, ["day", *by], Day._fields):
            counts = Day._make(row[name] for name in Day._fields)
            found[tuple(row[name] for name in by)].days[row["day"]] = counts
        for identity, time, *names in connection.execute(query.where(_slices.id.in_(active))):
            if time is not None and (pulse := found.get(tuple(names[: len(by)]))):
                pulse.setups[identity] = Setup._make(names[len(by) :])
                pulse.last_times[identity] = time
    return dict(found)
