"""Reads messages by their shape. Tracers keep a provider's form, a framework's or their own."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from zlib import crc32

from msgspec import Struct

from parsewatch.collector.sources.traces.attributes import (
    as_text,
    decoded,
    is_withheld,
    number_in,
    object_in,
)
from parsewatch.libraries.provider_bodies import (
    REASONING_NAMES,
    finish_reason_in,
    model_in,
    read_body,
    read_usage,
)
from parsewatch.libraries.responses import Response, ToolCall

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat")
_TEXTS = ("text", "input_text", "output_text")
_CALLS = ("tool_call", "tool-call", "tool_use", "function_call", "function", "invalid_tool_call")
_RESULTS = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_ENDINGS = ("incomplete_details", "prompt_feedback")
_MEDIA = ("image", "file", "document", "audio", "blob", "uri")
_KEYS_OF_GEMINIS_PARTS = {
    *("text", "thought", "thought_signature", "thoughtSignature"),
    *("inline_data", "inlineData", "file_data", "fileData"),
}
# The keys under which a part or a message is wrapped, with the type that each implies.
_WRAPPERS = {
    "message_content": None,
    "tool_call": "tool_call",
    "function_call": "tool_call",
    "functionCall": "tool_call",
    "toolUse": "tool_call",
    "function_response": "tool_result",
    "functionResponse": "tool_result",
    "toolResult": "tool_result",
}


class Message(Struct):
    role: str
    fields: dict[str, Any]
    text: str = ""
    calls: list[ToolCall] = []
    attachments: list[Any] = []
    has_reasoning: bool = False
    is_refusal: bool = False
    is_withheld: bool = False
    """The tracer kept its role or its parts, without their content."""

    @property
    def content(self) -> str:
        """With a digest of each image or file, so that two requests with one text still differ."""
        digests = (crc32(as_text(each).encode(errors="replace")) for each in self.attachments)
        return self.text + "".join([f"[{digest:08x}]" for digest in digests])


class Reply(NamedTuple):
    response: Response
    has_text: bool
    listed: list[Any] | None = None
    """Its content, if that is a list. Parts and an answer that was parsed can look alike."""


def messages_in(value: Any) -> list[Message]:
    """None of them, where the value is in no known form."""
    return [_message(role, fields) for role, fields in _each_message(value)]


def response_in(value: Any) -> Reply | None:
    """None where the value is in no known form."""
    response = Response()
    messages: list[Message] = []
    for message in messages_in(value):  # an output may repeat the conversation before it
        messages = [] if message.role in ("system", "user", "tool") else [*messages, message]
    if not messages:
        return None
    # The Responses API's items make one response. Other lists hold alternatives.
    items = [each for each in messages if each.fields.get("type") in ("message", *_CALLS)]
    parts = [each for each in items if each.fields.get("phase") != "commentary"] or messages[:1]
    fields = parts[0].fields
    said = object_in(fields.get("response_metadata"))
    if isinstance(body := said.get("body"), dict) and (body.get("choices") or body.get("output")):
        try:
            # All that is left of a response that the client rejected.
            read_body(response, body | {"usage": _counts(body.get("usage"))})
        except (AttributeError, LookupError, TypeError):
            return Reply(Response(), False)
        return Reply(response, True)
    response.text = "".join(each.text for each in parts)
    response.tool_calls = tuple(call for each in parts for call in each.calls)
    response.has_reasoning = not response.text and any(each.has_reasoning for each in messages)
    for given in filter(None, map(object_in, (fields, value, said, fields.get("generation_info")))):
        holder = given | {key: object_in(given[key]) for key in _ENDINGS if key in given}
        response.finish_reason = finish_reason_in(holder) or response.finish_reason
        response.model = model_in(holder) or response.model
        read_usage(response, _counts(holder.get("usage_metadata") or holder.get("usage")))
    if any(each.is_refusal for each in parts):
        response.finish_reason = "refusal"
    listed = content if isinstance(content := fields.get("content"), list) else None
    return Reply(response, not any(each.is_withheld for each in parts), listed)


def _counts(usage: Any) -> Any:
    """An export may have written its numbers as text."""
    if isinstance(usage, dict):
        return {name: _counts(count) for name, count in usage.items()}
    return number_in(usage) if isinstance(usage, str) else usage


def text_of(parts: Any) -> str:
    message = Message("", {})
    _add(message, parts)
    return message.text


def tool_calls_in(given: Any) -> tuple[ToolCall, ...]:
    message = Message("", {})
    _add_calls(message, given)
    return tuple(message.calls)


def _each_message(value: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(value, list):
        for item in value:
            yield from _each_message(item)
    elif isinstance(value, dict):
        fields = _unwrapped(value)
        if role := _role_of(fields):
            yield _ROLES.get(role, role), fields
        elif isinstance(value.get("generations"), list) and "text" in (first := _first(value)):
            yield "assistant", {"content": first["text"], **first, **_unwrapped(first)}
        else:
            for key in ("messages", "choices", "candidates", "contents", "output", "input"):
                if isinstance(inner := value.get(key), list | dict):
                    yield from _each_message(inner)
                    return


def _first(result: dict[str, Any]) -> dict[str, Any]:
    first: Any = result["generations"]
    while isinstance(first, list) and first:
        first = first[0]
    return object_in(first)


def _unwrapped(item: dict[str, Any]) -> dict[str, Any]:
    if "lc" in item and isinstance(item.get("kwargs"), dict):
        path = item.get("id")
        return {"type": str(path[-1]) if isinstance(path, list) and path else "", **item["kwargs"]}
    if item.get("type") in _LANGCHAIN_TYPES and isinstance(item.get("data"), dict):
        return {**item["data"], "type": item["type"]}
    if isinstance(item.get("message"), dict):
        return {**item, **_unwrapped(item["message"])}
    if isinstance(inner := item.get("content"), dict) and "parts" in inner:  # Gemini's candidate
        return {**item, "content": None, **inner}
    return item


def _role_of(fields: dict[str, Any]) -> str | None:
    """An answer may have a `role` or a `type` too, but then it has no content beside it."""
    role, kind = fields.get("role"), str(fields.get("type", ""))
    if isinstance(role, str):
        has_content = not fields.keys().isdisjoint(("content", "contents", "parts", "tool_calls"))
        return role if has_content or role == "assistant" else None
    if "call_id" in fields or (kind == "reasoning" and "summary" in fields):
        return "tool" if kind in _RESULTS else "assistant"
    kind = kind.lower().removesuffix("chunk").removesuffix("message")
    return kind if kind in _LANGCHAIN_TYPES and "content" in fields else None


def _message(role: str, fields: dict[str, Any]) -> Message:
    message = Message(role, fields)
    if fields.get("type") in (*_CALLS, *_RESULTS, *REASONING_NAMES):
        _add_part(message, fields)
        return message
    _add(message, fields.get("content") or fields.get("contents") or fields.get("parts"))
    extras = object_in(fields.get("additional_kwargs"))
    if not message.calls:
        # The model's own text comes first: LangChain closes cut-off arguments as it parses them.
        parsed = [fields.get("tool_calls"), fields.get("invalid_tool_calls")]
        legacy = fields.get("function_call") or extras.get("function_call")
        for calls in ([extras.get("tool_calls")], parsed, [legacy and [legacy]]):
            for each in () if message.calls else calls:
                _add_calls(message, each)
    if refusal := fields.get("refusal") or extras.get("refusal"):
        message.text, message.is_refusal = message.text or as_text(refusal), True
    elif not message.calls and fields.keys().isdisjoint(("content", "contents", "parts")):
        message.is_withheld = True
    return message


def _add(message: Message, content: Any) -> None:
    if content is not None and is_withheld(content):
        message.is_withheld = True
    elif isinstance(content, list) and content and any(map(_is_part, content)):
        for part in content:
            _add_part(message, part if isinstance(part, dict) else {"text": part})
    elif content is not None and content != []:
        message.text += as_text(content)


def _is_part(part: Any) -> bool:
    """Langfuse parses an output that is JSON, so a list may be the answer itself."""
    if not isinstance(part, dict):
        return False
    if "type" in part:
        kind = str(part["type"])
        is_media = kind.removeprefix("input_").startswith(_MEDIA)
        return is_media or kind in (*_TEXTS, *_CALLS, *_RESULTS, *REASONING_NAMES, "refusal")
    return part.keys() <= _KEYS_OF_GEMINIS_PARTS or not part.keys().isdisjoint(_WRAPPERS)


def _add_part(message: Message, part: dict[str, Any]) -> None:
    kind = part.get("type")
    for wrapper, implied in _WRAPPERS.items() if kind is None else ():
        if isinstance(inner := part.get(wrapper), dict):
            part, kind = inner, implied or inner.get("type")
            break
    if kind in REASONING_NAMES or part.get("thought"):
        message.has_reasoning = True
    elif kind in _CALLS:
        _add_calls(message, [part])
    elif kind in _RESULTS:
        result = _first_of(part, "response", "result", "output", "content")
        is_wrapped = isinstance(result, dict) and result.keys() == {"type", "value"}
        _add(message, result["value"] if is_wrapped else result)
    elif kind in (*_TEXTS, "refusal") or (kind is None and "text" in part):
        text = _first_of(part, "text", "content", "refusal")
        message.is_refusal |= kind == "refusal"
        if is_withheld(text):
            message.is_withheld = True
        else:
            message.text += as_text(text)
    else:
        message.attachments.append(part)


def _add_calls(message: Message, calls: Any) -> None:
    """One in an unknown form, such as a mask's text, is taken to be withheld."""
    calls = decoded(calls) or []
    for given in calls if isinstance(calls, list) else [None]:
        call = object_in(object_in(given).get("tool_call") or given)
        function = object_in(call.get("function") or call)
        arguments = _first_of(function, "arguments", "args", "input")
        message.is_withheld |= is_withheld(arguments)
        if function:
            identity = _first_of(call, "call_id", "toolCallId", "toolUseId", "id")
            name = _first_of(function, "name", "toolName") or ""
            message.calls.append(ToolCall(as_text(identity) or None, str(name), as_text(arguments)))


def _first_of(holder: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := holder.get(key)) is not None:
            return value
    return None
