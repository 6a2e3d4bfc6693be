"""Responses that nothing was seen to judge."""

from typing import Any

from parsewatch.collector.sources.langchain.requests import Request
from parsewatch.collector.sources.langchain.runs import Judgement, OpenAttempt
from parsewatch.libraries.finish_reasons import finish_of
from parsewatch.libraries.output_forms import (
    after_reasoning,
    has_call_tag,
    looks_structured,
    tool_called_in,
)
from parsewatch.libraries.responses import Response, ToolCall


def default_judgement(attempt: OpenAttempt) -> Judgement | None:
    """What the request itself demanded of the answer. None for plain chat."""
    request, calls = attempt.request, attempt.response.tool_calls
    if request is None:
        return None
    if calls:
        call = next((call for call in calls if not call.is_json), calls[0])
        return tool_judgement(attempt, call, None if call.is_json else False)
    if request.demands_tool_call():
        return Judgement(False, "tools", request.schema())
    if request.tools and (judgement := _misplaced_call(request, attempt.response)):
        return judgement
    if request.wants_json():
        parser = "tools" if request.structured_output and request.tool_schemas() else "json_schema"
        ok = False if attempt.response.finish_reason == "refusal" else None
        return Judgement(ok, parser, request.schema())
    return None


def _misplaced_call(request: Request, response: Response) -> Judgement | None:
    """A tool call that the server left in the text, or could not read."""
    # A call within the reasoning is only a draft, unless nothing follows it.
    text = after_reasoning(response.text).strip() or response.text.strip() or response.reasoning
    name = tool_called_in(text, request.tool_schemas())
    if name or has_call_tag(text) or finish_of(response.finish_reason) == "malformed":
        return Judgement(False, "tools", request.tool_schema(name))
    return None


def fits(text: str, schema: Any) -> bool:
    """Whether a text is JSON that its schema allows. This runs none of the user's validators."""
    from parsewatch.diagnosis import examine  # too slow an import for every process

    return examine(text, schema, parser="json_schema").ok


def tool_judgement(
    attempt: OpenAttempt, call: ToolCall, ok: bool | None, error: BaseException | str | None = None
) -> Judgement:
    schema = attempt.request.tool_schemas().get(call.name) if attempt.request else None
    return Judgement(ok, "tools", schema, error, (call,))


def count_unread(attempt: OpenAttempt) -> None:
    """Count a response that is in no call, for the app's coverage."""
    request, text = attempt.request, attempt.response.text
    if request is None or not text or attempt.is_counted:
        return
    attempt.is_counted = True
    place = request.caller or attempt.run.tree.caller or request.model_class or ""
    attempt.run.options.recorder.tally("unjudged" if looks_structured(text) else "chat", place)
