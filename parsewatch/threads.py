"""The system's own threads, locks and sleep, also in a host that replaces Python's with greenlets.

As a greenlet, our thread would stop the host's event loop whenever it waited for the database.
"""

import signal
import threading
import time
from collections.abc import Callable
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, Any, Self

__all__ = ["Condition", "RLock", "get_ident", "run_aside", "sleep", "start"]


def _unpatched(name: str) -> Any:
    """A new instance of a built-in module, which no monkey patch has reached, or will."""
    spec: Any = find_spec(name)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    import _thread
    from threading import RLock
    from time import sleep
else:
    _thread = _unpatched("_thread")
    RLock, sleep = _thread.RLock, _unpatched("time").sleep
get_ident = _thread.get_ident


def start(work: Callable[[], object]) -> bool:
    """Start a thread that does not hold up the exit. None can start while Python shuts down."""

    def run() -> None:
        if hasattr(signal, "pthread_sigmask"):  # signals are the host's, which may `sigwait`
            faults = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - faults)
        work()

    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:
        return False
    return True


def run_aside(wait: Callable[[], bool]) -> bool:
    """Call a function that waits on our locks, and let the host's other greenlets run meanwhile."""
    results: list[bool] = []

    def run() -> None:
        try:
            results.append(wait())
        finally:
            results.append(False)

    is_greenlet = threading.get_ident() != get_ident()
    if not (is_greenlet and start(run)):
        return wait()
    while not results:
        time.sleep(0.002)
    return results[0]


class Condition:
    """What we use of `threading.Condition`, which would wait on a patched lock."""

    def __init__(self) -> None:
        self._lock: Any = RLock()
        self._waiters: list[_thread.LockType] = []
        self.acquire, self.release = self._lock.acquire, self._lock.release

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def notify_all(self) -> None:
        while self._waiters:
            self._waiters.pop().release()

    def wait(self, timeout: float | None = None) -> None:
        waiter = _thread.allocate_lock()
        waiter.acquire()
        self._waiters.append(waiter)
        held = self._lock._release_save()
        try:
            waiter.acquire(timeout=-1 if timeout is None else max(timeout, 0))
        finally:
            self._lock._acquire_restore(held)
            if waiter in self._waiters:
                self._waiters.remove(waiter)

    def wait_for(self, predicate: Callable[[], bool], timeout: float | None = None) -> bool:
        deadline = None if timeout is None else time.monotonic() + timeout
        while not predicate():
            if deadline is not None and time.monotonic() >= deadline:
                return False
            self.wait(None if deadline is None else deadline - time.monotonic())
        return True
