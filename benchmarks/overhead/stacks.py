"""The same extraction on the other libraries, whose real clients get replies from memory."""

import json
import logging
import re
from contextlib import suppress
from functools import cache
from importlib import import_module

import httpx2
from pydantic import ValidationError

from benchmarks.overhead.workloads import BAD, FAIL_EVERY, GOOD, PROSE, SYSTEM, Invoice

_NUMBER = re.compile(rb"REQ-(\d{7})")
_CHAT = "Say what this is."


@cache
def _events(text):
    """Four characters an event, which is about a token."""
    deltas = [({"content": text[at : at + 4]}, None) for at in range(0, len(text), 4)]
    head = {"id": "1", "model": "small-1", "object": "chat.completion.chunk", "created": 1}
    chunks = [
        head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        for delta, reason in [({"role": "assistant"}, None), *deltas, ({}, "stop")]
    ]
    return [f"data: {data}\n\n".encode() for data in [*map(json.dumps, chunks), "[DONE]"]]


class _Events(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, events):
        self._events = events

    def __iter__(self):
        return iter(self._events)

    async def __aiter__(self):
        for event in self._events:
            yield event


def _answer(request):
    turn, position = divmod(int(_NUMBER.search(request.content)[1]), FAIL_EVERY)
    asked = json.loads(request.content)
    text, tools = GOOD if position else BAD[turn % len(BAD)], asked.get("tools")
    if asked["messages"][-1]["content"].endswith(_CHAT):
        text = PROSE
    body = {"id": "1", "model": "small-1"}
    if asked.get("stream"):
        return httpx2.Response(
            200, headers={"content-type": "text/event-stream"}, stream=_Events(_events(text))
        )
    if request.url.path.endswith("messages"):
        body |= {"type": "message", "role": "assistant", "stop_reason": "end_turn"}
        body["content"] = [{"type": "text", "text": text}]
        body["usage"] = {"input_tokens": 260, "output_tokens": 35}
        return httpx2.Response(200, json=body)
    message = {"role": "assistant", "content": None if tools else text}
    if tools:
        function = {"name": tools[0]["function"]["name"], "arguments": text}
        message["tool_calls"] = [{"id": "1", "type": "function", "function": function}]
    body |= {"object": "chat.completion", "created": 1}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
    body["usage"] = {"prompt_tokens": 260, "completion_tokens": 35, "total_tokens": 295}
    return httpx2.Response(200, json=body)


def _client(package, name):
    http = httpx2.AsyncClient if name.startswith("Async") else httpx2.Client
    return getattr(import_module(package), name)(
        api_key="bench",
        base_url="http://127.0.0.1",
        http_client=http(transport=httpx2.MockTransport(_answer)),
    )


def _request(text):
    return {"model": "small", "max_tokens": 200, "messages": [{"role": "user", "content": text}]}


def _openai(prefix):
    chat = _client("openai", f"{prefix}OpenAI").chat.completions
    return lambda text: chat.parse(**_request(text), response_format=Invoice), ValidationError


def _openai_chat(prefix):
    chat = _client("openai", f"{prefix}OpenAI").chat.completions
    return lambda text: chat.create(**_request(text + _CHAT)), ()


def _openai_stream(prefix):
    chat = _client("openai", f"{prefix}OpenAI").chat.completions
    shape = {"name": "Invoice", "schema": Invoice.model_json_schema()}
    asking = {"response_format": {"type": "json_schema", "json_schema": shape}, "stream": True}

    def read(text):
        return list(chat.create(**_request(text), **asking))

    async def read_async(text):
        return [chunk async for chunk in await chat.create(**_request(text), **asking)]

    return read_async if prefix else read, ()


def _anthropic(prefix):
    messages = _client("anthropic", f"{prefix}Anthropic").messages
    return lambda text: messages.parse(**_request(text), output_format=Invoice), ValidationError


def _instructor(prefix):
    import instructor
    from instructor.core import InstructorRetryException

    logging.getLogger("instructor").setLevel(logging.CRITICAL)
    client = instructor.from_openai(_client("openai", f"{prefix}OpenAI"))
    asking = {"response_model": Invoice, "max_retries": 0}
    return lambda text: client.create(**_request(text), **asking), InstructorRetryException


def _pydantic_ai(prefix):
    from pydantic_ai import Agent, UnexpectedModelBehavior
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=_client("openai", "AsyncOpenAI"))
    agent = Agent(OpenAIChatModel("small", provider=provider), output_type=Invoice, retries=0)
    return agent.run if prefix else agent.run_sync, UnexpectedModelBehavior


MAKERS = {
    "openai": _openai,
    "openai_chat": _openai_chat,
    "openai_stream": _openai_stream,
    "anthropic": _anthropic,
    "instructor": _instructor,
    "pydantic_ai": _pydantic_ai,
}


class Stack:
    """Runs like a chain. `connect` again once a tracer has patched the library."""

    def __init__(self, name):
        self._make = MAKERS[name]
        self.connect()

    def connect(self):
        (self._ask, self._rejection), (self._ask_async, _) = self._make(""), self._make("Async")

    def invoke(self, item, config=None):
        with suppress(self._rejection):
            self._ask(f"{item['document']}\n{SYSTEM}")

    async def ainvoke(self, item, config=None):
        with suppress(self._rejection):
            await self._ask_async(f"{item['document']}\n{SYSTEM}")
