"""Failure types in an export. They ride in the records of calls, so that each line stays a call."""

from collections import defaultdict
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from parsewatch.collector.record_format import RecordError
from parsewatch.records import Call
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import adopt_type, read_keys
from parsewatch.warehouse.keys import SignatureKey
from parsewatch.warehouse.rows import signature_key, slice_key
from parsewatch.warehouse.statuses import Entry, add_entries, read_histories

KEY = "failure_types"


class ExportedType(Struct, omit_defaults=True):
    id: Annotated[int, Meta(ge=1, le=10**9)]
    """The `type` of the call's findings that are of it."""
    key: Annotated[str, Meta(pattern=r"^t[0-9a-f]{11}\Z")]
    history: tuple[Entry, ...] = ()


class OutgoingTypes:
    """Names a type in the first call of each of its signatures, and gives its history once."""

    def __init__(self, warehouse: Warehouse, scope: Scope) -> None:
        self._keys = read_keys(warehouse)
        self._histories = read_histories(warehouse, scope)
        self._seen: set[SignatureKey] = set()

    def new_in(self, call: Call) -> list[ExportedType]:
        new = {}
        for finding in (finding for attempt in call.attempts for finding in attempt.findings):
            signature = signature_key(slice_key(call).schema, finding)
            if finding.type in self._keys and signature not in self._seen:
                self._seen.add(signature)
                new[finding.type] = self._keys[finding.type]
        return [
            ExportedType(identity, key, tuple(self._histories.pop(identity, ())))
            for identity, key in new.items()
        ]


def take_types(record: dict[str, Any]) -> list[ExportedType]:
    """Removes them from the record. Raises RecordError."""
    try:
        return msgspec.convert(record.pop(KEY, None) or [], list[ExportedType])
    except (msgspec.ValidationError, UnicodeError) as error:
        place = str(error).rpartition("`$")[2].rstrip("`") if "`$" in str(error) else ""
        raise RecordError(f"`{KEY}{place}` is not as `export` writes it") from None


class IncomingTypes:
    """Gives imported signatures the types that they had, unless they have one here."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._histories: defaultdict[str, list[Entry]] = defaultdict(list)
        self._local_ids: dict[str, int] = {}
        self._waiting: list[tuple[ExportedType, list[SignatureKey]]] = []

    def note(self, types: list[ExportedType], record: dict[str, Any], call: Call) -> None:
        """`call` was read from `record`, and has lost its findings' types on the way."""
        schema = slice_key(call).schema
        signatures = defaultdict(list)
        for given, attempt in zip(record["attempts"], call.attempts, strict=True):
            for named, finding in zip(given.get("findings", ()), attempt.findings, strict=False):
                signatures[named.get("type")].append(signature_key(schema, finding))
        self._waiting += [(each, signatures[each.id]) for each in types]

    def write(self) -> None:
        """Call it once the calls that were noted are stored."""
        if not self._waiting:
            return
        with self._warehouse.writing() as connection:
            for each, signatures in self._waiting:
                self._histories[each.key] += each.history
                known = self._local_ids.get(each.key)
                for identity in adopt_type(connection, each.id, each.key, signatures, known):
                    self._local_ids.setdefault(each.key, identity)
                    if history := self._histories[each.key]:
                        add_entries(connection, identity, dict.fromkeys(history))
        self._waiting = []
