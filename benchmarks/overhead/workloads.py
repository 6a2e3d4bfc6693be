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
STACKS = ("openai", "openai_chat", "openai_stream", "anthropic", "instructor", "pydantic_ai")
FAIL_EVERY = 10
_LINES = [
    {"item": "Hex bolt M8 x 40, zinc plated", "quantity": 500, "price": 0.12},
    {"item": "Washer M8, stainless steel", "quantity": 1000, "price": 0.03},
    {"item": "Freight, one pallet to Hamburg", "quantity": 1, "price": 89.0},
    {"item": "Torque wrench, 20 to 100 Nm", "quantity": 4, "price": 64.5},
]
_NOTE = "Payable within 30 days of delivery. The goods remain ours until they are paid in full. "


def _invoice(size: int, **changes: object) -> str:
    """An answer of `size` characters. None leaves a field out."""
    fields = {"vendor": "Acme GmbH", "total": 1249.5, "currency": "EUR", "tags": ["tools", "q3"]}
    fields |= {"lines": _LINES * (size // 400), **changes}
    fields = {name: value for name, value in fields.items() if value is not None}
    room = size - len(json.dumps(fields | {"note": ""}))
    return json.dumps(fields | {"note": (_NOTE * 20)[:room]})


# The lengths are the medians of 23,467 public replies, and of the failures among them.
GOOD = _invoice(542)
BAD = (
    ("Sorry, I cannot find an invoice in this text. It seems to be a list of goods. " * 20)[:1295],
    _invoice(1295, total=None),
    _invoice(1295, total="1.249,50"),
    _invoice(1295, currency="euros"),
)
PROSE = BAD[0][: len(GOOD)]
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
SYSTEM = "Extract the invoice as JSON: vendor, total, currency, tags, lines and note."


class Line(BaseModel):
    item: str
    quantity: int
    price: float


class Invoice(BaseModel):
    vendor: str
    total: float
    currency: Literal["EUR", "USD"]
    tags: list[str]
    lines: list[Line]
    note: str


class FakeChat(BaseChatModel):
    is_chatting: bool = False

    @property
    def _llm_type(self):
        return "fake-chat"

    def _get_ls_params(self, stop=None, **kwargs):
        return {"ls_provider": "fake", "ls_model_name": "fake-1", "ls_model_type": "chat"}

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=None, **kwargs):
        text, calls = PROSE if self.is_chatting else reply_to(messages[-1]), []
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
    if workload == "chat":
        return prompt | FakeChat(is_chatting=True) | StrOutputParser()
    return prompt | FakeChat() | PydanticOutputParser(pydantic_object=Invoice)


def make_input(workload, index):
    """A distinct document that brings the prompt to about 1 KB, or to 100 KB for `long`."""
    words = " ".join(random.Random(index).choices(WORDS, k=200))
    text = f"REQ-{index:07d} {words}"[:950] * (105 if workload == "long" else 1)
    return {"messages": [("user", text)]} if workload == "agent" else {"document": text}
