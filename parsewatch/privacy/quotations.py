"""Finds the pieces of an input that a short text quotes, however it spaced, escaped or cased them.

Both are read as words. A run of words that they share is a quotation once it weighs enough: a
common word is light, and a name, a long number or a Chinese character is heavy.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from parsewatch.privacy.named_values import Span
from parsewatch.scripts import SYLLABIC, UNSPACED

_TELLING = 14
_WEIGHT_OF_ANY_WORD = 6
_LONG_WORD = 16
_SEARCHES_BEFORE_AN_INDEX = 100

_WORD_BY_ITSELF = UNSPACED + SYLLABIC
_BYTE = r"(?:%|\\{1,4}x)"
_ESCAPES = re.compile(
    # One character of UTF-8, as a URL or the `repr` of bytes has it.
    rf"(?P<bytes>(?i:{_BYTE}[c-f][0-9a-f](?:{_BYTE}[89ab][0-9a-f]){{1,3}}|%[0-7][0-9a-f]))"
    r"|\\{1,4}(?:u[0-9a-fA-F]{4}|x[0-9a-f]{2}|[nrt])"
)
_WORD = re.compile(rf"[{_WORD_BY_ITSELF}]|[^\W_{_WORD_BY_ITSELF}]+")
_GAPS_TO_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
_IS_SYLLABLE = re.compile(f"[{SYLLABIC}]").match
_IN_QUOTES = re.compile(r"""(?<!\w)["'`“‘「«]\w{3,}["'`”’」»]""").match
_CAPITALISED_PAIR = re.compile(r"\b(?=([A-Z][^\W_]++\s[A-Z][^\W_]++)(?!\s?:))")
_SETS_APART = re.compile(r"""["'`:=()\[\]<>\n“”‘’「」『』《》：（）…]|\.\.\.""")

Words = tuple[str, ...]


def words_of(text: str) -> list[str]:
    return _split(_unescaped(text)[0].lower())


def _split(text: str) -> list[str]:
    """Each match of `_WORD`. ASCII needs no regex, which would take ten times as long."""
    spaced = text.encode(errors="replace").translate(_GAPS_TO_SPACES).decode()
    if spaced.isascii():
        return spaced.split()
    pieces = ((piece,) if piece.isascii() else _WORD.findall(piece) for piece in spaced.split())
    return [*chain.from_iterable(pieces)]


def triples(words: list[str]) -> Iterator[Words]:
    return zip(words, words[1:], words[2:], strict=False)


class Public(NamedTuple):
    """What belongs to the program, and so stays readable though an input holds it too."""

    words: Collection[str] = ()
    """Those of field names and choices."""
    has_triple: Callable[[Words], bool] = lambda _: False
    """Whether three words in a row are those of a template or a description."""


class _Word(NamedTuple):
    text: str
    start: int
    end: int
    is_name: bool


class Quotations:
    """The time is linear in the input, which is read once, and in each text."""

    def __init__(self, texts: Iterable[str], public: Public) -> None:
        self._given = texts
        self._public = public
        self._searches = 0

    def spans(self, text: str, own: Iterable[tuple[int, int]] = ()) -> Iterator[Span]:
        """The quotations in a message, outside the spans that are its `own` words."""
        for start, end in between(own, len(text)):
            yield from self._spans(text, start, end, in_name=False)

    def spans_in_name(self, name: str) -> Iterator[Span]:
        """It takes more to be sure here, since an input often speaks of what its chain does."""
        return self._spans(name, 0, len(name), in_name=True)

    def has_proper_name(self, words: list[str]) -> bool:
        return any(pair in self._proper_names for pair in pairwise(words))

    def mentions(self, text: str) -> bool:
        return any(text in each for each in self._texts)

    def _spans(self, text: str, start: int, end: int, *, in_name: bool) -> Iterator[Span]:
        words = _placed_words(text, start, end) if self._texts else []
        plain = [word.text for word in words]
        if all(word in self._public.words for word in plain):
            return
        public = {
            place + step
            for place, triple in enumerate(triples(plain))
            if self._public.has_triple(triple)
            for step in range(3)
        }
        for first, last in self._runs(plain):
            private = [
                words[place]
                for place in range(first, last)
                if place not in public and plain[place] not in self._public.words
            ]
            if not private:
                continue
            before = text[words[first - 1].end : words[first].start] if first else None
            after = text[words[last - 1].end : words[last].start] if last < len(words) else None
            opens = not in_name if before is None else bool(_SETS_APART.search(before))
            is_set_apart = opens and (after is None or bool(_SETS_APART.search(after)))
            is_quoted = _IN_QUOTES(text, max(words[first].start - 1, 0))
            if is_quoted or self._is_telling(private, is_set_apart, in_name):
                # A cut leaves half a word at either end.
                first -= before == " " and f"{plain[first - 1]} {plain[first]}" in self._joined
                last += after == " " and f"{plain[last - 1]} {plain[last]}" in self._joined
                yield words[first].start, words[last - 1].end, "input"

    def _runs(self, words: list[str]) -> Iterator[tuple[int, int]]:
        """The stretches in which each word, with the two before it, is the input's."""
        first = 0
        while first < len(words):
            last = first
            while last < len(words) and self.has(tuple(words[max(first, last - 2) : last + 1])):
                last += 1
            if last > first:
                yield first, last
            first = max(last - 1, first + 1)

    def has(self, words: Words) -> bool:
        """Whether the input has these one to three words in a row."""
        if len(words) == 1 and len(words[0]) >= _LONG_WORD:
            return words[0] in self._joined
        self._searches += 1
        if self._searches > _SEARCHES_BEFORE_AN_INDEX:
            return words in self._index
        is_likely = all(word in self._lowered for word in words)
        return is_likely and f" {' '.join(words)} " in self._joined

    def _is_telling(self, words: list[_Word], is_set_apart: bool, in_name: bool) -> bool:
        plain = [word.text for word in words]
        if is_set_apart and (len(words) > 1 or words[0].text in self._capitalised):
            return True
        if " ".join(plain) in self._whole_values and len("".join(plain).encode()) > 3:
            return not in_name or len(words) > 1 or words[0].is_name
        weight = sum(_weight(word, in_name) for word in words)
        return weight >= _TELLING or self.has_proper_name(plain)

    @cached_property
    def _texts(self) -> list[str]:
        return [*dict.fromkeys(self._given)]

    @cached_property
    def _plain_texts(self) -> list[str]:
        return [_unescaped(text)[0].lower() for text in self._texts]

    @cached_property
    def _lowered(self) -> str:
        return "\n".join(self._plain_texts)

    @cached_property
    def _words(self) -> list[list[str]]:
        return [*map(_split, self._plain_texts)]

    @cached_property
    def _index(self) -> set[Words]:
        # Not `update`, which would hold the GIL for the whole of a long input.
        return {
            run
            for words in self._words
            for run in chain(zip(words), pairwise(words), triples(words))
        }

    @cached_property
    def _joined(self) -> str:
        return "\n".join(f" {' '.join(words)} " for words in self._words)

    @cached_property
    def _whole_values(self) -> set[str]:
        return {" ".join(words) for words in self._words if len(words) < _TELLING}

    @cached_property
    def _capitalised(self) -> set[str]:
        """The words that the input never writes in lower case."""
        written = {word for text in self._texts for word in _split(text)}
        return {word.lower() for word in written} - written

    @cached_property
    def _proper_names(self) -> set[Words]:
        pairs = {pair for text in self._texts for pair in _CAPITALISED_PAIR.findall(text)}
        return {tuple(pair.lower().split()) for pair in pairs}


def _weight(word: _Word, in_name: bool) -> int:
    length = len(word.text)
    if _IS_SYLLABLE(word.text):
        return 2 if in_name else _WEIGHT_OF_ANY_WORD
    if _IS_UNSPACED(word.text):
        return 2
    if word.is_name:
        return 4 * length
    if length >= _LONG_WORD or not word.text.isalpha():
        return 3 * length
    return min(length, _WEIGHT_OF_ANY_WORD)


def between(spans: Iterable[tuple[int, int]], length: int) -> Iterator[tuple[int, int]]:
    """The stretches of a text that lie outside the spans."""
    done = 0
    for start, end in [*sorted(spans), (length, length)]:
        if start > done:
            yield done, start
        done = max(done, end)


def _placed_words(text: str, start: int, end: int) -> list[_Word]:
    plain, places = _unescaped(text[start:end])
    return [
        _Word(
            found[0].lower(),
            start + places[found.start()],
            start + places[found.end()],
            # The first word of a text has its capital anyway.
            is_name=found[0][0].isupper() and start + found.start() > 0,
        )
        for found in _WORD.finditer(plain)
    ]


def _character(escape: re.Match[str]) -> str:
    if escape["bytes"]:
        return bytes.fromhex(re.sub(r"[%\\xX]", "", escape[0])).decode(errors="replace")[0]
    digits = escape[0].lstrip("\\")[1:]
    return chr(int(digits, 16)) if digits else " "


def _unescaped(text: str) -> tuple[str, Sequence[int]]:
    """The text with one character for each escape, and where each of its characters was."""
    if not (("%" in text or "\\" in text) and _ESCAPES.search(text)):
        return text, range(len(text) + 1)
    parts, places, done = [], list[int](), 0
    for escape in _ESCAPES.finditer(text):
        parts += [text[done : escape.start()], _character(escape)]
        places += range(done, escape.start() + 1)
        done = escape.end()
    return "".join([*parts, text[done:]]), [*places, *range(done, len(text) + 1)]
