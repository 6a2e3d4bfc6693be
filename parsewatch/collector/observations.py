"""Calls as they were seen, with raw text. They live in memory alone, until they are prepared."""

from typing import Any

from msgspec import Struct

from parsewatch.records import Finding


class ObservedAttempt(Struct):
    output: str
    """The model's raw text, or the arguments of its tool call. Empty for a provider's error."""
    ok: bool | None = None
    """None where no parser judged it: then it is what `PydanticOutputParser` would say."""
    error: BaseException | str | None = None
    parser: str = "pydantic"
    """What judged it, as `diagnose` names parsers; `provider` where the request itself failed."""
    findings: tuple[Finding, ...] | None = None
    """Where they are known already. None has them diagnosed."""
    model: str | None = None
    temperature: float | None = None
    finish_reason: str | None = None
    latency_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    tool_name: str | None = None
    mechanism: str | None = None
    cached: bool = False
    repaired: bool = False


class ObservedCall(Struct):
    time: float
    chain: str | None
    """None takes the schema's name, else the parser's."""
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
