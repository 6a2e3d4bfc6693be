"""Finds the payloads in an output, among its reasoning, prose and fences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from parsewatch.diagnosis.reading.quotes import KEY
from parsewatch.diagnosis.reading.reader import DELIMITER, Payload, Span, read, read_sound
from parsewatch.diagnosis.schema.compiled import SchemaNode, fold
from parsewatch.libraries import reasoning

MAX_CHARACTERS = 1_000_000
MAX_PAYLOADS = 50
_MAX_FALSE_STARTS = 20
_LANDMARK = re.compile(rf"\{{|｛|［|【|{reasoning.MARK_START}")
_OBJECT = re.compile(
    rf"[{{｛]{{1,2}}\s*+(?:(?://|#)[^\n]{{0,200}}\n\s*+)?(?:{KEY}|[^\W\d]\w{{0,60}}\s*+[:：]|\"[^\"]{{0,60}}\Z)"
)
_LIST = re.compile(r"[\[［【]\s*+(?:[{｛\[(\"'“\]\d-]|true|false|null|\Z)")
_LIST_OF_OBJECTS = re.compile(r"\[\s*+\{\s*+[\"'“]")
_CITATION = re.compile(r"[\[【]\d{1,3}[\]】][ :]*+\w")
_OPENS_FENCE = re.compile(r"```(?:json[5cl]?)?\s*\Z", re.IGNORECASE)
_EXTRA_BRACKETS = re.compile(r"(?:\s*+[}\]])++")
_MORE_MEMBERS = re.compile(rf"\s*+[,，]?\s*+{KEY}")
_MEMBERS_ALONE = re.compile(rf"\s*+(?:```(?:json)?\s*+)?(?={KEY})")
_SCALAR = re.compile(r"\s*+(?:```(?:json)?\s*+)?(?=[\"\d-]|true|false|null)")


@dataclass(slots=True)
class Envelope:
    payloads: list[Payload]
    reasoning: Span | None = None
    in_reasoning: bool = False
    """The output ends before its reasoning does."""

    def answer(self, text: str) -> str:
        """The text without its reasoning."""
        return text[: self.reasoning[0]] + text[self.reasoning[1] :] if self.reasoning else text


def find_reasoning(text: str) -> Envelope:
    """The reasoning in a format other than JSON, where a tag cannot be within a string."""
    opening, closing = reasoning.first_opening(text), reasoning.first_closing(text, 0, len(text))
    envelope = Envelope([])
    if closing and not (opening and opening.start() < closing.start()):
        envelope.reasoning = (0, closing.end())
    elif opening:
        _skip_from(opening, envelope)
    return envelope


def open_envelope(text: str, schema: SchemaNode) -> Envelope:
    if scalar := _without_brackets(text):
        return Envelope(scalar)
    envelope = Envelope([])
    candidates = list(_candidates(text, schema, envelope))
    if not envelope.reasoning and reasoning.opens_endless_thought(text):
        _end_thought(text, candidates, envelope)
    if envelope.reasoning:
        start, end = envelope.reasoning
        candidates = [each for each in candidates if not start <= each.start < end]
    if len(candidates) > 1:
        candidates = _without_asides(text, candidates, schema)
    envelope.payloads = candidates
    for payload in envelope.payloads:
        _check_ending(text, payload)
    if (braceless := _MEMBERS_ALONE.match(text)) and text.rstrip("` \n").endswith("}"):
        start = braceless.end()
        envelope.payloads = [Payload(start, len(text), garbled=True)]
        envelope.payloads[0].note(DELIMITER, "bracket", start, start + 1)
    return envelope


def _candidates(text: str, schema: SchemaNode, envelope: Envelope) -> Iterator[Payload]:
    """Every bracket that may begin an answer, read. Reasoning is noted on the way, and skipped."""
    found = false_starts = 0
    opening = reasoning.bare_opening(text)
    position = _skip_from(opening, envelope) if opening else 0
    while found < MAX_PAYLOADS and (landmark := _LANDMARK.search(text, position)):
        start, position = landmark.span()
        if landmark[0] != "{" and (after := _skip_reasoning(text, start, envelope)):
            position = after
        elif landmark[0] in "{｛[［【" and _may_begin_payload(text, start, schema):
            payload = (false_starts < _MAX_FALSE_STARTS and read_sound(text, start)) or read(
                text, start
            )
            if _is_answer(text, payload, schema):
                found += 1
                position = payload.end
                yield payload
                continue
            false_starts += 1
            # A broken aside may have swallowed the answer, so look within it.
            if false_starts > _MAX_FALSE_STARTS or (payload.closed and not payload.garbled):
                position = payload.end


def _skip_reasoning(text: str, start: int, envelope: Envelope) -> int | None:
    if opening := reasoning.opening_at(text, start):
        return _skip_from(opening, envelope)
    if not (closing := reasoning.closing_at(text, start)):
        return None
    end = closing.end()
    # A lone closing tag ends reasoning that began with the output, unless it comes last.
    is_last = not _LANDMARK.search(text, end) and _OBJECT.search(text, 0, start)
    return _note_reasoning(start if is_last else 0, end, envelope)


def _skip_from(opening: reasoning.Mark, envelope: Envelope) -> int:
    closing = reasoning.closing_of(opening)
    envelope.in_reasoning = closing is None
    end = closing.end() if closing else len(opening.string)
    return _note_reasoning(opening.start(), end, envelope)


def _note_reasoning(start: int, end: int, envelope: Envelope) -> int:
    envelope.reasoning = (min(start, envelope.reasoning[0]) if envelope.reasoning else start, end)
    return end


def _end_thought(text: str, candidates: list[Payload], envelope: Envelope) -> None:
    """Reasoning with no closing mark runs up to the payloads that end the output, if any do."""
    end = len(text)
    for payload in reversed(candidates):
        if text[payload.end : end].strip("`, \t\r\n"):
            break
        end = payload.start
    if end == len(text) and candidates:
        end = candidates[0].start  # Any of them may be the answer, or only a draft.
    fence = _OPENS_FENCE.search(text, max(end - 20, 0), end)
    envelope.reasoning = (0, fence.start() if fence else end)


def _may_begin_payload(text: str, start: int, schema: SchemaNode) -> bool:
    if text[start] in "{｛":
        return bool(_OBJECT.match(text, start)) or _is_presented(text, start)
    if not _LIST.match(text, start):
        return False
    if _CITATION.match(text, start):
        return False
    return (
        bool(_LIST_OF_OBJECTS.match(text, start))
        or _is_presented(text, start)
        or (schema.allows("array") and text.startswith(' ["', start - 1))
        or (schema.allows("array") and text[max(start - 9, 0) : start].rstrip(" ")[-1:] in "\n:：>")
    )


def _is_presented(text: str, start: int) -> bool:
    """Whether this is the first thing in the output, in a JSON fence or after the reasoning."""
    before = text[max(start - 200, 0) : start]
    words = before.rstrip(" \t\r\n\ufeff")
    if not words:
        return True
    return words[-1] in "`nN5clL>" and bool(
        _OPENS_FENCE.search(words[-9:]) or reasoning.ends_in_closing(words[-60:])
    )


def _is_answer(text: str, payload: Payload, schema: SchemaNode) -> bool:
    """Tells an attempt at the answer from the braces of a formula or of code."""
    doubtful = payload.garbled or not payload.closed
    if doubtful and reasoning.first_closing(text, payload.start, payload.end):
        return False
    if _is_presented(text, payload.start) or _has_schema_key(payload.value, schema):
        return True
    if isinstance(payload.value, list) and schema.allows("array"):
        return not payload.garbled
    is_json = '"' in text[payload.start : payload.start + 20] and not payload.garbled
    return (is_json or not (schema.keys or doubtful or payload.guessed)) and (
        not schema.keys
        or text[max(payload.start - 9, 0) : payload.start].rstrip(" ")[-1:] in "\n:："
    )


def _has_schema_key(value: Any, schema: SchemaNode) -> bool:
    pending = [value]
    while pending and schema.keys:
        value = pending.pop()
        if isinstance(value, dict):
            if any(fold(key) in schema.keys for key in value):
                return True
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return False


def _without_asides(text: str, candidates: list[Payload], schema: SchemaNode) -> list[Payload]:
    """Drops examples that have nothing of the schema, unless they adjoin an answer."""
    answers = [each for each in candidates if _has_schema_key(each.value, schema)]
    if not answers:
        return candidates
    kept = {id(each) for each in answers}
    for before, after in pairwise(candidates):
        if not text[before.end : after.start].strip(", \t\r\n"):
            kept |= {id(before), id(after)}
    return [each for each in candidates if id(each) in kept]


def _without_brackets(text: str) -> list[Payload]:
    """An output that is one JSON string, number or literal."""
    scalar = _SCALAR.match(text)
    payload = scalar and read_sound(text, scalar.end())
    return [payload] if payload and not text[payload.end :].strip("` \t\r\n") else []


def _check_ending(text: str, payload: Payload) -> None:
    """Notes brackets after the end, and members that a bracket too many has shut out."""
    end = payload.end
    if extra := _EXTRA_BRACKETS.match(text, end):
        payload.note(DELIMITER, "bracket", extra.end() - 1, extra.end())
        payload.end = extra.end()
    if isinstance(payload.value, dict) and _MORE_MEMBERS.match(text, payload.end):
        payload.note(DELIMITER, "bracket", end - 1, end)
        payload.garbled = True
        payload.end = max(text.rfind("}") + 1, payload.end)
