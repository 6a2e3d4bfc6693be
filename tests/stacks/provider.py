"""A scripted provider behind real OpenAI and Anthropic clients. Nothing here opens a socket."""

from __future__ import annotations

import base64
import importlib
import json
import re
import struct
import zlib
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Reply:
    """One scripted answer. ``tool`` defaults to the last tool that the request offers."""

    text: str | None = None
    tool_arguments: str | None = None
    tool: str | None = None
    refusal: str | None = None
    cut_off: bool = False
    status: int = 200
    body: Any = None
    """JSON to send in place of the usual."""
    breaks: Literal["connection", "event"] | None = None
    """How a stream fails halfway."""


def tokens(number: int) -> tuple[int, int]:
    """Input and output tokens of the nth request: all differ, so a running total shows up."""
    return 100 + number, 10 + number


def _pieces(text: str | None) -> list[str]:
    return [text[start : start + 9] for start in range(0, len(text), 9)] if text else []


def _tool(reply: Reply, request: dict[str, Any]) -> str:
    if reply.tool:
        return reply.tool
    offered = request["tools"][-1]
    return offered.get("function", offered)["name"]


def _chat(reply: Reply, request: dict[str, Any], number: int) -> Any:
    message: dict[str, Any] = {"role": "assistant", "content": reply.text, "refusal": reply.refusal}
    reason = "stop"
    if reply.tool_arguments is not None:
        function = {"name": _tool(reply, request), "arguments": reply.tool_arguments}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        message["tool_calls"], reason = [call], "tool_calls"
    reason = "length" if reply.cut_off else reason
    read, written = tokens(number)
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": f"{request['model']}-2024-07-18"}
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    deltas: list[dict[str, Any]] = [{"role": "assistant", "content": None}]
    deltas += [{"content": piece} for piece in _pieces(reply.text)]
    deltas += [{"refusal": piece} for piece in _pieces(reply.refusal)]
    if reply.tool_arguments is not None:
        deltas += [{"tool_calls": [call | {"index": 0, "function": function | {"arguments": ""}}]}]
        for piece in _pieces(reply.tool_arguments):
            deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}]
    head["object"] = "chat.completion.chunk"
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices += [{"index": 0, "delta": {}, "finish_reason": reason}]
    events = [head | {"choices": [choice]} for choice in choices]
    if (request.get("stream_options") or {}).get("include_usage"):
        events += [head | {"choices": [], "usage": usage}]
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"


