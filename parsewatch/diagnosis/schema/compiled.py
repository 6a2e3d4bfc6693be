"""A JSON Schema, read as the lax pydantic model that it describes. References stay local."""

import re
from collections.abc import KeysView
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import unquote

from pydantic_core import SchemaError, SchemaValidator

from parsewatch.diagnosis.schema.text import CACHED_SCHEMAS, load_schema

_MAX_BRANCHES = 256
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "none"}
_KINDS = (*_SCALARS, "object", "array")
_KIND_OF = {bool: "boolean", str: "string", dict: "object", list: "array", type(None): "null"}
_FORMATS = {
    "date": "date",
    "date-time": "datetime",
    "time": "time",
    "duration": "timedelta",
    "uuid": "uuid",
    "uri": "url",
}
_NUMBER_RULES = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "multipleOf": "multiple_of",
}
_STRING_RULES = {"minLength": "min_length", "maxLength": "max_length", "pattern": "pattern"}
_NOT_A_LETTER = re.compile(r"[\W_]+")


def fold(name: str) -> str:
    """The name without its case and separators: `zipCode` and `zip_code` are one."""
    return _NOT_A_LETTER.sub("", name).casefold() or name


def kind_of(value: Any) -> str:
    """The value's JSON type, with `number` for integers too."""
    return _KIND_OF.get(type(value), "number")


@lru_cache(CACHED_SCHEMAS)
def compile_schema(text: str | None) -> "SchemaNode":
    schema = load_schema(text)
    return _Document(schema).node(schema)


