"""The parts of an error that the program or a library wrote, whatever the input may hold."""

import re
from collections.abc import Iterator
from contextlib import suppress

from pydantic import ValidationError

from parsewatch.collector.gate.inputs import Inputs
from parsewatch.diagnosis.errors import STOCK_TYPES
from parsewatch.libraries.introspection import causes, frames_of
from parsewatch.privacy.quotations import words_of

_MOST_ISSUES = 20
_FRAMING = re.compile(
    r"\A\w+(?:Error|Exception)\b:?|\d+ validation errors? for|(?:Value error|Assertion failed),"
    r"|[\[(]type=[\w.]+[\])]|<(?:output|value)>|Invalid json output:|Failed to parse"
    r"|from completion|\. Got:"
)
_ISSUE = re.compile(r"^ +(.*) \[type=(\w+)\]$", re.MULTILINE)
_UNQUOTED = re.compile(r"""'[^']*'|"[^"]*"|([^'"]+)""")
_MESSAGE = re.compile(r"(?:[\w ]+(?:Error:|Exception:|error,|failed,))?([^\n\[<]+)")


def stock_spans(text: str) -> Iterator[tuple[int, int]]:
    """What the libraries write in every error of a kind."""
    yield from (found.span() for found in _FRAMING.finditer(text))
    for issue in _ISSUE.finditer(text):
        if issue[2] in STOCK_TYPES:  # what it quotes is the schema's, which may be data
            parts = _UNQUOTED.finditer(text, *issue.span(1))
            yield from (part.span() for part in parts if part[1])


def own_spans(text: str, error: object, inputs: Inputs) -> Iterator[tuple[int, int]]:
    yield from stock_spans(text)
    for literal in _literals(error):
        # A short one, such as " of ", would split a quotation too.
        if len(literal.encode(errors="replace")) >= 6 and literal in text:
            yield from (found.span() for found in re.finditer(re.escape(literal), text))
    for message in _MESSAGE.finditer(text):
        # A validator's rule that the prompt states too.
        words = words_of(message[1])
        if len(words) > 2 and " ".join(words) in inputs.instructions:
            yield message.span()


def _literals(error: object) -> set[str]:
    """The string constants of each function that raised it: its message's fixed parts."""
    raised: list[object] = [*causes(error)]
    for each in raised[:]:
        if isinstance(each, ValidationError):
            with suppress(Exception):  # rendering a message runs the user's code
                issues = each.errors(include_url=False, include_input=False)[:_MOST_ISSUES]
                raised += [issue.get("ctx", {}).get("error") for issue in issues]
    return {
        constant
        for each in raised
        if isinstance(each, BaseException)
        for frame in [*frames_of(each)][-1:]
        for constant in frame.f_code.co_consts
        if isinstance(constant, str)
    }
