"""Wraps a library's functions once the program has imported it, and can put them back."""

import sys
from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any
from weakref import ref

from wrapt import BoundFunctionWrapper, FunctionWrapper, register_post_import_hook

Wrapper = Callable[[Any, Any, tuple[Any, ...], dict[str, Any]], Any]
"""It is given the original, its instance, and the call's arguments and keywords."""


class _Method(BoundFunctionWrapper):  # type: ignore[type-arg]
    def __reduce_ex__(self, protocol: object) -> Any:
        """Pickled by its name, as the original is."""
        if self._self_instance is not None:
            return getattr, (self._self_instance, self.__name__)
        return resolve_name, (f"{self.__wrapped__.__module__}:{self.__qualname__}",)


class _Function(FunctionWrapper):  # type: ignore[type-arg]
    __bound_function_wrapper__ = _Method


class Patches:
    """One source's changes to the process. If any of them fails, all are undone."""

    def __init__(self, package: str, on_failure: Callable[[str], None]) -> None:
        self._package, self._on_failure = package, on_failure
        self._is_on = True
        self._waiting: list[Callable[[Any], None]] = []
        self._undoers: list[Callable[[], None]] = []

    def on_import(self, module: str, patch: Callable[[Any], None]) -> None:
        """Call `patch` with the module: now if it is imported, else whenever it is."""
        self._waiting.append(patch)
        # wrapt keeps a hook until its module is imported, which may be never.
        register_post_import_hook(partial(_fire, ref(self), len(self._waiting) - 1), module)

    def wrap(self, owner: Any, name: str, wrapper: Wrapper) -> None:
        """Wrap a function that a class or a module defines."""
        if (original := vars(owner).get(name)) is None:
            raise AttributeError(f"{owner.__name__} has no {name}")
        self.replace(owner, name, _Function(original, wrapper, enabled=lambda: self._is_on))

    def replace(self, owner: Any, name: str, value: Any) -> None:
        original = vars(owner)[name]
        setattr(owner, name, value)

        def restore() -> None:
            if vars(owner).get(name) is value:  # or another library has wrapped it in turn
                setattr(owner, name, original)

        self.on_undo(restore)

    def on_undo(self, undo: Callable[[], None]) -> None:
        self._undoers.append(undo)

    def undo(self) -> None:
        self._is_on = False
        while self._undoers:
            self._undoers.pop()()

    def _apply(self, number: int, module: Any) -> None:
        try:
            if self._is_on:
                self._waiting[number](module)
        except Exception as error:
            self.undo()
            version = getattr(sys.modules.get(self._package), "__version__", "")
            self._on_failure(f"{self._package} {version}".strip() + f": {error}")


def _fire(patches: "ref[Patches]", number: int, module: Any) -> None:
    if alive := patches():
        alive._apply(number, module)
