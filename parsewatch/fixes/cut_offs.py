"""LangChain's parser closes a cut-off reply before a class sees it, so only the stack can tell."""

import sys
import traceback
from itertools import islice

from parsewatch.diagnosis.reading.envelope import open_envelope
from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.libraries.introspection import field, lineage

_FRAMES_SEARCHED = 12


def is_parsing_a_cut_off_reply(schema: SchemaNode) -> bool:
    """The pieces of a stream do not count: they are meant to be unfinished."""
    for frame, _ in islice(traceback.walk_stack(sys._getframe()), _FRAMES_SEARCHED):
        if frame.f_code.co_name == "parse_result":
            names = frame.f_locals
            if "PydanticOutputParser" in lineage(names.get("self")) and not names.get("partial"):
                text = field(next(iter(names.get("result") or ()), None), "text") or ""
                return is_cut_off(text, schema)
    return False


def is_cut_off(text: str, schema: SchemaNode) -> bool:
    return any(not each.closed for each in open_envelope(text, schema).payloads[:1])
