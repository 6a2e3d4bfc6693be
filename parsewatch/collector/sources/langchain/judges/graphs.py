"""Graph nodes, which keep their verdicts in the state where others would raise."""

import re
from typing import Any

from parsewatch.collector.sources.langchain.call_stack import field, lineage
from parsewatch.collector.sources.langchain.judges import steps, tools
from parsewatch.collector.sources.langchain.judges.state_errors import read_report, restored
from parsewatch.collector.sources.langchain.judges.unjudged import default_verdict, tool_verdict
from parsewatch.collector.sources.langchain.open_calls import Ledger
from parsewatch.collector.sources.langchain.retries import is_agent_node
from parsewatch.collector.sources.langchain.runs import Response, Run, Verdict
from parsewatch.libraries.exceptions import parse_error_in
from parsewatch.libraries.langchain_messages import content_text

# An error key also holds outages and the like. These words, in it or in its node's name, do not.
_ABOUT_FORM = re.compile(
    r"valid|pars|json|schema|verif|check|field|required|missing|expect|校验|验证|解析|格式|字段|缺少",
    re.IGNORECASE,
)


def on_node_end(ledger: Ledger, node: Run, output: Any) -> None:
    update = _update(output)
    if is_agent_node(node):
        _read_structured_response(ledger, node, update)
        return
    _read_tool_messages(ledger, node, update)
    if not _read_error_keys(ledger, node, update):
        steps.on_end(ledger, node, update)


def on_model_start(ledger: Ledger, run: Run) -> None:
    """An agent's middleware asks again within the node, and hides why."""
    node = run.parent
    discarded = node.latest if node and is_agent_node(node) else None
    if discarded and not discarded.verdict and (verdict := default_verdict(discarded)):
        verdict.suspect = True
        ledger.judge(discarded, verdict)


def _update(output: Any) -> dict[str, Any]:
    """What a node writes to the state, whether as a dict, a model or commands."""
    if isinstance(output, dict):
        return output
    if isinstance(output, list):
        if all("BaseMessage" in lineage(item) for item in output):
            return {"messages": output}
        return {key: value for item in output for key, value in _update(item).items()}
    if "Command" in lineage(output):
        return _update(output.update)
    return getattr(output, "__dict__", {})


def _messages(update: dict[str, Any], class_name: str) -> list[Any]:
    messages = update.get("messages")
    recent = messages[-64:] if isinstance(messages, list) else [messages]
    return [message for message in recent if class_name in lineage(message)]


def _read_tool_messages(ledger: Ledger, node: Run, update: dict[str, Any]) -> None:
    """Answers to tool calls that no tool ran for: an unknown name, or a node that validates."""
    for message in _messages(update, "ToolMessage"):
        found = tools.find_tool_call(ledger, node, message.tool_call_id)
        if not found or found[1].has_run:
            continue
        response, call = found
        feedback = content_text(message.content)
        is_error = field(message, "status") == "error" or message.additional_kwargs.get("is_error")
        if (patch := node.nearest_response()) and _patches(patch, call.id):
            verdict = tool_verdict(patch, patch.reply.tool_calls[0], not is_error, feedback)
            ledger.judge(patch, verdict)
        elif not is_error:
            tools.accept(ledger, response, call)
        elif not response.next:
            verdict = tool_verdict(response, call, None, feedback)
            if verdict.schema is None or not call.is_json or _ABOUT_FORM.search(feedback):
                verdict.ok = False  # and not a person's or a limit's refusal to run it
            ledger.judge(response, verdict)


def _patches(response: Response, call_id: str | None) -> bool:
    return any(f'"{call_id}"' in call.arguments for call in response.reply.tool_calls)


def _read_structured_response(ledger: Ledger, node: Run, update: dict[str, Any]) -> None:
    response = node.latest
    if response is None or response.verdict or response.request is None:
        return
    answered = {message.tool_call_id: message for message in _messages(update, "ToolMessage")}
    calls = tuple(call for call in response.reply.tool_calls if call.id in answered)
    ok = update.get("structured_response") is not None
    if calls:
        feedback = content_text(answered[calls[0].id].content)
        verdict = tool_verdict(response, calls[0], ok, feedback)
        verdict.tool_calls = calls
    elif response.reply.tool_calls or "structured_response" not in update:
        return
    elif response.request.wants_json():
        verdict = Verdict(ok, "json_schema", response.request.schema())
    else:
        # The agent lists the tool for its answer after the real ones.
        schemas = [*response.request.tool_schemas().values()]
        verdict = Verdict(ok, "tools", schemas[-1] if schemas else None)
    ledger.judge(response, verdict)


def _read_error_keys(ledger: Ledger, node: Run, update: dict[str, Any]) -> bool:
    """Whether the node reported an error about the answer that it was given."""
    state = _update(node.inputs)
    keys = [key for key in node.options.error_keys if key in update]
    response = next(iter(steps.examined(node)), None) if keys else None
    if response is None:
        return False
    for key in keys:
        is_passed_along = node.latest is not None and update[key] is state.get(key)
        if not is_passed_along and (error := read_report(key, update[key])):
            _report(ledger, node, response, key, error)
            return True
    _clear(ledger, node, response, update)
    return False


def _report(
    ledger: Ledger, node: Run, response: Response, key: str, error: BaseException | str
) -> None:
    known = response.verdict
    if known and known.ok is False:
        return
    if isinstance(error, BaseException):
        is_about_form = parse_error_in(error) is not None
    else:
        is_about_form = _ABOUT_FORM.search(f"{node.name} {key} {error}") is not None
    verdict = steps.own_verdict(response, None)
    verdict.error, verdict.feedback = restored(error), error if isinstance(error, str) else ""
    if is_about_form:
        verdict.ok = False
    elif known:
        verdict.ok, verdict.parser, verdict.suspect = known.ok, known.parser, True
    else:
        return
    ledger.judge(response, verdict)


def _clear(ledger: Ledger, node: Run, response: Response, update: dict[str, Any]) -> None:
    """A node that writes no error has accepted an answer, unless it has only just asked for it."""
    if response.verdict is None and node.latest is None:
        steps.on_end(ledger, node, update)
        if response.verdict is None and steps.looks_like_payload(response.reply.text):
            verdict = steps.own_verdict(response, None)
            verdict.ok = True
            ledger.judge(response, verdict)
