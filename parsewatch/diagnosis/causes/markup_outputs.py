"""Diagnoses outputs that were meant to be XML or YAML."""

import re
from functools import partial
from typing import Any, NamedTuple
from xml.parsers import expat

import yaml

from parsewatch.diagnosis.causes.fields import field_findings
from parsewatch.diagnosis.causes.specimen import Specimen
from parsewatch.diagnosis.causes.text_outputs import first_fullwidth
from parsewatch.diagnosis.causes.whole_outputs import judge_ending, spanning, wrong_format
from parsewatch.diagnosis.reading.envelope import Envelope
from parsewatch.diagnosis.reading.reader import Span, TooDeepError
from parsewatch.diagnosis.schema.error_issues import placed
from parsewatch.diagnosis.schema.validation import Path, check
from parsewatch.records import Finding

_MAX_ALIASES = 30
_XML_TAG = re.compile(r"[<＜][^\W\d][\w:.-]*+(?:[\s/>＞]|\Z)|<\?xml")
_XML_TO_ASCII = str.maketrans("“”‘’＜＞／＝", "\"\"''<>/=")
_XML_ENDS_OPEN = ("no element found", "unclosed token", "unclosed CDATA section")
_YAML_FENCE = re.compile(r"^```(?:ya?ml)?([^`]*+)", re.MULTILINE)
_YAML_KEY = re.compile(r"^(?:- )?[\w\"'-]++[:：]", re.MULTILINE)
_YAML_LINE = re.compile(r"[ \t#-]|[\w\"'-]++[:：]|\Z")
_YAML_TO_ASCII = str.maketrans({"：": ": ", "，": ", ", "“": '"', "”": '"'})
_YAML_KEY_COLON = re.compile(r"^([ -]*+\w++)：", re.MULTILINE)


class _Fault(NamedTuple):
    problem: str
    place: int


def accepts(specimen: Specimen, text: str) -> bool:
    if specimen.parser == "xml":
        return _xml_fault(text[slice(*_xml_span(text))]) is None
    data = _load_yaml(text[slice(*_yaml_span(text))])
    return not isinstance(data, _Fault) and not check(specimen.schema, data)


def markup_findings(specimen: Specimen, envelope: Envelope) -> list[Finding]:
    if specimen.ok:
        return []
    if envelope.reasoning and envelope.reasoning[0] == len(specimen.text) - len(
        specimen.text.lstrip()
    ):
        return [spanning("envelope.reasoning_block", "", specimen.text, *envelope.reasoning)]
    return (_xml_findings if specimen.parser == "xml" else _yaml_findings)(specimen, envelope)


def has_markup(specimen: Specimen) -> bool:
    return bool((_XML_TAG if specimen.parser == "xml" else _YAML_KEY).search(specimen.text))


def _xml_span(text: str) -> Span:
    opening, closing = text.find("```"), text.rfind("```")
    if closing < opening + 3:
        return 0, len(text)
    return opening + (6 if text.startswith("xml", opening + 3) else 3), closing


def _xml_fault(text: str) -> _Fault | None:
    document = text.strip().encode(errors="replace")
    parser = expat.ParserCreate("utf-8")
    parser.EntityDeclHandler = _refuse_entities
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        place = len(document[: max(parser.ErrorByteIndex, 0)].decode(errors="ignore"))
        return _Fault(expat.ErrorString(error.code), len(text) - len(text.lstrip()) + place)
    except ValueError:
        return _Fault("entity", max(text.find("<!ENTITY"), 0))
    return None


def _refuse_entities(*declaration: object) -> None:
    raise ValueError("Entities are not expanded.")


def _xml_findings(specimen: Specimen, envelope: Envelope) -> list[Finding]:
    text = specimen.text
    start, end = _xml_span(text)
    tag = _XML_TAG.search(text, start, end)
    if not tag:
        return [wrong_format(text, envelope)]
    if _xml_fault(text[start:end]) and not _xml_fault(text[start:end].translate(_XML_TO_ASCII)):
        return [first_fullwidth(text, "＜“”‘’＞／＝")]
    findings = []
    if text[start : tag.start()].strip():
        findings.append(spanning("envelope.surrounding_text", "prose", text, start, tag.start()))
    fault = _xml_fault(text[tag.start() : end])
    if not fault:
        return findings
    place = tag.start() + fault.place
    is_open = fault.problem in _XML_ENDS_OPEN and end == len(text)
    if is_open and (ending := judge_ending(specimen, envelope, is_open=True)):
        return [ending]
    if fault.problem.startswith("junk") and _XML_TAG.match(text, place):
        return [spanning("envelope.multiple_objects", "different", text, place, end)]
    closed_at = text.rfind(">", 0, end) + 1
    if place >= closed_at and not _xml_fault(text[tag.start() : closed_at]):
        return findings or [spanning("envelope.surrounding_text", "prose", text, closed_at, end)]
    first, last = max(place - 2, 0), min(place + 10, len(text))
    return [*findings, Finding("syntax.markup", start=first, end=last, shape="xml")]


