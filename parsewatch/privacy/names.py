"""Masks a name, such as a chain's. Calls are sliced by names, so a constant one must not change."""

import re
from collections.abc import Iterator

from parsewatch.privacy.cleaning import NAME_CHARACTERS, clean_name
from parsewatch.privacy.masking import replaced
from parsewatch.privacy.named_values import Span
from parsewatch.privacy.patterns import sensitive_spans
from parsewatch.privacy.quotations import Public, Quotations, words_of

_WORDS_OF_A_SLUG = 4
_MOST_HARMLESS = 2_000

_IDENTIFIER = re.compile(r"[\w.:/@+$-]*", re.ASCII)
_NO_INPUT = Quotations((), Public())
_UNBROKEN = re.compile(r"(?=[A-Za-z]{0,19}[0-9])[A-Za-z0-9]{20}")
_SWITCH = re.compile(r"[a-z](?=[A-Z])|[A-Za-z](?=[0-9])|[0-9](?=[A-Za-z])")
_SWITCHES_OF_A_WORD = 4
_harmless: set[str] = set()
"""Names that pass as they are, whatever the input."""


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name))


def masked_name(name: str, quotations: Quotations = _NO_INPUT, *, is_label: bool = False) -> str:
    """No calls are sliced by a label's value, so in one whatever may be a key is masked."""
    head = name[: 2 * NAME_CHARACTERS]
    if head in _harmless:
        return head
    spans = sensitive_spans(head)
    if not is_identifier(head):
        spans += quotations.spans_in_name(head)
    elif spans or _may_quote(head):
        spans = [*_private_in_identifier(head, spans, quotations, is_label)]
    elif len(head) <= NAME_CHARACTERS:
        if len(_harmless) >= _MOST_HARMLESS:
            _harmless.clear()
        _harmless.add(head)
    return clean_name(replaced(head, spans))


def _may_quote(identifier: str) -> bool:
    """It takes two capitalised words, or more words than a slug has."""
    most_words = _WORDS_OF_A_SLUG if identifier.islower() else 1
    return sum(map(str.isalpha, words_of(identifier))) > most_words


def _is_random(text: str) -> bool:
    """A name is words and short numbers, and seldom switches case or kind within one."""
    switches = max(len(_SWITCH.findall(word)) for word in re.split("[-_.]", text))
    return bool(_UNBROKEN.search(text)) or switches > _SWITCHES_OF_A_WORD


def _private_in_identifier(
    name: str, sensitive: list[Span], quotations: Quotations, is_label: bool
) -> Iterator[Span]:
    """A model's id may look like a key or a phone number, and an input may well mention it."""
    for start, end, label in sensitive:
        part = name[start:end]
        if label == "secret":
            is_sure = is_label or ":" in part or _is_random(part)  # a URL's credentials have one
        else:
            is_sure = label == "email" or part == name
        if is_sure or (quotations.mentions(part) and not quotations.mentions(name)):
            yield start, end, label
    if _may_quote(name) and not quotations.mentions(name):
        for start, end, label in quotations.spans_in_name(name):
            words = [word for word in words_of(name[start:end]) if word.isalpha()]
            is_proper = name[start:end].istitle() and quotations.has_proper_name(words)
            if is_proper or len(words) > _WORDS_OF_A_SLUG:
                yield start, end, label
