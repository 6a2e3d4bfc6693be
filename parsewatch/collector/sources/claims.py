"""How nested libraries count a request once: the outermost source claims it."""

from contextvars import ContextVar, Token
from typing import Self

_current: ContextVar["Claim | None"] = ContextVar("parsewatch_claim", default=None)


class Claim:
    """While it is open, the sources beneath leave this thread's or task's requests alone."""

    _token: "Token[Claim | None] | None" = None

    def __init__(self, is_open: bool = True) -> None:
        self.is_open = is_open

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.is_open = False
        token, self._token = self._token, None  # it holds a context that may hold this claim
        try:
            if token:  # or two tasks have entered, and the other has left
                _current.reset(token)
        except ValueError:  # an abandoned coroutine is closed in another context
            return


def stake_claim() -> Claim:
    """For a source that hears of the request's end in another context, and closes it there."""
    claim = Claim()
    _current.set(claim)
    return claim


def open_claim() -> Claim | None:
    claim = _current.get()
    return claim if claim and claim.is_open else None
