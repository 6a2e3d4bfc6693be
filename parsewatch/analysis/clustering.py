"""The job that gives each new signature a failure type. It never changes one that has a type."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from parsewatch.analysis.grouping.messages import message_links
from parsewatch.diagnosis.taxonomy import remedy
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.failure_types import (
    Signature,
    assign_types,
    is_stale,
    may_write,
    read_signatures,
)
from parsewatch.warehouse.limits import OTHER

Link = tuple[int, Hashable]
"""A signature's id and a label. Signatures that share a label have one cause."""

# One sentence in the prompt, or one setting of the schema, cures these in all its fields.
_CURED_FOR_ALL_FIELDS = {
    remedy("shape.extra_field", ""),
    remedy("shape.key_mismatch", "case"),
    remedy("shape.key_mismatch", "translated"),
    remedy("shape.stringified_json", ""),
    remedy("shape.type_mismatch", "number_for_string"),
    remedy("shape.wrong_nesting", "wrapped"),
    remedy("syntax.fullwidth_punctuation", ""),
    remedy("value.date_format", ""),
    remedy("value.date_format", "relative"),
    remedy("value.number_format", ""),
}
# Fields that mostly get the same unit, or the same word for no value, have one problem.
_JOINED_BY_DETAIL = {
    remedy("value.unit_in_number", ""),
    remedy("value.null_or_empty", "placeholder"),
    remedy("value.null_or_empty", "placeholder_in_optional"),
}
_TOLD_BY_MESSAGE = {remedy("value.constraint", "validator"), remedy("other", "")}


@dataclass(frozen=True)
class Clustered:
    new_signatures: int
    new_types: int


def cluster(warehouse: Warehouse) -> Clustered:
    """Safe to kill, and to run twice at once: the slower job starts over."""
    while is_stale(warehouse):
        signatures = read_signatures(warehouse)
        seen = warehouse.totals("findings", by=["signature"], measures=["mentions"])
        types = new_types(signatures, {row["signature"]: row["mentions"] for row in seen})
        if types and assign_types(warehouse, types, len(signatures) - len(types)):
            return Clustered(len(types), len({*types.values()} - {s.type for s in signatures}))
    return Clustered(0, 0)


def needs_clustering(warehouse: Warehouse) -> bool:
    """Whether there are new signatures, and this user may give them types."""
    return is_stale(warehouse) and may_write(warehouse)


def new_types(signatures: Sequence[Signature], counts: Mapping[int, int]) -> dict[int, int]:
    """The type of each signature that has none."""
    weights = {each.id: counts.get(each.id, 0) + 1 for each in signatures}
    types: dict[int, int] = {}
    unknown: list[list[Signature]] = []
    for cure, block in _blocks_with_news(signatures):
        for group in _connected(block, _links(cure, block, weights)):
            if any(each.type is not None for each in group):
                types |= _join_known(group, weights)
            else:
                unknown.append(group)
    unknown.sort(key=lambda group: -sum(weights[each.id] for each in group))
    last = max((each.type or 0 for each in signatures), default=0)
    return types | {each.id: new for new, group in enumerate(unknown, last + 1) for each in group}


def _blocks_with_news(signatures: Sequence[Signature]) -> Iterator[tuple[str, list[Signature]]]:
    """Signatures that could share a type, by their cure, where any of them has no type yet."""
    import pandas as pd  # here, since `check` and `report` mostly find nothing to cluster

    table = pd.DataFrame(signatures, columns=Signature._fields, dtype=object)
    table["cure"] = list(map(remedy, table["category"], table["shape"]))
    # A fault of the whole output has the same fix whatever the schema.
    of_schema = (
        (table["field"] != "")
        | table["cure"].isin(_TOLD_BY_MESSAGE)
        | table["category"].str.startswith("value.")
    )
    table["schema"] = table["schema"].where(of_schema, "")
    for _, block in table.groupby(["cure", "schema"], sort=False):
        if block["type"].isna().any():
            yield block["cure"].iloc[0], [signatures[row] for row in block.index]


def _links(cure: str, block: Sequence[Signature], weights: Mapping[int, int]) -> Iterator[Link]:
    if cure in _TOLD_BY_MESSAGE:
        yield from message_links(block)
        return
    details: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for each in block:
        # Numbered fields, such as `answer_1` and `answer_2`, are one field.
        yield each.id, "" if cure in _CURED_FOR_ALL_FIELDS else re.sub(r"\d+", "#", each.field)
        if cure in _JOINED_BY_DETAIL and each.detail not in ("", OTHER):
            details[each.field][each.detail.casefold()] += weights[each.id]
    usual = {field: counts.most_common(1)[0][0] for field, counts in details.items()}
    yield from ((each.id, ("detail", usual[each.field])) for each in block if each.field in usual)


def _connected(block: Sequence[Signature], links: Iterable[Link]) -> Iterable[list[Signature]]:
    groups = {each.id: [each] for each in block}
    first_with: dict[Hashable, int] = {}
    for signature, label in links:
        pair = groups[signature], groups[first_with.setdefault(label, signature)]
        smaller, larger = sorted(pair, key=len)
        if smaller is not larger:
            larger += smaller
            groups.update((each.id, larger) for each in smaller)
    return {group[0].id: group for group in groups.values()}.values()


def _join_known(group: Sequence[Signature], weights: Mapping[int, int]) -> dict[int, int]:
    """New evidence can link two types. They stay apart, and each keeps its own fields."""
    known = sorted((each for each in group if each.type), key=lambda each: weights[each.id])
    by_field = {each.field: each.type for each in known}
    return {
        each.id: by_field.get(each.field, known[-1].type) or 0
        for each in group
        if each.type is None
    }
