"""Turns what was observed into what may be stored: diagnose, hash, sample, mask."""

import hashlib
import random
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from parsewatch import forks
from parsewatch.collector.facts import clean_facts
from parsewatch.collector.gate.labels import Labels
from parsewatch.collector.gate.passing import Gate, remove_texts
from parsewatch.collector.gate.schemas import Schemas
from parsewatch.collector.gate.stored_schema import exported_schema
from parsewatch.collector.observations import ObservedAttempt, ObservedCall
from parsewatch.collector.sampling import Sampler
from parsewatch.diagnosis import (
    Circumstances,
    Diagnosis,
    describe_error,
    examine,
    examine_rejection,
)
from parsewatch.diagnosis.schema.text import schema_name, schema_text
from parsewatch.features import measure_prompt
from parsewatch.privacy.hashing import HashKey
from parsewatch.records import (
    Attempt,
    Call,
)

MOST_FINDINGS = 20

# Not the `random` module's, which a host may seed; and not a system call for each id.
_chance = random.Random()
forks.in_child.insert(0, _chance.seed)


def new_id() -> str:
    """Led by the time, so that the warehouse's index grows at one end."""
    return f"{time.time_ns() // 1_000_000:012x}{_chance.getrandbits(80):020x}"


@lru_cache(maxsize=16)  # few, as a template that is made for one request may hold its images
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
        self._store_text = store_text
        self._labels = Labels(key, mask)
        self._schemas = Schemas(mask)
        self._gate = Gate(key, mask, on_mask_error)

    def prepare(self, seen: ObservedCall | Call) -> Call:
        if isinstance(seen, Call):
            return self._prepare_again(seen)
        whole_schema = schema_text(seen.schema)
        # A class also tells of its aliases and validators.
        judged_by = seen.schema if hasattr(seen.schema, "parse_obj") else whole_schema
        attempts = tuple([_judge(attempt, judged_by) for attempt in seen.attempts])
        judges = [attempt.parser for attempt in seen.attempts if attempt.parser != "provider"]
        parser = judges[0] if judges else "provider"
        input_hash = seen.input_hash if seen.input is None else self._key.hash(seen.input)
        schema = self._schemas.stored(whole_schema, seen, input_hash)
        version = seen.prompt_version
        if version is None and seen.template is not None:
            version = _prompt_version(seen.template, schema.identity)
        call = Call(
            id=seen.id or new_id(),
            time=seen.time,
            chain=seen.chain or (schema.text and schema_name(schema.text)) or parser,
            attempts=attempts,
            app=seen.app or self._app,
            prompt_version=version or None,
            schema=schema.text,
            schema_digest=schema.digest,
            parser=parser,
            input_hash=input_hash,
            hash_key_id=None if seen.input is None else self._key.id,
            trace_id=seen.trace_id or None,
            labels=seen.labels or None,
            origin=seen.origin,
            prompt_measures=None if seen.prompt is None else measure_prompt(seen.prompt),
        )
        self._gate.mask_names(call, seen, schema)  # first, since the sample goes by names
        self._labels.mask(call, seen, schema)
        if len(attempts) == 1 and not (attempts[0].findings or attempts[0].error):
            call.sample_weight = self._sampler.weight(call.id, call.chain, attempts[0].model or "")
        if self._store_text and call.sample_weight:
            self._gate.mask_texts(call, seen, schema)
        else:
            remove_texts(call, schema)
        return call

    def _prepare_again(self, exported: Call) -> Call:
        """Its texts have been masked, and the input that they were masked by is gone."""
        schema = exported_schema(exported.schema)
        seen = ObservedCall(time=exported.time, chain=None, attempts=[], id=exported.id)
        self._gate.mask_names(exported, seen, schema)
        self._labels.mask(exported, seen, schema)
        if not self._store_text:
            remove_texts(exported, schema)
        return exported


def _judge(seen: ObservedAttempt, schema: Any) -> Attempt:
    """The attempt, with its texts still raw."""
    if seen.findings is not None and (seen.findings or seen.ok):
        found = Diagnosis(
            bool(seen.ok), seen.findings, error=describe_error(seen.error, seen.output)
        )
    elif seen.is_output_lost:
        found = examine_rejection(seen.error, schema, seen.finish_reason)
    else:
        found = examine(
            seen.output,
            schema,
            seen.error,
            seen.finish_reason,
            seen.parser,
            seen.tool_name,
            seen.ok,
            Circumstances(seen.was_enforced, seen.has_reasoning, seen.unedited, seen.edited),
        )
    return Attempt(
        ok=found.ok,
        output=None if seen.is_output_lost else seen.output,
        error=found.error or None,
        findings=found.findings[:MOST_FINDINGS],
        repairable=found.repairable,
        **clean_facts(seen),
    )
