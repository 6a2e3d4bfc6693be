"""From an output and what is known of it to a judgement and its findings."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from parsewatch.diagnosis.causes import markup_outputs, text_outputs
from parsewatch.diagnosis.causes.fields import field_findings
from parsewatch.diagnosis.causes.json_outputs import is_unknown_tool, json_findings
from parsewatch.diagnosis.causes.losses import find_losses
from parsewatch.diagnosis.causes.providers import finish_in_error, is_from_provider, judge_request
from parsewatch.diagnosis.causes.specimen import Circumstances, Specimen
from parsewatch.diagnosis.causes.values import without_values
from parsewatch.diagnosis.causes.whole_outputs import find_refusal, judge_ending
from parsewatch.diagnosis.errors import describe_error
from parsewatch.diagnosis.parser_kinds import JSON_PARSERS, MARKUP_PARSERS, PARSERS, STRICT_PARSERS
from parsewatch.diagnosis.reading.envelope import (
    MAX_CHARACTERS,
    Envelope,
    find_reasoning,
    open_envelope,
)
from parsewatch.diagnosis.reading.escapes import is_misread
from parsewatch.diagnosis.reading.lenient import REJECTED, parse_leniently, parse_strictly
from parsewatch.diagnosis.reading.reader import TooDeepError
from parsewatch.diagnosis.repairing.doubt import doubt_named_in
from parsewatch.diagnosis.repairing.repairs import can_mend
from parsewatch.diagnosis.schema.compiled import SchemaNode, compile_schema
from parsewatch.diagnosis.schema.contract import contract_of
from parsewatch.diagnosis.schema.error_issues import placed, reported_issues
from parsewatch.diagnosis.schema.standard import InvalidSchemaError
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.diagnosis.schema.user_code import UserCode, user_code_of
from parsewatch.diagnosis.schema.validation import UNKNOWN, check
from parsewatch.diagnosis.taxonomy import CATEGORIES, despite_enforcement
from parsewatch.libraries.exceptions import is_about_an_answer
from parsewatch.libraries.finish_reasons import finish_of
from parsewatch.libraries.provider_errors import ProviderError, read_error
from parsewatch.records import Finding

_PRECEDENCE = {category: rank for rank, category in enumerate(CATEGORIES)}
_FLAGGED = {
    "filter": ("provider.content_filter", "reply"),
    "refusal": ("response.refusal", "flag"),
    "malformed": ("response.tool_protocol", "malformed"),
}
_PARSER_BY_ERROR = {
    "xml": re.compile(r"parse XML|ParseError: .*line \d+, column|XMLSyntaxError|ExpatError"),
    "yaml": re.compile(r'in "<unicode string>"|YAMLError'),
    "react": re.compile(r"parse-able action|Missing 'Action"),
    "boolean": re.compile(r"BooleanOutputParser|Ambiguous response\. Both"),
    "enum": re.compile(r"is not one of the expected values"),
    "datetime": re.compile(r"parse datetime string|does not match format|Invalid isoformat"),
}
_REACT_MARKER = re.compile(r"^(?:Thought|Action|Final Answer)\s?[:：]", re.MULTILINE)
_ENDED_EARLY = re.compile(r"EOF while parsing .*column [1-9]|Unterminated string")
_NEVER_MENDED = ("provider.", "response.", "value.", "other")
_MENDED_SHAPES = ("as_text", "markup", "digits", "boolean")
_decode = msgspec.json.Decoder().decode


class Diagnosis(NamedTuple):
    ok: bool
    """The parser's judgement: as given, or else as worked out."""
    findings: tuple[Finding, ...] = ()
    repairable: bool = False
    """The output was rejected, and `repair` would mend it."""
    error: str = ""
    """The error, as `describe_error` gives it."""


_SOUND = Diagnosis(True)
_UNSEEN = Circumstances()


def diagnose(
    output: str | None,
    schema: Any = None,
    error: BaseException | str | None = None,
    finish_reason: str | None = None,
    parser: str = "pydantic",
    tool_name: str | None = None,
    ok: bool | None = None,
) -> list[Finding]:
    """The root causes in a model's output, the main one first. A sound output has none.

    `schema` is a pydantic class, a JSON Schema or None; `error` is what the parser raised, or its
    text; `parser` is one of `PARSERS`; `ok` is that parser's judgement, where it is known.
    """
    return list(
        _examine(
            output, schema, error, finish_reason, parser, tool_name, ok, _UNSEEN, False
        ).findings
    )


def examine(
    output: str | None,
    schema: Any = None,
    error: BaseException | str | None = None,
    finish_reason: str | None = None,
    parser: str = "pydantic",
    tool_name: str | None = None,
    ok: bool | None = None,
    circumstances: Circumstances = _UNSEEN,
) -> Diagnosis:
    """`diagnose`, with the parser's judgement and whether `repair` would mend the output."""
    return _examine(
        output, schema, error, finish_reason, parser, tool_name, ok, circumstances, True
    )


