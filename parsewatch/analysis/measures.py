"""The stored prompt measures of many calls, as one array."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from parsewatch.records import PromptMeasures
from parsewatch.warehouse.rows import decode_measures

_UNKNOWN = (np.nan,) * len(PromptMeasures.__struct_fields__)


def measure_table(stored: Sequence[bytes | None]) -> NDArray[np.float64]:
    """A row for each call and a column for each measure, with NaN where none was taken."""
    distinct = {packed: place for place, packed in enumerate(dict.fromkeys(stored))}
    rows = (decode_measures(packed) if packed else _UNKNOWN for packed in distinct)
    table = np.fromiter(rows, np.dtype((float, len(_UNKNOWN))), len(distinct))
    return np.asarray(table[np.fromiter(map(distinct.__getitem__, stored), int, len(stored))])
