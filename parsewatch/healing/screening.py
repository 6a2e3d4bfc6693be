"""Looks at an output before the parser does, for what that parser would let through."""

from dataclasses import dataclass
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue

from parsewatch.diagnosis.reading.envelope import MAX_CHARACTERS, open_envelope
from parsewatch.diagnosis.reading.reader import TooDeepError
from parsewatch.diagnosis.repairing.doubt import Doubt
from parsewatch.diagnosis.repairing.doubting import doubt_in_text, doubt_in_value
from parsewatch.diagnosis.repairing.echoes import is_echo
from parsewatch.diagnosis.repairing.numbers import may_be_rounded
from parsewatch.diagnosis.repairing.vouching import is_accounted_for
from parsewatch.diagnosis.schema.contract import Contract
from parsewatch.libraries.finish_reasons import finish_of
from parsewatch.libraries.provider_bodies import content_text
from parsewatch.libraries.responses import Response


class WithheldError(OutputParserException):
    """`heal` rejected an output that the user's parser has not seen."""


@dataclass(frozen=True)
class Question:
    """What an output answers."""

    input: Any = ()
    """The model's input in the first request."""
    was_echoed: bool = False
    """An earlier output was rejected as the prompt's example."""

    @property
    def messages(self) -> list[BaseMessage]:
        if isinstance(self.input, PromptValue):
            return self.input.to_messages()
        return convert_to_messages([self.input] if isinstance(self.input, str) else self.input)

    @property
    def text(self) -> str:
        try:
            return "\n".join(content_text(message.content) for message in self.messages)
        except (TypeError, ValueError, NotImplementedError):
            return ""  # A Runnable that stands for a model may take any input.


def find_doubt(
    response: Response, contract: Contract, question: Question, *, reads_as_json: bool
) -> Doubt | None:
    """`reads_as_json` says that the parser drops the prose and makes floats, as LangChain's do."""
    text, node = response.output, contract.node
    if len(text) > MAX_CHARACTERS:
        return None
    try:
        envelope = open_envelope(text, node)
        if not envelope.payloads:
            return None
        payload = envelope.payloads[0]
        if not payload.closed and finish_of(response.finish_reason) != "stop":
            return Doubt.UNFINISHED
        if doubt := doubt_in_text(text, envelope, node):
            return doubt
        if is_echo(text, envelope, node, question.text, is_repeated=question.was_echoed):
            return Doubt.ECHO
        if _was_read_by_client(response) and may_be_rounded(payload.value, node):
            return Doubt.DIGITS
        if not reads_as_json:
            return None
        if not is_accounted_for(text, envelope, node):
            return Doubt.UNRELATED
        return doubt_in_value(payload.value, contract)
    except (TooDeepError, RecursionError):
        return None


def _was_read_by_client(response: Response) -> bool:
    """A client parses a tool call's arguments, and keeps only the floats that it made."""
    return any(call.is_json for call in response.tool_calls)
