"""The schema, canned answers and scripted chat model that the scenarios share."""

from __future__ import annotations

import json
import uuid
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, Field, PrivateAttr


class Person(BaseModel):
    """A person named in a text."""

    name: str
    age: int = Field(ge=0)


class Company(BaseModel):
    """A company named in a text."""

    title: str
    staff: int


ACME = '{"title": "Acme", "staff": 9}'
GOOD = '{"name": "Ada", "age": 36}'
NO_AGE = '{"name": "Ada"}'
WORDY_AGE = '{"name": "Ada", "age": "thirty-six"}'
NEGATIVE_AGE = '{"name": "Ada", "age": -1}'
CUT_OFF = '{"age": 36, "name": "Ada Lovel'
PROSE = "Sure! Ada is thirty-six."

ADA = Person(name="Ada", age=36)
PROMPT = ChatPromptTemplate.from_template("Extract the person: {text}")
INPUT = {"text": "Ada is 36."}
QUESTION = {"messages": [{"role": "user", "content": "Ada is 36."}]}


def person_parser() -> PydanticOutputParser:
    return PydanticOutputParser(pydantic_object=Person)


def tool_reply(name: str, *arguments: str) -> AIMessage:
    """A reply that calls the named tool once for each JSON argument string."""
    calls = [{"name": name, "args": json.loads(a), "id": uuid.uuid4().hex} for a in arguments]
    return AIMessage(content="", tool_calls=calls)


class ScriptedModel(BaseChatModel):
    """Plays back replies: a string, an ``AIMessage``, or an exception to raise.

    ``script`` maps a piece of prompt text to the replies for prompts that contain it, which keeps
    concurrent calls deterministic.
    """

    _script: dict[str, list[Any]] = PrivateAttr()
    _prompts: list[str] = PrivateAttr(default_factory=list)

    def __init__(self, *replies: Any, script: dict[str, list[Any]] | None = None, **kwargs: Any):
        super().__init__(**kwargs)
        self._script = {key: list(value) for key, value in (script or {"": replies}).items()}

    @property
    def requests(self) -> int:
        return len(self._prompts)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools, *, tool_choice=None, **kwargs):
        schemas = [convert_to_openai_tool(tool) for tool in tools]
        return self.bind(tools=schemas, tool_choice=tool_choice, **kwargs)

    def _next_reply(self, messages) -> AIMessage:
        prompt = "\n".join(str(message.content) for message in messages)
        self._prompts.append(prompt)
        reply = next(queue for key, queue in self._script.items() if key in prompt).pop(0)
        if isinstance(reply, BaseException):
            raise reply
        return AIMessage(content=reply) if isinstance(reply, str) else reply

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=self._next_reply(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self._next_reply(messages)
        for start in range(0, len(reply.content), 8):
            yield ChatGenerationChunk(message=AIMessageChunk(reply.content[start : start + 8]))
        yield ChatGenerationChunk(
            message=AIMessageChunk(
                "", tool_calls=reply.tool_calls, response_metadata=reply.response_metadata
            )
        )
