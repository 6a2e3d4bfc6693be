"""What `watch` returns, and all of `ParseWatch` that needs no LangChain."""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from threading import TIMEOUT_MAX
from types import FunctionType
from typing import Any, Self

from parsewatch.collector.observations import MOST_LABELS
from parsewatch.collector.recorder import Recorder
from parsewatch.settings import Database


class Watcher:
    raise_error = False
    adoption: object = None
    """Keeps alive the hook that makes this a `ParseWatch` when LangChain is imported."""

    def __init__(
        self,
        *,
        db: Database = None,
        app: str = "default",
        mask: Callable[[str], str] | None = None,
        store_text: bool = True,
        metrics: Any = False,
        clock: Callable[[], float] = time.time,
        idle_seconds: float = 30.0,
        error_keys: Iterable[str] | None = None,
        labels: Iterable[str] = (),
    ) -> None:
        if not idle_seconds > 0:
            raise ValueError(f"idle_seconds must be above 0, not {idle_seconds!r}")
        if error_keys is not None:
            error_keys = (error_keys,) if isinstance(error_keys, str) else tuple(error_keys)
        self.label_keys = (labels,) if isinstance(labels, str) else tuple(labels)
        if len(self.label_keys) > MOST_LABELS:
            raise ValueError(f"labels may name at most {MOST_LABELS} keys")
        recording: dict[str, Any] = {"app": app, "mask": mask, "store_text": store_text}
        self.recorder = Recorder(db=db, metrics=metrics, **recording)
        self.clock, self.idle_seconds = clock, idle_seconds
        self.before_flush: list[Callable[[], None]] = []
        self._arguments: dict[str, Any] = recording | {
            "db": self.recorder.destination,
            "metrics": bool(metrics),
            "clock": clock,
            "idle_seconds": idle_seconds,
            "error_keys": error_keys,
            "labels": self.label_keys,
        }
        self._set_up()

    def _set_up(self) -> None:
        """A subclass's own state, which a watcher also gains when it takes that class later."""

    def record(self, call: Mapping[str, Any]) -> None:
        """Record one call that no source sees."""
        self.recorder.record(call)

    def flush(self, timeout: float = 10.0) -> bool:
        """Wait for the finished calls. True once they are all in the warehouse."""
        for close_finished in self.before_flush:
            close_finished()
        return self.recorder.flush(min(timeout, TIMEOUT_MAX - 1))  # a lock refuses to wait longer

    def is_like(self, other: "Watcher") -> bool:
        ours, theirs = ([*map(_identity, each._arguments.values())] for each in (self, other))
        return ours == theirs and self.recorder.is_like(other.recorder)

    def fail(self, error: Exception) -> None:
        """Count a fault of our own, and keep it from the host unless `raise_error` is set."""
        self.recorder.drop("a callback failed", error)
        if self.raise_error:
            raise error

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments), ()

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # it has no state that a copy could change

    def __copy__(self) -> Self:
        return self


def _identity(option: Any) -> Any:
    """A lambda is a new object each time, but does the same unless it holds values of its own."""
    if type(option) is not FunctionType:
        return option
    holds_values = option.__closure__ or option.__defaults__ or option.__kwdefaults__
    return option if holds_values else (option.__code__, id(option.__globals__))
