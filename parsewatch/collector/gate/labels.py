"""Masks a call's labels and trace id. Unlike names, they may differ with every call."""

import re
from collections.abc import Callable
from itertools import islice

from parsewatch.collector.gate.inputs import Inputs
from parsewatch.collector.gate.stored_schema import StoredSchema
from parsewatch.collector.observations import MOST_LABELS, ObservedCall
from parsewatch.privacy.cleaning import clean_name
from parsewatch.privacy.hashing import HashKey
from parsewatch.privacy.named_values import named_spans
from parsewatch.privacy.names import masked_name
from parsewatch.privacy.quotations import Quotations
from parsewatch.privacy.sealing import seal_of, split_seal
from parsewatch.records import Call

_IS_TRACE_ID = re.compile(
    r"[0-9a-fA-F]{32}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
).fullmatch


class Labels:
    def __init__(self, key: HashKey, own_mask: Callable[[str], str] | None) -> None:
        self._key = key
        self._own_mask = own_mask

    def mask(self, call: Call, seen: ObservedCall, schema: StoredSchema) -> None:
        is_odd = call.trace_id is not None and not _IS_TRACE_ID(call.trace_id)
        if not (is_odd or call.labels):
            return
        quotations = Inputs(seen).quotations(schema.public, len(seen.attempts))
        if is_odd and call.trace_id:
            call.trace_id = self._value("trace_id", call.trace_id, call, seen, quotations) or None
        call.labels = {
            masked_name(key.strip(), quotations): self._value(key, value, call, seen, quotations)
            for key, value in islice((call.labels or {}).items(), MOST_LABELS)
            if key.strip()
        } or None

    def _value(
        self, key: str, given: str, call: Call, seen: ObservedCall, quotations: Quotations
    ) -> str:
        value, seal = split_seal(given.strip())
        named = f"{key}: {value}"
        if value == seen.input:
            masked = "[input]"
        elif (span := next(named_spans(named, named.lower()), None)) and span[0] <= len(key) + 3:
            masked = f"[{span[2]}]"
        else:
            masked = masked_name(value, quotations, is_label=True)
        try:
            masked = clean_name(self._own_mask(masked)) if self._own_mask else masked
        except Exception:  # the user's mask
            masked = "[masked]"
        if seal is None and masked == value:
            return value
        if seal is None:  # the id lets a host with another key say that it misses this call
            seal, call.hash_key_id = seal_of(value, self._key), call.hash_key_id or self._key.id
        return f"{masked} {seal}"
