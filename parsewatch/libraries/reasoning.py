"""The marks that chat templates put around a model's reasoning, and what servers leave of them."""

import re

_TAGS = (
    r"(?:\w{1,8}:)?think(?:_\w{1,60})?|thinking|thoughts?"
    r"|reasoning|reflection|analysis|scratchpad|思考"
)
# Harmony, the format of gpt-oss, has no closing tag: reasoning ends where the next channel begins.
_HEADER = r"[^<>{}]{0,80}+(?:<\|constrain\|>[^<>{}]{0,20}+)?<\|message\|>"
_FINAL_HEADER = rf"<\|channel\|>final{_HEADER}"
_FINAL = rf"{_FINAL_HEADER}|(?-i:assistantfinal|\Afinal(?=[{{`]))(?: ?json)?"
_HARMONY = r"(?:<\|start\|>assistant)?<\|channel\|>analysis"
_OPENING = re.compile(
    rf"<(?:{_TAGS})>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|START_THINKING|inner_prefix|think)\|>"
    rf"|(?:<\|turn>model\s)?<(?:\|channel|unused94)>thought|(?P<harmony>{_HARMONY})",
    re.IGNORECASE,
)
_CLOSING = re.compile(
    rf"</(?:{_TAGS})>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|END_THINKING|inner_suffix)\|>"
    rf"|<channel\|>|<unused95>|<\|begin\|>assistant<\|content\|>|{_FINAL}",
    re.IGNORECASE,
)
# Without its special tokens, a channel's name runs straight into its text. A key does not count.
_BARE_HARMONY = re.compile(
    r"\s*+(?:assistant)?analysis(?=[^\W\d_a-z](?!\w*+ ?[:=])|(?s:.*?)assistant\s?final)"
)
_BARE_GEMMA = re.compile(r"\s*+thought(?=[\n{`]|[^\W\d_a-z](?!\w*+ ?[:=]))")
_HARMONY_FINAL = re.compile(rf"{_FINAL_HEADER}|assistant(?:final(?: ?json)?|\sfinal)")
_HARMONY_OTHER = re.compile(
    rf"<\|channel\|>commentary{_HEADER}|assistantcommentary[^<>{{}}]{{0,80}}+|final(?=[{{\[`])"
)
_HARMONY_END = re.compile(r"<\|end\|>")
_ENDS_IN_CLOSING = re.compile(rf"(?:{_CLOSING.pattern})\Z", re.IGNORECASE)

MARK_START = r"<|\[|◁|assistantfinal|final(?<=\Afinal)"
"""A pattern for the places at which `opening_at` or `closing_at` may find something.

`re` skips ahead quickly only where every alternative begins with a plain character.
"""

Mark = re.Match[str]


def bare_opening(text: str) -> Mark | None:
    """What is left of harmony's first header once a server has dropped the special tokens."""
    return _BARE_HARMONY.match(text)


def opens_endless_thought(text: str) -> bool:
    """The same of Gemma's thought channel, of whose closing token nothing at all is left."""
    return bool(_BARE_GEMMA.match(text))


def opening_at(text: str, place: int) -> Mark | None:
    return _OPENING.match(text, place)


def closing_at(text: str, place: int) -> Mark | None:
    return _CLOSING.match(text, place)


def first_opening(text: str) -> Mark | None:
    return bare_opening(text) or _OPENING.search(text)


def first_closing(text: str, start: int, end: int) -> Mark | None:
    return _CLOSING.search(text, start, end)


def closing_of(opening: Mark) -> Mark | None:
    text, start = opening.string, opening.end()
    if opening.re is not _BARE_HARMONY and not opening["harmony"]:
        return _CLOSING.search(text, start)
    if final := _HARMONY_FINAL.search(text, start):
        return final
    start = max(start, text.rfind("<|channel|>analysis"))
    return _HARMONY_OTHER.search(text, start) or _HARMONY_END.search(text, start)


def ends_in_closing(text: str) -> bool:
    return bool(_ENDS_IN_CLOSING.search(text))
