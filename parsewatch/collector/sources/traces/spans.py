"""A span, whichever protocol or file brought it."""

from typing import Any

from msgspec import Struct


class Span(Struct, kw_only=True):
    trace_id: str
    id: str
    parent_id: str | None
    """None also where the parent is known to be in another process."""
    name: str
    start: float
    end: float
    attributes: dict[str, Any]
    error: str | None = None
    """Empty where the span failed and does not say why."""
    service: str | None = None
    is_partial: bool = False
    """The tracer dropped some of its attributes."""
    size: int = 0
    """The bytes that it came in, by which memory is limited."""


def error_text(exception: dict[str, Any], status_message: str | None) -> str:
    """A failed span's error, from the attributes of its `exception` event or from its status."""
    message = str(exception.get("exception.message") or status_message or "")
    name = str(exception.get("exception.type") or "").rpartition(".")[2]
    return (
        message if name in ("", "Exception") or message.startswith(name) else f"{name}: {message}"
    )
