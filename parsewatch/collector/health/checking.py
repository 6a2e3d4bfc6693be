"""Runs each check, and reads the warehouse's own figures."""

from datetime import UTC, datetime, timedelta

from parsewatch import migrations
from parsewatch.collector.health.arrivals import check_arrivals
from parsewatch.collector.health.coverage import check_coverage
from parsewatch.collector.health.folding import check_folding
from parsewatch.collector.health.spools import check_spools
from parsewatch.collector.health.state import RECENT_DAYS, Health
from parsewatch.collector.spool import Spool
from parsewatch.privacy.hashing import hash_key
from parsewatch.settings import Database, ParsewatchError, warehouse_url, without_password
from parsewatch.warehouse import Scope, Warehouse, health
from parsewatch.warehouse.calls import latest_calls
from parsewatch.warehouse.limits import OTHER

PATIENCE_SECONDS = 10.0


def check_health(db: Database | Warehouse = None, *, wait: bool = False) -> Health:
    """The state of the warehouse, and of this host's spools. It changes no record.

    With `wait`, it takes some seconds to see whether new files leave the spools.
    """
    url = db.url if isinstance(db, Warehouse) else warehouse_url(db)
    disk = Spool(url)
    state = Health(without_password(url), hash_key().id, str(disk.folder))
    try:
        _check_warehouse(state, db if isinstance(db, Warehouse) else impatient_warehouse(url))
    except ParsewatchError as error:
        state.error = str(error)
        state.problems.insert(0, state.error)
    check_spools(state, disk, wait=wait)
    return state


def impatient_warehouse(db: Database = None) -> Warehouse:
    """For someone who is waiting to hear whether it works."""
    return Warehouse(db, lock_wait_seconds=PATIENCE_SECONDS / 2, patience_seconds=PATIENCE_SECONDS)


def _check_warehouse(state: Health, warehouse: Warehouse) -> None:
    now = datetime.now(UTC)
    recently = now - timedelta(days=RECENT_DAYS)
    recent = Scope(start=recently.date(), end=now.date())
    by_key = warehouse.totals("calls", by=["hash_key_id"], measures=["calls"])
    state.schema_version = migrations.REVISIONS[-1]
    state.calls = sum(row["calls"] for row in by_key)
    state.hash_keys = {row["hash_key_id"]: row["calls"] for row in by_key if row["hash_key_id"]}
    for call in latest_calls(warehouse, limit=1):
        state.last_call = datetime.fromtimestamp(call.time, UTC)
    days = warehouse.totals("calls", recent, ["day", "hash_key_id"], ["calls"])
    if days:
        span = max(1, (now.date() - days[0]["day"]).days)
        state.calls_a_day = round(sum(row["calls"] for row in days) / span, 1)
    state.size_bytes = health.size_in_bytes(warehouse)
    state.stored_calls = state.calls - health.pruned_calls(warehouse)
    if state.stored_calls:
        state.growth_bytes_a_day = round(state.size_bytes / state.stored_calls * state.calls_a_day)
    for dropped in health.drops(warehouse):
        state.drops[dropped.reason] = dropped.calls
        if dropped.last >= recently:
            state.problems.append(f"Records were dropped in the last week: {dropped.reason}.")
    if health.holds_up_writers(warehouse):
        state.problems.append(
            "The warehouse can be read, but a write gets no turn. End the transaction that holds"
            " its lock. Apps keep their records in the spool meanwhile."
        )
    check_arrivals(state, warehouse, now)
    _check_hash_keys(state, {row["hash_key_id"] for row in days} - {""})
    check_folding(state, warehouse, recent)
    check_coverage(state, warehouse, recent, now)


def _check_hash_keys(state: Health, recent: set[str]) -> None:
    in_use = (recent or state.hash_keys.keys()) - {OTHER}
    fix = "Give every host the same PARSEWATCH_HASH_KEY."
    if len(recent - {OTHER}) > 1:
        state.problems.append(
            f"Recent inputs were hashed with different keys, so `find` sees only some. {fix}"
        )
    elif in_use and state.hash_key_id not in in_use:
        state.problems.append(
            f"This host has a different hash key than the apps, so `find` misses their calls. {fix}"
        )