def examine_rejection(
    error: BaseException | str | None, schema: Any = None, finish_reason: str | None = None
) -> Diagnosis:
    """What the error and the finish reason tell of an output that was rejected and not kept."""
    message, issues = describe_error(error), reported_issues(error)
    finish = (None if issues else finish_in_error(message)) or finish_of(finish_reason)
    if finish in _FLAGGED:
        category, shape = _FLAGGED[finish]
        findings = [Finding(category, shape=shape)]
    elif finish in ("length", "aborted") or _ENDED_EARLY.search(message):
        shape = {"length": "token_limit", "aborted": "aborted"}.get(finish or "", "open")
        findings = [Finding("response.truncated", shape=shape)]
    else:
        node = compile_schema(schema_text(schema))
        findings = field_findings(placed(issues, UNKNOWN), UNKNOWN, node, lambda _: {})
        findings.sort(key=lambda finding: _PRECEDENCE[finding.category])
    return Diagnosis(False, tuple(findings) or (Finding("other"),), error=message)


def _examine(
    output: str | None,
    schema: Any,
    error: BaseException | str | None,
    finish_reason: str | None,
    parser: str,
    tool_name: str | None,
    ok: bool | None,
    circumstances: Circumstances,
    try_repair: bool,
) -> Diagnosis:
    text = "" if output is None else output
    if not isinstance(text, str):
        raise TypeError(f"output must be a str, not {type(output).__name__}")
    finish = finish_of(finish_reason)
    may_be_sound = ok is not False and error is None and finish in (None, "stop")
    if may_be_sound and _is_sound(text, schema, parser, tool_name, ok):
        return _SOUND
    if parser not in PARSERS:
        raise ValueError(f"parser must be one of {', '.join(PARSERS)}, not {parser!r}")
    node = compile_schema(schema_text(schema))
    message = describe_error(error, text) if error is not None else ""
    issues = reported_issues(error) if error is not None else []
    failure = read_error(error) if message and not (issues or _is_parsers(error)) else None
    if message and not issues and finish != "filter":  # LangChain calls a filter a refusal
        finish = finish_in_error(message) or finish
    if failure and not text and is_from_provider(failure, message):
        parser = "provider"
    if parser in ("pydantic", "custom"):
        parser = _inferred(parser, text, node, message, bool(issues))
    specimen = Specimen(
        text=text,
        schema=node,
        parser=parser,
        finish=finish,
        tool_name=tool_name,
        ok=bool(ok),
        message=message,
        issues=issues,
        user_code=_user_code(schema, node),
        circumstances=circumstances,
    )
    try:
        if ok is None and error is None:
            specimen.ok = _would_accept(specimen)
        found = _diagnosis(specimen, schema, failure, try_repair)
    except (TooDeepError, RecursionError):
        found = Diagnosis(specimen.ok, _coarse_findings(specimen, "too_deep"))
    for finding in found.findings if specimen.was_enforced else ():
        finding.shape = despite_enforcement(finding.category, finding.shape)
    return Diagnosis(found.ok, found.findings, found.repairable, message)


def _user_code(schema: Any, node: SchemaNode) -> UserCode:
    return user_code_of(schema if node.raw and isinstance(schema, type) else None)


def _is_parsers(error: BaseException | str | None) -> bool:
    if isinstance(error, str):
        return error.startswith(("OutputParserException", "Invalid json output:"))
    return error is not None and is_about_an_answer(error)


def _is_sound(text: str, schema: Any, parser: str, tool_name: str | None, ok: bool | None) -> bool:
    """The quick test that nearly every call in production passes."""
    if parser not in JSON_PARSERS or (parser == "tools" and not (ok and tool_name)):
        return False
    if text.startswith("```") and parser not in STRICT_PARSERS:
        text = text.removeprefix("```json").strip("` \n")
    try:
        value = _decode(text)
        if value is None or is_misread(text):
            return False
        if schema is None:
            return True
        node = compile_schema(schema_text(schema))
        if (not ok or parser == "json") and check(node, value):
            return False
        return not (node.has_optional_keys and find_losses(value, node, _user_code(schema, node)))
    # msgspec's error is no ValueError before 0.21.
    except (msgspec.DecodeError, ValueError, RecursionError, TooDeepError):
        return False


def _inferred(parser: str, text: str, schema: SchemaNode, message: str, has_issues: bool) -> str:
    """The kind of parser that the error, the schema and the text point to."""
    if message and not has_issues:
        if "Invalid json output" in message:
            return parser
        for kind, words in _PARSER_BY_ERROR.items():
            if words.search(message) and not text.lstrip().startswith(("{", "```json")):
                return kind
        if _REACT_MARKER.search(text) and "Could not parse LLM output" in message:
            return "react"
    if parser == "custom" and message and not has_issues:
        root = schema.branches[0]
        if root.choices or root.kind == "boolean":
            return "enum" if root.choices else "boolean"
    return parser


