"""A model's span, read as a request and its response."""

import json
import re
from contextlib import suppress
from typing import Any

from parsewatch.collector.sources.traces.attributes import (
    Attributes,
    as_text,
    decoded,
    number_in,
    object_in,
)
from parsewatch.collector.sources.traces.messages import (
    Message,
    Reply,
    messages_in,
    response_in,
    text_of,
    tool_calls_in,
)
from parsewatch.libraries.langchain_parsers import STRUCTURED_FORMAT
from parsewatch.libraries.request_bodies import ANY_JSON, Request, read_request, requested_format
from parsewatch.libraries.responses import Response
from parsewatch.libraries.schema_wrappers import schema_within

_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
# How a message begins. One that is no JSON was cut by a limit on an attribute's length.
_CUT_MESSAGE = re.compile(r'\[?\{\s*"(?:role|generations|choices|lc|parts|content)"')
_SCHEMA_START = re.compile(
    r'(?:^|(?<=: ))[ \t]*(?=\{\s*"(?:\$\w+|properties|description|title|type|additionalProp\w+)")',
    re.MULTILINE,
)
_JSON_TEXT = re.compile(r'(?<!\\)"(?:[^"\\]++|\\.)*+"')
_OF_THE_REQUEST = re.compile(
    r"^(?:messages|input|contents?|role|type|model|text|system|instructions|lc|id|kwargs)$"
    r"|tool|function|format|schema|config"
)
_MOST_SCHEMAS_TRIED = 20
_value_at = json.JSONDecoder().raw_decode


def request_of(attributes: Attributes, metadata: dict[str, Any]) -> tuple[Request, list[Any]]:
    """The request, and the data in it that is not the text of a message."""
    settings = _settings(attributes)
    messages: list[Message] = []
    bare, others = None, []
    for given in map(decoded, attributes.each("prompt")):
        if isinstance(given, dict) and not given.keys().isdisjoint(("messages", "input")):
            settings = {**given, **settings}
        if messages := messages_in(given):
            others = _beside_messages(given)
            break
        bare = bare or given
    if bare and not messages:
        question = settings.get("input")  # the Responses API takes one text
        messages = [Message("user", {}, as_text(question if isinstance(question, str) else bare))]
    tools = decoded(next(attributes.each("tools"), None) or settings.get("tools"))
    tools = tools or settings.get("functions")
    tools = [*map(_tool, tools)] if isinstance(tools, list) else []
    if not all(map(_is_named, tools)):
        tools = []  # with only some of them, a call of another would seem to be of no tool
    # Langfuse lists LangChain's tools among the messages.
    listed = [each for each in messages if each.role == "tool" and _is_tool(each.fields)]
    choice = decoded(attributes.get("tool_choice")) or settings.get("tool_choice")
    choice = choice or settings.get("function_call")
    request = read_request(
        {
            **settings,
            "messages": None,
            # A traced function's arguments may have these names and mean anything.
            "functions": None,
            "prompt": None,
            "thread": object_in(settings.get("thread")),
            "tools": tools or [each.fields["content"] for each in listed],
            "tool_choice": choice if isinstance(choice, str) or _is_named(choice) else None,
            "function_call": None,
        }
    )
    system = decoded(attributes.get("system")) or settings.get("system")
    system = text_of(system or settings.get("instructions"))
    said = [{"role": each.role, "content": each.content} for each in messages if each not in listed]
    if any(each["content"] for each in said):  # hidden requests must not pass for one and the same
        request.messages = [{"role": "system", "content": system}] * bool(system) + said
    model = attributes.text("model") or decoded(metadata.get("ls_model_name")) or request.model
    request.model = model if isinstance(model, str) else None
    stated = (attributes.get("temperature"), request.temperature, metadata.get("ls_temperature"))
    request.temperature = next((number_in(each) for each in stated if each is not None), None)
    _add_format(request, attributes, settings)
    others += [system] * bool(system and not request.messages)
    return request, _values(messages, bare) + others


def _beside_messages(prompt: Any) -> list[Any]:
    """A traced function's other arguments, or texts in a list of messages."""
    if isinstance(prompt, list):
        return [item for item in prompt if isinstance(item, str)]
    return [value for key, value in prompt.items() if not _OF_THE_REQUEST.search(key)]


def _values(messages: list[Message], bare: Any) -> list[Any]:
    """`bare` is a prompt in no known form: a traced function's arguments, or JSON that was cut."""
    values = [each.attachments for each in messages if each.attachments]
    values += [decoded(call.arguments) for each in messages for call in each.calls]
    if isinstance(bare, str):
        return [*values, *map(decoded, _JSON_TEXT.findall(bare) if bare[:1] in "[{" else ())]
    return [*values, bare] if bare else values


