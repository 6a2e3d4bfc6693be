"""Resolving, muting and reopening a type in an app and chain, and whether a fix has held."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import starmap
from typing import Any, Literal

from parsewatch.analysis.formatting import moment, number, place_name
from parsewatch.analysis.periods import WEEK
from parsewatch.analysis.rates import Rate
from parsewatch.plurals import counted
from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import latest_times
from parsewatch.warehouse.scope import EVERYTHING
from parsewatch.warehouse.statuses import (
    NOTE_CHARACTERS,
    Entry,
    Status,
    add_entries,
    read_histories,
)

Place = tuple[str, str]
"""An app and a chain."""

STRAGGLERS = 3
RESIDUE = 0.1
"""A fix holds while the failures stay within `STRAGGLERS`, plus this share of the expected ones."""
LEAST_EXPECTED = 5
"""Chance gives none of five less than once in a hundred times."""
_LATEST_FAILURES = (5, 50)


@dataclass(frozen=True)
class Confirmation:
    """A type's calls since some moment, held against its rate before it was resolved."""

    start: datetime
    since: Rate
    before: Rate

    @property
    def expected(self) -> float:
        return self.since.total * (self.before.value or 0)

    @property
    def verdict(self) -> Literal["confirmed", "unconfirmed", "regressed"]:
        excess = self.since.count - RESIDUE * self.expected
        if excess > STRAGGLERS:
            return "regressed"
        return "confirmed" if excess <= 0 and self.expected >= LEAST_EXPECTED else "unconfirmed"

    def describe(self, start: str = "") -> str:
        """Such as "None in 412 calls since; 34 were expected.\""""
        since = f"since {start}".strip()
        if not self.since.total:
            return f"No call has got a response {since}."
        found = number(self.since.count) if self.since.count else "None"
        whole = round(self.expected)
        expected = f"{whole:,} were" if whole > 1 else "1 was" if whole else "less than 1 was"
        return f"{found} in {counted(self.since.total, 'call')} {since}; {expected} expected."


class ChainStatus:
    """The latest word on a type in one app and chain. Counts are read when they are asked for.

    They go by when calls were made, and no filter or range narrows them.
    """

    def __init__(self, warehouse: Warehouse, type_id: int, entry: Entry) -> None:
        self.entry = entry
        self.place: Place = (entry.app, entry.chain)
        has_lapsed = entry.until is not None and entry.until <= datetime.now(UTC)
        self.status: Status = "open" if has_lapsed else entry.status
        self._warehouse = warehouse
        self._scope = Scope(app=entry.app, chain=entry.chain, types=(type_id,))

    @property
    def is_quiet(self) -> bool:
        """Whether it stays out of alerts and top fixes."""
        return self.status != "open" and self.comeback is None

    @cached_property
    def confirmation(self) -> Confirmation | None:
        """How far the fix of a resolved type has held, in all the calls since."""
        if self.status != "resolved":
            return None
        since = Rate(self._failures_since, self._responded(since=self.entry.time))
        return Confirmation(self.entry.time, since, self._before)

    @cached_property
    def comeback(self) -> Confirmation | None:
        """The stretch up to now in which a resolved type is back, if there is one."""
        if self.status != "resolved" or self._failures_since <= STRAGGLERS:
            return None
        if self.confirmation and self.confirmation.verdict == "regressed":
            return self.confirmation
        # Weeks of good calls must not hide the last hour's.
        since = replace(self._scope, since=self.entry.time)
        times = latest_times(self._warehouse, since, max(_LATEST_FAILURES))
        for count in sorted({min(n, len(times)) for n in _LATEST_FAILURES} - {0}, reverse=True):
            start = times[count - 1]
            lately = Confirmation(start, Rate(count, self._responded(since=start)), self._before)
            if lately.verdict == "regressed":
                return lately
        return None

    def summary(self, zone: tzinfo = UTC) -> str:
        """What has happened since, in a sentence."""
        if self.comeback:
            is_whole = self.comeback is self.confirmation
            start = "it was resolved" if is_whole else moment(self.comeback.start, zone)
            return f"It is back. {self.comeback.describe(start)}"
        if self.confirmation:
            is_confirmed = self.confirmation.verdict == "confirmed"
            verdict = "confirmed" if is_confirmed else "not confirmed yet"
            return f"The fix is {verdict}. {self.confirmation.describe()}"
        if self.entry.until:
            ends = "ends" if self.status == "muted" else "ended"
            return f"The mute {ends} on {moment(self.entry.until, zone)}."
        return ""

    @cached_property
    def _failures_since(self) -> int:
        return self._failures(since=self.entry.time)

    @cached_property
    def _before(self) -> Rate:
        """Its rate in the last week in which it was seen, from the first such day to the last."""
        earlier = replace(self._scope, until=self.entry.time)
        rows = self._warehouse.totals("findings", earlier, ["day"], ["mentions"])
        days = [row["day"] for row in rows if row["mentions"]]
        if not days:
            return Rate()
        start = next(day for day in days if day > days[-1] - WEEK)
        span = {"start": start, "end": days[-1], "until": self.entry.time}
        return Rate(self._failures(**span), self._responded(**span))

    def _failures(self, **span: Any) -> int:
        """A type that hides behind another finding is not cured. No call is counted twice."""
        scope = replace(self._scope, **span)
        rows = self._warehouse.totals("findings", scope, ["signature"], ["calls", "mentions"])
        return int(max([sum(row["calls"] for row in rows), *(row["mentions"] for row in rows)]))

    def _responded(self, **span: Any) -> int:
        (total,) = self._warehouse.totals("calls", replace(self._scope, **span), (), ["responded"])
        return int(total["responded"])


