"""What a model answered, copied out of LangChain's messages and the providers' errors."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from parsewatch.collector.sources.langchain.call_stack import field, lineage

_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_TEXT_BLOCKS = ("text", "output_text")
_to_json = json.JSONEncoder(ensure_ascii=False, default=lambda value: type(value).__name__).encode


class ToolCall(Struct, gc=False):
    id: str | None
    name: str
    arguments: str
    is_json: bool = True
    has_run: bool = False


class Reply(Struct, gc=False):
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached: bool = False
    message_id: str | None = None


def text_of(value: Any) -> str | None:
    """The text of a string or of a message, without its reasoning. None for anything else."""
    if isinstance(value, str):
        return str(value)
    return content_text(value.content) if "BaseMessage" in lineage(value) else None


def content_text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(
        block if isinstance(block, str) else block.get("text") or ""
        for block in content or ()
        if isinstance(block, str) or block.get("type", "text") in _TEXT_BLOCKS
    )


def read_result(result: Any) -> Reply:
    """The first generation of an `LLMResult`, which is the one that parsers read."""
    if not result.generations or not result.generations[0]:
        return Reply()
    generation = result.generations[0][0]
    message = generation.__dict__.get("message")
    reply = Reply(generation.text) if message is None else read_message(message)
    if reply.finish_reason is None and generation.generation_info:
        reply.finish_reason = _finish_reason(generation.generation_info)
    if reply.input_tokens is None and result.llm_output:
        _read_usage(reply, result.llm_output.get("token_usage"))
    return reply


def read_message(message: Any) -> Reply:
    fields = message.__dict__
    content, extras = fields["content"], fields["additional_kwargs"]
    is_text = isinstance(content, str)
    reply = Reply(content if is_text else content_text(content), message_id=fields.get("id"))
    if metadata := fields["response_metadata"]:
        reply.finish_reason = _finish_reason(metadata)
        reply.model = _string(metadata.get("model_name") or metadata.get("model"))
    if usage := fields.get("usage_metadata"):
        _read_usage(reply, usage)
        reply.cached = usage.get("total_cost") == 0  # LangChain's only mark of a cache hit
    if extras or fields.get("tool_calls") or fields.get("invalid_tool_calls"):
        reply.tool_calls = _tool_calls(fields)
    if refusal := extras.get("refusal") or (not is_text and _refusal_block(content)):
        reply.text, reply.finish_reason = reply.text or str(refusal), "refusal"
    return reply


def read_failure(error: BaseException, result: Any) -> Reply:
    """The answer that an SDK received, and then rejected inside the model's run."""
    reply = read_result(result) if result else Reply()
    body = None
    with suppress(Exception):  # a streamed or foreign response has no body to read
        completion = field(error, "completion")
        body = completion.model_dump() if completion else field(error, "response").json()
    if isinstance(body, dict):
        _read_openai_body(reply, body)
    return reply


def _read_openai_body(reply: Reply, body: dict[str, Any]) -> None:
    reply.model = _string(body.get("model"))
    _read_usage(reply, body.get("usage"))
    if choices := body.get("choices"):
        message = choices[0].get("message") or {}
        reply.text = content_text(message.get("content"))
        reply.finish_reason = _finish_reason(choices[0])
        reply.tool_calls = tuple(map(_raw_tool_call, message.get("tool_calls") or ()))
    elif items := body.get("output"):  # the Responses API
        reply.text = "".join(content_text(i["content"]) for i in items if i["type"] == "message")
        reply.finish_reason = _finish_reason(body)


def _finish_reason(metadata: Mapping[str, Any]) -> str | None:
    for key in _FINISH_KEYS:
        if reason := metadata.get(key):
            return str(getattr(reason, "name", reason))
    return _string((metadata.get("incomplete_details") or {}).get("reason"))


def _read_usage(reply: Reply, usage: Any) -> None:
    if isinstance(usage, dict):
        reply.input_tokens = usage.get("input_tokens", usage.get("prompt_tokens"))
        reply.output_tokens = usage.get("output_tokens", usage.get("completion_tokens"))


def _refusal_block(content: Any) -> Any:
    for block in content:
        inner = block.get("value", block) if isinstance(block, dict) else None
        if isinstance(inner, dict) and inner.get("type") == "refusal":
            return inner.get("refusal")
    return None


def _tool_calls(fields: dict[str, Any]) -> tuple[ToolCall, ...]:
    extras = fields["additional_kwargs"]
    # The model's own text where it is kept: LangChain closes cut-off arguments as it parses them.
    raw = {chunk.get("id"): chunk.get("args") for chunk in fields.get("tool_call_chunks") or ()}
    calls = [
        ToolCall(call.get("id"), call["name"], raw.get(call.get("id")) or _arguments(call["args"]))
        for call in fields.get("tool_calls") or ()
    ]
    calls += [
        ToolCall(call.get("id"), call.get("name") or "", call.get("args") or "", is_json=False)
        for call in fields.get("invalid_tool_calls") or ()
    ]
    if not calls and extras.get("function_call"):
        calls.append(_raw_tool_call({"function": extras["function_call"]}))
    return tuple(calls)


def _raw_tool_call(call: dict[str, Any]) -> ToolCall:
    function = call.get("function") or {}
    return ToolCall(call.get("id"), function.get("name") or "", function.get("arguments") or "")


def _arguments(arguments: Any) -> str:
    try:
        return _to_json(arguments)
    except (RecursionError, TypeError, ValueError):
        return ""


def _string(value: Any) -> str | None:
    return value if isinstance(value, str) else None
