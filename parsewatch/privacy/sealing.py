"""A label that may not be stored as it is keeps a keyed hash, by which it is still found."""

import re

from parsewatch.privacy.hashing import HashKey

_SEALED = re.compile(r"(.*) (#[0-9a-f]{16})", re.DOTALL)


def seal_of(value: str, key: HashKey) -> str:
    return f"#{key.hash(f'parsewatch label {value}')[:16]}"


def split_seal(stored: str) -> tuple[str, str | None]:
    """What may be read of a stored value, and its seal if it has one."""
    sealed = _SEALED.fullmatch(stored) if "#" in stored else None
    return (sealed[1], sealed[2]) if sealed else (stored, None)
