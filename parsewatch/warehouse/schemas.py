"""The schemas that a scope's calls were held to."""

from collections import Counter

from sqlalchemy import select

from parsewatch.warehouse import tables
from parsewatch.warehouse.connection import Warehouse
from parsewatch.warehouse.scope import Scope


def schemas_in(warehouse: Warehouse, scope: Scope) -> Counter[str | None]:
    """Their texts, or None, each with the number of schemas that are stored as that text."""
    slices, schemas = tables.slices, tables.schemas
    joined = slices.outerjoin(schemas, schemas.c.digest == slices.c.schema_digest)
    query = select(schemas.c.text, schemas.c.digest).select_from(joined)
    query = query.where(*scope.slice_conditions(slices.c.id))
    with warehouse.reading() as connection:
        return Counter(connection.scalars(query.distinct()))
