"""A model's message, in one form for every library and provider."""

from typing import Any

from msgspec import Struct


class ToolCall(Struct, gc=False):
    id: str | None
    name: str
    arguments: str
    is_json: bool = True
    has_run: bool = False


class Response(Struct, gc=False):
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cached: bool = False
    message_id: str | None = None
    has_reasoning: bool = False
    """The message has no text, and the model did reason."""
    reasoning: str = ""
    """Kept only where the message has no text, as its answer may have been left in there."""

    @property
    def output(self) -> str:
        """The text that was meant as the answer: its tool calls' arguments, else its own text."""
        return "\n".join([call.arguments for call in self.tool_calls]) or self.text

    def facts(self, asked_model: str | None) -> dict[str, Any]:
        """What every source reports of a response, by the names of an attempt's fields."""
        is_alias = asked_model and asked_model not in (self.model or "")
        return {
            "served_model": self.model if is_alias else None,
            "finish_reason": self.finish_reason,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cache_read_tokens": self.cache_read_tokens,
            "cache_write_tokens": self.cache_write_tokens,
            "cached": self.cached,
            "has_reasoning": self.has_reasoning,
        }
