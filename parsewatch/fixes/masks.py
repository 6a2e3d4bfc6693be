"""Whether an error on a stored output comes from its masking, and not from the model."""

import re
from collections.abc import Callable
from typing import Any

from parsewatch.diagnosis.reading.lenient import REJECTED, parse_leniently
from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.diagnosis.schema.error_issues import child_of, placed, reported_issues
from parsewatch.diagnosis.schema.validation import Issue, check

_LABEL = re.compile(r"\[(input|secret|email|phone|card|id|masked)\]")
# Well-formed, and nobody's.
_SPECIMENS = {
    "email": ["someone@example.com"],
    "phone": ["+12025550100", "202-555-0100", "13800138000"],
    "card": ["4111111111111111"],
    "id": ["GB82WEST12345698765432", "123-45-6789", "11010519491231002X"],
}
_ROUNDS = max(map(len, _SPECIMENS.values()))


def has_label(text: str) -> bool:
    return _LABEL.search(text) is not None


def with_specimens(text: str) -> list[str]:
    """The text, and then its versions with a made-up address or number for each label."""

    def version(turn: int) -> str:
        return _LABEL.sub(
            lambda label: (_SPECIMENS.get(label[1], [label[0]]) * _ROUNDS)[turn], text
        )

    return list(dict.fromkeys([text, *map(version, range(_ROUNDS))]))


def lies_in_mask(
    error: Exception, text: str, schema: SchemaNode, parse: Callable[[str], Any]
) -> bool:
    """`text` is a masked output, whose stored schema is `schema`, and `parse` raised on it."""
    data = parse_leniently(text)
    issues = [] if data is REJECTED else placed(reported_issues(error), data, schema)
    if not issues or any(_is_about_several(each) for each in issues):
        return any(passes(each, parse) for each in with_specimens(text)[1:])
    broken = {each.path for each in check(schema, data)}
    return all(_is_masked(each, data, has_label(text), each.path in broken) for each in issues)


def _is_about_several(issue: Issue) -> bool:
    """A validator of a whole object does not say which value it rejects."""
    return isinstance(issue.value, dict | list) and bool(issue.value) and "_error" in issue.type


def _is_masked(issue: Issue, data: Any, has_labels: bool, breaks_own_schema: bool) -> bool:
    parent = data
    for step in issue.path[:-1]:
        parent = child_of(parent, step)
    if issue.type in ("missing", "extra_forbidden"):
        keys = parent if isinstance(parent, dict) else {}
        return (not keys and len(issue.path) > 1) or (breaks_own_schema and has_label(str([*keys])))
    value = issue.value
    if isinstance(value, str) and has_label(value):
        return True
    # A masked number is 0 and a masked object is empty. A user's own mask may write any text.
    is_blanked = value in (0, "", [], {}) and not issue.type.endswith("_type")
    return is_blanked or (
        isinstance(value, str) and not has_labels and (breaks_own_schema or not value[:1].isalnum())
    )


def passes(text: str, parse: Callable[[str], Any]) -> bool:
    try:
        parse(text)
    except Exception:
        return False
    return True
