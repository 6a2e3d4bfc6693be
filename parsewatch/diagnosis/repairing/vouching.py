"""Whether the prose around a payload can be discarded. Words that we lack may say anything."""

import re
from typing import Any

from parsewatch.diagnosis.reading.envelope import Envelope
from parsewatch.diagnosis.repairing import wording
from parsewatch.diagnosis.repairing.keys import stems
from parsewatch.diagnosis.repairing.parts import leaves_of
from parsewatch.diagnosis.repairing.prose import (
    CLAUSE_END,
    LABEL,
    PREAMBLE,
    REMARK,
    ending_of,
    prose_around,
    sentences_of,
    words_in,
)
from parsewatch.diagnosis.repairing.rivals import restates
from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.scripts import SYLLABIC

# gpt-oss ends its reasoning with `assistantfinal`, where a server strips its special tokens.
_HANDS_OVER = re.compile(r"(?:[:：\n.!?。！？>=]|```\w{0,10}|assistantfinal)[ \t*`'\"]{0,9}\Z")
# Braces or a block of code show work on the task, which a refusal in any language does not.
_WORKING = re.compile(r"\{[^{}]{1,80}\}|```\w++\n[^`]++```")
_NEUTRAL = (wording.COURTESIES, wording.REPORTS, wording.CONTAINERS, wording.TYPES, wording.FILLERS)
_TERM = re.compile(rf"(?=([{SYLLABIC}]{{2}}))|(\d+|(?:(?![{SYLLABIC}])[^\W\d_]){{4,}})")
_SAMPLE = 4000
_ONE_SENTENCE = 100


def is_plainly_harmless(text: str, envelope: Envelope, schema: SchemaNode) -> bool:
    """Whether the prose only hands the payload over. A mended payload needs this."""
    before, after = prose_around(text, envelope)
    value = envelope.payloads[0].value
    return _only_introduces(before, schema) and _only_closes(after, value, schema)


def is_accounted_for(text: str, envelope: Envelope, schema: SchemaNode) -> bool:
    """Whether each side is harmless, or explains the payload. One that is sound needs only this.

    A refusal, or a remark that gives another answer, is short and has nothing in common with it.
    """
    before, after = prose_around(text, envelope)
    value = envelope.payloads[0].value
    if not (_only_introduces(before, schema) or _speaks_of(before, value, schema)):
        return False
    afterword = words_in(after)
    return bool(
        len(afterword) > PREAMBLE
        or wording.EXPLAINS.search(afterword[:LABEL])
        or _only_closes(after, value, schema)
        or _speaks_of(after, value, schema)
    )


def is_sign_off(sentence: str) -> bool:
    is_polite = wording.SIGNS_OFF.search(sentence) or not stems(
        wording.COURTESIES.sub("", sentence)
    )
    return bool(is_polite) and not _negates(sentence)


def _only_introduces(before: str, schema: SchemaNode) -> bool:
    lead_in = words_in(before)
    if not lead_in:
        return True
    introduction = ending_of(lead_in)
    presents = wording.PRESENTS.search(introduction)
    # A label may be the last clause alone, if that has more than a "so".
    clause = CLAUSE_END.split(introduction)[-1]
    is_labelled = _is_neutral(
        clause if stems(wording.FILLERS.sub("", clause)) else introduction, schema
    )
    if len(lead_in) > PREAMBLE:
        return bool(presents or is_labelled or _HANDS_OVER.search(before[-REMARK:]))
    is_working = _WORKING.search(before) and _HANDS_OVER.search(before[-REMARK:])
    return bool(presents or is_labelled or is_working) and not _negates(lead_in)


def _only_closes(after: str, value: Any, schema: SchemaNode) -> bool:
    """Whether the afterword says nothing, restates a number, or is headed as an explanation."""
    afterword = words_in(after)
    said = (each for each in sentences_of(afterword) if not is_sign_off(each))
    first = next((each for each in said if not _is_neutral(each, schema)), None)
    if first is None:
        return True
    if _negates(afterword):
        return False
    is_explanation = wording.EXPLAINS.search(first[:LABEL])
    return bool(is_explanation) or (restates(first, value) and not any(said))


def _is_neutral(words: str, schema: SchemaNode) -> bool:
    """Whether there is no word but the schema's own, and those that any answer comes with."""
    if len(words) > REMARK or _negates(words):
        return False
    for neutral in _NEUTRAL:
        words = neutral.sub(" ", words)
    return stems(words) <= stems(" ".join([str(schema.raw.get("title", "")), *schema.properties]))


def _negates(words: str) -> bool:
    return wording.NEGATES.search(wording.COURTESIES.sub(" ", words)) is not None


def _speaks_of(prose: str, value: Any, schema: SchemaNode) -> bool:
    """Whether it quotes something of a value, or goes through the fields. Any language will do."""
    prose, leaves = words_in(prose)[:_SAMPLE], leaves_of(value, schema)
    values = " ".join(str(leaf.value) for leaf in leaves)[:_SAMPLE]
    said = stems(prose)
    named = [key for key in {leaf.key for leaf in leaves} if key and stems(key) <= said]
    if len(named) > 1:
        return True
    # A remark may quote a value in order to deny it.
    denies = len(prose) <= _ONE_SENTENCE and (_negates(prose) or wording.REJECTS.search(prose))
    return not denies and not _terms(prose).isdisjoint(_terms(values))


def _terms(text: str) -> set[str]:
    """Numbers, longer words, and pairs of characters in the scripts that have no spaces."""
    return {pair or word for pair, word in _TERM.findall(wording.FILLERS.sub(" ", text).casefold())}
