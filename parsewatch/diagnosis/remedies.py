"""Titles and fixes for the shapes within a category that need their own words."""

from typing import NamedTuple


class Remedy(NamedTuple):
    shapes: tuple[str, ...]
    """The shapes that this one fix cures. Empty for all the category's remaining shapes."""
    title: str
    fix: str = ""
    """The advice, or empty where the category's own serves."""
    if_enforced: str = ""
    """Other advice, where the request already asked the provider for JSON or for a tool call."""


_NOT_HELD = (
    "The provider did not hold the model to the format that was requested. Check that this model "
    "and server support it"
)
_NOT_HELD_OR_REPAIR = f"{_NOT_HELD}, or use `parsewatch.repair`."
_NOT_HELD_OR_RETRY = f"{_NOT_HELD}, or retry with the error."
_SERVERS_PARSER = "Update the server, and set its tool-call parser and chat template for this model"


# fmt: off
REMEDIES: dict[str, tuple[Remedy, ...]] = {
    "provider.rate_limit": (
        Remedy(("quota",), "Quota used up",
               "Add credit or raise the quota. Retrying does not help until then."),
    ),
    "provider.request_rejected": (
        Remedy(("credentials",), "Credentials rejected", "Check the API key and its permissions."),
        Remedy(("model",), "Unknown model", "Check the model's name and your access to it."),
        Remedy(("schema",), "Schema or mode not supported",
               "Remove the keywords that the provider names, or choose another `method=` in "
               "`with_structured_output`."),
    ),
    "response.truncated": (
        Remedy(("reasoning",), "Reply cut off while reasoning",
               "Allow more output tokens, since reasoning counts toward them, or lower the "
               "reasoning effort."),
        Remedy(("aborted",), "Reply broken off by the server",
               "Ask again after a pause, as `parsewatch.heal` does, and treat such a reply as "
               "failed even when it parses. More output tokens do not help."),
    ),
    "response.empty": (
        Remedy(("reasoning",), "Reasoning, and no answer after it",
               "Turn thinking off for this call, or check that the server's reasoning parser fits "
               "the model: the answer may be left within the reasoning."),
    ),
    "response.tool_protocol": (
        Remedy(("no_call", "as_text"), "Text instead of a tool call",
               if_enforced="Check that this model and server can be made to call a tool. If not, "
                           "use `method='json_schema'`, or parse the text."),
        Remedy(("markup",), "Tool call left in the text",
               f"The model made the call, and the server did not read it. {_SERVERS_PARSER}."),
        Remedy(("mangled_name",), "Stray text in the tool's name",
               f"{_SERVERS_PARSER}, or cut the name at the stray text before parsing."),
        Remedy(("swallowed",), "One argument swallows the next{detail}",
               "Put the long text last among the arguments, require the lost one{detail}, "
               "and retry when it is missing."),
        Remedy(("unknown_tool",), "Call to an unknown tool",
               "Bind that tool, or take every mention of it out of the prompt and the history."),
        Remedy(("malformed",), "Malformed tool call",
               "Simplify the tool's schema, or use `method='json_schema'`."),
        Remedy(("unparsed",), "Output that the server could not parse",
               "Ask again with the server's complaint, as `parsewatch.heal` does, and simplify "
               "the schema."),
        Remedy(("react_missing",), "ReAct markers missing",
               "Show a whole step in the prompt, or move to native tool calling."),
        Remedy(("react_conflict",), "Both an action and a final answer",
               "Add `Observation:` to the model's stop sequences."),
    ),
    "response.wrong_format": (
        Remedy(("question",), "A question instead of an answer",
               "Check that the input reaches the prompt, and say what to answer when it is thin."),
        Remedy((), "Wrong format",
               if_enforced=f"{_NOT_HELD}, and end the prompt with an example answer."),
    ),
    "envelope.multiple_objects": (
        Remedy(("repeated", "restarted"), "The answer starts over",
               "Keep one whole copy. If the reply is streamed, check that the server does not "
               "send its pieces twice."),
    ),
    "envelope.surrounding_text": (
        Remedy(("fence",), "Code fence that the parser does not remove",
               "Ask for JSON without a code fence, or let `parsewatch.repair` remove it."),
        Remedy(("cut_by_app",), "Answer cut on its way to the parser",
               "The model's answer was whole, and a step before the parser cut it. Pass the text "
               "on as it is, or let `parsewatch.repair` take the payload out."),
        Remedy((), "Text around the answer", if_enforced=_NOT_HELD_OR_REPAIR),
    ),
    "syntax.non_json_dialect": (
        Remedy(("tuple",), "Tuples instead of lists",
               "Write lists with square brackets in the prompt's example, or use "
               "`parsewatch.repair`."),
        Remedy(("single_quotes", "python_literal", "bare_key"), "Python or JavaScript notation"),
        Remedy(("comment",), "Comments in the JSON",
               "Take comments out of the prompt's example and offer a field for remarks, or use "
               "`parsewatch.repair`."),
        Remedy(("ellipsis",), "`...` in place of values",
               "Take `...` out of the prompt's example and ask for every item."),
        Remedy(("bare_word",), "Unquoted text or formula as a value",
               "Ask for text in double quotes and for numbers worked out, or turn on JSON mode.",
               _NOT_HELD_OR_RETRY),
        Remedy(("leading_zero",), "Number with a leading zero",
               "Make a code such as a postcode a string, and show it in quotes. Ask for amounts "
               "without padding."),
        Remedy(("quote_token",), "The model's quote token within a value", f"{_SERVERS_PARSER}."),
    ),
    "syntax.delimiter": (
        Remedy(("missing_comma", "extra_comma"), "Missing or extra comma",
               "Check the commas in the prompt's example, or use `parsewatch.repair`."),
        Remedy(("doubled_braces",), "Doubled braces",
               "Look at the rendered prompt: its example probably still has `{{{{` and `}}}}`."),
        Remedy(("unclosed",), "String or bracket never closed",
               "Turn on JSON mode, and check that no stop sequence occurs within the answer.",
               "Check that no stop sequence occurs within the answer, and that this model and "
               "server support the format that was requested."),
        Remedy(("false_start",), "Opening brace written twice",
               "Check that your request does not prefill a brace. If not, the server adds one: "
               "update it, or turn thinking off for this call."),
        Remedy((), "Misplaced comma or bracket", if_enforced=_NOT_HELD_OR_RETRY),
    ),
    "syntax.unescaped_quote": (
        Remedy((), "Unescaped quote", if_enforced=_NOT_HELD_OR_RETRY),
    ),
    "syntax.bad_escape": (
        Remedy(("garbled",), "Control character in place of a letter",
               "Ask for accented letters as they are, and keep `\\u` escapes out of the prompt: "
               "write its JSON with `ensure_ascii=False`."),
        Remedy(("latex",), "LaTeX backslashes in a string",
               "Ask for maths in plain text, or let `parsewatch.repair` keep the backslashes."),
        Remedy(("markdown",), "Markdown escapes in a string",
               "Ask for plain text without Markdown escapes, or use `parsewatch.repair`."),
        Remedy(("path",), "Windows path in a string",
               "Ask for forward slashes in paths, or let `parsewatch.repair` keep the "
               "backslashes."),
        Remedy(("apostrophe",), "Escaped apostrophe in a string",
               "Say that apostrophes need no backslash, or use `parsewatch.repair`."),
        Remedy(("line_continuation", "control_character"), "Line break or tab within a string",
               "Ask for each string on one line, or let `parsewatch.repair` escape the breaks."),
    ),
    "syntax.markup": (
        Remedy(("xml",), "Broken XML", "Ask for `&` and `<` to be escaped, or switch to JSON."),
        Remedy(("yaml",), "Broken YAML", "Ask for every text in quotes, or switch to JSON."),
    ),
    "shape.wrong_nesting": (
        Remedy(("wrapped",), "{field} is nested too deep"),
        Remedy(("flattened",), "The keys of {field} sit a level too high"),
    ),
    "shape.stringified_json": (
        Remedy((), "{field} comes as a string of JSON",
               "Decode {field} in a before-validator, or use `parsewatch.repair`."),
    ),
    "shape.key_mismatch": (
        Remedy(("case",), "{field} comes in another spelling",
               "Accept the spelling{detail} as an alias of {field}, or use `parsewatch.repair`."),
        Remedy(("translated",), "{field} comes under a translated key",
               "Say that keys are never translated, or add an alias{detail} to {field}."),
        Remedy(("template",), "{field} comes under a template's placeholder",
               "Retry with the error, and show {field} under its own name in an example."),
        Remedy((), "{field} comes under another key",
               "Name {field} in the prompt exactly as in the schema, or add an alias{detail}."),
    ),
    "shape.missing_field": (
        Remedy(("tag",), "{field} is missing, and it tells a union's members apart",
               "Show {field} in an example of each member, or pick the member by its other keys "
               "with a callable `Discriminator`."),
        Remedy(("swallowed",), "{field} is swallowed by the text before it",
               "Put the long text last in the schema, require {field}, and retry when it "
               "is missing."),
        Remedy(("beside_unknown",), "{field} is missing beside an unknown key",
               "Name {field} in the prompt exactly as in the schema, and keep it required: its "
               "value may be under the other key."),
        Remedy((), "{field} is missing",
               "Describe {field} in the schema, or give a default if the input may not have it."),
    ),
    "shape.extra_field": (
        Remedy((), "{field} is not in the schema",
               "Add {field} to the schema, or let the schema ignore extra keys."),
    ),
    "shape.type_mismatch": (
        Remedy(("number_for_string",), "{field} is a number where text is due",
               "Set `coerce_numbers_to_str` for {field}, or use `parsewatch.repair`."),
        Remedy(("list_for_object",), "{field} is a list where one object is due",
               "Give the schema a list if several are right. Otherwise show {field} as one object "
               "in an example."),
        Remedy(("string_for_list", "number_for_list", "boolean_for_list", "object_for_list"),
               "{field} is not a list",
               "Show {field} as a list in an example, even with a single item."),
        Remedy(("list_for_string", "object_for_string", "boolean_for_string"),
               "{field} is not plain text",
               "Ask for {field} as one string, or widen the type."),
        Remedy((), "{field} has the wrong type",
               "Show {field} in an example, or convert the value in a before-validator."),
    ),
    "value.null_or_empty": (
        Remedy(("placeholder",), "{field} has a placeholder for no value",
               "Make {field} optional, and read the placeholder{detail} as `None` in a "
               "before-validator."),
        Remedy(("placeholder_in_optional", "blank_in_optional", "empty_list_in_optional"),
               "{field} has a placeholder for no value",
               "Read the placeholder{detail} in {field} as no value in a before-validator, or "
               "ask for the key to be left out."),
        Remedy(("null_in_optional",), "{field} is null where it may only be left out",
               "Add null to the type of {field}, or drop null members before validating."),
        Remedy((), "{field} is null or empty",
               "Make {field} optional: a model that must give a value will make one up."),
    ),
    "value.unit_in_number": (
        Remedy((), "{field} carries a unit",
               "State the unit{detail} in the description of {field} and ask for the number "
               "alone. Where units vary, convert them or add a field for the unit."),
    ),
    "value.number_format": (
        Remedy(("range",), "{field} is a range where one number is due",
               "Say which end of a range {field} takes, or add a field for each end."),
        Remedy(("fraction",), "{field} is not a whole number",
               "Make {field} a float, or say how to round."),
        Remedy((), "{field} is not in plain digits",
               "Ask for {field} in ASCII digits, without words or separators."),
    ),
    "value.date_format": (
        Remedy(("relative",), "{field} is a relative date",
               "Put today's date in the prompt and ask for {field} in ISO 8601."),
        Remedy(("impossible",), "{field} is a date or time that does not exist",
               "Retry with the error, and say what {field} takes when the input does not give it."),
        Remedy((), "{field} is in another date notation",
               "Give an example of the notation in the description of {field}."),
    ),
    "value.enum_miss": (
        Remedy(("case",), "{field} is an allowed choice, spelt differently",
               "Fold case and trim punctuation in a before-validator for {field}."),
        Remedy(("boolean",), "{field} is not a boolean",
               "Name the two allowed answers for {field}, or map the model's words onto them."),
        Remedy((), "{field} is not among the choices",
               "List the choices for {field} in the prompt, map synonyms onto them, and offer one "
               "for anything else."),
    ),
    "value.item_count": (
        Remedy((), "{field} has the wrong number of items",
               "Say in the prompt how many items belong in {field}."),
    ),
    "value.constraint": (
        Remedy(("less_than_equal", "less_than", "greater_than_equal", "greater_than"),
               "{field} is out of range",
               "State the range and scale in the description of {field}."),
        Remedy(("string_too_long", "string_too_short"), "{field} has the wrong length",
               "State the length in the description of {field}, or relax the limit."),
        Remedy(("string_pattern_mismatch",), "{field} fails the pattern",
               "Give an example that matches the pattern in the description of {field}."),
        Remedy(("validator",), "{field} fails a validator{detail}",
               "State the validator's rule{detail} in the prompt or in the description of "
               "{field}."),
        Remedy((), "{field} fails a constraint", "State the rule in the description of {field}."),
    ),
    "other": (
        Remedy(("too_large", "too_deep"), "Output too large or too deep to diagnose",
               "Ask for a smaller, flatter answer."),
        Remedy((), "Rejected by the parser{detail}"),
    ),
}
# fmt: on
