"""A scripted loopback server that speaks enough of the OpenAI and Anthropic HTTP APIs."""

from __future__ import annotations

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any


@dataclass(frozen=True)
class Reply:
    text: str | None = None
    tool_arguments: str | None = None
    refusal: str | None = None
    cut_off: bool = False
    status: int = 200
    tool: str = "Person"


def _openai_body(reply: Reply, number: int) -> dict[str, Any]:
    message = {"role": "assistant", "content": reply.text, "refusal": reply.refusal}
    reason = "stop"
    if reply.tool_arguments is not None:
        function = {"name": reply.tool, "arguments": reply.tool_arguments}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        message["tool_calls"] = [call]
        reason = "tool_calls"
    reason = "length" if reply.cut_off else reason
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 0,
        "model": "gpt-4o-mini",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30},
    }


def _openai_events(reply: Reply, number: int) -> str:
    body = _openai_body(reply, number) | {"object": "chat.completion.chunk", "usage": None}
    choice = body["choices"][0]
    choices = [
        {"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": None},
        {"index": 0, "delta": choice["message"], "finish_reason": None},
        {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]},
    ]
    events = [json.dumps(body | {"choices": [choice]}) for choice in choices]
    return "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])


def _responses_body(reply: Reply, number: int) -> dict[str, Any]:
    part: dict[str, Any] = {"type": "output_text", "text": reply.text, "annotations": []}
    if reply.refusal:
        part = {"type": "refusal", "refusal": reply.refusal}
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]}
    if reply.tool_arguments is not None:
        item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}"}
        item |= {"name": reply.tool, "arguments": reply.tool_arguments}
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 0,
        "model": "gpt-4o-mini",
        "status": "incomplete" if reply.cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
        "output": [{"type": "reasoning", "id": f"rs_{number}", "summary": []}, item],
        "usage": {"input_tokens": 20, "output_tokens": 10, "total_tokens": 30},
    }


def _anthropic_body(reply: Reply, number: int) -> dict[str, Any]:
    block: dict[str, Any] = {"type": "text", "text": reply.text or reply.refusal}
    reason = "refusal" if reply.refusal else "end_turn"
    if reply.tool_arguments is not None:
        arguments = json.loads(reply.tool_arguments)
        block = {"type": "tool_use", "id": f"tu_{number}", "name": reply.tool, "input": arguments}
        reason = "tool_use"
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": "claude-haiku-4-5",
        "content": [block],
        "stop_reason": "max_tokens" if reply.cut_off else reason,
        "usage": {"input_tokens": 20, "output_tokens": 10},
    }


class _Handler(BaseHTTPRequestHandler):
    server: MockProvider

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests += 1
        number = self.server.requests
        reply = self.server.replies.pop(0) if self.server.replies else Reply(status=400)
        content_type = "application/json"
        if reply.status != 200:
            body = json.dumps({"error": {"type": "scripted", "message": "scripted failure"}})
        elif self.path.endswith("/messages"):
            body = json.dumps(_anthropic_body(reply, number))
        elif self.path.endswith("/responses"):
            body = json.dumps(_responses_body(reply, number))
        elif request.get("stream"):
            body, content_type = _openai_events(reply, number), "text/event-stream"
        else:
            body = json.dumps(_openai_body(reply, number))
        data = body.encode()
        self.send_response(reply.status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args: Any) -> None:
        pass


class MockProvider(HTTPServer):
    """Serves the replies in order, on a free loopback port, for the length of a ``with`` block."""

    def __init__(self, *replies: Reply):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies = list(replies)
        self.requests = 0
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> MockProvider:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info: Any) -> None:
        self.shutdown()
        self.server_close()

    def openai(self, max_retries: int = 0, **options: Any):
        from langchain_openai import ChatOpenAI

        options |= {"base_url": f"{self.url}/v1", "api_key": "x", "max_retries": max_retries}
        return ChatOpenAI(model="gpt-4o-mini", **options)

    def anthropic(self):
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(
            model="claude-haiku-4-5", base_url=self.url, api_key="x", max_retries=0
        )
