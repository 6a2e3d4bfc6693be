"""Which errors are about an answer's form, and what they say about where they came from."""

import re
from typing import Any

from parsewatch.libraries.introspection import causes, frames_of, lineage
from parsewatch.libraries.langchain_parsers import is_parser

_ABOUT_ANSWERS = {
    "OutputParserException",
    "StructuredOutputError",
    "LengthFinishReasonError",
    "ModelRefusalError",
    "OpenAIRefusalError",
}
_SYNTAX_ERRORS = {"JSONDecodeError", "YAMLError", "ParseError"}
_ABOUT_ANY_DATA = {"ValidationError", "ValidationIssues", *_SYNTAX_ERRORS}
_ARGUMENTS_ARE_NO_OBJECT = re.compile(
    r"for (?:AIMessage|ChatResponse)\n\S*tool_calls\.\d+\.\S+\n[^\n]*type=dict_type"
)
_CLIENT_PACKAGES = {"langchain_core", "openai", "anthropic", "groq", "ollama", "google"}


class ValidationIssues(Exception):
    """A validator's complaints that an app kept as data or as text, in place of its exception."""

    def __init__(self, issues: list[dict[str, Any]]) -> None:
        super().__init__(issues)

    def errors(self) -> list[dict[str, Any]]:
        """Each issue's `loc`, `msg`, `type` and perhaps `input`, as pydantic gives them."""
        return list(self.args[0])

    def __str__(self) -> str:
        return "\n".join(
            f"{'.'.join(map(str, each['loc']))}: {each['msg']} [type={each['type']}]".removeprefix(
                ": "
            )
            for each in self.errors()
        )


def is_interruption(error: BaseException) -> bool:
    """A cancellation, or a graph that pauses: neither says anything about the answer."""
    return not isinstance(error, Exception) or "GraphBubbleUp" in lineage(error)


def parse_error_in(error: BaseException) -> BaseException | None:
    """The error itself or the cause that it wraps, if that is a failure to parse or validate."""
    for cause in causes(error, with_context=True):
        names = lineage(cause)
        if names & _ABOUT_ANSWERS or names & _ABOUT_ANY_DATA:
            return cause
        if cause.__cause__ is None and not isinstance(cause, ValueError):
            break  # it only happened while another error was being handled
    return None


def is_about_an_answer(error: BaseException) -> bool:
    """Whether its class is one that is raised only for what a model wrote."""
    return bool(lineage(error) & _ABOUT_ANSWERS)


def is_syntax_error(error: BaseException) -> bool:
    return bool(lineage(error) & _SYNTAX_ERRORS)


def is_rejection_by_sdk(error: BaseException) -> bool:
    """Whether a model's client rejected the answer, as OpenAI's does. A garbled body is not."""
    cause = parse_error_in(error)
    if cause is None:
        # OpenAI's client parses a streamed answer as it grows, and lets a bare ValueError out.
        raisers = [frame.f_code.co_name for frame in frames_of(error)][-1:]
        return type(error) is ValueError and raisers == ["_accumulate_chunk"]
    package = getattr(schema_behind(cause), "__module__", "").partition(".")[0]
    if package in _CLIENT_PACKAGES:  # of its own types, the model writes only a tool's arguments
        return "tool_calls." in str(cause)
    return not is_syntax_error(cause)


def is_about_tool_arguments(message: str) -> bool:
    """Whether a client's own message class, and no schema, refused arguments that are no object."""
    return bool(_ARGUMENTS_ARE_NO_OBJECT.search(message[:300]))


def parser_behind(error: BaseException) -> Any:
    """The outermost parser that an error came through, if any."""
    for frame in frames_of(error):
        if "parse" in frame.f_code.co_name and is_parser(owner := frame.f_locals.get("self")):
            return owner
    return None


def schema_behind(error: BaseException) -> Any:
    """The pydantic class whose validation raised the error or its cause, if any."""
    for cause in causes(error, with_context=True):
        for frame in frames_of(cause):
            if frame.f_globals.get("__name__") in ("pydantic.main", "pydantic.v1.main"):
                variables = frame.f_locals
                return variables.get("cls") or type(variables.get("self"))
    return None