def _settings(attributes: Attributes) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for given in map(decoded, attributes.each("settings")):
        if isinstance(given, dict):
            settings = {key: decoded(value) for key, value in given.items()} | settings
    return settings


def _tool(given: Any) -> Any:
    tool = decoded(given)
    match tool:
        case {"tool": {"json_schema": inner}}:
            return decoded(inner)
        case {"parameters": str(parameters)}:
            return {**tool, "parameters": decoded(parameters)}
    return tool


def _is_named(tool: Any) -> bool:
    function = object_in(tool).get("function") or tool
    return isinstance(function, dict) and all(
        isinstance(name, str | None) for name in (function.get("name"), tool.get("type"))
    )


def _is_tool(fields: dict[str, Any]) -> bool:
    content = fields.get("content")
    return "tool_call_id" not in fields and schema_within(content) is not None


def _add_format(request: Request, attributes: Attributes, settings: dict[str, Any]) -> None:
    """What the dialects say of the form beside the provider's own settings."""
    stated = stated_format(attributes)
    if isinstance(named := settings.get("output_object"), dict):  # Pydantic AI's
        stated = {"name": named.get("name"), "schema": named.get("json_schema")}
    if str(settings.get("response_format")).startswith("<class "):
        stated = stated or ANY_JSON
    if stated:
        request.wants_json, request.schema = True, request.schema or schema_within(stated)
    if outputs := settings.get("output_tools"):
        request.tools = request.tools | {tool["name"]: schema_within(tool) for tool in outputs}
        if not settings.get("allow_text_output"):
            request.demanded_tools = tuple(tool["name"] for tool in outputs)
    # LangChain's note of `with_structured_output`, which has the schema of a class.
    if noted := schema_within(settings.get(STRUCTURED_FORMAT)):
        request.schema = request.schema or (noted if request.wants_json else None)


def stated_format(attributes: Attributes) -> Any:
    """The schema or response format of a model's span, or of the span that made its request."""
    given = attributes.get("schema")
    stated = given and requested_format({"response_format": decoded(given)})
    return stated or (ANY_JSON if attributes.get("output_type") == "json" else None)


def response_of(attributes: Attributes) -> Reply:
    found = next(filter(None, map(response_in, map(decoded, attributes.each("response")))), None)
    reply = found or _bare_response(attributes)
    response = reply.response
    response.finish_reason = response.finish_reason or attributes.text("finish_reason")
    response.model = attributes.text("served_model") or response.model
    counts = _langfuse_usage(decoded(attributes.get("usage")))
    for name in _TOKENS:
        count = attributes.number(name) or counts.get(name)  # type: ignore[arg-type]
        if count:
            setattr(response, name, count)
    return reply


def _bare_response(attributes: Attributes) -> Reply:
    given, calls = attributes.get("text"), tool_calls_in(attributes.get("tool_calls"))
    if given is None and isinstance(output := attributes.get("output"), str):
        given = output if isinstance(decoded(output), str) else None
    match decoded(given):
        case str(text):
            given = None if _CUT_MESSAGE.match(text) else text
        case [{"toolName": _}, *_]:  # the AI SDK's, which Langfuse makes the output
            given, calls = None, tool_calls_in(given)
    return Reply(Response(as_text(given), calls), given is not None or bool(calls))


def _langfuse_usage(usage: Any) -> dict[str, float]:
    """Its kinds of token do not overlap: `input` leaves out `input_cached_tokens`."""
    given = usage.items() if isinstance(usage, dict) else ()
    counts = {key: number_in(value) or 0 for key, value in given}

    def total(word: str, other: str) -> float:
        return sum([count for key, count in counts.items() if word in key or other in key])

    return counts and {
        "input_tokens": total("input", "prompt_tokens"),
        "output_tokens": total("output", "completion_tokens"),
        "cache_read_tokens": total("cache_read", "cached"),
        "cache_write_tokens": total("cache_creation", "cache_write"),
    }


def schema_in_prompt(request: Request) -> tuple[dict[str, Any], str] | None:
    """The one JSON Schema that starts a line of the prompt, as parsers put it, and its text."""
    found = {}
    for message in request.messages:
        text, end = message["content"], 0
        if message["role"] not in ("system", "user") or '"properties"' not in text:
            continue
        for _, start in zip(range(_MOST_SCHEMAS_TRIED), _SCHEMA_START.finditer(text), strict=False):
            if start.end() >= end:
                with suppress(ValueError, RecursionError):
                    schema, end = _value_at(text, start.end())
                    if _describes_fields(schema.get("properties")):
                        found[text[start.end() : end]] = schema
    return next((schema, text) for text, schema in found.items()) if len(found) == 1 else None


def _describes_fields(properties: Any) -> bool:
    """GeoJSON and other data have `properties` too."""
    fields = properties.values() if isinstance(properties, dict) else ()
    return bool(fields) and all(isinstance(field, dict) for field in fields)
