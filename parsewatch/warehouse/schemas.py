"""The schemas that a scope's calls were held to."""

from sqlalchemy import select

from parsewatch.warehouse import tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.scope import Scope


def schemas_in(warehouse: Warehouse, scope: Scope) -> set[str | None]:
    """Their texts, with None for calls that had none."""
    slices, schemas = tables.slices, tables.schemas
    joined = slices.outerjoin(schemas, schemas.c.digest == slices.c.schema_digest)
    query = select(schemas.c.text).select_from(joined).where(*scope.slice_conditions(slices.c.id))
    with warehouse.reading() as connection:
        return set(connection.scalars(query.distinct()))
