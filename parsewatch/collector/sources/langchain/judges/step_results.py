"""Whether what a step returned was made from a model's output."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from parsewatch.libraries.introspection import class_names
from parsewatch.libraries.langchain_messages import text_of
from parsewatch.libraries.output_forms import has_key, looks_structured, payload_in

_KEYS_COMPARED = 8
_COMPARED_LENGTH = 20
_SEARCHED = 32
_LONGEST_LITERAL = 10_000


def is_users_model(cls: type) -> bool:
    names = class_names(cls)
    is_own = not cls.__module__.startswith(("langchain", "langgraph"))
    return "BaseModel" in names and "Serializable" not in names and is_own


def model_class_of(value: Any) -> type | None:
    """The value's class, if it is an instance of one of the user's pydantic models."""
    return type(value) if is_users_model(type(value)) else None


def held_by(result: Any) -> Iterator[Any]:
    """The result, then what it holds, as a graph's update holds its values."""
    yield result
    if isinstance(result, dict | list | tuple):
        yield from islice(result.values() if isinstance(result, dict) else result, _SEARCHED)


def error_in(result: Any) -> Exception | None:
    """An exception that was returned in place of being raised, alone or among other values."""
    if model_class_of(result) or hasattr(type(result), "__dataclass_fields__"):
        result = getattr(result, "__dict__", None)
    held = (inner for value in held_by(result) for inner in held_by(value))
    return next((value for value in held if isinstance(value, Exception)), None)


def is_made_of(value: Any, output: str) -> bool:
    """Whether the value is a record, or a list of them, whose keys are the output's."""
    if isinstance(value, list) and value:
        value = value[0]
    if type(value).__name__ in ("Element", "_Element"):
        return has_key(output, str(value.tag))
    if not isinstance(value, dict):
        if not model_class_of(value) and not hasattr(type(value), "__dataclass_fields__"):
            return False
        value = getattr(value, "__dict__", {})
    keys = [key for key in islice(value, _KEYS_COMPARED) if isinstance(key, str)]
    found = [value[key] for key in keys if has_key(output, key)]
    if not found or 2 * len(found) < len(keys) or passes_on(value, output):
        return False
    # Prose has such keys by chance, so there a value must be the output's too.
    return looks_structured(output) or any(
        not isinstance(each, str) or each[:_COMPARED_LENGTH].partition("\n")[0] in output
        for each in found
    )


def is_drawn_from(value: Any, output: str) -> bool:
    """Whether the value is the output read as data, or one of that data's own values."""
    if value is None or isinstance(value, bool) or passes_on(value, output):
        return False
    if not isinstance(value, str | int | float | list | tuple | dict):
        return False
    pending = [*_readings(output)]
    for part in islice(pending, 8 * _SEARCHED):
        if not isinstance(part, bool) and part == value:
            return True
        if isinstance(part, dict | list):
            pending += part.values() if isinstance(part, dict) else part
    return False


def passes_on(result: Any, output: str) -> bool:
    """Whether the result still holds the output as text."""
    text = output.strip()
    return bool(text) and any(last_text(item).strip() == text for item in held_by(result))


def last_text(value: Any) -> str:
    """The text of a string, or of the last in a list of messages in any of their forms."""
    while isinstance(value, list | tuple) and value:
        value = value[-1]
    return text_of(value.get("content") if isinstance(value, dict) else value) or ""


def _readings(output: str) -> Iterator[Any]:
    text = output.strip()
    with suppress(ValueError, RecursionError):
        data = json.loads(payload_in(text))
        # `[1]` in prose is a citation.
        is_answer = looks_structured(text) or (
            payload_in(text) == text and not isinstance(data, str)
        )
        yield from [data] if is_answer else ()
        return
    if text.startswith(("(", "[")) and len(text) < _LONGEST_LITERAL and "\\" not in text:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            yield ast.literal_eval(text)
