"""What waits on this host's disk, for this warehouse or for another."""

import os
import time
from collections import Counter

from parsewatch.collector import spool
from parsewatch.collector.health.state import Health, OtherSpool
from parsewatch.collector.spool import Spool
from parsewatch.plurals import counted

# Every batch passes through a spool, but is gone from it in a moment.
STUCK_SECONDS = 10.0


def check_spools(state: Health, own: Spool, *, wait: bool) -> None:
    others = [other for other in spool.all_spools() if other.folder != own.folder]
    if wait:
        _wait_for_new_files(others if state.problems else [own, *others])
    _check_own(state, own)
    for other in others:
        if other.files(STUCK_SECONDS):
            _check_other(state, other)


def _check_own(state: Health, disk: Spool) -> None:
    files = disk.files()
    contents = [spool.contents(path) for path in files]
    state.spool_files, state.spool_bytes = len(files), disk.size()
    state.spool_calls = sum(each.calls for each in contents)
    dropped: Counter[str] = Counter()
    for drop in (drop for each in contents for drop in each.drops):
        dropped[drop.reason] += drop.count
    state.drops = dict(dropped + Counter(state.drops))
    state.problems += [f"Records were dropped: {reason}." for reason in dropped]
    if disk.files(STUCK_SECONDS):
        state.problems.append(
            f"Records are waiting in the spool ({counted(state.spool_calls, 'call')}). The next"
            " process that records delivers them, as does `parsewatch doctor --deliver`."
        )
    if damaged := len(disk.damaged()) + sum(each.is_damaged for each in contents):
        state.problems.append(
            f"The calls in {counted(damaged, 'damaged spool file')} are lost. Delivery renames"
            f" such a file to `*.damaged` in `{disk.folder}`; delete it once you have looked."
        )
    if not _may_read(disk):
        state.problems.append(f"This user may not read the spool `{disk.folder}`.")


def _may_read(disk: Spool) -> bool:
    try:
        os.scandir(disk.folder).close()
    except OSError as error:
        return not isinstance(error, PermissionError)
    return True


def _wait_for_new_files(spools: list[Spool]) -> None:
    """Until each spool's oldest file has been delivered, or is old enough to be stuck."""
    deadline = time.monotonic() + STUCK_SECONDS
    for each in spools:
        for oldest in each.files()[:1]:
            while oldest.exists() and not each.files(STUCK_SECONDS) and time.monotonic() < deadline:
                time.sleep(0.1)


def _check_other(state: Health, other: Spool) -> None:
    calls = sum(spool.contents(path).calls for path in other.files())
    if not calls:
        return
    name, address = other.folder.name, other.address or None
    state.other_spools.append(OtherSpool(name, address, calls))
    whose = f"`{address}`" if address else "an address that parsewatch 0.1.0 did not note"
    waiting = f"This host's spool `{name}` holds {counted(calls, 'call')} for {whose}."
    if address and os.path.isfile(address):  # noqa: PTH113 (it must not raise)
        state.notes.append(f"{waiting} That warehouse exists, and gets them when it is next used.")
    else:
        state.problems.append(
            f"{waiting} If that address was wrong, `parsewatch doctor --deliver-from {name}`"
            " brings them to this warehouse. If it is right, give it as `--db` with `--deliver`."
        )
