"""The kinds of parser that diagnosis tells apart."""

STRICT_PARSERS = ("json_schema", "tools")
"""The JSON parsers that allow nothing around the payload."""
JSON_PARSERS = ("pydantic", "json", *STRICT_PARSERS, "custom")
MARKUP_PARSERS = ("xml", "yaml")
TEXT_PARSERS = ("react", "boolean", "enum", "datetime", "list")
PARSERS = (*JSON_PARSERS, *MARKUP_PARSERS, *TEXT_PARSERS, "provider")
