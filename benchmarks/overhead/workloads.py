"""The programs that are timed. A tenth of the model's replies are bad."""

import json
import random
from typing import Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.output_parsers import PydanticOutputParser, StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

WORKLOADS = ("invoke", "stream", "agent", "chat", "long")
STACKS = ("openai", "anthropic", "instructor", "pydantic_ai")
FAIL_EVERY = 10
GOOD = '{"vendor": "Acme GmbH", "total": 1249.5, "currency": "EUR", "tags": ["tools", "q3"]}'
BAD = (
    "Sorry, I cannot find an invoice in this text.",
    '{"vendor": "Acme GmbH", "currency": "EUR", "tags": []}',
    '{"vendor": "Acme GmbH", "total": "1.249,50", "currency": "EUR", "tags": []}',
    '{"vendor": "Acme GmbH", "total": 1249.5, "currency": "euros", "tags": []}',
)
WORDS = (
    "invoice",
    "order",
    "total",
    "net",
    "tax",
    "due",
    "paid",
    "bolt",
    "washer",
    "freight",
    "pallet",
    "unit",
    "price",
    "terms",
)
SYSTEM = "Extract the invoice as JSON with the keys vendor, total, currency and tags."


class Invoice(BaseModel):
    vendor: str
    total: float
    currency: Literal["EUR", "USD"]
    tags: list[str]


class FakeChat(BaseChatModel):
    @property
    def _llm_type(self):
        return "fake-chat"

    def _get_ls_params(self, stop=None, **kwargs):
        return {"ls_provider": "fake", "ls_model_name": "fake-1", "ls_model_type": "chat"}

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=None, **kwargs):
        text, calls = reply_to(messages[-1]), []
        if tools:
            arguments = json.loads(GOOD if text == GOOD else BAD[1])
            text, calls = "", [{"name": "Invoice", "args": arguments, "id": f"c{len(messages)}"}]
        message = AIMessage(
            text,
            tool_calls=calls,
            usage_metadata={"input_tokens": 260, "output_tokens": 35, "total_tokens": 295},
            response_metadata={"model_name": "fake-1", "finish_reason": "stop"},
        )
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        return self._generate(messages, **kwargs)

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        text = reply_to(messages[-1])
        for start in range(0, len(text), 4):
            yield ChatGenerationChunk(message=AIMessageChunk(text[start : start + 4]))

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        for chunk in self._stream(messages):
            yield chunk


def reply_to(message):
    if message.type == "tool":
        return GOOD
    turn, position = divmod(int(message.content[4:11]), FAIL_EVERY)
    return GOOD if position else BAD[turn % len(BAD)]


def build(workload):
    if workload in STACKS:
        from benchmarks.overhead.stacks import Stack

        return Stack(workload)
    if workload == "agent":
        from langchain.agents import create_agent
        from langchain.agents.structured_output import ToolStrategy

        return create_agent(FakeChat(), system_prompt=SYSTEM, response_format=ToolStrategy(Invoice))
    prompt = ChatPromptTemplate.from_messages([("system", SYSTEM), ("human", "{document}")])
    parser = (
        StrOutputParser() if workload == "chat" else PydanticOutputParser(pydantic_object=Invoice)
    )
    return prompt | FakeChat() | parser


def make_input(workload, index):
    """A distinct document that brings the prompt to about 1 KB, or to 100 KB for `long`."""
    words = " ".join(random.Random(index).choices(WORDS, k=200))
    text = f"REQ-{index:07d} {words}"[:950] * (105 if workload == "long" else 1)
    return {"messages": [("user", text)]} if workload == "agent" else {"document": text}
