"""A request and a response, read from Pydantic AI's objects."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from parsewatch.libraries.hosting import provider_at
from parsewatch.libraries.introspection import field
from parsewatch.libraries.provider_bodies import finish_reason_in
from parsewatch.libraries.request_bodies import Request
from parsewatch.libraries.responses import Response, ToolCall

_ROLES = {"system-prompt": "system", "user-prompt": "user"}


def read_request(asked: Any, copy: Callable[[Any], Any]) -> Request:
    """From a `ModelRequestContext`. `copy` makes plain data of a message's content."""
    parameters = asked.model_request_parameters
    outputs = tuple(tool.name for tool in parameters.output_tools)
    tools = {
        tool.name: {"title": tool.name, **tool.parameters_json_schema}
        for tool in (*parameters.function_tools, *parameters.output_tools)
    }
    stated = parameters.output_object
    if outputs:
        schema = tools[outputs[0]] if len(outputs) == 1 else None
    else:
        schema = stated and {
            **({"title": stated.name} if stated.name else {}),
            **stated.json_schema,
        }
    return Request(
        messages=[*_messages(asked.messages, copy)],
        model=asked.model.model_name,
        temperature=(asked.model_settings or {}).get("temperature"),
        wants_json=stated is not None,
        schema=schema,
        tools=tools,
        output_tools=outputs,
        demanded_tools=() if parameters.allow_text_output else outputs,
    )


def _messages(history: list[Any], copy: Callable[[Any], Any]) -> Iterator[dict[str, Any]]:
    if history and (instructions := field(history[-1], "instructions")):
        yield {"role": "system", "content": instructions}
    for message in history:
        role = "assistant" if message.kind == "response" else "tool"
        for part in message.parts:
            if content := field(part, "content") or field(part, "args"):
                yield {"role": _ROLES.get(part.part_kind, role), "content": copy(content)}


def read_response(message: Any) -> Response:
    details, usage = message.provider_details or {}, message.usage
    response = Response(
        text="".join(part.content for part in message.parts if part.part_kind == "text"),
        tool_calls=tuple(
            read_call(part) for part in message.parts if part.part_kind == "tool-call"
        ),
        finish_reason=finish_reason_in(details) or message.finish_reason,
        model=message.model_name,
        input_tokens=usage.input_tokens or None,
        output_tokens=usage.output_tokens or None,
        cache_read_tokens=usage.cache_read_tokens or None,
        cache_write_tokens=usage.cache_write_tokens or None,
    )
    if refusal := details.get("refusal"):
        response.text, response.finish_reason = response.text or str(refusal), "refusal"
    if not response.text.strip():
        has_thought = any(part.part_kind == "thinking" for part in message.parts)
        response.has_reasoning = has_thought or bool(usage.details.get("reasoning_tokens"))
    return response


def read_call(part: Any) -> ToolCall:
    arguments = part.args or {}
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, default=lambda v: type(v).__name__)
    return ToolCall(part.tool_call_id, part.tool_name, arguments)


def provider_of(model: Any) -> str:
    """Pydantic AI says `openai` of any server that OpenAI's provider is pointed at."""
    system: str = model.system
    return provider_at(model.base_url or "", model.model_name) if system == "openai" else system
