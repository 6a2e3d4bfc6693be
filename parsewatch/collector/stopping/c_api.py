"""Python's C functions for signals. Unlike the `signal` module's, they work on any thread."""

from collections.abc import Callable
from contextlib import suppress
from ctypes import PYFUNCTYPE, c_int, c_void_p, pythonapi

get_handler = PYFUNCTYPE(c_void_p, c_int)(("PyOS_getsig", pythonapi))
"""The address of the handler, whoever set it. None for the default action."""

set_handler = PYFUNCTYPE(c_void_p, c_int, c_void_p)(("PyOS_setsig", pythonapi))

_Task = PYFUNCTYPE(c_int, c_void_p)
_add_pending_call = PYFUNCTYPE(c_int, _Task, c_void_p)(("Py_AddPendingCall", pythonapi))
_kept_alive: list[object] = []


def run_on_main_thread(work: Callable[[], None]) -> None:
    """When that thread next runs Python code."""

    def run(_: object) -> int:
        with suppress(OSError, ValueError):
            work()
        return 0

    _kept_alive.append(task := _Task(run))
    _add_pending_call(task, None)
