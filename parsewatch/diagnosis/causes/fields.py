"""Turns a validator's issues into one cause for each field."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from heapq import heapify, heappop, heappush
from itertools import product
from typing import Any, NamedTuple

from parsewatch.diagnosis.causes.likeness import Name
from parsewatch.diagnosis.causes.swallowing import swallowed_keys
from parsewatch.diagnosis.causes.values import judge_absence, judge_value, quantity_in, stringified
from parsewatch.diagnosis.reading.reader import Span
from parsewatch.diagnosis.schema.compiled import ANYTHING, SchemaNode, fold, kind_of
from parsewatch.diagnosis.schema.error_issues import child_of
from parsewatch.diagnosis.schema.validation import Issue, Path, Validation
from parsewatch.records import Finding

MAX_FINDINGS = 50
BEST_FIT = 2
_SIBLINGS_COMPARED = 30
_LONGEST_CHOICE = 16
_WRAPPER_LEVELS = 5
_TEMPLATE_KEY = re.compile(r"\$[A-Z_]+\d*|<.+>|\$?\{.+\}")
_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object")

Locate = Callable[[set[Path]], dict[tuple[Path, bool], Span]]


class Cause(NamedTuple):
    finding: Finding
    field: Path
    evidence: Path
    is_key: bool = False


class Pair(NamedTuple):
    """A missing key, and an unknown one that may stand in for it."""

    name: str
    key: str
    likeness: float
    fit: int


def field_name(parent: str, step: str | int, node: SchemaNode) -> str:
    """The path one step below `parent`, whose schema is `node`."""
    if isinstance(step, int):
        return f"{parent}[]"
    is_free = node.kind == "object" and step not in node.properties and not node.forbids_extras
    name = "*" if is_free and (not node.properties or node.others is not ANYTHING) else step
    return f"{parent}.{name}" if parent else name


def field_findings(
    issues: list[Issue], data: Any, schema: SchemaNode, locate: Locate
) -> list[Finding]:
    return findings_by(FieldJudge(data, schema), issues, locate)


def findings_by(judge: "FieldJudge", issues: list[Issue], locate: Locate) -> list[Finding]:
    causes: dict[str | None, Cause] = {}
    for cause in judge.causes(issues):
        cause.finding.field = judge.at(cause.field)[2] or None
        causes.setdefault(cause.finding.field, cause)
        if len(causes) == MAX_FINDINGS:
            break
    spans = locate({cause.evidence for cause in causes.values()}) if causes else {}
    for finding, _, evidence, is_key in causes.values():
        finding.start, finding.end = spans.get((evidence, is_key), (None, None))
    return [cause.finding for cause in causes.values()]


class FieldJudge:
    def __init__(self, data: Any, schema: SchemaNode) -> None:
        self.validation = Validation()
        self.places: dict[Path, tuple[Any, SchemaNode, str]] = {
            (): (data, self.validation.branch(schema, data), "")
        }

    def at(self, path: Path) -> tuple[Any, SchemaNode, str]:
        """The value at a path, its schema and its field name."""
        if path not in self.places:
            parent, node, name = self.at(path[:-1])
            value = child_of(parent, path[-1])
            child = self.validation.branch(node.child(path[-1]), value)
            self.places[path] = (value, child, field_name(name, path[-1], node))
        return self.places[path]

    def causes(self, issues: list[Issue]) -> Iterator[Cause]:
        by_object: dict[Path, list[Issue]] = defaultdict(list)
        for issue in issues:
            by_object[issue.path[:-1]].append(issue)
        for path, group in by_object.items():
            if shape := self._echo(path, group):
                yield Cause(Finding("shape.schema_echo", shape=shape), path, path)
                continue
            missing = {
                str(each.path[-1]): each for each in group if each.type == "missing" and each.path
            }
            explained: set[str | int] = set()
            if missing:
                yield from self._absences(path, missing, explained)
            for issue in group:
                if issue.type == "extra_forbidden" and issue.path:
                    if issue.path[-1] not in explained:
                        yield Cause(Finding("shape.extra_field"), issue.path, issue.path, True)
                elif issue.type != "missing":
                    yield Cause(self._value_finding(issue), issue.path, issue.path)

    def _value_finding(self, issue: Issue) -> Finding:
        finding = judge_value(issue, self.at(issue.path)[1])
        if finding.category == "value.null_or_empty" and issue.path:
            holder, key = self.at(issue.path[:-1])[1], issue.path[-1]
            is_nullable = any(each.kind == "null" for each in holder.child(key).branches)
            if is_nullable or (key in holder.properties and key not in holder.required):
                finding.shape += "_in_optional"
        return finding

    def _echo(self, path: Path, issues: list[Issue]) -> str | None:
        members, node, _ = self.at(path)
        if not isinstance(members, dict) or not any(each.path for each in issues):
            return None
        inside = members.get("properties")
        if isinstance(inside, dict) and "properties" not in node.properties:
            if not any(each.type == "missing" for each in issues):
                return None
        elif all(is_subschema(each.value) and each.type.endswith("_type") for each in issues):
            inside = members
        else:
            return "schema" if is_subschema(members) and "required" in members else None
        return "schema" if all(map(is_subschema, inside.values())) else "values_inside"

    def _absences(
        self, path: Path, issues: dict[str, Issue], explained: set[str | int]
    ) -> Iterator[Cause]:
        """Why keys are missing. The unknown keys that account for them join `explained`."""
        members, node, _ = self.at(path)
        members = members if isinstance(members, dict) else {}
        swallowed = swallowed_keys(members, issues)
        for name, holder in swallowed.items():
            finding = Finding("shape.missing_field", shape="swallowed")
            yield Cause(finding, (*path, name), (*path, holder))
        missing = {name: issue for name, issue in issues.items() if name not in swallowed}
        unknown = self._unknown(members, node)[:_SIBLINGS_COMPARED]
        known = [key for key in node.properties if isinstance(members.get(key), dict)]
        for key in unknown + known:
            inner = stringified(members[key])
            wrapper = inner.value if inner else members[key]
            levels = 1 if key in node.properties else _WRAPPER_LEVELS
            sunk = _keys_within(wrapper, missing, _inner_keys(node.child(key)), levels)
            if sunk and self._is_wrapper(wrapper, members, node):
                explained.add(key)
                finding = Finding("shape.wrong_nesting", shape="wrapped")
                if inner:
                    finding = Finding("shape.stringified_json", shape="object")
                yield Cause(finding, path, (*path, key), True)
                if len(members) == 1:
                    return
                for name in sunk:
                    del missing[name]
        for name in list(missing) if unknown else ():
            own = _inner_keys(node.child(name))
            if risen := [key for key in unknown if key in own and key not in explained]:
                explained.update(risen)
                del missing[name]
                finding = Finding("shape.wrong_nesting", shape="flattened")
                yield Cause(finding, (*path, name), (*path, risen[0]), True)
        spare = {key: members[key] for key in unknown if key not in explained}
        stand_ins = self._stand_ins(list(missing)[:MAX_FINDINGS], spare, members, node)
        explained.update(stand_ins.values())
        unread = [key for key in unknown if key not in explained]
        for name, issue in missing.items():
            if stand_in := stand_ins.get(name):
                shape = difference(name, stand_in)
                finding = Finding("shape.key_mismatch", shape=shape, detail=stand_in)
                yield Cause(finding, (*path, name), (*path, stand_in), True)
            else:
                yield from self._unaccounted(issue, unread, bool(explained))

    def _unknown(self, members: dict[Any, Any], node: SchemaNode) -> list[str]:
        return [key for key in members if isinstance(key, str) and key not in node.properties]

    def _is_wrapper(self, wrapper: Any, members: dict[str, Any], node: SchemaNode) -> bool:
        """Whether a value that has some of the missing keys was meant to give them."""
        return True

    def _may_stand_in(self, pair: Pair, members: dict[str, Any], node: SchemaNode) -> bool:
        return bool(pair.fit or pair.likeness)

    def _unaccounted(self, issue: Issue, unread: list[str], has_cause: bool) -> Iterator[Cause]:
        """A key that is nowhere. The shape says where a default would be the wrong cure."""
        members, node, _ = self.at(issue.path[:-1])
        choices = [
            each for branch in node.child(issue.path[-1]).branches for each in branch.choices
        ]
        if "discriminator" in issue.message or ("discriminator" in node.raw and choices):
            shape = "tag"
        else:
            shape = "beside_unknown" * any(says_something(members[key]) for key in unread)
        yield Cause(Finding("shape.missing_field", shape=shape), issue.path, issue.path[:-1])

    def _stand_ins(
        self, missing: list[str], spare: dict[str, Any], members: dict[str, Any], node: SchemaNode
    ) -> dict[str, str]:
        """Pairs missing keys with unknown ones: by likeness of name first, then of value.

        A pair waits at the best rank that it could have, so that few are ever judged.
        """
        names = {each: Name(each) for each in (*missing, *spare)} if missing and spare else {}
        queue = [
            (-names[name].likeness(names[key], at_most=True), -BEST_FIT, order, name, key, False)
            for order, (name, key) in enumerate(product(missing, spare))
        ]
        heapify(queue)
        pairs: dict[str, str] = {}
        free = set(spare)
        while queue and free and len(pairs) < len(missing):
            _, _, order, name, key, is_judged = heappop(queue)
            if name in pairs or key not in free:
                continue
            if is_judged:
                pairs[name] = key
                free.remove(key)
                continue
            likeness = names[name].likeness(names[key])
            if not self._may_stand_in(Pair(name, key, likeness, BEST_FIT), members, node):
                continue
            if node.properties:
                fit = self._fit(node.child(name), spare[key])
            else:  # Without a schema, any sibling may be a field in its own right.
                fit = int(is_translated(name, key))
            if self._may_stand_in(Pair(name, key, likeness, fit), members, node):
                heappush(queue, (-likeness, -fit, order, name, key, True))
        return pairs

    def _fit(self, node: SchemaNode, value: Any) -> int:
        """2 if the field would take the value, 1 if it is the same sort of thing, else 0."""
        if not self.validation.issues(node, value):
            return BEST_FIT
        branch = self.validation.branch(node, value)
        if not isinstance(value, str):
            return int(kind_of(value) == (branch.kind or "").replace("integer", "number"))
        if branch.kind in ("integer", "number"):
            return int(quantity_in(value) is not None)
        if branch.choices or branch.kind == "boolean":
            return int(len(value) <= _LONGEST_CHOICE and (bool(branch.choices) or len(value) < 3))
        is_notation = "format" in branch.raw or "pattern" in branch.raw
        return int(branch.kind == "string" and (not is_notation or any(map(str.isdigit, value))))


def says_something(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(says_something, value.values() if isinstance(value, dict) else value))
    return judge_absence(value) is None


def is_subschema(value: Any) -> bool:
    return isinstance(value, dict) and (
        value.get("type") in _JSON_TYPES or "$ref" in value or "anyOf" in value
    )


def _keys_within(value: Any, names: Collection[str], own: set[str], levels: int) -> set[str]:
    """The given names that are keys a few levels down, but for those that belong there."""
    level = [value]
    for _ in range(levels):
        objects = [each[0] if isinstance(each, list) and each else each for each in level]
        objects = [each for each in objects if isinstance(each, dict)][:_SIBLINGS_COMPARED]
        if found := {key for each in objects for key in each if key in names} - own:
            return found
        level = [child for each in objects for child in each.values()]
    return set()


def _inner_keys(node: SchemaNode) -> set[str]:
    """The keys of the object, or of the list's objects, that a field holds."""
    holders = [*node.branches, *(item for each in node.branches for item in each.others.branches)]
    return {key for holder in holders for key in holder.properties}


def is_translated(name: str, key: str) -> bool:
    return name.isascii() != key.isascii() and difference(name, key) == "translated"


def difference(name: str, key: str) -> str:
    if fold(name) == fold(key):
        return "case"
    if _TEMPLATE_KEY.fullmatch(key):
        return "template"
    return "renamed" if name.isascii() == key.isascii() else "translated"
