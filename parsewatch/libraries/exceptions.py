"""Which errors are about an answer's form, and what they say about where they came from."""

import dis
from collections.abc import Iterator
from typing import Any

from parsewatch.collector.sources.langchain.call_stack import field, frames_of, lineage
from parsewatch.libraries.langchain_parsers import is_parser

_MAX_CAUSES = 8
_ABOUT_ANSWERS = {
    "OutputParserException",
    "StructuredOutputError",
    "LengthFinishReasonError",
    "ModelRefusalError",
    "OpenAIRefusalError",
}
_SYNTAX_ERRORS = {"JSONDecodeError", "YAMLError", "ParseError"}
_ABOUT_ANY_DATA = {"ValidationError", *_SYNTAX_ERRORS}


def is_interruption(error: BaseException) -> bool:
    """A cancellation, or a graph that pauses: neither says anything about the answer."""
    return not isinstance(error, Exception) or "GraphBubbleUp" in lineage(error)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, then what led to it."""
    for _ in range(_MAX_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def parse_error_in(error: BaseException) -> BaseException | None:
    """The error itself or the cause that it wraps, if that is a failure to parse or validate."""
    for cause in causes(error):
        names = lineage(cause)
        if names & _ABOUT_ANSWERS or names & _ABOUT_ANY_DATA:
            return cause
        if cause.__cause__ is None and not isinstance(cause, ValueError):
            break  # it only happened while another error was being handled
    return None


def is_syntax_error(error: BaseException) -> bool:
    return bool(lineage(error) & _SYNTAX_ERRORS)


def is_rejection_by_sdk(error: BaseException) -> bool:
    """Whether a model's client validated the answer, as OpenAI's does. A garbled body is not."""
    cause = parse_error_in(error)
    return cause is not None and not is_syntax_error(cause)


def concerns(error: BaseException, text: str) -> bool:
    """Whether a parse error is about this text, not about other data that the same step handles."""
    if lineage(error) & _ABOUT_ANSWERS:
        return True
    document = field(error, "doc")
    if isinstance(document, str):
        return _comes_from(document, text)
    if "ValidationError" in lineage(error) and hasattr(error, "error_count"):
        return any(_comes_from(item.get("input"), text) for item in error.errors()[:10])  # type: ignore[attr-defined]
    return True


def _comes_from(value: Any, text: str) -> bool:
    if isinstance(value, dict):
        return not value or any(isinstance(key, str) and key in text for key in value)
    if isinstance(value, list):
        return not value or _comes_from(value[0], text)
    if isinstance(value, str):
        # Its start is enough: the step may have cut the text, and JSON escapes differ from it.
        start = value.strip()[:12].split("\n")[0]
        return start in text or "\\" in text or text.strip()[:12] in value
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value] in text
    return isinstance(value, int | float) and (str(value) in text or isinstance(value, float))


def was_raised_on_purpose(error: BaseException) -> bool:
    """Whether a `raise` or `assert` made it, as a check does, and not a builtin, as a bug does."""
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    if traceback is None or not isinstance(error, ValueError | AssertionError):
        return False
    return traceback.tb_frame.f_code.co_code[traceback.tb_lasti] == dis.opmap["RAISE_VARARGS"]


def parser_behind(error: BaseException) -> Any:
    """The outermost parser that an error came through, if any."""
    for frame in frames_of(error):
        if "parse" in frame.f_code.co_name and is_parser(owner := frame.f_locals.get("self")):
            return owner
    return None


def schema_behind(error: BaseException) -> Any:
    """The pydantic class whose validation raised the error or its cause, if any."""
    for cause in causes(error):
        for frame in frames_of(cause):
            if frame.f_globals.get("__name__") in ("pydantic.main", "pydantic.v1.main"):
                variables = frame.f_locals
                return variables.get("cls") or type(variables.get("self"))
    return None
