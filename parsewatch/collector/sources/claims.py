"""How nested libraries count a request once: the outermost source claims it."""

from contextvars import ContextVar
from typing import Self

_current: ContextVar["Claim | None"] = ContextVar("parsewatch_claim", default=None)


class Claim:
    """While it is open, the sources beneath leave this thread's or task's requests alone."""

    def __init__(self, is_open: bool = True) -> None:
        self.is_open = is_open

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.is_open = False
        try:
            _current.reset(self._token)
        except ValueError:  # an abandoned coroutine is closed in another context
            return
        finally:
            del self._token  # it holds the context, whose copies may hold this claim


def stake_claim() -> Claim:
    """For a source that hears of the request's end in another context, and closes it there."""
    claim = Claim()
    _current.set(claim)
    return claim


def open_claim() -> Claim | None:
    claim = _current.get()
    return claim if claim and claim.is_open else None
