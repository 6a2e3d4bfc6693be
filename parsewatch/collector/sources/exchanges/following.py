"""Stands in for a generator, to hear of its items and of its end."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import wrapt

from parsewatch.collector.sizes import size_of
from parsewatch.collector.sources.exchanges.keeping import to_keep
from parsewatch.collector.sources.exchanges.noting import Exchanges

OnEnd = Callable[[BaseException | None], None]
"""It is told once, later, what ended a generator: None at its end, else as `to_keep` has it."""
OnChunks = Callable[[list[bytes]], None] | None
# From wrapt 2 on, this one does not make an async generator look iterable.
_Proxy: Any = getattr(wrapt, "BaseObjectProxy", wrapt.ObjectProxy)


def followed(
    exchanges: Exchanges, generator: Any, on_end: OnEnd, on_chunks: OnChunks = None
) -> Any:
    """Not a generator itself, as a loop that shuts down would close it and its source at once."""
    kind = _FollowedAsync if hasattr(generator, "__anext__") else _FollowedSync
    return kind(generator, exchanges, on_end, on_chunks)


class _Followed(_Proxy):  # type: ignore[misc]
    def __init__(
        self, generator: Any, exchanges: Exchanges, on_end: OnEnd, on_chunks: OnChunks
    ) -> None:
        super().__init__(generator)
        self._self_later = exchanges.later
        self._self_hear = on_chunks and partial(exchanges.gather, on_chunks)
        self._self_on_end: OnEnd | None = on_end

    def __del__(self) -> None:
        self._end(GeneratorExit())

    def _end(self, error: BaseException) -> None:
        on_end, self._self_on_end = self._self_on_end, None
        if on_end:
            is_whole = isinstance(error, StopIteration | StopAsyncIteration)
            ending = None if is_whole else to_keep(error)
            self._self_later(on_end, ending, size=size_of(ending))


class _FollowedSync(_Followed):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            item = next(self.__wrapped__)
        except BaseException as error:
            self._end(error)
            raise
        if hear := self._self_hear:
            hear(item)
        return item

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
        if hear := self._self_hear:
            hear(item)
        return item

    async def aclose(self) -> None:
        self._end(GeneratorExit())
        await self.__wrapped__.aclose()
