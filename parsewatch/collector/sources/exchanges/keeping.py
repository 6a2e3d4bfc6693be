"""How little a source keeps of an error for later."""

import copy
from contextlib import suppress

from pydantic import ValidationError


def to_keep(error: BaseException | None) -> BaseException | None:
    """Without its traceback if possible, as that holds the variables of all the callers.

    Any way of leaving becomes a bare `GeneratorExit`, and pydantic's error an equal copy. Others
    stay whole, since the code that raised them shows which of their words are no data.
    """
    if type(error) is ValidationError:
        with suppress(Exception):  # not every version can copy a validator's own type of error
            if (twin := copy.copy(error)).errors() == error.errors():
                return twin
    return error if error is None or isinstance(error, Exception) else GeneratorExit()
