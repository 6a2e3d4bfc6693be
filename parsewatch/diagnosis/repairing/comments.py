"""Whether the comments in a payload could change the answer."""

import re

from parsewatch.diagnosis.reading.reader import Payload
from parsewatch.diagnosis.repairing import wording
from parsewatch.diagnosis.repairing.keys import stems
from parsewatch.diagnosis.schema.compiled import SchemaNode

_NEARBY = 200
_KEY = re.compile(r"([^\W\d][\w -]{0,60})[\"'”]?\s?[:：]")
_PLAIN_WORDS = re.compile(r"(?:[\w\s/*#,:'()，。：-]|\.(?!\.))*+")


def has_telling_comment(text: str, payload: Payload, schema: SchemaNode) -> bool:
    """A comment is harmless only if it names its field, its type or the schema, and no more."""
    title = str(schema.raw.get("title", ""))
    for start, end in payload.comments:
        comment = text[start:end]
        own_line = text[max(start - _NEARBY, 0) : start].rpartition("\n")[2]
        keys = _KEY.findall(own_line)[-1:] or _KEY.findall(text[end : end + _NEARBY])[:1]
        words = wording.FILLERS.sub(" ", comment)
        is_known = stems(wording.TYPES.sub(" ", words)) <= stems(" ".join([title, *keys]))
        if not (is_known and stems(words) and _PLAIN_WORDS.fullmatch(comment)):
            return True
    return False
