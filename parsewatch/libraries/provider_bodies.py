"""What the providers' own JSON says of a response, whichever library carried it."""

from collections.abc import Mapping
from typing import Any

from parsewatch.libraries.responses import Response, ToolCall

_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_TEXT_BLOCKS = ("text", "output_text")


def read_body(response: Response, body: dict[str, Any]) -> None:
    response.model = model_in(body)
    read_usage(response, body.get("usage"))
    if choices := body.get("choices"):
        message = choices[0].get("message") or {}
        response.text = content_text(message.get("content"))
        response.finish_reason = finish_reason_in(choices[0])
        response.tool_calls = tuple(map(read_tool_call, message.get("tool_calls") or ()))
    elif items := body.get("output"):  # the Responses API
        response.text = "".join(content_text(i["content"]) for i in items if i["type"] == "message")
        response.finish_reason = finish_reason_in(body)


def finish_reason_in(metadata: Mapping[str, Any]) -> str | None:
    for key in _FINISH_KEYS:
        if reason := metadata.get(key):
            return str(getattr(reason, "name", reason))
    reason = (metadata.get("incomplete_details") or {}).get("reason")
    return reason if isinstance(reason, str) else None


def read_usage(response: Response, usage: Any) -> None:
    if isinstance(usage, dict):
        response.input_tokens = usage.get("input_tokens", usage.get("prompt_tokens"))
        response.output_tokens = usage.get("output_tokens", usage.get("completion_tokens"))


def content_text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(
        block if isinstance(block, str) else block.get("text") or ""
        for block in content or ()
        if isinstance(block, str) or block.get("type", "text") in _TEXT_BLOCKS
    )


def read_tool_call(call: dict[str, Any]) -> ToolCall:
    function = call.get("function") or {}
    return ToolCall(call.get("id"), function.get("name") or "", function.get("arguments") or "")


def model_in(metadata: Mapping[str, Any]) -> str | None:
    name = metadata.get("model_name") or metadata.get("model")
    return name if isinstance(name, str) else None
