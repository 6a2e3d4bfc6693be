"""The one way from a source into the warehouse."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from parsewatch.collector.context import current_context
from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.pipeline import pipeline_for
from parsewatch.collector.sizes import size_of
from parsewatch.collector.stopping.ending import calls_lock, may_end_unseen
from parsewatch.privacy.hashing import hash_key
from parsewatch.records import Call, TallyKind
from parsewatch.settings import Database, warehouse_url

if TYPE_CHECKING:
    from parsewatch.collector.preparing import Preparer
    from parsewatch.collector.record_reader import RecordReader

_COPIES_IN_AN_ERROR = 8  # its messages and frames hold the output, as text and as objects


class Recorder:
    """Takes finished calls from any thread. Recorders with one `destination` share their queue."""

    lock = calls_lock
    """A source holds it for each event, so that no call finishes behind a stopping process's back.

    It is re-entrant, because collecting an abandoned stream ends its runs in whatever is running.
    """
    may_end_unseen = staticmethod(may_end_unseen)
    """Where it gives True, a source leaves no work for later."""

    def __init__(
        self,
        *,
        db: Database = None,
        app: str = "default",
        mask: Callable[[str], str] | None = None,
        store_text: bool = True,
        metrics: Any = False,
    ) -> None:
        if mask is not None and not callable(mask):
            raise TypeError("mask must be a function from text to text.")
        self.destination = warehouse_url(db)
        self._options: dict[str, Any] = {"app": str(app), "mask": mask, "store_text": store_text}
        self._key = hash_key()
        self._metrics = None
        if metrics:
            from parsewatch.collector.metrics import metrics_in

            self._metrics = metrics_in(metrics)
        self._pipeline = pipeline_for(self.destination)
        self._pipeline.join(self)

    def submit(self, call: ObservedCall | Call) -> None:
        """Queue a call. It never waits for the database."""
        size = size_of(call.input, call.prompt) if isinstance(call, ObservedCall) else 0
        for attempt in call.attempts:
            copies = _COPIES_IN_AN_ERROR if isinstance(attempt.error, BaseException) else 1
            size += copies * size_of(attempt.output) + size_of(attempt.error)
        self._pipeline.submit(self._prepare, call, size)

    def submit_unwritten(self, write: Callable[[Any], ObservedCall], notes: Any, size: int) -> None:
        """Queue notes that no longer change. The collector's thread writes the call from them."""
        self._pipeline.submit(self._write_and_prepare, (write, notes), size)

    def _write_and_prepare(self, unwritten: tuple[Callable[[Any], ObservedCall], Any]) -> Call:
        write, notes = unwritten
        return self._prepare(write(notes))

    def record(self, record: Mapping[str, Any]) -> None:
        """Queue a call given in the record format. One that is not is counted as dropped."""
        try:
            call = self._reader.read(current_context().fill_in(record))
        except Exception as error:
            self.drop("it was not in the record format", error)
        else:
            with self.lock:
                self.submit(call)

    def drop(self, reason: str, error: BaseException | None = None, count: int = 1) -> None:
        """Count calls that the source could not record."""
        self._pipeline.losses.add(reason, count, error)

    def tally(self, kind: TallyKind, place: str, app: str | None = None) -> None:
        """Count something that is in no call, for the app's coverage. `place` is code, not data."""
        self._pipeline.tallies.add(app or self._options["app"], kind, place)

    def tend(self, close_calls: Callable[[bool], None]) -> None:
        """Have a bound method called a few times a second, and with True at exit."""
        self._pipeline.tend(close_calls)

    def pace(self) -> None:
        """Call it between the steps of long tending, which would otherwise pause the host."""
        self._pipeline.pace()

    def flush(self, timeout: float = 10.0) -> bool:
        """True once all is in the warehouse, and nothing was dropped since the last flush."""
        return self._pipeline.flush(timeout)

    def is_like(self, other: "Recorder") -> bool:
        """Whether its calls would get the same hashes, and go to the same places."""
        ours, theirs = ((each._key.id, each._pipeline, each._metrics) for each in (self, other))
        return ours == theirs

    def _prepare(self, observed: ObservedCall | Call) -> Call:
        call = self._preparer.prepare(observed)
        if self._metrics is not None:
            self._metrics.count(call)
        return call

    @cached_property
    def _reader(self) -> "RecordReader":
        from parsewatch.collector.record_reader import RecordReader

        pipeline = self._pipeline

        def warn(remark: str) -> None:
            pipeline.losses.warn_once(f"got a record in which {remark}")

        return RecordReader(self._key, warn)

    @cached_property
    def _preparer(self) -> "Preparer":
        from parsewatch.collector.preparing import Preparer

        pipeline = self._pipeline

        def warn(error: Exception) -> None:
            pipeline.losses.warn_once("leaves out the text on which the mask raises", error)

        return Preparer(self._key, pipeline.sampler, on_mask_error=warn, **self._options)
