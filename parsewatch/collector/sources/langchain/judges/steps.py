"""The user's own functions, where they parse or validate an output without a parser."""

from collections.abc import Collection
from typing import Any

from parsewatch.collector.sources.langchain.judges import step_code
from parsewatch.collector.sources.langchain.judges.blame import (
    concerns,
    is_about_other_fields,
    is_from_unrelated_library_call,
    matches_json_error,
    quotes_json_error,
    quotes_rejection,
    read_nothing,
    replaced_parse_error,
    was_raised_on_purpose,
)
from parsewatch.collector.sources.langchain.judges.parser_runs import parser_judgement
from parsewatch.collector.sources.langchain.judges.step_results import (
    error_in,
    held_by,
    is_drawn_from,
    is_made_of,
    last_text,
    model_class_of,
    passes_on,
)
from parsewatch.collector.sources.langchain.judges.unjudged import default_judgement, fits
from parsewatch.collector.sources.langchain.open_calls import OpenCalls
from parsewatch.collector.sources.langchain.runs import Judgement, OpenAttempt, Run
from parsewatch.libraries.exceptions import (
    is_syntax_error,
    parse_error_in,
    parser_behind,
    schema_behind,
)
from parsewatch.libraries.langchain_messages import text_of
from parsewatch.libraries.langchain_parsers import keys_of
from parsewatch.libraries.output_forms import has_key, looks_structured, payload_in

_PARSING_MISHAPS = (ValueError, AssertionError, LookupError, SyntaxError, AttributeError)
_SEARCHED = 32


def on_end(open_calls: OpenCalls, run: Run, result: Any) -> None:
    for attempt in examined(run):
        known, output = attempt.standing_judgement, attempt.response.output
        if known and (known.schema is not None or not known.ok):
            continue
        if (error := error_in(result)) and parse_error_in(error):
            on_error(open_calls, run, error)
        elif known:
            known.schema = model_class_of(result) if is_made_of(result, output) else None
        elif judgement := _step_judgement(run, attempt, result):
            if judgement.ok:
                step_code.note_parse(run, judgement.schema)
            _suspect_discarded(open_calls, run, attempt, judgement.schema)
            open_calls.judge(attempt, judgement, run)


def on_error(open_calls: OpenCalls, run: Run, error: BaseException) -> None:
    cause = parse_error_in(error) or replaced_parse_error(error)
    for attempt in examined(run):
        is_certain = cause is not None and is_about(attempt, cause)
        is_certain = is_certain or _is_failed_check(run, attempt, cause or error)
        if not is_certain and not _may_be_misread(run, attempt, cause or error):
            continue
        known = attempt.standing_judgement
        if (known and known.ok is False) or open_calls.rejected_with(error, run):
            return
        schema = schema_behind(error) if is_certain else None
        schema = schema or step_code.schema_of_step(run, attempt.response.output)
        judgement = rejection(attempt, cause or error, schema)
        if not is_certain and not step_code.has_parsed_before(run):
            judgement.certainty = "tentative"
        elif not known:
            _suspect_discarded(open_calls, run, attempt, schema)
        open_calls.judge(attempt, judgement, run)
        return


def examined(run: Run) -> list[OpenAttempt]:
    """The attempts that a step may be judging: its own, else those in its input, else the last."""
    found = []
    if run.latest is None and len(run.tree.attempts) > 1:
        held = {id(value) for value in _state(run).values()}
        found = [
            attempt
            for attempt in run.tree.recent(_SEARCHED)
            if (attempt.value is not None and id(attempt.value) in held)
            or (attempt.response.text and id(attempt.response.text) in held)
        ]
    if not found and (nearest := run.nearest_attempt()):
        found = [nearest]
    return [attempt for attempt in found if not attempt.is_closed and not attempt.next]


