"""What a failed request says of itself, whichever client raised it, and also as mere text."""

import ast
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from msgspec import Struct

from parsewatch.libraries.exceptions import is_rejection_by_sdk
from parsewatch.libraries.introspection import causes, field, frames_of, lineage

_LONGEST_TEXT = 200_000
_OPENING = 400
_DEEPEST_BODY = 6
_ECHOES = ("input", "messages", "request", "headers", "HTTPHeaders")
_CODE_KEYS = ("code", "Code", "type", "status", "reason")
_STATUS_IN_TEXT = re.compile(
    r"(?:^|^\w+: |code:? |status(?:_code)?[:= ]+|HTTP |error '?|response )([45]\d\d)\b", re.I
)
_BEFORE_BODY = re.compile(r"(?:[^{]*\b[245]\d\d\b[^{]*\s|\w+: )?(?=\{)")
_CODE_IN_TEXT = re.compile(
    r"""\b(?:code|type|status)["']?\s?[:=]\s?["']?([\w.]+)"""
    r"|\b([A-Za-z]+(?:Error|Exception)|[A-Za-z]+(?:_[A-Za-z]+)+)\b"
)
# Where the clients take a response apart. What is raised there is about the body, not the request.
_READERS = {
    *("_create_chat_result", "parse_chat_completion", "_construct_lc_result_from_responses_api"),
    *("_format_output", "_response_to_result", "_parse_response", "generate_from_stream"),
    *("_chat_generation_from_qwen_resp", "subtract_client_response", "from_api_response"),
    "__stream__",
}
_ERRORS_IN_STREAMS = {"apierror", "responseerror", "eventstreamerror"}
_UNUSABLE_OUTPUT_CODES = {"toolusefailed", "jsonvalidatefailed", "outputparsefailed"}
_MODEL_ERRORS = {"modelerrorexception", "modelstreamerrorexception"}
# Most servers have no code for it. Their words then name what the model wrote, and a fault in it.
_MODELS_OUTPUT = re.compile(
    r"\bmodel(?:'s)? (?:produced|generated|output|response|called|did not call)|by the model"
    r"|\bgenerated (?:JSON|output|tool)|(?:tool|failed)[ _]generation"
    r"|to (?:generate|validate) (?:JSON|tool)|parameters for tool",
    re.IGNORECASE,
)
_FAULT = re.compile(
    r"pars|valid|match|\bfit\b|malformed|abnormal|failed.(?:to )?gen|tool choice", re.IGNORECASE
)
_TOOL_CALL = re.compile(r"\b(?:tool|function)[ -]call|call a function", re.IGNORECASE)
_FAULT_IN_CALL = re.compile(r"pars(?:e|ing)\b|validat|match|\bfit\b|failed to call", re.IGNORECASE)
_SERVERS_PARSER = re.compile(
    r"XML syntax error|failed to parse (?:JSON|input at pos)|invalid character '"
    r"|unexpected end of JSON|unexpected tokens? (?:remaining|\d+ while)",
    re.IGNORECASE,
)
_ABOUT_THE_REQUEST = re.compile(
    r"\b(?:messages?|contents?)[\[.]\d|\bin messages\b|request body|history|output schema"
    r"|call id|(?:tool|function) (?:res(?:ult|ponse)|message)|not support",
    re.IGNORECASE,
)
_QUOTED_OUTPUT = re.compile(r"raw='(.*)', err=", re.DOTALL)


class ProviderError(Struct, gc=False):
    status: int | None
    """The HTTP status, if it is one of failure. An error within a stream may have none."""
    codes: frozenset[str]
    """The body's codes, in lower case and without punctuation."""
    classes: frozenset[str]
    """The names of the error's classes, and of its causes', in the same form."""
    message: str
    retry_after: float | None
    """How many seconds the provider asks its client to wait."""
    quotas: tuple[str, ...]
    """The names of the quotas that were exceeded."""
    was_answered: bool
    """The server did send something: a failure's status, an error event or an unreadable body."""
    failed_generation: str | None

    @property
    def rejects_output(self) -> bool:
        """Whether the model did answer, and the server could not parse or validate the answer."""
        if self.failed_generation is not None or self.codes & _UNUSABLE_OUTPUT_CODES:
            return True
        words = self.message.partition("raw='")[0][:_OPENING]
        if self.codes & _MODEL_ERRORS and "tool" in words.lower():
            return True
        may_be = self.was_answered and self.status in (None, 400, 422, 424, 500)
        if not may_be or _ABOUT_THE_REQUEST.search(words):
            return False
        if _MODELS_OUTPUT.search(words) and _FAULT.search(words):
            return True
        if _TOOL_CALL.search(words) and _FAULT_IN_CALL.search(words):
            return True
        was_request_sound = self.status in (None, 500)
        return was_request_sound and _SERVERS_PARSER.search(words) is not None

    @property
    def rejected_text(self) -> str:
        """What the model wrote, where the error repeats it."""
        quoted = _QUOTED_OUTPUT.search(self.message)
        return self.failed_generation or (quoted[1] if quoted else "")


