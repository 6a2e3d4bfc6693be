"""Tools, which judge the arguments that the model wrote for them."""

from typing import Any

from parsewatch.collector.sources.langchain.judges.unjudged import fits, tool_judgement
from parsewatch.collector.sources.langchain.open_calls import OpenCalls
from parsewatch.collector.sources.langchain.runs import OpenAttempt, Run, ToolRun
from parsewatch.libraries.exceptions import parse_error_in
from parsewatch.libraries.introspection import field, frames_of
from parsewatch.libraries.langchain_messages import text_of
from parsewatch.libraries.responses import ToolCall

_SEARCHED = 256


def find_tool_call(
    open_calls: OpenCalls, run: Run, call_id: str | None, name: str | None = None
) -> tuple[OpenAttempt, ToolCall] | None:
    """By its id, or by the tool's name where LangChain passes on no id."""
    if call_id is None:
        attempts = [nearest] if (nearest := run.nearest_attempt()) else []
    else:
        attempts = run.tree.recent(_SEARCHED) + open_calls.loose.recent(_SEARCHED)
    for attempt in attempts:
        for call in attempt.response.tool_calls:
            if call.id == call_id if call_id else call.name == name:
                return attempt, call
    return None


def on_start(open_calls: OpenCalls, run: ToolRun) -> None:
    if found := find_tool_call(open_calls, run, run.call_id, run.name):
        run.attempt, run.tool_call = found
        run.tool_call.has_run = True


def on_end(open_calls: OpenCalls, run: ToolRun, output: Any, error: BaseException | None) -> None:
    attempt, call = run.attempt, run.tool_call
    if attempt is None or call is None:
        return
    if error is not None and _rejects_arguments(error):
        open_calls.judge(attempt, tool_judgement(attempt, call, False, error))
    elif error is None and _hid_a_rejection(run, attempt, call):
        open_calls.judge(attempt, tool_judgement(attempt, call, False, text_of(output)))
    else:
        accept(open_calls, attempt, call)


def accept(open_calls: OpenCalls, attempt: OpenAttempt, call: ToolCall) -> None:
    """One good call among several does not undo the rejection of another."""
    if attempt.judgement is None:
        broken = next((call for call in attempt.response.tool_calls if not call.is_json), None)
        open_calls.judge(attempt, tool_judgement(attempt, broken or call, broken is None))


def _hid_a_rejection(run: Run, attempt: OpenAttempt, call: ToolCall) -> bool:
    """With `handle_validation_error`, a tool answers bad arguments as if it had run."""
    if not field(run.runnable, "handle_validation_error"):
        return False
    return not fits(call.arguments, tool_judgement(attempt, call, None).schema)


def _rejects_arguments(error: BaseException) -> bool:
    """Whether it came from checking the arguments, not from the tool's own work."""
    is_check = any(frame.f_code.co_name == "_parse_input" for frame in frames_of(error))
    return is_check and parse_error_in(error) is not None
