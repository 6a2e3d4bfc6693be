"""Runs the collector's last work before the process ends, and then ends it as it would have."""

import atexit
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial, wraps
from types import FrameType
from typing import Any, SupportsIndex

from parsewatch import forks, threads

LONGEST_STOP_SECONDS = 9.0  # Docker kills after ten
_LOCK_WAIT_SECONDS = 3.0
_IS_WINDOWS = os.name == "nt"
_PACKAGES_THAT_HOLD_LOCKS = {"parsewatch", "importlib", "_frozen_importlib"}

calls_lock = threads.RLock()
"""Held by whoever changes an open call or finishes one. A process dies with it held."""

last_work: list[Callable[[bool], None]] = []
"""Each is told whether it holds `calls_lock`."""

_death: Callable[[], object] | None = None


@cache
def take_last_word() -> None:
    atexit.register(_ExitHook())
    namespaces = [*_namespaces()]  # any module may have imported these by name
    for name, around in (("_exit", _exit), ("execv", _exec), ("execve", _exec)):
        _wrap_in_os(name, around, namespaces)
    if os.name == "posix":  # Windows stops a process without asking it
        with suppress(ImportError, AttributeError):  # a Python without ctypes or its C API
            from parsewatch.collector.stopping.signals import StandIn

            StandIn(_on_signal)


def may_end_unseen() -> bool:
    """On Windows a pool ends its workers in a way that none can catch."""
    multiprocessing = _IS_WINDOWS and sys.modules.get("multiprocessing")
    return bool(multiprocessing and multiprocessing.current_process().daemon)


def _namespaces() -> Iterator[dict[str, Any]]:
    for module in [*sys.modules.values()]:
        try:
            names = object.__getattribute__(module, "__dict__")  # it leaves a lazy module unloaded
        except AttributeError:
            continue
        if isinstance(names, dict):
            yield names


def _wrap_in_os(name: str, around: Callable[..., None], namespaces: list[dict[str, Any]]) -> None:
    original = getattr(os, name)

    @wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        around(partial(original, *args, **kwargs))

    if original in os.supports_fd:
        os.supports_fd.add(wrapper)
    for names in namespaces:
        if names.get(name) is original:
            names[name] = wrapper


class _ExitHook:
    """Python lets go of its exit hooks once all have run, and the later ones may make calls too."""

    _has_run = False

    def __call__(self) -> None:
        self._has_run = True
        _finish()

    def __del__(self) -> None:
        if not self._has_run:  # multiprocessing clears the hooks in a new child
            return
        # Next Python freezes the daemon threads. Had one the lock, the finalizer of a half-read
        # stream would wait for ever. A program that runs the hooks itself may live on.
        _finish(keeps_lock=sys._getframe().f_back is None)
        # After Ctrl-C Python ends by SIGINT, unless an `exec` has run since, as in our late
        # imports. An `exec` that is interrupted reminds it.
        if getattr(sys, "last_type", None) is KeyboardInterrupt and not hasattr(sys, "ps1"):
            with suppress(KeyboardInterrupt):
                exec("raise KeyboardInterrupt")


def _exit(exit_now: partial[None]) -> None:
    if not all(isinstance(status, SupportsIndex) for status in exit_now.args):
        exit_now()  # it raises, and the process lives on
    _choose_death(exit_now)
    _finish()


def _exec(replace_process: Callable[[], None]) -> None:
    _finish()
    replace_process()


def _on_signal(die: Callable[[], None], frame: FrameType | None) -> None:
    is_first = _choose_death(die)
    if _may_hold_locks(frame):
        # The interrupted code goes on, until its next call meets `calls_lock`.
        if is_first:
            threads.start(_finish)
    elif is_first:
        _finish()
    else:
        threads.sleep(LONGEST_STOP_SECONDS)


def _may_hold_locks(frame: FrameType | None) -> bool:
    while frame:
        if str(frame.f_globals.get("__name__")).partition(".")[0] in _PACKAGES_THAT_HOLD_LOCKS:
            return True
        frame = frame.f_back
    return False


def _choose_death(die: Callable[[], object]) -> bool:
    """True for the first cause, which is the one that the process would have died of."""
    global _death
    if _death is not None:
        return False
    _death = die

    def die_in_time() -> None:
        threads.sleep(LONGEST_STOP_SECONDS)
        die()

    threads.start(die_in_time)
    return True


def _finish(keeps_lock: bool = False) -> None:
    is_locked = False
    try:
        while True:
            # But for us a dying process would be gone, so no handler may cut this short.
            with suppress(*(KeyboardInterrupt, SystemExit) if _death else ()):
                is_locked = is_locked or calls_lock.acquire(timeout=_LOCK_WAIT_SECONDS)
                for work in last_work:
                    work(is_locked)
                return
    finally:
        if _death is not None:
            _death()
        if is_locked and not keeps_lock:
            calls_lock.release()


def _forget_parents_end() -> None:
    global _death
    _death = None
    calls_lock._at_fork_reinit()  # type: ignore[attr-defined]


forks.in_child.insert(0, _forget_parents_end)
