"""Takes a call through the gate. A text field that has no rule of its own is masked as a name."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, get_args, get_type_hints

from msgspec import Struct

from parsewatch.collector.gate.inputs import Inputs
from parsewatch.collector.gate.stored_schema import StoredSchema
from parsewatch.collector.gate.texts import AttemptTexts, remove_words
from parsewatch.collector.observations import ObservedCall
from parsewatch.privacy.hashing import HashKey
from parsewatch.privacy.names import masked_name
from parsewatch.privacy.patterns import sensitive_spans
from parsewatch.records import Attempt, Call, Finding

_OWN_RULES: dict[type, set[str]] = {
    Call: {"id", "input_hash", "schema", "schema_digest", "attempts", "trace_id", "labels"},
    Attempt: {"output", "error"},
    Finding: {"category", "field", "detail"},
}
_MOST_CONSTANTS = 10_000
_IS_PLAIN_KEY = re.compile(r"[\w:.-]{1,64}", re.ASCII).fullmatch
_IS_OPAQUE = re.compile(r"[0-9a-f-]{20,64}").fullmatch


class Gate:
    def __init__(
        self,
        hash_key: HashKey,
        own_mask: Callable[[str], str] | None,
        on_mask_error: Callable[[Exception], None] | None,
    ) -> None:
        self._hash_key = hash_key
        self._own_mask = own_mask
        self._on_mask_error = on_mask_error
        # A name that one input did not explain is the program's, whatever later inputs hold.
        self._constants: set[str] = set()

    def mask_names(self, call: Call, seen: ObservedCall, schema: StoredSchema) -> None:
        constants = self._constants
        if isinstance(seen.input, str) and seen.input in _own_words(call, seen):
            constants.add(seen.input)
        for part in (call, *call.attempts):
            for field in _name_fields(type(part)):
                value = getattr(part, field)
                if value and not (type(value) is str and value in constants):
                    setattr(part, field, self._masked(value, seen, schema))
        if seen.id or seen.input_hash:
            call.id = self._key(call.id, 16, seen, schema)
            call.input_hash = call.input_hash and self._key(call.input_hash, 32, seen, schema)

    def _masked(self, value: Any, seen: ObservedCall, schema: StoredSchema) -> Any:
        if isinstance(value, str):
            return self._name(value, seen, schema)
        if isinstance(value, dict):
            return dict(self._masked(item, seen, schema) for item in value.items())
        if isinstance(value, list | tuple):
            return type(value)([self._masked(item, seen, schema) for item in value])
        for field in _name_fields(type(value)) if isinstance(value, Struct) else ():
            setattr(value, field, self._masked(getattr(value, field), seen, schema))
        return value

    def _name(self, name: str, seen: ObservedCall, schema: StoredSchema) -> str:
        if name in self._constants or _IS_OPAQUE(name):
            return name
        if name == seen.input:
            return "[input]"
        masked = masked_name(name, Inputs(seen).quotations(schema.public, len(seen.attempts)))
        if masked == name:
            if len(self._constants) >= _MOST_CONSTANTS:
                self._constants.clear()
            self._constants.add(name)
        return masked

    def _key(self, key: str, size: int, seen: ObservedCall, schema: StoredSchema) -> str:
        """Masking would make two keys equal, so one that needs it becomes its keyed hash."""
        if _IS_OPAQUE(key):
            return key
        has_secret = any(kind == "secret" for *_, kind in sensitive_spans(key))
        # An order's number may look like a phone's or a card's, and programs join on it.
        if not has_secret and (_IS_PLAIN_KEY(key) or self._name(key, seen, schema) == key):
            return key
        return self._hash_key.hash(key)[: 2 * size]

    def mask_texts(self, call: Call, seen: ObservedCall, schema: StoredSchema) -> None:
        inputs = Inputs(seen)
        for number, attempt in enumerate(call.attempts):
            raised, earlier = seen.attempts[number].error, call.attempts[:number]
            try:
                AttemptTexts(attempt, raised, earlier, inputs, schema, self._own_mask).mask()
            except Exception as error:
                remove_words(attempt, schema)
                if self._on_mask_error:
                    self._on_mask_error(error)
        if all(attempt.output is None for attempt in call.attempts):
            call.sample_weight = 0


def remove_texts(call: Call, schema: StoredSchema) -> None:
    for attempt in call.attempts:
        remove_words(attempt, schema)
    call.sample_weight = 0


def _own_words(call: Call, seen: ObservedCall) -> Iterator[str]:
    """The names that parsewatch gave the call, which an input equals only by chance."""
    yield call.parser
    if not seen.app:
        yield call.app
    for attempt, given in zip(call.attempts, seen.attempts, strict=False):
        if attempt.findings and not given.findings:
            yield from (finding.shape for finding in attempt.findings)


@cache
def _name_fields(kind: type[Struct]) -> tuple[str, ...]:
    """Each declared field that can hold text, at any depth, and has no rule of its own."""
    hints, own = get_type_hints(kind), _OWN_RULES.get(kind, ())
    return tuple(n for n in kind.__struct_fields__ if n not in own and _can_hold_text(hints[n]))


def _can_hold_text(hint: Any) -> bool:
    if isinstance(hint, type) and issubclass(hint, Struct):
        return bool(_name_fields(hint))
    return hint in (str, Any) or any(map(_can_hold_text, get_args(hint)))
