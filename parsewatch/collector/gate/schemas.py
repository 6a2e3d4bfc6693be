"""Decides how much of a schema is stored.

One call cannot show whether its schema was written by a programmer or built from a user's data.
So only names and types are stored until there is evidence: the class is declared in a module or
spelt out in a function, or the very same schema has served several inputs.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from parsewatch.collector.gate.declarations import is_declared, is_spelt_out
from parsewatch.collector.gate.inputs import Inputs
from parsewatch.collector.observations import ObservedCall
from parsewatch.diagnosis.schema.text import load_schema, schema_text
from parsewatch.privacy.masking import SHORTEST_ECHO_BYTES
from parsewatch.privacy.names import is_identifier, masked_name
from parsewatch.privacy.patterns import sensitive_spans
from parsewatch.privacy.quotations import Public, Quotations, triples, words_of
from parsewatch.privacy.schema_parts import Parts, parts_of, pruned, texts_of
from parsewatch.records import digest_of

INPUTS_OF_A_STATIC_SCHEMA = 3
MOST_EDITS = 3
"""A chain with more schemas of one title builds them at run time. Each then needs more inputs."""
INPUTS_AMONG_MANY_SCHEMAS = 50
_WORDS_OF_A_NAME = 6
_WORDS_OF_A_CHOICE = 3
_LONG_QUOTATION_BYTES = 24
_BRIEF_CHOICE_BYTES = 8
_MOST_WITH_OWN_NAMES = 20
_REMEMBERED = 512

_DIGITS_AND_HEX = re.compile(r"[0-9a-f-]*[0-9][0-9a-f-]*")
_Value = TypeVar("_Value")


@dataclass
class StoredSchema:
    text: str | None = None
    identity: str | None = None
    """The text behind its slice and prompt version: the whole, unless it is made per call."""
    withheld: frozenset[str] = frozenset()
    """The texts that errors and findings must not hold either."""
    unlisted_names: frozenset[str] = frozenset()
    """Names that the text lacks for now, and a finding may still have as its field."""
    stock_messages: set[str] = field(default_factory=set)
    """Errors that were found to hold no words but its own and a library's."""

    @cached_property
    def digest(self) -> str | None:
        return digest_of(self.identity) if self.identity and self.identity != self.text else None

    @cached_property
    def parts(self) -> Parts:
        return parts_of(load_schema(self.text))

    @cached_property
    def public(self) -> Public:
        words = words_of(" ".join(self.parts.names | self.unlisted_names | self.parts.choices))
        wording = (triple for text in self.parts.wording for triple in triples(words_of(text)))
        return Public(set(words), set(wording).__contains__)


NO_SCHEMA = StoredSchema()


@lru_cache(_REMEMBERED)
def exported_schema(text: str | None) -> StoredSchema:
    return StoredSchema(text, text)


@dataclass
class _Family:
    """The schemas of one chain and title."""

    shared_names: frozenset[str]
    members: int = 0


@dataclass
class _Candidate:
    """A schema that is not yet known to be static."""

    schema: dict[str, Any]
    parts: Parts
    quoted: frozenset[str]
    """Its texts that every input so far has held."""
    is_written: bool
    """A programmer wrote it as a class."""
    is_per_call: bool = False
    inputs: set[object] = field(default_factory=set)
    stored: StoredSchema = field(default_factory=StoredSchema)


class Schemas:
    def __init__(self, own_mask: Callable[[str], str] | None) -> None:
        self._own_mask = own_mask
        self._static: dict[str, StoredSchema] = {}
        self._candidates: dict[str, _Candidate] = {}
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
        given, chain, inputs = seen.schema, seen.chain, Inputs(seen)
        candidate = self._candidates.get(text) or self._meet(text, given, chain, inputs)
        if input_hash in candidate.inputs:
            return candidate.stored
        if candidate.inputs:
            candidate.quoted = _quoted(candidate.quoted, candidate.parts, inputs.of_variables)
        candidate.inputs.add(input_hash or object())
        count = len(candidate.inputs)
        if labels := _labels(candidate):
            candidate.quoted -= labels - inputs.values
        if count >= INPUTS_AMONG_MANY_SCHEMAS or (
            count >= _inputs_needed(candidate) and not candidate.quoted
        ):
            self._candidates.pop(text, None)
            return _remember(self._static, text, self._whole(text, candidate))
        if count >= INPUTS_OF_A_STATIC_SCHEMA and not candidate.is_per_call:
            candidate.stored = self._whole(text, candidate)
        elif count in (1, INPUTS_OF_A_STATIC_SCHEMA):
            names, family = candidate.parts.names, self._family(chain, candidate)
            if candidate.is_per_call and (count == 1 or family.members > _MOST_WITH_OWN_NAMES):
                names = family.shared_names
            candidate.stored = _shape(text, candidate, names, inputs)
        return candidate.stored

    def _meet(self, text: str, given: Any, chain: str | None, inputs: Inputs) -> _Candidate:
        schema = load_schema(text)
        parts = parts_of(schema)
        if is_spelt_out(given, parts):
            return _Candidate(schema, parts, frozenset(), is_written=True)
        quoted = _quoted(parts.names | parts.wording, parts, inputs.of_variables)
        candidate = _Candidate(schema, parts, quoted, is_declared(given))
        if candidate.is_written:  # though perhaps by a script, from its input
            candidate.quoted = _quoted_at_length(quoted, parts, inputs.of_variables)
        else:
            family = self._family(chain, candidate)
            family.members += 1
            family.shared_names &= parts.names
            candidate.is_per_call = family.members > MOST_EDITS
        return _remember(self._candidates, text, candidate)

    def _family(self, chain: str | None, candidate: _Candidate) -> _Family:
        title = str(candidate.schema.get("title"))
        is_plain = is_identifier(title) and title not in candidate.quoted
        key = (chain, _DIGITS_AND_HEX.sub("", title) if is_plain else "")
        return self._families.get(key) or _remember(
            self._families, key, _Family(candidate.parts.names)
        )

    def _whole(self, text: str, candidate: _Candidate) -> StoredSchema:
        parts = candidate.parts
        withheld = candidate.quoted.union(
            filter(_is_sensitive_name, parts.names), filter(self._is_sensitive, parts.wording)
        )
        if not withheld:
            return StoredSchema(text, text)
        rest = pruned(
            candidate.schema,
            lambda name: name not in withheld,
            lambda value: withheld.isdisjoint(texts_of(value)),
        )
        return StoredSchema(schema_text(rest), text, withheld)

    def _is_sensitive(self, wording: str) -> bool:
        try:
            is_changed = self._own_mask is not None and self._own_mask(wording) != wording
        except Exception:  # the user's mask
            return True
        return is_changed or bool(sensitive_spans(wording))


