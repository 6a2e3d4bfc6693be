"""A failure type's cure: code to paste, tried on its stored outputs, and a prompt's sentence."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from parsewatch.analysis.failure_types import FailureType
from parsewatch.diagnosis.parser_kinds import JSON_PARSERS, STRICT_PARSERS
from parsewatch.diagnosis.reading.lenient import parse_leniently
from parsewatch.diagnosis.schema.contract import contract_of
from parsewatch.diagnosis.schema.text import schema_name
from parsewatch.diagnosis.schema.validation import Issue, Validation
from parsewatch.fixes.learning import Learner, Needs
from parsewatch.fixes.parsing import CAUTIOUS
from parsewatch.fixes.patches import ANY_CHOICE, Synonym
from parsewatch.fixes.prompting import prompt_sentence
from parsewatch.fixes.writing import snippet
from parsewatch.plurals import counted
from parsewatch.records import Attempt
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import latest_calls

_UNTESTED = "A sentence for the prompt. It is untested: stored outputs cannot show its effect."

# These two keep a page within its second.
_MOST_OUTPUTS = 100
_MOST_CHARACTERS = 40_000
_OUTPUTS_REMEMBERED = 1_000
_MOST_PATCHES = 6
_MOST_SENTENCES = 3


class Paste(NamedTuple):
    caption: str
    text: str
    language: str


@dataclass(frozen=True)
class Cure:
    code: str = ""
    """Empty where it would cure nothing."""
    tried: int = 0
    cured: int = 0
    with_consent: int = 0
    """Of `cured`, those that need a patch which may change a meaning or a type."""
    prompt_sentence: str = ""

    @property
    def pastes(self) -> list[Paste]:
        both = (
            Paste(self._effect, self.code, "python"),
            Paste(_UNTESTED, self.prompt_sentence, "text"),
        )
        return [each for each in both if each.text]

    @property
    def _effect(self) -> str:
        tried = counted(self.tried, "such output")
        effect = f"In place of your parser, this `parse` cures {self.cured:,} of the latest {tried}"
        if self.with_consent:
            share = "all" if self.with_consent == self.cured else f"{self.with_consent:,}"
            effect += f", {share} by a patch that is yours to decide on"
        return (
            f"{effect}. Judged by the stored schema, without your validators:"
            " `parsewatch fix` proves it on your class."
        )


def cure_for(warehouse: Warehouse, scope: Scope, failure_type: FailureType) -> Cure:
    """For the chain that has most of the type, and for its latest schema."""
    chain = next(iter(failure_type.chains), scope.chain)
    days = replace(failure_type.days_with_calls(scope), chain=chain)
    calls = latest_calls(warehouse, failure_type.narrow(days), limit=_MOST_OUTPUTS, with_text=True)
    # With no stored text, the findings still give the sentence.
    calls = calls or latest_calls(warehouse, failure_type.narrow(days), limit=_MOST_SENTENCES)
    if not calls or calls[0].parser not in JSON_PARSERS:
        return Cure()
    schema, parser = calls[0].schema, calls[0].parser
    contract = contract_of(schema, is_converted=True)
    firsts = [first for c in calls if c.schema == schema and (first := c.first_response)]
    sentences = Counter(
        prompt_sentence(finding, contract.node)
        for first in firsts[:20]
        for finding in first.findings[:5]
    )
    del sentences[""]
    cure = Cure(prompt_sentence=" ".join(s for s, _ in sentences.most_common(_MOST_SENTENCES)))
    if schema is None:
        return cure
    needs = list(_needs(firsts, schema, parser))
    curable = [each for each in needs if each is not None and not _lacks_a_choice(each)]
    wanted = Counter(patch for each in curable for patch in sorted(each.patches, key=repr))
    shown = {patch for patch, _ in wanted.most_common(_MOST_PATCHES)}
    if not (cured := [each for each in curable if each.patches <= shown]):
        return cure
    uses = Counter(patch for each in cured for patch in each.patches)
    undecided = {patch for each in cured for patch in each.consent}
    return replace(
        cure,
        code=snippet(
            schema_name(schema) or "", CAUTIOUS if parser == "custom" else parser, uses, undecided
        ),
        tried=len(needs),
        cured=len(cured),
        with_consent=sum(bool(each.consent) for each in cured),
    )


def _needs(attempts: list[Attempt], schema: str, parser: str) -> Iterator[Needs | None]:
    characters = 0
    for attempt in attempts:
        if attempt.output is None or attempt.cut or characters > _MOST_CHARACTERS:
            continue
        characters += len(attempt.output)
        if any(each.shape == "validator" for each in attempt.findings):
            yield None  # we cannot know what the validator wants
            continue
        needs = _needs_of(attempt.output, schema, parser)
        has_bad_value = any(each.category.startswith("value.") for each in attempt.findings)
        yield None if needs and has_bad_value and not needs.patches else needs


@lru_cache(_OUTPUTS_REMEMBERED)  # a page is drawn again and again, from much the same outputs
def _needs_of(output: str, schema: str, parser: str) -> Needs | None:
    contract = contract_of(schema, is_converted=True)

    def judge(value: Any) -> tuple[Any, list[Issue]]:
        return value, Validation(of_every_item=True).issues(contract.node, value)

    if parser not in STRICT_PARSERS and not judge(parse_leniently(output))[1]:
        return None  # a fix leaves alone what the class accepts
    return Learner(contract, [judge]).needs(output)


def _lacks_a_choice(needs: Needs) -> bool:
    return any(isinstance(each, Synonym) and each.choice == ANY_CHOICE for each in needs.consent)
