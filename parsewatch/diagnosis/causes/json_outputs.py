"""Diagnoses an output that was meant to be JSON."""

import re
from functools import partial
from typing import Any

from parsewatch.diagnosis.causes.fields import field_findings
from parsewatch.diagnosis.causes.losses import find_losses
from parsewatch.diagnosis.causes.restarts import find_restart
from parsewatch.diagnosis.causes.specimen import Specimen
from parsewatch.diagnosis.causes.whole_outputs import (
    find_refusal,
    judge_ending,
    spanning,
    wrong_format,
)
from parsewatch.diagnosis.parser_kinds import STRICT_PARSERS
from parsewatch.diagnosis.reading.envelope import Envelope, open_envelope
from parsewatch.diagnosis.reading.lenient import REJECTED, parse_leniently
from parsewatch.diagnosis.reading.reader import (
    BAD_ESCAPE,
    DELIMITER,
    DIALECT,
    FULLWIDTH,
    Payload,
    locate,
)
from parsewatch.diagnosis.schema.compiled import fold
from parsewatch.diagnosis.schema.error_issues import placed
from parsewatch.diagnosis.schema.validation import UNKNOWN, Issue, check
from parsewatch.libraries.output_forms import has_call_tag, tool_called_in
from parsewatch.records import Finding

_TOOL_PROTOCOL = "response.tool_protocol"
_UNKNOWN_TOOL = re.compile(r"unknown tool|not a valid tool|tool .{0,80}not found", re.IGNORECASE)
_SEVERAL_CALLS = re.compile(r"MultipleStructuredOutputs|multiple structured responses")
_AT_THE_EDGE = re.compile(r"line 1 column 1\b|Extra data|trailing characters")
_STRICT_ERROR = re.compile(
    r"JSONDecodeError|Invalid JSON:|json_invalid|line \d+ column \d+ \(char|JSON is malformed"
)
_ENDS_AS_IF_WHOLE = re.compile(r"(?:\n[}\]]|```)\Z")
_FENCES = re.compile(r"```\w*|~~~\w*|`|\bjson\b", re.IGNORECASE)
_TAGS = re.compile(r"</?[\w|:-]{1,40}>")
_READ_WRONGLY = ((BAD_ESCAPE, "garbled"), (DIALECT, "quote_token"))
_TOOL_NAME = re.compile(r"[\w-]+")
_STAND_IN = '{"payload": 0}'


def is_unknown_tool(specimen: Specimen) -> bool:
    title = specimen.title
    if specimen.message or specimen.tool_name is None or title is None:
        return bool(_UNKNOWN_TOOL.search(specimen.message[:200]))
    return specimen.parser == "tools" and fold(title) != fold(specimen.tool_name)


def json_findings(specimen: Specimen, envelope: Envelope) -> list[Finding]:
    payloads = envelope.payloads
    if whole := _judge_edit(specimen, envelope) or _judge_whole(specimen, envelope):
        return [whole]
    if not payloads:
        return field_findings(
            placed(specimen.issues, UNKNOWN), UNKNOWN, specimen.schema, lambda _: {}
        )
    # A lenient parser's judgement says nothing of what it dropped, so see what it returned.
    is_strict = specimen.parser in STRICT_PARSERS or bool(_STRICT_ERROR.search(specimen.message))
    payload = payloads[0]
    if specimen.ok and not is_strict and _lost_nothing(specimen, payloads):
        return _field_findings(specimen, payload)
    was_validated = any(issue.type != "json_invalid" for issue in specimen.issues)
    if specimen.parser == "custom" and was_validated and len(payloads) == 1 and payload.closed:
        specimen.issues = _beneath_wrapper(specimen.issues, payload.value)
        return _field_findings(specimen, payload, as_reported=True)  # it got past all around it
    around = _judge_envelope(specimen, envelope, is_strict)
    if around and len(payloads) > 1:
        return [around]
    syntax = _judge_syntax(specimen, payload, is_strict)
    if syntax and specimen.parser == "custom" and not _AT_THE_EDGE.search(specimen.message):
        around = None  # a parser of the user's may well expect it
    fields = _field_findings(specimen, payload, as_reported=not (around or syntax))
    if not (specimen.ok or around or syntax or fields) and specimen.parser != "custom":
        # The parser is stricter than its kind suggests.
        around = _judge_envelope(specimen, envelope, True) if not specimen.message else None
        syntax = _judge_syntax(specimen, payload, True)
    return [*filter(None, (around, syntax)), *fields]


