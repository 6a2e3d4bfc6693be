"""Whether records are arriving: for `parsewatch doctor` and the dashboard."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from parsewatch import migrations
from parsewatch.collector import spool
from parsewatch.privacy.hashing import hash_key
from parsewatch.settings import Database, ParsewatchError, warehouse_url, without_password
from parsewatch.warehouse import Scope, Warehouse, health
from parsewatch.warehouse.calls import latest_calls

RECENT_DAYS = 7
# Every batch passes through the spool, but is gone from it in a moment.
_STUCK_SECONDS = 10


@dataclass
class Health:
    warehouse: str
    hash_key_id: str
    spool_folder: str
    error: str | None = None
    schema_version: str | None = None
    calls: int = 0
    last_call: datetime | None = None
    size_bytes: int = 0
    calls_a_day: float = 0.0
    growth_bytes_a_day: int = 0
    spool_files: int = 0
    spool_bytes: int = 0
    drops: dict[str, int] = field(default_factory=dict)
    hash_keys: dict[str, int] = field(default_factory=dict)
    """Calls by the id of the key that hashed their input."""
    problems: list[str] = field(default_factory=list)


def check_health(db: Database | Warehouse = None) -> Health:
    """The state of the warehouse, and of this host's spool for it. It changes neither."""
    url = db.url if isinstance(db, Warehouse) else warehouse_url(db)
    disk = spool.Spool(url)
    state = Health(without_password(url), hash_key().id, str(disk.folder))
    try:
        _read_warehouse(state, db if isinstance(db, Warehouse) else Warehouse(url))
    except ParsewatchError as error:
        state.error = str(error)
        state.problems.append(state.error)
    _read_spool(state, disk)
    return state


def _read_warehouse(state: Health, warehouse: Warehouse) -> None:
    now = datetime.now(UTC)
    recently = now - timedelta(days=RECENT_DAYS)
    by_key = warehouse.totals("calls", by=["hash_key_id"], measures=["calls"])
    state.schema_version = migrations.REVISIONS[-1]
    state.calls = sum(row["calls"] for row in by_key)
    state.hash_keys = {row["hash_key_id"]: row["calls"] for row in by_key if row["hash_key_id"]}
    for call in latest_calls(warehouse, limit=1):
        state.last_call = datetime.fromtimestamp(call.time, UTC)
    recent = Scope(start=recently.date(), end=now.date())
    days = warehouse.totals("calls", recent, ["day", "hash_key_id"], ["calls"])
    if days:
        span = max(1, (now.date() - days[0]["day"]).days)
        state.calls_a_day = round(sum(row["calls"] for row in days) / span, 1)
    state.size_bytes = health.size_in_bytes(warehouse)
    if kept := state.calls - health.pruned_calls(warehouse):
        state.growth_bytes_a_day = round(state.size_bytes / kept * state.calls_a_day)
    for dropped in health.drops(warehouse):
        state.drops[dropped.reason] = dropped.calls
        if dropped.last >= recently:
            state.problems.append(f"Records were dropped in the last week: {dropped.reason}.")
    if len({row["hash_key_id"] for row in days} - {""}) > 1:
        state.problems.append(
            "Recent inputs were hashed with different keys, so `find` sees only some of them."
            " Give every host the same PARSEWATCH_HASH_KEY."
        )


def _read_spool(state: Health, disk: spool.Spool) -> None:
    files = disk.files()
    state.spool_files, state.spool_bytes = len(files), disk.size()
    waiting: Counter[str] = Counter()
    for path in files[-100:]:  # an ending process leaves its count of drops last
        with suppress(OSError, ValueError):
            waiting.update({drop.reason: drop.count for drop in spool.read(path).drops})
    state.drops = dict(waiting + Counter(state.drops))
    state.problems += [f"Records were dropped: {reason}." for reason in waiting]
    if disk.files(_STUCK_SECONDS):
        state.problems.append(
            "Records are waiting in the spool. The next process that records delivers them,"
            " as does `parsewatch doctor --deliver`."
        )
