import sqlite3

import pytest

from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Warehouse


def test_a_sqlite_that_is_too_old_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 32, 3))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.32.3")
    with pytest.raises(ParsewatchError, match=r"has SQLite 3\.32\.3, and parsewatch needs 3\.33"):
        Warehouse(tmp_path / "warehouse.db")
