"""How much memory a source keeps alive for later, and how little it keeps of an error."""

import copy
from contextlib import suppress
from operator import attrgetter
from typing import Any

from pydantic import ValidationError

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


def to_keep(error: BaseException) -> BaseException:
    """Without its traceback if possible, as that holds the variables of all the callers.

    Any way of leaving becomes a bare `GeneratorExit`, and pydantic's error an equal copy. Others
    stay whole, since the code that raised them shows which of their words are no data.
    """
    if type(error) is ValidationError:
        with suppress(Exception):  # not every version can copy a validator's own type of error
            if (twin := copy.copy(error)).errors() == error.errors():
                return twin
    return error if isinstance(error, Exception) else GeneratorExit()
