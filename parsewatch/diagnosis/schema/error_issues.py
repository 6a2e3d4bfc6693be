"""The issues in a user's own validation error, from the exception or from its text."""

import re
from collections import defaultdict
from typing import Any

from parsewatch.diagnosis.errors import text_of
from parsewatch.diagnosis.schema.compiled import ANYTHING, SchemaNode
from parsewatch.diagnosis.schema.validation import (
    UNKNOWN,
    Issue,
    Path,
    Validation,
    distance,
    of_no_member,
)
from parsewatch.libraries.exceptions import is_about_tool_arguments
from parsewatch.libraries.introspection import causes

_MAX_REPORTED = 5000
_HEADER = re.compile(r"\d validation errors? for [^\n]{0,300}+\n")
_ENTRY = re.compile(
    r"^(?:(?P<place>\S[^\n]*+)\n)?  (?P<message>\S(?s:.{0,2000}?)) [\[(]type=(?P<type>[\w.]++)"
    r"(?:, input_value=(?P<input>[^\n]{0,300}), input_type=)?",
    re.MULTILINE,
)
_STEP = re.compile(r"`([^`]*+)`|([^.]++)")
_SHORT_INPUT = re.compile(r"'([^'\\]*)'|(-?\d{1,30})|(-?\d+\.\d+)|(None)")
_TYPE_LABEL = re.compile(r"(?:str|int|float|bool|date|datetime|time|decimal)$|.*[\[(]|constrained-")
_WORD = re.compile(r"\w+")
_TAG_NAME = re.compile(r"(?:using|discriminator) '([^']+)'")
_VERSION_1_TYPES = {
    "value_error.missing": "missing",
    "value_error.extra": "extra_forbidden",
    "value_error.const": "literal_error",
    "type_error.enum": "enum",
    "type_error.none.not_allowed": "none_type",
    "type_error.integer": "int_parsing",
    "type_error.float": "float_parsing",
    "type_error.decimal": "decimal_parsing",
    "type_error.bool": "bool_parsing",
    "type_error.str": "string_type",
    "type_error.list": "list_type",
    "type_error.tuple": "tuple_type",
    "type_error.set": "set_type",
    "type_error.dict": "dict_type",
    "value_error.date": "date_parsing",
    "value_error.datetime": "datetime_parsing",
    "value_error.time": "time_parsing",
    "value_error.duration": "time_delta_parsing",
    "value_error.list.min_items": "too_short",
    "value_error.list.max_items": "too_long",
    "value_error.tuple.length": "too_long",
    "value_error.number.not_ge": "greater_than_equal",
    "value_error.number.not_gt": "greater_than",
    "value_error.number.not_le": "less_than_equal",
    "value_error.number.not_lt": "less_than",
    "value_error.any_str.min_length": "string_too_short",
    "value_error.any_str.max_length": "string_too_long",
    "value_error.str.regex": "string_pattern_mismatch",
}


def reported_issues(error: BaseException | str | None) -> list[Issue]:
    """The issues, with paths as pydantic gives them: the labels of union branches included."""
    issues: list[Issue] = []
    chain: list[BaseException | str | None] = list(causes(error))
    # Objects first: a wrapper's text repeats the issues of its cause, less exactly.
    for found in (map(_from_exception, chain), map(_from_text, map(text_of, chain or [error]))):
        if issues := next(filter(None, found), []):
            break
    if issues and is_about_tool_arguments(text_of(error) if issues[0].type == "dict_type" else ""):
        return []
    return [each for each in issues if each.type != "json_invalid"]


def placed(issues: list[Issue], data: Any, schema: SchemaNode = ANYTHING) -> list[Issue]:
    """The issues with paths into the data, and of each union only the nearest branch's."""
    return _placed(issues, data, 0, schema, Validation())


def _from_exception(error: Any) -> list[Issue]:
    try:
        return [
            _issue(each["type"], tuple(each["loc"]), each.get("input", UNKNOWN), each["msg"])
            for each in error.errors()[:_MAX_REPORTED]
        ]
    except Exception:  # Any exception may come here, and most have no such method.
        return []


def _from_text(text: str) -> list[Issue]:
    header = (
        _HEADER.search(text, text.rfind(". Got: ") + 1) if " validation error" in text else None
    )
    if not header:
        return []
    return [
        _issue(entry["type"], _path(entry["place"] or ""), _input(entry["input"]), entry["message"])
        for entry in _ENTRY.finditer(text[header.end() :][: _MAX_REPORTED * 100])
    ]


