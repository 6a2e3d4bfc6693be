"""Counts what was seen and is in no call, so that coverage can be shown."""

import os
import time

from msgspec.structs import replace

from parsewatch import forks, threads
from parsewatch.privacy.cleaning import clean_name
from parsewatch.records import Tally, TallyKind

SAVE_EVERY_SECONDS = 30.0
MOST_PLACES = 500
_DAY_SECONDS = 86_400


class Tallies:
    def __init__(self) -> None:
        self._today: dict[tuple[str, TallyKind, str], Tally] = {}
        self._day = 0.0
        self._unsaved: dict[str, Tally] = {}
        self._saved_at = -SAVE_EVERY_SECONDS
        self._lock = threads.RLock()  # garbage collection can re-enter a callback

    def __bool__(self) -> bool:
        return bool(self._unsaved)

    @property
    def is_due(self) -> bool:
        return bool(self) and time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS

    def add(self, app: str, kind: TallyKind, place: str) -> None:
        now = time.time()
        with self._lock:
            if now // _DAY_SECONDS != self._day:
                self._day, self._today = now // _DAY_SECONDS, {}
            if len(self._today) >= MOST_PLACES and (app, kind, place) not in self._today:
                place = ""
            if (tally := self._today.get((app, kind, place))) is None:
                tally = self._today[app, kind, place] = Tally(
                    id=os.urandom(16).hex(), time=now, app=app, kind=kind, place=place, count=0
                )
            tally.time, tally.count = now, tally.count + 1
            self._unsaved[tally.id] = tally

    def take(self) -> list[Tally]:
        """The counts that have risen since they were last taken."""
        with self._lock:
            unsaved, self._unsaved = self._unsaved, {}
            self._saved_at = time.monotonic()
        return [*map(_storable, unsaved.values())]


def _storable(tally: Tally) -> Tally:
    with forks.no_fork():  # imported late, since its patterns take 15 ms to compile
        from parsewatch.privacy.names import masked_name
    return replace(tally, app=masked_name(tally.app), place=clean_name(tally.place))
