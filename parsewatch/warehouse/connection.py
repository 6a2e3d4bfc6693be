"""Transactions on a warehouse whose schema is current, with errors that people can read."""

import re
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


class WarehouseError(ParsewatchError):
    """The warehouse cannot be used now, whatever is asked of it."""

    def __init__(self, message: str, *, locked: bool = False) -> None:
        super().__init__(message)
        self.locked = locked


class Warehouse:
    """A warehouse's address and connections. It connects, and migrates, on first use."""

    def __init__(self, db: Database = None, *, lock_wait_seconds: float = 30.0) -> None:
        self.url = warehouse_url(db)
        self.path = sqlite_path(self.url)
        self.name = without_password(self.url)
        self._current = False
        with forks.no_fork():
            self._engine = dialects.make_engine(self.url, lock_wait_seconds)
        _open_warehouses.add(self)

    def __repr__(self) -> str:
        return f"Warehouse({self.name!r})"

    def reading(self) -> AbstractContextManager[Connection]:
        self._migrate()
        return self._transaction(write=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """One transaction. Call `dialects.lock` in it to exclude other writers on Postgres too."""
        self._migrate()
        return self._transaction(write=True)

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

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        if self._current:
            return
        with self._transaction(write=False) as connection:
            revision = migrations.stored_revision(connection)
        if revision is not None and revision not in migrations.REVISIONS:
            raise WarehouseError(migrations.too_new(self.name, revision))
        if revision != migrations.REVISIONS[-1]:
            with self._transaction(write=True) as connection:
                dialects.lock(connection)
                migrations.upgrade(connection)
        self._current = True

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Connection]:
        try:
            with (
                forks.no_fork() if self.path else nullcontext(),
                self._engine.begin() as connection,
            ):
                if write and self.path:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except (exc.DataError, exc.IntegrityError):
            raise  # the fault of what was written, not of the warehouse
        except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
            raise self._explain(getattr(error, "orig", error)) from None

    def _explain(self, cause: BaseException) -> WarehouseError:
        self._current = False  # it may have been dropped, replaced or upgraded
        reason = str(cause).strip().partition("\n")[0]
        # A password with an unescaped `/` or `?` comes back in pieces, as a host or a name.
        for piece in set(re.split(r"\W+", self.url)) - set(re.split(r"\W+", self.name)):
            reason = re.sub(rf"\b{piece}\b", "***", reason) if piece else reason
        message = f"Cannot use the warehouse {self.name}: {reason}"
        return WarehouseError(message, locked=dialects.is_locked(cause))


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
