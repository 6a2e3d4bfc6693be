"""Keeps recorded text as text. In the sentences of this package, backticks enclose it."""

import re
from collections.abc import Iterator

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_MARKDOWN = re.compile(r"[\\*_\[\]<>|&~$#!]")
_CHAT = str.maketrans({"@": "＠", "<": "‹", ">": "›", "&": "＆"})
_LINK = re.compile(r"(?<=\w)\.(?=\d*[^\W\d][\w-]|\d+\.\d)|:(?=\S)|\](?=[(\[])")
_OUR_NAMES = {"parsewatch.repair", "parsewatch.watch()"}
_LINK_LOOKALIKES = {".": "․", ":": "꞉", "]": "］"}


def parts(sentence: str) -> Iterator[tuple[str, bool]]:
    """A sentence's pieces, each with whether it was recorded."""
    for index, piece in enumerate(printable(sentence).split("`")):
        if piece:
            yield piece, index % 2 == 1


def printable(text: str) -> str:
    """Characters that steer a terminal, or reverse what follows them, as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def markdown(sentence: str, *, in_table: bool = False) -> str:
    """Recorded text goes in code spans, where nothing is a link, a tag or an image."""

    def code(text: str) -> str:
        # Renderers disagree on whether a backslash before an escaped bar cancels the escape.
        escaped = text.replace("\\|", "\\｜").replace("|", "\\|")
        return f"`{escaped if in_table else text}`"

    return "".join(
        code(text) if recorded else _MARKDOWN.sub(r"\\\g<0>", text)
        for text, recorded in parts(sentence)
    )


def chat(sentence: str) -> str:
    """Chat services find mentions and links even in plain text, so look-alikes stand in."""

    def defused(text: str) -> str:
        if text in _OUR_NAMES:
            return text
        return _LINK.sub(lambda match: _LINK_LOOKALIKES[match[0]], text.translate(_CHAT))

    return "".join(f"`{defused(text)}`" if recorded else text for text, recorded in parts(sentence))
