"""What the prose around a payload shows against it."""

import re

from parsewatch.diagnosis.causes.whole_outputs import find_refusal
from parsewatch.diagnosis.reading.envelope import Envelope
from parsewatch.diagnosis.reading.quotes import KEY
from parsewatch.diagnosis.repairing import wording
from parsewatch.diagnosis.repairing.doubt import Doubt
from parsewatch.diagnosis.repairing.parts import Part, leaves_of
from parsewatch.diagnosis.repairing.prose import (
    CLAUSE_END,
    FENCE,
    LABEL,
    MARKUP,
    PREAMBLE,
    REMARK,
    ending_of,
    prose_around,
    words_in,
)
from parsewatch.diagnosis.repairing.rivals import (
    denies_a_value,
    gives_a_field_another_value,
    has_rival_name,
    has_rival_number,
)
from parsewatch.diagnosis.repairing.vouching import is_sign_off
from parsewatch.diagnosis.schema.compiled import SchemaNode, fold

_OF_THE_SOURCE = re.compile(r" (?:from|for|of|on|to|with) ")
_GOES_ON = re.compile(r"(?:\n```)?[ \t`,]{0,9}([^\W\d])")
_LABELLED_VALUE = re.compile(r"^[^\w\n]{0,6}\w[\w ]{0,24}[:：][ *]{0,4}(?:\S{1,12} ?){1,2}$", re.M)
_SECOND_PAYLOAD = re.compile(rf"(?:^|[:：])[ \t]{{0,9}}\{{\s{{0,40}}{KEY}", re.MULTILINE)
_BRACKETED = re.compile(r"[(（][^()（）\n]{1,24}[)）]")
_BLANK = re.compile(r"string|字符串|\.\.\.|…|<[^<>/\n]{1,60}>")
_PLACEHOLDER = re.compile(
    r"str(?:ing)?\d?|text|int(?:eger)?|number|float|bool(?:ean)?|value\d?|foo|bar|x{3,}|字符串|文本"
    r"|文字列|某+.{0,4}|[.…_?]+|<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|your[ _].*|.*[ _]here"
    r"|(?:example|sample)\b.{0,20}|示例.{0,8}",
    re.IGNORECASE,
)


def doubt_in_prose(text: str, envelope: Envelope, schema: SchemaNode) -> Doubt | None:
    before, after = prose_around(text, envelope)
    tags = [tag.replace("_", " ") for tag in MARKUP.findall(before[-REMARK:])]
    if any(_disowns(tag) or wording.QUALIFIES.search(tag) for tag in tags):
        return Doubt.DISOWNED
    if FENCE.sub("", after).lstrip(", \n").startswith(("...", "…")):
        return Doubt.UNFINISHED
    lead_in, afterword = words_in(before), words_in(after)
    if not (lead_in or afterword or _BLANK.search(text)):
        return None
    leaves = leaves_of(envelope.payloads[0].value, schema)
    if not (lead_in or afterword):
        return Doubt.TEMPLATE if _is_blank_form(leaves) else None
    if _is_template(leaves):
        return Doubt.TEMPLATE
    if _withholds(lead_in) or (afterword and _is_subject(after)):
        return Doubt.DISOWNED
    is_contradicted = len(lead_in) <= PREAMBLE and gives_a_field_another_value(lead_in, leaves)
    if is_contradicted or (afterword and _revises(FENCE.sub("", after).strip(), leaves)):
        return Doubt.REVISED
    if _SECOND_PAYLOAD.search(after) or _is_one_of_two_labels(lead_in, afterword, leaves):
        return Doubt.SEVERAL
    return None


def _disowns(words: str) -> bool:
    # "The old result" is rejected, and "the result for the old text" is not.
    subject = _OF_THE_SOURCE.split(CLAUSE_END.split(words)[-1])[0]
    is_rejected = len(subject) <= LABEL and wording.REJECTS.search(subject)
    # "In the requested format" says how the answer comes. Any other format is shown in its place.
    is_format = wording.NAMES_A_FORMAT.search(words) and not wording.AS_ASKED.search(words)
    return bool(is_rejected or is_format or wording.ILLUSTRATES.search(words))


def _withholds(lead_in: str) -> bool:
    introduction = ending_of(lead_in)
    preamble = lead_in if len(lead_in) <= PREAMBLE else ending_of(lead_in, 2)
    return bool(
        _disowns(introduction)
        or find_refusal(preamble, Envelope([]))
        or find_refusal(lead_in[:REMARK], Envelope([]))
        or wording.FINDS_NOTHING.search(preamble)
        or wording.INVENTS.search(preamble)
        or wording.AWAITS_INPUT.search(preamble)
        or wording.LEAVES_OUT.search(introduction)
    )


def _is_subject(after: str) -> bool:
    """Whether the payload's own sentence goes on, and so says something about it."""
    goes_on = _GOES_ON.match(after)
    return bool(goes_on and not goes_on[1].isupper() and not is_sign_off(after[:REMARK]))


def _revises(afterword: str, leaves: list[Part]) -> bool:
    return bool(
        gives_a_field_another_value(afterword, leaves)
        or (len(afterword) <= REMARK and _objects(afterword, leaves))
        or wording.TAKES_BACK.search(afterword)
        or wording.INVENTS.search(afterword)
        or wording.LEAVES_OUT.search(afterword)
    )


def _objects(remark: str, leaves: list[Part]) -> bool:
    """An explanation has room for other numbers and for a "but". In a remark they are its point."""
    return bool(
        has_rival_number(remark, leaves)
        or has_rival_name(remark, leaves)
        or denies_a_value(remark, leaves)
        or _BRACKETED.fullmatch(remark)
        or wording.OBJECTS.match(remark)
        or find_refusal(remark, Envelope([]))
    )


def _is_one_of_two_labels(lead_in: str, afterword: str, leaves: list[Part]) -> bool:
    """As in `Example: {…}` and then `Answer: N/A`, in any language."""
    label = ending_of(lead_in)
    other = _LABELLED_VALUE.fullmatch(afterword)
    if not (other and 0 < len(label.split()) <= 2) or wording.PRESENTS.search(label):
        return False
    return not any(fold(str(leaf.value)) in fold(other[0]) for leaf in leaves)


def _is_blank_form(leaves: list[Part]) -> bool:
    """With no prose to cast doubt, it takes several fields, none of which is filled in."""
    filled = [leaf for leaf in leaves if leaf.value]
    return (
        len({leaf.key for leaf in leaves}) > 1
        and bool(filled)
        and all(leaf.is_free_text and _BLANK.fullmatch(leaf.value) for leaf in filled)
    )


def _is_template(leaves: list[Part]) -> bool:
    texts = [leaf for leaf in leaves if leaf.is_free_text]
    if not any(leaf.value for leaf in texts):
        return bool(texts) and len(leaves) > 1 and not any(leaf.value for leaf in leaves)
    return all(
        _PLACEHOLDER.fullmatch(value)
        or fold(value) in (fold(key), fold(str(node.raw.get("description"))))
        for key, value, node in texts
        if value
    )
