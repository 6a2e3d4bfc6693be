"""Real provider clients that talk to a scripted server on loopback."""

import json
import os
import struct
import threading
import zlib
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["LANGSMITH_TRACING"] = "false"
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"

KEY = "dummy"
AWS = {"region_name": "us-east-1", "aws_access_key_id": KEY, "aws_secret_access_key": KEY}
MODELS = {
    "openai": "gpt-4o-mini",
    "responses": "gpt-4o-mini",
    "azure": "gpt-4o-mini",
    "deepseek": "deepseek-chat",
    "groq": "llama-3.3-70b-versatile",
    "mistral": "mistral-small-latest",
    "anthropic": "claude-sonnet-4-5",
    "gemini": "gemini-2.5-flash",
    "bedrock": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "ollama": "qwen3:8b",
    "tongyi": "qwen-plus",
}


class Answer(NamedTuple):
    """What the model says, in no provider's format."""

    text: str = ""
    call: tuple[str, str] | None = None
    """A tool's name and its arguments as text."""
    finish: str | None = None
    reasoning: str | None = None
    cached: int = 0
    """How many of the prompt's 100 tokens were read from the provider's cache."""


class Http(NamedTuple):
    """A response that is sent as it is. A body that is neither text nor bytes is sent as JSON."""

    status: int
    body: object
    headers: dict | None = None


def error(status, message, headers=None, /, **fields):
    return Http(status, {"error": {"message": message, **fields}}, headers)


def bedrock_error(status, code, message):
    return Http(status, {"message": message}, {"x-amzn-ErrorType": code})


def tongyi_error(status, code, message):
    return Http(status, {"code": code, "message": message, "request_id": "r"})


def bedrock_events(*items):
    """A stream in AWS's binary framing. An item is an event's or exception's name and body."""
    return Http(200, b"".join(_aws_frame(*item) for item in items))