def is_about(attempt: OpenAttempt, error: BaseException) -> bool:
    """Whether a parse error is about an attempt's output. One that has parsed has sound syntax."""
    known = attempt.standing_judgement
    is_parsed = known is not None and known.parser != "custom"
    if is_parsed and is_syntax_error(error):
        return False
    if (validated := model_class_of(attempt.value)) and is_about_other_fields(error, validated):
        return False
    return concerns(error, attempt.response.output)


def is_handed(run: Run, attempt: OpenAttempt) -> bool:
    """Whether the step asked for the output itself, or takes it from its input or a state."""
    if run.latest is attempt or _reads(run, attempt):
        return True
    text = attempt.response.text.strip()
    held = (last_text(value) for key, value in _state(run).items() if step_code.names_key(run, key))
    return any(2 * len(each) >= len(text) and each.strip() in text for each in held)


def rejection(attempt: OpenAttempt, error: BaseException, schema: Any) -> Judgement:
    parser = parser_behind(error)
    judgement = parser_judgement(attempt, parser, None, error) if parser else None
    if judgement is None:
        judgement = own_judgement(attempt, schema)
        judgement.ok, judgement.error = False, error
    return judgement


def own_judgement(attempt: OpenAttempt, schema: Any) -> Judgement:
    known = attempt.judgement or default_judgement(attempt) or Judgement(None, "custom")
    return Judgement(
        ok=None,
        parser=known.parser if known.parser in ("tools", "json_schema") else "custom",
        schema=schema or known.schema,
        tool_calls=known.tool_calls,
        text=known.text,
    )


def _state(run: Run) -> dict[str, Any]:
    return run.inputs if isinstance(run.inputs, dict) else getattr(run.inputs, "__dict__", {})


def _reads(run: Run, attempt: OpenAttempt) -> bool:
    """Whether the step's input is the output itself, or what a parser made of it."""
    if attempt.value is not None and run.inputs is attempt.value:
        return True
    return text_of(run.inputs) == attempt.response.text


def _is_failed_check(run: Run, attempt: OpenAttempt, error: BaseException) -> bool:
    """Whether a step that is given an answer that nothing has validated refuses it."""
    if not _reads(run, attempt) or model_class_of(attempt.value):
        return False
    text = attempt.response.text
    is_being_read = attempt.judgement is None and step_code.json_reading(run) is not None
    if parse_error_in(error):
        return is_being_read and read_nothing(error) and not fits(payload_in(text), None)
    if isinstance(error, SyntaxError):
        return concerns(error, text)
    if isinstance(error, KeyError):
        return is_being_read and not has_key(text, str(next(iter(error.args), "")))
    if isinstance(error, TypeError):  # `Person(**data)`, of data that is no object
        return is_being_read and "after **" in str(error) and not payload_in(text).startswith("{")
    if not was_raised_on_purpose(error):  # `int` and `float` quote what they cannot read
        return type(error) is ValueError and f": {text[:20]!r}"[:-1] in str(error)
    if is_from_unrelated_library_call(error, step_code.function_of(run.runnable), text):
        return False
    if attempt.standing_judgement or looks_structured(text):
        return True
    return step_code.names_json_reader(run) and bool(text.strip()) and text[:20] in str(error)


def _may_be_misread(run: Run, attempt: OpenAttempt, error: BaseException) -> bool:
    """Whether a step may have tripped over an output that is no JSON, with no sign that it did."""
    if attempt.standing_judgement or not isinstance(error, _PARSING_MISHAPS):
        return False
    if parse_error_in(error) and not read_nothing(error):
        return False  # it names what it rejected, and that is other data
    is_given = _reads(run, attempt) or run.latest is attempt
    return is_given and not fits(payload_in(attempt.response.output), None)