def _inputs_needed(candidate: _Candidate) -> int:
    if candidate.is_per_call:
        return INPUTS_AMONG_MANY_SCHEMAS
    return 1 if candidate.is_written else INPUTS_OF_A_STATIC_SCHEMA


def _labels(candidate: _Candidate) -> set[str]:
    """Short texts that several inputs all hold: a form's names, or the choices in a prompt."""
    count, names = len(candidate.inputs), candidate.quoted & candidate.parts.names
    choices = candidate.quoted & candidate.parts.choices
    if count < INPUTS_AMONG_MANY_SCHEMAS:
        if count < INPUTS_OF_A_STATIC_SCHEMA or candidate.is_per_call:
            return set()
        brief = [c for c in choices if c.isalpha() and len(c.encode()) <= _BRIEF_CHOICE_BYTES]
        choices = frozenset(brief if len(brief) > 1 else ())
    return {text for text in names | choices if len(words_of(text)) <= _WORDS_OF_A_NAME}


def _shape(text: str, candidate: _Candidate, names: frozenset[str], inputs: Inputs) -> StoredSchema:
    """Names and types alone, without the names that may be data."""
    parts, title, quotations = candidate.parts, candidate.schema.get("title"), inputs.of_variables
    quoted = candidate.quoted
    if not candidate.is_written:
        quoted |= parts.names & inputs.values
    names = frozenset(
        name
        for name in names - quoted
        if not _is_sensitive_name(name)
        and (candidate.is_written or name == title or not _may_be_data(name, quotations))
    )
    if parts.is_bare and names == parts.names:
        return StoredSchema(text, text)
    shape = schema_text(pruned(candidate.schema, names.__contains__, lambda _: False))
    holds_input = not candidate.is_written and _quoted_at_length(
        candidate.quoted - parts.choices, parts, quotations
    )
    withheld = (parts.names | parts.wording) - names
    if not candidate.is_per_call:
        # What looks like a program's word stays readable in errors and as a finding's field.
        withheld = frozenset(
            each
            for each in withheld
            if not _is_a_programs_word(each, parts)
            or (each not in parts.names and quotations.has((each,)))
        )
    identity = shape if candidate.is_per_call or holds_input else text
    withheld |= quoted.union(filter(_is_sensitive_name, parts.names))
    return StoredSchema(shape, identity, withheld, parts.names - names - withheld)


def _quoted(texts: frozenset[str], parts: Parts, quotations: Quotations) -> frozenset[str]:
    def quotes(text: str) -> bool:
        if text in parts.names:
            return masked_name(text, quotations) != text
        if _is_a_programs_word(text, parts) or not any(quotations.spans(text)):
            return False
        # An input that spells out the schema is not quoted by it.
        spellings = (json.dumps(text), json.dumps(text, ensure_ascii=False))
        return not (
            quotations.mentions('"properties"') and any(map(quotations.mentions, spellings))
        )

    return frozenset(filter(quotes, texts))


def _quoted_at_length(
    quoted: frozenset[str], parts: Parts, quotations: Quotations
) -> frozenset[str]:
    """Those that cannot be chance. An input may name a static choice, but seldom a long one."""
    long_choices = {
        choice
        for choice in quoted & parts.choices
        if len(choice.encode(errors="replace")) >= SHORTEST_ECHO_BYTES
        and len(words_of(choice)) > _WORDS_OF_A_CHOICE
    }
    return frozenset(long_choices).union(
        text
        for text in quoted - parts.choices
        for start, end, _ in quotations.spans(text)
        if len(text[start:end].encode(errors="replace")) >= _LONG_QUOTATION_BYTES
    )


def _is_a_programs_word(text: str, parts: Parts) -> bool:
    if text in parts.names:
        return len(words_of(text)) <= _WORDS_OF_A_NAME
    return text.replace("_", "").isalpha() and text.isascii() and text.islower()


def _may_be_data(name: str, quotations: Quotations) -> bool:
    words = words_of(name)
    if len(words) > _WORDS_OF_A_NAME or quotations.has_proper_name(words):
        return True
    return not (name.isascii() and name[:1].islower()) and quotations.mentions(name)


def _is_sensitive_name(name: str) -> bool:
    return masked_name(name) != name


def _remember(known: dict[Any, _Value], key: Any, value: _Value) -> _Value:
    if len(known) >= _REMEMBERED:
        known.pop(next(iter(known.copy())), None)  # a copy, since other threads prepare too
    known[key] = value
    return value
