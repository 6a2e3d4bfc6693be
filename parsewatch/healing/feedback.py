"""The request of a retry: the first request, the latest output, and what was wrong with it."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, get_buffer_string
from langchain_core.prompts import BasePromptTemplate, PromptTemplate

from parsewatch.diagnosis import describe_error
from parsewatch.diagnosis.reading.lenient import REJECTED, parse_leniently
from parsewatch.diagnosis.schema.compiled import SchemaNode, compile_schema, fold
from parsewatch.diagnosis.schema.error_issues import placed, reported_issues
from parsewatch.diagnosis.schema.validation import UNKNOWN, Issue, Path
from parsewatch.diagnosis.taxonomy import CATEGORIES
from parsewatch.healing.failures import Failure
from parsewatch.records import Finding

VARIABLES = {"output", "findings", "schema", "prompt", "messages"}
OUTPUT_CHARACTERS = 16_000
_LOOP_CHARACTERS = 500
_EVIDENCE_CHARACTERS = 80
_ERROR_CHARACTERS = 1_000
_FAULTS_LISTED = 10
# A validator's message says all there is to say of these, and more exactly than a category does.
_FIELD_FAULTS = ("value.", "shape.missing_field", "shape.type_mismatch")

DEFAULT_PROMPT = PromptTemplate.from_template(
    "That answer could not be used:\n{findings}\n{schema}\n"
    "Correct this and keep the other values. Give the whole answer and nothing else."
)


def retry_template(given: str | BasePromptTemplate[str] | None) -> BasePromptTemplate[str]:
    template = PromptTemplate.from_template(given) if isinstance(given, str) else given
    if template is None:
        return DEFAULT_PROMPT
    if unknown := set(template.input_variables) - VARIABLES:
        raise ValueError(f"retry_prompt can use {sorted(VARIABLES)}, but not {sorted(unknown)}.")
    return template


def retry_request(
    template: BasePromptTemplate[str], first: Sequence[BaseMessage], failure: Failure, schema: str
) -> list[BaseMessage]:
    is_loop = failure.category == "response.repetition_loop"  # shown whole, it would be continued
    output = failure.output[: _LOOP_CHARACTERS if is_loop else OUTPUT_CHARACTERS]
    issues = _issues(failure, schema)
    if template is DEFAULT_PROMPT and schema.startswith("{"):
        schema = _schema_to_show(failure, issues, schema)
    used = {*template.input_variables, *template.optional_variables}
    values = {
        "output": output,
        "findings": _explain(failure, issues),
        "schema": schema,
        "prompt": get_buffer_string(first) if "prompt" in used else "",
        "messages": first,
    }
    made = template.format_prompt(**{name: values[name] for name in used & VARIABLES}).to_messages()
    if used & {"prompt", "messages"}:
        return made
    # Providers refuse an empty message.
    shown: list[BaseMessage] = (
        [AIMessage(output)] if output.strip() and "output" not in used else []
    )
    return [*first, *shown, *made]


def _issues(failure: Failure, schema: str) -> list[Issue]:
    data = parse_leniently(failure.output)
    issues = reported_issues(failure.error)
    return placed(issues, UNKNOWN if data is REJECTED else data, compile_schema(schema))


def _explain(failure: Failure, issues: list[Issue]) -> str:
    lines = [
        _finding_line(finding, failure.output)
        for finding in failure.findings[:_FAULTS_LISTED]
        if not (issues and finding.category.startswith(_FIELD_FAULTS))
    ]
    lines += map(_issue_line, issues[:_FAULTS_LISTED])
    if unlisted := issues[_FAULTS_LISTED:]:
        lines.append(f"- And {len(unlisted)} more.")
    error = describe_error(failure.error, failure.output)
    if error and not any(issue.message in error for issue in issues):
        lines.append(f"- The parser said: {error[:_ERROR_CHARACTERS]}")
    return "\n".join(lines)


def _finding_line(finding: Finding, output: str) -> str:
    evidence = "" if finding.start is None else output[finding.start : finding.end].strip()
    return _line(finding.field, CATEGORIES[finding.category].meaning, evidence)


def _issue_line(issue: Issue) -> str:
    # A key is enough to find a value by, but models miscount a list's items.
    is_in_list = any(isinstance(step, int) for step in issue.path)
    evidence = (
        _json(issue.value) if is_in_list and isinstance(issue.value, str | int | float) else ""
    )
    message = issue.message.removeprefix("Value error, ")[:_ERROR_CHARACTERS]
    return _line(_dotted(issue.path), message, evidence)


def _line(field: str | None, message: str, evidence: str) -> str:
    place = f"`{field}`: " if field else ""
    found = f" (found: {evidence[:_EVIDENCE_CHARACTERS]})" if evidence else ""
    # Half an emoji, read from an escape, could not be sent.
    return f"- {place}{message}{found}".encode(errors="backslashreplace").decode()


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _schema_to_show(failure: Failure, issues: list[Issue], schema: str) -> str:
    """Only the parts for the fields at fault, where the rest of the answer is sound."""
    whole = f"The answer is JSON that holds the values and fits this schema:\n{schema}"
    is_in_fields = all(each.category.startswith(_FIELD_FAULTS) for each in failure.findings)
    if not (is_in_fields and 0 < len(issues) <= _FAULTS_LISTED):
        return whole
    parts = {_dotted(each.path): _part(compile_schema(schema), each.path) for each in issues}
    shown = "\n".join(f"Schema of `{field}`: {part}" for field, part in parts.items())
    is_usable = all(parts.values()) and all(map(str.isprintable, parts))
    return shown if is_usable and len(shown) < len(whole) else whole


def _part(node: SchemaNode, path: Path) -> str | None:
    """The schema of one field, if that can be read without the rest."""
    for step in path:
        branches = [each for each in node.branches if each.kind != "null"]
        if len(branches) != 1:
            return None
        node = branches[0].child(step)
    if not (path and node.raw):
        return None
    part = dict(node.raw)
    if isinstance(target := node.document.target(part.get("$ref")), dict):
        del part["$ref"]
        part = target | part
    text = _json(_untitled(part, str(path[-1])))
    return None if '"$ref"' in text else text


def _untitled(part: Any, name: str) -> Any:
    """Without the titles that only repeat a key, as pydantic's do."""
    if not isinstance(part, dict):
        return part
    kept = dict(part)
    if fold(str(part.get("title", ""))) == fold(name):
        kept.pop("title", None)
    if isinstance(properties := part.get("properties"), dict):
        kept["properties"] = {key: _untitled(each, key) for key, each in properties.items()}
    return kept
