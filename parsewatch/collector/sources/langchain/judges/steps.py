"""The user's own functions, where they parse or validate an answer without a parser."""

import re
from itertools import islice
from typing import Any

from parsewatch.collector.sources.langchain.call_stack import lineage
from parsewatch.collector.sources.langchain.judges.parser_runs import parser_verdict
from parsewatch.collector.sources.langchain.judges.step_code import Step, model_class_of, read_step
from parsewatch.collector.sources.langchain.judges.unjudged import default_verdict, fits
from parsewatch.collector.sources.langchain.open_calls import Ledger
from parsewatch.collector.sources.langchain.runs import Response, Run, Verdict
from parsewatch.libraries.exceptions import (
    causes,
    concerns,
    is_syntax_error,
    parse_error_in,
    parser_behind,
    schema_behind,
    was_raised_on_purpose,
)
from parsewatch.libraries.langchain_messages import text_of

_COMPLAINT = re.compile(r"error|invalid|not valid|failed|expecting|错误|失败", re.IGNORECASE)
_NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*")
_PAYLOAD = re.compile(r"\s*(```\w*\s*)?[{\[]")
_PARSING_MISHAPS = (ValueError, AssertionError, LookupError, SyntaxError, AttributeError)
_KEYS_COMPARED = 8
_SEARCHED = 32


def on_end(ledger: Ledger, run: Run, output: Any) -> None:
    for response in examined(run):
        if verdict := response.verdict:
            if verdict.schema is None and verdict.ok and _is_made_of(output, _text(response)):
                verdict.schema = model_class_of(output)
        elif verdict := _step_verdict(run, response, output):
            _suspect_discarded(ledger, run, response, verdict.schema)
            ledger.judge(response, verdict)


def on_error(ledger: Ledger, run: Run, error: BaseException) -> None:
    cause = parse_error_in(error)
    for response in examined(run):
        if _concerns(cause, response) if cause else _is_failed_check(run, response, error):
            if ledger.rejected_with([*causes(error)], run):
                return
            schema = schema_behind(error) or read_step(run).schema
            if not response.verdict:
                _suspect_discarded(ledger, run, response, schema)
            if not response.verdict or response.verdict.ok is not False:
                reject(ledger, response, cause or error, schema)
            return


def examined(run: Run) -> list[Response]:
    """The answers that a step may be judging: its own, else those in its input, else the last."""
    found = []
    if run.latest is None and len(run.tree.responses) > 1:
        state = run.inputs if isinstance(run.inputs, dict) else getattr(run.inputs, "__dict__", {})
        held = {id(value) for value in state.values()}
        found = [
            response
            for response in run.tree.recent(_SEARCHED)
            if (response.value is not None and id(response.value) in held)
            or (response.reply.text and id(response.reply.text) in held)
        ]
    if not found and (nearest := run.nearest_response()):
        found = [nearest]
    return [response for response in found if not response.is_closed and not response.next]


def reject(ledger: Ledger, response: Response, error: BaseException, schema: Any) -> None:
    parser = parser_behind(error)
    verdict = parser_verdict(response, parser, None, error) if parser else None
    if verdict is None:
        verdict = own_verdict(response, schema)
        verdict.ok, verdict.error = False, error
    ledger.judge(response, verdict)


def looks_like_payload(text: str) -> bool:
    return _PAYLOAD.match(text) is not None


def own_verdict(response: Response, schema: Any) -> Verdict:
    known = response.verdict or default_verdict(response) or Verdict(None, "custom")
    parser = known.parser if known.parser in ("tools", "json_schema") else "custom"
    return Verdict(None, parser, schema or known.schema, None, known.tool_calls, known.text)


def _text(response: Response) -> str:
    calls = response.reply.tool_calls
    return "\n".join(call.arguments for call in calls) if calls else response.reply.text


def _concerns(error: BaseException, response: Response) -> bool:
    is_parsed = response.verdict is not None and response.verdict.parser != "custom"
    return not (is_parsed and is_syntax_error(error)) and concerns(error, _text(response))


def _reads(run: Run, response: Response) -> bool:
    """Whether the step's input is the answer itself, or what a parser made of it."""
    if response.value is not None and run.inputs is response.value:
        return True
    return text_of(run.inputs) == response.reply.text


def _is_failed_check(run: Run, response: Response, error: BaseException) -> bool:
    """Whether a step that is given an answer that nothing has validated refuses it."""
    if not _reads(run, response) or model_class_of(response.value):
        return False
    if read_step(run).parses:
        return isinstance(error, _PARSING_MISHAPS)
    text = response.reply.text
    if not was_raised_on_purpose(error):  # `int` and `float` quote what they cannot read
        return type(error) is ValueError and f": {text[:20]!r}"[:-1] in str(error)
    return response.verdict is not None or looks_like_payload(text)


def _step_verdict(run: Run, response: Response, output: Any) -> Verdict | None:
    """The verdict of a step that returned, if it was judging the answer at all."""
    text = _text(response)
    held = islice(output.values(), _SEARCHED) if isinstance(output, dict) else ()
    values = (output, *held) if "{" in text else ()
    if response.reply.tool_calls:  # its arguments are data already, and a tool may yet judge them
        values = tuple(value for value in values if model_class_of(value))
    step = read_step(run)
    response.value = next((value for value in values if _is_made_of(value, text)), None)
    if response.value is not None:
        ok: bool | None = True
    else:
        ok = None if response.reply.tool_calls else _inferred(run, step, response, output)
    if ok is None:
        return None
    verdict = own_verdict(response, model_class_of(response.value) or step.schema)
    verdict.ok = ok
    return verdict


def _inferred(run: Run, step: Step, response: Response, output: Any) -> bool | None:
    """For a step whose output does not show the answer. None if it only passed the text on."""
    text, is_direct = response.reply.text, _reads(run, response)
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


def _suspect_discarded(ledger: Ledger, run: Run, last: Response, schema: Any) -> None:
    """A function that asks again and again, and catches the errors, shows only its last answer."""
    if run.latest is not last or not last.request or len(run.tree.responses) < 2:
        return
    again = last.request.prompt()
    for response in reversed(run.tree.recent(_SEARCHED)):
        if response is last or response.verdict or not response.ended or not response.request:
            continue
        first = response.request.prompt()
        if run not in response.place.path() or not again.startswith(first):
            continue
        # A longer prompt may be the next turn of a conversation, after an answer meant as prose.
        was_due = again == first or "{" in _text(response) or _COMPLAINT.search(again, len(first))
        if was_due and not fits(_text(response), schema):
            verdict = own_verdict(response, schema)
            verdict.suspect = True
            ledger.judge(response, verdict)
