"""A text that ran on past its end, and took the next key and its value with it."""

import re
from collections.abc import Collection, Mapping
from itertools import islice
from typing import Any

_TAGS_TRIED = 20
# The ways in which chat templates begin an argument. Few have a tag of the key's own name.
_TAGGED = re.compile(
    r"(?:</(?P<closed>[^<>]{1,60})>\s*+)?"
    r"<(?P<markup>[^<>]{0,20}?(?:param|arg)[^<>=]{0,20}+[=>][\"']?)?(?P<key>[\w-]{1,80}+)[\"'<> ]"
)
_QUOTED = re.compile(r"[^{]*?[\"”](?:\|>)?\s*+[,，]\s*+\"?(?P<key>[\w-]{1,80}+)\"?[:：]")


def swallowed_keys(members: Mapping[str, Any], absent: Collection[str]) -> dict[str, str]:
    """Each absent key that is within the text of a sibling, with that sibling's key."""
    return {
        key: holder
        for holder, text in members.items()
        if isinstance(text, str) and ("<" in text or '"' in text)
        if (key := _key_within(text, absent)) in absent
    }


def _key_within(text: str, absent: Collection[str]) -> str:
    """Markup or JSON that the text opens itself is its content, and no break in the answer."""
    tags = (tag for tag in _TAGGED.finditer(text) if tag["key"] in absent)
    for tag in islice(tags, _TAGS_TRIED):
        before = text[: tag.start()]
        if tag["closed"]:
            is_break = f"<{tag['closed']}" not in before
        else:
            is_break = bool(tag["markup"]) and "<" not in before and not before.endswith("`")
        if is_break:
            return tag["key"]
    quoted = _QUOTED.match(text)
    return quoted["key"] if quoted and text.count('"', 0, quoted.start("key") - 1) % 2 else ""
