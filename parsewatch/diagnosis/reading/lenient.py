"""What LangChain's JSON parser makes of a text, worked out in linear time.

`parse_json_markdown` closes open brackets and then drops characters until the rest parses, which
can take quadratic time. A property test holds this module to the same results.
"""

import json
import re
from collections import deque
from typing import Any

REJECTED: Any = object()
"""Stands for the parser's exception. `None` is a value that it does return."""

_DECODER = json.JSONDecoder(strict=False)
_STRING = r'"(?:[^"\\]++|\\.)*+'
# The next bracket outside strings, or else a string that is left open.
_MARK = re.compile(rf'(?:[^"{{}}\[\]]++|{_STRING}")*+(".*|.?)', re.DOTALL)
_TOKENS = re.compile(
    rf'{_STRING}"|[{{}}\[\]]|-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?'
    r"|true|false|null|NaN|-?Infinity",
    re.DOTALL,
)
_CLOSER_FOR = {"{": "}", "[": "]"}


def parse_leniently(text: str) -> Any:
    try:
        text = text.strip()
        value = _parse_partial(text)
        if value is REJECTED and "```" in text:
            return _parse_partial(text.partition("```")[2].removeprefix("json"))
    except (ValueError, RecursionError):
        return REJECTED
    return value


def parse_strictly(text: str, *, allow_line_breaks: bool) -> Any:
    try:
        return json.loads(text, strict=not allow_line_breaks)
    except (ValueError, RecursionError):
        return REJECTED


def _parse_partial(text: str) -> Any:
    text = text.strip(" \n\r\t`")
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError:
        pass
    awaited: list[str] = []
    for mark in filter(None, _MARK.findall(text)):
        if mark[0] == '"':
            ends_in_escape = (len(text) - len(text.rstrip("\\"))) % 2
            text = text[: len(text) - ends_in_escape] + '"'
        elif mark in _CLOSER_FOR:
            awaited.append(_CLOSER_FOR[mark])
        elif not awaited or awaited.pop() != mark:
            return None
    return _longest_prefix(text, awaited)


def _longest_prefix(text: str, awaited: list[str]) -> Any:
    """The longest beginning of the text that the awaited brackets complete."""
    closers = "".join(reversed(awaited))
    try:
        value, failed_at = _DECODER.raw_decode(text + closers)
        if not awaited or failed_at > len(text):
            return value
    except json.JSONDecodeError as error:
        failed_at = error.pos
    if not awaited:
        return REJECTED
    # The last of these may end a key, and then the one before it ends a value.
    ends: deque[int] = deque(maxlen=2)
    stack: list[str] = []
    for token in _TOKENS.finditer(text):
        if token.end() > failed_at:
            break
        if token[0] in _CLOSER_FOR:
            stack.append(_CLOSER_FOR[token[0]])
        elif token[0] in ("}", "]"):
            stack.pop()
        if stack == awaited:
            ends.append(token.end())
    for end in reversed(ends):
        try:
            return _DECODER.decode(text[:end] + closers)
        except json.JSONDecodeError:
            continue
    return REJECTED
