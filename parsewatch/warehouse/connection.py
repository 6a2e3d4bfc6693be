"""Transactions on a warehouse whose schema is current, with errors that people can read."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from weakref import WeakSet

from sqlalchemy import Connection, exc

from parsewatch import forks, migrations
from parsewatch.settings import (
    Database,
    ParsewatchError,
    sqlite_path,
    warehouse_url,
    without_password,
)
from parsewatch.warehouse import dialects, totals
from parsewatch.warehouse.scope import EVERYTHING, Scope
from parsewatch.warehouse.totals import Rollup

_LONGEST_TURN_SECONDS = 0.2


class WarehouseError(ParsewatchError):
    """The warehouse cannot be used now, whatever is asked of it."""

    def __init__(self, message: str, cause: BaseException | None = None) -> None:
        super().__init__(message)
        self.locked = dialects.is_locked(cause)
        self.timed_out = dialects.timed_out(cause)
        self.denied = dialects.is_denied(cause)


class Warehouse:
    """A warehouse's address and connections. It connects, and migrates, on first use."""

    def __init__(
        self,
        db: Database = None,
        *,
        lock_wait_seconds: float = 30.0,
        patience_seconds: float = 300.0,
    ) -> None:
        """It waits `lock_wait_seconds` for SQLite's lock, and `patience_seconds` for Postgres."""
        self.url = warehouse_url(db)
        self.path = sqlite_path(self.url)
        self.name = without_password(self.url)
        self._patience_seconds = patience_seconds
        self._has_tables = False
        with forks.no_fork():
            self._engine = dialects.make_engine(self.url, lock_wait_seconds, patience_seconds)
        _open_warehouses.add(self)

    def __repr__(self) -> str:
        return f"Warehouse({self.name!r})"

    def reading(self) -> AbstractContextManager[Connection]:
        return self._on_current_schema(write=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """One transaction. Call `dialects.lock` in it to exclude other writers on Postgres too."""
        return self._on_current_schema(write=True)

    @contextmanager
    def writing_a_step(self) -> Iterator[Connection]:
        """One of a long job's many transactions. After it, other writers get their turn."""
        with self.writing() as connection:
            began = time.monotonic()
            yield connection
        time.sleep(min(time.monotonic() - began, _LONGEST_TURN_SECONDS))

    def totals(
        self,
        rollup: Rollup,
        scope: Scope = EVERYTHING,
        by: Sequence[str] = (),
        measures: Sequence[str] | None = None,
    ) -> list[dict[str, Any]]:
        """Sums of a rollup's measures, one row for each group. `totals.py` lists the names."""
        with self.reading() as connection:
            return totals.read(connection, rollup, scope, by, measures)

    def settle(self) -> None:
        """Call it after the last batch for now, so that a SQLite file holds all by itself."""
        if self.path:
            with self._transaction(write=False):
                pass  # a connection empties the log when it is put away

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _on_current_schema(self, *, write: bool) -> Iterator[Connection]:
        if self._has_tables:
            with self._transaction(write=write) as connection:
                # A newer release may have upgraded it, or an older one's backup replaced it.
                if migrations.revision(connection) == migrations.REVISIONS[-1]:
                    yield connection
                    return
        self._migrate()
        with self._transaction(write=write) as connection:
            yield connection

    def _migrate(self) -> None:
        with self._transaction(write=False) as connection:
            revision = migrations.stored_revision(connection)
        if revision is not None and revision not in migrations.REVISIONS:
            raise WarehouseError(migrations.too_new(self.name, revision))
        if revision != migrations.REVISIONS[-1]:
            try:
                with self._transaction(write=True) as connection:
                    dialects.lock(connection)
                    migrations.upgrade(connection)
            except WarehouseError as error:
                if error.denied and revision:
                    raise WarehouseError(migrations.too_old(self.name, revision)) from None
                raise
        self._has_tables = True

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Connection]:
        try:
            with (
                forks.no_fork() if self.path else nullcontext(),
                self._engine.begin() as connection,
            ):
                dialects.begin(connection, self._patience_seconds, write=write)
                yield connection
        except (exc.DataError, exc.IntegrityError):
            raise  # the fault of what was written, not of the warehouse
        except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
            raise self._explain(getattr(error, "orig", error)) from None

    def _explain(self, cause: BaseException) -> WarehouseError:
        self._has_tables = False  # they may have been dropped
        reason = str(cause).strip().partition("\n")[0]
        # A password with an unescaped `/` or `?` comes back in pieces, as a host or a name.
        for piece in set(re.split(r"\W+", self.url)) - set(re.split(r"\W+", self.name)):
            reason = re.sub(rf"\b{piece}\b", "***", reason) if piece else reason
        return WarehouseError(f"Cannot use the warehouse {self.name}: {reason}", cause)


_open_warehouses: WeakSet[Warehouse] = WeakSet()


def _close_files() -> None:
    for warehouse in list(_open_warehouses):
        if warehouse.path:
            warehouse.close()


def _leave_sockets_to_parent() -> None:
    for warehouse in list(_open_warehouses):
        warehouse._engine.dispose(close=False)


forks.before_fork.append(_close_files)
forks.in_child.append(_leave_sockets_to_parent)
