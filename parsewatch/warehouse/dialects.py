"""All that differs between SQLite and Postgres: engines, the write lock and bulk inserts."""

import os
import sqlite3
import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, QueuePool, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DisconnectionError

from parsewatch.settings import ParsewatchError, make_private_folder, sqlite_path, without_password

Row = Sequence[Any]

_ADVISORY_LOCK = int.from_bytes(b"parsewat")
_SQLITE_VARIABLES = 32_766
# 3.32 is the first to take so many, but it can miss tables that another connection just made.
_OLDEST_SQLITE = (3, 33)
_POSTGRES_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "20", "tcp_user_timeout": "30000"}


def make_engine(url: str, lock_wait_seconds: float) -> Engine:
    if path := sqlite_path(url):
        return _sqlite_engine(path, lock_wait_seconds)
    try:
        address = make_url(url).set(drivername="postgresql+psycopg")
        return create_engine(
            address.update_query_dict({**_POSTGRES_DEFAULTS, **address.query}),
            # pgbouncer may hand each transaction to another server connection.
            connect_args={"prepare_threshold": None, "client_encoding": "utf8"},
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError:
        raise ParsewatchError('Postgres needs psycopg: pip install "psycopg[binary]"') from None
    except (ArgumentError, ValueError):
        raise ParsewatchError(f"{without_password(url)} is not a valid Postgres address.") from None


class _SqliteConnection(sqlite3.Connection):
    inode: int | None


def _sqlite_engine(path: Path, lock_wait_seconds: float) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ParsewatchError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and parsewatch needs"
            f" {'.'.join(map(str, _OLDEST_SQLITE))} or later. Use a newer Python or Postgres."
        )
    engine = create_engine(
        "sqlite://",
        creator=lambda: _connect_sqlite(path, lock_wait_seconds),
        poolclass=QueuePool,
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "checkout")
    def drop_if_stale(connection: _SqliteConnection, *_: Any) -> None:
        # Writes to a deleted file would succeed, and be lost.
        if not path.exists() or connection.inode not in (None, path.stat().st_ino):
            raise DisconnectionError

    @event.listens_for(engine, "checkin")
    def drop_if_frozen(connection: _SqliteConnection | None, record: Any) -> None:
        if connection is not None and connection.inode is None:
            record.invalidate()

    return engine


def _connect_sqlite(path: Path, lock_wait_seconds: float) -> sqlite3.Connection:
    if not path.exists():
        make_private_folder(path.parent)
        # Closing any descriptor of the file drops the process's locks, so touch it only now.
        path.touch(mode=0o600)
    # A reader that may not write must not make WAL's side files: the owner could not use them.
    frozen = not (can_write_file(path) or Path(f"{path}-wal").exists())
    connection = sqlite3.connect(
        path.as_uri() + ("?immutable=1" if frozen else ""),
        uri=True,
        timeout=lock_wait_seconds,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=0,  # batches of every size would fill it
        factory=_SqliteConnection,
    )
    connection.inode = None if frozen else path.stat().st_ino
    try:
        connection.execute(
            "PRAGMA page_size = 16384"
        )  # rows with text leave small pages half empty
        if can_write_file(path):
            _switch_to_wal(connection, time.monotonic() + lock_wait_seconds)
    except sqlite3.Error:
        connection.close()
        raise
    connection.executescript(
        "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY;"
        "PRAGMA wal_autocheckpoint = 1500; PRAGMA journal_size_limit = 33554432"
    )
    return connection


def can_write_file(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def _switch_to_wal(connection: sqlite3.Connection, deadline: float) -> None:
    # The first switch ignores the busy timeout when connections race.
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if not is_locked(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


def is_locked(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def lock(connection: Connection) -> None:
    """Exclude others who call this until the transaction ends. SQLite's writer is alone anyway."""
    if not is_sqlite(connection):
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")


def insert_new(connection: Connection, table: Table, rows: Sequence[Row]) -> set[bytes] | None:
    """Insert the rows whose `key` is new. Gives those keys, or None where all were new."""
    skip = "ON CONFLICT DO NOTHING"
    if is_sqlite(connection):
        # RETURNING would give up the GIL for each row, which starves beside a busy thread.
        last = connection.exec_driver_sql(f"SELECT max(rowid) FROM {table.name}").scalar() or 0
        if _insert_values(connection, table, rows, skip) == len(rows):
            return None
        added = connection.exec_driver_sql(f"SELECT key FROM {table.name} WHERE rowid > {last}")
        return set(added.scalars())
    added = _insert_arrays(connection, table, rows, f"{skip} RETURNING key")
    return None if added.rowcount == len(rows) else set(added.scalars())


def insert_all(connection: Connection, table: Table, rows: Sequence[Row], on_conflict: str) -> None:
    """Insert whole rows in bulk, several times faster than SQLAlchemy's own statements."""
    if rows:
        insert = _insert_values if is_sqlite(connection) else _insert_arrays
        insert(connection, table, rows, f"ON CONFLICT {on_conflict}")


def _insert_values(connection: Connection, table: Table, rows: Sequence[Row], tail: str) -> int:
    marks = f"({','.join('?' * len(table.c))})"
    step = _SQLITE_VARIABLES // len(table.c)
    inserted = 0
    for start in range(0, len(rows), step):
        chunk = rows[start : start + step]
        statement = f"INSERT INTO {table.name} VALUES {','.join([marks] * len(chunk))} {tail}"
        inserted += connection.exec_driver_sql(statement, (*chain.from_iterable(chunk),)).rowcount
    return inserted


def _insert_arrays(connection: Connection, table: Table, rows: Sequence[Row], tail: str) -> Any:
    arrays = ",".join(f"%b::{column.type.compile(connection.dialect)}[]" for column in table.c)
    # psycopg cannot type a list of nothing but None. unnest pads a NULL array with NULLs.
    columns = tuple(
        None if values.count(None) == len(rows) else list(values)
        for values in zip(*rows, strict=True)
    )
    statement = f"INSERT INTO {table.name} SELECT * FROM unnest({arrays}) {tail}"
    return connection.exec_driver_sql(statement, columns)
