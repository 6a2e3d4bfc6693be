"""Draws the examples to learn from: a bounded sample of each chain and model's recent calls."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from parsewatch.analysis.predictor import rates
from parsewatch.analysis.predictor.cases import STAGES, Case, StageName, before_call, with_text
from parsewatch.analysis.predictor.reading import Contract, Reading, fails, read_start, read_whole
from parsewatch.records import Attempt, Call
from parsewatch.warehouse import Warehouse, predictors
from parsewatch.warehouse.predictors import Traffic

MOST_CALLS = 60_000
MOST_TEXTS = 20_000
MOST_CHARACTERS = 60_000_000
MOST_PAIRS = 1_000
WINDOW_DAYS = 90
HALF_LIFE_SECONDS = 14 * 86_400
JUDGED_PREFIX = 200
_LONGEST_PREFIX = 4_000
_HELD_OUT = 0.2
_CALLS_THAT_NAME_SCHEMAS = 100
_SCHEMAS_A_CHAIN = 16
_SCHEMA_BYTES = 1_000_000


class TrainingCase(NamedTuple):
    case: Case
    failed: bool
    weight: float
    """How many calls it stands for."""
    recency: float
    call: int
    """The same number for the examples that one call gives."""
    latest: bool
    """Among the last calls of its chain and model, on which training is judged."""
    extra: bool = False
    """A further prefix of the same output: learned from, never judged on."""


@dataclass
class Sample:
    examples: dict[StageName, list[TrainingCase]] = field(
        default_factory=lambda: {stage: [] for stage in STAGES}
    )
    contracts: dict[str, list[Contract]] = field(default_factory=dict)


def draw(warehouse: Warehouse, traffic: list[Traffic]) -> Sample:
    """Each pair gives its own latest calls to the judging, so a sorted backfill does no harm."""
    pairs = sorted(traffic, key=lambda pair: -pair.responses)[:MOST_PAIRS]
    calls_each = _fair_share([pair.responses for pair in pairs], MOST_CALLS)
    kinds = [count for p in pairs for count in (p.with_finding, p.responses - p.with_finding)]
    texts_each = _fair_share(kinds, MOST_TEXTS)
    characters_each = MOST_CHARACTERS / sum(min(count, texts_each) for count in kinds)
    sample, chance = Sample(), random.Random(0)
    used: dict[str, list[tuple[float, Contract]]] = defaultdict(list)
    reader = predictors.SampleReader(warehouse)
    for pair in pairs:
        calls = reader.latest_calls(pair, calls_each)
        for call, _, example in _examples(calls, chance):
            sample.examples["prompt"].append(example)
            used[pair.chain].append((call.time, Contract(call.parser, call.schema)))
        texts = reader.calls_with_text(pair, texts_each, WINDOW_DAYS)
        for call, response, example in _examples(texts, chance):
            # Long texts are slow to read, so one of them may stand for several.
            stands_for = max(len(response.output or "") / characters_each, 1)
            if chance.random() * stands_for < 1:
                example = example._replace(weight=example.weight * stands_for)
                _add_texts(sample, Contract(call.parser, call.schema), response, example, chance)
    sample.contracts = _latest_contracts(used)
    return sample


def _fair_share(counts: list[int], budget: int) -> int:
    """The most that one may give, if the small ones give all and the sum stays in the budget."""
    for place, count in enumerate(sorted(counts)):
        if count * (len(counts) - place) > budget:
            return budget // (len(counts) - place)
        budget -= count
    return max(counts)


def _examples(
    drawn: predictors.Drawn, chance: random.Random
) -> Iterator[tuple[Call, Attempt, TrainingCase]]:
    later = now = 0.0
    for place, (call, weight) in enumerate(drawn.newest_first):
        if place < rates.ENOUGH_RESPONSES:  # so that one stray date cannot age all the others
            now = call.time
        later += weight
        if response := call.first_response:
            case = before_call(call.chain, response.model or "", call.prompt_measures)
            failed = fails(response.ok, response.findings, Contract(call.parser, call.schema))
            recency = 0.5 ** min((now - call.time) / HALF_LIFE_SECONDS, 10)
            latest = later <= _HELD_OUT * drawn.weight
            number = chance.getrandbits(30)
            yield call, response, TrainingCase(case, failed, weight, recency, number, latest)


def _add_texts(
    sample: Sample,
    contract: Contract,
    response: Attempt,
    example: TrainingCase,
    chance: random.Random,
) -> None:
    text = response.output
    if text is None:
        return
    masked = response.findings if response.masked else None
    if not response.cut:
        reading = _as_if_unmasked(read_whole(text, contract, masked), response, text)
        case = with_text(example.case, text, reading)
        sample.examples["output"].append(example._replace(case=case))
    # The lengths do not depend on the output's own, which a stream does not tell.
    other = round(JUDGED_PREFIX * (_LONGEST_PREFIX / JUDGED_PREFIX) ** chance.uniform(-1.2, 1))
    for extra, prefix in enumerate(dict.fromkeys([text[:JUDGED_PREFIX], text[:other]])):
        if prefix.strip():
            reading = _as_if_unmasked(read_start(prefix, contract, masked), response, prefix)
            case = with_text(example.case, prefix, reading)
            sample.examples["stream"].append(example._replace(case=case, extra=bool(extra)))


def _as_if_unmasked(reading: Reading, response: Attempt, text: str) -> Reading:
    """A mask may have replaced the very characters that broke the syntax."""
    if response.masked and not response.ok and reading.outlook in ("sound", "open"):
        for finding in response.findings:
            if finding.category.startswith("syntax.") and (finding.start or 0) < len(text):
                state = reading.state and "broken"
                return reading._replace(outlook="doomed", state=state, finding=finding)
    return reading


def _latest_contracts(used: dict[str, list[tuple[float, Contract]]]) -> dict[str, list[Contract]]:
    """The busiest chains come first, and past the budget a chain keeps only its parser."""
    contracts, budget = {}, _SCHEMA_BYTES
    for chain, timed in used.items():
        latest = sorted(timed, key=lambda each: -each[0])[:_CALLS_THAT_NAME_SCHEMAS]
        distinct = list(dict.fromkeys(contract for _, contract in latest))[:_SCHEMAS_A_CHAIN]
        size = sum(len((contract.schema or "").encode()) for contract in distinct)
        if size <= budget:
            budget -= size
        else:
            distinct = [Contract(distinct[0].parser)]
        contracts[rates.key(chain)] = distinct
    return contracts
