"""Calls as they were seen, with raw text. They live in memory alone, until they are prepared."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from parsewatch.records import AttemptFacts, Finding, Origin

MOST_LABELS = 32


class ObservedAttempt(AttemptFacts):
    output: str
    """The model's raw text, or the arguments of its tool call. Empty for a provider's error."""
    ok: bool | None = None
    """The parser's judgement. None takes what a parser of that kind would say."""
    error: BaseException | str | None = None
    parser: str = "pydantic"
    """The output's judge, as `diagnose` names parsers; `provider` where the request failed."""
    findings: tuple[Finding, ...] | None = None
    """The findings, where they are known already. None has them diagnosed."""
    input: Any = None
    """Its own frozen input and prompt, where they may hold more than the call's. Never stored."""
    was_enforced: bool | None = None
    """Whether the request asked the provider for JSON or for a tool call, if that was seen."""
    has_reasoning: bool = False
    """The model reasoned apart from its output."""
    is_output_lost: bool = False
    """The source saw the judgement and not the text, so the empty `output` says nothing."""
    unedited: str | None = None
    """The model's text, where a step changed it on its way to the parser. Never stored."""
    edited: str = ""
    """What that step passed on. Where that was nothing, `output` has the model's text."""


class ObservedCall(Struct, kw_only=True):
    time: float
    chain: str | None
    """The chain's name. None takes the schema's name, else the parser's."""
    attempts: list[ObservedAttempt]
    schema: Any = None
    """A pydantic class, a JSON Schema dict or None."""
    input: Any = None
    """What `privacy.freeze` made of the template's variables, else of the messages."""
    prompt: str | None = None
    """The rendered text of the first attempt's prompt. It is measured, then dropped."""
    prompt_version: str | None = None
    template: str | None = None
    """Any text that changes just when the template does. With the schema, it makes the version."""
    id: str | None = None
    app: str | None = None
    input_hash: str | None = None
    trace_id: str | None = None
    labels: dict[str, str] | None = None
    origin: Origin | None = None


def label_texts(given: Mapping[str, Any]) -> dict[str, str] | None:
    """Labels as they are typed in a search. One without a value is left out."""
    texts = {
        str(key): str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in given.items()
        if value is not None
    }
    return texts or None
