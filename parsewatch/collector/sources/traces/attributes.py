"""Looks facts up among a span's attributes, in any dialect."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from parsewatch.collector.sources.traces.dialects import KEYS, ROLES, Fact, Role

_PLACEHOLDER = re.compile(
    r"(?:__|[<\[])[a-z _]{0,20}(?:redact|mask|scrub|truncat|hidden|omit)[\w ']{0,60}(?:__|[>\]])",
    re.IGNORECASE,
)
_MOST_STEPS = 12
_decode = msgspec.json.Decoder().decode
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


class Attributes:
    def __init__(self, given: dict[str, Any]) -> None:
        self.given = given

    @property
    def role(self) -> Role:
        for key, roles in ROLES.items():
            if (value := self.given.get(key)) is not None:
                return roles.get("*") or roles.get(str(value), "other")
        return "other"

    def each(self, fact: Fact) -> Iterator[Any]:
        for key in KEYS[fact]:
            value = self._nested(key) if key[-1] == "." else self.given.get(key)
            if not is_withheld(value):
                yield value

    def get(self, fact: Fact) -> Any:
        """For a fact that has one key in each dialect."""
        for key in KEYS[fact]:
            if (value := self.given.get(key)) is not None and not is_withheld(value):
                return value
        return None

    def text(self, fact: Fact) -> str | None:
        value = decoded(self.get(fact))
        value = value[0] if isinstance(value, list) and value else value
        return str(value) if isinstance(value, str | int) and value != "" else None

    def number(self, fact: Fact) -> float | None:
        value = self.get(fact)
        return None if value is None else number_in(value)

    def metadata(self) -> dict[str, Any]:
        """Flat keys, and the JSON object that some tracers write in their place."""
        found = {}
        for prefix in KEYS["metadata"]:
            if isinstance(whole := decoded(self.given.get(prefix[:-1])), dict):
                found.update(whole)
        for key, value in self.given.items():
            if key.startswith(KEYS["metadata"]):
                found[key.rpartition(".")[2]] = value
        return found

    def _nested(self, prefix: str) -> Any:
        tree: dict[str, Any] = {}
        for key in [key for key in self.given if key.startswith(prefix)]:
            *path, last = key[len(prefix) :].split(".", _MOST_STEPS)
            node = tree
            for step in path:
                if not isinstance(node.get(step), dict):
                    node[step] = {}
                node = node[step]
            node[last] = self.given[key]
        return _with_lists(tree) if tree else None


def _with_lists(node: Any) -> Any:
    if not (isinstance(node, dict) and node):
        return node
    if all(map(str.isdecimal, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(value) for key, value in node.items()}


def is_withheld(value: Any) -> bool:
    """Whether it is missing, or only a tracer's note that it is, such as `__REDACTED__`."""
    return value is None or (type(value) is str and _PLACEHOLDER.fullmatch(value) is not None)


def decoded(value: Any) -> Any:
    """The value that a text holds as JSON, else the text. Exports may have encoded it twice."""
    if not (isinstance(value, str) and value.startswith(("{", "[", '"'))):
        return value
    for decode in (_decode, json.loads):  # the slower one allows NaN and half an emoji
        try:
            return decoded(decode(value))
        except (msgspec.DecodeError, ValueError, RecursionError):
            continue
    return value


def object_in(value: Any) -> dict[str, Any]:
    """Empty for anything but an object, since a mask may have put a text in its place."""
    return value if isinstance(value, dict) else {}


def as_text(value: Any) -> str:
    """A text as it is, and the JSON of what a tracer has already parsed."""
    if value is None or isinstance(value, str):
        return value or ""
    return _encode(value)


def number_in(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None
