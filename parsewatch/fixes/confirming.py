"""Whether a field's own name, title or description says what its unit or its key is."""

import re
import unicodedata
from collections.abc import Iterator

from parsewatch.diagnosis.causes.values import UNIT_SIGNS
from parsewatch.diagnosis.repairing import wording
from parsewatch.diagnosis.repairing.keys import spelling, stems
from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.fixes.notations import UNSPACED

# The spellings of one unit each. A field that names two of them confirms neither.
_UNITS = """
    millisecond ms 毫秒; second sec secs s 秒; minute min mins 分钟; hour hr hrs h 小时; day 天
    week 周; month 个月; year yr yrs 年 岁
    milligram mg 毫克; gram g 克; kilogram kg 千克 公斤; tonne 吨; ton; 斤; pound lb lbs; ounce oz
    millimetre millimeter mm 毫米; centimetre centimeter cm 厘米; metre meter m 米
    kilometre kilometer km 千米 公里; inch; foot feet ft; mile mi
    millilitre milliliter ml mL 毫升; litre liter L 升; celsius °C 摄氏度; fahrenheit °F
    byte; kilobyte kB KB; megabyte MB; gigabyte GB; percent percentage pct % 百分比
    dollar usd USD $ US$ 美元; euro eur EUR € 欧元; gbp GBP £ 英镑; cent
    yuan cny CNY RMB 元 人民币
"""
_SPELLINGS = [each.split() for each in re.split("[;\n]", _UNITS) if each.strip()]
_USUAL_NAME = {word: words[0] for words in _SPELLINGS for word in words}
_SCALES = re.compile(
    r"\b(?:k|[mbt]n|mio|(?-i:[MB]|MM)|000s|lakhs?|crores?"
    r"|hundreds?|thousands?|(?:m|b|tr)illions?|dozens?|tenths?|fraction|ratio|decimal|squared?"
    r"|cubic|minor|0 ?(?:to|and|-|–) ?1)\b|(?<!\d)['’$]000|[万亿千]元|[万亿]|平方|立方|小数",
    re.IGNORECASE,
)
_TOKEN = re.compile(rf"[{UNSPACED}]+|US\$|°?[^\W_{UNSPACED}]+(?:['’]\w+)?|[%％$€£¥{UNIT_SIGNS}(（]")
_CLAUSE_END = re.compile(r"\b(?:e\.g|i\.e)\.|[,;:，；：。、\n]|\.(?!\d)|^以|为?单位[为是]?")
_AMOUNT = re.compile(r"(?<!m)\d[\d.]* ?[^\s\d()（）]*")
_CONVERTS = re.compile(r"convert|multipl|divid|\btimes\b|[*×]|换算|乘以", re.IGNORECASE)
_ONLY_LOOKS_LIKE_A_UNIT = re.compile(r"^\s*(?:the )?(?:min|second)\b(?=\s*\w)", re.IGNORECASE)
_DIVISOR = re.compile(r"(?:\b(?:per|each|every)\b|/|每)\s*(?:[a-z]+|.)", re.IGNORECASE)
_HUMP = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z])")
_COUNTING = {"the", "number", "num", "n", "of", "count", "total", "how", "many"}
_LEADS_TO_UNIT = {"in", "(", "（"}
_SCALE_PREFIXES = tuple("十百千毫厘微纳公英半")


def confirms_unit(name: str, node: SchemaNode, unit: str) -> bool:
    """`duration_minutes` confirms `min`, and a description of `学分` confirms `学分`."""
    if contradicts_unit(name, node, unit):
        return False
    # An example, as in `2 hours is 120`, and a warning name what the field does not hold.
    clauses = [
        _TOKEN.findall(_AMOUNT.sub(" ", clause))
        for clause in _clauses(name, node)
        if not (wording.NEGATES.search(clause) or _CONVERTS.search(clause))
    ]
    if usual := _usual_name(unit):
        return any(usual == _usual_name(token) for tokens in clauses for token in tokens)
    return any(_is_word(unit, head) for tokens in clauses for head in _heads(tokens))


def contradicts_unit(name: str, node: SchemaNode, unit: str) -> bool:
    """Whether the field names another unit, or a scale that is no part of this one."""
    clauses, usual = list(_clauses(name, node)), _usual_name(unit)
    if _SCALES.search(unit):  # as in `万元` or `square metres`
        whole = re.compile(rf"(?<![{''.join(_SCALE_PREFIXES)}]){re.escape(unit)}", re.IGNORECASE)
        clauses = [whole.sub(" ", clause) for clause in clauses]
    named = {_usual_name(token) for clause in clauses for token in _TOKEN.findall(clause)}
    is_a_share = any(branch.raw.get("maximum") == 1 for branch in node.branches)
    return bool(
        named - {usual, None}
        or any(map(_SCALES.search, clauses))
        or (usual == "percent" and is_a_share)
    )


def named_unit(name: str, node: SchemaNode) -> str | None:
    """The one well-known unit that the field confirms, in the field's own spelling."""
    tokens = (token for clause in _clauses(name, node) for token in _TOKEN.findall(clause))
    return next((t for t in tokens if _usual_name(t) and confirms_unit(name, node, t)), None)


def field_called(key: str, parent: SchemaNode) -> str | None:
    """The one field whose title or description is this key, or begins with it as a clause."""
    names = [
        name
        for name, node in parent.properties.items()
        for text in _texts(node)
        if spelling(re.split("[(（]", _CLAUSE_END.split(text)[0])[0]) == spelling(key) != ""
    ]
    return names[0] if len(set(names)) == 1 and key not in parent.properties else None


def _texts(node: SchemaNode) -> list[str]:
    texts = (node.raw.get("title"), node.raw.get("description"))
    return [text for text in texts if isinstance(text, str)]


def _clauses(name: str, node: SchemaNode) -> Iterator[str]:
    # Pydantic makes a title of the name, in which `mw` would become `Mw`.
    texts = [text for text in _texts(node) if spelling(text) != spelling(name)]
    for text in (_HUMP.sub(" ", name), *texts):
        for clause in _CLAUSE_END.split(_DIVISOR.sub(" ", text)):
            yield _ONLY_LOOKS_LIKE_A_UNIT.sub("", clause)


def _usual_name(token: str) -> str | None:
    token = unicodedata.normalize("NFKC", token)  # `㎏` is `kg`
    lower = token.lower() if len(token) > 2 or token in ("Kg", "KG", "Km", "KM", "Cm") else token
    forms = (token, lower, lower.removesuffix("s"), lower.removesuffix("es"))
    return next((_USUAL_NAME[f] for f in forms if f in _USUAL_NAME and (f == token or f[1:])), None)


def _heads(tokens: list[str]) -> list[str]:
    """The words that may say what is counted: `boxes`, but not `box` in `items in the box`."""
    words = [token for token in tokens if token.lower() not in _COUNTING]
    if "of" in tokens[1:] and tokens[tokens.index("of", 1) - 1].lower() not in _COUNTING:
        words = words[:1]
    led = tokens[-1:] if tokens[-2:-1] and tokens[-2] in _LEADS_TO_UNIT else []
    return [*(words if len(words) <= 2 else words[:1]), *led]


def _is_word(unit: str, word: str) -> bool:
    if re.match(f"[{UNSPACED}]", word):
        before, found, after = word.rpartition(unit)
        is_within = len(unit) > 1 and not before.endswith(_SCALE_PREFIXES)
        return bool(found) and after in ("", "数", "数量") and (not before or is_within)
    return unit == word or (len(unit) > 3 and stems(unit) == stems(word))
