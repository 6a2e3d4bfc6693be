"""A `should_retry` that has learnt from the warehouse which retries are wasted."""

import logging
import random
import threading
import time
from datetime import UTC, datetime, timedelta

from parsewatch import forks
from parsewatch.healing.failures import Failure, is_curable
from parsewatch.settings import Database, warehouse_url

REFRESH_SECONDS = 300.0
DAYS_READ = 28

_log = logging.getLogger("parsewatch")
_chance = random.SystemRandom()


class RecoveryRates:
    """Retries a failure unless retries of its category seldom recover in its chain.

    Args:
        db: The warehouse to read.
        min_rate: Retries that recover less often than this are skipped.
        min_retries: With fewer recorded retries than this, the default rule decides.
        explore: The share of skipped retries that is made all the same, to keep the rate current.
    """

    def __init__(
        self,
        *,
        db: Database = None,
        min_rate: float = 0.1,
        min_retries: int = 20,
        explore: float = 0.05,
    ) -> None:
        if not (0 <= min_rate <= 1 and 0 <= explore <= 1 and min_retries >= 1):
            raise ValueError("min_rate and explore must be from 0 to 1, and min_retries 1 or more.")
        self._url = warehouse_url(db)
        self._min_rate, self._min_retries, self._explore = min_rate, min_retries, explore
        self._rates: dict[tuple[str, str], float] = {}
        self._refresh_in_background()

    def __call__(self, failure: Failure) -> bool:
        if time.monotonic() > self._fresh_until:
            self._refresh_in_background()
        rate = self._rates.get((failure.chain, failure.category))
        if rate is None:
            return is_curable(failure)
        return rate >= self._min_rate or (is_curable(failure) and _chance.random() < self._explore)

    def refresh(self) -> None:
        """Read the rates now, and wait for them."""
        with forks.no_fork():
            from parsewatch.warehouse import Scope, Warehouse  # `heal` alone needs no SQLAlchemy

        warehouse = Warehouse(self._url)
        recent = Scope(start=datetime.now(UTC).date() - timedelta(days=DAYS_READ))
        try:
            totals = warehouse.totals("retries", recent, by=["chain", "category"])
        finally:
            warehouse.close()
        self._rates = {
            (row["chain"], row["category"]): row["recovered"] / row["attempts"]
            for row in totals
            if row["attempts"] >= self._min_retries
        }

    def _refresh_in_background(self) -> None:
        self._fresh_until = time.monotonic() + REFRESH_SECONDS
        threading.Thread(target=self._try_refresh, name="parsewatch-rates", daemon=True).start()

    def _try_refresh(self) -> None:
        try:
            self.refresh()
        except Exception as error:
            _log.warning("parsewatch could not read recovery rates (%s).", type(error).__name__)
