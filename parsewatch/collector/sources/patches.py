"""Wraps a library's functions once the program has imported it, and can put them back."""

import sys
from collections.abc import Callable
from functools import partial, wraps
from inspect import iscoroutinefunction
from types import MethodType
from typing import Any
from weakref import ref

from wrapt import register_post_import_hook

Wrapper = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
"""It is given the original, and the call's arguments and keywords. A method's begin with `self`."""

_undone: dict[int, tuple[Any, Any]] = {}
"""Each wrapper that could not be taken off, and its original, by the wrapper's id."""


class Patches:
    """One source's changes to the process. If any of them fails, all are undone."""

    def __init__(self, package: str, on_failure: Callable[[str], None]) -> None:
        self._package, self._on_failure = package, on_failure
        self._is_on = True
        self._waiting: list[Callable[[Any], None]] = []
        self._undoers: list[Callable[[], None]] = []
        self._left: dict[tuple[Any, str], Any] = {}

    def on_import(self, module: str, patch: Callable[[Any], None]) -> None:
        """Call `patch` with the module: now if it is imported, else whenever it is."""
        self._waiting.append(patch)
        # wrapt keeps a hook until its module is imported, which may be never.
        register_post_import_hook(partial(_fire, ref(self), len(self._waiting) - 1), module)

    def wrap(self, owner: Any, name: str, wrapper: Wrapper) -> None:
        """Wrap a function that a class or a module defines.

        In a plain function, since wrapt's proxy takes twice as long from cold caches.
        """
        if name not in vars(owner):
            raise AttributeError(f"{owner.__name__} has no {name}")
        shed_undone(owner, name)
        self.note(owner, name)
        if isinstance(owner, type) and not _is_given_self(vars(owner)[name]):
            return  # a test's fake, to which a function in its place would pass one argument more
        original = getattr(owner, name)  # a tracer's proxy then knows that it is a method

        def call(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, args, kwargs) if self._is_on else original(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await (
                wrapper(original, args, kwargs) if self._is_on else original(*args, **kwargs)
            )

        stand_in = call_async if iscoroutinefunction(original) else call
        self.replace(owner, name, wraps(original)(stand_in))

    def replace(self, owner: Any, name: str, value: Any) -> None:
        original = vars(owner)[name]
        setattr(owner, name, value)
        self.note(owner, name)
        self.on_undo(partial(put_back, owner, name, value, original))

    def note(self, owner: Any, name: str) -> None:
        self._left[owner, name] = vars(owner)[name]

    def is_intact(self) -> bool:
        """Whether each attribute that was noted is still as it was left."""
        return all(vars(o).get(name) is left for (o, name), left in self._left.copy().items())

    def on_undo(self, undo: Callable[[], None]) -> None:
        self._undoers.append(undo)

    def undo(self) -> None:
        self._is_on = False
        self._left.clear()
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


def put_back(owner: Any, name: str, wrapper: Any, original: Any) -> None:
    if vars(owner).get(name) is wrapper:
        setattr(owner, name, original)
    else:  # another library has wrapped it in turn, or a test has put a fake in its place
        _undone[id(wrapper)] = wrapper, original


def shed_undone(owner: Any, name: str) -> None:
    """The end of a test's fake may have brought back an old wrapper. They would pile up."""
    while undone := _undone.pop(id(vars(owner).get(name)), None):
        setattr(owner, name, undone[1])


def _is_given_self(attribute: Any) -> bool:
    kind = type(attribute)
    return hasattr(kind, "__get__") and kind not in (staticmethod, classmethod, MethodType, partial)


def _fire(patches: "ref[Patches]", number: int, module: Any) -> None:
    if alive := patches():
        alive._apply(number, module)
