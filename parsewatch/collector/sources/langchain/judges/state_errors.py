"""Errors as a graph keeps them in its state: exceptions, texts, lists of either, or flags."""

import re
from functools import cache
from typing import Any

from pydantic_core._pydantic_core import list_all_errors

from parsewatch.libraries.exceptions import ValidationIssues
from parsewatch.privacy.hashing import plain_copy, texts_in

GENERAL_ERROR_KEYS = ("error", "errors", "error_message", "last_error")
"""Graphs keep any trouble under these, and under the other keys only an invalid answer."""
ERROR_KEYS = (
    *GENERAL_ERROR_KEYS,
    *("validation_error", "validation_errors", "parse_error", "parsing_error", "valid", "is_valid"),
)
_NO_ERROR = ("", "no", "none", "null", "false")
_ISSUE_KEYS = {"loc", "msg", "type"}
_MAX_CHARACTERS = 4000
_PLACED_LINE = re.compile(r"\W*?([\w.]*)\W{2,4}(\w.*)")
_PLACEHOLDER = re.compile(r"\\\{\w+\\\}")


def error_under(key: str, value: Any) -> BaseException | str | None:
    """The error that the state holds under this key, if it holds one."""
    if key.endswith("valid"):
        return f"{key} is false" if value is False else None
    if isinstance(value, list | tuple) and value and isinstance(value[-1], BaseException):
        value = value[-1]
    if isinstance(value, BaseException):
        return value
    if value is True:
        return f"{key} is true"
    plain = plain_copy(value)
    if isinstance(plain, list) and plain and all(map(_is_pydantic_issue, plain)):
        return ValidationIssues(plain)
    text = "\n".join(texts_in(plain))[:_MAX_CHARACTERS]
    return None if text.strip().lower() in _NO_ERROR else text


def restored(error: BaseException | str) -> BaseException | str:
    """Lines like `age: Field required`, as the issues that pydantic had raised."""
    if not isinstance(error, str):
        return error
    lines = filter(None, map(_PLACED_LINE.fullmatch, error.splitlines()))
    issues = [
        {"loc": _location(line[1]), "msg": line[2], "type": kind}
        for line in lines
        if (kind := _issue_type(line[2]))
    ]
    return ValidationIssues(issues) if issues and "[type=" not in error else error


def _location(place: str) -> list[str | int]:
    return [int(key) if key.isdecimal() else key for key in place.split(".") if key]


def _is_pydantic_issue(item: Any) -> bool:
    return isinstance(item, dict) and item.keys() >= _ISSUE_KEYS and type(item["loc"]) is list


def _issue_type(message: str) -> str | None:
    return next((kind for kind, pattern in _messages() if pattern.fullmatch(message)), None)


@cache
def _messages() -> list[tuple[str, re.Pattern[str]]]:
    """Pydantic's messages, the most specific first."""
    templates = [(each["type"], each["message_template_python"]) for each in list_all_errors()]
    templates.sort(key=lambda each: -len(re.sub(r"\{\w+\}", "", each[1])))
    return [(kind, re.compile(_PLACEHOLDER.sub(".*", re.escape(text)))) for kind, text in templates]
