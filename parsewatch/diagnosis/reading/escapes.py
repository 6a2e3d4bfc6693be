"""What the backslashes in a string were meant to say."""

import json
import re
from typing import NamedTuple

# LaTeX commands that JSON reads as a control character followed by letters.
_COMMANDS = (
    "b(?:ackslash|ar|ecause|egin|eta|f|ig[a-z]*|inom|mod|oldsymbol|ot|oxed|ullet)"
    "|f(?:box|lat|orall|rac)"
    "|n(?:abla|eq|ewline|exists|geq|leq|mid|onumber|ot|otin)"
    "|r(?:angle|brace|ceil|floor|ho|ight(?:arrow|leftharpoons)?|m|vert)"
    "|t(?:anh?|au|ext(?:bf|it|rm|sf|tt|style|color)?|frac|herefore|heta|ilde|imes|riangle)"
)
_COMMAND = re.compile(rf"\\(?:{_COMMANDS})(?![A-Za-z])")
_MISREAD = re.compile(
    rf"\\(?:(?:{_COMMANDS}|(?<=[ $]\\)to|(?<=\$\\)n[eu])(?![A-Za-z])"
    r"|(?<=\b[A-Z]:\\)(?P<path>[bfr][a-z]{2}|te?mp|test|tools|n[a-z]++\\t(?:able|e?mp|est)))"
)
# `\u00e9` with too many zeros, which JSON reads as a control character in the middle of a word.
_CONTROL = r"\\u00(?:0[0-8ef]|1[0-9ac-f])"
_GARBLED = re.compile(
    rf"(?P<garbled>{_CONTROL}(?:(?<=[^\W\d_].{{6}}) ?[^\W_]|[89a-f][0-9a-f]))|<\|\\\"\|>",
    re.IGNORECASE,
)
_INVALID = re.compile(r'\\(?:[^"/bfnrtu]|u(?![0-9a-fA-F]{4}))')
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})++|\\\r\n|\\.", re.DOTALL)
_PYTHON_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})|\\.")
_PATH = re.compile(
    r"(?:\b[A-Za-z]:|(?<![^\s])\.{1,2}|%\w{1,30}%|^\\\\[\w.-]{1,60})(?=\\[^\s\\])\S*+"
)
_AFTER_ROOT = re.compile(r"\\(?:(?<=\b[A-Za-z]:\\)|(?<=[.%]\\)(?<!\w\.\\)|(?<=^\\)\\)")
_FILE = re.compile(r"\\[\w-]{1,60}\.[a-z]{2,4}\b")
_MATHS = re.compile(r"\\(?:[(\[{]|(?![dswDSW]\b)[A-Za-z]{2})")
_REGEX = re.compile(r"\\[dswDSW](?:[+*?\\\]]|\{\d|$)")
_DOUBLED = re.compile(r"\\\\(?:[A-Za-z]{2}|[()\[\]{}]|\\\\)")
_SHORT_COMMAND = re.compile(r"\\n(?:e|eg|i|u)(?![A-Za-z'.])")
_EVIDENCE = re.compile(r"\\(?:[A-Za-z]{1,20}|.)", re.DOTALL)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


class Stray(NamedTuple):
    """The first backslash in a string that JSON rejects or misreads."""

    shape: str
    start: int
    end: int
    certain: bool
    """Every backslash in the string has just one sensible reading."""


def is_misread(text: str) -> bool:
    """Whether valid JSON holds the likes of `\\frac`, which it reads as a form feed and `rac`."""
    if "\\" not in text:
        return False
    singles = _without_pairs(text)
    return bool(_MISREAD.search(singles) or _garbling(singles))


def unescape(body: str, *, is_python: bool = False) -> tuple[str, Stray | None]:
    """The text that a string's body stands for."""
    if is_python:
        body = _PYTHON_ESCAPE.sub(_from_python, body)
    singles = _without_pairs(body)
    invalid, misread = _INVALID.search(singles), _MISREAD.search(singles)
    if not invalid and not misread:
        return _ESCAPE.sub(_as_json_reads, body), _garbling(singles)
    first = min(match.start() for match in (invalid, misread) if match)
    reading = _Reading(body, singles)
    text = _ESCAPE.sub(reading.meaning, body)
    evidence = _EVIDENCE.match(body, first)
    end = evidence.end() if evidence else first + 1
    return text, Stray(reading.shape_at(first), first, end, reading.certain)


