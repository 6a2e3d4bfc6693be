"""Finds the patches that a failed output needs, and which of them need the user's word."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from parsewatch.diagnosis.causes.fields import field_findings, field_name
from parsewatch.diagnosis.causes.values import judge_absence, quantity_in
from parsewatch.diagnosis.repairing import wording
from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.diagnosis.schema.contract import Contract
from parsewatch.diagnosis.schema.validation import Issue
from parsewatch.fixes import confirming, patches
from parsewatch.fixes.applying import Judge, Patches
from parsewatch.fixes.fields import nodes_of
from parsewatch.fixes.masks import has_label
from parsewatch.fixes.notations import half_width
from parsewatch.fixes.parsing import patchings
from parsewatch.fixes.patches import ANY_CHOICE, Key, Optional, Patch, Place, Synonym, Unit, Widen
from parsewatch.records import Finding

_LONGEST_WORD = 40
_NOTATIONS = (
    patches.NumberNotation(),
    patches.DateNotation(),
    patches.ChoiceSpelling(),
    patches.BooleanWords(),
    patches.OneForList(),
)


@dataclass(frozen=True)
class Needs:
    """What would cure one output."""

    safe: frozenset[Patch] = frozenset()
    """Patches that keep meaning and types, and those that the user has granted."""
    consent: frozenset[Patch] = frozenset()

    @property
    def patches(self) -> frozenset[Patch]:
        return self.safe | self.consent


class Learner:
    def __init__(
        self, contract: Contract, judges: list[Judge], granted: Iterable[Patch] = ()
    ) -> None:
        self._contract, self._judges = contract, judges
        self._safe = _Proposals(granted, contract.node, asks=False)
        self._asking = _Proposals(granted, contract.node, asks=True)

    def needs(self, text: str) -> Needs | None:
        """None where no patch would do."""
        for proposals in (self._safe, self._asking):
            found = patchings(text, self._contract, self._judges, proposals)
            cures = [
                Needs(
                    frozenset(each.used - proposals.asked), frozenset(each.used & proposals.asked)
                )
                for each in found
                if each.is_cured
            ]
            if cures:
                return min(cures, key=lambda each: len(each.consent))
        return None

    def remaining(self, text: str) -> list[Finding] | None:
        """The faults in the fields that no safe patch mends. None where only a doubt is left."""
        for patching in [*patchings(text, self._contract, self._judges[:1], self._safe)][-1:]:
            if patching.is_doubtful:
                return None
            return field_findings(patching.issues, patching.data, self._contract.node, lambda _: {})
        return []


def uses(needs: Iterable[Needs | None]) -> Counter[Patch]:
    """The safe patches, each with how many of the outputs that they cure need it."""
    return Counter(patch for each in needs if each and not each.consent for patch in each.safe)


class _Proposals(Patches):
    def __init__(self, granted: Iterable[Patch], schema: SchemaNode, *, asks: bool) -> None:
        super().__init__(granted)
        self._schema, self._asks = schema, asks
        self.asked: set[Patch] = set()

    def for_value(self, place: Place) -> Iterator[Patch]:
        yield from (*self.given, *_NOTATIONS)
        name, node = self._described(place)
        unit = (quantity := quantity_in(half_width(place.text))) and quantity.unit
        if unit and confirming.confirms_unit(name, node, unit):
            yield Unit(place.outermost, unit)
        elif unit and _is_word(unit) and not confirming.contradicts_unit(name, node, unit):
            yield from self._ask(Unit(place.outermost, unit))
        if place.field:
            yield from self._ask(
                Optional(place.field), Widen(place.field, "float"), Widen(place.field, "list")
            )
        if place.meanings and _is_word(place.text) and not judge_absence(place.text):
            yield from self._ask(Synonym(place.outermost, place.text, _likely_choice(place)))

    def for_keys(self, place: Place, issues: Sequence[Issue]) -> Iterator[Key]:
        known = {*super().for_keys(place, issues)}
        for key in place.value:
            if name := confirming.field_called(key, place.node):
                known.add(Key(field_name(place.field, name, place.node), key))
        yield from known
        if self._asks and not any(each.key in place.value for each in known):
            for found in field_findings(list(issues), place.value, place.node, lambda _: {}):
                if found.category == "shape.key_mismatch" and _is_word(found.detail):
                    field = field_name(place.field, found.field or "", place.node)
                    self.asked.add(key := Key(field, found.detail))
                    yield key

    def _ask(self, *offers: Patch) -> list[Patch]:
        new = [each for each in offers if self._asks and each not in self.given]
        self.asked.update(new)
        return new

    def _described(self, place: Place) -> tuple[str, SchemaNode]:
        """The items of a list go by its name and description."""
        field = re.sub(r"(?:\[\]|\.\*)+\Z", "", place.field)
        node = (
            place.node if field == place.field else [*nodes_of(self._schema, field), place.node][0]
        )
        return field.rpartition(".")[2], node


def _is_word(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_WORD and text.isprintable() and not has_label(text)


def _likely_choice(place: Place) -> str:
    """The one choice that the text holds as a word. Not `mW` for `MW`, which is no spelling."""
    held = [
        str(choice)
        for choice in place.choices
        if re.search(rf"(?<![a-z0-9]){re.escape(str(choice))}(?![a-z0-9])", place.text, re.I)
        and len(place.text) > len(str(choice))
    ]
    return held[0] if len(held) == 1 and not wording.NEGATES.search(place.text) else ANY_CHOICE
