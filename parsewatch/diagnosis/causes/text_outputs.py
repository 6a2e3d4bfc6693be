"""Diagnoses outputs to the parsers of plain text: ReAct, boolean, enum, datetime and list."""

import re
from datetime import datetime

from parsewatch.diagnosis.causes.specimen import Specimen
from parsewatch.diagnosis.causes.values import in_ascii, is_misspelt, judge_absence, judge_date
from parsewatch.diagnosis.causes.whole_outputs import spanning, wrong_format
from parsewatch.diagnosis.reading.envelope import Envelope
from parsewatch.diagnosis.reading.reader import FULLWIDTH
from parsewatch.records import Finding

_DATETIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"
_ACTION = re.compile(r"Action\s*+\d*+\s*+:")
_ACTION_INPUT = re.compile(r"Action\s*+\d*+\s*+Input\s*+\d*+\s*+:")
_FINAL_ANSWER = "Final Answer:"
_YES_OR_NO = re.compile(r"\b(?:yes|no)\b", re.IGNORECASE)
_LISTED_CHOICES = re.compile(r"'([^']*)'")
_BULLET = re.compile(r"^[ \t]*+(?:[-*•]|\d++[.、)])\s", re.MULTILINE)
_WIDE_COMMA = re.compile("[，、；]")
_PREAMBLE = re.compile(
    r"\s*+(?:sure|certainly|of course|here (?:is|are)|here's|the following|好的|以下)"
    r"[^:：\n]{0,120}[:：]",
    re.IGNORECASE,
)


def accepts(specimen: Specimen, text: str) -> bool:
    """What LangChain's parser of this kind says, with its default settings."""
    match specimen.parser:
        case "react":
            return _has_action(text) != (_FINAL_ANSWER in text)
        case "boolean":
            return len({word.lower() for word in _YES_OR_NO.findall(text)}) == 1
        case "enum":
            choices = _choices(specimen)
            return text.strip() in choices if choices else not specimen.message
        case "datetime":
            try:
                datetime.strptime(text.strip(), _DATETIME_FORMAT)  # noqa: DTZ007
            except ValueError:
                return False
    return True


def text_findings(specimen: Specimen, envelope: Envelope) -> list[Finding]:
    text = specimen.text
    if specimen.parser == "list":
        return _list_findings(specimen, envelope)
    if specimen.ok:
        return []
    if not accepts(specimen, text) and accepts(specimen, in_ascii(text)):
        return [first_fullwidth(text, "：" if specimen.parser == "react" else "")]
    answer = envelope.answer(text).strip()
    if envelope.reasoning and (specimen.parser != "react" or accepts(specimen, answer)):
        return [spanning("envelope.reasoning_block", "", text, *envelope.reasoning)]
    if specimen.parser == "react":
        if _FINAL_ANSWER in text and _has_action(text):
            start = text.index(_FINAL_ANSWER)
            end = start + len(_FINAL_ANSWER)
            return [spanning("response.tool_protocol", "react_conflict", text, start, end)]
        return [spanning("response.tool_protocol", "react_missing", text, 0, len(text))]
    finding = _judge_answer(specimen, answer)
    finding.start = text.find(answer)
    finding.end = finding.start + len(answer)
    return [finding]


def first_fullwidth(text: str, marks: str = "") -> Finding:
    """The first of these marks, or else the first mark that has an ASCII form."""
    changed = (
        n for n, pair in enumerate(zip(text, in_ascii(text), strict=True)) if pair[0] != pair[1]
    )
    place = next((text.index(mark) for mark in marks if mark in text), None)
    place = next(changed, 0) if place is None else place
    shape = "quote" if text[place] in "“”‘’" else "separator"
    return Finding(FULLWIDTH, start=place, end=place + 1, shape=shape)


def _has_action(text: str) -> bool:
    action = _ACTION.search(text)
    return bool(action and _ACTION_INPUT.search(text, action.end()))


def _choices(specimen: Specimen) -> list[str]:
    listed = specimen.message.partition("expected values: ")[2]
    choices = [str(choice) for branch in specimen.schema.branches for choice in branch.choices]
    return choices or _LISTED_CHOICES.findall(listed)


def _judge_answer(specimen: Specimen, answer: str) -> Finding:
    if specimen.parser == "enum" and is_misspelt(answer, _choices(specimen)):
        return Finding("value.enum_miss", shape="case")
    if absence := judge_absence(answer):
        return absence
    if specimen.parser == "datetime":
        return judge_date(answer)
    return Finding("value.enum_miss", shape="boolean" if specimen.parser == "boolean" else "other")


def _list_findings(specimen: Specimen, envelope: Envelope) -> list[Finding]:
    """List parsers reject nothing, so their failures are silent."""
    text = specimen.text
    if _BULLET.search(text):  # Right for the numbered and the Markdown parser.
        return [] if specimen.ok else [wrong_format(text, envelope)]
    if envelope.reasoning:
        return [spanning("envelope.reasoning_block", "", text, *envelope.reasoning)]
    if preamble := _PREAMBLE.match(text):
        return [spanning("envelope.surrounding_text", "prose", text, *preamble.span())]
    if text.lstrip().startswith("```"):
        return [spanning("envelope.surrounding_text", "fence", text, 0, text.index("```") + 3)]
    if "," not in text and _WIDE_COMMA.search(text):
        return [first_fullwidth(text, "，、；")]
    is_json = text.lstrip().startswith(('["', "['", '{"'))
    return [wrong_format(text, envelope)] if is_json or not specimen.ok else []
