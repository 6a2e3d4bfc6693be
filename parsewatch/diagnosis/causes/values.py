"""Why one value was rejected."""

import re
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator

from parsewatch.diagnosis.errors import STOCK_TYPES
from parsewatch.diagnosis.reading.reader import FULLWIDTH, Payload, read
from parsewatch.diagnosis.schema.compiled import SchemaNode, fold, kind_of
from parsewatch.diagnosis.schema.validation import UNKNOWN, Issue, check
from parsewatch.records import Finding

_LONGEST_QUANTITY = 80
_VALUES_HIDDEN = 100
_PLACEHOLDERS = re.compile(
    r"n/?a|n\.a|none|null|nil|nan|undefined|unknown|unspecified|unavailable|missing|empty|tb[adc]"
    r"|no (?:data|value|information|date)"
    r"|not (?:applicable|available|found|given|known|listed|mentioned|provided|specified|stated"
    r"|set)(?: in [a-z ]{1,30})?|[-–—/?？]{1,3}"
    r"|[暂暫]?[无無](?:数据|信息|法确定)?|没有|空|未知|不[详詳明]"
    r"|不适用|不确定|待定|未定"
    r"|未(?:提供|提及|提到|说明|注明|指定|填写|给出)"
    r"|なし|無し|該当なし|없음|미상|알 수 없음"
    r"|unbekannt|keine?(?: angaben?)?|k\. ?a|inconnue?|aucune?"
    r"|non (?:précisé|spécifié|disponible)e?"
    r"|desconocid[oa]|ningun[oa]|no (?:disponible|especificado|aplica)|n/d|desconhecido"
    r"|não informado|sconosciuto|неизвестно|нет данных|не указано|н/д",
    re.IGNORECASE,
)
_CURRENCY = (
    r"(?:US|HK|NT|[ACRS])?[$＄]|[€£¥￥₹₩₽₺₫฿]|USD|EUR|GBP|CNY|RMB|JPY|CHF|INR|CAD|AUD|Rs\.?|人民币"
)
_ROUGHLY = r"about|around|approx(?:imately|\.)?|ca\.|over|under|up to|大?约|約|大概|共|近|[~≈<>≤≥]"
_DIGITS = r"\d(?:[\d.,，．' \u00a0\u202f]*\d)?"
_TO = r"\s*(?:[-–—~～至到]|to|or|bis)\s*"
UNIT_SIGNS = "℃℉\u3380-\u33df"
"""Units that Unicode has as one character, such as `㎡` and `㎏`."""
_QUANTITY = re.compile(
    rf"(?P<roughly>{_ROUGHLY})?\s*(?P<sign>[-+]?)(?P<before>{_CURRENCY})?\s*"
    rf"(?P<number>[-+]?{_DIGITS}(?:e[-+−]?\d+)?)(?P<range>{_TO}(?:{_CURRENCY})?{_DIGITS})?"
    rf"\s*(?P<after>(?:[^\W\d_]|[%％‰°{UNIT_SIGNS}$€£¥￥₹₩₽\"″′])[^\d(（]*(?:(?<=m)[23]\Z)?)?"
    r"(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
_NOT_A_UNIT = re.compile(
    r"[kKM]|(?i:thousand|million|billion|dozen|st|nd|rd|th|x|e|ish|out of|of|and|(?:or|and) .*"
    r"|approx.*|max|min\.? ?or .*)|[十百千万萬亿億]+多?|多|余|左右|以上|以下|分之"
)
_RELATIVE = re.compile(
    r"\b(?:today|tomorrow|yesterday|tonight|now|next|last|this|ago|in \w+ (?:day|week|month)s?"
    r"|heute|morgen|gestern|demain|hier|hoy|mañana|ayer|завтра|сегодня|вчера)\b"
    r"|[今明昨后前][天日年晚]|[上下本这來来][个個]?(?:周|週|星期|月)|[天周][后前]|내일|오늘|어제",
    re.IGNORECASE,
)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}:[0-9]{2}")
_TO_ASCII = str.maketrans("，、；：．。－／（）［］｛｝＋＠＿“”‘’", ",,;:..-/()[]{}+@_\"\"''")
_WANTED = {
    "string": ("string", "url", "uuid"),
    "number": ("int", "float", "decimal", "finite"),
    "boolean": ("bool",),
    "date": ("date", "datetime", "time", "timezone"),
    "list": ("list", "tuple", "set", "frozen"),
    "object": ("dict", "model", "dataclass", "mapping"),
    "choice": ("literal", "enum"),
}
_WANTED_BY = {prefix: wanted for wanted, prefixes in _WANTED.items() for prefix in prefixes}
_PARSERS = {
    kind: SchemaValidator({"type": kind}) for kind in ("int", "float", "date", "datetime", "time")
}


