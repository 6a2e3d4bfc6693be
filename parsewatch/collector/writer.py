"""Writes to the warehouse so that one bad record costs only itself."""

from collections.abc import Callable, Sequence

from sqlalchemy.exc import DataError, IntegrityError

from parsewatch.collector.sampling import Group
from parsewatch.records import Call, Drop
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.ingest import MOST_CALLS_A_BATCH, Ingest

_BAD_RECORD = (DataError, IntegrityError, ArithmeticError, LookupError, TypeError, ValueError)


class Writer:
    def __init__(self, warehouse: Warehouse, refuse: Callable[[Call, Exception], None]) -> None:
        self.warehouse = warehouse
        self._ingest = Ingest(warehouse)
        self._refuse = refuse

    def clean_calls(self) -> dict[Group, int]:
        totals = self.warehouse.totals("calls", by=["chain", "model"], measures=["first_try"])
        return {(row["chain"], row["model"]): row["first_try"] for row in totals}

    def write(self, calls: Sequence[Call], drops: Sequence[Drop] = ()) -> int:
        """The number of calls that were new. Raises WarehouseError in an outage."""
        if len(calls) <= MOST_CALLS_A_BATCH:
            try:
                return self._ingest.write(calls, drops)
            except _BAD_RECORD as error:
                if not calls:
                    raise
                if len(calls) == 1:
                    self._refuse(calls[0], error)
                    return self._ingest.write((), drops)
        half = len(calls) // 2
        return self.write(calls[:half], drops) + self.write(calls[half:])
