"""Numbers: read from text only where they have one reading, and kept digit for digit."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from parsewatch.diagnosis.causes.values import quantity_in
from parsewatch.diagnosis.reading.reader import Written
from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.diagnosis.schema.contract import Contract
from parsewatch.diagnosis.schema.validation import Validation

_LARGEST_EXACT_FLOAT = 2**53
_FLOAT_DIGITS = 15
_MOST_DIGITS = 4000
_PLAIN = re.compile(rf"-?(?:0|[1-9][0-9]{{0,{_MOST_DIGITS}}})(\.[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?")
_DOT_MAY_GROUP = re.compile(r"\s*[-+]?[1-9][0-9]{0,2}\.[0-9]{3}\s*")
_COMMA_IS_THOUSANDS = ("$", "£", "¥", "￥", "元")
_encode = json.JSONEncoder(ensure_ascii=False).encode


class InexactError(ValueError):
    """A number cannot be given as the model wrote it."""


def read_number(text: str, unit: str = "") -> int | float | None:
    """`1,200` is 1.2 in much of the world, and `1.200` is 1200."""
    if _DOT_MAY_GROUP.fullmatch(text):
        return None
    is_grouped = unit in _COMMA_IS_THOUSANDS or "." in text or text.count(",") > 1
    if is_grouped and _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    plain = _PLAIN.fullmatch(text)
    return plain and (Written(text) if plain[1] else int(text))


def without_unit(text: str, units: Iterable[str]) -> int | float | None:
    """The number, if the text holds nothing else but one of these units."""
    quantity = quantity_in(text)
    if not (quantity and quantity.is_exact and quantity.unit in units):
        return None
    return read_number(quantity.number, quantity.unit)


def with_every_digit(value: Any, contract: Contract) -> Any:
    """The value, with a string or an int in place of each float that would be the wrong thing."""
    if not _has_doubtful_number(value):
        return value
    validation = Validation()

    def keep(value: Any, node: SchemaNode) -> Any:
        branch = validation.branch(node, value)
        if isinstance(value, dict):
            return {key: keep(each, branch.child(key)) for key, each in value.items()}
        if isinstance(value, list):
            return [keep(each, branch.child(n)) for n, each in enumerate(value)]
        if isinstance(value, Written):
            value = _exact(value, node, contract)
        if isinstance(value, float) and value.is_integer() and _is_integer(node):
            return int(value)
        # pydantic takes "12.000" for the integer 12, and nobody writes 12 like that.
        is_converted = isinstance(value, str) and not node.allows("string")
        if is_converted and branch.kind == "integer" and _DOT_MAY_GROUP.fullmatch(value):
            raise InexactError
        return value

    return keep(value, contract.node)


def is_guessed_at(value: Any, schema: SchemaNode) -> bool:
    """Whether a lax class would make a number of `true`, or 12 of `"12.000"`."""
    return _has_doubtful_number(value) and _is_guessed_at(value, schema)


def _has_doubtful_number(value: Any) -> bool:
    """Most answers have none, which is quicker to see without their schema."""
    pending = [value]
    for part in pending:
        if isinstance(part, str):
            if "." in part and _DOT_MAY_GROUP.fullmatch(part):
                return True
        elif isinstance(part, list):
            pending += part
        elif isinstance(part, dict):
            pending += part.values()
        elif isinstance(part, float | bool):
            return True
    return False


def _is_guessed_at(value: Any, schema: SchemaNode) -> bool:
    if isinstance(value, dict | list):
        return any(_is_guessed_at(*each) for each in _children(value, schema))
    kinds = {branch.kind for branch in schema.branches}
    if kinds.isdisjoint({"integer", "number"}):
        return False
    if isinstance(value, bool):
        return "boolean" not in kinds
    return isinstance(value, str) and _DOT_MAY_GROUP.fullmatch(value) is not None


def may_be_rounded(value: Any, schema: SchemaNode) -> bool:
    """Whether a float, in a field that could hold more, has as many digits as a float can."""
    if not isinstance(value, dict | list):
        is_full = isinstance(value, Written) and float(f"{value:.{_FLOAT_DIGITS}g}") != value
        return is_full and {"number", "string"} <= {branch.kind for branch in schema.branches}
    return any(may_be_rounded(*each) for each in _children(value, schema))


def _children(value: Any, schema: SchemaNode) -> Iterator[tuple[Any, SchemaNode]]:
    branch = Validation().branch(schema, value)
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return ((each, branch.child(step)) for step, each in parts)


def as_json(value: Any) -> str:
    """As `json.dumps` writes it, but with each number's own digits."""
    if isinstance(value, dict):
        members = (f"{as_json(key)}: {as_json(each)}" for key, each in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_json, value))}]"
    return value.digits if isinstance(value, Written) else _encode(value)


def _is_integer(node: SchemaNode) -> bool:
    return {branch.kind for branch in node.branches} - {"null"} == {"integer"}


def _exact(number: Written, node: SchemaNode, contract: Contract) -> Any:
    try:
        written = Decimal(number.digits)
    except ArithmeticError:
        raise InexactError from None
    kinds = {branch.kind for branch in node.branches}
    is_large = abs(number) >= _LARGEST_EXACT_FLOAT and written.adjusted() < _MOST_DIGITS
    if _is_integer(node) and is_large and written == int(written):
        return int(written)
    if written == Decimal(repr(number)):
        return number
    if "string" in kinds:  # as the schema of a Decimal has
        return number.digits
    if "number" in kinds and contract.has_python_types and number and math.isfinite(number):
        return number
    raise InexactError
