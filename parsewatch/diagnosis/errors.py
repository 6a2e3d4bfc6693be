"""An error's own words, without the output, input or request that it repeats."""

import json
import re
from os.path import commonprefix
from typing import get_args

from pydantic import ValidationError
from pydantic_core.core_schema import ErrorType

from parsewatch.libraries.exceptions import ValidationIssues

MAX_ERROR_CHARACTERS = 4000
OUTPUT = "<output>"
STOCK_TYPES = frozenset(get_args(ErrorType)) - {"value_error", "assertion_error"}
"""The issues whose messages pydantic writes, and not a user's validator."""
_MAX_CLEANINGS = 10
_SCANNED_CHARACTERS = 50_000
_SHORTEST_ECHO = 8
_ECHO_PROBE = 24

# How LangChain's parsers and agents quote the output: the words before it, and those after.
_QUOTATIONS = (
    ("Invalid json output:", ""),
    (" from completion", ". Got: "),
    ("Could not parse LLM output:", ""),
    ("a parse-able action:", ""),
    ("Could not parse datetime string:", ""),
    ("Could not parse output:", ""),
    ("Could not parse tool input:", " because "),
    (" arguments:\n", "\n\nare not valid JSON"),
    (". Received", None),
    (" in received:", ""),
    ("Response '", "' is not one of the expected values"),
    ("Got invalid return object. Expected markdown code snippet with JSON object, but got:", ""),
    (" to be present, but got", ""),
    (" with kwargs", " with error:"),
)
# Each pattern is tried only where its word is, which is far quicker to search for.
_NOISE = [
    (word, re.compile(pattern, re.IGNORECASE | re.MULTILINE))
    for word, pattern in (
        ("for troubleshooting", r"For troubleshooting, visit:? \S*+"),
        ("for further information", r"For further information visit \S*+"),
        ("input_value=", r", input_value=[^\n]{0,300}, input_type=[\w.]++(?=\])"),
        ("input_value=", r",? input_value=[^\n]*+"),
        ("headers", r"\b(?:response |request )?headers['\"]?\s?[:=][^\n]*+"),
        ("authorization: ", r"^authorization: [^\n]*+"),
        ("cookie: ", r"^(?:set-)?cookie: [^\n]*+"),
        ("x-", r"^x-[\w-]{1,60}: [^\n]*+"),
        *(
            (word, rf"\b{word}['\"]?\s?[:=](?s:.*)")
            for word in ("request body", "received messages", "failed_generation")
        ),
        ("on instance", r"^On instance\b(?s:.*)"),
    )
]
_INVALID_JSON = re.compile(r"(?:OutputParserException: )?Invalid json output:")
_YAML_EXCERPT = re.compile(r"(, line \d++, column \d++):\n[^\n]*+\n *+\^")
_DOCUMENT = re.compile(r"(?:\[\s?)?\{\s*+\\?[\"'][^\"'\n]{0,120}[\"']\s?:")
_BODY_WORDS = re.compile(
    r"""["'](?:message|msg|detail|error|code|type|status)["']\s?:\s?"""
    r"""(?:"((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)')"""
)
_ECHOED_PART = re.compile(r"""["'](?:input|body|request|messages|failed_generation)["']\s?:""")
_HAS_BODY = re.compile(r"\b[45]\d\d\b[^{\n]{0,80}\{|^[\w: ]{0,60}\{\s*+[\"'](?:error|type)[\"']")
_QUOTING_NO_OUTPUT = STOCK_TYPES - {"union_tag_invalid"}
_PLAIN_PLACE = re.compile(r"[\w.]{0,200}")


def describe_error(error: BaseException | str | None, output: str | None = "") -> str:
    """The error's type, location and message. Describing the result again changes nothing."""
    if from_structure := _validation_text(error):
        return from_structure
    text = text_of(error)
    if usual := _INVALID_JSON.match(text):
        return f"{usual[0]} {OUTPUT}"
    for _ in range(_MAX_CLEANINGS):
        shorter = _cleaned(text, output or "")
        if shorter == text:
            break
        text = shorter
    return text


