"""Checks a value against a schema, and reports in pydantic's terms."""

from collections.abc import Iterable
from itertools import chain, count, repeat
from typing import Any, NamedTuple

from pydantic_core import ValidationError

from parsewatch.diagnosis.schema.compiled import ANYTHING, SchemaNode, fold, kind_of

Path = tuple[str | int, ...]

MAX_ISSUES = 500
UNKNOWN: Any = object()
"""Stands for a value that an error does not give."""


class Issue(NamedTuple):
    """One of a validator's complaints."""

    type: str
    path: Path
    value: Any = UNKNOWN
    message: str = ""


def distance(issues: list[Issue], depth: int = 0) -> tuple[bool, int, int]:
    """How far a value is from one branch of a union. The nearest is what the model meant."""
    wrong_type = any(len(each.path) == depth and each.type.endswith("_type") for each in issues)
    wrong_tags = sum(
        each.type in ("literal_error", "enum") and len(each.path) <= depth + 1 for each in issues
    )
    return wrong_type, wrong_tags, len(issues)


def _affinity(node: SchemaNode, value: Any) -> tuple[int, int, int]:
    """How much a value looks meant for one member of a union: by its tags, keys and types."""
    if node.kind == "array" and isinstance(value, list) and value:
        first = value[0] if isinstance(value[0], dict) else None
        return max(_affinity(each, first) for each in node.child(0).branches)
    if not (node.properties and isinstance(value, dict)):
        return 0, 0, 0
    members = {fold(str(key)): each for key, each in value.items()}
    if len(value) == 1 and members.keys().isdisjoint(map(fold, node.properties)):
        (inner,) = members.values()  # It may wrap the member.
        members = (
            {fold(str(name)): inner[name] for name in inner} if type(inner) is dict else members
        )
    tags = keys = types = 0
    kinds = set(map(kind_of, members.values()))
    for name, child in node.properties.items():
        if (key := fold(name)) not in members:
            types += any(map(child.allows, kinds))
            continue
        keys += 1
        choices = {fold(str(choice)) for each in child.branches for choice in each.choices}
        is_chosen = isinstance(members[key], str | int) and fold(str(members[key])) in choices
        tags += 1 if is_chosen else -(len(choices) == 1)
    return tags, keys, min(types, 1)


def of_no_member(
    nearest: SchemaNode, value: Any, issues: list[Issue], depth: int = 0
) -> list[Issue]:
    """Where a value has only a union's tag, and that is no member's, only the tag is at fault."""
    tags, keys, _ = _affinity(nearest, value)
    of_tags = [
        each for each in issues if each.type == "literal_error" and len(each.path) == depth + 1
    ]
    return of_tags if of_tags and keys == -tags else issues


def _remoteness(failure: tuple[SchemaNode, list[Issue], Any]) -> tuple[Any, ...]:
    node, issues, value = failure
    wrong_type, *rest = distance(issues)
    return node.kind == "null", wrong_type, [-each for each in _affinity(node, value)], rest


class Validation:
    """Checks the parts of one unchanging value, each against each union at most once."""

    def __init__(self, *, of_every_item: bool = False) -> None:
        self._of_every_item = of_every_item
        self._unions: dict[tuple[int, int], tuple[SchemaNode, list[Issue], Any]] = {}

    def issues(self, node: SchemaNode, value: Any) -> list[Issue]:
        if type(value) is str and node.takes_any_text:
            return []
        branches = node.branches
        if len(branches) == 1:
            return self._check(branches[0], value)
        return self._nearest(node, value)[1]

    def branch(self, node: SchemaNode, value: Any) -> SchemaNode:
        return node.branches[0] if len(node.branches) == 1 else self._nearest(node, value)[0]

    def _nearest(self, node: SchemaNode, value: Any) -> tuple[SchemaNode, list[Issue], Any]:
        key = (id(node), id(value))
        if key not in self._unions:
            failures = []
            for branch in node.branches:
                issues = self._check(branch, value)
                if not issues:
                    failures = [(branch, issues, value)]
                    break
                failures.append((branch, issues, value))
            # The value is kept so that no other can take its id.
            nearest, issues, _ = min(failures, key=_remoteness) if failures[1:] else failures[0]
            if sum(bool(branch.properties) for branch, *_ in failures) > 1:
                issues = of_no_member(nearest, value, issues)
            self._unions[key] = nearest, issues, value
        return self._unions[key]

    def _check(self, node: SchemaNode, value: Any) -> list[Issue]:
        if node.kind == "object":
            return self._check_object(node, value)
        if node.kind == "array":
            return self._check_array(node, value)
        if type(value) is str and value in node.choices:
            return []
        try:
            node.scalar_validator.validate_python(value)
        except ValidationError as error:
            first = error.errors(include_url=False, include_context=False)[0]
            return [Issue(first["type"], (), value, first["msg"])]
        except ValueError:  # A lone surrogate, or a number beyond what Python prints.
            return [Issue("string_unicode", (), value)]
        return []

    def _check_object(self, node: SchemaNode, value: Any) -> list[Issue]:
        if not isinstance(value, dict):
            return [Issue("dict_type", (), value)]
        issues = []
        for name, child in node.properties.items():
            if name in value:
                if found := self.issues(child, value[name]):
                    issues += [each._replace(path=(name, *each.path)) for each in found]
            elif name in node.required:
                issues.append(Issue("missing", (name,)))
        if node.forbids_extras or node.others is not ANYTHING:
            extras = [key for key in value if key not in node.properties]
            if node.forbids_extras:
                issues += [Issue("extra_forbidden", (str(key),), value[key]) for key in extras]
            else:
                issues += self._check_each((str(key), node.others, value[key]) for key in extras)
        return issues[:MAX_ISSUES]

    def _check_array(self, node: SchemaNode, value: Any) -> list[Issue]:
        if not isinstance(value, list):
            return [Issue("list_type", (), value)]
        issues = []
        if not node.takes_as_texts(value):
            schemas = chain(node.positions, repeat(node.others))
            issues = self._check_each(zip(count(), schemas, value, strict=False))
        fewest, most = node.raw.get("minItems"), node.raw.get("maxItems")
        if isinstance(most, int) and len(value) > most:
            return [Issue("too_long", (), value)]
        if isinstance(fewest, int) and len(value) < fewest:
            return [Issue("too_short", (), value), *issues]
        return issues

    def _check_each(self, parts: Iterable[tuple[str | int, SchemaNode, Any]]) -> list[Issue]:
        """Like items fail alike, so by default only the first of each complaint is kept."""
        issues: dict[tuple[str, Path, type], Issue] = {}
        for step, node, value in parts:
            for each in self.issues(node, value):
                key = (each.type, (step,) * self._of_every_item + each.path, type(each.value))
                if key not in issues and len(issues) < MAX_ISSUES:
                    issues[key] = each._replace(path=(step, *each.path))
        return list(issues.values())


def check(node: SchemaNode, value: Any) -> list[Issue]:
    return Validation().issues(node, value)
