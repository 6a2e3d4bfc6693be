"""A schema without some of its names and wording. What is left accepts all that the whole did."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from parsewatch.privacy.hashing import texts_in

_DEFINITIONS = ("$defs", "definitions")
_ONE_SCHEMA = ("items", "additionalItems", "additionalProperties", "prefixItems")
_ALTERNATIVES = {"allOf": "allOf", "anyOf": "anyOf", "oneOf": "anyOf"}  # looser members overlap
_SHAPE = ("type", "format", "nullable", "uniqueItems")
# Any other keyword is left out: under `not` or `if`, say, a looser part makes the whole stricter.
_WORDING = (
    *("title", "description", "default", "examples", "enum", "const", "pattern", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)
_STOCK_WORD = re.compile(r"[a-z][a-z0-9-]{0,20}")
_REFERENCE = re.compile(r"#(?:/(?:\$defs|definitions)/([^/~%]+))?")


class Parts(NamedTuple):
    names: frozenset[str]
    """Its title, and the names of its properties and definitions."""
    wording: frozenset[str]
    """Every other text: descriptions, choices, defaults, examples and patterns."""
    choices: frozenset[str]
    is_bare: bool
    """It has names and types, and nothing else."""


def parts_of(schema: dict[str, Any]) -> Parts:
    names: set[str] = set()
    values: list[tuple[str, Any]] = []

    def note_name(name: str) -> bool:
        names.add(name)
        return True

    def note_value(keyword: str, value: Any) -> bool:
        values.append((keyword, value))
        return True

    pruning = _Pruning(note_name, note_value)
    pruning.root(schema)
    values += pruning.unknown
    return Parts(
        frozenset(names),
        frozenset(text for _, value in values for text in texts_of(value)),
        frozenset(t for key, value in values if key in ("enum", "const") for t in texts_in(value)),
        is_bare=not values,
    )


def pruned(
    schema: dict[str, Any], keeps_name: Callable[[str], bool], keeps_value: Callable[[Any], bool]
) -> dict[str, Any]:
    return _Pruning(keeps_name, lambda _, value: keeps_value(value)).root(schema)


def texts_of(value: Any) -> Iterator[str]:
    """Its strings, keys and numbers."""
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from texts_of(item)
    elif isinstance(value, str | float) or (type(value) is int and value.bit_length() < 1_000):
        yield str(value)


class _Pruning:
    def __init__(
        self, keeps_name: Callable[[str], bool], keeps_value: Callable[[str, Any], bool]
    ) -> None:
        self._keeps_name = keeps_name
        self._keeps_value = keeps_value
        self.unknown: list[tuple[str, Any]] = []

    def root(self, schema: dict[str, Any]) -> dict[str, Any]:
        title = schema.get("title")
        if isinstance(title, str) and not self._keeps_name(title):
            schema = {keyword: value for keyword, value in schema.items() if keyword != "title"}
        kept: dict[str, Any] = self._part(schema, title if isinstance(title, str) else "")
        return kept

    def _part(self, schema: Any, name: str = "") -> Any:
        if isinstance(schema, list):
            return [self._part(each) for each in schema]
        if not isinstance(schema, dict):
            return schema is not False
        kept = dict(entry for item in schema.items() for entry in self._entry(*item, name))
        has_lost_members = any(
            len(kept[keyword]) < len(schema[keyword])
            for keyword in ("properties", "required")
            if keyword in kept
        )
        if has_lost_members or "patternProperties" in schema:
            kept.pop("additionalProperties", None)
        return kept

    def _entry(self, keyword: str, value: Any, name: str) -> Iterator[tuple[str, Any]]:
        if keyword in ("properties", *_DEFINITIONS) and isinstance(value, dict):
            yield keyword, {n: self._part(v, n) for n, v in value.items() if self._keeps_name(n)}
        elif keyword == "required" and isinstance(value, list):
            yield keyword, [each for each in value if self._keeps_name(str(each))]
        elif keyword in _ONE_SCHEMA:
            yield keyword, self._part(value)
        elif keyword in _ALTERNATIVES and isinstance(value, list):
            members = {str(member): member for member in self._part(value)}
            yield _ALTERNATIVES[keyword], [*members.values()]
        elif keyword == "$ref" and (reference := _REFERENCE.fullmatch(str(value))):
            if not reference[1] or self._keeps_name(reference[1]):
                yield keyword, value
        elif _is_shape(keyword, value, name):
            yield keyword, value
        elif keyword not in _WORDING:
            self.unknown.append((keyword, {keyword: value}))
        elif self._keeps_value(keyword, value):
            yield keyword, value


def _is_shape(keyword: str, value: Any, name: str) -> bool:
    if keyword == "title":  # pydantic makes one of each name
        return value in (name, name.title().replace("_", " ").strip())
    if keyword == "default":
        return value is None
    return keyword in _SHAPE and all(map(_STOCK_WORD.fullmatch, texts_of(value)))
