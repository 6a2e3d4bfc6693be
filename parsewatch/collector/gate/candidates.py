"""A schema that may hold a user's data: which of its texts are suspect, and it without them."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from parsewatch.collector.gate.declarations import is_declared, is_spelt_out
from parsewatch.collector.gate.inputs import Inputs
from parsewatch.collector.gate.stored_schema import StoredSchema
from parsewatch.diagnosis.schema.text import load_schema, schema_text
from parsewatch.privacy.masking import SHORTEST_ECHO_BYTES
from parsewatch.privacy.names import masked_name
from parsewatch.privacy.quotations import Quotations, words_of
from parsewatch.privacy.schema_parts import parts_of, pruned, texts_of

_WORDS_OF_A_NAME = 6
_WORDS_OF_A_CHOICE = 3
_LONG_QUOTATION_BYTES = 24
_BRIEF_CHOICE_BYTES = 8


class Candidate:
    """A schema that is not yet known to be static, from its first call on."""

    def __init__(self, text: str, given: Any, inputs: Inputs) -> None:
        self.text = text
        self.schema = load_schema(text)
        self.parts = parts_of(self.schema)
        is_literal = is_spelt_out(given, self.parts)
        self.is_written = is_literal or is_declared(given)
        """A programmer wrote it as a class."""
        self.is_per_call = False
        """Its chain builds schemas at run time."""
        self.input_hashes: set[object] = set()
        self.stored = StoredSchema()
        self.quoted = frozenset() if is_literal else self.parts.names | self.parts.wording
        """Its texts that every input so far has held."""
        self.keep_quoted_by(inputs)
        if self.is_written:  # though perhaps by a script, from its input
            self.quoted = self._quoted_at_length(self.quoted, inputs.of_variables)

    def keep_quoted_by(self, inputs: Inputs) -> None:
        quotations = inputs.of_variables
        self.quoted = frozenset(text for text in self.quoted if self._is_quoted(text, quotations))

    def acquit_labels(self, inputs: Inputs, *, all_choices: bool) -> None:
        """Short texts that several inputs all hold are a form's names, or a prompt's choices."""
        choices = self.quoted & self.parts.choices
        if not all_choices:
            brief = [c for c in choices if c.isalpha() and _size(c) <= _BRIEF_CHOICE_BYTES]
            choices = frozenset(brief if len(brief) > 1 else ())
        if labels := set(filter(_is_short, (self.quoted & self.parts.names) | choices)):
            self.quoted -= labels - inputs.values

    def whole(self, is_sensitive: Callable[[str], bool]) -> StoredSchema:
        """All but the texts that are quoted or sensitive."""
        withheld = self.quoted.union(
            _sensitive_names(self.parts.names), filter(is_sensitive, self.parts.wording)
        )
        if not withheld:
            return StoredSchema(self.text, self.text)
        rest = pruned(
            self.schema,
            lambda name: name not in withheld,
            lambda value: withheld.isdisjoint(texts_of(value)),
        )
        return StoredSchema(schema_text(rest), self.text, withheld)

    def shape(self, allowed_names: frozenset[str], inputs: Inputs) -> StoredSchema:
        """Types alone, and those of the allowed names that cannot be data."""
        parts, quotations = self.parts, inputs.of_variables
        private = self.quoted | _sensitive_names(parts.names)
        if not self.is_written:
            private |= parts.names & inputs.values
        names = frozenset(
            name for name in allowed_names - private if not self._may_be_data(name, quotations)
        )
        if parts.is_bare and names == parts.names:
            return StoredSchema(self.text, self.text)
        shape = schema_text(pruned(self.schema, names.__contains__, lambda _: False))
        left_out = (parts.names | parts.wording) - names
        withheld = private.union(t for t in left_out if not self._stays_readable(t, quotations))
        differs_by_call = self.is_per_call or self._holds_input(quotations)
        identity = shape if differs_by_call else self.text
        return StoredSchema(shape, identity, withheld, parts.names - names - withheld)

    def _may_be_data(self, name: str, quotations: Quotations) -> bool:
        if self.is_written or name == self.schema.get("title"):
            return False
        if not _is_short(name) or quotations.has_proper_name(words_of(name)):
            return True
        return not (name.isascii() and name[:1].islower()) and quotations.mentions(name)

    def _stays_readable(self, left_out: str, quotations: Quotations) -> bool:
        """Whether errors, and a finding's field, may still hold it."""
        if self.is_per_call or not self._is_a_programs_word(left_out):
            return False
        return left_out in self.parts.names or not quotations.has((left_out,))

    def _holds_input(self, quotations: Quotations) -> bool:
        texts = self.quoted - self.parts.choices
        return not self.is_written and bool(self._quoted_at_length(texts, quotations))

    def _is_quoted(self, text: str, quotations: Quotations) -> bool:
        if text in self.parts.names:
            return masked_name(text, quotations) != text
        if self._is_a_programs_word(text) or not any(quotations.spans(text)):
            return False
        spellings = (json.dumps(text), json.dumps(text, ensure_ascii=False))
        is_in_json = any(map(quotations.mentions, spellings))
        # An input that spells out the schema is not quoted by it.
        return not (is_in_json and quotations.mentions('"properties"'))

    def _quoted_at_length(self, quoted: frozenset[str], quotations: Quotations) -> frozenset[str]:
        """Those that cannot be chance. An input may name a static choice, but seldom a long one."""

        def is_long(text: str) -> bool:
            if text in self.parts.choices:
                has_many_words = len(words_of(text)) > _WORDS_OF_A_CHOICE
                return has_many_words and _size(text) >= SHORTEST_ECHO_BYTES
            spans = quotations.spans(text)
            return any(_size(text[start:end]) >= _LONG_QUOTATION_BYTES for start, end, _ in spans)

        return frozenset(filter(is_long, quoted))

    def _is_a_programs_word(self, text: str) -> bool:
        if text in self.parts.names:
            return _is_short(text)
        return text.replace("_", "").isalpha() and text.isascii() and text.islower()


def _sensitive_names(names: Iterable[str]) -> set[str]:
    return {name for name in names if masked_name(name) != name}


def _is_short(text: str) -> bool:
    return len(words_of(text)) <= _WORDS_OF_A_NAME


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
