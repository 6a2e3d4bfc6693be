"""Gives each column its dtype by its name, so that it is the same in every frame, full or empty."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd

from parsewatch.analysis.grouping.states import State
from parsewatch.records import Outcome, RecoveredBy
from parsewatch.transfer.label_columns import MEASURE_COLUMNS
from parsewatch.warehouse.statuses import Status

_CHOICES = {"outcome": Outcome, "recovered_by": RecoveredBy, "state": State, "status": Status}
_NAMES = {
    "category": "app chain model prompt_version schema category field shape title provider"
    " served_model finish_reason tool_name mechanism",
    "string": "id call_id key trace_id input_hash output error detail evidence fix",
    "bool": "ok silent cached repaired repairable masked cut",
    "int64": "attempts attempt findings finding sample_weight",
    "Int64": "type start end input_tokens output_tokens cache_read_tokens cache_write_tokens "
    + " ".join(MEASURE_COLUMNS),
    "float64": "latency_ms temperature",
    "moment": "time",
}
_DTYPES: dict[str, Any] = {
    **{name: dtype for dtype, names in _NAMES.items() for name in names.split()},
    **{name: pd.CategoricalDtype([*get_args(kind)]) for name, kind in _CHOICES.items()},
}


def typed(columns: Mapping[str, Any], /, **dtypes: Any) -> pd.DataFrame:
    known = _DTYPES | dtypes
    series = {name: _series(values, known[name]) for name, values in columns.items()}
    return pd.DataFrame(series, copy=False)


def typed_rows(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> pd.DataFrame:
    return typed({name: [row[place] for row in rows] for place, name in enumerate(names)})


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """pandas keeps a categorical column only where all parts have the same categories."""
    for name in frames[0].select_dtypes("category").columns.difference([*_CHOICES]):
        categories = sorted({each for frame in frames for each in frame[name].cat.categories})
        for frame in frames:
            frame[name] = frame[name].cat.set_categories(categories)
    return pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)


def _series(values: Any, dtype: Any) -> "pd.Series[Any]":
    # pandas inspects each item of a list, which takes several times as long as numpy does.
    if dtype == "moment":
        return pd.Series(pd.DatetimeIndex(np.array(values, "int64").view("M8[us]"), tz="UTC"))
    if dtype == "Int64":
        numbers = np.asarray(values, "float64")
        missing = np.isnan(numbers)
        return pd.Series(
            pd.arrays.IntegerArray(np.where(missing, 0, numbers).astype("int64"), missing)
        )
    if dtype in ("bool", "int64", "float64"):
        return pd.Series(np.asarray(values, dtype))
    return pd.Series(np.fromiter(values, object, len(values)), dtype=dtype)
