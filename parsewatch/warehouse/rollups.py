"""What each call adds to the daily totals, from which every rate and trend is read."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import defstruct
from msgspec.structs import astuple
from sqlalchemy import Connection, Double, Table

from parsewatch.records import Attempt, Call
from parsewatch.warehouse import dialects, tables
from parsewatch.warehouse.keys import RetryKindKey

LAST_NUMBERED_ATTEMPT = 20


def measures(table: Table) -> list[str]:
    return [str(column.name) for column in table.c if not column.primary_key]


def _tally_class(table: Table) -> Callable[[], Any]:
    zeros = [(m, Any, 0.0 if isinstance(table.c[m].type, Double) else 0) for m in measures(table)]
    return defstruct("Tally", zeros, gc=False)


def _adding(table: Table) -> str:
    key = ",".join(column.name for column in table.primary_key)
    sums = ",".join(f"{name}={table.name}.{name}+excluded.{name}" for name in measures(table))
    return f"({key}) DO UPDATE SET {sums}"


_ROLLUPS = [
    (table, _tally_class(table), _adding(table))
    for table in (tables.daily_calls, tables.daily_findings, tables.daily_retries)
]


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


def _tokens(attempt: Attempt) -> int:
    return 0 if attempt.cached else (attempt.input_tokens or 0) + (attempt.output_tokens or 0)


class Rollups:
    """One batch's additions."""

    def __init__(self) -> None:
        self._tallies: list[defaultdict[tuple[int, ...], Any]] = [
            defaultdict(tally) for _, tally, _ in _ROLLUPS
        ]
        self._calls, self._findings, self._retries = self._tallies

    def add(
        self,
        call: Call,
        day: int,
        slice_id: int,
        signatures: Sequence[Sequence[int]],
        retries: Sequence[tuple[int, Attempt]],
    ) -> None:
        """`signatures` has those of each attempt, or is empty for a clean first try."""
        total = self._calls[day, slice_id]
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
                self._findings[day, found[0], slice_id].provider_errors += 1
            elif not responded:
                responded = True
                self._add_first_response(call, index, found, day, slice_id, bool(retries))
        for kind, attempt in retries:
            tried = self._retries[day, kind, slice_id]
            tried.attempts += 1
            tried.recovered += attempt.ok
            tried.input_tokens += attempt.input_tokens or 0
            tried.output_tokens += attempt.output_tokens or 0
            tried.cache_read_tokens += attempt.cache_read_tokens or 0
            tried.cache_write_tokens += attempt.cache_write_tokens or 0
            tried.latency_ms += attempt.latency_ms or 0

    def _add_first_response(
        self, call: Call, index: int, found: Sequence[int], day: int, slice_id: int, retried: bool
    ) -> None:
        response, later = call.attempts[index], call.attempts[index + 1 :]
        retry_tokens = sum(map(_tokens, later))
        retry_ms = sum(attempt.latency_ms or 0 for attempt in later)
        total = self._calls[day, slice_id]
        total.responded += 1
        total.retry_tokens += retry_tokens
        total.retry_ms += retry_ms
        if not found:
            return
        total.rejected += not response.ok
        total.silent += response.ok
        for signature in set(found):
            self._findings[day, signature, slice_id].mentions += 1
        fields = [finding.field for finding in response.findings]
        for field in set(fields):
            self._findings[day, found[fields.index(field)], slice_id].in_field += 1
        lead = self._findings[day, found[0], slice_id]
        lead.calls += 1
        lead.silent += response.ok
        lead.retried += retried
        lead.recovered += not response.ok and call.outcome == "recovered"
        lead.repairable += response.repairable or response.repaired
        lead.tokens += _tokens(response)
        lead.retry_tokens += retry_tokens
        lead.retry_ms += retry_ms

    def write(self, connection: Connection) -> None:
        # Writers that take rows in one order cannot deadlock.
        for (table, _, adding), tallies in zip(_ROLLUPS, self._tallies, strict=True):
            rows = [(*key, *astuple(tallies[key])) for key in sorted(tallies)]
            dialects.insert_all(connection, table, rows, adding)