def _validation_text(error: object) -> str | None:
    """The commonest error, put together from its parts, ten times faster than cleaning its text."""
    is_wrapped = type(error).__name__ == "OutputParserException"
    invalid = getattr(error, "__cause__", None) if is_wrapped else error
    if not isinstance(invalid, ValidationError):
        return None
    issues = invalid.errors(include_url=False, include_context=False, include_input=False)
    lines = [f"{len(issues)} validation error{'s' * (len(issues) > 1)} for {invalid.title}"]
    for issue in issues:
        place = ".".join(map(str, issue["loc"]))
        # A validator's own message, or a key of the model's, may quote anything.
        if issue["type"] not in _QUOTING_NO_OUTPUT or not _PLAIN_PLACE.fullmatch(place):
            return None
        lines += [place] * bool(place) + [f"  {issue['msg']} [type={issue['type']}]"]
    return (f"{type(error).__name__}: " + "\n".join(lines))[:MAX_ERROR_CHARACTERS].rstrip()


def text_of(error: BaseException | str | None) -> str:
    if error is None or isinstance(error, str):
        return error or ""
    if isinstance(error, ValidationIssues):  # the app raised no such class
        return str(error)
    name = type(error).__name__
    try:
        message = str(error)
    except Exception:
        return name
    return f"{name}: {message}" if message else name


def _cleaned(text: str, output: str) -> str:
    text = _without_echoes(_without_quotation(text), output)[:_SCANNED_CHARACTERS]
    text = _without_documents(_YAML_EXCERPT.sub(r"\1", _without_noise(_without_body(text))))
    lines = filter(None, map(str.rstrip, text.split("\n")))
    return "\n".join(lines).strip()[:MAX_ERROR_CHARACTERS]


def _without_noise(text: str) -> str:
    lowered = text.lower()
    for word, noise in _NOISE:
        if word in lowered:
            text = noise.sub("", text)
    return text


def _without_quotation(text: str) -> str:
    head = text[:500]
    found = [
        (head.find(before), before, after)
        for before, after in _QUOTATIONS
        if before in head and (after in text if after is not None else "BooleanOutput" in head)
    ]
    if not found:
        return text
    place, before, after = min(found, key=lambda each: each[0])
    start = place + len(before)
    end = text.rfind(after, start) if after else len(text)
    gap = "" if before[-1] in "'\n" else " "
    return f"{text[:start]}{gap}{OUTPUT}{text[end:]}" if end >= 0 else text


def _without_echoes(text: str, output: str) -> str:
    output = output.strip()
    if not output or output in OUTPUT:
        return text
    if len(output) < _SHORTEST_ECHO:
        # So short a text may be a word of the message itself.
        return text.removesuffix(output) + OUTPUT if text.endswith(f": {output}") else text
    if not any(form[:_ECHO_PROBE] in text for form in _forms(output[:_ECHO_PROBE])):
        return text
    for form in _forms(output):
        text = text.replace(form, OUTPUT)
        if (start := text.find(form[:_ECHO_PROBE])) >= 0:
            echo = commonprefix([text[start:], form])  # noqa: RUF071
            text = text[:start] + OUTPUT + text[start + len(echo) :]
    return text


def _forms(output: str) -> list[str]:
    """The ways in which a message may quote a text. `repr` escapes `'` only beside a `"`."""
    in_json = (json.dumps(output, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False))
    return list(dict.fromkeys((output, repr(output)[1:-1], repr(output + '"')[1:-2], *in_json)))


def _without_body(text: str) -> str:
    """Keeps the message and codes of a provider's JSON body, which may also echo the request."""
    found = _HAS_BODY.search(text[:500]) if "{" in text[:500] else None
    start = text.find("{", found.start()) if found else -1
    if start < 0 or not _DOCUMENT.match(text, start):
        return text
    body = _ECHOED_PART.split(text[start:], maxsplit=1)[0]
    words = dict.fromkeys(double or single for double, single in _BODY_WORDS.findall(body))
    return text[:start] + "; ".join(word for word in words if word not in ("", "error"))


def _without_documents(text: str) -> str:
    """Drops JSON and dict literals: the output, serialised anew."""
    found = _DOCUMENT.search(text)
    if not found:
        return text
    pieces, position = [], 0
    while found:
        limit = text.find(" [type=", found.end())
        limit = len(text) if limit < 0 else limit
        last = max(text.rfind("}", found.end(), limit), text.rfind("}]", found.end(), limit) + 1)
        pieces += [text[position : found.start()], OUTPUT]
        position = last + 1 if last > 0 else limit
        found = _DOCUMENT.search(text, position)
    return "".join(pieces) + text[position:]
