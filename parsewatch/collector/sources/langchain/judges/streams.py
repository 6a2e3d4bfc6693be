"""Parsers that never raise on a stream: they end on nothing, or on an earlier partial value."""

import json
from typing import Any

from langchain_core.outputs import ChatGeneration, Generation

from parsewatch.collector.sources.langchain.call_stack import bare_parse_id
from parsewatch.libraries.introspection import field, lineage
from parsewatch.libraries.langchain_messages import read_message
from parsewatch.libraries.langchain_parsers import kind_of
from parsewatch.privacy.hashing import plain_copy

_read_as_pairs = json.JSONDecoder(object_pairs_hook=tuple).decode


def final_parse(parser: Any, whole: Any, output: Any) -> tuple[Any, Exception | None]:
    """What the parser makes of the whole answer. It is asked again only where that is in doubt."""
    if "BaseCumulativeTransformOutputParser" not in lineage(parser):
        return output, None
    if output is not None and (kind_of(parser) == "json" or _reaches_the_end(output, whole)):
        return output, None
    token = bare_parse_id.set(True)  # or `watch` would take this for a parse of the user's
    try:
        if isinstance(whole, str):
            return parser.parse_result([Generation(text=whole)]), None
        return parser.parse_result([ChatGeneration(message=whole)]), None
    except Exception as error:
        return None, error
    finally:
        bare_parse_id.reset(token)


def _reaches_the_end(output: Any, whole: Any) -> bool:
    """Whether the output holds the answer's very last value, and so was made of all of it."""
    text = whole if isinstance(whole, str) else read_message(whole).output
    try:
        data = _read_as_pairs(text.strip().removeprefix("```json").strip("`"))
        if type(data) is tuple and isinstance(output, list):  # of tool calls
            (output,) = output
        while data and isinstance(data, tuple | list):
            if type(data) is tuple and len(dict(data)) < len(data):
                return False  # a repeated key overrules a value that the output may still hold
            key, data = data[-1] if type(data) is tuple else (len(data) - 1, data[-1])
            output = _given(output, key)
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
    if type(data) is float and type(output) is int:
        return False  # made of the digits before the point
    return bool(plain_copy(output) == ({} if data == () else data))


def _given(value: Any, key: Any) -> Any:
    """What a value was given under a key. A pydantic model's default does not count."""
    if isinstance(value, dict | list):
        return value[key]
    if key not in getattr(value, "__pydantic_fields_set__", ()):
        raise KeyError(key)
    return field(value, key)
