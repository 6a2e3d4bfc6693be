"""Which calls a question is about."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from sqlalchemy import ColumnElement, select

from parsewatch.warehouse import tables
from parsewatch.warehouse.days import MICROSECONDS_A_DAY, as_date, day_number, stored_time
from parsewatch.warehouse.keys import SliceKey

Names = str | tuple[str, ...] | None

# Calls are from 1970 to 2200. An edge far beyond, such as `date.max`, either sets no limit or rules
# out all calls. It is dropped or brought nearer, so that days can be counted from it.
_FIRST_YEAR, _LAST_YEAR = 1000, 3000
_OUTERMOST_YEARS = {
    "start": _FIRST_YEAR,
    "since": _FIRST_YEAR,
    "end": _LAST_YEAR,
    "until": _LAST_YEAR,
}


@dataclass(frozen=True, kw_only=True)
class Scope:
    """UTC days, both ends included, and names. None means any, and "" means none recorded."""

    start: date | None = None
    end: date | None = None
    since: datetime | None = None
    until: datetime | None = None
    """Both need a time zone. They narrow the days, and a call at `until` is left out."""
    app: Names = None
    chain: Names = None
    model: Names = None
    prompt_version: Names = None
    schema: Names = None
    types: tuple[int, ...] | None = None
    """`types` and `category` narrow findings and lists of calls, never the totals of calls."""
    category: Names = None

    def __post_init__(self) -> None:
        if any(moment and moment.utcoffset() is None for moment in (self.since, self.until)):
            raise ValueError("`since` and `until` need a time zone, such as `datetime.UTC`.")
        for name, outermost in _OUTERMOST_YEARS.items():
            if (edge := getattr(self, name)) and not _FIRST_YEAR <= edge.year <= _LAST_YEAR:
                year = min(max(edge.year, _FIRST_YEAR), _LAST_YEAR)
                nearer = None if year == outermost else edge.replace(year=year, month=1, day=1)
                object.__setattr__(self, name, nearer)

    def on_days(self, start: date | None, end: date | None) -> "Scope":
        """The same names, on other whole days."""
        return replace(self, start=start, end=end, since=None, until=None)

    @property
    def whole_days(self) -> "Scope":
        """The same names, on all of each day that it touches."""
        start, end = self.times
        return self.on_days(
            as_date(start // MICROSECONDS_A_DAY), as_date((end - 1) // MICROSECONDS_A_DAY)
        )

    @property
    def times(self) -> tuple[int, int]:
        """The first stored time that is in the scope, and the first that is past it."""
        start = day_number(self.start or date.min) * MICROSECONDS_A_DAY
        end = (day_number(self.end or date.max) + 1) * MICROSECONDS_A_DAY
        return (
            max(start, stored_time(self.since)) if self.since else start,
            min(end, stored_time(self.until)) if self.until else end,
        )

    def has_category(self, category: str) -> bool:
        chosen = (self.category,) if isinstance(self.category, str) else self.category
        return chosen is None or category in chosen

    @property
    def slice_names(self) -> dict[str, Names]:
        return {name: getattr(self, name, None) for name in SliceKey._fields}

    def day_conditions(self, day: ColumnElement[int]) -> list[ColumnElement[bool]]:
        """For the days that the scope touches."""
        start, end = self.times
        after = [day >= start // MICROSECONDS_A_DAY] if self.start or self.since else []
        return after + ([day <= (end - 1) // MICROSECONDS_A_DAY] if self.end or self.until else [])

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