def _beneath_wrapper(issues: list[Issue], value: Any) -> list[Issue]:
    """Where a parser validated what lies under the only key, its paths lack that key."""
    if not isinstance(value, dict) or len(value) != 1:
        return issues
    ((key, inner),) = value.items()
    named = [issue.path[0] for issue in issues if issue.path and issue.type != "missing"]
    if named and isinstance(inner, dict) and all(name != key and name in inner for name in named):
        return [issue._replace(path=(key, *issue.path)) for issue in issues]
    return issues


def _judge_edit(specimen: Specimen, envelope: Envelope) -> Finding | None:
    """An answer that the model finished, and of which the parser got only a broken piece."""
    written, passed_on = specimen.circumstances.unedited, specimen.circumstances.edited
    if written is None or passed_on.strip() not in written:
        return None
    if specimen.parser == "custom" and not specimen.schema.keys:
        return None
    if passed_on and any(each.closed and not each.garbled for each in envelope.payloads):
        return None
    if not any(each.is_certain for each in open_envelope(written, specimen.schema).payloads):
        return None
    return Finding("envelope.surrounding_text", shape="cut_by_app")


def _judge_whole(specimen: Specimen, envelope: Envelope) -> Finding | None:
    text, payloads = specimen.text, envelope.payloads
    has_object = any(isinstance(each.value, dict | list) for each in payloads)
    if not has_object and (refusal := find_refusal(text, envelope)):
        return refusal
    is_whole = bool(payloads) and payloads[-1].closed
    is_broken = bool(payloads) and not payloads[0].is_certain and not specimen.was_stopped
    if is_broken and (restart := find_restart(text, payloads[0])):
        return restart
    if not is_whole or specimen.was_stopped or (not specimen.ok and text[-1:].isspace()):
        is_open = bool(payloads) and not is_whole and not _only_looks_cut(text, payloads[-1])
        ending = judge_ending(specimen, envelope, is_open=is_open)
        # A provider closes cut-off tool arguments itself, so theirs only look whole.
        is_kept = is_whole and specimen.ok and specimen.tool_name is None
        is_harmless = is_kept and ending and ending.category == "response.truncated"
        if (
            ending
            and not is_harmless
            and (specimen.tool_name is None or text.strip() or specimen.was_stopped)
        ):
            return ending
    was_called = specimen.tool_name is not None or specimen.issues
    if specimen.parser == "tools" and not (
        was_called
        or _STRICT_ERROR.search(specimen.message)
        or _SEVERAL_CALLS.search(specimen.message)
    ):
        shape = "markup" if _has_call_markup(specimen) else "as_text" if has_object else "no_call"
        return spanning(_TOOL_PROTOCOL, shape, text, 0, len(text))
    if not specimen.ok and is_unknown_tool(specimen):
        shape = "mangled_name" if _is_name_mangled(specimen) else "unknown_tool"
        return Finding(_TOOL_PROTOCOL, shape=shape)
    if payloads or (specimen.issues and specimen.parser == "custom"):
        return None
    if specimen.parser == "custom" and not (
        specimen.schema.keys or "json" in specimen.message.lower()
    ):
        return None
    return wrong_format(text, envelope) if specimen.parser != "custom" or not specimen.ok else None


def _has_call_markup(specimen: Specimen) -> bool:
    """Whether the model did call a tool, in a notation that the server did not read."""
    text, title = specimen.text, specimen.title
    tools = {title: {"properties": specimen.schema.properties}} if title else {}
    return has_call_tag(text) or tool_called_in(text, tools) is not None


def _is_name_mangled(specimen: Specimen) -> bool:
    """Whether the server left something stuck to the name, such as a special token."""
    name, title = specimen.tool_name, specimen.title
    return bool(name and (not _TOOL_NAME.fullmatch(name) or (title and name.count(title) > 1)))


