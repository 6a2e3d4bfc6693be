"""A validator's complaint within any text: pydantic's or Zod's, as printed or as JSON."""

import json
import re
from contextlib import suppress
from typing import Any

from parsewatch.libraries.exceptions import ValidationIssues

PYDANTIC_ERROR = re.compile(r"\b\d{1,9} validation errors? for .+(?:(?:\n\S.*)?\n  +\S.*)+")

_LONGEST_TEXT = 200_000
_MOST_LISTS_TRIED = 10
_LIST_OF_ISSUES = re.compile(
    r'\[\s*\{\s*"(?:type|loc|code|path|expected|received|origin|validation)"'
)
_PRINTED_ZOD_ISSUE = re.compile(r"^✖ (.+)(?:\n  → at (.+))?", re.MULTILINE)
_STEP = re.compile(r"[^.\[\]\"]+")
# Zod's printed errors have no codes, so its stock messages name pydantic's types for both forms.
_ZOD_TYPES = {
    "missing": r"received undefined|^Required$",
    "float_parsing": r"expected number, received string",
    "float_type": r"expected number,",
    "int_type": r"expected int(?:eger)?,",
    "string_type": r"expected string,",
    "bool_type": r"expected boolean",
    "list_type": r"expected array,",
    "dict_type": r"expected (?:object|record)",
    "literal_error": r"^Invalid (?:option|enum value|literal value)|^Invalid input: expected \"",
    "extra_forbidden": r"^Unrecognized key",
    "too_short": r"^Too small: expected array|^Array must contain at least",
    "too_long": r"^Too big: expected array|^Array must contain at most",
    "string_too_short": r"^Too small: expected string|^String must contain at least",
    "string_too_long": r"^Too big: expected string|^String must contain at most",
    "greater_than_equal": r"^Too small|must be greater than",
    "less_than_equal": r"^Too big|must be less than",
    "string_pattern_mismatch": r"^Invalid string: must",
}
_value_at = json.JSONDecoder().raw_decode


def complaint_in(text: str) -> str | ValidationIssues | None:
    """The last of pydantic's errors as it was printed, or else the issues of another form."""
    text = text[-_LONGEST_TEXT:]
    if " validation error" in text and (printed := PYDANTIC_ERROR.findall(text)):
        return str(printed[-1])
    for _, start in zip(range(_MOST_LISTS_TRIED), _LIST_OF_ISSUES.finditer(text), strict=False):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            listed, _ = _value_at(text, start.start())
            return ValidationIssues([issue for each in listed for issue in _issues(each)])
    if "✖" not in text:
        return None
    issues = [
        _zod_issue(message, [int(s) if s.isdecimal() else s for s in _STEP.findall(place)])
        for message, place in _PRINTED_ZOD_ISSUE.findall(text)
    ]
    is_zods = any(issue["loc"] or issue["type"] != "value_error" for issue in issues)
    return ValidationIssues(issues) if is_zods else None


def _issues(given: dict[str, Any]) -> list[dict[str, Any]]:
    if "loc" in given:
        return [{"loc": [*given["loc"]], "msg": str(given["msg"]), "type": str(given["type"])}]
    message, path, code = str(given["message"]), [*given["path"]], given["code"]
    if code == "unrecognized_keys":
        return [_zod_issue("Unrecognized key", [*path, key]) for key in given["keys"]]
    return [_zod_issue(message, path)]


def _zod_issue(message: str, path: list[Any]) -> dict[str, Any]:
    kinds = (kind for kind, words in _ZOD_TYPES.items() if re.search(words, message, re.I))
    return {"loc": path, "msg": message, "type": next(kinds, "value_error")}
