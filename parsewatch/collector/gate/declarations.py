"""Evidence that a programmer wrote a class, so that it holds none of a user's data."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from types import CodeType
from typing import Any, get_args

from parsewatch.diagnosis.schema.text import load_schema, schema_text
from parsewatch.privacy.quotations import words_of
from parsewatch.privacy.schema_parts import Parts, parts_of

_LOCALS = ".<locals>."


def is_declared(schema: Any) -> bool:
    """Whether it is a class that could be imported by its name."""
    return isinstance(schema, type) and _find(schema.__module__, schema.__qualname__) is schema


def is_spelt_out(schema: Any, parts: Parts) -> bool:
    """Whether it is a class in a function, and each of its texts is a literal of a class body."""
    if not isinstance(schema, type) or _LOCALS not in schema.__qualname__:
        return False
    with suppress(Exception):  # unwrapping a decorator may run its code
        written = {text for cls in _classes_in(schema, set()) for text in _texts_of(cls)}
        phrases = "|".join(map(_phrase, written))
        return all(_phrase(text) in phrases for text in parts.names | parts.wording)
    return False


def _find(module: str, path: str) -> Any:
    found: Any = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found


def _phrase(text: str) -> str:
    """A postponed annotation holds its choices within a longer literal."""
    return f" {' '.join(words_of(text.removesuffix('.0')))} "


def _classes_in(hint: Any, met: set[type]) -> Iterator[type]:
    """The models and enums that a type is made of."""
    within = [*get_args(hint)]
    if isinstance(hint, type) and hint not in met:
        met.add(hint)
        fields = getattr(hint, "model_fields", {}).values()
        within += [field.annotation for field in fields]
        within += [*getattr(hint, "__annotations__", {}).values(), *hint.__bases__]
        if fields or issubclass(hint, Enum | dict) or _LOCALS in hint.__qualname__:
            yield hint
    for each in within:
        yield from _classes_in(each, met)


def _texts_of(cls: type) -> Iterator[str]:
    if is_declared(cls):
        parts = parts_of(load_schema(schema_text(cls)))
        yield from parts.names | parts.wording
    elif _LOCALS in cls.__qualname__:
        function = inspect.unwrap(_find(cls.__module__, cls.__qualname__.partition(_LOCALS)[0]))
        for body in _codes_in(function.__code__):
            if body.co_qualname == cls.__qualname__:
                literals = (each for each in body.co_consts if not isinstance(each, CodeType))
                yield from map(str, (*literals, *body.co_names))


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes_in(constant)
