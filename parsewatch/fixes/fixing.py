"""Learns a fix from a chain's stored outputs, writes it, and proves what it wrote on them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import BaseModel

from parsewatch.diagnosis.parser_kinds import STRICT_PARSERS
from parsewatch.diagnosis.schema.compiled import ANYTHING
from parsewatch.diagnosis.schema.contract import contract_of
from parsewatch.diagnosis.taxonomy import describe
from parsewatch.fixes import parsing
from parsewatch.fixes.changed_values import differences, plain
from parsewatch.fixes.classes import patched
from parsewatch.fixes.consent import option_for
from parsewatch.fixes.learning import Learner, Needs, uses
from parsewatch.fixes.loosening import stand_in
from parsewatch.fixes.masks import passes, with_specimens
from parsewatch.fixes.patches import Patch
from parsewatch.fixes.writing import as_python, module_source
from parsewatch.records import Attempt, Call, Finding
from parsewatch.settings import ParsewatchError
from parsewatch.shares import share_interval

FEWEST_FOR_A_FORECAST = 40
MOST_OFFERS = 30

Parse = Callable[[str], Any]


@dataclass(frozen=True)
class Offer:
    options: str
    """What to add to the command."""
    gain: int
    """The further failed calls that it cures."""
    patches: list[str]


@dataclass(frozen=True)
class Left:
    cause: str
    category: str
    calls: int


@dataclass
class Proof:
    """Counts are of calls, by their first response."""

    failures: int = 0
    cured: int = 0
    """By the written `parse`."""
    cured_by_class: int = 0
    """Of those, the ones that the class cures behind the chain's own parser."""
    good: int = 0
    changed: int = 0
    forecast: float | None = None
    """The share of new failures that the fix should cure."""
    forecast_interval: tuple[float, float] | None = None
    """Where that share lies with 95% confidence, while the model and the inputs stay alike."""
    patches: list[str] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)
    silent: int = 0
    """Faulty outputs that the original accepts. They are read as before."""
    unchecked: int = 0
    """Outputs that were not stored whole, or good ones that the original rejects as stored."""
    rejected: int = 0
    """Of those good ones, the unmasked that the fix rejects too."""

    @property
    def is_useless(self) -> bool:
        """There were failures, and it cures none."""
        return self.failures > 0 and not self.cured


@dataclass(frozen=True)
class Written:
    source: str
    proof: Proof
    needs: list[Needs | None]
    """For each failure."""


def write_fix(
    original: type[BaseModel], name: str, calls: Iterable[Call], granted: Collection[Patch] = ()
) -> Written:
    """`name` is the MODULE:CLASS by which the source imports `original`."""
    outputs = _Outputs(original, calls, granted)
    needs = [*map(outputs.needs, outputs.failed)]
    patches = dict.fromkeys(granted, 0) | uses([*needs, *map(outputs.needs, outputs.rescued)])
    module, _, qualname = name.partition(":")
    source = module_source(module, qualname, outputs.parser, patches, granted)
    names: dict[str, Any] = {"__name__": "parsewatch_fix"}
    try:
        exec(compile(source, "<the fix>", "exec"), names)
    except (ValueError, TypeError) as error:
        raise ParsewatchError(f"Cannot patch {name}: {error}") from None
    proof = _prove(outputs, names[qualname.rpartition(".")[2]], names["parse"], needs, patches)
    return Written(source, proof, needs)


class _Outputs:
    """The first responses, sorted by what became of them."""

    def __init__(
        self, original: type[BaseModel], calls: Iterable[Call], granted: Iterable[Patch]
    ) -> None:
        responses = [
            (call, first)
            for call in calls
            if (first := call.first_response) and first.output is not None
        ]
        self.original, self.parser = original, _reading(original, responses)
        contract = contract_of(original)
        self.learner = Learner(
            contract, parsing.judges_of(original, contract, self.parser), granted
        )
        self.failed: list[Attempt] = []
        self.good: list[str] = []
        self.rescued: list[Attempt] = []
        """Good outputs that the original rejects: a fix that has shipped may have cured them."""
        self.silent = self.unchecked = 0
        for call, attempt in responses:
            self._sort(attempt, had_no_class=call.schema is None and call.parser != "custom")

    def read(self, text: str) -> Any:
        return parsing.read_as_parser(self.original, text, self.parser)

    def needs(self, attempt: Attempt) -> Needs | None:
        return next(filter(None, map(self.learner.needs, _texts(attempt))), None)

    def _sort(self, attempt: Attempt, *, had_no_class: bool) -> None:
        accepted = _accepted(self.read, attempt)
        is_mended_by_mask = attempt.masked and accepted and not attempt.ok
        if attempt.cut or is_mended_by_mask:
            self.unchecked += 1
        elif not (attempt.findings or accepted or (had_no_class and not attempt.masked)):
            self.unchecked += 1
            self.rescued.append(attempt)
        elif not (attempt.ok and accepted):
            self.failed.append(attempt)
        elif attempt.findings:
            self.silent += 1
        else:
            self.good.append(accepted)


