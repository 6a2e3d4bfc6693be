"""Hears of signals at once, through Python's wakeup descriptor, while the host does not use it."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import FileIO
from typing import Any

from parsewatch import threads
from parsewatch.collector.stopping import c_api

_NONE = -1


class Wakeup:
    """Only the main thread can make or renew it."""

    def __init__(self, on_signal: Callable[[int], None]) -> None:
        self._on_signal = on_signal
        self._reader = self._writer = _NONE
        self._is_ours = True
        self._pipe: os.stat_result | None = None
        self._set = signal.set_wakeup_fd
        self.renew()
        signal.set_wakeup_fd = self._set_for_host

    def renew(self) -> None:
        """Open a pipe that no other process shares."""
        inherited = [self._reader, self._writer] if self._is_open() else []
        self._reader, writer = os.pipe()
        os.set_blocking(writer, False)
        self._pipe = os.fstat(writer)
        self._use(writer)
        for descriptor in inherited:
            os.close(descriptor)
        threads.start(partial(self._listen, self._reader))

    def send(self, number: int) -> None:
        """It is heard after every signal that has come so far."""
        if self._is_open():
            with suppress(OSError):
                os.write(self._writer, bytes([number]))

    def _is_open(self) -> bool:
        """A program that becomes a daemon closes all descriptors, and uses their numbers again."""
        with suppress(OSError):
            return self._pipe is not None and os.path.samestat(os.fstat(self._writer), self._pipe)
        return False

    def _use(self, writer: int) -> None:
        if self._is_ours and (previous := self._set(writer)) not in (_NONE, self._writer):
            self._is_ours = False
            with suppress(OSError, ValueError):  # the host has closed it
                self._set(previous)
        self._writer = writer

    def _set_for_host(self, fd: int, /, **options: Any) -> int:
        ours = self._writer if self._is_open() else _NONE
        previous = self._set(ours if fd == _NONE else fd, **options)
        was_ours, self._is_ours = self._is_ours, fd == _NONE
        return _NONE if was_ours and previous == self._writer else previous

    def _listen(self, reader: int) -> None:
        with suppress(OSError), FileIO(reader, closefd=False) as pipe:  # `os.read` may be patched
            while self._is_open() and (number := pipe.read(1)) and self._is_open():
                self._on_signal(number[0])
        c_api.run_on_main_thread(partial(self._use, _NONE))