def _only_looks_cut(text: str, payload: Payload) -> bool:
    """Whether the model did finish, and left a quote or a bracket out on the way."""
    tail = text[-200:].rstrip()
    return (
        payload.end < len(text)
        or bool(_ENDS_AS_IF_WHOLE.search(tail))
        or (payload.garbled and tail.endswith("}"))
    )


def _lost_nothing(specimen: Specimen, payloads: list[Payload]) -> bool:
    first = payloads[0]
    if any(each.value != first.value for each in payloads[1:]):
        return False
    if any(fault in first.faults for fault in _READ_WRONGLY):
        return False
    if specimen.parser == "custom":  # It may well be more able than LangChain's.
        return True
    if not first.closed and not specimen.text[: first.end].rstrip().endswith(('"', "}", "]")):
        return specimen.text.count('"', first.start) % 2 == 0 and _is_returned(specimen.text, first)
    return _is_returned(specimen.text, first)


def _is_returned(text: str, payload: Payload) -> bool:
    returned: Any = parse_leniently(text)
    if returned is REJECTED:  # Something more able accepted it.
        return payload.closed
    return bool(returned == payload.value) or "NaN" in text or "Infinity" in text


def _judge_envelope(specimen: Specimen, envelope: Envelope, is_strict: bool) -> Finding | None:
    text, payloads = specimen.text, envelope.payloads
    first = payloads[0]
    before, after = text[: first.start], text[first.end :]
    if len(payloads) == 1 and not before.strip() and not after.strip():
        return None
    is_removed = not is_strict and parse_leniently(before + _STAND_IN + after) == {"payload": 0}
    if envelope.reasoning and not is_removed:
        return spanning("envelope.reasoning_block", "", text, *envelope.reasoning)
    if len(payloads) > 1:
        other = next((each for each in payloads if each.value != first.value), None)
        if other or not is_removed:
            second, shape = other or payloads[1], "different" if other else "repeated"
            return Finding(
                "envelope.multiple_objects", start=second.start, end=second.end, shape=shape
            )
    if is_removed or (not first.closed and not before.strip()):
        return None
    words = _FENCES.sub("", before + " " + after).strip()
    shape = "fence" if not words else "prose" if _TAGS.sub("", words).strip() else "tags"
    is_before = _FENCES.sub("", before).strip() if words else before.strip()
    span = (0, first.start) if is_before else (first.end, len(text))
    return spanning("envelope.surrounding_text", shape, text, *span)


def _judge_syntax(specimen: Specimen, payload: Payload, is_strict: bool) -> Finding | None:
    faults = dict(payload.faults)
    # LangChain reads tool arguments, like text, with raw line breaks allowed.
    if not is_strict or (
        specimen.parser == "tools" and (specimen.ok or specimen.issues or len(faults) > 1)
    ):
        faults.pop((BAD_ESCAPE, "control_character"), None)
    if faults:
        return min(faults.values(), key=lambda each: (each.category != FULLWIDTH, each.start))
    if payload.closed:
        return None
    end = len(specimen.text[: payload.end].rstrip())
    return Finding(DELIMITER, start=max(end - 20, payload.start), end=end, shape="unclosed")


def _field_findings(
    specimen: Specimen, payload: Payload, *, as_reported: bool = False
) -> list[Finding]:
    value, schema = payload.value, specimen.schema
    places = partial(locate, specimen.text, payload)
    if as_reported and specimen.issues:
        issues = placed(specimen.issues, value, schema)
    elif payload.garbled or not payload.closed:
        return []
    else:
        issues = check(schema, value) if not specimen.ok or specimen.parser == "json" else []
    findings = field_findings(issues, value, schema, places) if issues else []
    if specimen.ok and not issues and specimen.parser != "custom":  # That may read other keys.
        findings = find_losses(value, schema, specimen.user_code, places)
    swallowed = next((each for each in findings if each.shape == "swallowed"), None)
    if swallowed and (specimen.parser == "tools" or specimen.tool_name):
        start, end, name = swallowed.start, swallowed.end, swallowed.field or ""
        return [Finding(_TOOL_PROTOCOL, start=start, end=end, shape="swallowed", detail=name)]
    return findings
