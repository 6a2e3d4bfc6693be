"""Keeps a fork from copying a thread's half-done work.

A child that inherits a half-imported module hangs on its lock, and one that inherits an open
SQLite connection believes that it holds the parent's file locks.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from parsewatch import threads

LONGEST_FORK_WAIT_SECONDS = 5.0

before_fork: list[Callable[[], None]] = []
in_child: list[Callable[[], None]] = []


class _Gate:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threads.Condition()
        self._inside: list[int] = []
        self._forking: int | None = None

    @contextmanager
    def hold(self) -> Iterator[None]:
        me = threads.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: self._forking in (None, me) or me in self._inside)
            inside = self._inside
            inside.append(me)
        try:
            yield
        finally:
            with self._changed:
                inside.remove(me)
                self._changed.notify_all()

    @contextmanager
    def closed(self) -> Iterator[None]:
        self._close()
        try:
            yield
        finally:
            self.open()

    def _close(self) -> None:
        me = threads.get_ident()
        self._changed.acquire()
        self._forking = me
        self._changed.wait_for(lambda: set(self._inside) <= {me}, LONGEST_FORK_WAIT_SECONDS)

    def close_for_fork(self) -> None:
        self._close()
        for prepare in before_fork:
            prepare()

    def open(self) -> None:
        self._forking = None
        self._changed.notify_all()
        self._changed.release()

    def renew(self) -> None:
        self.reset()
        for renew in in_child:
            renew()


_gate = _Gate()
no_fork = _gate.hold
"""A fork waits until no other thread is inside `with no_fork()`. Never wait on a network in it."""
alone = _gate.closed
"""Waits as a fork does, and keeps other threads out of `no_fork` meanwhile."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_gate.close_for_fork, after_in_parent=_gate.open, after_in_child=_gate.renew
    )
