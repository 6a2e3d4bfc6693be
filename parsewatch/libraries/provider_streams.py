"""A streamed response, put together from the bytes of its events."""

import re
from base64 import b64decode
from typing import Annotated, Any, Literal

import msgspec

from parsewatch.libraries.provider_bodies import (
    UNDECODABLE,
    arguments_text,
    content_text,
    counts_reasoning,
    finish_reason_in,
    is_reasoning,
    json_object,
    model_in,
    read_body,
    read_usage,
    shows_reasoning,
)
from parsewatch.libraries.responses import Response, ToolCall

_SSE_EVENT = re.compile(rb"\ndata:[ \t]*+(\{.*|\[DONE\])")
_AWS_EVENT = re.compile(rb'"bytes":\s?"([^"]*)"')


class _Delta(msgspec.Struct):
    content: Annotated[str, msgspec.Meta(min_length=1)]
    refusal: None = None
    tool_calls: None = None
    function_call: None = None


class _Choice(msgspec.Struct):
    delta: _Delta
    index: Literal[0] = 0
    finish_reason: None = None


class _TextChunk(msgspec.Struct):
    """A chunk of a chat that only adds to the text, as nearly all do."""

    choices: tuple[_Choice]
    usage: None = None
    error: None = None
    type: None = None


_text_chunk = msgspec.json.Decoder(_TextChunk).decode


class StreamedResponse:
    """It reads chat completions, the Responses API and Anthropic's messages, on Bedrock too."""

    def __init__(self, content_type: str = "") -> None:
        self.response = Response()
        self.is_complete = False
        """The server has said that the model has finished."""
        self.error: str | None = None
        """The event by which the server gave up."""
        self._is_from_aws = "amazon.eventstream" in content_type
        self._unread = bytearray()
        self._text: list[str] = []
        self._refusal: list[str] = []
        self._calls: dict[Any, tuple[ToolCall, list[str]]] = {}
        self._usage: dict[str, Any] = {}
        self._has_reasoned = False
        self._expects_text = False
        """From a chat's first piece of text until a chunk says more than that."""

    def feed(self, chunk: bytes) -> None:
        self._unread += chunk
        was_complete = self.is_complete
        for data in self._aws_events() if self._is_from_aws else self._sse_events(chunk):
            if self._expects_text:
                try:
                    self._text.append(_text_chunk(data).choices[0].delta.content)
                    continue
                except UNDECODABLE:
                    self._expects_text = False
            if data == b"[DONE]":  # not every server gives a finish reason
                self.is_complete = True
                continue
            if (event := json_object(data)) is None:
                continue
            if event.get("error") or event.get("type") == "error":
                if not (self.is_complete or self.error):
                    self.error = data.decode(errors="replace").strip()
            elif "choices" in event:
                self._read_chunk(event)
            else:
                self._read_event(event)
        if was_complete:  # some give one with every piece
            self.so_far()

    def so_far(self) -> Response:
        """The response. What follows its finish, such as usage, is added to this same object."""
        response = self.response
        response.text = "".join(self._text) or response.text
        for call, pieces in self._calls.values():
            call.arguments = "".join(pieces) or call.arguments
        response.tool_calls = tuple(call for call, _ in self._calls.values()) or response.tool_calls
        if self._refusal:
            response.text = response.text or "".join(self._refusal)
            response.finish_reason = "refusal"
        self._note_reasoning(response.has_reasoning)
        return response

    def _note_reasoning(self, is_shown: bool) -> None:
        self._has_reasoned |= is_shown
        self.response.has_reasoning = self._has_reasoned and not self.response.text.strip()

    def _sse_events(self, chunk: bytes) -> list[bytes]:
        if b"\n" not in chunk:
            return []
        end = self._unread.rfind(b"\n")
        found = _SSE_EVENT.findall(b"\n" + self._unread[:end])
        del self._unread[: end + 1]
        return found

    def _aws_events(self) -> list[bytes]:
        found = [*_AWS_EVENT.finditer(bytes(self._unread))]
        del self._unread[: found[-1].end() if found else 0]
        return [b64decode(each[1]) for each in found]

    def _read_chunk(self, chunk: dict[str, Any]) -> None:
        response = self.response
        if not response.model:
            response.model = model_in(chunk)
        if usage := chunk.get("usage"):
            read_usage(response, usage)
            self._note_reasoning(counts_reasoning(usage))
        for choice in chunk["choices"] or ():
            if choice.get("index"):
                continue
            delta = choice.get("delta") or {}
            if text := content_text(delta.get("content")):
                self._expects_text = bool(response.model) and not self._text
                self._text.append(text)
            elif not self._has_reasoned:
                self._has_reasoned = shows_reasoning(delta)
            if refusal := delta.get("refusal"):
                self._refusal.append(refusal)
            for call in delta.get("tool_calls") or ():
                if function := call.get("function"):
                    self._add_to_call(self._index_of(call), function)
            if function := delta.get("function_call"):
                self._add_to_call(0, function)
            if choice.get("finish_reason") and not self.is_complete:
                response.finish_reason, self.is_complete = finish_reason_in(choice), True

    def _read_event(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "content_block_delta":
                delta = event["delta"]
                if "text" in delta:
                    self._text.append(delta["text"])
                elif "partial_json" in delta and event["index"] in self._calls:
                    self._add_to_call(event["index"], {"arguments": delta["partial_json"]})
            case "response.output_text.delta":
                self._text.append(event["delta"])
            case "response.function_call_arguments.delta":
                self._add_to_call(event.get("output_index"), {"arguments": event["delta"]})
            case "content_block_start" if event["content_block"]["type"] == "tool_use":
                # A call without arguments has no pieces.
                call = ToolCall(None, event["content_block"]["name"], "{}")
                self._calls[event["index"]] = (call, [])
            case "content_block_start" | "response.output_item.added" if is_reasoning(
                event.get("content_block") or event.get("item")
            ):
                self._has_reasoned = True
            case "response.output_item.added" if event["item"]["type"] == "function_call":
                self._add_to_call(event.get("output_index"), event["item"])
            case "message_start":
                self.response.model = model_in(event["message"])
                self.response.message_id = event["message"].get("id")
                self._count(event["message"])
            case "message_delta":
                self._count(event)
                self.response.finish_reason = finish_reason_in(event["delta"])
                self.is_complete = self.response.finish_reason is not None
            case "response.completed" | "response.incomplete" | "response.failed":
                read_body(self.response, event["response"])
                if event["response"].get("output"):
                    self._text, self._calls = [], {}
                self.is_complete = True

    def _index_of(self, call: dict[str, Any]) -> Any:
        """Where a server numbers no calls, a piece without an id continues the last one."""
        if (index := call.get("index")) is not None:
            return index
        return call.get("id") or next(reversed(self._calls), None)

    def _add_to_call(self, index: Any, piece: dict[str, Any]) -> None:
        call, pieces = self._calls.setdefault(index, (ToolCall(None, "", ""), []))
        call.name = call.name or piece.get("name") or ""
        pieces.append(arguments_text(piece.get("arguments")))

    def _count(self, holder: dict[str, Any]) -> None:
        usage = holder.get("usage") or {}
        self._usage |= {name: count for name, count in usage.items() if count is not None}
        read_usage(self.response, self._usage)