def _step_judgement(run: Run, attempt: OpenAttempt, result: Any) -> Judgement | None:
    """The judgement of a step that returned, if it was judging the output at all."""
    output, values = attempt.response.output, [*held_by(result)]
    if attempt.response.tool_calls:  # its arguments are data already, and a tool may yet judge them
        values = [value for value in values if model_class_of(value)]
    attempt.value = next((value for value in values if is_made_of(value, output)), None)
    if attempt.value is not None:
        ok = True
    elif attempt.response.tool_calls:
        return None
    elif is_handed(run, attempt) and any(quotes_json_error(last_text(v), output) for v in values):
        ok = False
    elif _has_read(run, attempt, result) or _has_tried_to_read(run, attempt, result):
        ok = not _has_hidden_a_failure(run, attempt, result)
    else:
        return None
    schema = model_class_of(attempt.value) or step_code.schema_of_step(run, output)
    judgement = own_judgement(attempt, schema)
    judgement.ok = ok
    return judgement


def _has_read(run: Run, attempt: OpenAttempt, result: Any) -> bool:
    """Whether a step that returned no record has data from the output, or must have parsed it."""
    text = attempt.response.text
    if passes_on(result, text) or not is_handed(run, attempt):
        return False
    values = held_by(result) if step_code.names_json_reader(run) else [result]
    if any(is_drawn_from(value, text) for value in values):
        return True
    return _reads(run, attempt) and step_code.json_reading(run) is not None


def _has_tried_to_read(run: Run, attempt: OpenAttempt, result: Any) -> bool:
    """Whether the output, or the step's past, shows that its JSON reader is meant for it."""
    if not step_code.names_json_reader(run):
        return False
    text, is_given = attempt.response.text, is_handed(run, attempt)
    is_structured = looks_structured(text)
    may_hide = is_given and step_code.may_swallow_errors(run)
    if may_hide and is_structured and not fits(payload_in(text), None):
        return True
    if text.strip() and any(text.strip() in last_text(value) for value in held_by(result)):
        return False  # it goes on as text
    if may_hide and step_code.has_parsed_before(run):
        return True
    # The output has the keys of the very class that the step validates with, or was asked for them.
    keys = keys_of(step_code.schema_of_step(run, text))
    if is_structured:
        return any(has_key(text, key) for key in keys)
    return may_hide and attempt.request is not None and _asks_for(attempt.request.prompt(), keys)


def _has_hidden_a_failure(run: Run, attempt: OpenAttempt, result: Any) -> bool:
    if not (step_code.may_swallow_errors(run) and step_code.names_json_reader(run)):
        return False
    text = attempt.response.text
    # A step that fails to read the whole text may yet cut the payload out, but then it has data.
    is_whole = not result and _reads(run, attempt) and step_code.json_reading(run) == "whole"
    return not fits(text if is_whole else payload_in(text), step_code.schema_of_step(run, text))


def _suspect_discarded(open_calls: OpenCalls, run: Run, last: OpenAttempt, schema: Any) -> None:
    """A function that asks again and again, and catches the errors, shows only its last output."""
    if run.latest is not last or not last.request or len(run.tree.attempts) < 2:
        return
    again = last.request.prompt()
    for attempt in reversed(run.tree.recent(_SEARCHED)):
        if attempt is last or attempt.judgement or not attempt.ended or not attempt.request:
            continue
        first, output = attempt.request.prompt(), attempt.response.output
        if run not in attempt.place.path() or not again.startswith(first):
            continue
        if _was_due(output, first, again[len(first) :], schema or last.value) and not fits(
            output, schema
        ):
            judgement = own_judgement(attempt, schema)
            judgement.certainty = "suspect"
            open_calls.judge(attempt, judgement)


def _was_due(output: str, prompt: str, added: str, shape: Any) -> bool:
    """Whether an answer was due. A longer prompt may be a conversation's next turn, after prose."""
    if not added or "{" in output or quotes_rejection(added, output):
        return True
    keys = keys_of(shape) if isinstance(shape, type) else shape if isinstance(shape, dict) else ()
    return _asks_for(prompt, keys) or matches_json_error(added, output)


def _asks_for(prompt: str, keys: Collection[str]) -> bool:
    return bool(keys) and all(f'"{key}"' in prompt for key in keys)
