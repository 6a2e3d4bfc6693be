"""Stands in for a generator, to hear of its items and of its end."""

from collections.abc import Callable
from typing import Any, Self

import wrapt

from parsewatch.collector.sources.exchanges.open_calls import OpenCalls

OnEnd = Callable[[BaseException | None], None]
"""It is told once what ended a generator: None at its end, `GeneratorExit` if it was let go of."""
OnItem = Callable[[Any], None] | None
# From wrapt 2 on, this one does not make an async generator look iterable.
_Proxy: Any = getattr(wrapt, "BaseObjectProxy", wrapt.ObjectProxy)


def followed(calls: OpenCalls, generator: Any, on_end: OnEnd, on_item: OnItem = None) -> Any:
    """Not a generator itself, as a loop that shuts down would close it and its source at once."""
    kind = _FollowedAsync if hasattr(generator, "__anext__") else _FollowedSync
    return kind(generator, calls, on_end, on_item)


class _Followed(_Proxy):  # type: ignore[misc]
    def __init__(self, generator: Any, calls: OpenCalls, on_end: OnEnd, on_item: OnItem) -> None:
        super().__init__(generator)
        self._self_safely, self._self_on_item = calls.safely, on_item
        self._self_on_end: OnEnd | None = on_end

    def __del__(self) -> None:
        self._end(GeneratorExit())

    def _pass(self, item: Any) -> Any:
        if self._self_on_item:
            self._self_safely(self._self_on_item, item)
        return item

    def _end(self, error: BaseException) -> None:
        on_end, self._self_on_end = self._self_on_end, None
        if on_end:
            is_whole = isinstance(error, StopIteration | StopAsyncIteration)
            self._self_safely(on_end, None if is_whole else error)


class _FollowedSync(_Followed):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            item = next(self.__wrapped__)
        except BaseException as error:
            self._end(error)
            raise
        return self._pass(item)

    def close(self) -> None:
        self._end(GeneratorExit())
        self.__wrapped__.close()


class _FollowedAsync(_Followed):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            item = await anext(self.__wrapped__)
        except BaseException as error:
            self._end(error)
            raise
        return self._pass(item)

    async def aclose(self) -> None:
        self._end(GeneratorExit())
        await self.__wrapped__.aclose()
