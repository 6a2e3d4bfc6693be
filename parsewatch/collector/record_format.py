"""The record format: one call as one JSON object, for `import`, `export` and `record`."""

import json
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from parsewatch.collector.facts import clean_facts, optional_name
from parsewatch.collector.observations import (
    MOST_LABELS,
    ObservedAttempt,
    ObservedCall,
    label_texts,
)
from parsewatch.diagnosis.parser_kinds import PARSERS
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.diagnosis.taxonomy import CATEGORIES
from parsewatch.privacy.cleaning import NAME_CHARACTERS, clean_name, storable
from parsewatch.privacy.hashing import freeze, texts_in
from parsewatch.records import Attempt, Call, Count, Finding, Outcome, PromptMeasures
from parsewatch.settings import ParsewatchError

FORMAT = 2
MOST_ATTEMPTS = 1_000
_READABLE_FORMATS = ("1", "1.0", "2", "2.0")
_LAST_TIME = datetime(2200, 1, 1, tzinfo=UTC).timestamp()
_QUOTED_VALUE = re.compile(r"""(?<=Invalid enum value) ['"].*['"]""")

_Name = Annotated[str, Meta(max_length=NAME_CHARACTERS)]


class RecordError(ParsewatchError):
    """Says what is wrong with a record, without quoting its text."""


class _Attempt(Attempt, kw_only=True):
    """A stored attempt, but that a user may leave its judgement and findings to be worked out."""

    output: str | None
    ok: bool | None = None  # type: ignore[assignment]
    error: Any = None
    findings: tuple[Finding, ...] | None = None  # type: ignore[assignment]


class _Record(Struct):
    chain: Annotated[str, Meta(min_length=1)]
    attempts: Annotated[list[_Attempt], Meta(min_length=1, max_length=MOST_ATTEMPTS)]
    format: int = FORMAT
    id: _Name | int | None = None
    time: Any = None
    app: str | None = None
    prompt_version: str | int | float | None = None
    schema: Any = None
    parser: str | None = None
    input: Any = None
    prompt: str | None = None
    input_hash: _Name | None = None
    hash_key_id: str | None = None
    outcome: Outcome | None = None
    prompt_measures: PromptMeasures | None = None
    sample_weight: Count | None = None
    trace_id: str | int | None = None
    labels: Annotated[dict[str, Any], Meta(max_length=MOST_LABELS)] | None = None


# `export` writes the last two, and only `import` reads `failure_types`.
CALL_KEYS = frozenset({*_Record.__struct_fields__, "recovered_by", "failure_types"})
ATTEMPT_KEYS = frozenset(_Attempt.__struct_fields__)
FINDING_KEYS = frozenset(Finding.__struct_fields__)


