"""The patches. Each is asked only about a value that the user's class has rejected."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from parsewatch.diagnosis.causes.values import judge_absence
from parsewatch.diagnosis.reading.reader import Written
from parsewatch.diagnosis.repairing import wording
from parsewatch.diagnosis.repairing.numbers import as_json, without_unit
from parsewatch.diagnosis.schema.compiled import SchemaNode, kind_of
from parsewatch.diagnosis.schema.validation import UNKNOWN, check
from parsewatch.fixes import notations

ANY_CHOICE = "<choice>"
"""Measures the gain of a synonym that is only offered. It is never written into a fix."""

_SEPARATES = re.compile(
    r"[^\w '’.:@#%()-]|[和及与或]|\s(?:and|or|und|et|y|-)\s|  |\d[.)] "
    rf"|[{notations.UNSPACED}] [{notations.UNSPACED}]",
    re.IGNORECASE,
)


class Place(NamedTuple):
    field: str
    """As findings name it: `lines[].qty`."""
    value: Any
    """`UNKNOWN` where the key is absent."""
    node: SchemaNode
    outermost: str = ""
    """The same field at the top of a recursive class: `grams` for `parts[].parts[].grams`."""

    def is_at(self, field: str) -> bool:
        return field in (self.field, self.outermost or self.field)

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    def wants(self, *kinds: str) -> bool:
        return any(branch.kind in kinds for branch in self.node.branches)

    @property
    def choices(self) -> list[Any]:
        return [choice for branch in self.node.branches for choice in branch.choices]

    @property
    def meanings(self) -> dict[str, Any]:
        """What a word may stand for, by the names that `--synonym` takes."""
        booleans = {"true": True, "false": False} if self.wants("boolean") else {}
        return {str(choice): choice for choice in self.choices} or booleans


@dataclass(frozen=True)
class Patch:
    def read(self, place: Place) -> Any:
        """The value that was meant, or `UNKNOWN`."""
        return UNKNOWN

    def admits(self, place: Place) -> bool:
        """Whether the patched class takes the value as it is."""
        return False


def _or_unknown(reading: Any) -> Any:
    return UNKNOWN if reading is None else reading


def _for_field(number: float | None, place: Place) -> Any:
    """A `Decimal` takes text, and keeps the last zero of `12.50`."""
    is_decimal = isinstance(number, Written) and place.wants("string")
    return as_json(number) if is_decimal else _or_unknown(number)


@dataclass(frozen=True)
class NumberNotation(Patch):
    """Separators with one reading, full-width digits, and digits in quotes."""

    def read(self, place: Place) -> Any:
        is_number = place.wants("integer", "number")
        return _for_field(notations.number_in(place.text) if is_number else None, place)


@dataclass(frozen=True)
class DateNotation(Patch):
    """Dates with one reading."""

    def read(self, place: Place) -> Any:
        is_date = any(b.raw.get("format") in ("date", "date-time") for b in place.node.branches)
        return _or_unknown(notations.date_in(place.text) if is_date else None)


@dataclass(frozen=True)
class ChoiceSpelling(Patch):
    """A choice in another case, width or spacing."""

    def read(self, place: Place) -> Any:
        return _or_unknown((place.text and notations.choice_in(place.text, place.choices)) or None)


@dataclass(frozen=True)
class BooleanWords(Patch):
    """Words for yes and no."""

    def read(self, place: Place) -> Any:
        return _or_unknown(notations.boolean_in(place.text) if place.wants("boolean") else None)


@dataclass(frozen=True)
class OneForList(Patch):
    """One item where a list is due."""

    def read(self, place: Place) -> Any:
        lists = [b for b in place.node.branches if b.kind == "array" and not b.positions]
        is_item = len(lists) == 1 and _is_one_item(place.value, lists[0].others)
        return [place.value] if is_item else UNKNOWN


def _is_one_item(value: Any, item: SchemaNode) -> bool:
    if value is UNKNOWN or isinstance(value, list):
        return False
    if any(type(value) is str and value in branch.choices for branch in item.branches):
        return True
    if not value or judge_absence(value):  # 0 and false may say that there are none
        return False
    if isinstance(value, dict):
        return any(value.keys() <= branch.properties.keys() for branch in item.branches)
    if isinstance(value, str):
        is_plain = not (_SEPARATES.search(value) or wording.NEGATES.search(value))
        return is_plain and not check(item, value)
    return kind_of(value) == "number" and not check(item, value)


@dataclass(frozen=True)
class FieldPatch(Patch):
    field: str


@dataclass(frozen=True)
class Unit(FieldPatch):
    """The number comes with the field's own unit."""

    unit: str

    def read(self, place: Place) -> Any:
        if not (place.is_at(self.field) and place.wants("integer", "number")):
            return UNKNOWN
        units = [notations.half_width(self.unit)]
        return _for_field(without_unit(notations.half_width(place.text), units), place)


@dataclass(frozen=True)
class Key(FieldPatch):
    """The field comes under another key, and not under its own."""

    key: str


@dataclass(frozen=True)
class Synonym(FieldPatch):
    """A word stands for one of the field's choices, or for `true` or `false`."""

    word: str
    choice: str

    def read(self, place: Place) -> Any:
        if not place.is_at(self.field) or place.text != self.word:
            return UNKNOWN
        meant = (each for name, each in place.meanings.items() if self.choice in (name, ANY_CHOICE))
        return next(meant, UNKNOWN)


@dataclass(frozen=True)
class Optional(FieldPatch):
    """The field may be None. A rejected blank or placeholder, such as `N/A`, is None too."""

    def read(self, place: Place) -> Any:
        is_absent = place.value is UNKNOWN or (
            place.value not in ([], {}) and judge_absence(place.value)
        )
        return None if place.field == self.field and is_absent else UNKNOWN

    def admits(self, place: Place) -> bool:
        return place.field == self.field and place.value is None


@dataclass(frozen=True)
class Widen(FieldPatch):
    """An integer may also be a float, or a single value also a list."""

    to: Literal["float", "list"]

    def admits(self, place: Place) -> bool:
        if place.field != self.field or place.wants("array", "object"):
            return False
        if self.to == "float":
            return isinstance(place.value, float) and place.wants("integer") > place.wants("number")
        return isinstance(place.value, list) and not any(check(place.node, v) for v in place.value)
