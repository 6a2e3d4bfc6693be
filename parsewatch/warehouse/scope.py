"""Which calls a question is about."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, select

from parsewatch.warehouse import tables
from parsewatch.warehouse.days import day_number
from parsewatch.warehouse.keys import SliceKey

Names = str | tuple[str, ...] | None


@dataclass(frozen=True, kw_only=True)
class Scope:
    """UTC days, both ends included, and names. None means any, and "" means none recorded."""

    start: date | None = None
    end: date | None = None
    app: Names = None
    chain: Names = None
    model: Names = None
    prompt_version: Names = None
    schema: Names = None
    types: tuple[int, ...] | None = None
    """`types` and `category` narrow findings and lists of calls, never the totals of calls."""
    category: Names = None

    @property
    def slice_names(self) -> dict[str, Names]:
        return {name: getattr(self, name, None) for name in SliceKey._fields}

    def day_conditions(self, day: ColumnElement[int]) -> list[ColumnElement[bool]]:
        after = [day >= day_number(self.start)] if self.start else []
        return after + ([day <= day_number(self.end)] if self.end else [])

    def slice_conditions(self, slice_id: ColumnElement[int]) -> list[ColumnElement[bool]]:
        return _among(slice_id, tables.slices, self.slice_names)

    def signature_conditions(self, signature_id: ColumnElement[int]) -> list[ColumnElement[bool]]:
        wanted = {"type": self.types, "category": self.category}
        return _among(signature_id, tables.signatures, wanted)

    def retry_conditions(self, retry_kind_id: ColumnElement[int]) -> list[ColumnElement[bool]]:
        return _among(retry_kind_id, tables.retry_kinds, {"category": self.category})


def _among(
    reference: ColumnElement[int], dimension: Any, wanted: dict[str, Any]
) -> list[ColumnElement[bool]]:
    conditions = [
        dimension.c[column].in_([values] if isinstance(values, str) else values)
        for column, values in wanted.items()
        if values is not None
    ]
    return [reference.in_(select(dimension.c.id).where(*conditions))] if conditions else []


EVERYTHING = Scope()