class _Document:
    def __init__(self, root: dict[str, Any]) -> None:
        self.root = root
        self.nodes: dict[int, SchemaNode] = {}

    def node(self, raw: Any) -> "SchemaNode":
        """One node for each part of the schema, so that recursive schemas stay finite."""
        if not isinstance(raw, dict):
            return ANYTHING
        return self.nodes.setdefault(id(raw), SchemaNode(raw, self))

    def target(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#"):
            return None
        found: Any = self.root
        for step in unquote(reference).split("/")[1:]:
            members = (
                {str(n): each for n, each in enumerate(found)} if type(found) is list else found
            )
            key = step.replace("~1", "/").replace("~0", "~")
            found = members.get(key) if isinstance(members, dict) else None
        return found

    def alternatives(self, raw: Any, seen: set[int]) -> list[dict[str, Any]]:
        """The schema as plain alternatives, without `$ref`, `allOf`, `anyOf` or `oneOf`."""
        if not isinstance(raw, dict) or id(raw) in seen or len(seen) > _MAX_BRANCHES:
            return [{}]
        seen.add(id(raw))
        choices = [[part] for part in _list(raw, "allOf")]
        choices += [_list(raw, "anyOf"), _list(raw, "oneOf")]
        if "$ref" in raw:
            choices.append([self.target(raw["$ref"])])
        merged = [raw | {"type": kind} for kind in _list(raw, "type")] or [raw]
        for choice in filter(None, choices):
            options = [each for part in choice for each in self.alternatives(part, seen)]
            merged = [_merge(base, option) for base in merged for option in options]
            if len(merged) > _MAX_BRANCHES:
                return [{}]
        return [*merged, {"type": "null"}] if raw.get("nullable") is True else merged


class SchemaNode:
    """One part of a schema. Whatever is malformed or unknown in it constrains nothing."""

    def __init__(self, raw: dict[str, Any], document: _Document) -> None:
        self.raw = raw
        self.document = document

    @cached_property
    def branches(self) -> list["SchemaNode"]:
        """The alternatives. The other attributes are meant for these."""
        return [
            SchemaNode(raw, self.document) for raw in self.document.alternatives(self.raw, set())
        ]

    def allows(self, kind: str) -> bool:
        return any(branch.kind in (kind, None) for branch in self.branches)

    @cached_property
    def takes_any_text(self) -> bool:
        return any(
            branch.kind == "string" and branch._scalar_steps() == [{"type": "str"}]
            for branch in self.branches
        )

    def takes_as_texts(self, items: list[Any]) -> bool:
        """Whether the items are all texts, of which this array asks no more."""
        return self._has_free_items and set(map(type, items)) <= {str}

    @cached_property
    def _has_free_items(self) -> bool:
        return all(each.takes_any_text or not each.raw for each in (*self.positions, self.others))

    @cached_property
    def keys(self) -> frozenset[str]:
        """Every property name in the whole schema, folded."""
        names: set[str] = set()
        pending: list[Any] = [self.document.root]
        while pending:
            part = pending.pop()
            if isinstance(part, dict):
                names.update(map(fold, _dict(part, "properties")))
                pending += part.values()
            elif isinstance(part, list):
                pending += part
        return frozenset(names)

    @cached_property
    def has_optional_keys(self) -> bool:
        """Whether an object here, or at any depth below, may leave a key out."""
        pending, seen = [self], {self}
        for node in pending:
            for branch in node.branches:
                if branch.properties.keys() - branch.required:
                    return True
                parts = {*branch.properties.values(), *branch.positions, branch.others} - seen
                seen |= parts
                pending += parts
        return False

    @cached_property
    def kind(self) -> str | None:
        if (kind := str(self.raw.get("type")).lower()) in _KINDS:
            return kind
        if "properties" in self.raw or "required" in self.raw:
            return "object"
        return "array" if "items" in self.raw or "prefixItems" in self.raw else None

    @cached_property
    def choices(self) -> list[Any]:
        return [self.raw["const"]] if "const" in self.raw else _list(self.raw, "enum")

    @cached_property
    def properties(self) -> dict[str, "SchemaNode"]:
        declared = _dict(self.raw, "properties")
        names = [*declared, *self.required]
        return {name: self.document.node(declared.get(name)) for name in names}

    @cached_property
    def required(self) -> KeysView[str]:
        names = _list(self.raw, "required")
        return dict.fromkeys(name for name in names if isinstance(name, str)).keys()

    @cached_property
    def forbids_extras(self) -> bool:
        return self.raw.get("additionalProperties") is False and "patternProperties" not in self.raw

    @cached_property
    def others(self) -> "SchemaNode":
        """What the members or items that have no schema of their own must be."""
        if self.kind == "array":
            return self.document.node(self.raw.get("items"))
        patterned = list(_dict(self.raw, "patternProperties").values())
        if len(patterned) > 1:
            return ANYTHING  # Which one applies depends on patterns, and those can take forever.
        return self.document.node(
            patterned[0] if patterned else self.raw.get("additionalProperties")
        )

    @cached_property
    def positions(self) -> list["SchemaNode"]:
        parts = _list(self.raw, "prefixItems") or _list(self.raw, "items")
        return [self.document.node(part) for part in parts]

    def child(self, step: str | int) -> "SchemaNode":
        if isinstance(step, str):
            return self.properties.get(step, self.others)
        return self.positions[step] if step < len(self.positions) else self.others

    @cached_property
    def scalar_validator(self) -> SchemaValidator:
        for steps in (self._scalar_steps(), self._scalar_steps()[:1]):
            try:
                return SchemaValidator({"type": "chain", "steps": steps})
            except (SchemaError, TypeError, ValueError):
                continue  # Such as a pattern with look-ahead, which could also take forever.
        return SchemaValidator({"type": "any"})

    def _scalar_steps(self) -> list[Any]:
        base = {"type": _SCALARS.get(self.kind or "", "any")}
        if self.choices:
            literal = {"type": "literal", "expected": self.choices}
            is_number_enum = "$ref" in self.raw and self.kind in ("integer", "number")
            return [base, literal] if is_number_enum else [literal]
        if self.kind == "string" and (form := _FORMATS.get(str(self.raw.get("format")))):
            return [{"type": form}]
        is_text = self.kind == "string"
        names = _STRING_RULES if is_text else _NUMBER_RULES
        rules = {name: self.raw[key] for key, name in names.items() if key in self.raw}
        if not rules or self.kind not in ("string", "integer", "number"):
            return [base]
        return [base, {"type": "str" if is_text else "float", **rules}]


def _list(raw: dict[str, Any], key: str) -> list[Any]:
    return found if isinstance(found := raw.get(key), list) else []


def _dict(raw: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := raw.get(key), dict) else {}


def _merge(base: dict[str, Any], part: dict[str, Any]) -> dict[str, Any]:
    merged = base | part
    if "properties" in merged:
        merged["properties"] = _dict(base, "properties") | _dict(part, "properties")
    if "required" in merged:
        merged["required"] = _list(base, "required") + _list(part, "required")
    return merged


ANYTHING = SchemaNode({}, _Document({}))
