"""All that differs between SQLite and Postgres: engines, the write lock and bulk inserts."""

import math
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    Integer,
    QueuePool,
    Table,
    create_engine,
    event,
    func,
    literal_column,
    make_url,
    select,
)
from sqlalchemy.exc import ArgumentError, DisconnectionError

from parsewatch.settings import ParsewatchError, new_private_file, sqlite_path, without_password

Row = Sequence[Any]

_ADVISORY_LOCK = int.from_bytes(b"parsewat")
_MOST_VARIABLES = 32_766
_FEWEST_ROWS_SPLIT = 48
# 3.32 is the first to take so many, but it can miss tables that another connection just made.
_OLDEST_SQLITE = (3, 33)
_POSTGRES_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "20", "tcp_user_timeout": "30000"}
_TIMED_OUT = ("57014", "25P03", "25P04")  # a statement; an idle transaction; a whole one
_KEEPS_LOG = "keeps_log"
_MAY_NOT_WRITE = ("42501", "25006")


def make_engine(url: str, lock_wait_seconds: float, patience_seconds: float) -> Engine:
    if path := sqlite_path(url):
        return _sqlite_engine(path, lock_wait_seconds)
    try:
        return _postgres_engine(url, patience_seconds)
    except ImportError:
        raise ParsewatchError('Postgres needs psycopg: pip install "psycopg[binary]"') from None
    except (ArgumentError, ValueError):
        raise ParsewatchError(f"{without_password(url)} is not a valid Postgres address.") from None


def _postgres_engine(url: str, patience_seconds: float) -> Engine:
    from parsewatch.warehouse import postgres

    address = make_url(url).set(drivername="postgresql+psycopg")
    query = {**_POSTGRES_DEFAULTS, **address.query}
    if not 0 < float(str(query["connect_timeout"])) <= patience_seconds:
        query["connect_timeout"] = str(math.ceil(patience_seconds))
    engine = create_engine(
        address.update_query_dict(query),
        # pgbouncer may hand each transaction to another server connection.
        connect_args={"prepare_threshold": None, "client_encoding": "utf8"},
        pool_pre_ping=True,
        hide_parameters=True,
    )

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, arguments: Any, options: Any) -> Any:
        return postgres.connect(patience_seconds, *arguments, **options)

    return engine


def begin(connection: Connection, patience_seconds: float, *, write: bool) -> None:
    if not is_sqlite(connection):
        # A session that its client has lost must neither keep its locks nor queue for others'.
        connection.exec_driver_sql(
            "SET LOCAL jit = off;"  # compiling takes longer than any query of ours
            f"SET LOCAL lock_timeout = {round(patience_seconds * 800)};"
            f"SET LOCAL idle_in_transaction_session_timeout = {round(patience_seconds * 2_000)}"
        )
    elif write:
        connection.exec_driver_sql("BEGIN IMMEDIATE")


class _SqliteConnection(sqlite3.Connection):
    is_fresh = True
    inode: int | None
    file_state: tuple[int, ...] | None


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
        # Writes to a deleted file would be lost, and the cache would hide one that was copied over.
        if connection.is_fresh:
            connection.is_fresh = False
        elif connection.file_state != _file_state(path):
            raise DisconnectionError

    @event.listens_for(engine, "checkin")
    def put_away(connection: _SqliteConnection | None, record: Any) -> None:
        if connection is None:
            return
        keeps_log, state = record.info.pop(_KEEPS_LOG, False), _file_state(path)
        if state is None or state[0] != connection.inode:
            record.invalidate()  # it was replaced meanwhile, or opened as frozen
        elif keeps_log:
            connection.file_state = state
        else:
            _empty_log(connection, path, lock_wait_seconds)

    @event.listens_for(engine, "before_cursor_execute", retval=True)
    def spell_out_long_lists(
        connection: Connection, _cursor: Any, statement: str, values: Any, _context: Any, many: bool
    ) -> tuple[str, Any]:
        # Some builds allow only 999 variables.
        if many or len(values) < 999 or len(values) <= _variables_allowed(connection):
            return statement, values
        pieces = zip(statement.split("?"), [*map(_literal, values), ""], strict=True)
        return "".join(chain.from_iterable(pieces)), ()

    return engine


def _connect_sqlite(path: Path, lock_wait_seconds: float) -> sqlite3.Connection:
    if not path.exists():
        # Closing any descriptor of the file drops the process's locks, so touch it only now.
        with suppress(FileExistsError):
            new_private_file(path).close()
    # A reader that may not write must not make WAL's side files: the owner could not use them.
    frozen = not (can_write_file(path) or Path(f"{path}-wal").exists())
    connection = sqlite3.connect(
        path.as_uri() + ("?immutable=1" if frozen else ""),
        uri=True,
        timeout=lock_wait_seconds,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=32,  # few, since a bulk insert may take megabytes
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
        "PRAGMA wal_autocheckpoint = 1500; PRAGMA journal_size_limit = 33554432;"
        "PRAGMA secure_delete = ON"
    )
    connection.file_state = _file_state(path)
    return connection


