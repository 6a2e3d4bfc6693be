"""Stands in for the default action of the signals that stop a process, unseen by the host.

The host sets and reads its handlers as ever. Wherever it leaves or puts `SIG_DFL`, ours is set.
Python runs a handler only on its main thread and between bytecodes, so for a main thread that is
in C code, a thread of ours hears of the signal through the wakeup descriptor.
"""

import _signal  # type: ignore[import-not-found]
import faulthandler
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import FileIO
from types import FrameType
from typing import Any

from parsewatch import threads
from parsewatch.collector.stopping import c_api
from parsewatch.collector.stopping.wakeup import Wakeup

OnStop = Callable[[Callable[[], None], FrameType | None], None]
"""Is given the default action, and the frame that was interrupted."""

STOPS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_MAIN_THREADS_TURN_SECONDS = 0.2
_FENCE = 128  # above every signal's number


def _die_of(number: int) -> None:
    c_api.set_handler(number, None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)


class StandIn:
    def __init__(self, on_stop: OnStop) -> None:
        def handle(number: int, frame: FrameType | None) -> None:
            if os.getpid() != 1:  # a container's first process does not die of a default action
                on_stop(partial(_die_of, number), frame)

        self._handler = handle
        self._set, self._get = _signal.signal, _signal.getsignal
        self._never_handled = {number for number in STOPS if not c_api.get_handler(number)}
        self._fenced: list[int] = []
        """Until a signal's fence is read, what the pipe holds was for a handler of the host's."""
        self._masks: dict[int, Any] = {}
        self._wakeup: Wakeup | None = None
        self._early_pipes: dict[int, int] = {}
        # `signal` looks these up at each call, so it does not matter who has imported what.
        _signal.signal, _signal.getsignal = self._set_for_host, self._get_for_host
        os.register_at_fork(
            before=self._block, after_in_parent=self._unblock, after_in_child=self._renew
        )
        try:
            self._begin()
        except ValueError:  # this is not the main thread
            for number in [*self._never_handled]:
                self._listen_early(number)
            c_api.run_on_main_thread(self._begin)

    def _begin(self) -> None:
        for number in [*self._never_handled]:
            if number in self._early_pipes:
                faulthandler.unregister(number)
            self._set(number, self._handler)
        while self._early_pipes:
            os.close(self._early_pipes.popitem()[1])
        with suppress(OSError):  # no descriptor is free
            self._wakeup = self._wakeup or Wakeup(self._on_wakeup)

    def _listen_early(self, number: int) -> None:
        """For a main thread that only waits. No other module sets a handler from any thread."""

        def listen(pipe: FileIO) -> None:
            with suppress(OSError), pipe:
                if pipe.read(1):
                    self._handler(number, None)

        with suppress(OSError):
            reader, self._early_pipes[number] = os.pipe()
            if threads.start(partial(listen, FileIO(reader))) and number in self._never_handled:
                faulthandler.register(number, self._early_pipes[number], all_threads=False)

    def _set_for_host(self, number: int, handler: Any, /) -> Any:
        if number in STOPS and handler == _signal.SIG_DFL:
            return self._disguised(self._take_over(number))
        self._never_handled.discard(number)
        return self._disguised(self._set(number, handler))

    def _take_over(self, number: int) -> Any:
        if not (wakeup := self._wakeup):
            return self._set(number, self._handler)
        self._fenced.append(number)
        try:
            return self._set(number, self._handler)
        finally:
            wakeup.send(_FENCE + number)

    def _get_for_host(self, number: int, /) -> Any:
        return self._disguised(self._get(number))

    def _disguised(self, handler: Any) -> Any:
        return _signal.SIG_DFL if handler is self._handler else handler

    def _on_wakeup(self, number: int) -> None:
        if number > _FENCE:
            with suppress(ValueError):  # a fork came between
                self._fenced.remove(number - _FENCE)
        elif number in STOPS and self._get(number) is self._handler and number not in self._fenced:
            threads.sleep(_MAIN_THREADS_TURN_SECONDS)
            self._handler(number, None)

    def _block(self) -> None:
        """Until its hooks have run, a child would forget a signal, and wake its parent with it."""
        self._masks[threads.get_ident()] = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)

    def _unblock(self) -> None:
        with suppress(KeyError):  # the fork began before we came
            signal.pthread_sigmask(signal.SIG_SETMASK, self._masks.pop(threads.get_ident()))

    def _renew(self) -> None:
        try:
            if self._wakeup:
                self._fenced.clear()
                self._wakeup.renew()
            else:  # whichever thread forked is now the main one
                self._begin()
        finally:
            self._unblock()
