"""Whether a call whose key is taken is the call that took it.

An id names one call in each app. The first app to use an id has its key, and any other a key that
is made from both.
"""

from collections.abc import Collection, Iterable, Mapping
from enum import Enum, auto
from typing import Any

from sqlalchemy import Connection, exists, select, union

from parsewatch.records import Call, Origin
from parsewatch.warehouse import dialects, rows, tables
from parsewatch.warehouse.calls import CallReader
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, microseconds
from parsewatch.warehouse.limits import OTHER

_c, _pruned, _slices = tables.calls.c, tables.pruned_calls.c, tables.slices.c
_KEY_ID_BYTES = 4
_NO_ORIGIN = Origin()
_ATTEMPT_FACTS = ("model", "latency_ms", "input_tokens", "output_tokens", "finish_reason")


class Holder(Enum):
    """What has the key."""

    THIS_CALL = auto()
    ANOTHER_CALL = auto()
    ANOTHER_APP = auto()


def known_ids(warehouse: Warehouse, ids: Collection[str]) -> set[str]:
    """Those that a stored or a pruned call has."""
    if not ids:
        return set()
    by_key = {rows.pack(each, 16)[0]: each for each in ids}
    with warehouse.reading() as connection:
        query = union(*(select(c.key).where(c.key.in_(by_key)) for c in (_c, _pruned)))
        return {by_key[key] for key in connection.scalars(query)}


def note_pruned(connection: Connection, found: Iterable[Any]) -> None:
    """For rows of `calls` that are deleted, keep enough to know them if they come again."""
    kept = [(r.key, r.slice_id, r.time // MICROSECONDS_A_DAY, r.fingerprint) for r in found]
    dialects.insert_all(connection, tables.pruned_calls, sorted(kept), "DO NOTHING")


class Holders:
    """The stored and pruned calls that have some keys."""

    def __init__(self, connection: Connection, keys: Collection[bytes]) -> None:
        self._connection = connection
        found = connection.execute(select(tables.calls).where(_c.key.in_(keys))).all()
        calls = CallReader().calls(connection, found)
        self._stored = {
            row.key: (call, row.fingerprint) for row, call in zip(found, calls, strict=True)
        }
        self._pruned = self._read_pruned([key for key in keys if key not in self._stored])
        self._in_format_1: dict[tuple[str, str, int | None], bool] = {}

    def _read_pruned(self, keys: list[bytes]) -> Mapping[bytes, Any]:
        joined = tables.pruned_calls.outerjoin(tables.slices, _slices.id == _pruned.slice_id)
        query = select(tables.pruned_calls, _slices.app, _slices.chain).select_from(joined)
        return {
            row.key: row for row in self._connection.execute(query.where(_pruned.key.in_(keys)))
        }

    def of(self, key: bytes, call: Call) -> Holder:
        origin = call.origin or _NO_ORIGIN
        if key in self._stored:
            stored, fingerprint = self._stored[key]
            app, is_alike = stored.app, _agree(stored, call, origin)
        elif (pruned := self._pruned[key]).slice_id is None:
            return Holder.THIS_CALL if self._was_in_format_1(call, origin) else Holder.ANOTHER_APP
        else:
            app, fingerprint = pruned.app, pruned.fingerprint
            is_alike = pruned.chain in (call.chain, OTHER)
            is_alike &= not origin.dated or pruned.day == _day(call)
        given = origin.fingerprint
        if fingerprint and given and fingerprint[:_KEY_ID_BYTES] == given[:_KEY_ID_BYTES]:
            is_alike = fingerprint == given
        was_left_out = not fingerprint and app == _app_in_format_1(call, origin)
        if app == call.app or (is_alike and (app == OTHER or was_left_out)):
            return Holder.THIS_CALL if is_alike else Holder.ANOTHER_CALL
        return Holder.ANOTHER_APP

    def _was_in_format_1(self, call: Call, origin: Origin) -> bool:
        """Format 1 kept only a pruned call's key, but its rollups show which calls there were."""
        app, day = _app_in_format_1(call, origin), _day(call) if origin.dated else None
        if (place := (app, call.chain, day)) not in self._in_format_1:
            daily = tables.daily_calls.c
            conditions: list[Any] = [
                _slices.stamp.is_(None),
                _slices.app.in_([app, OTHER]),
                _slices.chain.in_([call.chain, OTHER]),
            ]
            if day is not None:
                conditions += [daily.slice_id == _slices.id, daily.day == day]
            found = self._connection.scalar(select(exists().where(*conditions)))
            self._in_format_1[place] = bool(found)
        return self._in_format_1[place]


def _app_in_format_1(call: Call, origin: Origin) -> str:
    """Format 1 left out every key that it did not know."""
    return "default" if "app" in origin.misnamed else call.app


def _day(call: Call) -> int:
    return microseconds(call.time) // MICROSECONDS_A_DAY


def _agree(stored: Call, call: Call, origin: Origin) -> bool:
    """Whether nothing that both know tells them apart. Either may lack its text."""
    if len(stored.attempts) != len(call.attempts):
        return False
    if origin.dated and abs(stored.time - call.time) > 0.001:
        return False
    pairs: list[tuple[Any, Any]] = [
        (stored.chain, call.chain),
        (stored.prompt_version, call.prompt_version),
        (stored.prompt_measures, call.prompt_measures),
    ]
    if stored.hash_key_id == call.hash_key_id:
        pairs.append((stored.input_hash, call.input_hash))
    for old, new in zip(stored.attempts, call.attempts, strict=True):
        pairs += [(getattr(old, fact), getattr(new, fact)) for fact in _ATTEMPT_FACTS]
        if all(a.output is not None and not (a.masked or a.cut) for a in (old, new)):
            pairs.append((old.output, new.output))
        elif not origin.misnamed:
            pairs.append((old.ok, new.ok))
    return all(old == new or old is None or new is None for old, new in pairs)