def _named_events(events: list[dict[str, Any]]) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _responses(reply: Reply, request: dict[str, Any], number: int) -> Any:
    status = "incomplete" if reply.cut_off else "completed"
    part: dict[str, Any] = {"type": "output_text", "text": reply.text, "annotations": []}
    if reply.refusal:
        part = {"type": "refusal", "refusal": reply.refusal}
    item: dict[str, Any] = {"type": "message", "role": "assistant", "content": [part]}
    if reply.tool_arguments is not None:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": _tool(reply, request)}
        item["arguments"] = reply.tool_arguments
    item |= {"id": f"item_{number}", "status": status}
    read, written = tokens(number)
    body = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": f"{request['model']}-2024-07-18",
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
        "output": [item],
        "parallel_tool_calls": True,
        "tool_choice": request.get("tool_choice", "auto"),
        "tools": request.get("tools", []),
        "text": request.get("text", {"format": {"type": "text"}}),
        "usage": {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    if not request.get("stream"):
        return body
    begun = body | {"status": "in_progress", "output": [], "usage": None}
    events: list[dict[str, Any]] = [{"type": "created", "response": begun}]
    at = {"output_index": 0, "item_id": item["id"]}
    if reply.tool_arguments is not None:
        events += [{"type": "output_item.added", "item": item | {"arguments": ""}, **at}]
        for piece in _pieces(reply.tool_arguments):
            events += [{"type": "function_call_arguments.delta", "delta": piece, **at}]
        events += [{"type": "function_call_arguments.done", "arguments": item["arguments"], **at}]
    else:
        events += [{"type": "output_item.added", "item": item | {"content": []}, **at}]
        at |= {"content_index": 0, "logprobs": []}
        events += [{"type": "content_part.added", "part": part | {"text": ""}, **at}]
        events += [{"type": "output_text.delta", "delta": p, **at} for p in _pieces(reply.text)]
        events += [{"type": "output_text.done", "text": reply.text, **at}]
        events += [{"type": "content_part.done", "part": part, **at}]
    events += [{"type": "output_item.done", "item": item, "output_index": 0}]
    events += [{"type": status, "response": body}]
    return _named_events(
        [e | {"type": f"response.{e['type']}", "sequence_number": n} for n, e in enumerate(events)]
    )


def _messages(reply: Reply, request: dict[str, Any], number: int) -> Any:
    text = reply.text or reply.refusal
    block: dict[str, Any] = {"type": "text", "text": text}
    reason = "refusal" if reply.refusal else "end_turn"
    if reply.tool_arguments is not None:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": _tool(reply, request)}
        reason = "tool_use"
    reason = "max_tokens" if reply.cut_off else reason
    read, written = tokens(number)
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
    head |= {"model": f"{request['model']}-20251001", "stop_sequence": None}
    if not request.get("stream"):
        if reply.tool_arguments is not None:
            block["input"] = json.loads(reply.tool_arguments)
        usage = {"input_tokens": read, "output_tokens": written}
        return head | {"content": [block], "stop_reason": reason, "usage": usage}
    if reply.tool_arguments is not None:
        block["input"] = {}
        pieces = _pieces(reply.tool_arguments)
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    else:
        block["text"] = ""
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(text)]
    usage = {"input_tokens": read, "output_tokens": 1}
    begun = head | {"content": [], "stop_reason": None, "usage": usage}
    ended = {"stop_reason": reason, "stop_sequence": None}
    return _named_events(
        [
            {"type": "message_start", "message": begun},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *[{"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas],
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ended, "usage": {"output_tokens": written}},
            {"type": "message_stop"},
        ]
    )


def _aws_frame(event: bytes) -> bytes:
    data = base64.b64encode(event.partition(b"data: ")[2]).decode()
    payload = json.dumps({"bytes": data}).encode()
    headers = b"\x0b:event-type\x07\x00\x05chunk\x0d:message-type\x07\x00\x05event"
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


_FAILURE = {"type": "error", "error": {"type": "overloaded_error", "message": "scripted failure"}}


class Provider:
    """Plays the replies in order to real OpenAI and Anthropic clients.

    For concurrent programs, ``scripts`` gives a list of replies for each word that marks a prompt.
    """

    def __init__(self, *replies: Reply, scripts: dict[str, list[Reply]] | None = None, size=None):
        """A stream comes in pieces of `size` bytes, else one event at a time."""
        self.size = size
        self.scripts = scripts or {"": list(replies)}
        self.seen: list[dict[str, Any]] = []

    @property
    def requests(self) -> int:
        assert not any(self.scripts.values()), "a scripted reply was never asked for"
        return len(self.seen)

    def answer(self, path: str, content: bytes) -> tuple[Reply, str, list[bytes]]:
        is_from_aws = path.endswith("response-stream")
        request = {"model": "in-the-address", "stream": is_from_aws} | json.loads(content)
        self.seen.append(request)
        script = next(script for word, script in self.scripts.items() if word.encode() in content)
        reply = script.pop(0) if script else Reply(status=400)
        render = {"responses": _responses, "completions": _chat}.get(path.split("/")[-1], _messages)
        body = render(reply, request, len(self.seen)) if reply.status == 200 else _FAILURE
        body = reply.body or body
        if not isinstance(body, str):
            return reply, "application/json", [json.dumps(body).encode()]
        events = re.split(rb"(?<=\n\n)(?=.)", body.encode())
        if reply.breaks:
            ending = [_named_events([_FAILURE]).encode()] * (reply.breaks == "event")
            events = events[:3] + ending
        if is_from_aws:
            return reply, "application/vnd.amazon.eventstream", [*map(_aws_frame, events)]
        if self.size:
            whole = b"".join(events)
            events = [whole[at : at + self.size] for at in range(0, len(whole), self.size)]
        return reply, "text/event-stream", events

    def http_client(self, package: str, asynchronous: bool = False) -> Any:
        """A client of the HTTP library that this SDK is built on: httpx2 now, httpx before."""
        sdk = importlib.import_module(package)
        packages = [base.__module__.split(".")[0] for base in sdk.DefaultHttpxClient.__mro__]
        library = importlib.import_module(next(p for p in packages if p.startswith("httpx")))

        class Events(library.SyncByteStream, library.AsyncByteStream):
            """Hands over one event at a time, so that no reader sees what it has not asked for."""

            def __init__(self, events: list[bytes], reply: Reply):
                self.events, self.reply = events, reply

            def __iter__(self) -> Any:
                yield from self.events
                if self.reply.breaks == "connection":
                    raise library.ReadTimeout("timed out")

            async def __aiter__(self) -> Any:
                for event in self:
                    yield event

        def handle(request: Any) -> Any:
            reply, kind, events = self.answer(request.url.path, request.content)
            headers = {"content-type": kind, "retry-after-ms": "1"}
            return library.Response(reply.status, headers=headers, stream=Events(events, reply))

        client = library.AsyncClient if asynchronous else library.Client
        return client(transport=library.MockTransport(handle))

    def openai(self, asynchronous: bool = False, max_retries: int = 0) -> Any:
        import openai

        return (openai.AsyncOpenAI if asynchronous else openai.OpenAI)(
            api_key="x",
            base_url="http://127.0.0.1/v1",
            max_retries=max_retries,
            http_client=self.http_client("openai", asynchronous),
        )

    def anthropic(self, asynchronous: bool = False) -> Any:
        import anthropic

        return (anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic)(
            api_key="x",
            base_url="http://127.0.0.1",
            max_retries=0,
            http_client=self.http_client("anthropic", asynchronous),
        )

    def pydantic_ai(self, api: Literal["chat", "responses", "anthropic"] = "chat") -> Any:
        if api == "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            provider = AnthropicProvider(anthropic_client=self.anthropic(asynchronous=True))
            return AnthropicModel("claude-haiku-4-5", provider=provider)
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        model = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
        return model("gpt-4o-mini", provider=OpenAIProvider(openai_client=self.openai(True)))

    def langchain(self) -> Any:
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(
            model="gpt-4o-mini",
            api_key="x",
            base_url="http://127.0.0.1/v1",
            max_retries=0,
            http_client=self.http_client("openai"),
            http_async_client=self.http_client("openai", asynchronous=True),
        )
