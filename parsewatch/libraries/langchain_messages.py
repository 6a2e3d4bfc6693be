"""A model's response, copied out of LangChain's messages and its clients' errors."""

import json
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from parsewatch.libraries.exceptions import is_about_tool_arguments, is_rejection_by_sdk
from parsewatch.libraries.finish_reasons import finish_of
from parsewatch.libraries.introspection import field, lineage
from parsewatch.libraries.provider_bodies import (
    cached_tokens_in,
    content_text,
    finish_reason_in,
    model_in,
    read_body,
    read_rejected,
    read_tool_call,
    read_usage,
)
from parsewatch.libraries.provider_errors import read_error
from parsewatch.libraries.responses import Response, ToolCall

_REASONING = {"reasoning", "reasoning_content", "thinking"}
_EARLY_ENDS = ("length", "context_exceeded", "content_filter", "refusal", "error")
_to_json = json.JSONEncoder(ensure_ascii=False, default=lambda value: type(value).__name__).encode


def text_of(value: Any) -> str | None:
    """The text of a string or of a message, without its reasoning. None for anything else."""
    if isinstance(value, str):
        return str(value)
    return content_text(value.content) if "BaseMessage" in lineage(value) else None


def read_result(result: Any) -> Response:
    """The first generation of an `LLMResult`, which is the one that parsers read."""
    if not result.generations or not result.generations[0]:
        return Response()
    generation = result.generations[0][0]
    message = generation.__dict__.get("message")
    response = Response(generation.text) if message is None else read_message(message)
    if response.finish_reason is None and generation.generation_info:
        response.finish_reason = finish_reason_in(generation.generation_info)
    if response.input_tokens is None and result.llm_output:
        read_usage(response, result.llm_output.get("token_usage"))
    return response


def read_message(message: Any) -> Response:
    fields = message.__dict__
    content, extras = fields["content"], fields["additional_kwargs"]
    is_text = isinstance(content, str)
    response = Response(content if is_text else content_text(content), message_id=fields.get("id"))
    if metadata := fields["response_metadata"]:
        response.finish_reason = _finish_reason(metadata)
        response.model = model_in(metadata)
    if usage := fields.get("usage_metadata"):
        _read_usage_metadata(response, usage)
    if metadata and isinstance(own := metadata.get("token_usage"), dict):
        # Tongyi's client passes on no usage but the provider's own, and Mistral's no cached tokens.
        if not usage:
            read_usage(response, own)
        response.cache_read_tokens = response.cache_read_tokens or cached_tokens_in(own)
    if extras or fields.get("tool_calls") or fields.get("invalid_tool_calls"):
        response.tool_calls = _tool_calls(fields)
    response.has_reasoning = not response.text.strip() and _has_reasoning(fields)
    if response.has_reasoning:
        response.reasoning = next((str(extras[key]) for key in _REASONING if extras.get(key)), "")
    if refusal := extras.get("refusal") or (not is_text and _refusal_block(content)):
        response.text, response.finish_reason = response.text or str(refusal), "refusal"
    return response


def read_failure(error: BaseException, result: Any = None) -> Response | None:
    """The response that a server or its client rejected. None where the request itself failed."""
    failure = read_error(error)
    if not (failure.rejects_output or is_rejection_by_sdk(error)):
        return None
    response = read_result(result) if result else Response()
    if failure.rejects_output:
        read_rejected(response, failure.rejected_text)
        return response
    body = None
    with suppress(Exception):  # a streamed or foreign response has no body to read
        completion = field(error, "completion")
        body = completion.model_dump() if completion else field(error, "response").json()
    if isinstance(body, dict):
        read_body(response, body)
    return response


def refused_arguments(error: BaseException) -> str | None:
    """A tool call's arguments, where they are no object and the client could build no message."""
    if isinstance(error, ValidationError) and is_about_tool_arguments(str(error)):
        return _arguments(error.errors()[0]["input"])
    return None


def _has_reasoning(fields: dict[str, Any]) -> bool:
    """Clients keep it beside the content or as a block of it, or keep only its token count."""
    details = (fields.get("usage_metadata") or {}).get("output_token_details") or {}
    return bool(
        details.get("reasoning")
        or any(map(fields["additional_kwargs"].get, _REASONING))
        or any(type(each) is dict and each.get("type") in _REASONING for each in fields["content"])
    )


def _finish_reason(metadata: dict[str, Any]) -> str | None:
    """The provider's own word, unless LangChain knows it for a failure and we do not."""
    own, normalised = finish_reason_in(metadata), metadata.get("normalized_finish_reason")
    if normalised in _EARLY_ENDS and finish_of(own) in (None, "stop"):
        return str(normalised)
    return own


def _read_usage_metadata(response: Response, usage: dict[str, Any]) -> None:
    response.input_tokens = usage.get("input_tokens")
    response.output_tokens = usage.get("output_tokens")
    response.cached = usage.get("total_cost") == 0  # LangChain's only mark of a cache hit
    for kind, tokens in (usage.get("input_token_details") or {}).items():
        # A service tier may lead the name, and writes may come by their lifetime.
        if tokens and kind.endswith("cache_read"):
            response.cache_read_tokens = tokens
        elif tokens and (kind.endswith("cache_creation") or kind.startswith("ephemeral_")):
            response.cache_write_tokens = (response.cache_write_tokens or 0) + tokens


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
        calls.append(read_tool_call({"function": extras["function_call"]}))
    return tuple(calls)


def _arguments(arguments: Any) -> str:
    try:
        return _to_json(arguments)
    except (RecursionError, TypeError, ValueError):
        return ""
