"""Counts what could not be recorded, and tells the host's log once."""

import logging
import os
import time
from collections import Counter
from collections.abc import Iterable

from parsewatch import threads
from parsewatch.records import Drop
from parsewatch.settings import ParsewatchError

log = logging.getLogger("parsewatch")


def cause(error: BaseException | None) -> str:
    """Only our own and the system's messages are safe to log: others may quote the input."""
    if isinstance(error, ParsewatchError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return "" if error is None else type(error).__name__


class Losses:
    def __init__(self) -> None:
        self.total = 0
        self._unsaved: Counter[str] = Counter()
        self._told: set[str] = set()
        self._lock = threads.RLock()  # garbage collection can re-enter a callback

    def __bool__(self) -> bool:
        return bool(self._unsaved)

    def add(self, reason: str, count: int = 1, error: BaseException | None = None) -> None:
        with self._lock:
            self._unsaved[reason] += count
            self.total += count
        self.warn_once(f"dropped a record: {reason}. `parsewatch doctor` has the count", error)

    def warn_once(self, what: str, error: BaseException | None = None) -> None:
        if what not in self._told:
            self._told.add(what)
            log.warning("parsewatch %s. %s", what, cause(error))

    def take(self) -> list[Drop]:
        """The counts that are not yet on their way to the warehouse."""
        with self._lock:
            unsaved, self._unsaved = self._unsaved, Counter()
        return [
            Drop(id=os.urandom(16).hex(), time=time.time(), reason=reason, count=count)
            for reason, count in unsaved.items()
        ]

    def put_back(self, drops: Iterable[Drop]) -> None:
        with self._lock:
            self._unsaved.update({drop.reason: drop.count for drop in drops})
