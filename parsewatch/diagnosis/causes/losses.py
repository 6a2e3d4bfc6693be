"""Parts of an accepted answer that were dropped, while defaults filled in."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from parsewatch.diagnosis.causes.fields import (
    BEST_FIT,
    Cause,
    FieldJudge,
    Locate,
    Pair,
    findings_by,
    is_translated,
    says_something,
)
from parsewatch.diagnosis.causes.swallowing import swallowed_keys
from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.diagnosis.schema.user_code import UserCode
from parsewatch.diagnosis.schema.validation import MAX_ISSUES, Issue, Path
from parsewatch.records import Finding


def find_losses(
    value: Any, schema: SchemaNode, code: UserCode, locate: Locate = lambda _: {}
) -> list[Finding]:
    if not schema.has_optional_keys:
        return []
    absences = [*islice(_absences(value, schema, code, ()), MAX_ISSUES)]
    return findings_by(_LossJudge(value, schema), absences, locate) if absences else []


def _absences(value: Any, node: SchemaNode, code: UserCode, path: Path) -> Iterator[Issue]:
    """The optional keys that are absent from an object which holds something unread.

    An object that the user's own code sees first is left alone, since that may read anything.
    """
    branch = _taker(value, node)
    if branch is None or code.reshapes(path):
        return
    if isinstance(value, dict):
        absent = branch.properties.keys() - value.keys()
        if absent and _holds_something_unread(value, absent, branch, code):
            yield from (
                Issue("missing", (*path, key)) for key in branch.properties if key in absent
            )
    for step, part in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(part, dict | list) and (child := branch.child(step)).has_optional_keys:
            yield from _absences(part, child, code, (*path, step))


def _taker(value: Any, node: SchemaNode) -> SchemaNode | None:
    """The branch that took an accepted value, as pydantic picks it: by the keys that it sets."""
    if not isinstance(value, dict | list):
        return None
    kind = "object" if isinstance(value, dict) else "array"
    takers = [each for each in node.branches if each.kind in (kind, None)]
    if kind == "object":
        takers = [each for each in takers if all(key in value for key in each.required)]
    if len(takers) < 2:
        return takers[0] if takers else None
    if not all(each.properties for each in takers):
        return None
    return max(takers, key=lambda each: len(each.properties.keys() & value))


def _holds_something_unread(
    members: dict[str, Any], absent: set[str], node: SchemaNode, code: UserCode
) -> bool:
    unknown = members.keys() - node.properties.keys()
    if not unknown.isdisjoint(code.other_keys):
        return False
    keeps_extras = node.raw.get("additionalProperties", False) is not False or node.others.raw
    return bool((unknown and not keeps_extras) or swallowed_keys(members, absent))


class _LossJudge(FieldJudge):
    """An optional key may rightly be absent, and an unknown one a remark, so this asks for more."""

    def _unknown(self, members: dict[Any, Any], node: SchemaNode) -> list[str]:
        return [key for key in super()._unknown(members, node) if says_something(members[key])]

    def _is_wrapper(self, wrapper: Any, members: dict[str, Any], node: SchemaNode) -> bool:
        has_only_fields = isinstance(wrapper, dict) and wrapper.keys() <= node.properties.keys()
        return has_only_fields or _is_unread(members, node)

    def _may_stand_in(self, pair: Pair, members: dict[str, Any], node: SchemaNode) -> bool:
        name, key, likeness, fit = pair
        value, field = members[key], node.child(name)
        if value == field.raw.get("default"):
            return False
        if likeness == 1:
            return True
        if _is_unread(members, node):
            return bool(fit or likeness)
        if likeness:
            return bool(fit)
        rare = [branch for branch in field.branches if _seldom_fits(branch, value)]
        is_rare = bool(rare) and self.validation.branch(field, value) in rare
        return fit == BEST_FIT and (is_rare or is_translated(name, key))

    def _unaccounted(self, issue: Issue, unread: list[str], has_cause: bool) -> Iterator[Cause]:
        """Data in an object of which nothing at all was read."""
        path = issue.path[:-1]
        members, node, _ = self.at(path)
        for key in unread if _is_unread(members, node) and not has_cause else ():
            if isinstance(members[key], dict | list):
                finding = Finding("shape.wrong_nesting", shape="wrapped")
                yield Cause(finding, path, (*path, key), True)


def _is_unread(members: dict[str, Any], node: SchemaNode) -> bool:
    return members.keys().isdisjoint(node.properties)


def _seldom_fits(node: SchemaNode, value: Any) -> bool:
    """Any remark fits a text, and any score a number. A list or a date seldom fits by chance."""
    if isinstance(value, dict):
        return not _is_unread(value, node)
    return node.kind == "array" or bool(node.choices) or "format" in node.raw