def _reading(original: type[BaseModel], responses: list[tuple[Call, Attempt]]) -> str:
    """How the chain has read its outputs. A fix must not be more lenient with a cut-off one."""
    kinds = Counter(call.parser for call, _ in responses)
    usual = max(kinds, key=kinds.__getitem__, default="pydantic")
    if usual in STRICT_PARSERS:
        return usual
    parsing.require_json(usual, "`fix` reads only JSON.")
    lenient, cautious = (
        partial(parsing.read_as_parser, original, parser=each)
        for each in ("pydantic", parsing.CAUTIOUS)
    )
    dubious = [a for _, a in responses if _accepted(lenient, a) and not _accepted(cautious, a)]
    if any(each.ok and not each.findings for each in dubious):
        return "pydantic"
    is_cautious = usual == "custom" or any(not each.ok for each in dubious)
    return parsing.CAUTIOUS if is_cautious else "pydantic"


def _prove(
    outputs: _Outputs,
    fixed: type[BaseModel],
    parse: Parse,
    needs: Sequence[Needs | None],
    patches: Mapping[Patch, int],
) -> Proof:
    def as_class(text: str) -> Any:
        return parsing.read_as_parser(fixed, text, outputs.parser)

    proof = Proof(len(outputs.failed), good=len(outputs.good))
    proof.silent, proof.unchecked = outputs.silent, outputs.unchecked
    proof.patches = [as_python(each) for each in patches]
    proof.changed = sum(_is_changed(text, outputs.read, parse, as_class) for text in outputs.good)
    proof.rejected = sum(not (each.masked or _accepted(parse, each)) for each in outputs.rescued)
    left, lasting = [], 0
    for attempt, need in zip(outputs.failed, needs, strict=True):
        if _accepted(parse, attempt):
            proof.cured += 1
            proof.cured_by_class += bool(_accepted(as_class, attempt))
            # Had this call been new, a patch that only it needs would not have been there.
            lasting += all(patches.get(each, 0) > 1 for each in (need.safe if need else ()))
        else:
            left.append((attempt, need))
    if proof.failures >= FEWEST_FOR_A_FORECAST:
        proof.forecast = lasting / proof.failures
        proof.forecast_interval = share_interval(lasting, proof.failures)
    causes = Counter(_cause(attempt, outputs.learner) for attempt, _ in left)
    proof.left = [Left(*cause, count) for cause, count in causes.most_common()]
    proof.offers = _offers(outputs, patches, [(a, n) for a, n in left if n and n.consent])
    return proof


def _offers(
    outputs: _Outputs, patches: Iterable[Patch], left: list[tuple[Attempt, Needs]]
) -> list[Offer]:
    """Each set of grants that some call needs, with its gain on a class that has them."""
    offers = []
    for grants, _ in Counter(need.consent for _, need in left).most_common(MOST_OFFERS):
        helped = [(attempt, need) for attempt, need in left if need.consent <= grants]
        safe = {patch for _, need in helped for patch in need.safe}
        try:
            trial = patched(*patches, *safe, *grants)(
                stand_in(outputs.original, outputs.original, {})
            )
        except ValueError:  # The field is in a dataclass or a TypedDict.
            continue
        parse = partial(parsing.parse, trial, parser=outputs.parser)
        if gain := sum(bool(_accepted(parse, attempt)) for attempt, _ in helped):
            options = " ".join(sorted(map(option_for, grants)))
            offers.append(Offer(options, gain, sorted(map(as_python, grants))))
    return sorted(offers, key=lambda each: (-each.gain, each.options))


def _cause(attempt: Attempt, learner: Learner) -> tuple[str, str]:
    """What is still wrong once the patches have done what they can."""
    remaining = learner.remaining(attempt.output or "")
    if remaining is None:
        return "The class would guess at a number, or drop a key that matters", "other"
    first = (*remaining, *attempt.findings, Finding("other"))[0]
    return describe(first.category, first.shape, [first.field], first.detail)[0], first.category


def _texts(attempt: Attempt) -> list[str]:
    """A mask is no fault of the model's, so a well-formed value may stand in for it."""
    return with_specimens(attempt.output or "") if attempt.masked else [attempt.output or ""]


def _accepted(parse: Parse, attempt: Attempt) -> str:
    """The output's text if it parses, and else nothing."""
    return next((text for text in _texts(attempt) if passes(text, parse)), "")


def _is_changed(text: str, before: Parse, *after: Parse) -> bool:
    """A field that differs between two runs of the original, such as a new id, is not held to."""
    one, other = (plain(before(text)) for _ in range(2))
    unsteady = {each.field for each in differences(one, other, ANYTHING, is_written=False)}
    try:
        found = [
            d for p in after for d in differences(one, plain(p(text)), ANYTHING, is_written=False)
        ]
    except Exception:
        return True
    return any(each.field not in unsteady for each in found)
