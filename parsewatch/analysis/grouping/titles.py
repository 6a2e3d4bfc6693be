"""A failure type's title and fix, worked out from its signatures whenever it is read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from parsewatch.analysis.formatting import category_of, quoted
from parsewatch.diagnosis.taxonomy import describe
from parsewatch.records import Finding
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.failure_types import Signature, read_signatures
from parsewatch.warehouse.ingest import EVIDENCE_CHARACTERS
from parsewatch.warehouse.limits import OTHER

TypeKey = int | str
"""A type's id, or a category for its findings that have no type yet."""

_MOST_TITLE_EVIDENCE = 24
_BARE_PUNCTUATION = ' ",:{}[]\\'


@dataclass(frozen=True)
class Description:
    """Plain text, in which backticks enclose recorded text."""

    title: str
    fix: str
    category: str
    fields: tuple[str, ...]
    evidence: str


def type_key(signature: Signature) -> TypeKey:
    return signature.type or signature.category


def narrowed(scope: Scope, key: TypeKey) -> Scope:
    return replace(scope, category=key) if isinstance(key, str) else replace(scope, types=(key,))


def by_type(signatures: Iterable[Signature]) -> dict[TypeKey, list[Signature]]:
    groups: defaultdict[TypeKey, list[Signature]] = defaultdict(list)
    for each in signatures:
        groups[type_key(each)].append(each)
    return groups


def description(signatures: Sequence[Signature], counts: Mapping[int, int]) -> Description:
    """Speaks of the signatures that have calls, the most frequent first, or of all if none has."""
    present = [each for each in signatures if counts.get(each.id)] or signatures
    ranked = sorted(present, key=lambda each: (each.detail == OTHER, -counts.get(each.id, 0)))
    weights: Counter[str] = Counter()
    for each in ranked:
        weights[each.field] += counts.get(each.id, 0)
    fields = tuple(field for field, _ in weights.most_common() if field)
    usual = next((each for each in ranked if each.field in fields[:1]), ranked[0])
    if usual.type is None:
        _, fix = describe(usual.category, usual.shape, fields)
        return Description(category_of(usual.category).label, fix, usual.category, fields, "")
    evidence = usual.evidence.strip()
    if usual.category == "shape.missing_field" or not evidence.strip(_BARE_PUNCTUATION):
        evidence = ""  # it would say nothing without the text around it
    evidence += "…" * (len(usual.evidence) >= EVIDENCE_CHARACTERS and bool(evidence))
    detail = "" if usual.detail == OTHER else usual.detail
    title, fix = describe(usual.category, usual.shape, fields, detail, evidence)
    # Only a short value makes a title clearer.
    is_value = usual.category.startswith("value.") and 0 < len(evidence) <= _MOST_TITLE_EVIDENCE
    if is_value and not title.endswith(")"):
        title += f" ({quoted(evidence.strip(chr(34)))})"
    return Description(title, fix, usual.category, fields, evidence)


class Titles:
    """The title of any finding's type, as the scope's list of types words it."""

    def __init__(self, warehouse: Warehouse, scope: Scope) -> None:
        rows = warehouse.totals("findings", scope, ["signature"], ["calls"])
        self._counts = {row["signature"]: row["calls"] for row in rows}
        self._warehouse = warehouse
        self._titles: dict[TypeKey, str] = {}

    def of(self, finding: Finding) -> str:
        if finding.type is None:
            return category_of(finding.category).label
        if finding.type not in self._titles:
            types = by_type(read_signatures(self._warehouse)).items()
            self._titles = {key: description(members, self._counts).title for key, members in types}
        return self._titles[finding.type]