def read_error(error: object) -> ProviderError:
    errors, text = [*causes(error)], _text(error)
    body = next(filter(None, map(_body_of, errors)), None) or _body_in(text)
    said: defaultdict[str, list[Any]] = defaultdict(list)
    for key, value in _entries(body, _DEEPEST_BODY):
        said[key].append(value)
    codes = [value for key in _CODE_KEYS for value in said[key]]
    if not codes:
        codes = ["".join(found) for found in _CODE_IN_TEXT.findall(text[:_OPENING])]
    names = [name for each in errors for name in lineage(each)] or [text.partition(":")[0][:80]]
    classes = frozenset(map(_plain, names))
    status = _status(errors, [*said["HTTPStatusCode"], *said["status_code"], *codes], text)
    is_event = bool(said["message"] or classes & _ERRORS_IN_STREAMS) or _is_ollamas(text)
    was_read = any(frame.f_code.co_name in _READERS for e in errors for frame in frames_of(e))
    was_read = was_read and not is_rejection_by_sdk(errors[0])  # then the body was sound
    return ProviderError(
        status=status,
        codes=frozenset(map(_plain, codes)),
        classes=classes,
        message=str(next(iter(said["message"] + said["Message"] + said["error"]), text)),
        retry_after=_retry_after(errors, said["retryDelay"]),
        quotas=tuple(map(str, said["quotaId"])),
        was_answered=status is not None or is_event or was_read,
        failed_generation=next(map(str, said["failed_generation"]), None),
    )


def _is_ollamas(text: str) -> bool:
    return text.endswith("(status code: -1)") or "raw='" in text[:_OPENING]


def _plain(code: object) -> str:
    return "".join(filter(str.isalnum, str(code).lower()))


def _text(error: object) -> str:
    try:
        return str(error)[:_LONGEST_TEXT]
    except Exception:
        return ""


def _body_of(error: BaseException) -> Any:
    """The SDKs of OpenAI's kind have `body`, Google's `details`, boto3 and DashScope `response`."""
    held = [*(field(error, name) for name in ("body", "details", "response")), *error.args[:1]]
    return next((each for each in held if isinstance(each, Mapping)), None)


def _body_in(text: str) -> Any:
    """The body that ends a message, as JSON or as Python prints it."""
    found = _BEFORE_BODY.match(text[:_OPENING])
    if not (found and text.endswith("}")):
        return None
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text[found.end() :])
    return None


def _entries(body: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if depth and isinstance(body, list):
        for item in body:
            yield from _entries(item, depth - 1)
    elif depth and isinstance(body, Mapping):
        for key, value in body.items():
            if isinstance(value, str | int):
                yield key, value
            elif key == "failed_generation" and value is not None:
                yield key, json.dumps(value, ensure_ascii=False, default=str)
            elif key not in _ECHOES:
                yield from _entries(value, depth - 1)


def _status(errors: list[BaseException], in_body: list[Any], text: str) -> int | None:
    holders = [holder for each in errors for holder in (each, field(each, "response"))]
    stated = [field(holder, name) for holder in holders for name in ("status_code", "code")]
    in_text = _STATUS_IN_TEXT.findall(text[:200].partition("{")[0])
    in_text += re.findall(r"\(status code: (\d+)\)$", text[-20:])
    for value in (*stated, *in_body, *in_text):
        if isinstance(value, str | int) and re.fullmatch(r"[45]\d\d", f"{value}"):
            return int(value)
    return None


def _retry_after(errors: list[BaseException], delays: list[Any]) -> float | None:
    for headers in map(_headers_of, errors):
        for name, seconds_each in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
            with suppress(KeyError, ValueError):
                return max(0.0, float(headers[name]) * seconds_each)
        with suppress(KeyError, ValueError):
            return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    with suppress(IndexError, ValueError):
        return max(0.0, float(str(delays[0]).removesuffix("s")))
    return None


def _headers_of(error: BaseException) -> dict[str, str]:
    response = field(error, "response")
    if isinstance(response, Mapping):
        given = response.get("ResponseMetadata", {}).get("HTTPHeaders") or response.get("headers")
    else:
        given = getattr(response, "headers", None) or field(error, "headers")
    pairs = given.items() if isinstance(given, Mapping) else ()
    return {str(name).lower(): str(value) for name, value in pairs}
