"""Where a string ends, when its quotes may be unescaped, single or typographic."""

import re
from typing import Literal, NamedTuple

Place = Literal["key", "member", "item"]

_CLOSING = {
    '"': '"”',
    "'": "'",
    "“": '”“"',
    "”": '”"',
    "„": "“”",
    "‘": "’‘'",
    "＂": '＂"',
    "「": "」",
}
OPENING_QUOTES = "".join(_CLOSING)
_NEXT_QUOTE = {
    opening: re.compile(rf"(?:[^\\{closing}]++|\\.)*+[{closing}]", re.DOTALL)
    for opening, closing in _CLOSING.items()
}
KEY = rf"[{OPENING_QUOTES}][^\"“”\n]{{0,120}}?[\"'”’＂」“]\s*+[:：]"
_COMMA = r"[,，、;；]"
_CLOSER = r"[}\]｝］】]"
_END = r"(?:\Z|```)"
_COMMENT = r"(?://|/\*|\#\s)"
_CLOSED = rf"[}}\])｝］】）](?:\s*+(?:[,，}}\])｝］(\[]|{_END}|{_COMMENT})|[ \t\r]*+\n)"
_VALUE = rf"(?:[{OPENING_QUOTES}{{\[(\d-]|true|false|null|None|\.\.\.)"
_AFTER_BALANCED = {
    "key": re.compile(r"\s*+(?:[:：]|\Z)"),
    "member": re.compile(
        rf"\s*+(?:{_COMMA}|{_CLOSER}|{_END}|{_COMMENT}|{KEY})|[ \t\r]*+\n\s*+(?:\"|\w++:)"
    ),
    "item": re.compile(rf"\s*+(?:{_COMMA}|{_CLOSER}|{_CLOSED}|{_END}|{_COMMENT})|\s++[\"'{{\[(]"),
}
# Within a quotation, a comma or a bracket is likely to be part of the sentence.
_AFTER_UNBALANCED = {
    "key": _AFTER_BALANCED["key"],
    "member": re.compile(rf"\s*+(?:{_COMMA}\s*+)?(?:{KEY}|{_CLOSED}|{_END})"),
    "item": re.compile(rf"\s*+(?:{_COMMA}\s*+(?:{_VALUE}|{_CLOSED})|{_CLOSED}|{_END})"),
}
_STRUCTURE = re.compile(rf"\s*+(?:[:：+]|{_COMMA}\s*+[{OPENING_QUOTES}]|[}}\]])")


class Extent(NamedTuple):
    closing: int
    """Where the closing quote is, or the text's length if there is none."""
    inner: list[int]
    """The unescaped quotes within."""


def find_extent(text: str, start: int, place: Place) -> Extent:
    """A quote closes the string only if what follows it can follow a string."""
    opening = text[start]
    inner: list[int] = []
    curly: int | None = None
    position = start + 1
    while found := _NEXT_QUOTE[opening].match(text, position):
        position = found.end()
        quote = position - 1
        follows = (_AFTER_UNBALANCED if len(inner) % 2 else _AFTER_BALANCED)[place]
        if opening == '"' and text[quote] == "”":
            # A curly quote is text, unless the next straight one turns out not to close.
            if curly is None and not inner and _AFTER_UNBALANCED[place].match(text, position):
                curly = quote
        elif follows.match(text, position):
            return Extent(quote, inner)
        elif curly is not None and _is_unopened(text, start, curly):
            return Extent(curly, [])
        elif place == "key":
            return Extent(quote, [])
        else:
            curly = None
            if not (opening in "'‘" and text[position : position + 1].isalpha()):
                inner.append(quote)
    if curly is not None and _is_unopened(text, start, curly):
        return Extent(curly, [])
    if inner and text.find("}", inner[-1]) >= 0:
        return Extent(inner[-1], inner[:-1])
    return Extent(len(text), inner)


def are_quotations(text: str, inner: list[int]) -> bool:
    """Whether the quotes within a string plainly belong to its text."""
    if len(inner) % 2 or any(_STRUCTURE.match(text, quote + 1) for quote in inner):
        return False
    return all(
        text[opening - 1] in " (`"
        or not (
            text[opening + 1].isspace() or text[closing - 1].isspace() or closing == opening + 1
        )
        for opening, closing in zip(inner[::2], inner[1::2], strict=True)
    )


def _is_unopened(text: str, start: int, curly: int) -> bool:
    return text.count("“", start, curly) <= text.count("”", start, curly)
