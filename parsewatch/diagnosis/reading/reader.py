"""Reads what was meant as JSON, and notes each way in which it is not."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from parsewatch.diagnosis.reading.escapes import is_misread, unescape
from parsewatch.diagnosis.reading.quotes import OPENING_QUOTES, Place, are_quotations, find_extent
from parsewatch.diagnosis.schema.validation import Path
from parsewatch.records import Finding

MAX_DEPTH = 200
Span = tuple[int, int]

FULLWIDTH = "syntax.fullwidth_punctuation"
DIALECT = "syntax.non_json_dialect"
DELIMITER = "syntax.delimiter"
BAD_ESCAPE = "syntax.bad_escape"

_ASCII_FOR = dict(zip("，、；：｛｝［］【】（）", ",,,:{}[][]()", strict=True))
_CLOSER_FOR = {"{": "}", "[": "]", "(": ")"}
_JSON_WORDS = {"true": True, "false": False, "null": None}
_PYTHON_WORDS = {"True": True, "False": False, "None": None}
_BLANKS = re.compile(r"[ \t\r\n]*+")
_NOTHING = re.compile(r"//[^\n]*+|#(?=\s)[^\n]*+|/\*.*?(?:\*/|\Z)|\\[nrt]?|[\s\ufeff\u200b]", re.S)
_PLAIN = r'"[^"\\\x00-\x1f]*+"'
_PLAIN_KEY = re.compile(rf"{_PLAIN}(?=:)")
_PLAIN_VALUE = re.compile(rf"{_PLAIN}(?=,|\s*+[}}\]])")
_PLAIN_TUPLE = re.compile(rf"\(\s*+{_PLAIN}(?:,\s*+{_PLAIN})++\s*+\)")
_TRIPLE_QUOTED = re.compile(r"(\"{3}|'{3})(.*?)\1(?![\"'])", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x1f]")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,4000})(\.[0-9]++)?([eE][-+]?[0-9]++)?")
_LEADING_ZERO = re.compile(r"-?0[0-9]++(?:\.[0-9]++)?")
_BARE_KEY = re.compile(r"[^\s:：,，{}\[\]\"'][^\n:：,，{}\[\]\"']*+|.", re.DOTALL)
_BARE_VALUE = re.compile(
    r".(?:[^\n,，、;；{}\[\]｝］】()）\"“/#`]|\([^()\n]{0,80}\)|/(?![/*])|#(?!\s))*+", re.DOTALL
)
_NEARBY = 80
_COMMA_THEN_QUOTE = re.compile(r"[,，、;；]\s*+[\"'”’」＂]\s*+\Z")
_QUOTE_THEN_COMMA = re.compile(rf"[{OPENING_QUOTES}]\s*+[,，、;；]")
_TIGHT_COMMA = re.compile(r"\d,\d")
_LOOSE_SEPARATOR = re.compile(r"\d(?:[;；，、\s]|,\s)\s*+-?\d")
_NAME = re.compile(r"[\w$][\w$ .-]*")


class TooDeepError(Exception):
    """The payload has more than `MAX_DEPTH` levels."""


class Written(float):
    """A float that remembers its digits, so that `1.50` can become `"1.50"`."""

    digits: str

    def __new__(cls, digits: str) -> Self:
        number = super().__new__(cls, digits)
        number.digits = digits
        return number


_NUMBER_TYPES = {int, bool, Written}


@dataclass(slots=True)
class Payload:
    start: int
    end: int
    value: Any = None
    faults: dict[tuple[str, str], Finding] = field(default_factory=dict)
    """The first fault of each category and shape."""
    closed: bool = True
    garbled: bool = False
    """The payload's structure is in doubt, so that its fields cannot be judged."""
    guessed: bool = False
    """Some value has more than one reading."""
    repeats_a_key: bool = False
    """Some key is given twice, with different values."""
    comments: list[Span] = field(default_factory=list)

    @property
    def is_certain(self) -> bool:
        return self.closed and not (self.garbled or self.guessed or self.repeats_a_key)

    def note(self, category: str, shape: str, start: int, end: int) -> None:
        if (category, shape) not in self.faults:
            self.faults[category, shape] = Finding(category, start=start, end=end, shape=shape)