def _yaml_span(text: str) -> Span:
    indent = len(text) - len(text.lstrip())
    fenced = _YAML_FENCE.search(text[indent:])
    return (indent + fenced.start(1), indent + fenced.end(1)) if fenced else (0, len(text))


class _Loader(yaml.SafeLoader):
    """Gives up on many aliases, which can make a short text into a vast value."""

    aliases = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.aliases += self.check_event(yaml.AliasEvent)
        if self.aliases > _MAX_ALIASES:
            raise TooDeepError
        return super().compose_node(parent, index)


def _load_yaml(text: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        return _Fault(f"{error.context} {error.problem}", mark.index if mark else 0)
    except (yaml.YAMLError, ValueError, TypeError, AttributeError, LookupError, OverflowError):
        # PyYAML lets these through for a bad date, number or tag.
        return _Fault("value", 0)


def _yaml_findings(specimen: Specimen, envelope: Envelope) -> list[Finding]:
    text = specimen.text
    start, end = _yaml_span(text)
    body = text[start:end]
    data = _load_yaml(body)
    is_broken = not isinstance(data, dict | list) or bool(check(specimen.schema, data))
    for converted in (_YAML_KEY_COLON.sub(r"\1: ", body), body.translate(_YAML_TO_ASCII)):
        if is_broken and converted != body and _is_document(specimen, converted):
            return [first_fullwidth(text, "：，“”")]
    if isinstance(data, dict | list):
        issues = placed(specimen.issues, data, specimen.schema) or check(specimen.schema, data)
        return field_findings(issues, data, specimen.schema, partial(_locate_yaml, body, start))
    first_key = _YAML_KEY.search(body)
    if not isinstance(data, _Fault) or not first_key:
        return [wrong_format(text, envelope)]
    place = start + data.place
    if "single document" in data.problem:
        return [spanning("envelope.multiple_objects", "different", text, place, end)]
    is_open = "end of stream" in data.problem or "<stream end>" in data.problem
    if is_open and end == len(text) and (ending := judge_ending(specimen, envelope, is_open=True)):
        return [ending]
    if prose := _yaml_prose(specimen, body, first_key.start()):
        return [spanning("envelope.surrounding_text", "prose", text, *(start + n for n in prose))]
    line_end = text.find("\n", place)
    span = (text.rfind("\n", 0, place) + 1, len(text) if line_end < 0 else line_end)
    return [spanning("syntax.markup", "yaml", text, *span)]


def _is_document(specimen: Specimen, body: str) -> bool:
    data = _load_yaml(body)
    return isinstance(data, dict | list) and not check(specimen.schema, data)


def _yaml_prose(specimen: Specimen, body: str, first_key: int) -> Span | None:
    """The sentences before or after the document, if it is sound without them."""
    last = body.rstrip().rfind("\n\n")
    end = last if last > first_key and not _YAML_LINE.match(body, last + 2) else len(body)
    if not _is_document(specimen, body[first_key:end]):
        return None
    return (0, first_key) if body[:first_key].strip() else (end, len(body))


def _locate_yaml(body: str, offset: int, paths: set[Path]) -> dict[tuple[Path, bool], Span]:
    spans = {}
    root = yaml.compose(body, _Loader)
    for path in paths:
        key, node = None, root
        for step in path:
            if isinstance(node, yaml.MappingNode):
                key, node = next(
                    (pair for pair in node.value if pair[0].value == step), (None, None)
                )
            elif isinstance(node, yaml.SequenceNode) and step in range(len(node.value)):
                key, node = None, node.value[step]
        for is_key, found in ((True, key), (False, node)):
            if found:
                spans[path, is_key] = (
                    offset + found.start_mark.index,
                    offset + found.end_mark.index,
                )
    return spans
