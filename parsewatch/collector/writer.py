"""Writes to the warehouse so that one bad record costs only itself, in batches that it can take."""

from collections.abc import Callable, Sequence

from sqlalchemy.exc import DataError, IntegrityError

from parsewatch.collector.sampling import Group
from parsewatch.records import Call, Drop, Tally
from parsewatch.warehouse import Warehouse, WarehouseError
from parsewatch.warehouse.ingest import MOST_CALLS_A_BATCH, Ingest

_BAD_RECORD = (DataError, IntegrityError, ArithmeticError, LookupError, TypeError, ValueError)

Refuse = Callable[[Call, str, Exception | None], None]
"""Gets a call that is left out, with the reason and any error."""


class Writer:
    def __init__(self, warehouse: Warehouse, refuse: Refuse) -> None:
        self.warehouse = warehouse
        self.calls_a_batch = MOST_CALLS_A_BATCH
        self._ingest = Ingest(warehouse, lambda c: refuse(c, "a different call has its id", None))
        self._refuse = refuse

    def clean_calls(self) -> dict[Group, int]:
        try:
            totals = self.warehouse.totals("calls", by=["chain", "model"], measures=["first_try"])
        except WarehouseError as error:
            if not error.timed_out:
                raise
            return {}  # more texts are kept for a while, which is no reason to hold calls up
        return {(row["chain"], row["model"]): row["first_try"] for row in totals}

    def write(self, calls: Sequence[Call], counts: Sequence[Drop | Tally] = ()) -> int:
        """The number of calls that were new. Raises WarehouseError in an outage."""
        added = done = 0
        while done < len(calls) or counts:
            batch = calls[done : done + self.calls_a_batch]
            try:
                added += self._write_sound_ones(batch, counts)
            except WarehouseError as error:
                if not error.timed_out or len(batch) <= 1:
                    raise
                self._ingest.write(())  # raises where even nothing is too much
                self.calls_a_batch = len(batch) // 2
            else:
                done, counts = done + len(batch), ()
                if len(batch) == self.calls_a_batch:
                    self.calls_a_batch = min(len(batch) * 9 // 8 + 1, MOST_CALLS_A_BATCH)
        return added

    def _write_sound_ones(self, calls: Sequence[Call], counts: Sequence[Drop | Tally] = ()) -> int:
        try:
            return self._ingest.write(calls, counts)
        except _BAD_RECORD as error:
            if not calls:
                raise
            if len(calls) == 1:
                self._refuse(calls[0], "the warehouse refused it", error)
                return self._ingest.write((), counts)
        half = len(calls) // 2
        return self._write_sound_ones(calls[:half], counts) + self._write_sound_ones(calls[half:])