class Quantity(NamedTuple):
    number: str
    unit: str
    is_exact: bool
    """There is nothing but the number and its unit."""


def quantity_in(text: str) -> Quantity | None:
    """The number and unit in `3学分`, `$1,200` or `80%`."""
    found = _QUANTITY.fullmatch(text.strip()) if len(text) <= _LONGEST_QUANTITY else None
    if not found:
        return None
    after = (found["after"] or "").strip()
    is_unit = not _NOT_A_UNIT.fullmatch(after) and len(after.split()) <= 3 and len(after) <= 24
    unit = found["before"] or (after if is_unit else "")
    doubts = found["roughly"] or found["range"] or found["rest"] or (found["before"] and after)
    return Quantity(found["sign"] + found["number"], unit, not doubts) if unit else None


def stringified(value: Any) -> Payload | None:
    """The object or list that a string holds, and nothing else."""
    if not isinstance(value, str) or not (text := value.strip()).startswith(("{", "[")):
        return None
    payload = read(text)
    is_whole = payload.closed and payload.end == len(text) and not payload.garbled
    return payload if is_whole else None


def judge_value(issue: Issue, node: SchemaNode) -> Finding:
    """The finding for an issue, as yet without a field or a place."""
    kind, value = issue.type, issue.value
    wanted = _WANTED_BY.get(kind.partition("_")[0]) if kind in STOCK_TYPES else None
    if wanted == "choice" and is_misspelt(value, node.choices):
        return Finding("value.enum_miss", shape="case")
    if found := judge_absence(value):
        return found
    if isinstance(value, str) and _passes_in_ascii(value, kind, node):
        return Finding(FULLWIDTH, shape="value")
    if kind in ("too_short", "too_long"):
        return Finding("value.item_count", shape="too_few" if kind == "too_short" else "too_many")
    if wanted in ("list", "object") and stringified(value):
        return Finding("shape.stringified_json", shape=wanted)
    is_scalar = not isinstance(value, dict | list)
    if is_scalar and wanted in ("choice", "boolean"):
        return Finding("value.enum_miss", shape="boolean" if wanted == "boolean" else "other")
    if is_scalar and wanted == "date" and not kind.endswith(("_past", "_future")):
        return judge_date(value)
    if is_scalar and wanted == "number" and (not kind.endswith("_type") or _fails_lax(kind, value)):
        return _judge_number(value)
    if wanted and (kind.endswith("_type") or not is_scalar):
        got = "value" if value is UNKNOWN else kind_of(value).replace("array", "list")
        return Finding("shape.type_mismatch", shape=f"{got}_for_{wanted}")
    if kind in STOCK_TYPES:
        return Finding("value.constraint", shape=kind)
    message = issue.message.removeprefix("Value error, ").removeprefix("Assertion failed, ")
    return Finding("value.constraint", shape="validator", detail=without_values(message, value))


