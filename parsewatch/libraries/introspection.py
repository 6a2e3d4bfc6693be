"""Looks at the host's objects without running their code or importing their packages."""

from collections.abc import Iterator
from functools import lru_cache
from traceback import walk_tb
from types import FrameType
from typing import Any

_MAX_CAUSES = 10


@lru_cache(maxsize=1024)
def class_names(cls: type) -> frozenset[str]:
    return frozenset(base.__name__ for base in cls.__mro__)


def lineage(value: object) -> frozenset[str]:
    """The names of a value's class and of its bases."""
    cls: type = type(value)
    return class_names(cls)


def frames_of(error: BaseException) -> Iterator[FrameType]:
    """The frames that an error has passed through, outermost first."""
    return (frame for frame, _ in walk_tb(error.__traceback__))


def field(value: object, name: str) -> Any:
    """An instance's own attribute. `getattr` is slow on pydantic models, and may run their code."""
    return getattr(value, "__dict__", {}).get(name)


def causes(error: object, *, with_context: bool = False) -> Iterator[BaseException]:
    """The exception, then each that it wraps. `with_context` adds those that it interrupted."""
    for _ in range(_MAX_CAUSES):
        if not isinstance(error, BaseException):
            return
        yield error
        error = error.__cause__ or (with_context and error.__context__) or field(error, "source")


def descendants(cls: Any) -> set[type]:
    """The class and all its subclasses."""
    found = {cls}
    for subclass in type.__subclasses__(cls):
        found |= descendants(subclass)
    return found
