"""Tools, which judge the arguments that the model wrote for them."""

from typing import Any

from parsewatch.collector.sources.langchain.call_stack import field, frames_of
from parsewatch.collector.sources.langchain.judges.unjudged import fits, tool_verdict
from parsewatch.collector.sources.langchain.open_calls import Ledger
from parsewatch.collector.sources.langchain.runs import Response, Run
from parsewatch.libraries.exceptions import parse_error_in
from parsewatch.libraries.langchain_messages import ToolCall, text_of

_SEARCHED = 256


def find_tool_call(
    ledger: Ledger, run: Run, call_id: str | None, name: str | None = None
) -> tuple[Response, ToolCall] | None:
    """By its id, or by the tool's name where LangChain passes on no id."""
    if call_id is None:
        responses = [nearest] if (nearest := run.nearest_response()) else []
    else:
        responses = run.tree.recent(_SEARCHED) + ledger.loose.recent(_SEARCHED)
    for response in responses:
        for call in response.reply.tool_calls:
            if call.id == call_id if call_id else call.name == name:
                return response, call
    return None


def on_start(ledger: Ledger, run: Run, call_id: str | None) -> None:
    if found := find_tool_call(ledger, run, call_id, run.name):
        run.subject, run.tool_call = found
        run.tool_call.has_run = True


def on_end(ledger: Ledger, run: Run, output: Any, error: BaseException | None) -> None:
    response, call = run.subject, run.tool_call
    if response is None or call is None:
        return
    if error is not None and _rejects_arguments(error):
        ledger.judge(response, tool_verdict(response, call, False, error))
    elif error is None and _hid_a_rejection(run, response, call):
        ledger.judge(response, tool_verdict(response, call, False, text_of(output)))
    else:
        accept(ledger, response, call)


def accept(ledger: Ledger, response: Response, call: ToolCall) -> None:
    """One good call among several does not undo the rejection of another."""
    if response.verdict is None:
        broken = next((call for call in response.reply.tool_calls if not call.is_json), None)
        ledger.judge(response, tool_verdict(response, broken or call, broken is None))


def _hid_a_rejection(run: Run, response: Response, call: ToolCall) -> bool:
    """With `handle_validation_error`, a tool answers bad arguments as if it had run."""
    if not field(run.runnable, "handle_validation_error"):
        return False
    return not fits(call.arguments, tool_verdict(response, call, None).schema)


def _rejects_arguments(error: BaseException) -> bool:
    """Whether it came from checking the arguments, not from the tool's own work."""
    is_check = any(frame.f_code.co_name == "_parse_input" for frame in frames_of(error))
    return is_check and parse_error_in(error) is not None
