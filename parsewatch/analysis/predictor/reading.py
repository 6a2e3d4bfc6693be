"""What a response's text says about its fate, whether it is whole or only begun."""

import json
import re
from typing import Literal, NamedTuple

from msgspec import Struct
from pydantic_core import from_json, to_json

from parsewatch.diagnosis import PARSERS, examine
from parsewatch.diagnosis.parser_kinds import JSON_PARSERS, STRICT_PARSERS
from parsewatch.diagnosis.reading.reader import first_fault
from parsewatch.diagnosis.schema.text import schema_name
from parsewatch.diagnosis.taxonomy import CATEGORIES, describe
from parsewatch.records import Finding

Outlook = Literal["sound", "open", "astray", "doomed"]

_SCHEMA_FAMILIES = ("shape.", "value.")
_MENDED_BY_MORE_TEXT = ("shape.missing_field", "value.item_count")
# The key that these miss may yet come.
_SUSPECT = ("shape.key_mismatch", "shape.wrong_nesting", "shape.schema_echo")
_READ_PAST_A_BREAK = 200

_decode = json.JSONDecoder(strict=False).raw_decode
_FENCE = re.compile(r"```([A-Za-z]{0,20})\s*")
_HALF_A_TOKEN = re.compile(r"[-+.\w]{0,9}\s*")
_OPEN_NUMBER = re.compile(r"(?<=[:,\[])\s*[-+.\deE]+\Z")


class Contract(Struct, frozen=True, array_like=True):
    """What judges a response."""

    parser: str = "pydantic"
    schema: str | None = None


class Reading(NamedTuple):
    outlook: Outlook
    """The same few words for every chain and model, so what they mean carries over to new ones."""
    lead: str = ""
    """What comes before the payload."""
    state: str = ""
    finding: Finding | None = None
    payload: str = ""

    @property
    def sign(self) -> str:
        cause = (self.finding.category, self.finding.field) if self.finding else ""
        return f"{self.outlook} {self.lead} {self.state} {cause}"

    def in_words(self) -> str | None:
        if found := self.finding:
            title, _ = describe(found.category, found.shape, [found.field], found.detail)
            category = CATEGORIES[found.category]
            words = category.meaning if title == category.label else f"{title}."
            return f"{words} The parser lets this pass." if self.outlook == "sound" else words
        if self.lead == "tag":
            return "The reply opens with a tag, such as `<think>`, and not with the answer."
        if self.outlook == "astray":
            return "The reply opens with other text, and not with the answer."
        return "The text breaks none of the parser's rules." if self.outlook == "sound" else None


def fails(accepted: bool, findings: tuple[Finding, ...], contract: Contract) -> bool:
    """What is predicted: a rejection, or a break of the schema that the parser did not check."""
    unchecked = contract.parser == "json" and contract.schema is not None
    return not accepted or any(unchecked or _breaks_schema(finding) for finding in findings)


def _breaks_schema(finding: Finding) -> bool:
    return finding.category.startswith(_SCHEMA_FAMILIES)


def read_whole(text: str, contract: Contract, masked: tuple[Finding, ...] | None = None) -> Reading:
    """`masked` holds the findings of the original, where the text is a masked copy."""
    accepted, findings = _examine(text, contract, masked)
    doomed = fails(accepted, findings, contract)
    return Reading("doomed" if doomed else "sound", finding=next(iter(findings), None))


def read_start(text: str, contract: Contract, masked: tuple[Finding, ...] | None = None) -> Reading:
    """Only what no further text can mend counts against a response that is still arriving."""
    lead, payload = _split(text.lstrip())
    if contract.parser not in JSON_PARSERS:
        return Reading("open", lead, contract.parser)
    state, finding = _syntax(payload)
    if lead and contract.parser in STRICT_PARSERS:
        return Reading("doomed", lead, state, Finding("envelope.surrounding_text"), payload)
    if lead not in ("", "fence", "words, fence"):
        return Reading("astray", lead, state, payload=payload)
    if state == "open":
        finding = _fault_so_far(payload, contract, masked)
        if finding is None:
            return Reading("open", lead, state, payload=payload)
        return Reading(
            "astray" if finding.category in _SUSPECT else "doomed", lead, state, finding, payload
        )
    if state == "not begun":
        return Reading("open", lead, state)
    if finding and finding.start is not None:  # A parser makes nothing of what follows a break.
        text = text[: len(text) - len(payload) + finding.start + _READ_PAST_A_BREAK]
    whole = read_whole(text, contract, masked)
    if whole.outlook == "doomed":
        return Reading("doomed", lead, state, finding or whole.finding, payload)
    return Reading("sound", lead, state, payload=payload)


def _split(text: str) -> tuple[str, str]:
    """The kind of lead, and the text from where the payload is due."""
    if text.startswith(("{", "[")):
        return "", text
    if "```".startswith(text):
        return "fence", ""
    if fence := _FENCE.search(text):
        payload = text[fence.end() :]
        is_json = fence[1] in ("", "json") or "json".startswith(text[fence.start(1) :])
        if is_json and payload[:1] in "{[":
            return "words, fence" if fence.start() else "fence", payload
        return "other fence", ""
    return "tag" if text.startswith("<") else "words", "".join(text.partition("{")[1:])


def _syntax(payload: str) -> tuple[str, Finding | None]:
    if not payload:
        return "not begun", None
    try:
        end = _decode(payload)[1]
    except json.JSONDecodeError as error:
        rest = payload[error.pos :]
        if error.msg.startswith("Unterminated") or _HALF_A_TOKEN.fullmatch(rest):
            return "open", None
        return "broken", Finding(_category_of_break(payload, error.pos), start=error.pos)
    except (ValueError, RecursionError):  # a number too long, or nesting too deep
        return "broken", Finding("other")
    return "followed" if payload[end:].strip("` \t\r\n") else "closed", None


def _category_of_break(payload: str, place: int) -> str:
    fault = first_fault(payload[: place + _READ_PAST_A_BREAK])
    return fault.category if fault else "other"


def _fault_so_far(
    payload: str, contract: Contract, masked: tuple[Finding, ...] | None
) -> Finding | None:
    """The first fault among the values that are already complete."""
    if contract.schema is None:
        return None
    # The last number may have more digits to come.
    settled = payload[:-40] + _OPEN_NUMBER.sub("", payload[-40:])
    try:
        value = from_json(settled, allow_partial=True)
    except (ValueError, TypeError):  # a raw line break or a lone surrogate in a string
        return None
    if not value:
        return None
    closed = to_json(value).decode()
    for finding in _examine(closed, contract, masked)[1]:
        just_opened = finding.category == "value.null_or_empty" and closed[
            finding.start : finding.end
        ] in ("[]", "{}")
        if _breaks_schema(finding) and not (
            just_opened or finding.category in _MENDED_BY_MORE_TEXT
        ):
            return finding
    return None


def _examine(
    text: str, contract: Contract, masked: tuple[Finding, ...] | None
) -> tuple[bool, tuple[Finding, ...]]:
    tool_name = schema_name(contract.schema) or "tool" if contract.parser == "tools" else None
    # An import may name any parser, and a call that the provider ended never reached its own.
    known = contract.parser in PARSERS and contract.parser != "provider"
    found = examine(
        text, contract.schema, parser=contract.parser if known else "pydantic", tool_name=tool_name
    )
    if masked is None or not found.findings:
        return found.ok, found.findings
    # `[email]` is no address: a fault that the mask made is not one that serving would see.
    real = {finding.field for finding in masked}
    findings = tuple(f for f in found.findings if f.field in real or not _breaks_schema(f))
    return found.ok or not findings, findings