def read(text: str, start: int = 0) -> Payload:
    """The value that begins at `start`."""
    return _Reader(text, start, ()).read()


def read_sound(text: str, start: int) -> Payload | None:
    """The same at the speed of C, if the value is faultless. A failure costs the text's length."""
    try:
        value, end = _STRICT.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
    return None if is_misread(text[start:end]) else Payload(start, end, value)


def first_fault(text: str) -> Finding | None:
    """The earliest fault of the value that begins the text, but for a raw line break."""
    try:
        faults = read(text).faults
    except TooDeepError:
        return None
    faults.pop((BAD_ESCAPE, "control_character"), None)
    return min(faults.values(), key=lambda fault: fault.start or 0, default=None)


def locate(text: str, payload: Payload, paths: Collection[Path]) -> dict[tuple[Path, bool], Span]:
    """Where each path's key (True) and value (False) are."""
    is_sound = payload.is_certain and not payload.faults
    reader = (_Skimmer if is_sound else _Reader)(text, payload.start, paths)
    try:
        reader.read()
    except TooDeepError:
        return {}
    return reader.spans


def _is_next_member(text: str, quote: int) -> bool:
    """Whether a key starts a line here, so that the string before it lacks its closing quote."""
    starts_line = text[max(quote - 40, 0) : quote].rstrip(" \t").endswith("\n")
    return starts_line and _PLAIN_KEY.match(text, quote) is not None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("repeated key")
    return members


def _refuse(constant: str) -> None:
    raise ValueError(constant)


_STRICT = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=Written, parse_constant=_refuse
)
_decode_at = json.JSONDecoder().raw_decode


