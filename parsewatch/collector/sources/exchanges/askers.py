"""The thread or task that asks a model, and so may ask again."""

import sys
import threading
from typing import Any


def current_asker() -> object:
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    task = asyncio and loop and asyncio.current_task(loop)
    return _served_by(task) if task else threading.current_thread()


def _served_by(task: Any) -> object:
    """Before Python 3.12, `wait_for` makes a task for each turn of its caller's loop."""
    if sys.version_info < (3, 12):
        for on_done, _ in getattr(task, "_callbacks", None) or ():
            if getattr(getattr(on_done, "func", None), "__name__", "") == "_release_waiter":
                for wake_up, _ in on_done.args[0]._callbacks or ():
                    return _served_by(wake_up.__self__)
    return task
