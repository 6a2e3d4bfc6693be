"""Which keys can be discarded, because they say nothing of the values."""

import re
from collections.abc import Iterator
from typing import Any

from parsewatch.diagnosis.causes.fields import is_subschema
from parsewatch.diagnosis.repairing import wording
from parsewatch.diagnosis.repairing.parts import parts_of
from parsewatch.diagnosis.schema.compiled import SchemaNode, kind_of
from parsewatch.diagnosis.schema.validation import Validation

_SCAFFOLDING = {"$schema", "$defs", "type", "title", "required", "additionalProperties"}
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"\$?\w[\w -]*")


def spelling(key: str) -> str:
    return re.sub(r"[\s_\\-]", "", key).casefold()


def stems(name: str) -> set[str]:
    """The words of a name or a phrase, in the singular."""
    words = _WORD.findall(_HUMP.sub(" ", name).casefold())
    return {re.sub(r"(?<=\w\w)(?:ies|es|[sey])$", "", word) for word in words}


def wrapper_key(value: Any, node: SchemaNode, field: str) -> str | None:
    """The one key of an object, if it only names what it holds: `result`, but not `free_from`."""
    if not isinstance(value, dict):
        return None
    keys = set(value)
    is_schema = "properties" in value and value.get("type", "object") == "object"
    if is_schema and value.get("title") in (None, node.raw.get("title")):
        keys -= _SCAFFOLDING
    if len(keys) != 1:
        return None
    key: str = keys.pop()
    item = node.others.branches[0] if node.kind == "array" else node
    if spelling(key) in map(spelling, item.properties):
        return None
    names = f"{field} {node.raw.get('title', '')} {item.raw.get('title', '')}"
    is_neutral = stems(wording.CONTAINERS.sub(" ", _HUMP.sub(" ", key))) <= stems(names)
    is_title = spelling(key) == spelling(str(node.raw.get("title", "")))
    return key if (is_neutral or is_title) and _NAME.fullmatch(key) else None


def holds_fields(value: Any, node: SchemaNode) -> bool:
    """Whether the value is the object that the schema describes, or wraps it in turn."""
    if node.others.raw or not node.properties:
        return False
    known = {spelling(name) for name in node.properties}
    while isinstance(value, dict):
        if any(spelling(key) in known for key in value):
            return not all(map(is_subschema, value.values()))
        value = value.get(wrapper_key(value, node, ""))
    return False


def drops_a_telling_key(value: Any, schema: SchemaNode) -> bool:
    """Whether a class would ignore a key that holds the answer, or that qualifies it."""
    return any(_is_telling(*each) for each in _ignored_keys(value, schema))


def may_drop_the_answer(value: Any, schema: SchemaNode) -> bool:
    """Whether an ignored key denies something, or could be an absent field under another name."""
    validation = Validation()
    for key, members, node in _ignored_keys(value, schema):
        absent = (child for name, child in node.properties.items() if name not in members)
        if members[key] is False or (
            members[key] and any(not validation.issues(child, members[key]) for child in absent)
        ):
            return True
    return False


def _ignored_keys(
    value: Any, schema: SchemaNode
) -> Iterator[tuple[str, dict[str, Any], SchemaNode]]:
    for _, members, node in parts_of(value, schema):
        if isinstance(members, dict) and node.properties and "additionalProperties" not in node.raw:
            yield from ((key, members, node) for key in members if key not in node.properties)


def _is_telling(key: str, members: dict[str, Any], node: SchemaNode) -> bool:
    value = members[key]
    if not value:
        return False
    if members.keys().isdisjoint(node.properties):
        return True  # Only defaults would be left.
    for name in node.properties:
        is_other = name not in members or members[name] != value
        if spelling(name) == spelling(key):
            return is_other
        # `email_address`, or `contact.email`, in place of `email`
        within = [key, *value] if isinstance(value, dict) else [key]
        if name not in members and any(stems(name) <= stems(each) for each in within):
            return True
        # `total_credit` beside `credit`
        is_alike = not isinstance(value, str) and kind_of(value) == kind_of(members.get(name))
        if is_alike and is_other and stems(name) <= stems(key):
            return True
    if wording.QUALIFIES.search(_HUMP.sub(" ", key)):
        return not stems(str(value)) <= stems(" ".join(node.properties))
    cues = (wording.INVENTS, wording.TAKES_BACK, wording.LEAVES_OUT, wording.FINDS_NOTHING)
    return isinstance(value, str) and any(cue.search(value) for cue in cues)
