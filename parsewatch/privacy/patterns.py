"""Finds credentials, contact details and id numbers, in time linear in the text."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from parsewatch.privacy.cues import Cues, quick_search, searchable
from parsewatch.privacy.named_values import Span, named_spans, words_before

_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|[nrtbf"/\\])')
_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_STAND_INS = {"\\": "~", '"': "'", "/": "/"}
_ESCAPE_STAND_INS = {f"\\{letter}": _STAND_INS.get(letter, " ") for letter in '\\"/nrtbf'}
_FULL_WIDTH = re.compile("[０-９＠＋－．（）]+")
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}

_LETTER = "A-Za-z0-9À-ÖØ-öø-ӿ"
_EMAIL = re.compile(
    rf"(?:(?<![{_LETTER}._%+-])[{_LETTER}._%+-]++(?:'[A-Za-z.]{{1,40}}+)?|[^\W\d_]{{1,4}})"
    rf"@(?:[{_LETTER}-]{{1,63}}+\.){{1,8}}[A-Za-zА-я]{{2,24}}"
)

# Each pattern is tried only on a text that holds one of its cues. Group 1 is the secret.
_SECRET_OF_CUE = {
    cue: re.compile(pattern)
    for cues, pattern in (
        (
            ("sk-", "sk_", "pk-", "rk_", "xox", "glpat-", "hf_", "lsv2_", "npm_", "xai-", "pplx-"),
            r"(?<![A-Za-z])((?:g?[spr]k[-_]|xox[a-z]-|glpat-|hf_|lsv2_|npm_|xai-|pplx-)"
            r"[A-Za-z0-9_-]{12,})",
        ),
        (
            ("whsec_", "r8_", "nvapi-", "fw_", "csk-", "csk_", "tvly-", "sg."),
            r"(?a)(?<![A-Za-z0-9])((?:whsec_|nvapi-|pcsk_|tvly-)[\w+/=-]{20,}"
            r"|(?:r8_|fw_|csk[-_])[A-Za-z0-9]{20,}|SG\.[\w-]{20,30}\.[\w-]{20,})",
        ),
        (
            ("ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "aiza", "ya29."),
            r"((?:gh[posur]_|github_pat_|AIza|ya29\.)[A-Za-z0-9_-]{16,})",
        ),
        (
            ("akia", "asia", "ltai", "akid"),
            r"((?:AKIA|ASIA)[A-Z0-9]{16}|(?:LTAI|AKID)[A-Za-z0-9]{12,})",
        ),
        (("eyj",), r"(?<![A-Za-z0-9_-])(eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_.-]{8,})"),
        (("bearer ",), r"(?ai)bearer {1,3}(?=[\w.~+/-]{0,19}[\d_.-]|\w{20})([\w.~+/=-]{8,})"),
        (("authorization",), r"(?ai)authorization\W{1,6}(?:basic|token) ([\w+/=-]{8,})"),
        (("://",), r"://([^\s:/@\"']{0,100}:[^\s\"'/]{1,200})@"),
        (("hooks.slack.com/",), r"(?a)hooks\.slack\.com/([\w/]{8,})"),
        (
            ("private key-----",),
            r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[A-Za-z0-9+/=\s~]*+"
            r"(?:-----END [A-Z ]{0,40}-----)?)",
        ),
    )
    for cue in cues
}
_SECRET_CUES = Cues(_SECRET_OF_CUE)
# Zhipu's keys have no prefix. A trace id and its span id differ from one in being all hexadecimal.
_DOTTED_KEY = re.compile(r"[0-9a-f]{32}\.(?![0-9a-f]{16})[A-Za-z0-9]{16}(?![A-Za-z0-9])")
_has_dotted_key = quick_search(r"[0-9a-f]{32}\.")

_DIGIT_RUN = re.compile(r"[0-9](?:[ ().-]{0,3}+[0-9]){6,}+")
_has_digit_run = quick_search(_DIGIT_RUN.pattern.replace("}+", "}"))
_NOT_AFTER_DIGITS = r"(?<![0-9])(?<![0-9]\.)"
_NUMBERS = re.compile(
    _NOT_AFTER_DIGITS
    + r"""(?:
    (?P<id>
        [1-9]\d{5}[ -]?(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[ -]?\d{3}[\dXx]  # China
      | (?<!-)\d{3}-\d\d-\d{4}(?!-\d)                                         # United States
      | \b[A-Z]{2}\d\d(?:\ ?[A-Z0-9]{4})(?:\ ?\d{4}){2,6}(?:\ ?\d{1,3})?      # IBAN
    )
  | (?P<grouped_card>[2-6]\d{3}(?P<gap>[ -])(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{4}(?:(?P=gap)\d{3})?
                                              |\d{6}(?P=gap)\d{4,5}))
  | (?P<phone>
        (?<![A-Za-z)])\+(?!\d+\.(?:\d{5}|\d++(?![ .-]\d)))                    # no signed decimal,
        [1-9](?:[ .-]?\(?\d\)?){7,14}                                         # but international
      | (?:(?:00)?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}(?![元万亿])           # China, mobile
      | (?:\(0[1-9]\d{1,3}\)\ ?|(?<!\d\ )0[1-9]\d{1,3}[ -])(?:\d{3,4}[ -]\d{3,4}|\d{6,8})
      | 0[1-9](?:[ .]\d\d){4}
      | (?:1[ .-])?(?:\(\d{3}\)\ ?\d{3}[ .-]|\d{3}(?:-\d{3}-|\.\d{3}\.)|[2-9]\d\d\ [2-9]\d\d\ )\d{4}
    )
  | (?P<card>3[0689]\d{12}|3[47]\d{13}|(?:2[2-7]|35|[45]\d)\d{14}|6\d{15,18})
)(?!\d|\.\d*[1-9])""",
    re.VERBOSE | re.ASCII,
)
_BARE_VALUE = re.compile(r"""["']? ?[:=] ?["']?\Z""")
_AMOUNT_WORDS = {
    *("amount", "price", "cost", "total", "revenue", "sales", "income", "profit", "balance"),
    *("budget", "count", "population", "bytes", "timestamp", "time", "at", "ms", "usd"),
}
_CONTEXT = 40


def sensitive_spans(text: str) -> list[Span]:
    """The spans to mask, as (start, end, label). They may overlap, but split no JSON escape."""
    spans = list(_spans_in(plain_view(text)))
    if not spans or "\\" not in text:
        return spans
    places, shifts = [-1], [0]
    for escape in _ESCAPE.finditer(text):
        places.append(escape.start() - shifts[-1])
        shifts.append(shifts[-1] + len(escape[0]) - 1)

    def in_text(place: int) -> int:
        return place + shifts[bisect_left(places, place) - 1]

    return [(in_text(start), in_text(end), label) for start, end, label in spans]


def _spans_in(text: str) -> Iterator[Span]:
    if "@" in text:
        yield from ((*match.span(), "email") for match in _EMAIL.finditer(text))
    lowered = text.lower()
    for pattern in {_SECRET_OF_CUE[cue] for cue in _SECRET_CUES.among(lowered)}:
        yield from ((*match.span(1), "secret") for match in pattern.finditer(text))
    yield from named_spans(text, lowered)
    encoded, searched = searchable(text), 0
    if _has_dotted_key(encoded):
        yield from ((*match.span(), "secret") for match in _DOTTED_KEY.finditer(text))
    for run in _DIGIT_RUN.finditer(text) if _has_digit_run(encoded) else ():
        yield from _numbers(text, max(searched, run.start() - _CONTEXT), run.end() + 2)
        searched = run.end()


def plain_view(text: str) -> str:
    """The text with one plain character for each escape or full-width form, which hide matches."""
    if "\\" in text:
        for escape, stand_in in _ESCAPE_STAND_INS.items():
            text = text.replace(escape, stand_in)
        text = _UNICODE_ESCAPE.sub(_unescaped, text)
    if not text.isascii():
        text = _FULL_WIDTH.sub(lambda match: match[0].translate(_TO_ASCII), text)
    return text


def _unescaped(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return _STAND_INS.get(character, character)


def _numbers(text: str, start: int, end: int) -> Iterator[Span]:
    for match in _NUMBERS.finditer(text, start, end):
        kind = match.lastgroup or ""
        if match[0].isdigit() and _is_named_as_amount(text, match.start()):
            continue
        # Without the check digit, four years in a row or a large amount would pass for a card.
        if not kind.endswith("card") or _passes_luhn(match[0]) or _looks_like_card(match[0]):
            yield *match.span(), kind.removeprefix("grouped_")


def _is_named_as_amount(text: str, start: int) -> bool:
    separator = _BARE_VALUE.search(text, max(0, start - 5), start)
    return bool(
        separator and _AMOUNT_WORDS.intersection(words_before(text, separator.start())[-1:])
    )


def _looks_like_card(number: str) -> bool:
    return ("-" in number and number[0] != "2") or (number.startswith("62") and len(number) >= 19)


def _passes_luhn(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
