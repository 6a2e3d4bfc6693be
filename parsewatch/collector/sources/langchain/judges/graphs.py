"""Graph nodes, which keep their judgements in the state where others would raise."""

import re
from typing import Any

from parsewatch.collector.sources.langchain.judges import steps, tools
from parsewatch.collector.sources.langchain.judges.state_errors import read_report, restored
from parsewatch.collector.sources.langchain.judges.unjudged import default_judgement, tool_judgement
from parsewatch.collector.sources.langchain.open_calls import OpenCalls
from parsewatch.collector.sources.langchain.retries import is_agent_node
from parsewatch.collector.sources.langchain.runs import Judgement, OpenAttempt, Run
from parsewatch.libraries.exceptions import parse_error_in
from parsewatch.libraries.introspection import field, lineage
from parsewatch.libraries.provider_bodies import content_text

# An error key also holds outages and the like. These words, in it or in its node's name, do not.
_ABOUT_FORM = re.compile(
    r"valid|pars|json|schema|verif|check|field|required|missing|expect|校验|验证|解析|格式|字段|缺少",
    re.IGNORECASE,
)


def on_node_end(open_calls: OpenCalls, node: Run, output: Any) -> None:
    update = _update(output)
    if is_agent_node(node):
        _read_structured_response(open_calls, node, update)
        return
    _read_tool_messages(open_calls, node, update)
    if not _read_error_keys(open_calls, node, update):
        steps.on_end(open_calls, node, update)


def on_model_start(open_calls: OpenCalls, run: Run) -> None:
    """An agent's middleware asks again within the node, and hides why."""
    node = run.parent
    discarded = node.latest if node and is_agent_node(node) else None
    if discarded and not discarded.judgement and (judgement := default_judgement(discarded)):
        judgement.suspect = True
        open_calls.judge(discarded, judgement)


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


def _read_tool_messages(open_calls: OpenCalls, node: Run, update: dict[str, Any]) -> None:
    """Answers to tool calls that no tool ran for: an unknown name, or a node that validates."""
    for message in _messages(update, "ToolMessage"):
        found = tools.find_tool_call(open_calls, node, message.tool_call_id)
        if not found or found[1].has_run:
            continue
        attempt, call = found
        feedback = content_text(message.content)
        is_error = field(message, "status") == "error" or message.additional_kwargs.get("is_error")
        if (patch := node.nearest_attempt()) and _patches(patch, call.id):
            judgement = tool_judgement(patch, patch.response.tool_calls[0], not is_error, feedback)
            open_calls.judge(patch, judgement)
        elif not is_error:
            tools.accept(open_calls, attempt, call)
        elif not attempt.next:
            judgement = tool_judgement(attempt, call, None, feedback)
            if judgement.schema is None or not call.is_json or _ABOUT_FORM.search(feedback):
                judgement.ok = False  # and not a person's or a limit's refusal to run it
            open_calls.judge(attempt, judgement)


def _patches(attempt: OpenAttempt, call_id: str | None) -> bool:
    return any(f'"{call_id}"' in call.arguments for call in attempt.response.tool_calls)


def _read_structured_response(open_calls: OpenCalls, node: Run, update: dict[str, Any]) -> None:
    attempt = node.latest
    if attempt is None or attempt.judgement or attempt.request is None:
        return
    answered = {message.tool_call_id: message for message in _messages(update, "ToolMessage")}
    calls = tuple(call for call in attempt.response.tool_calls if call.id in answered)
    ok = update.get("structured_response") is not None
    if calls:
        feedback = content_text(answered[calls[0].id].content)
        judgement = tool_judgement(attempt, calls[0], ok, feedback)
        judgement.tool_calls = calls
    elif attempt.response.tool_calls or "structured_response" not in update:
        return
    elif attempt.request.wants_json():
        judgement = Judgement(ok, "json_schema", attempt.request.schema())
    else:
        # The agent lists the tool for its answer after the real ones.
        schemas = [*attempt.request.tool_schemas().values()]
        judgement = Judgement(ok, "tools", schemas[-1] if schemas else None)
    open_calls.judge(attempt, judgement)


def _read_error_keys(open_calls: OpenCalls, node: Run, update: dict[str, Any]) -> bool:
    """Whether the node reported an error about the answer that it was given."""
    state = _update(node.inputs)
    keys = [key for key in node.options.error_keys if key in update]
    attempt = next(iter(steps.examined(node)), None) if keys else None
    if attempt is None:
        return False
    for key in keys:
        is_passed_along = node.latest is not None and update[key] is state.get(key)
        if not is_passed_along and (error := read_report(key, update[key])):
            _report(open_calls, node, attempt, key, error)
            return True
    _clear(open_calls, node, attempt, update)
    return False


def _report(
    open_calls: OpenCalls, node: Run, attempt: OpenAttempt, key: str, error: BaseException | str
) -> None:
    known = attempt.judgement
    if known and known.ok is False:
        return
    if isinstance(error, BaseException):
        is_about_form = parse_error_in(error) is not None
    else:
        is_about_form = _ABOUT_FORM.search(f"{node.name} {key} {error}") is not None
    judgement = steps.own_judgement(attempt, None)
    judgement.error, judgement.feedback = restored(error), error if isinstance(error, str) else ""
    if is_about_form:
        judgement.ok = False
    elif known:
        judgement.ok, judgement.parser, judgement.suspect = known.ok, known.parser, True
    else:
        return
    open_calls.judge(attempt, judgement)


def _clear(open_calls: OpenCalls, node: Run, attempt: OpenAttempt, update: dict[str, Any]) -> None:
    """A node that writes no error has accepted an answer, unless it has only just asked for it."""
    if attempt.judgement is None and node.latest is None:
        steps.on_end(open_calls, node, update)
        if attempt.judgement is None and steps.looks_like_payload(attempt.response.text):
            judgement = steps.own_judgement(attempt, None)
            judgement.ok = True
            open_calls.judge(attempt, judgement)