def _path(place: str) -> Path:
    steps = place.split(" -> ") if " -> " in place else map("".join, _STEP.findall(place))
    return tuple(int(step) if re.fullmatch("[0-9]{1,9}", step) else step for step in steps)


def _input(shown: str | None) -> Any:
    found = _SHORT_INPUT.fullmatch(shown or "")
    if not found:
        return UNKNOWN
    text, whole, fraction, _ = found.groups()
    return int(whole) if whole else float(fraction) if fraction else text


def _issue(kind: str, path: Path, value: Any, message: str) -> Issue:
    path = tuple(
        step if isinstance(step, int) else str(step) for step in path if step != "__root__"
    )
    if message.endswith(("expected dict not list", "expected dict not str")):
        kind = "dict_type"
    return Issue(_VERSION_1_TYPES.get(kind, kind), path, value, message)


def _placed(
    issues: list[Issue],
    data: Any,
    depth: int,
    node: SchemaNode,
    validation: Validation,
    *,
    in_member: bool = False,
) -> list[Issue]:
    meant = validation.branch(node, data)
    objects = [each for each in node.branches if each.properties]
    # The model may have put the member under its own name, which is also pydantic's label for it.
    names = [each.raw.get("title") for each in objects if objects[1:] and not in_member]
    here: list[Issue] = []
    children: dict[str | int, list[Issue]] = defaultdict(list)
    branches: dict[str | int, list[Issue]] = defaultdict(list)
    for issue in issues:
        path = issue.path
        if len(path) == depth:
            here.append(_at_value(issue, data))
        elif (path[depth] in names and path[depth + 1 :]) or _is_label(issue, depth, data):
            branches[path[depth]].append(issue._replace(path=path[:depth] + path[depth + 1 :]))
        elif issue.type == "missing" and isinstance(data, list) and len(path) == depth + 1:
            here.append(Issue("too_short", path[:depth], data))
        else:
            step = str(path[depth]) if isinstance(data, dict) else path[depth]
            children[step].append(issue._replace(path=(*path[:depth], step, *path[depth + 1 :])))
    for step, beneath in children.items():
        here += _placed(beneath, child_of(data, step), depth + 1, meant.child(step), validation)
    options = {
        str(label): _placed(branch, data, depth, node, validation, in_member=True)
        for label, branch in branches.items()
    }
    if not options:
        return here
    member = meant.child(0).branches[0] if meant.kind == "array" else meant

    def remoteness(label: str) -> tuple[Any, ...]:
        is_named = member.raw.get("title") in _WORD.findall(label)
        missing = {
            each.path[-1]
            for each in options[label]
            if each.type == "missing" and len(each.path) == depth + 1
        }
        is_another = bool(meant.properties and missing - meant.properties.keys())
        return not is_named, is_another, distance(options[label], depth)

    nearest = options[min(options, key=remoteness)]
    return here + (of_no_member(meant, data, nearest, depth) if objects[1:] else nearest)


def child_of(data: Any, step: str | int) -> Any:
    if isinstance(data, dict):
        return data.get(step, UNKNOWN)
    if isinstance(data, list) and isinstance(step, int) and 0 <= step < len(data):
        return data[step]
    return UNKNOWN


def _at_value(issue: Issue, data: Any) -> Issue:
    if issue.type.startswith("union_tag_") and (tag := _TAG_NAME.search(issue.message)):
        kind = "literal_error" if issue.type == "union_tag_invalid" else "missing"
        return Issue(kind, (*issue.path, tag[1]), child_of(data, tag[1]), issue.message)
    return issue if data is UNKNOWN else issue._replace(value=data)


def _is_label(issue: Issue, depth: int, data: Any) -> bool:
    step, is_last = issue.path[depth], len(issue.path) == depth + 1
    if is_last and issue.type in ("missing", "extra_forbidden"):
        return False
    if isinstance(step, int):
        return False
    if data is UNKNOWN:
        return depth > 0 and bool(_TYPE_LABEL.match(step))
    if not isinstance(data, dict):
        return depth > 0 or bool(_TYPE_LABEL.match(step))
    if step in data:  # A tag may share its name with a key: {"type": "text", "text": "…"}.
        return not is_last and not isinstance(data[step], dict | list) and step in data.values()
    return not is_last or bool(_TYPE_LABEL.match(step)) or (depth > 0 and step[:1].isupper())
