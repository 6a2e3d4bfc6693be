"""The root causes: what each means, whether a retry helps, and how to fix it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from parsewatch.diagnosis.remedies import REMEDIES, Remedy

Retry = Literal["yes", "with feedback", "sometimes", "rarely", "no"]
_ENFORCED = "+enforced"
_FIELDS_NAMED = 3
_EVIDENCE_CHARACTERS = 60


class Category(NamedTuple):
    id: str
    label: str
    meaning: str
    retry: Retry
    """Whether asking again is likely to help: a judgement, not a measurement."""
    fix: str

    @property
    def family(self) -> str:
        return self.id.partition(".")[0]


FAMILIES = {
    "provider": "The request failed or was blocked",
    "response": "The reply holds no complete answer",
    "envelope": "Something else comes with the answer",
    "syntax": "The answer is not well formed",
    "shape": "The answer has the wrong structure",
    "value": "A field has an unusable value",
    "other": "No rule explains the failure",
}

# fmt: off
CATEGORIES = {category.id: category for category in (
    Category("provider.content_filter", "Content filter",
             "The provider's safety system stopped the prompt or the reply.", "no",
             "Look up the inputs that trip the filter, then change its settings or send those "
             "inputs to a person."),
    Category("provider.context_length", "Context too long",
             "The prompt does not fit in the model's context window.", "no",
             "Split or shorten the input, and keep retries from growing the history."),
    Category("provider.rate_limit", "Rate limit",
             "The account ran into a limit on requests, tokens or spending.", "yes",
             "Wait between retries and send fewer requests at once, or ask for a higher limit."),
    Category("provider.unavailable", "Provider unavailable",
             "The request timed out, could not connect or met a server error.", "yes",
             "Retry after a growing pause, and name a second model in `with_fallbacks`."),
    Category("provider.request_rejected", "Request rejected",
             "The provider turned the request down for its key, model, schema or options.", "no",
             "Correct the setting that the provider's message names."),
    Category("response.refusal", "Refusal",
             "The model declined the task instead of answering.", "no",
             "Rephrase the task, and add a field in which the model can say that it has no "
             "answer."),
    Category("response.repetition_loop", "Repetition loop",
             "The reply ends in one fragment ten or more times, or in 100 or more blanks.",
             "sometimes",
             "Set a repetition penalty and a maximum size for lists. A higher token limit only "
             "makes the loop longer."),
    Category("response.truncated", "Cut-off reply",
             "The reply hit the token limit, was broken off by the server, or ends partway with no "
             "finish reason.", "no",
             "Allow more output tokens or ask for a shorter answer, and treat a cut-off reply as "
             "failed even when it parses."),
    Category("response.empty", "Empty reply",
             "The reply has no answer: only blanks, an empty fence or reasoning.", "yes",
             "Retry once. If it keeps happening, check the prompt's size and the chat template."),
    Category("response.tool_protocol", "Tool call missing or wrong",
             "The tool call is missing, malformed, written as text or for an unknown tool, or the "
             "ReAct markers are wrong.", "with feedback",
             "Force the call with `tool_choice`, on a model that supports tools."),
    Category("response.wrong_format", "Wrong format",
             "The model answered in prose, a table or another format than the one asked for.",
             "with feedback",
             "Use `with_structured_output` on a backend that enforces the schema, or end the "
             "prompt with an example answer."),
    Category("envelope.reasoning_block", "Reasoning beside the answer",
             "The model's thinking, such as a `<think>` block or a harmony or Gemma channel, "
             "reached the parser.", "no",
             "Set the server's reasoning parser for this model, so that reasoning stays out of the "
             "content, or let `parsewatch.repair` remove it."),
    Category("envelope.multiple_objects", "Several answers",
             "The reply holds more than one payload where one was due.", "sometimes",
             "Make the schema a list if several answers are right. Otherwise ask for exactly one."),
    Category("envelope.surrounding_text", "Text around the answer",
             "The payload is there, inside words, tags or a fence that the parser does not remove.",
             "sometimes",
             "Turn on JSON mode, or let `parsewatch.repair` take the payload out."),
    Category("syntax.fullwidth_punctuation", "Full-width punctuation",
             "Chinese or typographic marks such as `，` `：` `“”` stand where ASCII ones are due.",
             "sometimes",
             "Ask for ASCII punctuation, or let `parsewatch.repair` convert it outside strings."),
    Category("syntax.non_json_dialect", "Python or JavaScript notation",
             "The payload uses tuples, single quotes, `True`, `None`, bare words or comments.",
             "with feedback",
             "Write every example in the prompt as strict JSON, or use `parsewatch.repair`."),
    Category("syntax.delimiter", "Misplaced comma or bracket",
             "The payload has a comma, colon or bracket too many or too few.", "sometimes",
             "Turn on JSON mode, and check that the prompt's own example is valid JSON."),
    Category("syntax.unescaped_quote", "Unescaped quote",
             "A double quote within a text closes the string too soon.", "sometimes",
             "Turn on JSON mode, or ask for single or typographic quotes within text."),
    Category("syntax.bad_escape", "Stray backslash",
             "A string has a backslash or control character that JSON rejects or misreads.",
             "rarely",
             "Ask for backslashes to be doubled, or let `parsewatch.repair` escape them."),
    Category("syntax.markup", "Broken XML or YAML",
             "The XML or YAML cannot be read.", "with feedback",
             "Ask for special characters to be escaped or quoted, or switch to JSON."),
    Category("shape.schema_echo", "Schema echoed",
             "The model returned the schema, or put its values under `properties`.", "sometimes",
             "Put an example answer in the prompt in place of the JSON Schema."),
    Category("shape.wrong_nesting", "Wrong nesting",
             "The keys are right but sit at the wrong depth.", "with feedback",
             "Show the nesting in an example, flatten the schema, or use `parsewatch.repair`."),
    Category("shape.stringified_json", "JSON inside a string",
             "An object or a list came as a string of JSON.", "rarely",
             "Decode the string in a before-validator, or use `parsewatch.repair`."),
    Category("shape.key_mismatch", "Wrong key",
             "A key came under another spelling, name or language.", "with feedback",
             "Accept the other name as an alias, and ask for the keys exactly as given."),
    Category("shape.missing_field", "Missing field",
             "A required key is not there, under any name.", "with feedback",
             "Say in the field's description what belongs there, or give it a default if the "
             "input may not have it."),
    Category("shape.extra_field", "Extra field",
             "The answer has a key that the schema forbids.", "with feedback",
             "Add the field to the schema, or let the schema ignore extra keys."),
    Category("shape.type_mismatch", "Wrong type",
             "A list, object, string or number came where another of these was due.",
             "with feedback",
             "Show the type in an example, or convert the value in a before-validator."),
    Category("value.null_or_empty", "Null or empty value",
             "A field that needs a value got `null`, a blank, an empty list or a word like `N/A`.",
             "rarely",
             "Let the field take `None`, and read such words as that: a model that must fill it "
             "will make something up."),
    Category("value.unit_in_number", "Unit in a number",
             "A number came with a unit, a currency or a percent sign, as in `3学分`.",
             "with feedback",
             "State the unit in the field's description and ask for the number alone."),
    Category("value.number_format", "Unreadable number",
             "A number came as words, a range, a fraction, or with separators or wide digits.",
             "with feedback",
             "Ask for one number in plain digits, or give the field a wider type."),
    Category("value.date_format", "Unreadable date",
             "A date or time is relative, does not exist, or is in another notation.",
             "with feedback",
             "Put today's date and an ISO 8601 example in the prompt."),
    Category("value.enum_miss", "Value not among the choices",
             "The value is none of the allowed choices, or not a boolean.", "with feedback",
             "List the choices in the prompt, map synonyms onto them, and offer one for anything "
             "else."),
    Category("value.item_count", "Wrong number of items",
             "A list is longer or shorter than allowed.", "sometimes",
             "Say how many items are due, and ask for fewer at a time."),
    Category("value.constraint", "Constraint broken",
             "The value has the right type but fails a bound, a length, a pattern or a validator.",
             "with feedback",
             "State the rule in the field's description."),
    Category("other", "Other failure",
             "The output was rejected for a reason that fits no category.", "sometimes",
             "Read the error beside a few examples, and state the rule it enforces in the prompt."),
)}
# fmt: on


def remedy(category: str, shape: str) -> str:
    """A key that is the same for the shapes that one fix cures."""
    found = _remedy_for(category, shape)
    key = f"{category}/{found.shapes[0]}" if found and found.shapes else category
    return key + _ENFORCED * shape.endswith(_ENFORCED)


def despite_enforcement(category: str, shape: str) -> str:
    """The shape, marked if its usual fix is one that a request for JSON or a call has made."""
    found = _remedy_for(category, shape)
    return shape + _ENFORCED if found and found.if_enforced else shape


def describe(
    category: str,
    shape: str = "",
    fields: Iterable[str | None] = (),
    detail: str = "",
    evidence: str | None = "",
) -> tuple[str, str]:
    """A title and a fix, in plain text with backticks around field names and evidence."""
    general = CATEGORIES.get(category, CATEGORIES["other"])
    found = _remedy_for(category, shape) or Remedy((), general.label)
    names = [_quoted(field) for field in dict.fromkeys(fields) if field]
    words = {
        "field": _listed(names) or "the answer",
        "detail": f" ({_quoted(detail)})" if detail else "",
    }
    title = found.title
    for one, several in _PLURALS.items() if len(names) > 1 else ():
        title = title.replace(f"{{field}} {one} ", f"{{field}} {several} ")
    title = title.format_map(words)
    if names and "{field}" not in found.title:
        title += f" in {words['field']}"
    advice = found.if_enforced if shape.endswith(_ENFORCED) else found.fix
    fix = advice.format_map(words) or general.fix
    if evidence and evidence.strip():
        place = f" in {words['field']}" if names else ""
        fix += f" Seen{place}: {_quoted(evidence)}."
    return title[0].upper() + title[1:], fix


_PLURALS = {"is": "are", "has": "have", "carries": "carry", "comes": "come", "fails": "fail"}


def _remedy_for(category: str, shape: str) -> Remedy | None:
    candidates, shape = REMEDIES.get(category, ()), shape.removesuffix(_ENFORCED)
    return next((each for each in candidates if shape in each.shapes or not each.shapes), None)


def _quoted(text: str) -> str:
    line = " ".join(text.replace("`", "'").split())
    return f"`{line[:_EVIDENCE_CHARACTERS]}{'…' * (len(line) > _EVIDENCE_CHARACTERS)}`"


def _listed(names: list[str]) -> str:
    if len(names) > _FIELDS_NAMED:
        names = [*names[:_FIELDS_NAMED], f"{len(names) - _FIELDS_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
