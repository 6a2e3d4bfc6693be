"""Whether an error is about a model's output, by what it says of the data that it rejected."""

import dis
import json
import re
import sysconfig
from collections.abc import Iterable, Iterator
from itertools import takewhile
from types import FrameType, TracebackType
from typing import Any

from pydantic_core import from_json

from parsewatch.libraries.exceptions import (
    ValidationIssues,
    is_about_an_answer,
    is_syntax_error,
    parse_error_in,
)
from parsewatch.libraries.introspection import field, frames_of
from parsewatch.libraries.langchain_parsers import keys_of
from parsewatch.libraries.output_forms import has_key, looks_structured, payload_in

_COMPARED = 8
_WORD = re.compile(r"\w+")
_READERS = {"json", "yaml", "xml", "ast", "tomllib"}
_QUOTED_INPUT = re.compile(r"input_value=(.*?)(?:\w*\.\.\..*?)?, input_type=")
_LITERALS = {"None": "null", "True": "true", "False": "false"}
_LANGCHAINS_LINK = "/errors/OUTPUT_PARSING_FAILURE"
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def concerns(error: BaseException, output: str) -> bool:
    """Whether a parse error is about this output, not about other data that a step handles."""
    if is_about_an_answer(error):
        return True
    if issues := _issues_of(error):
        return any(_issue_concerns(issue, output) for issue in issues)
    rejected = [*_rejected_by(error)]
    if rejected or is_syntax_error(error):
        return any(_comes_from(value, output) for value in rejected)
    return looks_structured(output)  # a validator that does not say what it was given


def is_about_other_fields(error: BaseException, validated: type) -> bool:
    """Whether another class only misses fields for which the model was never asked."""
    issues, asked = _issues_of(error), keys_of(validated)
    return bool(issues) and all(
        issue["type"] == "missing" and len(issue["loc"]) == 1 and issue["loc"][0] not in asked
        for issue in issues
    )


def replaced_parse_error(error: BaseException) -> BaseException | None:
    """The parse error in whose `except` block the same function raised this one of its own."""
    caught, place = error.__context__, _place_of_raise(error)
    if caught is None or place is None or next(frames_of(caught), None) is not place.tb_frame:
        return None
    return parse_error_in(caught)


def is_from_unrelated_library_call(error: BaseException, step: Any, output: str) -> bool:
    """Whether an installed package raised it, which the step had given nothing from the output."""
    frames = [*frames_of(error)]
    own = _package(getattr(step, "__module__", None))
    called = [*takewhile(lambda frame: _is_library(frame, own), reversed(frames))]
    if not called or _package(called[-1].f_globals.get("__name__")) in _READERS:
        return False
    entry = called[-1]
    names = entry.f_code.co_varnames[: entry.f_code.co_argcount]
    given = [entry.f_locals.get(name) for name in names]
    return not any(_comes_from(value, output) for value in given if value)


def read_nothing(error: BaseException) -> bool:
    """Whether a reader was handed an empty text, as a search for a payload in prose gives."""
    return any(isinstance(text, str) and not text.strip() for text in _rejected_by(error))


def quotes_rejection(report: str, output: str) -> bool:
    """Whether a text holds an error that a parser raised for this output."""
    if _LANGCHAINS_LINK in report and _LANGCHAINS_LINK not in output:
        return True
    if "input_value=" not in report and " column " not in report:
        return False
    quoted = _QUOTED_INPUT.findall(report)[:_COMPARED]
    if any(_is_quoted_from(_LITERALS.get(shown, shown), output) for shown in quoted):
        return True
    return not quoted and quotes_json_error(report, output)


def quotes_json_error(report: str, output: str) -> bool:
    """Every text that is no JSON at all fails at its first character, so that tells nothing."""
    return " column " in report and any(
        message in report and not is_at_start for message, is_at_start in _json_errors(output)
    )


def matches_json_error(report: str, output: str) -> bool:
    """Whether a text holds the very message that reading this output as JSON gives."""
    return any(message in report for message, _ in _json_errors(output))


def was_raised_on_purpose(error: BaseException) -> bool:
    """Whether a `raise` or `assert` made it, as a check does, and not a builtin, as a bug does."""
    return isinstance(error, ValueError | AssertionError) and _place_of_raise(error) is not None


