"""The user's schema or parser, made to reject the faults that parsers let through."""

import json
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import (
    BaseGenerationOutputParser,
    BaseLLMOutputParser,
    JsonOutputParser,
    PydanticOutputParser,
)
from langchain_core.outputs import ChatGeneration, Generation
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.utils.pydantic import is_basemodel_subclass
from typing_extensions import is_typeddict

from parsewatch.diagnosis import diagnose, repair
from parsewatch.diagnosis.parser_kinds import JSON_PARSERS
from parsewatch.diagnosis.repairing.repairs import Units
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.libraries.introspection import field
from parsewatch.libraries.langchain_messages import read_message
from parsewatch.libraries.langchain_parsers import kind_of, schema_of
from parsewatch.libraries.responses import Response
from parsewatch.records import Finding


class Validator(BaseGenerationOutputParser[Any]):
    parser: Any
    json_schema: Any = None
    """The schema, where the parser does not hold it."""

    @classmethod
    def of(cls, given: Any) -> "Validator":
        if isinstance(given, type) and is_basemodel_subclass(given):
            return cls(parser=PydanticOutputParser(pydantic_object=given))
        if isinstance(given, dict) or is_typeddict(given):
            return cls(parser=JsonOutputParser(), json_schema=json.loads(schema_text(given) or ""))
        if isinstance(given, BaseLLMOutputParser | Runnable):
            return cls(parser=given)
        if callable(given) and not isinstance(given, type):
            text = RunnableLambda[AIMessage, str](lambda message: read_message(message).output)
            return cls(parser=text | given)
        raise TypeError(
            "heal needs a pydantic class, a TypedDict, a JSON Schema, a parser or a function, "
            f"not {given!r}."
        )

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> Any:
        message = field(result[0], "message")
        if isinstance(self.parser, BaseLLMOutputParser):
            return self._checked(message, self.parser.parse_result(self._readable(message)))
        return self._checked(message, self.parser.invoke(message))

    async def aparse_result(self, result: list[Generation], *, partial: bool = False) -> Any:
        message = field(result[0], "message")
        if isinstance(self.parser, BaseLLMOutputParser):
            return self._checked(message, await self.parser.aparse_result(self._readable(message)))
        return self._checked(message, await self.parser.ainvoke(message))

    def findings(self, response: Response, error: Exception | None) -> tuple[Finding, ...]:
        tool_name = response.tool_calls[0].name if response.tool_calls else None
        schema, kind = schema_of(self, tool_name), kind_of(self)
        output = response.output
        return tuple(
            diagnose(output, schema, error, response.finish_reason, kind, tool_name, not error)
        )

    def repaired(self, response: Response, units: Units | None) -> AIMessage | None:
        """The output as it should have been, if it can be mended without a guess."""
        tool_name = response.tool_calls[0].name if response.tool_calls else None
        if kind_of(self) not in JSON_PARSERS:
            return None
        mended = repair(response.output, schema_of(self, tool_name), units=units)
        if mended is None or mended.text == response.output:
            return None
        if tool_name and isinstance(mended.value, dict):
            call = {"name": tool_name, "args": mended.value, "id": response.tool_calls[0].id}
            return AIMessage("", tool_calls=[call])
        return AIMessage(mended.text)

    def format_instructions(self) -> str:
        """The JSON Schema, else whatever the parser says of its format."""
        if schema := schema_text(schema_of(self)):
            return schema
        try:
            return str(self.parser.get_format_instructions())
        except (AttributeError, NotImplementedError):
            return ""

    def _readable(self, message: AIMessage) -> list[Generation]:
        """A parser of text gets the arguments, where the model answered with a tool call."""
        response = read_message(message)
        if response.tool_calls and kind_of(self) in ("pydantic", "json"):
            return [Generation(text=response.output)]
        return [ChatGeneration(message=message)]

    def _checked(self, message: AIMessage, value: Any) -> Any:
        if field(self.parser, "retry_chain") is not None:
            return value  # a fixing parser may have made it from another answer
        response = read_message(message)
        if findings := self.findings(response, None):
            faults = ", ".join(f"{each.category} {each.field or ''}".strip() for each in findings)
            raise OutputParserException(f"The parser let a fault through: {faults}")
        if kind_of(self) == "tools" and value in (None, []):
            raise OutputParserException("The reply has no valid tool call.")
        return value
