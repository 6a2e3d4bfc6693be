"""Takes secrets, contact details and echoes of the input out of a text that is to be stored."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from parsewatch.privacy.cleaning import storable
from parsewatch.privacy.hashing import texts_in
from parsewatch.privacy.named_values import Span
from parsewatch.privacy.patterns import plain_view, sensitive_spans

SHORTEST_ECHO_BYTES = 16
# A secret that straddles the cut must still be recognised.
PAST_THE_CUT = 1_000

_BEFORE_VALUE = re.compile(r'(?:"\s*:|[\[,]|\A)\s*-?\Z')
_AFTER_VALUE = re.compile(r"(?:\.0+)?\s*(?:[,}\]]|\Z)")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_WORD = re.compile(r"[A-Za-z0-9]{4,}|[^\W\x00-\x7f]{2,}")
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9 ,.]{8,40}")
_EMPTY_VALUES = {"{}": "{}", "[]": "[]", '""': '""'}


class Masked(NamedTuple):
    text: str
    changed: bool
    cut: bool
    edits: list[tuple[int, int, int]]
    """Each replaced span of the original, with the length of its replacement."""
    original: str
    before_own_mask: str | None = None

    def place(self, start: int, end: int) -> tuple[int, int] | None:
        """Where a span of the original text now is."""
        start, end = self._moved(start, is_end=False), self._moved(end, is_end=True)
        if self.before_own_mask is not None:
            return _followed(self.before_own_mask, self.text, start, end)
        return (start, min(end, len(self.text))) if start <= len(self.text) else None

    def without_pieces(self, excerpt: str, start: int | None, end: int | None) -> str:
        """An excerpt of a span, which may have cut a secret too short to be known, without it."""
        hidden = " ".join(
            plain_view(self.original[first:last])
            for first, last, _ in self.edits
            if start is None or end is None or (first < end and start < last)
        )
        if not hidden:
            return excerpt
        return _WORD.sub(lambda word: "[masked]" if word[0] in hidden else word[0], excerpt)

    def _moved(self, position: int, *, is_end: bool) -> int:
        shift = 0
        for start, end, length in self.edits:
            if position <= start:
                break
            if position < end:
                return start + shift + (length if is_end else 0)
            shift += length - (end - start)
        return position + shift


def _followed(before: str, after: str, start: int, end: int) -> tuple[int, int] | None:
    """A user's mask does not say what it moved, so look for the same occurrence of the text."""
    evidence = before[start:end]
    parts = after.split(evidence) if evidence else []
    if len(parts) != before.count(evidence) + 1 or len(parts) < 2:
        return None
    moved = len(evidence.join(parts[: before.count(evidence, 0, start) + 1]))
    return (moved, moved + len(evidence)) if after.startswith(evidence, moved) else None


class Masker:
    """Masks the texts of one call."""

    def __init__(self, inputs: Any = None, own_mask: Callable[[str], str] | None = None) -> None:
        self._inputs = inputs
        self._own_mask = own_mask

    def __call__(self, text: str, limit: int, known: Iterable[Span] = ()) -> Masked:
        """The masked text, at most `limit` long. What the user's mask raises is passed on.

        The `known` spans are masked with those that are found here.
        """
        head = text[: limit + PAST_THE_CUT]
        spans = sorted([*sensitive_spans(head), *self._echoes(text, len(head)), *known])
        pieces, edits, done = [], [], 0
        for start, end, label in _merged(spans):
            if start < limit:
                replacement = _replacement(text, start, end, label)
                pieces += [text[done:start], replacement]
                edits.append((start, end, len(replacement)))
                done = end
        masked = "".join([*pieces, text[done:limit]])
        cut = len(text) > max(limit, done)
        if self._own_mask is not None:
            own = self._own_mask(masked)
            if not isinstance(own, str):
                raise TypeError("The mask must return a string.")
            if own != masked:
                cut = cut or len(own) > limit
                return Masked(storable(own[:limit]), True, cut, edits, text, masked)
        cut = cut or len(masked) > limit
        return Masked(storable(masked[:limit]), bool(edits), cut, edits, text)

    @cached_property
    def _input_texts(self) -> set[str]:
        return {
            stripped
            for text in texts_in(self._inputs)
            if len((stripped := text.strip())[:SHORTEST_ECHO_BYTES].encode("utf-8", "replace"))
            >= SHORTEST_ECHO_BYTES
        }

    def _echoes(self, text: str, before: int) -> Iterator[Span]:
        for given in self._input_texts:
            if len(given) > len(text):
                continue
            if (words := _NEVER_ESCAPED.search(given)) and words[0] not in text:
                continue
            for spelling in _spellings(given) if "\\" in text else (given,):
                start = text.find(spelling, 0, before + len(spelling))
                while start >= 0:
                    yield start, start + len(spelling), "input"
                    start = text.find(spelling, start + len(spelling), before + len(spelling))


def replaced(text: str, spans: Iterable[Span]) -> str:
    """The text with a label in place of each span."""
    for start, end, label in reversed(_merged(sorted(spans))):
        text = f"{text[:start]}[{label}]{text[end:]}"
    return text


def _spellings(text: str) -> set[str]:
    """The text as it is, and as JSON or Python would quote it, once or twice."""
    once = _quotings(text)
    return {text, *once, *(twice for quoted in once - {text} for twice in _quotings(quoted))}


def _quotings(text: str) -> set[str]:
    escaped = json.encoder.encode_basestring(text)[1:-1]
    quotings = {escaped, escaped.replace("/", "\\/"), repr(text)[1:-1], repr(text + "'\"")[1:-4]}
    if not text.isascii():
        quotings.add(json.encoder.encode_basestring_ascii(text)[1:-1])
    return quotings


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end, label in spans:
        if not merged or start >= merged[-1][1]:
            merged.append((start, end, label))
        elif end > merged[-1][1]:
            merged[-1] = (merged[-1][0], end, label if start == merged[-1][0] else merged[-1][2])
    return merged


def _replacement(text: str, start: int, end: int, label: str) -> str:
    """A label, or an empty value where the span is a whole JSON value outside any string."""
    if _AFTER_VALUE.match(text, end) and _BEFORE_VALUE.search(text[max(0, start - 200) : start]):
        if _NUMBER.fullmatch(text, start, end):
            return "0"
        if empty := _EMPTY_VALUES.get(text[start] + text[end - 1]):
            return empty
    return f"[{label}]"
