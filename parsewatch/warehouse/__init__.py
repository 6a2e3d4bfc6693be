"""The tables, and all SQL, on SQLite and Postgres."""

from parsewatch.warehouse.connection import Warehouse, WarehouseError
from parsewatch.warehouse.scope import Scope

__all__ = ["Scope", "Warehouse", "WarehouseError"]
