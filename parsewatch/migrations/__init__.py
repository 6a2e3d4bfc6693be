"""Alembic's revisions, which a warehouse applies to itself when it is opened."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect

from parsewatch import forks

REVISIONS = ("0001", "0002")
"""Oldest first. Listed here so that opening a current warehouse need not import Alembic."""

VERSION_TABLE = "parsewatch_version"

# Alembic's `op` and `context` are module globals.
_one_at_a_time = threading.Lock()


def stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return revision(connection)


def revision(connection: Connection) -> str | None:
    """Quicker than `stored_revision`, where the tables are known to exist."""
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()


def too_new(warehouse: str, revision: str) -> str:
    return (
        f"The warehouse {warehouse} has schema {revision}, which is newer than this parsewatch"
        f" knows ({REVISIONS[-1]}). Upgrade parsewatch."
    )


def too_old(warehouse: str, revision: str) -> str:
    return (
        f"The warehouse {warehouse} has schema {revision}, and this user may not bring it up to"
        f" {REVISIONS[-1]}. Run `parsewatch doctor` once as its owner."
    )


def upgrade(connection: Connection) -> None:
    """Apply what is missing, in the caller's transaction, which must hold the write lock."""
    if stored_revision(connection) == REVISIONS[-1]:
        return  # another process was first
    with forks.no_fork(), _one_at_a_time:
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(config, "head")
