"""Decides how much of a schema is stored.

One call cannot show whether its schema was written by a programmer or built from a user's data.
So only names and types are stored until there is evidence: the class is declared in a module or
spelt out in a function, or the very same schema has served several inputs.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from parsewatch.collector.gate.candidates import Candidate
from parsewatch.collector.gate.inputs import Inputs
from parsewatch.collector.gate.stored_schema import NO_SCHEMA, StoredSchema
from parsewatch.collector.observations import ObservedCall
from parsewatch.diagnosis.schema.text import CACHED_SCHEMAS
from parsewatch.privacy.names import is_identifier
from parsewatch.privacy.patterns import sensitive_spans

INPUTS_OF_A_STATIC_SCHEMA = 3
MOST_EDITS = 3
"""A chain with more schemas of one title builds them at run time. Each then needs more inputs."""
INPUTS_AMONG_MANY_SCHEMAS = 50
_MOST_WITH_OWN_NAMES = 20

_DIGITS_AND_HEX = re.compile(r"[0-9a-f-]*[0-9][0-9a-f-]*")
_Value = TypeVar("_Value")


@dataclass
class _Family:
    """The schemas of one chain and title."""

    shared_names: frozenset[str]
    members: int = 0


class Schemas:
    def __init__(self, own_mask: Callable[[str], str] | None) -> None:
        self._own_mask = own_mask
        self._static: dict[str, StoredSchema] = {}
        self._candidates: dict[str, Candidate] = {}
        self._families: dict[tuple[str | None, str], _Family] = {}

    def stored(self, text: str | None, seen: ObservedCall, input_hash: str | None) -> StoredSchema:
        """What to store of this call's schema, whose whole text is given."""
        if text is None:
            return NO_SCHEMA
        try:
            return self._static.get(text) or self._weigh(text, seen, input_hash)
        except RecursionError:
            return NO_SCHEMA

    def _weigh(self, text: str, seen: ObservedCall, input_hash: str | None) -> StoredSchema:
        """Count one more call of a schema that is not known to be static."""
        inputs = Inputs(seen)
        candidate = self._candidates.get(text) or self._meet(text, seen, inputs)
        if input_hash in candidate.input_hashes:
            return candidate.stored
        if candidate.input_hashes:
            candidate.keep_quoted_by(inputs)
        candidate.input_hashes.add(input_hash or object())
        count = len(candidate.input_hashes)
        has_many = count >= INPUTS_AMONG_MANY_SCHEMAS
        has_enough = count >= INPUTS_OF_A_STATIC_SCHEMA and not candidate.is_per_call
        if has_many or has_enough:
            candidate.acquit_labels(inputs, all_choices=has_many)
        if has_many or ((has_enough or candidate.is_written) and not candidate.quoted):
            self._candidates.pop(text, None)
            return _remember(self._static, text, candidate.whole(self._is_sensitive))
        if has_enough:  # a later input may clear what is still quoted
            candidate.stored = candidate.whole(self._is_sensitive)
        elif count in (1, INPUTS_OF_A_STATIC_SCHEMA):
            candidate.stored = candidate.shape(self._allowed_names(seen.chain, candidate), inputs)
        return candidate.stored

    def _meet(self, text: str, seen: ObservedCall, inputs: Inputs) -> Candidate:
        candidate = Candidate(text, seen.schema, inputs)
        if not candidate.is_written:
            family = self._family(seen.chain, candidate)
            family.members += 1
            family.shared_names &= candidate.parts.names
            candidate.is_per_call = family.members > MOST_EDITS
        return _remember(self._candidates, text, candidate)

    def _allowed_names(self, chain: str | None, candidate: Candidate) -> frozenset[str]:
        """One that is built at run time has its own names once it recurs, if it is one of few."""
        family = self._family(chain, candidate)
        is_settled = len(candidate.input_hashes) > 1 and family.members <= _MOST_WITH_OWN_NAMES
        has_own = is_settled or not candidate.is_per_call
        return candidate.parts.names if has_own else family.shared_names

    def _family(self, chain: str | None, candidate: Candidate) -> _Family:
        title = str(candidate.schema.get("title"))
        is_plain = is_identifier(title) and title not in candidate.quoted
        key = (chain, _DIGITS_AND_HEX.sub("", title) if is_plain else "")
        return self._families.get(key) or _remember(
            self._families, key, _Family(candidate.parts.names)
        )

    def _is_sensitive(self, wording: str) -> bool:
        try:
            is_changed = self._own_mask is not None and self._own_mask(wording) != wording
        except Exception:  # the user's mask
            return True
        return is_changed or bool(sensitive_spans(wording))


def _remember(known: dict[Any, _Value], key: Any, value: _Value) -> _Value:
    if len(known) >= CACHED_SCHEMAS:
        known.pop(next(iter(known.copy())), None)  # a copy, since other threads prepare too
    known[key] = value
    return value
