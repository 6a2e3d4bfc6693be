"""What can be wrong with spans. No message quotes a span's text."""

import gzip
import zlib
from typing import NamedTuple

GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)


class Unreadable(Exception):
    """Nothing more can be read from a file or a request."""


class BadSpan(NamedTuple):
    """One span or row that is left out."""

    cause: str
    may_be_cut: bool = False
    """If nothing follows it, the file is cut short."""
