"""A column for each label, named alike in the CSV and in every DataFrame."""

from collections.abc import Iterable, Mapping
from itertools import islice

import msgspec

from parsewatch.records import Attempt, Call, Finding, PromptMeasures

MOST_COLUMNS = 100
OTHER_LABELS = "other_labels"
"""Holds as JSON the labels that came after the last column was given away."""
MEASURE_COLUMNS = tuple(f"prompt_{name}" for name in PromptMeasures.__struct_fields__)
OWN_COLUMNS = {
    *(name for record in (Call, Attempt, Finding) for name in record.__struct_fields__),
    *("call_id", "outcome", "recovered_by", "silent", "attempt", "finding", "title", "evidence"),
    *MEASURE_COLUMNS,
    OTHER_LABELS,
} - {"key", "origin", "parser", "labels"}


def label_columns(keys: Iterable[str]) -> dict[str, str]:
    """By key. One that is named like another column is led by `label_`."""
    columns = {key: key for key in islice(keys, MOST_COLUMNS)}
    for key in sorted(OWN_COLUMNS & columns.keys()):
        name = f"label_{key}"
        while name in columns.values():
            name = f"label_{name}"
        columns[key] = name
    return columns


def other_labels(labels: Mapping[str, str], columns: Mapping[str, str]) -> str | None:
    others = {key: value for key, value in labels.items() if key not in columns}
    return msgspec.json.encode(others).decode() if others else None
