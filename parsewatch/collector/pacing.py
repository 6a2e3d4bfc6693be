"""Shares the GIL between the preparing of calls and the host.

Python takes the GIL from a busy thread after 5 ms, but the host gives it back at each system call.
So beside a thread that never rests, a turn of an event loop with ten such calls takes 50 ms.
"""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from parsewatch import threads

STINT_SECONDS = 0.003
_REST_SECONDS = 0.005
_LONGEST_LOOP_WAIT_SECONDS = 0.008


class Pacing:
    def __init__(self, is_behind: Callable[[], bool]) -> None:
        self._is_behind = is_behind
        self._handed_over = threads.Condition()
        self._slowed_loops: WeakSet[Any] = WeakSet()
        self.begin_a_stint()

    def begin_a_stint(self) -> None:
        self._rest_at = time.monotonic() + STINT_SECONDS

    def rest_after_a_stint(self) -> None:
        if time.monotonic() > self._rest_at:
            self.rest()
            self.begin_a_stint()

    def rest(self) -> None:
        """Leave the GIL to the host after a stint of work."""
        self._hand_over(_REST_SECONDS)

    def slow_event_loops(self) -> bool:
        """Have this thread's loop wait for a stint in each turn. True while any loop does so."""
        with suppress(Exception):  # it runs none
            loop = sys.modules["asyncio"].get_running_loop()
            if loop not in self._slowed_loops:
                self._slowed_loops.add(loop)
                loop.call_soon(self._wait_for_a_stint, loop)
        return bool(self._slowed_loops)

    def _wait_for_a_stint(self, loop: Any) -> None:
        if self._is_behind():
            loop.call_soon(self._wait_for_a_stint, loop)
            self._hand_over(_LONGEST_LOOP_WAIT_SECONDS)
        else:
            self._slowed_loops.discard(loop)

    def _hand_over(self, timeout: float) -> None:
        """Wake the other side, and wait until it does the same."""
        with self._handed_over:
            self._handed_over.notify_all()
            self._handed_over.wait(timeout)
