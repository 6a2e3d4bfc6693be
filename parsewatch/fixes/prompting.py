"""The sentence to add to a prompt for a finding, with what the schema says of its field."""

import json
from typing import Any

from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.fixes.confirming import confirms_unit, named_unit
from parsewatch.fixes.fields import nodes_of
from parsewatch.records import Finding

_MOST_CHOICES = 40
_JSON_ALONE = "Reply with one JSON value and nothing else: no code fence, reasoning or remark."
_OF_THE_WHOLE = {
    "response.wrong_format": _JSON_ALONE,
    "envelope.surrounding_text": _JSON_ALONE,
    "envelope.reasoning_block": _JSON_ALONE,
    "envelope.multiple_objects": _JSON_ALONE,
    "syntax.fullwidth_punctuation": "Outside strings, use only ASCII commas, colons and quotes.",
    "syntax.non_json_dialect": (
        "Write strict JSON: double quotes, square brackets, true, false and null, and no comments."
    ),
    "syntax.unescaped_quote": 'Within a JSON string, write each double quote as \\".',
    "syntax.bad_escape": "Within a JSON string, write a backslash as \\\\ and a line break as \\n.",
    "shape.schema_echo": "Reply with the values that the schema describes, not with the schema.",
}
_KINDS = {
    "string": "one string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a JSON list",
    "object": "a JSON object",
}
_FORMATS = {
    "date": "a date in the form YYYY-MM-DD",
    "date-time": "a date and time in the form YYYY-MM-DDTHH:MM:SS",
    "time": "a time in the form HH:MM:SS",
    "duration": "an ISO 8601 duration, such as PT90M",
    "uri": "a whole URL",
    "email": "an e-mail address",
    "uuid": "a UUID",
}
_RULES = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} characters long",
    "maxLength": "at most {} characters long",
    "pattern": "matching the regular expression {}",
    "minItems": "with {} or more items",
    "maxItems": "with {} or fewer items",
}


def prompt_sentence(finding: Finding, schema: SchemaNode) -> str:
    """Empty where the schema does not tell what to ask, or where asking invites a made-up value."""
    category, field = finding.category, finding.field or ""
    if category in _OF_THE_WHOLE:
        return _OF_THE_WHOLE[category]
    if not category.startswith(("shape.", "value.")) or finding.shape == "validator":
        return ""
    name = _quoted(field) if field else "the answer"
    if category == "shape.extra_field":
        return f"Add no key that the schema lacks, such as {name}."
    nodes = list(nodes_of(schema, field))
    if category == "shape.key_mismatch" and nodes:
        return f"Write the key {_quoted(field.rpartition('.')[2])} exactly so, in every reply."
    branches = [branch for node in nodes for branch in node.branches]
    takes_null = any(branch.kind == "null" for branch in branches)
    if category == "value.null_or_empty":
        if takes_null:
            return f"Where there is no value for {name}, give null."
        is_optional = finding.shape.endswith("_in_optional")
        return f"Where there is no value for {name}, leave the key out." * is_optional
    if choices := [_quoted(choice) for branch in branches for choice in branch.choices]:
        wanted = f"exactly one of {', '.join(dict.fromkeys(choices))}"
        wanted *= len(choices) <= _MOST_CHOICES
    elif category == "value.enum_miss" and finding.shape != "boolean":
        wanted = ""  # The stored schema lacks its choices.
    else:
        forms = (_form(finding, nodes[0], branch) for branch in branches)
        wanted = " or ".join(dict.fromkeys(filter(None, forms)))
    verb = "Always give" if category == "shape.missing_field" else "Give"
    return f"{verb} {name} as {wanted}{', or null' * takes_null}." if wanted else ""


def _form(finding: Finding, node: SchemaNode, branch: SchemaNode) -> str:
    rules = [words.format(branch.raw[key]) for key, words in _RULES.items() if key in branch.raw]
    kind = _FORMATS.get(str(branch.raw.get("format"))) or _KINDS.get(branch.kind or "", "")
    is_a_decimals_text = branch.kind == "string" and node.allows("number")
    if is_a_decimals_text or (finding.category == "value.constraint" and not rules):
        return ""
    if branch.properties:
        kind += f" with the keys {', '.join(map(_quoted, branch.properties))}"
    if branch.kind in ("integer", "number"):
        name = (finding.field or "").rpartition(".")[2]
        is_own = finding.category == "value.unit_in_number" and confirms_unit(
            name, node, finding.detail
        )
        unit = named_unit(name, node) or (finding.detail if is_own else "")
        kind += f" in {unit}" * bool(unit)
        rules.append("in plain digits, with no unit or separator")
    return ", ".join([kind, *rules]) if kind else ""


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
