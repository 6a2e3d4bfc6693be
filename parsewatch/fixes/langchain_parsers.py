"""Runs a stored attempt through one of LangChain's parsers, as the message that it was."""

import json
from collections.abc import Callable
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.output_parsers import BaseLLMOutputParser
from langchain_core.output_parsers.openai_tools import JsonOutputToolsParser
from langchain_core.runnables import Runnable

from parsewatch.records import Attempt
from parsewatch.settings import ParsewatchError


def langchain_function(parser: Any) -> Callable[[Attempt], Any] | None:
    """None for what is neither a Runnable nor a parser's class."""
    if isinstance(parser, type) and issubclass(parser, BaseLLMOutputParser):
        try:
            parser = parser()
        except (TypeError, ValueError):
            raise ParsewatchError(f"{parser.__name__} needs arguments: name an instance.") from None
    while hasattr(parser, "retry_chain"):  # a fixing or retry parser would call its model
        parser = parser.parser
    if isinstance(parser, JsonOutputToolsParser):
        return lambda attempt: parser.invoke(_as_tool_call(attempt)) or None
    if isinstance(parser, Runnable):
        return lambda attempt: parser.invoke(AIMessage(attempt.output or ""))
    return None


def _as_tool_call(attempt: Attempt) -> AIMessage:
    if attempt.tool_name is None:
        return AIMessage(attempt.output or "")
    arguments = json.loads(attempt.output or "{}", strict=False)
    return AIMessage(
        "", tool_calls=[{"name": attempt.tool_name, "args": arguments, "id": "replay"}]
    )
