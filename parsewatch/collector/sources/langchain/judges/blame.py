"""Whether an error is about a model's output, by what it says of the data that it rejected."""

import dis
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json

from parsewatch.libraries.exceptions import ValidationIssues, is_about_an_answer, is_syntax_error
from parsewatch.libraries.introspection import field, frames_of
from parsewatch.libraries.output_forms import has_key, looks_structured, payload_in

_COMPARED = 8
_WORD = re.compile(r"\w+")
_READERS = {"json", "yaml", "xml", "ast", "tomllib"}
_QUOTED_INPUT = re.compile(r"input_value=(.*?)(?:\w*\.\.\..*?)?, input_type=")
_LITERALS = {"None": "null", "True": "true", "False": "false"}
_LANGCHAINS_CODE = "OUTPUT_PARSING_FAILURE"


def concerns(error: BaseException, output: str) -> bool:
    """Whether a parse error is about this output, not about other data that a step handles."""
    if is_about_an_answer(error):
        return True
    if isinstance(error, ValidationIssues):
        return any(_issue_concerns(issue, output) for issue in error.errors()[:_COMPARED])
    rejected = [*_rejected_by(error)]
    if rejected or is_syntax_error(error):
        return any(_comes_from(value, output) for value in rejected)
    return looks_structured(output)  # a validator that does not say what it was given


def read_nothing(error: BaseException) -> bool:
    """Whether a reader was handed an empty text, as a search for a payload in prose gives."""
    return any(isinstance(text, str) and not text.strip() for text in _rejected_by(error))


def quotes_rejection(report: str, output: str) -> bool:
    """Whether a text holds an error that a parser raised for this output."""
    if _LANGCHAINS_CODE in report:
        return True
    if "input_value=" not in report and " column " not in report:
        return False
    quoted = _QUOTED_INPUT.findall(report)[:_COMPARED]
    if any(_is_quoted_from(_LITERALS.get(shown, shown), output) for shown in quoted):
        return True
    # Every text that is no JSON at all fails at its first character, so that tells nothing.
    return not quoted and any(
        message in report and not is_at_start for message, is_at_start in _json_errors(output)
    )


def matches_json_error(report: str, output: str) -> bool:
    """Whether a text holds the very message that reading this output as JSON gives."""
    return any(message in report for message, _ in _json_errors(output))


def was_raised_on_purpose(error: BaseException) -> bool:
    """Whether a `raise` or `assert` made it, as a check does, and not a builtin, as a bug does."""
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    if traceback is None or not isinstance(error, ValueError | AssertionError):
        return False
    return traceback.tb_frame.f_code.co_code[traceback.tb_lasti] == dis.opmap["RAISE_VARARGS"]


def _rejected_by(error: Any) -> Iterator[Any]:
    """The values that pydantic, jsonschema or a reader of text was given and refused."""
    if hasattr(error, "error_count"):
        yield from (issue.get("input") for issue in error.errors()[:_COMPARED])
    elif "instance" in vars(error):
        yield error.instance
    elif isinstance(document := field(error, "doc"), str):
        yield document
    else:
        for frame in frames_of(error):
            if frame.f_globals.get("__name__", "").partition(".")[0] in _READERS:
                first = frame.f_locals.get(next(iter(frame.f_code.co_varnames), ""))
                yield from [first] if isinstance(first, str) else ()
                return


def _issue_concerns(issue: dict[str, Any], output: str) -> bool:
    if "input" in issue:
        return _comes_from(issue["input"], output)
    keys = [step for step in issue["loc"] if isinstance(step, str)]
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