def _aws_frame(name, body):
    kind = "exception" if name.endswith("Exception") else "event"
    pairs = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
        for k, v in pairs.items()
    )
    payload = json.dumps(body).encode()
    frame = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def events(*items):
    """A stream of server-sent events. A string is sent as an event's data, however broken."""
    lines = []
    for item in items:
        if isinstance(item, dict) and "type" in item:
            lines.append(f"event: {item['type']}\n")
        lines.append(f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n")
    return Http(200, "".join(lines), {"content-type": "text/event-stream"})


def chunk(text, finish=None):
    """One event of a chat completion's stream."""
    choice = {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": finish}
    return {"id": "c", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}


class Provider:
    """`llm` gets the replies in turn, and then the last one again. `requests` is what it sent."""

    def __init__(self, name, *replies, model=None, **options):
        self.name, self.model = name, model or MODELS[name]
        self.replies, self.requests = list(replies), []
        server = _server()
        server.providers.append(self)
        url = f"http://127.0.0.1:{server.server_port}/{len(server.providers) - 1}"
        self.llm = _client(name, self.model, url, options)

    def respond(self, request, is_stream):
        self.requests.append(request)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if isinstance(reply, Http):
            return reply
        answer = Answer(reply) if isinstance(reply, str) else reply
        body = body_of(self.name, answer, self.model)
        return _STREAMS.get(self.name, _chat_stream)(body) if is_stream else Http(200, body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider = self.server.providers[int(self.path.split("/")[1])]
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        asked = self.path + self.headers.get("accept", "")
        status, body, headers = provider.respond(
            request, request.get("stream") or "stream" in asked
        )
        data = body if isinstance(body, str | bytes) else json.dumps(body)
        data = data.encode() if isinstance(data, str) else data
        self.send_response(status)
        for name, value in {"content-type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


@cache
def _server():
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.providers = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def _client(name, model, url, options):
    """The provider's LangChain model, with the client's own retries turned off."""
    common = {"model": model, "api_key": KEY, "base_url": url, "max_retries": 0, **options}
    if name in ("openai", "responses"):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(use_responses_api=name == "responses", **common)
    if name == "azure":
        from langchain_openai import AzureChatOpenAI

        place = {"azure_endpoint": url, "api_version": "2024-10-21"}
        return AzureChatOpenAI(
            api_key=KEY, max_retries=0, **place, **{"azure_deployment": "intake", **options}
        )
    if name == "deepseek":
        from langchain_deepseek import ChatDeepSeek

        return ChatDeepSeek(model=model, api_key=KEY, api_base=url, max_retries=0, **options)
    if name == "groq":
        from langchain_groq import ChatGroq

        return ChatGroq(**common)
    if name == "mistral":
        from langchain_mistralai import ChatMistralAI

        return ChatMistralAI(**common | {"max_retries": 1})  # it counts attempts
    if name == "anthropic":
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(max_tokens=1000, **common)
    if name == "gemini":
        from langchain_google_genai import ChatGoogleGenerativeAI

        return ChatGoogleGenerativeAI(vertexai=False, **common | {"max_retries": 1})
    if name == "ollama":
        from langchain_ollama import ChatOllama

        login = {"headers": {"authorization": f"Bearer {KEY}"}}
        return ChatOllama(model=model, base_url=url, client_kwargs=login, **options)
    if name == "tongyi":
        from langchain_community.chat_models.tongyi import ChatTongyi

        place = {"base_address": url}  # it counts attempts, and has no address of its own
        return ChatTongyi(model=model, api_key=KEY, max_retries=1, model_kwargs=place, **options)
    from langchain_aws import ChatBedrockConverse

    clients = {"client": _aws("bedrock-runtime", url), "bedrock_client": _aws("bedrock", url)}
    return ChatBedrockConverse(model=model, endpoint_url=url, **AWS, **clients, **options)


def _aws(service, url):
    import boto3
    from botocore.config import Config

    once = Config(retries={"total_max_attempts": 1})
    return boto3.client(service, endpoint_url=url, config=once, **AWS)


def body_of(name, answer, model):
    """The answer in the provider's format."""
    formats = {
        "anthropic": _anthropic,
        "bedrock": _bedrock,
        "gemini": _gemini,
        "ollama": _ollama,
        "responses": _responses,
        "tongyi": _tongyi,
    }
    return formats.get(name, _chat_completion)(answer, model)


def _chat_completion(answer, model):
    message = {"role": "assistant", "content": answer.text}
    if answer.reasoning:
        message["reasoning_content"] = answer.reasoning
    if answer.call:
        function = {"name": answer.call[0], "arguments": answer.call[1]}
        message["tool_calls"] = [{"id": "call00001", "type": "function", "function": function}]
    finish = answer.finish or ("tool_calls" if answer.call else "stop")
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": _usage(answer, "prompt", "completion"),
    }


def _usage(answer, read, written):
    tokens = {f"{read}_tokens": 100, f"{written}_tokens": 20, "total_tokens": 120}
    return tokens | {f"{read}_tokens_details": {"cached_tokens": answer.cached}}


def _tongyi(answer, model):
    usage = {"input_tokens": 100, "output_tokens": 20}
    usage["prompt_tokens_details"] = {"cached_tokens": answer.cached}
    output = {"choices": _chat_completion(answer, model)["choices"]}
    return {"request_id": "r", "output": output, "usage": usage}


def _responses(answer, model):
    """`finish` is the reason for which the response is incomplete."""
    text = {"type": "output_text", "text": answer.text, "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "content": [text]}
    if answer.call:
        item = {"type": "function_call", "id": "f", "call_id": "t"}
        item |= {"name": answer.call[0], "arguments": answer.call[1]}
    status = "incomplete" if answer.finish else "completed"
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": status,
        "incomplete_details": answer.finish and {"reason": answer.finish},
        "output": [item | {"status": status}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": _usage(answer, "input", "output"),
    }


def _anthropic(answer, model):
    content = []
    if answer.reasoning:
        content.append({"type": "thinking", "thinking": answer.reasoning, "signature": "s"})
    if answer.text:
        content.append({"type": "text", "text": answer.text})
    if answer.call:
        use = {"name": answer.call[0], "input": json.loads(answer.call[1])}
        content.append({"type": "tool_use", "id": "t", **use})
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": answer.finish or ("tool_use" if answer.call else "end_turn"),
        "usage": {
            "input_tokens": 100 - answer.cached,
            "output_tokens": 20,
            "cache_read_input_tokens": answer.cached,
        },
    }


def _bedrock(answer, model):
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": answer.text}]}},
        "stopReason": answer.finish or "end_turn",
        "usage": {
            "inputTokens": 100 - answer.cached,
            "cacheReadInputTokens": answer.cached,
            "outputTokens": 20,
            "totalTokens": 120,
        },
        "metrics": {"latencyMs": 1},
    }


def _gemini(answer, model):
    content = {"role": "model", "parts": [{"text": answer.text}] if answer.text else []}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    return {
        "candidates": [{"content": content, "finishReason": answer.finish or "STOP"}],
        "modelVersion": model,
        "usageMetadata": usage | {"cachedContentTokenCount": answer.cached},
    }


def _ollama(answer, model):
    message = {"role": "assistant", "content": answer.text, "thinking": answer.reasoning}
    if answer.call:
        function = {"name": answer.call[0], "arguments": json.loads(answer.call[1])}
        message["tool_calls"] = [{"function": function}]
    return {
        "model": model,
        "created_at": "2025-01-01T00:00:00Z",
        "message": message,
        "done": True,
        "done_reason": answer.finish or "stop",
        "prompt_eval_count": 100,
        "eval_count": 20,
    }


def _chat_stream(body):
    (choice,) = body["choices"]
    delta = choice["message"]
    if calls := delta.get("tool_calls"):
        calls[0]["index"] = 0
    first = body | {"object": "chat.completion.chunk", "usage": None}
    first["choices"] = [{"index": 0, "delta": delta, "finish_reason": None}]
    last = chunk("", choice["finish_reason"]) | {"model": body["model"], "usage": body["usage"]}
    return events(first, last | {"x_groq": {"usage": body["usage"]}}, "[DONE]")


def _responses_stream(body):
    """Of a text alone."""
    place = {"item_id": "m", "output_index": 0, "content_index": 0}
    item = body["output"][0]
    return events(
        {
            "type": "response.created",
            "response": body | {"output": [], "status": "in_progress", "incomplete_details": None},
        },
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        {"type": "response.output_text.delta", "delta": item["content"][0]["text"], **place},
        {"type": f"response.{body['status']}", "response": body},
    )


def _anthropic_stream(body):
    blocks = [
        {"type": "content_block_start", "index": index, "content_block": block}
        for index, block in enumerate(body["content"])
    ]
    return events(
        {"type": "message_start", "message": body | {"content": [], "stop_reason": None}},
        *blocks,
        {
            "type": "message_delta",
            "delta": {"stop_reason": body["stop_reason"]},
            "usage": body["usage"],
        },
        {"type": "message_stop"},
    )


def _bedrock_stream(body):
    (delta,) = body["output"]["message"]["content"]
    return bedrock_events(
        ("messageStart", {"role": "assistant"}),
        ("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}),
        ("messageStop", {"stopReason": body["stopReason"]}),
        ("metadata", {"usage": body["usage"], "metrics": body["metrics"]}),
    )


_STREAMS = {
    "anthropic": _anthropic_stream,
    "bedrock": _bedrock_stream,
    "gemini": events,
    "ollama": lambda body: Http(200, body),
    "responses": _responses_stream,
    "tongyi": events,
}