def _would_accept(specimen: Specimen) -> bool:
    parser, text = specimen.parser, specimen.text
    if parser == "provider":
        return False
    if parser not in JSON_PARSERS:
        accepts = markup_outputs.accepts if parser in MARKUP_PARSERS else text_outputs.accepts
        return accepts(specimen, text)
    if parser == "custom" and not specimen.schema.raw:
        return True
    if parser == "tools" and (specimen.tool_name is None or is_unknown_tool(specimen)):
        return False
    if parser == "json_schema" and specimen.finish in ("length", "filter", "refusal"):
        return False
    if parser in STRICT_PARSERS:
        value = parse_strictly(text, allow_line_breaks=parser == "tools")
    else:
        value = parse_leniently(text)
    if value is REJECTED or parser == "json":
        return value is not REJECTED
    return not check(specimen.schema, value) and (value is not None or bool(specimen.schema.raw))


def _diagnosis(
    specimen: Specimen, schema: Any, failure: ProviderError | None, try_repair: bool
) -> Diagnosis:
    if failure and failure.rejects_output:
        return _rejected_by_server(specimen, schema, try_repair)
    if specimen.finish in _FLAGGED:
        category, shape = _FLAGGED[specimen.finish]
        return Diagnosis(specimen.ok, (Finding(category, shape=shape),))
    if specimen.finish == "aborted" and not specimen.text.strip():
        return Diagnosis(specimen.ok, (Finding("provider.unavailable", shape="server"),))
    if specimen.parser == "provider" and specimen.finish != "length":
        cause = judge_request(failure or read_error(specimen.message), specimen.message)
        return Diagnosis(specimen.ok, (cause,))
    if len(specimen.text) > MAX_CHARACTERS or specimen.parser == "provider":
        return Diagnosis(specimen.ok, _coarse_findings(specimen, "too_large"))
    if specimen.parser in JSON_PARSERS:
        envelope = open_envelope(specimen.text, specimen.schema)
        findings = json_findings(specimen, envelope)
    else:
        envelope = find_reasoning(specimen.text)
        findings = _other_findings(specimen, envelope)
    findings.sort(key=lambda finding: _PRECEDENCE[finding.category])
    if specimen.ok:
        return Diagnosis(True, tuple(findings))
    findings = findings or [_unexplained(specimen, envelope)]
    return Diagnosis(
        False, tuple(findings), try_repair and _is_repairable(specimen, schema, envelope, findings)
    )


def _rejected_by_server(specimen: Specimen, schema: Any, try_repair: bool) -> Diagnosis:
    """The fault in the text, where the error gave the text and it shows one."""
    is_json = specimen.parser != "tools" or specimen.tool_name
    if specimen.finish == "length" or (specimen.text and is_json):
        parser = "tools" if specimen.tool_name else "json_schema"
        found = _diagnosis(replace(specimen, parser=parser, message=""), schema, None, try_repair)
        if found.findings and found.findings[0].category != "other":
            return found
    return Diagnosis(specimen.ok, (Finding("response.tool_protocol", shape="unparsed"),))


def _other_findings(specimen: Specimen, envelope: Envelope) -> list[Finding]:
    is_markup = specimen.parser in MARKUP_PARSERS
    if specimen.ok and specimen.parser in ("xml", "boolean", "enum", "datetime"):
        return []  # These accept only a whole answer.
    has_payload = (
        markup_outputs.has_markup(specimen) if is_markup else _REACT_MARKER.search(specimen.text)
    )
    may_refuse = not has_payload and (not specimen.ok or specimen.parser == "list")
    whole = (may_refuse and find_refusal(specimen.text, envelope)) or judge_ending(
        specimen, envelope, is_open=False
    )
    if whole:
        return [whole]
    judge = markup_outputs.markup_findings if is_markup else text_outputs.text_findings
    return judge(specimen, envelope)


def _coarse_findings(specimen: Specimen, limit: str) -> tuple[Finding, ...]:
    """What the ending and the error tell, for an output that is past our own limits."""
    if specimen.ok and not specimen.was_stopped:
        return ()
    if ending := judge_ending(specimen, Envelope([]), is_open=False):
        return (ending,)
    issues = [each for each in specimen.issues if len(each.path) < 50]
    findings = field_findings(placed(issues, UNKNOWN), UNKNOWN, compile_schema(None), lambda _: {})
    return tuple(findings) or (Finding("other", shape=limit),)


def _unexplained(specimen: Specimen, envelope: Envelope) -> Finding:
    if doubt := doubt_named_in(specimen.message):  # `heal` kept the output from its parser
        return Finding(doubt.category, shape=doubt.name.lower())
    value = envelope.payloads[0].value if envelope.payloads else specimen.text.strip()
    detail = without_values(specimen.message, value)
    return Finding("other", shape="message" if detail else "", detail=detail)


def _is_repairable(
    specimen: Specimen, schema: Any, envelope: Envelope, findings: list[Finding]
) -> bool:
    if any(
        each.category.startswith(_NEVER_MENDED) and each.shape not in _MENDED_SHAPES
        for each in findings
    ):
        return False
    # A recorded schema is text. The collector must not run its patterns, which can take forever.
    is_converted = True if isinstance(schema, str) else None
    try:
        contract = contract_of(schema, is_converted=is_converted)
    except InvalidSchemaError:
        return False
    return can_mend(specimen.text, contract, envelope)
