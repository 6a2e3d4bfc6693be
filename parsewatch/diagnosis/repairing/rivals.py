"""Values in prose that compete with a payload's own."""

import re
from collections import defaultdict
from typing import Any

from parsewatch.diagnosis.repairing import wording
from parsewatch.diagnosis.repairing.parts import Part
from parsewatch.diagnosis.schema.compiled import fold

_MOST_KEYS = 200
_ENDING = 60
_SAME_ORDER = 10
_DIGITS = r"\d{1,30}(?:[.,]\d{1,30}){0,6}"
_NUMBER = re.compile(_DIGITS)
_LAST_NUMBER = re.compile(rf"(?<![\d.,])(-?{_DIGITS})[^\w%]*+\Z")
_INTERJECTED_NAME = re.compile(r"\w{1,12}[,!] [^.\n]{0,80} (\w{2,40})[.!]?")
_NUMERAL = re.compile(rf"-?{_DIGITS}")
# A number that states an amount: no list marker, nor the end of a range or a part of a formula.
_AMOUNT = re.compile(
    rf"(?<![\d.,/^_{{A-Za-z])(?<!\d[-–])(?<!\d to )(?<!out of )(?>{_DIGITS})"
    r"(?![-–/^]\d| to \d| ?[-+*×/=] |(?<![^\n]\d)[.)、] ?[^\W\d])"
)
_LINK = re.compile(r"[\s\"'`*]{0,6}(?:[:：=>|]|(?:[^\W\d]{1,9} ){1,3}|[^\W\da-z]{1,4})[\s`*]{0,6}")
_NAMED = re.compile(
    r"[\"“'「](?P<quoted>[^\"”'」\n]{1,80})[\"”'」]"
    r"|(?P<bare>[^\W\d][\w -]{0,60}+)(?=[.,;!<|。，]|$)",
    re.MULTILINE,
)
_TO_AMOUNT = re.compile(r"[^\w\n.。]{0,6}(?:[^\W\d]{1,12}[^\w\n.。,，(（]{0,4}){0,3}?(?=\d)")


def gives_a_field_another_value(prose: str, leaves: list[Part]) -> bool:
    """As in `credit: 3`, `<credit>3</credit>` or "the credit is 3", where the payload has 4."""
    fields: dict[str, list[Part]] = defaultdict(list)
    for leaf in leaves:
        fields[fold(leaf.key)].append(leaf)
    keys = sorted({leaf.key for leaf in leaves if leaf.key}, key=len, reverse=True)[:_MOST_KEYS]
    if not (keys and prose):
        return False
    names = "|".join(re.escape(key).replace("_", "[_ ]") for key in keys)
    mentions = list(re.finditer(rf"(?<![a-z/])({names})s?(?![a-z])", prose, re.IGNORECASE))
    if not mentions:
        return False
    numbers = {number for leaf in leaves for number in _numbers_in(leaf.value)}
    words = fold(" ".join(str(leaf.value) for leaf in leaves))
    for found in mentions:
        for leaf in fields[fold(found[1])][:1]:
            if _is_number(leaf.value):
                gap = _TO_AMOUNT.match(prose, found.end())
                amount = gap and _AMOUNT.match(prose, gap.end())
                if amount and not _is_known(amount[0], numbers):
                    return True
            elif _names_another(prose, found.end(), leaf, words):
                return True
    return False


def has_rival_number(remark: str, leaves: list[Part]) -> bool:
    """Whether a remark has a number that the payload lacks, of the size of one that it has."""
    known = {number for leaf in leaves for number in _numbers_in(leaf.value)}
    known.add(len({leaf.key for leaf in leaves}))  # "It has 4 fields."
    own = [size for leaf in leaves if _is_number(leaf.value) for size in _numbers_in(leaf.value)]
    return any(
        size / _SAME_ORDER <= number <= max(size, 1) * _SAME_ORDER
        for amount in _AMOUNT.findall(remark)
        if not _is_known(amount, known)
        for number in _readings(amount)
        for size in own
    )


def has_rival_name(remark: str, leaves: list[Part]) -> bool:
    """Whether a remark breaks in with one word, and ends in a name that the payload lacks."""
    found = _INTERJECTED_NAME.fullmatch(remark)
    names = [leaf.value for leaf in leaves if leaf.is_free_text and leaf.value.istitle()]
    return bool(found and names and found[1].istitle() and found[1] not in " ".join(names))


def denies_a_value(remark: str, leaves: list[Part]) -> bool:
    """As in "Paris, not Lyon"."""
    values = {str(leaf.value) for leaf in leaves if leaf.value}
    denied = (remark[each.end() :].lstrip(" 是\"“'") for each in wording.NEGATES.finditer(remark))
    return any(words.startswith(value) for words in denied for value in values)


def restates(sentence: str, value: Any) -> bool:
    """Whether a sentence ends in one of the payload's own numbers, with no word to qualify it."""
    last = _LAST_NUMBER.search(sentence[-_ENDING:])
    members = value.values() if isinstance(value, dict) else [value]
    return last is not None and any(str(each) == last[1] for each in members)


def _names_another(prose: str, after_key: int, leaf: Part, own_words: str) -> bool:
    link = _LINK.match(prose, after_key)
    named = link and _NAMED.match(prose, link.end())
    if not named:
        return False
    text = named["quoted"] or named["bare"]
    choices = [True, False] if isinstance(leaf.value, bool) else leaf.node.choices
    if choices:
        return any(fold(str(each)) == fold(text) for each in choices if each != leaf.value)
    # Unquoted, only a name can be told from a description of the field.
    is_value = named["quoted"] or (text.istitle() and str(leaf.value).istitle())
    return bool(is_value) and fold(text) not in own_words and fold(leaf.key) not in fold(text)


def _is_number(value: Any) -> bool:
    return not isinstance(value, bool) and _NUMERAL.fullmatch(str(value)) is not None


def _numbers_in(value: Any) -> set[float]:
    return {number for digits in _NUMBER.findall(str(value)) for number in _readings(digits)}


def _readings(digits: str) -> set[float]:
    """With either mark as the decimal point."""
    forms = (digits.replace(",", ""), digits.replace(".", "").replace(",", "."))
    return {float(form) for form in forms if form.count(".") < 2}


def _is_known(digits: str, known: set[float]) -> bool:
    """A share may be restated as a percentage."""
    return any(each in known or round(each / 100, 9) in known for each in _readings(digits))
