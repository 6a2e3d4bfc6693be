"""Faults of the output as a whole, in any format: loops, cuts, refusals and blanks."""

import re

from parsewatch.diagnosis.causes.specimen import Specimen
from parsewatch.diagnosis.reading.envelope import Envelope
from parsewatch.records import Finding

_LOOP_BLANKS = 100
_LOOP_REPEATS = 10
_LONGEST_FRAGMENT = 1000
_EVIDENCE = 40
_OPENING_WORDS = 300
_LOOP = re.compile(rf"(.{{1,{_LONGEST_FRAGMENT}}}?)\1{{{_LOOP_REPEATS - 1},}}", re.DOTALL)
_NOTHING = re.compile(r"[\s\ufeff\u200b]*+(?:```[\w]{0,10}+\s*+(?:```\s*+)?)?")
# Grouped by where a phrase can begin, so that few are tried at each character.
_REFUSAL = re.compile(
    r"\b(?=\w)(?:"
    r"I(?:['’]m| am)? (?:\w+ )?(?:can ?not|can['’]t|won['’]t|will not|unable to|not able to"
    r"|(?:do not|don['’]t) (?:feel comfortable|think I (?:can|should))|not comfortable"
    r"|not (?:allowed|permitted|going) to)(?! (?:be (?:sure|certain)|find|see|tell|wait|help but))"
    r"|I(?:['’]ll)? (?:\w+ ){0,2}(?:decline|refuse)\b"
    r"|(?:against|violates?) (?:my|our) (?:\w+ )?(?:guidelines|polic|principles)"
    r"|(?:beyond|outside) (?:what I(?: am|['’]m| can)|my (?:scope|guidelines|capabilities))"
    r"|(?:ich kann|kann ich)\b.{0,60}\b(?:nicht|keine)\b|je ne (?:peux|suis) pas|je refuse"
    r"|no puedo\b|não posso\b|non posso\b|ik kan\b.{0,40}\bniet\b|nie mogę\b|не могу\b"
    r")|(?=[^\x00-\x7f])(?:"
    r"(?:我|抱歉|对不起|對不起|恕).{0,20}(?:无法|無法|不能|不便|拒绝|不会提供)|(?:无法|不能)(?:协助|提供|回答|满足)"
    r"|(?:お手伝い|お答え|お応え|対応|提供|協力|回答).{0,8}(?:できません|かねます)|申し訳.{0,40}できません"
    r"|(?:죄송|도와|제공|답변).{0,40}(?:수 없|어렵)|لا (?:أستطيع|يمكنني)"
    r")|(?:not (?:be )?|in)appropriate for me|not something I can"
    r"|không thể|tidak (?:bisa|dapat) membantu|yardımcı olamam",
    re.IGNORECASE,
)
_FORMATS = {
    "json": re.compile(r"\A(?:```\w*\s*)?[{\[]\s*+[\"{]"),
    "xml": re.compile(r"\A(?:```\w*\s*)?<[\w?]"),
    "table": re.compile(r"^\|.*\|\s*\n\|? ?:?-", re.MULTILINE),
    "yaml": re.compile(r"\A(?:```ya?ml|---\n|(?:- )?\w+:[^\n]*\n\s*(?:- )?\w+:)"),
    "question": re.compile(r"[?？]\Z"),
}


def judge_ending(specimen: Specimen, envelope: Envelope, *, is_open: bool) -> Finding | None:
    """A loop, cut or blank in an output that was rejected or is not known to be whole."""
    text = specimen.text
    if loop := find_loop(text):
        return loop
    is_blank = _NOTHING.fullmatch(envelope.answer(text))
    only_reasoned = is_blank and (envelope.reasoning or specimen.circumstances.has_reasoning)
    if specimen.was_stopped or (specimen.finish is None and (is_open or envelope.in_reasoning)):
        shape = "token_limit" if specimen.finish else "open"
        shape = "reasoning" if envelope.in_reasoning or only_reasoned else shape
        shape = "aborted" if specimen.finish == "aborted" else shape
        end = len(text.rstrip())
        return Finding("response.truncated", start=max(end - _EVIDENCE, 0), end=end, shape=shape)
    if is_blank:
        return Finding("response.empty", shape="reasoning" if only_reasoned else "blank")
    return None


def find_loop(text: str) -> Finding | None:
    end = len(text.rstrip())
    if len(text) - end >= _LOOP_BLANKS:
        return Finding("response.repetition_loop", start=end, end=len(text), shape="whitespace")
    loop = _LOOP.match(text[max(end - _LONGEST_FRAGMENT * _LOOP_REPEATS, 0) : end][::-1])
    if not loop:
        return None
    # A rule of dashes, a round number and the brackets that close a deep payload are no loops.
    is_filler = not any(map(str.isalpha, loop[1])) and len(loop[1]) == 1
    is_closing = not loop[1].strip("}] \n")
    if is_closing and sum(map(text.count, "}]")) - sum(map(text.count, "{[")) < _LOOP_REPEATS - 1:
        return None
    if is_filler and not is_closing and loop.end() < _EVIDENCE:
        return None
    return Finding("response.repetition_loop", start=end - loop.end(), end=end, shape="fragment")


def find_refusal(text: str, envelope: Envelope) -> Finding | None:
    """A refusal in words, in an output that has no payload."""
    start = envelope.reasoning[1] if envelope.reasoning else 0
    found = _REFUSAL.search(text, start, start + _OPENING_WORDS)
    return (
        Finding("response.refusal", start=found.start(), end=found.end(), shape="words")
        if found
        else None
    )


def wrong_format(text: str, envelope: Envelope) -> Finding:
    answer = envelope.answer(text).strip()
    sample = answer if len(answer) < 2000 else answer[:1000] + answer[-1000:]
    shape = next((name for name, form in _FORMATS.items() if form.search(sample)), "prose")
    start = envelope.reasoning[1] if envelope.reasoning and not envelope.reasoning[0] else 0
    return spanning("response.wrong_format", shape, text, start, len(text))


def spanning(category: str, shape: str, text: str, start: int, end: int) -> Finding:
    """A finding whose evidence is this stretch of the text, less the blanks around it."""
    stretch = text[start:end]
    start += len(stretch) - len(stretch.lstrip())
    return Finding(category, start=start, end=start + len(stretch.strip()), shape=shape)
