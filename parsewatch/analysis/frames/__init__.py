"""The warehouse as pandas DataFrames, oldest call first.

`since` and `until` are UTC days, both included, or moments, of which `until` is left out. A text is
read as ISO 8601, and a moment without a zone as UTC.
"""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any

from parsewatch.distribution import needs_full
from parsewatch.settings import Database, ParsewatchError
from parsewatch.warehouse import Scope, Warehouse

if TYPE_CHECKING:
    from pandas import DataFrame

When = str | date | datetime | None
Name = str | None


@needs_full
def read_calls(
    db: Database = None,
    app: Name = None,
    chain: Name = None,
    since: When = None,
    until: When = None,
) -> "DataFrame":
    """A row for each call, with its first response's first finding and a column for each label."""
    from parsewatch.analysis.frames.calls import calls_frame

    with _opened(db, app, chain, since, until) as (warehouse, scope):
        return calls_frame(warehouse, scope)


@needs_full
def read_attempts(
    db: Database = None,
    app: Name = None,
    chain: Name = None,
    since: When = None,
    until: When = None,
) -> "DataFrame":
    """A row for each attempt, with its output where that was kept."""
    from parsewatch.analysis.frames.calls import attempts_frame

    with _opened(db, app, chain, since, until) as (warehouse, scope):
        return attempts_frame(warehouse, scope)


@needs_full
def read_findings(
    db: Database = None,
    app: Name = None,
    chain: Name = None,
    since: When = None,
    until: When = None,
) -> "DataFrame":
    """A row for every finding of every attempt."""
    from parsewatch.analysis.frames.calls import findings_frame

    with _opened(db, app, chain, since, until) as (warehouse, scope):
        return findings_frame(warehouse, scope)


@needs_full
def read_types(
    db: Database = None,
    app: Name = None,
    chain: Name = None,
    since: When = None,
    until: When = None,
) -> "DataFrame":
    """A row for each failure type, with what hurts most first."""
    from parsewatch.analysis.frames.types import types_frame

    with _opened(db, app, chain, since, until) as (warehouse, scope):
        return types_frame(warehouse, scope)


@contextmanager
def _opened(
    db: Database, app: Name, chain: Name, since: When, until: When
) -> Iterator[tuple[Warehouse, Scope]]:
    from parsewatch.analysis.clustering import cluster, needs_clustering

    edges = _edge(since, "since", "start") | _edge(until, "until", "end")
    scope = Scope(app=app, chain=chain, **edges)
    if scope.times[0] > scope.times[1] or (scope.end and scope.times[0] == scope.times[1]):
        raise ParsewatchError(f"`since` ({since}) is after `until` ({until}).")
    with closing(Warehouse(db)) as warehouse:
        if warehouse.path and not warehouse.path.exists():
            logging.getLogger("parsewatch").warning(
                "Starting a new warehouse at %s", warehouse.name
            )
        if needs_clustering(warehouse):
            cluster(warehouse)
        yield warehouse, scope


def _edge(given: When, as_moment: str, as_day: str) -> dict[str, Any]:
    for kind in (date, datetime):
        with suppress(ValueError):
            given = kind.fromisoformat(given) if isinstance(given, str) else given
    if given is None:
        return {}
    if not isinstance(given, date) or given != given:  # pandas' NaT is a datetime
        raise ParsewatchError(
            f"`{as_moment}` takes a day or a moment, such as '2026-12-21' or '2026-12-21T09:00Z',"
            f" not {given!r}."
        )
    if isinstance(given, datetime):
        return {as_moment: given if given.tzinfo else given.replace(tzinfo=UTC)}
    return {as_day: given}
