"""Runs `parsewatch analyze` in a process of its own when the warehouse needs it."""

import subprocess
import sys
import threading
import time

from parsewatch.analysis.clustering import needs_clustering
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.failure_types import may_write

_CLUSTER_EVERY_SECONDS = 15
_TRAIN_EVERY_SECONDS = 900


class Analyzer:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._job: threading.Thread | None = None
        self._ended_at = -float(_TRAIN_EVERY_SECONDS)
        self._calls = 0
        self._lock = threading.Lock()

    def start_if_due(self, calls: int) -> None:
        with self._lock:
            rested = time.monotonic() - self._ended_at
            if (self._job and self._job.is_alive()) or rested < _CLUSTER_EVERY_SECONDS:
                return
            to_train = rested > _TRAIN_EVERY_SECONDS and calls != self._calls
            if needs_clustering(self._warehouse) or (to_train and may_write(self._warehouse)):
                self._calls = calls
                self._job = threading.Thread(target=self._run, daemon=True)
                self._job.start()

    def _run(self) -> None:
        # It inherits PARSEWATCH_DB. -P keeps the current folder's modules out of it.
        command = [sys.executable, "-P", "-m", "parsewatch", "analyze"]
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=False)
        self._ended_at = time.monotonic()
