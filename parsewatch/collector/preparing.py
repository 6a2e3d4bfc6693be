"""Turns what was observed into what may be stored: diagnose, hash, sample, mask."""

import hashlib
import random
import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_type_hints

from parsewatch import forks
from parsewatch.collector.observations import ObservedAttempt, ObservedCall
from parsewatch.collector.sampling import Sampler
from parsewatch.diagnosis import Diagnosis, describe_error, examine
from parsewatch.diagnosis.schema.text import schema_name, schema_text
from parsewatch.features import measure_prompt
from parsewatch.privacy.hashing import HashKey
from parsewatch.privacy.masking import Masked, Masker, storable
from parsewatch.records import (
    LARGEST_AMOUNT,
    MOST_TOKENS,
    Amount,
    Attempt,
    AttemptFacts,
    Call,
    Count,
    Finding,
)

OUTPUT_CHARACTERS = 32_000
ERROR_CHARACTERS = 2_000
NAME_CHARACTERS = 200
MOST_FINDINGS = 20

_NUMBERS = (int, float)
# Not the `random` module's, which a host may seed; and not a system call for each id.
_chance = random.Random()
forks.in_child.insert(0, _chance.seed)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


@lru_cache(maxsize=4096)
def clean_name(name: str) -> str:
    """Short enough to list, and free of what Postgres refuses."""
    return storable(name[:NAME_CHARACTERS].replace("\0", "\ufffd"))


def optional_name(name: Any) -> str | None:
    return None if name is None else clean_name(str(name)) or None


def _amount(value: Any) -> float | None:
    return float(value) if isinstance(value, _NUMBERS) and 0 <= value <= LARGEST_AMOUNT else None


def _count(value: Any) -> int | None:
    return int(value) if isinstance(value, _NUMBERS) and 0 <= value <= MOST_TOKENS else None


_CLEANER_OF: dict[Any, Callable[[Any], Any]] = {
    str | None: optional_name,
    Amount | None: _amount,
    Count | None: _count,
    bool: bool,
}
_FACT_CLEANERS = [
    (name, _CLEANER_OF[kind])
    for name, kind in get_type_hints(AttemptFacts, include_extras=True).items()
    if name in AttemptFacts.__struct_fields__
]


def clean_facts(attempt: AttemptFacts) -> dict[str, Any]:
    """Each fact that is given, as its declared type allows it to be stored."""
    return {
        name: clean(value)
        for name, clean in _FACT_CLEANERS
        if (value := getattr(attempt, name)) is not None
    }


def new_id() -> str:
    """Led by the time, so that the warehouse's index grows at one end."""
    return f"{time.time_ns() // 1_000_000:012x}{_chance.getrandbits(80):020x}"


@lru_cache(maxsize=256)
def _prompt_version(template: str, schema: str | None) -> str:
    return hashlib.sha256(f"{template}\0{schema}".encode("utf-8", "replace")).hexdigest()[:8]


