"""A schema as it is stored, and what that means for the other texts of its calls."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from parsewatch.diagnosis.schema.text import CACHED_SCHEMAS, load_schema
from parsewatch.privacy.quotations import Public, triples, words_of
from parsewatch.privacy.schema_parts import Parts, parts_of
from parsewatch.records import digest_of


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


@lru_cache(CACHED_SCHEMAS)
def exported_schema(text: str | None) -> StoredSchema:
    return StoredSchema(text, text)
