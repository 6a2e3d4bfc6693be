"""What the providers' own JSON says of a response, whichever library carried it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from parsewatch.libraries.responses import Response, ToolCall

_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_TEXT_BLOCKS = ("text", "output_text")
_CALL_BLOCKS = ("function_call", "tool_use")
REASONING_NAMES = ("reasoning", "reasoning_content", "thinking", "redacted_thinking")
_UNFINISHED = ("incomplete", "failed", "cancelled")
_NOT_BLOCKED = (None, 0, "BLOCKED_REASON_UNSPECIFIED")
UNDECODABLE = (ValueError, msgspec.DecodeError)  # which is no ValueError in msgspec 0.19
_DECODERS = (msgspec.json.decode, json.loads)  # the slower one allows half an emoji
_TAGGED_CALL = re.compile(
    r"<function=([\w.-]+)[>=\s]*+(\{(?:(?!<function=).)*\})[>\s]*+(?:</function>)?", re.DOTALL
)


def json_object(content: bytes | bytearray) -> dict[str, Any] | None:
    for decode in _DECODERS:
        try:
            value = decode(content)
        except UNDECODABLE:
            continue
        return value if isinstance(value, dict) else None
    return None


def read_body(response: Response, body: dict[str, Any]) -> None:
    """A body of chat completions, of the Responses API or of Anthropic's messages."""
    response.model, response.message_id = model_in(body), body.get("id")
    read_usage(response, body.get("usage"))
    if choices := body.get("choices"):
        message = choices[0].get("message") or {}
        response.text = content_text(message.get("content"))
        response.finish_reason = finish_reason_in(choices[0])
        calls = message.get("tool_calls") or ()
        if legacy := message.get("function_call"):
            calls = [{"function": legacy}]
        response.tool_calls = tuple(read_tool_call(call) for call in calls if call.get("function"))
        refusal = message.get("refusal")
    else:
        blocks = _blocks_in(body)
        message = {"content": blocks}
        response.text = content_text(blocks)
        response.finish_reason = finish_reason_in(body)
        response.tool_calls = tuple(
            _read_call_block(block) for block in blocks if block.get("type") in _CALL_BLOCKS
        )
        refusal = "".join(block.get("refusal") or "" for block in blocks)
    if refusal:
        response.text, response.finish_reason = response.text or refusal, "refusal"
    if not response.text.strip():
        response.has_reasoning = shows_reasoning(message) or counts_reasoning(body.get("usage"))


def shows_reasoning(message: dict[str, Any]) -> bool:
    """A message, or a piece of one, has it as a block of its content or beside that."""
    content = message.get("content")
    is_a_block = isinstance(content, list) and any(map(is_reasoning, content))
    return is_a_block or any(map(message.get, REASONING_NAMES))


def is_reasoning(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in REASONING_NAMES


def counts_reasoning(usage: Any) -> bool:
    """OpenAI's chat shows nothing of the reasoning but its tokens."""
    if not isinstance(usage, dict):
        return False
    details = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    return isinstance(details, dict) and bool(details.get("reasoning_tokens"))


def _blocks_in(body: dict[str, Any]) -> list[dict[str, Any]]:
    items = body.get("output") or body.get("content")
    return [
        block
        for item in (items if isinstance(items, list) else ())
        if item.get("phase") != "commentary"  # what a model says on the way to its answer
        for block in (item.get("content") or () if item.get("type") == "message" else (item,))
    ]


def _read_call_block(block: dict[str, Any]) -> ToolCall:
    arguments = arguments_text(block.get("arguments", block.get("input")))
    return ToolCall(block.get("call_id") or block.get("id"), block.get("name") or "", arguments)


def read_rejected(response: Response, text: str) -> None:
    """What a model wrote and its server could not use: one call of a tool, or any other text."""
    if text.startswith("max completion tokens reached"):  # Groq's words, in place of the model's
        response.finish_reason = "length"
    elif call := _call_in(text):
        response.text, response.tool_calls = "", (call,)
    elif text:
        response.text = text


def _call_in(text: str) -> ToolCall | None:
    if tagged := _TAGGED_CALL.fullmatch(text.strip()):
        return ToolCall(None, tagged[1], tagged[2])
    with suppress(ValueError, RecursionError):
        call = json.loads(text.strip().removeprefix("<tool_call>").removesuffix("</tool_call>"))
        match call[0] if isinstance(call, list) and len(call) == 1 else call:
            case {"name": str(name), "arguments": given} | {"name": str(name), "parameters": given}:
                return ToolCall(None, name, arguments_text(given))
    return None


def finish_reason_in(metadata: Mapping[str, Any]) -> str | None:
    if isinstance(why := (metadata.get("incomplete_details") or {}).get("reason"), str):
        return why
    for key in _FINISH_KEYS:
        if reason := metadata.get(key):
            return str(getattr(reason, "name", reason))
    if (metadata.get("prompt_feedback") or {}).get("block_reason") not in _NOT_BLOCKED:
        return "prompt_blocked"
    return metadata["status"] if metadata.get("status") in _UNFINISHED else None


def read_usage(response: Response, usage: Any) -> None:
    """`input_tokens` includes the cached ones, which Anthropic alone counts apart."""
    if not isinstance(usage, dict):
        return
    response.input_tokens = usage.get("input_tokens", usage.get("prompt_tokens"))
    response.output_tokens = usage.get("output_tokens", usage.get("completion_tokens"))
    read, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    if (read or written) and "input_tokens" in usage:
        response.input_tokens = (response.input_tokens or 0) + (read or 0) + (written or 0)
    response.cache_read_tokens = read or cached_tokens_in(usage)
    response.cache_write_tokens = written or None


def cached_tokens_in(usage: Mapping[str, Any]) -> int | None:
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    cached = details.get("cached_tokens") if isinstance(details, dict) else None
    return cached or usage.get("prompt_cache_hit_tokens") or None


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
    return ToolCall(
        call.get("id"), function.get("name") or "", arguments_text(function.get("arguments"))
    )


def arguments_text(arguments: Any) -> str:
    """Some servers send the arguments themselves, in place of their JSON."""
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return json.dumps(arguments, ensure_ascii=False)


def model_in(metadata: Mapping[str, Any]) -> str | None:
    name = metadata.get("model_name") or metadata.get("model")
    return name if isinstance(name, str) else None