class Preparer:
    def __init__(
        self,
        key: HashKey,
        sampler: Sampler,
        *,
        app: str = "default",
        mask: Callable[[str], str] | None = None,
        store_text: bool = True,
        on_mask_error: Callable[[Exception], None] | None = None,
    ) -> None:
        self._key = key
        self._sampler = sampler
        self._app = app
        self._mask = mask
        self._store_text = store_text
        self._on_mask_error = on_mask_error

    def prepare(self, seen: ObservedCall | Call) -> Call:
        if isinstance(seen, Call):  # exported, so it has been prepared before
            return seen if self._store_text else _without_text(seen)
        schema = schema_text(seen.schema)
        attempts = tuple([_judge(attempt, schema) for attempt in seen.attempts])
        judges = [attempt.parser for attempt in seen.attempts if attempt.parser != "provider"]
        parser = clean_name(judges[0]) if judges else "provider"
        version = seen.prompt_version
        if version is None and seen.template is not None:
            version = _prompt_version(seen.template, schema)
        call = Call(
            id=seen.id or new_id(),
            time=seen.time,
            chain=clean_name(seen.chain or (schema and schema_name(schema)) or parser),
            attempts=attempts,
            app=clean_name(seen.app or self._app),
            prompt_version=optional_name(version),
            schema=schema,
            parser=parser,
            input_hash=seen.input_hash,
            prompt_measures=None if seen.prompt is None else measure_prompt(seen.prompt),
        )
        if seen.input is not None:
            call.input_hash, call.hash_key_id = self._key.hash(seen.input), self._key.id
        if len(attempts) == 1 and not (attempts[0].findings or attempts[0].error):
            call.sample_weight = self._sampler.weight(call.id, call.chain, attempts[0].model or "")
        if not (self._store_text and call.sample_weight):
            return _without_text(call)
        self._add_texts(call, seen)
        return call

    def _add_texts(self, call: Call, seen: ObservedCall) -> None:
        masker = Masker([seen.input, seen.prompt], self._mask)
        for attempt, observed in zip(call.attempts, seen.attempts, strict=True):
            try:
                _add_text(attempt, observed, masker, call.schema)
            except Exception as error:
                _remove_text(attempt, call.schema)
                if self._on_mask_error:
                    self._on_mask_error(error)
        if all(attempt.output is None for attempt in call.attempts):
            call.sample_weight = 0


def _add_text(attempt: Attempt, seen: ObservedAttempt, mask: Masker, schema: str | None) -> None:
    output = mask(seen.output, OUTPUT_CHARACTERS)
    attempt.error = attempt.error and mask(attempt.error, ERROR_CHARACTERS).text
    attempt.tool_name = seen.tool_name and clean_name(mask(seen.tool_name, NAME_CHARACTERS).text)
    attempt.findings = tuple([_masked(each, output, mask, schema) for each in attempt.findings])
    attempt.output, attempt.masked, attempt.cut = output.text, output.changed, output.cut


def _without_text(call: Call) -> Call:
    for attempt in call.attempts:
        _remove_text(attempt, call.schema)
    call.sample_weight = 0
    return call


def _remove_text(attempt: Attempt, schema: str | None) -> None:
    attempt.output = attempt.error = attempt.tool_name = None
    attempt.findings = tuple(_wordless(finding, schema) for finding in attempt.findings)


def _judge(seen: ObservedAttempt, schema: str | None) -> Attempt:
    """The attempt without its output. Its error and findings are still raw."""
    if seen.findings is not None and (seen.findings or seen.ok):
        found = Diagnosis(
            bool(seen.ok), seen.findings, error=describe_error(seen.error, seen.output)
        )
    else:
        found = examine(
            seen.output,
            schema,
            seen.error,
            seen.finish_reason,
            seen.parser,
            seen.tool_name,
            seen.ok,
        )
    return Attempt(
        ok=found.ok,
        error=found.error or None,
        findings=found.findings[:MOST_FINDINGS],
        repairable=found.repairable,
        **clean_facts(seen),
    )


def _masked(finding: Finding, output: Masked, mask: Masker, schema: str | None) -> Finding:
    def masked(words: str) -> str:
        whole = mask(words, NAME_CHARACTERS).text
        return clean_name(output.without_pieces(whole, finding.start, finding.end))

    place, field = None, finding.field
    if finding.start is not None and finding.end is not None:
        place = output.place(finding.start, finding.end)
    start, end = place or (None, None)
    return Finding(
        finding.category,
        field=field and (clean_name(field) if _is_in_schema(field, schema) else masked(field)),
        start=start,
        end=end,
        shape=clean_name(finding.shape),
        detail=finding.detail and _NUMBER.sub("#", masked(finding.detail)),
    )


def _wordless(finding: Finding, schema: str | None) -> Finding:
    """The finding without a word of the model's."""
    field = finding.field if finding.field and _is_in_schema(finding.field, schema) else None
    return Finding(finding.category, field=optional_name(field), shape=clean_name(finding.shape))


def _is_in_schema(field: str, schema: str | None) -> bool:
    names = set(re.split(r"\[\]|\.", field)) - {"", "*"}
    return schema is not None and all(f'"{name}"' in schema for name in names)