def _garbling(singles: str) -> Stray | None:
    """Valid escapes that nobody meant: a broken accent, or the token that Gemma quotes with."""
    found = ("\\u00" in singles or "<|" in singles) and _GARBLED.search(singles)
    if not found:
        return None
    return Stray("garbled" if found["garbled"] else "quote_token", *found.span(), certain=False)


def _without_pairs(text: str) -> str:
    return text.replace("\\\\", "\0\0")


def _from_python(match: re.Match[str]) -> str:
    escape = match[0]
    if len(escape) > 2:
        return json.dumps(chr(int(escape[2:], 16)))[1:-1]
    return "'" if escape == "\\'" else escape


def _as_json_reads(match: re.Match[str]) -> str:
    letter = match[0][1]
    return str(json.loads(f'"{match[0]}"')) if letter == "u" else _CONTROLS.get(letter, letter)


class _Reading:
    """A string whose writer did not double backslashes, so that even `\\t` is in doubt."""

    def __init__(self, body: str, singles: str) -> None:
        self.body = body
        self.certain = True
        rooted = _PATH.finditer(body) if _AFTER_ROOT.search(body) else ()  # far the quicker search
        paths = [path for path in rooted if _is_path(path[0])]
        self.in_path = {place for path in paths for place in range(*path.span())}
        self.has_path = bool(paths or _FILE.search(singles))
        self.is_regex = bool(_REGEX.search(singles))
        self.is_maths = not (self.has_path or self.is_regex) and any(
            _INVALID.match(singles, found.start()) or _MISREAD.match(singles, found.start())
            for found in _MATHS.finditer(singles)
        )
        self.is_raw = self.is_maths or self.has_path or self.is_regex
        self.has_rows = "begin{" in body or "&" in body
        self.doubles_some = bool(_DOUBLED.search(body))
        self.escapes_newlines = "\\n" in _SHORT_COMMAND.sub("", _COMMAND.sub("", singles))

    def shape_at(self, place: int) -> str:
        following = self.body[place + 1 : place + 2]
        if following in ("\n", "\r"):
            return "line_continuation"
        if following == "'":
            return "apostrophe"
        if self.has_path:
            return "path"
        if self.is_maths or following in "$%":
            return "latex"
        return "markdown" if following in "_*#-.!`~>[]|+&" and not self.is_regex else "other"

    def meaning(self, match: re.Match[str]) -> str:
        escape, place = match[0], match.start()
        letter = escape[1]
        if letter in "\r\n":
            return "" if self.body.endswith("\\n", 0, place) else escape[1:]
        if letter in "\"'/":
            return letter
        if letter == "\\":
            return self._pair(place)
        if letter in "xU" and place not in self.in_path:
            # Python and JavaScript read `\x41` as one character.
            self.certain &= len(_PYTHON_ESCAPE.match(self.body, place)[0]) == 2  # type: ignore[index]
        if letter == "u" and len(escape) > 2:
            return _as_json_reads(match)
        if letter in _CONTROLS and not self._is_literal(letter, place):
            return _CONTROLS[letter]
        return escape

    def _pair(self, place: int) -> str:
        """Two backslashes: one escaped backslash, or LaTeX's end of a row."""
        if self.is_maths and not self.doubles_some:
            return "\\\\"
        if self.is_maths:
            ends_row = self.body[place + 2 : place + 3].isspace()
            if ends_row and not self.body.endswith("\\\\", 0, place):
                self.certain &= self.has_rows
                return "\\\\"
        elif self.is_raw:
            self.certain = False
        return "\\"

    def _is_literal(self, letter: str, place: int) -> bool:
        if letter in "bf" or place in self.in_path or _COMMAND.match(self.body, place):
            return True
        starts_word = self.body[place + 2 : place + 3].islower()
        if not self.is_maths:
            self.certain &= not (self.is_regex or (starts_word and self.is_raw))
            return False
        starts_line = self.body.endswith(("\\n", "\\t", ".", ":"), 0, place) or place == 0
        if letter != "n":
            return starts_word and not starts_line
        if not _SHORT_COMMAND.match(self.body, place):
            return False
        is_unequal = self.body.startswith(" \\ne ", place - 1)
        self.certain &= is_unequal or not (self.escapes_newlines or starts_line)
        return not starts_line


def _is_path(token: str) -> bool:
    """Tells `C:\\new\\Data` from `Option A:\\nFirst` and from `A:\\(x\\)`."""
    after_root = token[token.index("\\") + 1 :]
    if after_root.startswith(("(", "[", "n\\n")) or _COMMAND.match("\\" + after_root):
        return False
    return not after_root.startswith(("n", "t")) or after_root[1:2].islower()
