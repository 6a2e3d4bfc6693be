"""What a request, or a client's settings, demand of the response's form, for any provider."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from parsewatch.libraries.schema_wrappers import schema_within

ANY_JSON = {"type": "json_object"}
_FORMAT_KEYS = (
    *("response_format", "output_format", "format", "response_json_schema", "response_schema"),
    *("guided_json", "json"),
)
_SECTIONS = (
    *("text", "output_config", "generation_config", "model_kwargs", "extra_body"),
    "structured_outputs",
)
_ALL_KEYS = frozenset([*_FORMAT_KEYS, *_SECTIONS, "response_mime_type"])
_MATERIAL_KEYS = ("prediction", "documents", "chat_template_kwargs")


def requested_format(settings: Mapping[str, Any]) -> Any:
    """The class, schema or response format that asks for JSON. None where text is asked for."""
    if _ALL_KEYS.isdisjoint(settings):
        return None
    for key in _FORMAT_KEYS:
        stated = settings.get(key)
        if isinstance(stated, dict) and stated and stated.get("type") != "text":
            return stated
        if isinstance(stated, type):
            return stated
        if isinstance(stated, str) and stated.startswith("json"):
            return ANY_JSON
    for key in _SECTIONS:
        if isinstance(section := settings.get(key), dict) and (stated := requested_format(section)):
            return stated
    return ANY_JSON if settings.get("response_mime_type") == "application/json" else None


class Request(Struct):
    """A request of chat completions, of the Responses API or of Anthropic's messages."""

    messages: list[Any] = []
    """Plain data, led by the system prompt."""
    material: list[Any] = []
    """Plain data that the model or a validator was given beside the messages, and may repeat."""
    model: str | None = None
    temperature: float | None = None
    wants_json: bool = False
    schema: Any = None
    """What the text must follow."""
    tools: dict[str, Any] = {}
    """The schema of each tool's arguments, or None, by the tool's name."""
    demanded_tools: tuple[str, ...] = ()
    """The response must call one of these."""
    output_tools: tuple[str, ...] = ()
    """Each of these is one form of the same answer."""
    previous_id: str | None = None
    """The response that it continues, where the server keeps the conversation."""
    conversation: Any = None
    """The server's conversation to which it adds."""
    is_in_thread: bool = False
    """The server keeps its tools too, so the requests that continue it leave them out."""

    @property
    def demands_structure(self) -> bool:
        return self.wants_json or bool(self.demanded_tools)

    def prompt(self) -> str:
        return "\n".join(map(message_text, self.messages))


def read_request(body: Mapping[str, Any]) -> Request:
    stated, thread = requested_format(body), body.get("thread") or {}
    tools = {
        name: schema_within(tool)
        for tool in body.get("tools") or body.get("functions") or ()
        if (name := _name_of(tool) or tool.get("type"))
    }
    return Request(
        messages=messages_in(body),
        material=[body[key] for key in _MATERIAL_KEYS if key in body],
        model=body.get("model"),
        temperature=body.get("temperature"),
        wants_json=stated is not None,
        schema=schema_within(stated),
        tools=tools,
        demanded_tools=_demanded(body, tools) if tools else (),
        previous_id=body.get("previous_response_id") or thread.get("previous_message_id"),
        conversation=body.get("conversation"),
        is_in_thread=bool(thread),
    )


def messages_in(body: Mapping[str, Any]) -> list[Any]:
    given = body.get("messages") or body.get("input") or body.get("contents") or []
    messages = given if isinstance(given, list) else [{"role": "user", "content": given}]
    if isinstance(template := body.get("prompt"), dict):  # one that the server keeps
        variables = (template.get("variables") or {}).values()
        messages = [*({"role": "user", "content": value} for value in variables), *messages]
    system = body.get("system") or body.get("instructions")
    return [{"role": "system", "content": system}, *messages] if system else messages


def message_text(message: Any) -> str:
    """Its text, and that of the tools' results in it."""
    if isinstance(message, list):
        return "".join(map(message_text, message))
    if isinstance(message, dict):
        return message_text(message.get("content") or message.get("text") or message.get("output"))
    return message if isinstance(message, str) else ""


def _name_of(tool: Any) -> Any:
    return (tool.get("function") or tool).get("name") if isinstance(tool, dict) else None


def _demanded(body: Mapping[str, Any], tools: dict[str, Any]) -> tuple[str, ...]:
    choice = body.get("tool_choice") or body.get("function_call")
    if tools.get(name := _name_of(choice)):
        return (name,)
    if isinstance(choice, dict):
        choice = (choice.get("allowed_tools") or choice).get("mode") or choice.get("type")
    # A tool that the server runs itself, which has no schema, would meet the demand unseen.
    return tuple(tools) if choice in ("required", "any") and all(tools.values()) else ()
