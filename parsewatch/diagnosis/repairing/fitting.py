"""Rearranges a value to fit its schema."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from parsewatch.diagnosis.causes.fields import field_name
from parsewatch.diagnosis.causes.values import stringified
from parsewatch.diagnosis.reading.reader import Payload, Written
from parsewatch.diagnosis.repairing.keys import by_spelling, holds_fields, spelling, wrapper_key
from parsewatch.diagnosis.repairing.numbers import read_number, without_unit
from parsewatch.diagnosis.schema.compiled import SchemaNode, kind_of
from parsewatch.diagnosis.schema.validation import Validation

Units = Mapping[str, str | Iterable[str]]

_BOOLEANS = {"true": True, "false": False}
_STEPS = {
    "syntax.fullwidth_punctuation": "turned full-width punctuation into ASCII",
    "syntax.unescaped_quote": "escaped quotes within a string",
    "syntax.bad_escape": "escaped stray backslashes",
    "control_character": "escaped line breaks or tabs within a string",
    "line_continuation": "joined continued lines",
    "apostrophe": "unescaped apostrophes",
    "tuple": "turned tuples into lists",
    "single_quotes": "turned single or triple quotes into double quotes",
    "python_literal": "turned True, False and None into JSON",
    "bare_key": "quoted keys",
    "comment": "removed comments",
    "missing_comma": "added a missing comma",
    "extra_comma": "removed an extra comma",
    "doubled_braces": "removed doubled braces",
    "bracket": "removed an extra closing bracket",
}


def syntax_steps(payload: Payload) -> list[str]:
    return [_STEPS.get(shape) or _STEPS[category] for category, shape in payload.faults]


class Fitter:
    """What fits is left as it is. `converts_text` is for a reader that will not take "3" for 3."""

    def __init__(self, units: Units, *, converts_text: bool) -> None:
        self.units = units
        self.converts_text = converts_text
        self.steps: list[str] = []
        self.validation = Validation()

    def fit(self, value: Any, node: SchemaNode, field: str) -> Any:
        if type(value) is str and node.takes_any_text:
            return value
        branch = self.validation.branch(node, value)
        if branch.kind == "object" and isinstance(value, dict):
            return self._fit_object(value, branch, field)
        if branch.kind == "array" and isinstance(value, list):
            if branch.takes_as_texts(value):
                return value
            items = field_name(field, 0, branch)
            return [self.fit(item, branch.child(n), items) for n, item in enumerate(value)]
        if not self.validation.issues(node, value):
            is_text = self.converts_text and isinstance(value, str) and not node.allows("string")
            return self._unquoted(value, branch, field) if is_text else value
        inner = stringified(value)
        if inner and inner.is_certain and not inner.comments and node.allows(kind_of(inner.value)):
            self.steps += [f"decoded the JSON in {_named(field)}", *syntax_steps(inner)]
            return self.fit(inner.value, node, field)
        if branch.kind == "object" and kind_of(value) == "array" and len(value) == 1:
            self.steps.append(f"took {_named(field)} out of a list of one")
            return self.fit(value[0], node, field)
        key = wrapper_key(value, branch, field) if branch.kind == "array" else None
        if key and isinstance(value[key], list):
            self.steps.append(f"took {_named(field)} out of its wrapper")
            return self.fit(value[key], node, field)
        if kind_of(value) == "number" and node.allows("string") and branch.kind == "string":
            self.steps.append(f"turned the number in {_named(field)} into a string")
            return value.digits if isinstance(value, Written) else str(value)
        if isinstance(value, str) and branch.kind in ("integer", "number"):
            return self._without_unit(value, field)
        return value

    def _fit_object(self, members: dict[str, Any], node: SchemaNode, field: str) -> Any:
        if (key := wrapper_key(members, node, field)) and holds_fields(members[key], node):
            self.steps.append(f"took {_named(field)} out of its wrapper")
            return self.fit(members[key], node, field)
        members = self._nested(self._respelt(members, node, field), node, field)
        return {
            key: self.fit(value, node.child(key), field_name(field, key, node))
            for key, value in members.items()
        }

    def _respelt(self, members: dict[str, Any], node: SchemaNode, field: str) -> dict[str, Any]:
        absent = [name for name in node.properties if name not in members]
        unknown = [key for key in members if key not in node.properties] if absent else []
        if not unknown:
            return members
        given, declared = by_spelling(unknown), by_spelling(node.properties)
        names = {}
        for name in absent:
            keys, rivals = given.get(spelling(name), []), declared[spelling(name)]
            if len(keys) == len(rivals) == 1:
                names[keys[0]] = name
                self.steps.append(f"respelt the key of `{field_name(field, name, node)}`")
        return {names.get(key, key): value for key, value in members.items()}

    def _nested(self, members: dict[str, Any], node: SchemaNode, field: str) -> dict[str, Any]:
        """Gathers the keys of a missing object, if no other object could claim them."""
        if not (missing := [name for name in node.required if name not in members]):
            return members
        claimants = defaultdict(set)
        for name, child in node.properties.items():
            for key in (key for each in child.branches for key in each.properties):
                claimants[key].add(name)
        risen = defaultdict(list)
        for key in members:
            for name in () if key in node.properties else claimants[key]:
                risen[name].append(key)
        members = dict(members)
        for name in missing:
            if risen[name] and all(len(claimants[key]) == 1 for key in risen[name]):
                self.steps.append(f"moved the keys of `{field_name(field, name, node)}` into it")
                members[name] = {key: members.pop(key) for key in risen[name]}
        return members

    def _without_unit(self, value: str, field: str) -> Any:
        named = self.units.get(field, ())
        number = without_unit(value, [named] if isinstance(named, str) else named)
        if number is None:
            return value
        self.steps.append(f"took the unit off `{field}`")
        return number

    def _unquoted(self, text: str, node: SchemaNode, field: str) -> Any:
        value = _BOOLEANS.get(text.lower()) if node.kind == "boolean" else read_number(text)
        if value is None:
            return text
        self.steps.append(f"took the quotes off {_named(field)}")
        return value


def _named(field: str) -> str:
    return f"`{field}`" if field else "the answer"
