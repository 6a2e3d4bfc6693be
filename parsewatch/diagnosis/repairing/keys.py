"""Which keys can be discarded, because they say nothing of the values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from parsewatch.diagnosis.causes.fields import is_subschema
from parsewatch.diagnosis.repairing import wording
from parsewatch.diagnosis.schema.compiled import SchemaNode, kind_of
from parsewatch.diagnosis.schema.text import CACHED_SCHEMAS
from parsewatch.diagnosis.schema.validation import Validation

_SCAFFOLDING = {"$schema", "$defs", "type", "title", "required", "additionalProperties"}
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"\$?\w[\w -]*")
_SEPARATOR = re.compile(r"[\s_\\-]")
_ENDING = re.compile(r"(?<=\w\w)(?:ies|es|[sey])$")
_MOST_COMPARED = 30
_CONTAINERS = (dict, list)


def spelling(key: str) -> str:
    return _SEPARATOR.sub("", key).casefold()


def by_spelling(keys: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for key in keys:
        found[spelling(key)].append(key)
    return found


def stems(name: str) -> set[str]:
    """The words of a name or a phrase, in the singular."""
    return {_ENDING.sub("", word) for word in _WORD.findall(_HUMP.sub(" ", name).casefold())}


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
    return any(
        any(members[key] for key in keys)  # Only defaults would be left.
        if len(keys) == len(members)
        else any(members[key] and _is_telling(key, members, _fields_of(node)) for key in keys)
        for keys, members, node in _ignored_keys(value, schema)
    )


def may_drop_the_answer(value: Any, schema: SchemaNode) -> bool:
    """Whether an ignored key denies something, or could be an absent field under another name."""
    validation = Validation()
    for keys, members, node in _ignored_keys(value, schema):
        said = [members[key] for key in keys if members[key]]
        absent = [child for name, child in node.properties.items() if name not in members]
        if (
            any(members[key] is False for key in keys)
            or min(len(said), len(absent)) > _MOST_COMPARED
            or any(not validation.issues(child, each) for each in said for child in absent)
        ):
            return True
    return False


def _ignored_keys(
    value: Any, schema: SchemaNode
) -> Iterator[tuple[list[str], dict[str, Any], SchemaNode]]:
    """Those of each object that has any."""
    validation = Validation()
    pending = [(value, schema)] if isinstance(value, _CONTAINERS) else []
    for part, declared in pending:
        node = validation.branch(declared, part)
        for step, each in part.items() if isinstance(part, dict) else enumerate(part):
            if isinstance(each, _CONTAINERS):
                pending.append((each, node.child(step)))
        is_dropping = node.properties and "additionalProperties" not in node.raw
        if is_dropping and isinstance(part, dict) and part.keys() - node.properties.keys():
            yield [key for key in part if key not in node.properties], part, node


class _Fields:
    """An object's fields, indexed so that a key is compared with few of them."""

    def __init__(self, node: SchemaNode) -> None:
        self.stems = {name: stems(name) for name in node.properties}
        self.words = set[str]().union(*self.stems.values())
        self._order = {name: number for number, name in enumerate(node.properties)}
        self._by_spelling = by_spelling(node.properties)
        self._by_stem = defaultdict(list)
        for name, words in self.stems.items():
            self._by_stem[min(words, default="")].append(name)

    def like(self, key: str, phrases: list[set[str]]) -> list[str]:
        """Those that are spelt as the key, or whose every word is in one of the phrases."""
        found = {*self._by_spelling.get(spelling(key), ())}
        for words in phrases:
            near = (name for word in ("", *words) for name in self._by_stem.get(word, ()))
            found.update(name for name in near if self.stems[name] <= words)
        return sorted(found, key=self._order.__getitem__)


_fields_of = lru_cache(CACHED_SCHEMAS)(_Fields)


def _is_telling(key: str, members: dict[str, Any], fields: _Fields) -> bool:
    value, words = members[key], stems(key)
    within = [words, *map(stems, value)] if isinstance(value, dict) else [words]
    for name in fields.like(key, within):
        # `email_address`, or `contact.email`, in place of `email`
        if name not in members:
            return True
        if spelling(name) == spelling(key):
            return bool(members[name] != value)
        # `total_credit` beside `credit`
        is_alike = not isinstance(value, str) and kind_of(value) == kind_of(members[name])
        if is_alike and members[name] != value and fields.stems[name] <= words:
            return True
    if wording.QUALIFIES.search(_HUMP.sub(" ", key)):
        return not stems(str(value)) <= fields.words
    cues = (wording.INVENTS, wording.TAKES_BACK, wording.LEAVES_OUT, wording.FINDS_NOTHING)
    return isinstance(value, str) and any(cue.search(value) for cue in cues)
