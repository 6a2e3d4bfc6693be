"""Responses that nothing was seen to judge."""

from typing import Any

from parsewatch.collector.sources.langchain.runs import Response, Verdict
from parsewatch.libraries.langchain_messages import ToolCall


def default_verdict(response: Response) -> Verdict | None:
    """What the request itself demanded of the answer. None for plain chat."""
    request, calls = response.request, response.reply.tool_calls
    if request is None:
        return None
    if calls:
        call = next((call for call in calls if not call.is_json), calls[0])
        return tool_verdict(response, call, None if call.is_json else False)
    if request.demands_tool_call():
        return Verdict(False, "tools", request.schema())
    if request.wants_json():
        parser = "tools" if request.structured_output and request.tool_schemas() else "json_schema"
        ok = False if response.reply.finish_reason == "refusal" else None
        return Verdict(ok, parser, request.schema())
    return None


def fits(text: str, schema: Any) -> bool:
    """Whether a text is JSON that its schema allows. This runs none of the user's validators."""
    from parsewatch.diagnosis import examine  # too slow an import for every process

    return examine(text, schema, parser="json_schema").ok


def tool_verdict(
    response: Response, call: ToolCall, ok: bool | None, error: BaseException | str | None = None
) -> Verdict:
    schema = response.request.tool_schemas().get(call.name) if response.request else None
    return Verdict(ok, "tools", schema, error, (call,))
