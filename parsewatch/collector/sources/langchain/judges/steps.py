"""The user's own functions, where they parse or validate an answer without a parser."""

import re
from itertools import islice
from typing import Any

from parsewatch.collector.sources.langchain.judges.blame import concerns, was_raised_on_purpose
from parsewatch.collector.sources.langchain.judges.parser_runs import parser_judgement
from parsewatch.collector.sources.langchain.judges.step_code import (
    StepCode,
    model_class_of,
    read_step,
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
from parsewatch.libraries.introspection import lineage
from parsewatch.libraries.langchain_messages import text_of

_COMPLAINT = re.compile(r"error|invalid|not valid|failed|expecting|错误|失败", re.IGNORECASE)
_NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*")
_PAYLOAD = re.compile(r"\s*(```\w*\s*)?[{\[]")
_PARSING_MISHAPS = (ValueError, AssertionError, LookupError, SyntaxError, AttributeError)
_KEYS_COMPARED = 8
_SEARCHED = 32


def on_end(open_calls: OpenCalls, run: Run, output: Any) -> None:
    for attempt in examined(run):
        if judgement := attempt.judgement:
            if (
                judgement.schema is None
                and judgement.ok
                and _is_made_of(output, attempt.response.output)
            ):
                judgement.schema = model_class_of(output)
        elif judgement := _step_judgement(run, attempt, output):
            _suspect_discarded(open_calls, run, attempt, judgement.schema)
            open_calls.judge(attempt, judgement)


def on_error(open_calls: OpenCalls, run: Run, error: BaseException) -> None:
    cause = parse_error_in(error)
    for attempt in examined(run):
        if _concerns(cause, attempt) if cause else _is_failed_check(run, attempt, error):
            if open_calls.rejected_with(error, run):
                return
            schema = schema_behind(error) or read_step(run).schema
            if not attempt.judgement:
                _suspect_discarded(open_calls, run, attempt, schema)
            if not attempt.judgement or attempt.judgement.ok is not False:
                reject(open_calls, attempt, cause or error, schema)
            return


def examined(run: Run) -> list[OpenAttempt]:
    """The attempts that a step may be judging: its own, else those in its input, else the last."""
    found = []
    if run.latest is None and len(run.tree.attempts) > 1:
        state = run.inputs if isinstance(run.inputs, dict) else getattr(run.inputs, "__dict__", {})
        held = {id(value) for value in state.values()}
        found = [
            attempt
            for attempt in run.tree.recent(_SEARCHED)
            if (attempt.value is not None and id(attempt.value) in held)
            or (attempt.response.text and id(attempt.response.text) in held)
        ]
    if not found and (nearest := run.nearest_attempt()):
        found = [nearest]
    return [attempt for attempt in found if not attempt.is_closed and not attempt.next]


def reject(open_calls: OpenCalls, attempt: OpenAttempt, error: BaseException, schema: Any) -> None:
    parser = parser_behind(error)
    judgement = parser_judgement(attempt, parser, None, error) if parser else None
    if judgement is None:
        judgement = own_judgement(attempt, schema)
        judgement.ok, judgement.error = False, error
    open_calls.judge(attempt, judgement)


def looks_like_payload(text: str) -> bool:
    return _PAYLOAD.match(text) is not None


def own_judgement(attempt: OpenAttempt, schema: Any) -> Judgement:
    known = attempt.judgement or default_judgement(attempt) or Judgement(None, "custom")
    parser = known.parser if known.parser in ("tools", "json_schema") else "custom"
    return Judgement(None, parser, schema or known.schema, None, known.tool_calls, known.text)


def _concerns(error: BaseException, attempt: OpenAttempt) -> bool:
    is_parsed = attempt.judgement is not None and attempt.judgement.parser != "custom"
    return not (is_parsed and is_syntax_error(error)) and concerns(error, attempt.response.output)


def _reads(run: Run, attempt: OpenAttempt) -> bool:
    """Whether the step's input is the answer itself, or what a parser made of it."""
    if attempt.value is not None and run.inputs is attempt.value:
        return True
    return text_of(run.inputs) == attempt.response.text


def _is_failed_check(run: Run, attempt: OpenAttempt, error: BaseException) -> bool:
    """Whether a step that is given an answer that nothing has validated refuses it."""
    if not _reads(run, attempt) or model_class_of(attempt.value):
        return False
    if read_step(run).parses:
        return isinstance(error, _PARSING_MISHAPS)
    text = attempt.response.text
    if not was_raised_on_purpose(error):  # `int` and `float` quote what they cannot read
        return type(error) is ValueError and f": {text[:20]!r}"[:-1] in str(error)
    return attempt.judgement is not None or looks_like_payload(text)


def _step_judgement(run: Run, attempt: OpenAttempt, output: Any) -> Judgement | None:
    """The judgement of a step that returned, if it was judging the answer at all."""
    text = attempt.response.output
    held = islice(output.values(), _SEARCHED) if isinstance(output, dict) else ()
    values = (output, *held) if "{" in text else ()
    if attempt.response.tool_calls:  # its arguments are data already, and a tool may yet judge them
        values = tuple(value for value in values if model_class_of(value))
    step = read_step(run)
    attempt.value = next((value for value in values if _is_made_of(value, text)), None)
    if attempt.value is not None:
        ok: bool | None = True
    else:
        ok = None if attempt.response.tool_calls else _inferred(run, step, attempt, output)
    if ok is None:
        return None
    judgement = own_judgement(attempt, model_class_of(attempt.value) or step.schema)
    judgement.ok = ok
    return judgement


def _inferred(run: Run, step: StepCode, attempt: OpenAttempt, output: Any) -> bool | None:
    """Whether a step that returns no trace of the answer accepted it. None if it passed it on."""
    text, is_direct = attempt.response.text, _reads(run, attempt)
    if step.reads_json and step.catches and (is_direct or step.schema or looks_like_payload(text)):
        return fits(_payload(text), step.schema)
    if not is_direct or _passes_on(output, text):
        return None
    is_number = type(output) in (int, float) and _NUMBER.fullmatch(text) is not None
    return True if step.parses or is_number or looks_like_payload(text) else None


def _payload(text: str) -> str:
    """From the first opening bracket to the last closing one, as users' own code cuts it out."""
    starts = [place for place in map(text.find, "{[") if place >= 0]
    return text[min(starts) : max(map(text.rfind, "}]")) + 1] if starts else text


def _is_made_of(value: Any, text: str) -> bool:
    if isinstance(value, list) and value:
        value = value[0]
    if not isinstance(value, dict):
        if not model_class_of(value) and not hasattr(type(value), "__dataclass_fields__"):
            return False
        value = getattr(value, "__dict__", {})
    keys = [key for key in islice(value, _KEYS_COMPARED) if isinstance(key, str)]
    found = sum(f'"{key}"' in text or f"'{key}'" in text for key in keys)
    return found > 0 and 2 * found >= len(keys) and not _passes_on(value, text)


def _passes_on(output: Any, text: str) -> bool:
    """Whether the output is still the answer as text: tidied, wrapped or ignored."""
    if output is None or isinstance(output, str) or "Serializable" in lineage(output):
        return output is None or not looks_like_payload(text) or "{" in (text_of(output) or "{")
    if isinstance(output, dict | list | tuple):
        items = output.values() if isinstance(output, dict) else output
        return any((text_of(item) or "").strip() == text.strip() for item in islice(items, 32))
    return False


def _suspect_discarded(open_calls: OpenCalls, run: Run, last: OpenAttempt, schema: Any) -> None:
    """A function that asks again and again, and catches the errors, shows only its last answer."""
    if run.latest is not last or not last.request or len(run.tree.attempts) < 2:
        return
    again = last.request.prompt()
    for attempt in reversed(run.tree.recent(_SEARCHED)):
        if attempt is last or attempt.judgement or not attempt.ended or not attempt.request:
            continue
        first = attempt.request.prompt()
        if run not in attempt.place.path() or not again.startswith(first):
            continue
        # A longer prompt may be the next turn of a conversation, after an answer meant as prose.
        was_due = (
            again == first or "{" in attempt.response.output or _COMPLAINT.search(again, len(first))
        )
        if was_due and not fits(attempt.response.output, schema):
            judgement = own_judgement(attempt, schema)
            judgement.suspect = True
            open_calls.judge(attempt, judgement)
