"""Values in another notation. Each function gives the one reading that there is, or None."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

from parsewatch.diagnosis.repairing.numbers import read_number

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""The scripts that put no space between words."""

_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: " "}
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}([.'’\u00a0\u2009\u202f])[0-9]{3}(?:\1[0-9]{3})*")
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {"sept": 9} | {
    name: number for number, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])
}
_DATE = re.compile(
    r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,年년 ]{1,3}"
    r"([0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,月월 ]{1,3}([0-9]{1,4})[日号일]?"
    r"(?:[T ]([0-9]{2}:[0-9]{2}(?::[0-9.]{2,9})?(?:Z|[-+][0-9]{2}:?[0-9]{2})?))?",
    re.IGNORECASE,
)
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])")
_LONGEST_SYMBOL = 2
_TRUE = "true yes 是 是的 真 对 はい 예 네 ja wahr oui vrai sí sì sim verdadero да"
_FALSE = "false no 否 不是 假 いいえ 아니요 아니오 nein falsch non faux não falso нет"
_BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


def half_width(text: str) -> str:
    """Less than NFKC does, which makes 102 of `10²`."""
    return text.translate(_HALF_WIDTH).strip()


def number_in(text: str) -> int | float | None:
    text = half_width(text)
    whole, comma, decimals = text.partition(",")
    grouped = _GROUPED.match(whole)
    if not grouped or (grouped[1] == "." and not comma and text.count(".") < 2):
        return read_number(text)
    digits = grouped[0].replace(grouped[1], "") + whole[grouped.end() :]
    is_whole_grouped = grouped.end() == len(whole) or whole[grouped.end()] == "." != grouped[1]
    return read_number(digits + "." * len(comma) + decimals) if is_whole_grouped else None


def date_in(text: str) -> str | None:
    """The date, and its time if it has one, in ISO 8601. `03/04/2026` has two readings."""
    found = _DATE.fullmatch(half_width(text))
    if not found:
        return None
    first, second, third, time = found.groups()
    orders = [(third, first, second), (third, second, first), (first, second, third)]
    days = set()
    for year, month, day in orders:
        with suppress(ValueError):
            if len(year) == 4:
                days.add(date(int(year), _MONTH_NUMBERS.get(month.lower()) or int(month), int(day)))
    return days.pop().isoformat() + (f"T{time}" if time else "") if len(days) == 1 else None


def choice_in(text: str, choices: list[Any]) -> str | None:
    """Case is folded only where it means nothing: `mW` is not `MW`, nor `Mb` `MB`."""
    text = half_width(text)
    words = [choice for choice in choices if isinstance(choice, str)]
    matches = [choice for choice in words if half_width(choice) == text]
    if not matches:
        matches = [choice for choice in words if _folded(choice) == _folded(text)]
        symbols = [each for each in (text, *words) if len(each) <= _LONGEST_SYMBOL + 1]
        are_symbols = all(len(choice) <= _LONGEST_SYMBOL for choice in words)
        if text in symbols and not all(_has_plain_case(each, are_symbols) for each in symbols):
            return None
    return matches[0] if len(matches) == 1 else None


def boolean_in(text: str) -> bool | None:
    return _BOOLEANS.get(half_width(text).casefold())


def _folded(text: str) -> str:
    return _BETWEEN_WORDS.sub(" ", half_width(text)).casefold()


def _has_plain_case(text: str, is_symbol: bool) -> bool:
    return text in (text.lower(), text.upper()) or (text.istitle() and not is_symbol)