def _place_of_raise(error: BaseException) -> TracebackType | None:
    place = error.__traceback__
    while place and place.tb_next:
        place = place.tb_next
    is_raise = place and place.tb_frame.f_code.co_code[place.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return place if is_raise else None


def _is_library(frame: FrameType, own_package: str) -> bool:
    is_installed = frame.f_code.co_filename.startswith(_LIBRARIES)
    return is_installed and _package(frame.f_globals.get("__name__")) != own_package


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _issues_of(error: Any) -> list[dict[str, Any]]:
    has_issues = isinstance(error, ValidationIssues) or hasattr(error, "error_count")
    return [*error.errors()[:_COMPARED]] if has_issues else []


def _rejected_by(error: Any) -> Iterator[Any]:
    """The values that pydantic, jsonschema or a reader of text was given and refused."""
    if issues := _issues_of(error):
        yield from (issue.get("input") for issue in issues)
    elif "instance" in vars(error):
        yield error.instance
    elif isinstance(document := field(error, "doc"), str):
        yield document
    else:
        for frame in frames_of(error):
            if _package(frame.f_globals.get("__name__")) in _READERS:
                first = frame.f_locals.get(next(iter(frame.f_code.co_varnames), ""))
                yield from [first] if isinstance(first, str) else ()
                return


def _issue_concerns(issue: dict[str, Any], output: str) -> bool:
    keys = [step for step in issue["loc"] if isinstance(step, str)]
    if "input" in issue:
        value = issue["input"]
        # Prose holds many a word or number by chance, so it must also name the field.
        is_by_chance = (
            bool(keys)
            and isinstance(value, str | int | float)
            and str(value).strip() != output.strip()
            and not looks_structured(output)
            and not any(_has_word(output.lower(), key.lower()) for key in keys)
        )
        return not is_by_chance and _comes_from(value, output)
    if issue["type"] == "json_invalid":
        return matches_json_error(issue["msg"], output)
    if issue["type"] == "missing" or not keys:
        return looks_structured(output)
    return any(has_key(output, key) for key in keys)


def _json_errors(output: str) -> Iterator[tuple[str, bool]]:
    for text in {output, output.strip(), payload_in(output)}:
        for read in (json.loads, from_json):
            try:
                read(text)
            except (ValueError, RecursionError, TypeError) as error:
                yield str(error), str(error).endswith(("(char 0)", "line 1 column 1"))


def _comes_from(value: Any, output: str) -> bool:
    if isinstance(value, dict) and value:
        keys = [key for key in value if isinstance(key, str)][:_COMPARED]
        return _mostly(has_key(output, key) for key in keys)
    if isinstance(value, list) and value:
        return _comes_from(value[0], output)
    if isinstance(value, str):
        return _is_quoted_from(value, output) if value.strip() else _has_blank(output)
    if isinstance(value, float):
        return f"{value:g}"[:4] in output
    is_plain = value is None or isinstance(value, int | dict | list)
    return is_plain and _has_word(output, json.dumps(value))


def _has_word(output: str, word: str) -> bool:
    """`x` is not in `six`. Chinese has no spaces, so only ASCII letters and digits join a word."""
    whole = rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt])){re.escape(word)}(?![A-Za-z0-9])"
    return word in output and (not word.isascii() or re.search(whole, output) is not None)


def _has_blank(output: str) -> bool:
    return not output.strip() or re.search(r':\s*"\s*"', output) is not None


def _is_quoted_from(quotation: str, output: str) -> bool:
    """Its first words are enough: a step may have cut the text, and quoting changes its marks."""
    start = quotation[:200].replace("\\n", " ")
    if len(quotation) > 20 and start in output:
        return True
    words = _WORD.findall(start)[:_COMPARED]
    if not words:
        return start.strip("' ") in output and (bool(start.strip("' ")) or _has_blank(output))
    return _mostly(
        _has_word(output, word) or _has_word(output, _LITERALS.get(word) or json.dumps(word)[1:-1])
        for word in words
    )


def _mostly(findings: Iterable[bool]) -> bool:
    found = [*findings]
    return 3 * sum(found) >= 2 * len(found) > 0
