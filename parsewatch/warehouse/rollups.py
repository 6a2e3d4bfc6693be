"""What each call adds to the rollups, from which every rate and trend is read."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import add
from typing import Any

from msgspec import defstruct
from msgspec.structs import astuple
from sqlalchemy import Connection, Double, Table

from parsewatch.records import Attempt, Call
from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, MICROSECONDS_A_MINUTE
from parsewatch.warehouse.keys import RetryKindKey

LAST_NUMBERED_ATTEMPT = 20
_MINUTES_A_DAY = MICROSECONDS_A_DAY // MICROSECONDS_A_MINUTE

_Key = tuple[Any, ...]
_Sums = dict[_Key, tuple[Any, ...]]


def measures(table: Table) -> list[str]:
    return [str(column.name) for column in table.c if not (column.primary_key or column.nullable)]


def _tally_class(table: Table) -> Callable[[], Any]:
    zeros = [(m, Any, 0.0 if isinstance(table.c[m].type, Double) else 0) for m in measures(table)]
    return defstruct("Tally", zeros, gc=False)


def _adding(table: Table) -> str:
    key = ",".join(column.name for column in table.primary_key)
    sums = ",".join(f"{name}={table.name}.{name}+excluded.{name}" for name in measures(table))
    # A null stays null: the calls that format 1 counted may lie on either side.
    edges = "".join(
        f",{name}=CASE WHEN excluded.{name}{beyond}{table.name}.{name}"
        f" THEN excluded.{name} ELSE {table.name}.{name} END"
        for name, beyond in (("first_time", "<"), ("last_time", ">"))
        if name in table.c
    )
    return f"({key}) DO UPDATE SET {sums}{edges}"


_TALLY_CLASSES = {daily: _tally_class(daily) for daily in tables.RECENT}
_ADDING = {table: _adding(table) for pair in tables.RECENT.items() for table in pair}


def retries_in(call: Call) -> Iterator[tuple[RetryKindKey, Attempt]]:
    """Each model request that followed a rejected response, with its kind."""
    previous, number = None, 1
    for attempt in call.attempts:
        if attempt.is_provider_error:
            continue
        if previous is not None and not previous.ok and not attempt.cached:
            number = min(number + 1, LAST_NUMBERED_ATTEMPT)
            category = previous.findings[0].category if previous.findings else "other"
            temperature = "" if attempt.temperature is None else f"{attempt.temperature:.2g}"
            kind = RetryKindKey(
                number=str(number),
                category=category,
                mechanism=attempt.mechanism or "",
                retry_model=attempt.model or "",
                temperature=temperature,
                provider=attempt.provider or "",
                served_model=attempt.served_model or "",
            )
            yield kind, attempt
        previous = attempt


def tokens_of(attempt: Attempt) -> int:
    return 0 if attempt.cached else (attempt.input_tokens or 0) + (attempt.output_tokens or 0)


class Tallies:
    """What some calls add to each rollup, by a step of time that the caller chooses."""

    def __init__(self) -> None:
        self.of: dict[Table, defaultdict[_Key, Any]] = {
            daily: defaultdict(tally) for daily, tally in _TALLY_CLASSES.items()
        }
        self._calls, self._findings, self._retries = self.of.values()

    def sums(self, daily: Table) -> _Sums:
        return {key: astuple(tally) for key, tally in self.of[daily].items()}

    def add_clean(
        self, step: int, slice_id: int, calls: int, ms: float, input_tokens: int, output_tokens: int
    ) -> None:
        """Many clean first tries at once."""
        total = self._calls[step, slice_id]
        total.calls += calls
        total.responded += calls
        total.first_try += calls
        total.latency_ms += ms
        total.input_tokens += input_tokens
        total.output_tokens += output_tokens

    def add(
        self,
        call: Call,
        step: int,
        slice_id: int,
        signatures: Sequence[Sequence[int]],
        retries: Sequence[tuple[int | RetryKindKey, Attempt]],
    ) -> None:
        """`signatures` has those of each attempt, and may be empty for a clean first try."""
        total = self._calls[step, slice_id]
        total.calls += 1
        for attempt in call.attempts:
            total.latency_ms += attempt.latency_ms or 0
            if not attempt.cached:
                total.input_tokens += attempt.input_tokens or 0
                total.output_tokens += attempt.output_tokens or 0
        if not signatures:
            total.responded += 1
            total.first_try += 1
            return
        setattr(total, call.outcome, getattr(total, call.outcome) + 1)
        total.repaired += call.recovered_by == "repair"
        responded = False
        for index, (attempt, found) in enumerate(zip(call.attempts, signatures, strict=True)):
            if attempt.is_provider_error:
                total.provider_errors += 1
                self._findings[step, found[0], slice_id].provider_errors += 1
            elif not responded:
                responded = True
                self._add_first_response(call, index, found, step, slice_id, bool(retries))
        for kind, attempt in retries:
            tried = self._retries[step, kind, slice_id]
            tried.attempts += 1
            tried.recovered += attempt.ok or attempt.repaired
            tried.input_tokens += attempt.input_tokens or 0
            tried.output_tokens += attempt.output_tokens or 0
            tried.cache_read_tokens += attempt.cache_read_tokens or 0
            tried.cache_write_tokens += attempt.cache_write_tokens or 0
            tried.latency_ms += attempt.latency_ms or 0

    def _add_first_response(
        self, call: Call, index: int, found: Sequence[int], step: int, slice_id: int, retried: bool
    ) -> None:
        response, later = call.attempts[index], call.attempts[index + 1 :]
        retry_tokens = sum(map(tokens_of, later))
        retry_ms = sum(attempt.latency_ms or 0 for attempt in later)
        total = self._calls[step, slice_id]
        total.responded += 1
        total.retry_tokens += retry_tokens
        total.retry_ms += retry_ms
        if not found:
            return
        total.rejected += not response.ok
        total.silent += response.ok
        for signature in set(found):
            self._findings[step, signature, slice_id].mentions += 1
        fields = [finding.field for finding in response.findings]
        for field in set(fields):
            self._findings[step, found[fields.index(field)], slice_id].in_field += 1
        lead = self._findings[step, found[0], slice_id]
        lead.calls += 1
        lead.silent += response.ok
        lead.retried += retried
        lead.recovered += not response.ok and call.outcome == "recovered"
        lead.repairable += response.repairable or response.repaired
        lead.tokens += tokens_of(response)
        lead.retry_tokens += retry_tokens
        lead.retry_ms += retry_ms


class Rollups:
    """One batch's additions. Calls from `first_recent_minute` on also count by minute and hour."""

    def __init__(self, first_recent_minute: int) -> None:
        self._first_recent = first_recent_minute
        self._old, self._recent = Tallies(), Tallies()
        self._times: defaultdict[_Key, list[int]] = defaultdict(list)

    def add(
        self,
        call: Call,
        time: int,
        slice_id: int,
        signatures: Sequence[Sequence[int]],
        retries: Sequence[tuple[int, Attempt]],
    ) -> None:
        day, minute = time // MICROSECONDS_A_DAY, time // MICROSECONDS_A_MINUTE
        self._times[day, slice_id].append(time)
        if minute < self._first_recent:
            self._old.add(call, day, slice_id, signatures, retries)
        else:
            self._recent.add(call, minute, slice_id, signatures, retries)

    def write(self, connection: Connection) -> None:
        # Writers that take rows in one order cannot deadlock.
        for daily, hours in write_recent(connection, self._recent).items():
            days = _merged(hours, lambda minute: minute // _MINUTES_A_DAY, self._old.sums(daily))
            if daily is tables.daily_calls:
                for key, times in self._times.items():
                    days[key] += (min(times), max(times))
            rows = [key + days[key] for key in sorted(days)]
            dialects.insert_all(connection, daily, rows, _ADDING[daily])


def write_recent(connection: Connection, by_minute: Tallies) -> dict[Table, _Sums]:
    """Gives the sums by hour, for each daily table."""
    hours = {}
    for daily, recent in tables.RECENT.items():
        minutes = by_minute.sums(daily)
        hours[daily] = _merged(minutes, lambda minute: minute - minute % tables.HOUR_WIDTH, {})
        rows = [
            (width, *key, *sums[key])
            for width, sums in ((tables.MINUTE_WIDTH, minutes), (tables.HOUR_WIDTH, hours[daily]))
            for key in sorted(sums)
        ]
        dialects.insert_all(connection, recent, rows, _ADDING[recent])
    return hours


def _merged(sums: _Sums, coarser: Callable[[int], int], into: _Sums) -> _Sums:
    for key, values in sums.items():
        merged = (coarser(key[0]), *key[1:])
        into[merged] = (*map(add, into[merged], values),) if merged in into else values
    return into
