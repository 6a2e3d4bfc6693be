"""Calls, attempts and findings, in the form that is stored: hashed, masked and cut."""

import hashlib
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Outcome = Literal["first_try", "recovered", "failed"]
RecoveredBy = Literal["retry", "repair", "provider_retry"]
TallyKind = Literal["chat", "unjudged", "frame", "off"]
"""A response that is plain chat, or looks structured and had no judge; a frame not read; or a
source that is off, whose place says why."""

MOST_TOKENS = 2**31 - 1
LARGEST_AMOUNT = 1e12
Count = Annotated[int, Meta(ge=0, le=MOST_TOKENS)]
Amount = Annotated[float, Meta(ge=0, le=LARGEST_AMOUNT)]


def digest_of(schema: str) -> str:
    return hashlib.blake2b(schema.encode(), digest_size=8).hexdigest()


class Finding(Struct, omit_defaults=True, gc=False):
    """One root cause in an attempt."""

    category: str
    field: str | None = None
    start: int | None = None
    """The finding's place: `output[start:end]` is its evidence."""
    end: int | None = None
    shape: str = ""
    """The kind of evidence within the category, such as `latex`. Never the model's own text."""
    detail: str = ""
    """The words that tell this cause from its neighbours: a unit, a key, a validator's message."""
    type: int | None = None
    """The failure type, on findings read from a warehouse that has been analysed."""

    @property
    def from_provider(self) -> bool:
        return self.category.startswith("provider.")


class AttemptFacts(Struct, kw_only=True, omit_defaults=True):
    """What a source reports of an attempt, and is stored under the same names."""

    model: str | None = None
    provider: str | None = None
    """Who served it: a name such as `azure`, a public server's host, or `local`."""
    served_model: str | None = None
    """The model that answered, where `model` is only an alias, such as a deployment's name."""
    temperature: Amount | None = None
    finish_reason: str | None = None
    latency_ms: Amount | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    """The input tokens that were read from the provider's prompt cache."""
    cache_write_tokens: Count | None = None
    """The input tokens that were written to it."""
    tool_name: str | None = None
    """The tool's name, where the output is the arguments of a native tool call."""
    mechanism: str | None = None
    """What asked for this attempt, such as `with_retry`. None on a call's first attempt."""
    cached: bool = False
    repaired: bool = False
    """The output was rejected, then mended locally and used."""

    def facts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in AttemptFacts.__struct_fields__}


class Attempt(AttemptFacts, gc=False):
    """One model response, or model error, within a call."""

    ok: bool
    """The judgement of the user's own parser or validator."""
    output: str | None = None
    """The model's text, or None where it was not kept."""
    error: str | None = None
    findings: tuple[Finding, ...] = ()
    repairable: bool = False
    """The output was rejected, and `repair` would mend it."""
    masked: bool = False
    cut: bool = False

    @property
    def is_provider_error(self) -> bool:
        return bool(self.findings) and self.findings[0].from_provider

    @property
    def is_silent(self) -> bool:
        return self.ok and bool(self.findings)

    def evidence(self, finding: Finding) -> str:
        """The offending text, where it is known and was kept."""
        if self.output is None or finding.start is None:
            return ""
        return self.output[finding.start : finding.end]


class PromptMeasures(Struct, frozen=True, gc=False):
    """Counts that describe a prompt without any of its words."""

    characters: int
    lines: int
    non_ascii: int
    backslashes: int
    braces: int
    quotes: int
    backticks: int
    dollars: int


class Origin(Struct, omit_defaults=True, gc=False):
    """What tells a record that comes again from a different one with its id."""

    dated: bool = False
    """It gave its `time`."""
    misnamed: tuple[str, ...] = ()
    """The keys that it gave under another name."""
    fingerprint: bytes | None = None
    """Four bytes of the hash key's id, and four of a keyed hash of what it gave."""


class Call(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One logical request for a structured answer."""

    id: str
    time: float
    """When the first attempt began, in seconds since the epoch."""
    chain: str
    attempts: tuple[Attempt, ...]
    app: str = "default"
    prompt_version: str | None = None
    schema: str | None = None
    """The JSON Schema as text, which is cheap to share between calls and to compare."""
    schema_digest: str | None = None
    """Where `schema` is only a part: the digest of the whole, which names its slice."""
    parser: str = "pydantic"
    input_hash: str | None = None
    hash_key_id: str | None = None
    prompt_measures: PromptMeasures | None = None
    sample_weight: int = 1
    """How many calls this one's text stands for. 0 where the text was not kept."""
    trace_id: str | None = None
    labels: dict[str, str] | None = None
    """A value that masking has changed ends in a keyed hash of what it was."""
    origin: Origin | None = None
    """Set on a record that brought its own id, until it is stored."""
    key: bytes | None = None
    """Its key in the warehouse, where another app had its id first."""

    @property
    def outcome(self) -> Outcome:
        last = self.attempts[-1]
        if last.ok and len(self.attempts) == 1:
            return "first_try"
        return "recovered" if last.ok or last.repaired else "failed"

    @property
    def recovered_by(self) -> RecoveredBy | None:
        if self.outcome != "recovered":
            return None
        if self.attempts[-1].repaired:
            return "repair"
        only_outages = all(attempt.is_provider_error for attempt in self.attempts[:-1])
        return "provider_retry" if only_outages else "retry"

    @property
    def first_response(self) -> Attempt | None:
        """The attempt by which rates and shares count this call."""
        for attempt in self.attempts:
            if not attempt.is_provider_error:
                return attempt
        return None


class Drop(Struct, gc=False):
    """Calls that were lost for one reason. Its id lets a replay count it once."""

    id: str
    time: float
    reason: str
    count: int


class Tally(Struct, gc=False):
    """One process's running count, for one day. Of those with one id, the highest holds."""

    id: str
    time: float
    """When the count last rose."""
    app: str
    kind: TallyKind
    place: str
    count: int
