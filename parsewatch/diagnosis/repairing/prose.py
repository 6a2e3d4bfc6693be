"""The prose around a payload, less its fences and markup."""

import re

from parsewatch.diagnosis.reading.envelope import Envelope

LABEL = 50
REMARK = 200
PREAMBLE = 400
"""A longer lead-in is working out, whose doubts and trial values the payload settles."""
FENCE = re.compile(r"(?:`{3,}+|~{3,}+)(?:json\w?|javascript|js|python)?|\Ajson\b", re.IGNORECASE)
MARKUP = re.compile(r"</?[\w|:▁｜-]{1,40}>|\[/?[A-Z_]{1,20}\]")
_PUNCTUATION = " \t\r\n\ufeff\u200b`'\"*_#>-=.,;:()[]{}。，；："
_SENTENCE_END = re.compile(r"[.!?](?<!e\.g\.)(?<!z\.B\.)\s|[。！？\n]")
CLAUSE_END = re.compile(r"[,;，；、،]")


def prose_around(text: str, envelope: Envelope) -> tuple[str, str]:
    """What comes before and after the payload, less the reasoning and the payload's repeats."""
    payload = envelope.payloads[0]
    start, end = envelope.reasoning or (0, 0)
    before, after = text[: payload.start], text[payload.end :]
    if end <= payload.start:
        before = text[:start] + text[end : payload.start]
    elif start >= payload.end:
        after = text[payload.end : start] + text[end:]
    return before, after.replace(text[payload.start : payload.end], "")


def words_in(prose: str) -> str:
    return MARKUP.sub("", FENCE.sub("", prose.lstrip())).strip(_PUNCTUATION)


def sentences_of(prose: str) -> list[str]:
    return [each for each in _SENTENCE_END.split(prose) if each.strip(_PUNCTUATION)]


def ending_of(lead_in: str, sentences: int = 1) -> str:
    return "\n".join(sentences_of(lead_in[-PREAMBLE:])[-sentences:])