def read_record(given: Mapping[str, Any]) -> Call | ObservedCall:
    """An exported call as it was. Any other is an observation, still to be prepared."""
    if isinstance(given, Mapping) and str(given.get("format", FORMAT)) not in _READABLE_FORMATS:
        raise RecordError("its format is not 1 or 2: a newer parsewatch may read it")
    try:
        record = msgspec.convert(given, _Record, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RecordError(_QUOTED_VALUE.sub("", str(error)).replace("`$.", "`")) from None
    if record.parser not in (None, *PARSERS):
        raise RecordError(f"`parser` must be one of {', '.join(PARSERS)}")
    for attempt in record.attempts:
        if not isinstance(attempt.error, str | BaseException | None):
            attempt.error = json.dumps(attempt.error, ensure_ascii=False, default=type)
        for finding in attempt.findings or ():
            if finding.category not in CATEGORIES:
                raise RecordError("a finding's `category` is not a category of the taxonomy")
    return _as_stored(record) if _was_exported(record) else _as_observed(record)


def _was_exported(record: _Record) -> bool:
    return (
        record.sample_weight is not None
        and record.id is not None
        and record.input is None
        and record.prompt is None
        and all(a.ok is not None and a.findings is not None for a in record.attempts)
    )


def _seconds(given: Any) -> float:
    if given is None:
        return time.time()
    if isinstance(given, str):
        try:
            given = datetime.fromisoformat(given.strip())
        except ValueError:
            raise RecordError("`time` must be ISO 8601, such as 2026-12-21T09:30:00Z") from None
    if isinstance(given, datetime):
        given = (given if given.tzinfo else given.replace(tzinfo=UTC)).timestamp()
    if type(given) not in (int, float) or not 0 <= given < _LAST_TIME:
        raise RecordError("`time` must be ISO 8601 or Unix seconds, between 1970 and 2200")
    return float(given)


def _schema(given: Any) -> str | None:
    if given is None:
        return None
    text = schema_text(given) if isinstance(given, Mapping | type) else None
    if text is None:
        raise RecordError("`schema` must be a JSON Schema object or a pydantic class")
    return text


def _id(record: _Record) -> str | None:
    if record.id is None or record.id == "":
        return None
    return clean_name(str(record.id))


def _as_observed(record: _Record) -> ObservedCall:
    last = record.attempts[-1]
    if last.ok is None and record.outcome is not None and not last.repaired:
        last.ok = record.outcome != "failed"
    elif last.ok is False and record.outcome == "recovered":
        last.repaired = True
    frozen = freeze(record.input)
    prompt = record.prompt
    if prompt is None and frozen is not None:
        prompt = "\n".join(texts_in(frozen))
    return ObservedCall(
        time=_seconds(record.time),
        chain=record.chain,
        attempts=[_observed_attempt(attempt, record.parser) for attempt in record.attempts],
        schema=_schema(record.schema),
        input=frozen,
        prompt=prompt,
        prompt_version=optional_name(record.prompt_version),
        id=_id(record),
        app=record.app,
        input_hash=optional_name(record.input_hash),
        trace_id=str(record.trace_id) if record.trace_id else None,
        labels=label_texts(record.labels or {}),
    )


def _observed_attempt(attempt: _Attempt, parser: str | None) -> ObservedAttempt:
    # A text that was not kept is no empty response.
    is_clean = attempt.output is None and attempt.ok and attempt.findings is None
    return ObservedAttempt(
        output=attempt.output or "",
        ok=attempt.ok,
        error=attempt.error or None,
        parser=parser or ("tools" if attempt.tool_name else "pydantic"),
        findings=() if is_clean else attempt.findings,
        is_output_lost=attempt.output is None and bool(attempt.ok or attempt.findings),
        **attempt.facts(),
    )


def _as_stored(record: _Record) -> Call:
    return Call(
        id=_id(record) or "",
        time=_seconds(record.time),
        chain=clean_name(record.chain),
        attempts=tuple(map(_stored_attempt, record.attempts)),
        app=clean_name(record.app or "default"),
        prompt_version=optional_name(record.prompt_version),
        schema=_schema(record.schema),
        parser=record.parser or "pydantic",
        input_hash=optional_name(record.input_hash),
        trace_id=str(record.trace_id) if record.trace_id else None,
        labels=label_texts(record.labels or {}),
        hash_key_id=optional_name(record.hash_key_id),
        prompt_measures=record.prompt_measures,
        sample_weight=record.sample_weight or 0,
    )


def _stored_attempt(attempt: _Attempt) -> Attempt:
    fields = msgspec.structs.asdict(attempt) | clean_facts(attempt)
    for name in ("output", "error"):
        fields[name] = fields[name] and storable(str(fields[name]))
    fields["findings"] = tuple(map(_stored_finding, attempt.findings or ()))
    return Attempt(**fields)


def _stored_finding(given: Finding) -> Finding:
    return msgspec.structs.replace(
        given,
        field=optional_name(given.field),
        shape=clean_name(given.shape),
        detail=clean_name(given.detail),
        type=None,
    )


def as_record(call: Call) -> dict[str, Any]:
    """The call for `msgspec.json.encode`. Keys without a value are left out, but for the core."""
    moment = datetime.fromtimestamp(call.time, UTC).isoformat().replace("+00:00", "Z")
    record: dict[str, Any] = {
        "format": FORMAT,
        "id": call.id,
        "time": moment,
        "app": call.app,
        "chain": call.chain,
        "prompt_version": call.prompt_version,
        "schema": call.schema and msgspec.Raw(call.schema),
        "parser": call.parser,
        "input_hash": call.input_hash,
        "hash_key_id": call.hash_key_id,
        "outcome": call.outcome,
        "recovered_by": call.recovered_by,
        "prompt_measures": call.prompt_measures,
        "sample_weight": call.sample_weight,
        "trace_id": call.trace_id,
        "labels": call.labels or {},
    }
    record["attempts"] = [
        {"ok": attempt.ok, "model": attempt.model, "output": attempt.output}
        | msgspec.to_builtins(attempt)
        | {"findings": [_finding_record(finding) for finding in attempt.findings]}
        for attempt in call.attempts
    ]
    return record


def _finding_record(finding: Finding) -> dict[str, Any]:
    always = {"category": finding.category, "field": finding.field, "type": finding.type}
    return {**always, **msgspec.to_builtins(finding)}