def _file_state(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def _empty_log(connection: _SqliteConnection, path: Path, lock_wait_seconds: float) -> None:
    """SQLite would lay what is left in its log over a backup that is copied into place."""
    with suppress(OSError, sqlite3.Error):
        if Path(f"{path}-wal").stat().st_size:
            connection.execute("PRAGMA busy_timeout = 0")  # whoever is in the way will do it
            try:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            finally:
                connection.execute(f"PRAGMA busy_timeout = {round(lock_wait_seconds * 1_000)}")
            connection.file_state = _file_state(path)


def keep_log(connection: Connection) -> None:
    """Leave SQLite's log as it is after this transaction, since more are about to follow."""
    connection.info[_KEEPS_LOG] = True


def rewrite_file(connection: Connection) -> None:
    """SQLite overwrites a deleted row, but not the copies that moving it about has left."""
    connection.exec_driver_sql("PRAGMA temp_store = FILE")  # for a copy of the whole database
    try:
        connection.exec_driver_sql("VACUUM")
    finally:
        connection.exec_driver_sql("PRAGMA temp_store = MEMORY")


def drain_log(connection: Connection) -> bool:
    """Until then SQLite keeps pages as they were. False where a reader has not let go of them."""
    return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()


def _variables_allowed(connection: Connection) -> int:
    driver: Any = connection.connection.driver_connection
    return min(int(driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)), _MOST_VARIABLES)


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return f"CAST(x'{value.encode().hex()}' AS TEXT)"
    if isinstance(value, bytes | memoryview):
        return f"x'{value.hex()}'"
    return "NULL" if value is None else repr(value + 0)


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


def timed_out(error: BaseException | None) -> bool:
    """Whether less work at a time might get through. `query_timeout` is pgbouncer's."""
    return getattr(error, "sqlstate", None) in _TIMED_OUT or "query_timeout" in str(error)


def is_denied(error: BaseException | None) -> bool:
    is_read_only = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_READONLY
    return is_read_only or getattr(error, "sqlstate", None) in _MAY_NOT_WRITE


def is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def lock(connection: Connection) -> None:
    """Exclude others who call this until the transaction ends. SQLite's writer is alone anyway."""
    if not is_sqlite(connection):
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")


def exclude_writers(connection: Connection, table: Table) -> None:
    """Wait for those who have written to a table, and keep others out until the commit."""
    if not is_sqlite(connection):
        connection.exec_driver_sql(f"LOCK TABLE {table.name} IN EXCLUSIVE MODE")


def in_stored_order(
    connection: Connection, table: Table, conditions: Sequence[ColumnElement[bool]]
) -> Sequence[ColumnElement[bool]]:
    """The same rows, found through an index, with each of the table's pages read once."""
    if not is_sqlite(connection):
        # It takes a subquery to give every slice, and would scan the whole table for a few.
        connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        return conditions
    rowid = literal_column("rowid", Integer)
    return [rowid.in_(select(rowid).select_from(table).where(*conditions).correlate(None))]


def holds_bytes(
    on_sqlite: bool, column: ColumnElement[bytes], part: ColumnElement[bytes]
) -> ColumnElement[bool]:
    return (func.instr if on_sqlite else func.pg_catalog.position)(column, part) > 0


def insert_new(connection: Connection, table: Table, rows: Sequence[Row]) -> set[bytes] | None:
    """Insert the rows whose `key` is new. Gives those keys, or None where all were new."""
    skip = "ON CONFLICT (key) DO NOTHING"
    if is_sqlite(connection):
        # RETURNING would give up the GIL for each row, which starves beside a busy thread.
        if (count := _insert_values(connection, table, rows, skip)) == len(rows):
            return None
        newest = f"SELECT key FROM {table.name} ORDER BY rowid DESC LIMIT ?"
        return set(connection.exec_driver_sql(newest, (count,)).scalars())
    added = _insert_arrays(connection, table, rows, f"{skip} RETURNING key")
    return None if added.rowcount == len(rows) else set(added.scalars())


def insert_all(connection: Connection, table: Table, rows: Sequence[Row], on_conflict: str) -> None:
    """Insert whole rows in bulk, several times faster than SQLAlchemy's own statements."""
    if rows:
        insert = _insert_values if is_sqlite(connection) else _insert_arrays
        insert(connection, table, rows, f"ON CONFLICT {on_conflict}")


def _insert_values(connection: Connection, table: Table, rows: Sequence[Row], tail: str) -> int:
    # sqlite3 looks for an adapter for each None, so a column of nothing else is not bound.
    columns = _columns(rows)
    marks = f"({','.join('NULL' if values is None else '?' for values in columns)})"
    given = [values for values in columns if values is not None]
    values = chain.from_iterable(zip(*given, strict=True))
    inserted = 0
    for size in _chunk_sizes(len(rows), _variables_allowed(connection) // len(given)):
        statement = f"INSERT INTO {table.name} VALUES {','.join([marks] * size)} {tail}"
        chunk = (*islice(values, size * len(given)),)
        inserted += connection.exec_driver_sql(statement, chunk).rowcount
    return inserted


def _chunk_sizes(count: int, most: int) -> Iterator[int]:
    """Powers of two, so that batches of any size share a few compiled statements."""
    while count:
        size = min(count, most)
        size = size if size < _FEWEST_ROWS_SPLIT else 1 << size.bit_length() - 1
        yield size
        count -= size


def _columns(rows: Sequence[Row]) -> list[list[Any] | None]:
    """None stands for a column of nothing but nulls."""
    return [
        None if values[0] is None and values.count(None) == len(rows) else list(values)
        for values in zip(*rows, strict=True)
    ]


def _insert_arrays(connection: Connection, table: Table, rows: Sequence[Row], tail: str) -> Any:
    arrays = ",".join(f"%b::{column.type.compile(connection.dialect)}[]" for column in table.c)
    # psycopg cannot type a list of nothing but None. unnest pads a NULL array with NULLs.
    statement = f"INSERT INTO {table.name} SELECT * FROM unnest({arrays}) {tail}"
    return connection.exec_driver_sql(statement, tuple(_columns(rows)))
