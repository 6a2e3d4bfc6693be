"""Failed attempts, and the rule for which of them are worth a retry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.exceptions import OutputParserException

from parsewatch.diagnosis import describe_error
from parsewatch.records import Finding

_INCURABLE = {
    "provider.content_filter",
    "provider.context_length",
    "provider.request_rejected",
    "response.refusal",
}


@dataclass(frozen=True, kw_only=True)
class Failure:
    """One attempt that gave no usable answer."""

    number: int
    """1 for the first attempt."""
    output: str
    error: Exception
    findings: tuple[Finding, ...]
    chain: str
    """The name under which the collector records the call."""
    is_provider_error: bool = False
    """The request itself failed, so there is no output."""
    hit_token_limit: bool = False
    """The output was cut off at a token limit, and the retry's is no higher."""

    @property
    def category(self) -> str:
        return self.findings[0].category if self.findings else "other"

    @property
    def is_servers_fault(self) -> bool:
        """The model has nothing to correct, so a retry is the same request after a pause."""
        was_aborted = any(finding.shape == "aborted" for finding in self.findings)
        return self.is_provider_error or was_aborted or self.category == "provider.unavailable"


def is_curable(failure: Failure) -> bool:
    """The default `should_retry`: all but refusals, rejected requests and the same token limit."""
    is_out_of_credit = failure.is_provider_error and failure.findings[0].shape == "quota"
    return not (failure.category in _INCURABLE or failure.hit_token_limit or is_out_of_credit)


class HealingError(OutputParserException):
    """`heal` gave up. Its cause is what the parser raised on the last output."""

    def __init__(self, attempts: Sequence[Failure]) -> None:
        last = attempts[-1]
        count = "1 attempt" if len(attempts) == 1 else f"{len(attempts)} attempts"
        reason = describe_error(last.error, last.output)
        super().__init__(
            f"No valid answer after {count} ({last.category}). {reason}", llm_output=last.output
        )
        self.attempts = tuple(attempts)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.attempts,)
