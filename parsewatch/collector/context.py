"""`context`: what a program says of the calls that it is about to make."""

from collections.abc import Mapping
from contextvars import ContextVar
from itertools import islice
from typing import Any, Self

from msgspec import Struct

from parsewatch.collector.observations import MOST_LABELS, label_texts
from parsewatch.libraries.tracers import current_trace_id


class Context(Struct, frozen=True):
    chain: str | None = None
    prompt_version: str | None = None
    labels: dict[str, str] = {}

    def fill_in(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """The record, with the names, labels and trace id that it leaves out."""
        names = {
            "chain": self.chain,
            "prompt_version": self.prompt_version,
            "trace_id": current_trace_id(),
        }
        missing: dict[str, Any] = {
            key: name for key, name in names.items() if name and record.get(key) is None
        }
        if self.labels and isinstance(own := record.get("labels") or {}, Mapping):
            missing["labels"] = dict(islice((self.labels | dict(own)).items(), MOST_LABELS))
        return {**record, **missing} if missing else record


_NO_CONTEXT = Context()
_current = ContextVar("parsewatch_context", default=_NO_CONTEXT)
# Not tokens, which a block that is shared between tasks would have nowhere to keep.
_entered: ContextVar[tuple[tuple[object, Context], ...]] = ContextVar(
    "parsewatch_entered", default=()
)

current_context = _current.get


class context:
    """Names the calls that begin within a `with` or `async with` block, whatever their source.

    Other keywords are labels. An inner block adds to an outer one, and None changes nothing.
    """

    def __init__(self, *, chain: Any = None, prompt_version: Any = None, **labels: Any) -> None:
        given = {"chain": chain, "prompt_version": prompt_version, **labels}
        self._given = label_texts(given) or {}

    def __enter__(self) -> Self:
        outer, given = _current.get(), dict(self._given)
        chain = given.pop("chain", outer.chain)
        version = given.pop("prompt_version", outer.prompt_version)
        _entered.set((*_entered.get(), (self, outer)))
        _current.set(Context(chain, version, outer.labels | given))
        return self

    def __exit__(self, *_: object) -> None:
        entered = _entered.get()
        # A generator may leave its block late, or in another task, which never entered it.
        for depth in reversed(range(len(entered))):
            block, outer = entered[depth]
            if block is self:
                _entered.set(entered[:depth])
                _current.set(outer)
                return

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()
