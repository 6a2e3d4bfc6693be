"""What can be wrong with spans. No message quotes a span's text."""

from typing import NamedTuple


class Unreadable(Exception):
    """Nothing more can be read from a file or a request."""


class BadSpan(NamedTuple):
    """One span or row that is left out."""

    cause: str