def judge_absence(value: Any) -> Finding | None:
    if value is None:
        return Finding("value.null_or_empty", shape="null")
    if value in ([], {}):
        return Finding("value.null_or_empty", shape="empty_list")
    if not isinstance(value, str):
        return None
    if not value.strip():
        return Finding("value.null_or_empty", shape="blank")
    if _PLACEHOLDERS.fullmatch(word := value.strip(" \t\n.。()（）<>[]")):
        return Finding("value.null_or_empty", shape="placeholder", detail=word)
    return None


def judge_date(value: Any) -> Finding:
    text = value if isinstance(value, str) else ""
    if _RELATIVE.search(text):
        return Finding("value.date_format", shape="relative")
    found = _ISO_DATE.match(text)
    exists = not found or _PARSERS["time" if ":" in found[0] else "date"].isinstance_python(
        found[0]
    )
    return Finding("value.date_format", shape="notation" if exists else "impossible")


def is_misspelt(value: Any, choices: list[Any]) -> bool:
    return isinstance(value, str) and fold(value) in {fold(str(choice)) for choice in choices}


def without_values(message: str, value: Any) -> str:
    """The message with a placeholder wherever it quotes the value, or a value within that."""
    words: set[str] = set()
    pending = [value]
    for part in pending:
        if isinstance(part, dict | list):
            pending += list(part.values() if isinstance(part, dict) else part)
            del pending[_VALUES_HIDDEN:]
        elif isinstance(part, str):
            words |= {part.strip(), repr(part)[1:-1]}
        elif isinstance(part, int | float):
            words |= {str(part), f"{part}.0"}
    lowered = message.lower()
    quoted = sorted((word for word in words if word and word.lower() in lowered), key=len)
    if not quoted:
        return message
    # Scripts without spaces have no word boundaries, so only ASCII neighbours count.
    pattern = "|".join(map(re.escape, reversed(quoted)))
    return re.sub(
        rf"(?<![A-Za-z0-9<])(?:{pattern})(?![A-Za-z0-9])", "<value>", message, flags=re.IGNORECASE
    )


def in_ascii(text: str) -> str:
    return text.translate(_TO_ASCII)


def _passes_in_ascii(value: str, kind: str, node: SchemaNode) -> bool:
    if value.isascii() or (converted := in_ascii(value)) == value:
        return False
    if node.kind or node.choices:
        return bool(check(node, value)) and not check(node, converted)
    parser = _PARSERS.get(kind.partition("_")[0])
    return parser is not None and parser.isinstance_python(converted.encode(errors="replace"))


def _fails_lax(kind: str, value: Any) -> bool:
    """A strict field calls `"36岁"` the wrong type, as it does `"36"`, which only it rejects."""
    parser = _PARSERS.get(kind.partition("_")[0])
    if parser is None or not isinstance(value, str | float):
        return False
    return not parser.isinstance_python(
        value.encode(errors="replace") if isinstance(value, str) else value
    )


def _judge_number(value: Any) -> Finding:
    if not isinstance(value, str):
        return Finding("value.number_format", shape="other" if value is UNKNOWN else "fraction")
    if quantity := quantity_in(value):
        is_percent = quantity.unit in ("%", "％", "percent")
        is_money = re.fullmatch(rf"{_CURRENCY}|[美日欧]?元", quantity.unit)
        shape = "percent" if is_percent else "currency" if is_money else "unit"
        return Finding("value.unit_in_number", shape=shape, detail=quantity.unit)
    text = value.strip()[:_LONGEST_QUANTITY]
    shapes = {
        "fullwidth_digits": r".*[０-９].*",
        "fraction": r"-?\d*\.\d+|-?[\d.]+[eE]-\d+",
        "exponent": r"-?[\d.]+[eE]\+?\d+",
        "range": rf"{_DIGITS}{_TO}{_DIGITS}",
        "separators": rf"[-+]?{_DIGITS}",
        "words": r".*[^\W\d].*",
    }
    shape = next((name for name, form in shapes.items() if re.fullmatch(form, text)), "other")
    return Finding("value.number_format", shape=shape)
