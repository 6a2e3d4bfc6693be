"""Changes that cure failures, tried on stored outputs. These names are what a written fix uses."""

from parsewatch.fixes.classes import patched
from parsewatch.fixes.parsing import parse
from parsewatch.fixes.patches import (
    BooleanWords,
    ChoiceSpelling,
    DateNotation,
    Key,
    NumberNotation,
    OneForList,
    Optional,
    Synonym,
    Unit,
    Widen,
)

__all__ = [
    "BooleanWords",
    "ChoiceSpelling",
    "DateNotation",
    "Key",
    "NumberNotation",
    "OneForList",
    "Optional",
    "Synonym",
    "Unit",
    "Widen",
    "parse",
    "patched",
]
