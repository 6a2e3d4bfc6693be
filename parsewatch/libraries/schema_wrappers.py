"""The JSON Schema inside any provider's tool or response format."""

from typing import Any

_WRAPPER_KEYS = ("function", "json_schema")
_BODY_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "schema")


def schema_within(definition: Any) -> dict[str, Any] | None:
    """The schema, titled with the definition's name. An object's or a list's schema is its own."""
    if not isinstance(definition, dict):
        return None
    if "properties" in definition or definition.get("type") in ("object", "array"):
        return definition
    for key in _WRAPPER_KEYS:
        if isinstance(definition.get(key), dict):
            return schema_within(definition[key])
    for key in _BODY_KEYS:
        if isinstance(body := definition.get(key), dict):
            return {**body, "title": definition["name"]} if "name" in definition else body
    return None
