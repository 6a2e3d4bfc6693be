"""What a request, or a client's settings, demand of the response's form, for any provider."""

from collections.abc import Mapping
from typing import Any

_FORMAT_KEYS = (
    *("response_format", "output_format", "format", "response_json_schema", "response_schema"),
    *("guided_json", "json"),
)
_SECTIONS = (
    *("text", "output_config", "generation_config", "model_kwargs", "extra_body"),
    "structured_outputs",
)
_ALL_KEYS = frozenset([*_FORMAT_KEYS, *_SECTIONS, "response_mime_type"])
_ANY_JSON = {"type": "json_object"}


def requested_format(settings: Mapping[str, Any]) -> Any:
    """The class, schema or response format that asks for JSON. None where text is asked for."""
    if _ALL_KEYS.isdisjoint(settings):
        return None
    for key in _FORMAT_KEYS:
        stated = settings.get(key)
        if isinstance(stated, dict) and stated and stated.get("type") != "text":
            return stated
        if isinstance(stated, type):
            return stated
        if isinstance(stated, str) and stated.startswith("json"):
            return _ANY_JSON
    for key in _SECTIONS:
        if isinstance(section := settings.get(key), dict) and (stated := requested_format(section)):
            return stated
    return _ANY_JSON if settings.get("response_mime_type") == "application/json" else None