def statuses(
    warehouse: Warehouse, scope: Scope = EVERYTHING
) -> dict[int, dict[Place, ChainStatus]]:
    """By type, then by app and chain. A type is open wherever nothing was said of it."""
    return {
        type_id: {(e.app, e.chain): ChainStatus(warehouse, type_id, e) for e in history}
        for type_id, history in read_histories(warehouse, scope).items()
    }


def quiet_types(warehouse: Warehouse, app: str, chain: str) -> tuple[int, ...]:
    """Those that are muted in a chain, or resolved and not back."""
    said = statuses(warehouse, Scope(app=app, chain=chain))
    return tuple(type_id for type_id, places in said.items() if places[app, chain].is_quiet)


def places_of(warehouse: Warehouse, type_id: int, scope: Scope = EVERYTHING) -> list[Place]:
    """The scope's apps and chains that have ever had a type, most calls first."""
    wanted = Scope(app=scope.app, chain=scope.chain, types=(type_id,))
    rows = warehouse.totals("findings", wanted, ["app", "chain"], ["mentions"])
    counts = Counter({(row["app"], row["chain"]): row["mentions"] for row in rows})
    return [place for place, _ in (+counts).most_common()]


def set_status(
    warehouse: Warehouse,
    type_id: int,
    status: Status,
    scope: Scope = EVERYTHING,
    *,
    note: str = "",
    lasting: timedelta | None = None,
    time: datetime | None = None,
) -> list[Entry]:
    """Set it in each of the scope's apps and chains that has had the type. Others stay open."""
    if len(note) > NOTE_CHARACTERS:
        raise ParsewatchError(f"A note may have {NOTE_CHARACTERS:,} characters: {len(note):,}.")
    if lasting is not None and status != "muted":
        raise ParsewatchError("Only a mute can be set for a time.")
    if not (places := places_of(warehouse, type_id, scope)):
        others = ", ".join(starmap(place_name, places_of(warehouse, type_id)))
        raise ParsewatchError(
            f"Type {type_id} has not occurred there, only in {others}."
            if others
            else f"No first response has had type {type_id}. `parsewatch types` lists the types."
        )
    time = time or datetime.now(UTC)
    until = None if lasting is None else time + lasting
    entries = [
        Entry(app=app, chain=chain, status=status, time=time, until=until, note=note.strip())
        for app, chain in places
    ]
    with warehouse.writing() as connection:
        add_entries(connection, type_id, entries)
    return entries