class _Reader:
    def __init__(self, text: str, start: int, wanted: Collection[Path]) -> None:
        self.text = text
        self.at = start
        self.wanted = wanted
        self.parents = {path[:-1] for path in wanted}
        self.spans: dict[tuple[Path, bool], Span] = {}
        self.payload = Payload(start, start)
        self.awaited: list[str] = []

    def read(self) -> Payload:
        self.payload.value = self._value(self._peek(), "item", ())
        self.payload.end = self.at
        return self.payload

    def _note(self, category: str, shape: str, length: int = 1) -> None:
        self.payload.note(category, shape, self.at, self.at + length)

    def _garble(self, shape: str) -> None:
        self._note(DELIMITER, shape)
        self.payload.garbled = True

    def _peek(self) -> str:
        """The next character that matters, in ASCII; empty at the end or at a fence."""
        text = self.text
        while True:
            at = self.at
            if (char := text[at : at + 1]) in " \t\r\n":
                self.at = at = _BLANKS.match(text, at).end()  # type: ignore[union-attr]
                char = text[at : at + 1]
            if char in '",:{}[]()':
                return char
            if char in _ASCII_FOR:
                self._note(FULLWIDTH, "separator" if char in "，、；：" else "bracket")
                return _ASCII_FOR[char]
            nothing = _NOTHING.match(text, at)
            if not nothing:
                return "" if text.startswith("```", at) else char
            if char == "\\":
                self._note(BAD_ESCAPE, "other", len(nothing[0]))
                self.payload.garbled = True
            elif char in "/#":
                self._note(DIALECT, "comment", len(nothing[0]))
                self.payload.comments.append(nothing.span())
            else:
                self._note(FULLWIDTH, "space")
            self.at = nothing.end()

    def _value(self, char: str, place: Place, path: Path) -> Any:
        start = self.at
        if char in _CLOSER_FOR:
            value = self._container(char, path)
        elif char and char in OPENING_QUOTES:
            value = self._string(place)
        elif not char:
            self.payload.closed, value = False, None
        elif char in ",}])":
            self._garble("missing_value")
            value = None
        else:
            value = self._bare_value()
        if path in self.wanted:
            self.spans[path, False] = (start, start + len(self.text[start : self.at].rstrip()))
        return value

    def _container(self, opener: str, path: Path) -> Any:
        if len(self.awaited) >= MAX_DEPTH:
            raise TooDeepError
        if opener == "(":
            plain = _PLAIN_TUPLE.match(self.text, self.at)
            self._note(DIALECT, "tuple", len(plain[0]) if plain else 1)
            if plain and path not in self.parents:
                self.at = plain.end()
                return plain[0].split('"')[1::2]
        content: Any = {} if opener == "{" else []
        start = self.at = self.at + 1
        self.awaited.append(_CLOSER_FOR[opener])
        comma: int | None = None
        is_first = True
        while (char := self._peek()) not in "}])":
            if char in ",;":
                if char == ";":
                    self._note(DELIMITER, "missing_comma")
                if comma is not None or is_first:
                    self._note(DELIMITER, "extra_comma")
                    self.payload.guessed |= opener != "{"
                comma = self.at
                self.at += 1
                continue
            if comma is None and not is_first:
                self._note(DELIMITER, "missing_comma")
                self.payload.guessed |= self._is_misquoted(opener)
            if opener != "{":
                content.append(self._value(char, "item", (*path, len(content))))
            elif char == "{" and is_first:
                self.payload.note(DELIMITER, "doubled_braces", self.at - 1, self.at + 1)
                content = self._container(char, path)
            else:
                self._member(char, content, path)
            comma, is_first = None, False
        if comma is not None and char:
            self.payload.note(DELIMITER, "extra_comma", comma, comma + 1)
        # Parentheses around one value may be a tuple, a remark or a negative amount.
        self.payload.guessed |= opener == "(" and len(content) == 1 and comma is None
        if opener != "{" and set(map(type, content)) <= _NUMBER_TYPES:
            self.payload.guessed |= _has_two_separators(self.text[start : self.at])
        self._close(char)
        return content

    def _is_misquoted(self, opener: str) -> bool:
        """Whether the comma that is missing here may be the fault of a quote."""
        before = self.text[max(self.at - _NEARBY, 0) : self.at]
        if _COMMA_THEN_QUOTE.search(before) or _QUOTE_THEN_COMMA.match(self.text, self.at):
            return True
        # Within a line, `"a" "b"` may be two items, or one as Python joins them.
        is_joined = before.rstrip(" ").endswith(('"', "'")) and self.text[self.at] in "\"'"
        return opener != "{" and is_joined

    def _close(self, char: str) -> None:
        awaited = self.awaited.pop()
        if not char:
            self.payload.closed = False
            return
        if char != awaited:
            self._garble("bracket")
            if char in self.awaited and awaited != ")":
                return
        self.at += 1

    def _member(self, char: str, members: dict[str, Any], path: Path) -> None:
        start = self.at
        if char in _CLOSER_FOR:
            self._garble("bracket")
            self._container(char, path)
            return
        key = self._string("key") if char in OPENING_QUOTES else self._bare_key()
        path = (*path, key)
        if path in self.wanted:
            self.spans[path, True] = (start, self.at)
        char = self._peek()
        if char == ":":
            self.at += 1
            char = self._peek()
        elif char:
            self._garble("missing_colon")
        value = self._value(char, "member", path)
        self.payload.repeats_a_key |= key in members and repr(members[key]) != repr(value)
        members[key] = value

    def _string(self, place: Place) -> str:
        text, start, payload = self.text, self.at, self.payload
        if plain := (_PLAIN_KEY if place == "key" else _PLAIN_VALUE).match(text, start):
            self.at = plain.end()
            return plain[0][1:-1]
        opening = text[start]
        if triple := _TRIPLE_QUOTED.match(text, start):
            self._note(DIALECT, "single_quotes", 3)
            self.at = triple.end()
            return self._unescaped(*triple.span(2))
        closing, inner = find_extent(text, start, place)
        if opening == "'":
            self._note(DIALECT, "single_quotes", min(closing + 1, len(text)) - start)
        elif opening != '"':
            self._note(FULLWIDTH, "quote")
        elif text[closing : closing + 1] == "”":
            payload.note(FULLWIDTH, "quote", closing, closing + 1)
        if inner and _is_next_member(text, inner[0]):
            payload.note(DELIMITER, "unclosed", inner[0], inner[0] + 1)
        elif inner and opening == '"':
            payload.note("syntax.unescaped_quote", "", inner[0], inner[:2][-1] + 1)
        payload.garbled |= bool(inner) and not are_quotations(text, inner)
        # In `""Optics""`, the inner quotes may be text or a slip.
        payload.guessed |= inner == [start + 1, closing - 1]
        payload.closed &= closing < len(text)
        self.at = min(closing + 1, len(text))
        return self._unescaped(start + 1, closing)

    def _unescaped(self, start: int, end: int) -> str:
        body = self.text[start:end]
        control = _CONTROL.search(body)
        if control and not body.endswith("\\", 0, control.start()):
            place = start + control.start()
            self.payload.note(BAD_ESCAPE, "control_character", place, place + 1)
        if "\\" not in body:
            return body
        value, stray = unescape(body, is_python=(DIALECT, "single_quotes") in self.payload.faults)
        if stray:
            category = DIALECT if stray.shape == "quote_token" else BAD_ESCAPE
            self.payload.note(
                category, stray.shape, min(start + stray.start, end), min(start + stray.end, end)
            )
            self.payload.guessed |= not stray.certain
        return value

    def _word(self, pattern: re.Pattern[str]) -> str:
        word = pattern.match(self.text, self.at)[0].rstrip()  # type: ignore[index]
        if word.startswith(("...", "…")):
            self._note(DIALECT, "ellipsis", len(word))
            self.payload.garbled = True
        return word

    def _bare_key(self) -> str:
        word = self._word(_BARE_KEY)
        if self.text[self.at + len(word) : self.at + len(word) + 9].lstrip()[:1] in ":：=":
            self._note(DIALECT, "bare_key", len(word))
            self.payload.guessed |= not _NAME.fullmatch(word)
        else:
            self._note(DELIMITER, "stray_text", len(word))
            self.payload.garbled = True
        self.at += len(word)
        return word

    def _bare_value(self) -> Any:
        word = self._word(_BARE_VALUE)
        value: Any = word
        if number := _NUMBER.fullmatch(word):
            value = Written(word) if number.lastindex else int(word)
        elif word in _JSON_WORDS:
            value = _JSON_WORDS[word]
        elif word in _PYTHON_WORDS:
            self._note(DIALECT, "python_literal", len(word))
            value = _PYTHON_WORDS[word]
        else:
            shape = "leading_zero" if _LEADING_ZERO.fullmatch(word) else "bare_word"
            self._note(DIALECT, shape, len(word))
            self.payload.guessed = True
        self.at += len(word)
        return value


class _Skimmer(_Reader):
    """In a faultless payload, leaves to C each object or list that holds nothing wanted."""

    def __init__(self, text: str, start: int, wanted: Collection[Path]) -> None:
        super().__init__(text, start, wanted)
        self.holders = {path[:depth] for path in wanted for depth in range(len(path))}

    def _container(self, opener: str, path: Path) -> Any:
        if path not in self.holders:
            with suppress(ValueError, RecursionError):
                value, self.at = _decode_at(self.text, self.at)
                return value
        return super()._container(opener, path)


def _has_two_separators(numbers: str) -> bool:
    """In `1,5; 2,5` and `1,200, 3,400`, some commas may be within the numbers."""
    return bool(_TIGHT_COMMA.search(numbers) and _LOOSE_SEPARATOR.search(numbers))
