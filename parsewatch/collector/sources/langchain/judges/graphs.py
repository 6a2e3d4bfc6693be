"""Graph nodes, which keep their judgements in the state where others would raise."""

from typing import Any

from parsewatch.collector.sources.langchain.judges import step_code, steps, tools
from parsewatch.collector.sources.langchain.judges.blame import matches_json_error, quotes_rejection
from parsewatch.collector.sources.langchain.judges.state_errors import (
    GENERAL_ERROR_KEYS,
    error_under,
    restored,
)
from parsewatch.collector.sources.langchain.judges.step_results import last_text
from parsewatch.collector.sources.langchain.judges.unjudged import (
    default_judgement,
    fits,
    tool_judgement,
)
from parsewatch.collector.sources.langchain.open_calls import OpenCalls
from parsewatch.collector.sources.langchain.retries import is_agent_node
from parsewatch.collector.sources.langchain.runs import Judgement, OpenAttempt, Run
from parsewatch.libraries.exceptions import ValidationIssues, parse_error_in, schema_behind
from parsewatch.libraries.introspection import field, lineage
from parsewatch.libraries.output_forms import looks_structured, payload_in
from parsewatch.libraries.provider_bodies import content_text


def on_node_end(open_calls: OpenCalls, node: Run, output: Any) -> None:
    update = _update(output)
    if is_agent_node(node):
        _read_structured_response(open_calls, node, update)
        return
    _read_tool_messages(open_calls, node, update)
    if not _read_error_keys(open_calls, node, update):
        _read_feedback(open_calls, node, update)
        steps.on_end(open_calls, node, update)


def on_model_start(open_calls: OpenCalls, run: Run) -> None:
    """An agent's middleware asks again within the node, and hides why."""
    node = run.parent
    discarded = node.latest if node and is_agent_node(node) else None
    if discarded and not discarded.judgement and (judgement := default_judgement(discarded)):
        judgement.certainty = "suspect"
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
            if (
                judgement.schema is None
                or not call.is_json
                or quotes_rejection(feedback, call.arguments)
            ):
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
    """Whether the node wrote to an error key after it was given an answer."""
    state = _update(node.inputs)
    keys = [key for key in node.options.error_keys if key in update]
    attempt = next(iter(steps.examined(node)), None) if keys else None
    if attempt is None:
        return False
    for key in keys:
        is_passed_along = node.latest is not None and update[key] is state.get(key)
        if not is_passed_along and (error := error_under(key, update[key])):
            _report(open_calls, node, attempt, key, error)
            return True
    _clear(open_calls, node, attempt, update)
    return True


def _read_feedback(open_calls: OpenCalls, node: Run, update: dict[str, Any]) -> None:
    """A parser's error that the node hands back to the model, as a message or under any key."""
    for attempt in steps.examined(node)[:1]:
        state = _update(node.inputs)
        for key, value in update.items():
            text = last_text(value) if value is not state.get(key) else ""
            if text != attempt.response.text and quotes_rejection(text, attempt.response.output):
                _report(open_calls, node, attempt, key, text)
                return


def _report(
    open_calls: OpenCalls, node: Run, attempt: OpenAttempt, key: str, error: BaseException | str
) -> None:
    """An error key also holds outages and the like, so an error alone rejects nothing."""
    known, output = attempt.standing_judgement, attempt.response.output
    if known and known.ok is False:
        return
    is_evident = _is_evident(node, attempt, error)
    schema = schema_behind(error) if is_evident and isinstance(error, BaseException) else None
    if is_evident or known is None:
        schema = schema or step_code.schema_of_step(node, output, error)
    judgement = steps.own_judgement(attempt, schema)
    judgement.error, judgement.feedback = restored(error), str(error)
    is_structured = known is not None or looks_structured(output)
    is_validated = known is not None and _is_validated(known, output)
    if is_evident or (
        not is_validated and _is_corroborated(node, attempt, key, judgement, is_structured)
    ):
        judgement.ok = False
    elif known:
        judgement.ok, judgement.parser = known.ok, known.parser
        judgement.certainty = "challenged" if is_validated else "suspect"
    else:
        judgement.certainty = "tentative"
    open_calls.judge(attempt, judgement, node)
    if attempt.previous and attempt.shares_judge_with(attempt.previous):
        judgement.ok = False  # this node's last complaint made the graph ask again
        if is_structured:
            judgement.certainty = "firm"


def _is_evident(node: Run, attempt: OpenAttempt, error: BaseException | str) -> bool:
    """Whether the error itself shows that it is about the output."""
    known, output = attempt.standing_judgement, attempt.response.output
    if isinstance(error, str):
        if quotes_rejection(error, output):
            return True
        if not known and _reads_as_json(node, attempt) and matches_json_error(error, output):
            return True
    exception = restored(error)
    cause = None if isinstance(exception, str) else parse_error_in(exception)
    if isinstance(cause, ValidationIssues) and known and _is_validated(known, output):
        return False  # issues that are kept without their input could be about anything
    return cause is not None and steps.is_about(attempt, cause)


def _reads_as_json(node: Run, attempt: OpenAttempt) -> bool:
    return step_code.names_json_reader(node) and steps.is_handed(node, attempt)


def _is_validated(judgement: Judgement, output: str) -> bool:
    if judgement.schema is None or judgement.ok is False:
        return False
    is_checked = judgement.ok and isinstance(judgement.schema, type) and judgement.parser != "json"
    return is_checked or fits(payload_in(judgement.text or output), judgement.schema)


def _is_corroborated(
    node: Run, attempt: OpenAttempt, key: str, judgement: Judgement, is_structured: bool
) -> bool:
    """Whether more than an error's presence speaks against an output that nothing has validated."""
    is_sound = fits(payload_in(judgement.text or attempt.response.output), judgement.schema)
    if not is_structured:
        return not is_sound and step_code.has_parsed_before(node)
    is_judge = judgement.schema is not None or _reads_as_json(node, attempt)
    return key not in GENERAL_ERROR_KEYS or (not is_sound and is_judge)


def _clear(open_calls: OpenCalls, node: Run, attempt: OpenAttempt, update: dict[str, Any]) -> None:
    """A node that writes no error has accepted an answer, unless it has only just asked for it."""
    steps.on_end(open_calls, node, update)
    output = attempt.response.output
    if attempt.judgement or node.latest or not looks_structured(output):
        return
    if fits(payload_in(output), None):
        judgement = steps.own_judgement(attempt, step_code.schema_of_step(node, output))
        judgement.ok = True
        step_code.note_parse(node, judgement.schema)
        open_calls.judge(attempt, judgement, node)
