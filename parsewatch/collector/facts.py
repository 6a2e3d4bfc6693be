"""Brings the names and numbers that a source reports within what can be stored."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_type_hints

from parsewatch.privacy.cleaning import clean_name
from parsewatch.records import LARGEST_AMOUNT, MOST_TOKENS, Amount, AttemptFacts, Count

_NUMBERS = (int, float)
_clean_name = lru_cache(maxsize=4096)(clean_name)


def optional_name(name: Any) -> str | None:
    return None if name is None else _clean_name(str(name)) or None


def _amount(value: Any) -> float | None:
    return float(value) if isinstance(value, _NUMBERS) and 0 <= value <= LARGEST_AMOUNT else None


def _count(value: Any) -> int | None:
    return int(value) if isinstance(value, _NUMBERS) and 0 <= value <= MOST_TOKENS else None


_CLEANER_OF: dict[Any, Callable[[Any], Any]] = {
    str | None: optional_name,
    Amount | None: _amount,
    Count | None: _count,
    bool: bool,
}
_FACT_CLEANERS = [
    (name, _CLEANER_OF[kind])
    for name, kind in get_type_hints(AttemptFacts, include_extras=True).items()
    if name in AttemptFacts.__struct_fields__
]


def clean_facts(attempt: AttemptFacts) -> dict[str, Any]:
    """Each fact that is given, as its declared type allows it to be stored."""
    return {
        name: clean(value)
        for name, clean in _FACT_CLEANERS
        if (value := getattr(attempt, name)) is not None
    }
