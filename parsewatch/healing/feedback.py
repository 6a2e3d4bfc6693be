"""The request of a retry: the first request, the latest output, and what was wrong with it."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, get_buffer_string
from langchain_core.prompts import BasePromptTemplate, PromptTemplate

from parsewatch.diagnosis import describe_error
from parsewatch.diagnosis.taxonomy import CATEGORIES
from parsewatch.healing.failures import Failure
from parsewatch.records import Finding

VARIABLES = {"output", "findings", "schema", "prompt", "messages"}
OUTPUT_CHARACTERS = 16_000
_LOOP_CHARACTERS = 500
_EVIDENCE_CHARACTERS = 80
_ERROR_CHARACTERS = 1_000
_FINDINGS_LISTED = 10

DEFAULT_PROMPT = PromptTemplate.from_template(
    "That answer could not be used:\n{findings}\n\n{schema}\n\n"
    "Give the corrected answer and nothing else. Keep the values that were right."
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
    if template is DEFAULT_PROMPT and schema.startswith("{"):
        schema = f"The answer is JSON that holds the values and fits this schema:\n{schema}"
    used = {*template.input_variables, *template.optional_variables}
    values = {
        "output": output,
        "findings": _explain(failure),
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


def _explain(failure: Failure) -> str:
    lines = [_line(finding, failure.output) for finding in failure.findings[:_FINDINGS_LISTED]]
    if error := describe_error(failure.error, failure.output)[:_ERROR_CHARACTERS]:
        lines.append(f"- The parser said: {error}")
    return "\n".join(lines)


def _line(finding: Finding, output: str) -> str:
    place = f"`{finding.field}`: " if finding.field else ""
    evidence = "" if finding.start is None else output[finding.start : finding.end].strip()
    found = f" Found: {evidence[:_EVIDENCE_CHARACTERS]}" if evidence else ""
    return f"- {place}{CATEGORIES[finding.category].meaning}{found}"
