"""Named facts about a warehouse as a whole."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection, select

from parsewatch.warehouse import dialects, tables

if TYPE_CHECKING:
    from parsewatch.warehouse.connection import Warehouse


def get_property(connection: Connection, name: str) -> str | None:
    query = select(tables.properties.c.value).where(tables.properties.c.name == name)
    value: str | None = connection.scalar(query)
    return value


def set_property(connection: Connection, name: str, value: str) -> None:
    replacing = "(name) DO UPDATE SET value = excluded.value"
    dialects.insert_all(connection, tables.properties, [(name, value)], replacing)


def is_simulated(warehouse: "Warehouse") -> bool:
    with warehouse.reading() as connection:
        return get_property(connection, "simulated") is not None


def mark_simulated(warehouse: "Warehouse") -> None:
    with warehouse.writing() as connection:
        set_property(connection, "simulated", "yes")
