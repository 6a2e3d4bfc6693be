"""How much memory the things that wait in a queue keep alive."""

from operator import attrgetter
from typing import Any

from parsewatch.libraries.responses import Response

_BYTES_AN_ITEM = 60
_BYTES_AN_ERROR = 100_000  # with its inputs or the variables of its frames, which are not measured
_arguments = attrgetter("arguments")


def size_of(*kept: Any) -> int:
    """About how many bytes plain copies, responses and errors take."""
    size, waiting = 0, [*kept]
    for item in waiting:
        if item is None:
            continue
        size += _BYTES_AN_ITEM
        if isinstance(item, str):
            size += len(item) if item.isascii() else 2 * len(item)
        elif isinstance(item, dict):
            waiting += item.values()
        elif isinstance(item, list):
            waiting += item
        elif isinstance(item, Response):
            waiting += item.text, *map(_arguments, item.tool_calls)
        elif isinstance(item, Exception):
            size += _BYTES_AN_ERROR
    return size
