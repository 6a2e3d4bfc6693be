"""The single values of a payload, each with its key and its schema."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.diagnosis.schema.validation import Validation


class Part(NamedTuple):
    key: str
    """The nearest key above it."""
    value: Any
    node: SchemaNode
    """The branch of its schema that it follows."""

    @property
    def is_free_text(self) -> bool:
        return isinstance(self.value, str) and not self.node.choices


def parts_of(value: Any, node: SchemaNode) -> Iterator[Part]:
    """The value, and every value within it."""
    validation = Validation()
    pending = [("", value, node)]
    while pending:
        key, value, node = pending.pop()
        branch = validation.branch(node, value)
        yield Part(key, value, branch)
        if isinstance(value, dict):
            pending += [(name, each, branch.child(name)) for name, each in value.items()]
        elif isinstance(value, list):
            pending += [(key, each, branch.child(n)) for n, each in enumerate(value)]


def leaves_of(value: Any, node: SchemaNode) -> list[Part]:
    return [part for part in parts_of(value, node) if not isinstance(part.value, dict | list)]
