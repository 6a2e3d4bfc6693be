"""Runs stored outputs through a changed parser or schema."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.output_parsers import BaseLLMOutputParser, PydanticOutputParser
from langchain_core.output_parsers.openai_tools import JsonOutputToolsParser
from langchain_core.runnables import Runnable
from langchain_core.utils.pydantic import is_basemodel_subclass

from parsewatch.analysis.failure_types import failure_types
from parsewatch.analysis.formatting import category_of
from parsewatch.diagnosis import describe_error
from parsewatch.records import Attempt
from parsewatch.settings import ParsewatchError
from parsewatch.warehouse import Scope, Warehouse
from parsewatch.warehouse.calls import each_call

MOST_LISTED = 100


@dataclass
class ReplayedType:
    id: int | None
    title: str
    category: str
    rejected: int = 0
    now_parse: int = 0
    silent: int = 0
    now_caught: int = 0
    """Silent failures that the new parser rejects, which is no regression."""


@dataclass(frozen=True)
class Regression:
    call: str
    output: str
    error: str


@dataclass
class Replay:
    failure_types: list[ReplayedType] = field(default_factory=list)
    good: int = 0
    now_fail: int = 0
    regressions: list[Regression] = field(default_factory=list)
    """The newest of `now_fail`."""
    masked_or_cut: int = 0
    """In no other count: the parser never saw these texts as they are stored."""
    masked_or_cut_that_parse: int = 0


def replay(warehouse: Warehouse, scope: Scope, parser: Any) -> Replay:
    parse = _parse_function(parser)
    result = Replay()
    by_type: defaultdict[tuple[int | None, str], ReplayedType] = defaultdict(
        lambda: ReplayedType(None, "", "")
    )
    for call in each_call(warehouse, scope, with_text=True, newest_first=True):
        for attempt in call.attempts:
            if attempt.output is None or attempt.is_provider_error:
                continue
            error = _error(parse, attempt)
            if attempt.masked or attempt.cut:
                result.masked_or_cut += 1
                result.masked_or_cut_that_parse += error is None
            elif attempt.findings:
                tally = by_type[attempt.findings[0].type, attempt.findings[0].category]
                tally.silent += attempt.ok
                tally.rejected += not attempt.ok
                tally.now_caught += attempt.ok and error is not None
                tally.now_parse += not attempt.ok and error is None
            else:
                result.good += 1
                result.now_fail += error is not None
                if error is not None and len(result.regressions) < MOST_LISTED:
                    result.regressions.append(Regression(call.id, attempt.output, error))
    titles = {each.id: each.title for each in failure_types(warehouse, scope) if each.id}
    for (type_id, category), tally in by_type.items():
        tally.id, tally.category = type_id, category
        tally.title = titles.get(type_id or 0) or category_of(category).label
    result.failure_types = sorted(by_type.values(), key=lambda each: -each.rejected - each.silent)
    return result


def _error(parse: Callable[[Attempt], Any], attempt: Attempt) -> str | None:
    try:
        return "The parser gave no value." if parse(attempt) is None else None
    except Exception as error:
        return describe_error(error, attempt.output or "")


def _parse_function(parser: Any) -> Callable[[Attempt], Any]:
    if isinstance(parser, type) and issubclass(parser, BaseLLMOutputParser):
        try:
            parser = parser()
        except (TypeError, ValueError):
            raise ParsewatchError(f"{parser.__name__} needs arguments: name an instance.") from None
    elif isinstance(parser, type) and is_basemodel_subclass(parser):
        parser = PydanticOutputParser(pydantic_object=parser)
    while hasattr(parser, "retry_chain"):  # a fixing or retry parser would call its model
        parser = parser.parser
    if isinstance(parser, JsonOutputToolsParser):
        return lambda attempt: parser.invoke(_as_tool_call(attempt)) or None
    if isinstance(parser, Runnable):
        return lambda attempt: parser.invoke(AIMessage(attempt.output or ""))
    if callable(parser):
        return lambda attempt: parser(attempt.output)
    raise ParsewatchError(
        f"Replay needs a parser, a pydantic class or a function, not {type(parser).__name__}."
    )


def _as_tool_call(attempt: Attempt) -> AIMessage:
    if attempt.tool_name is None:
        return AIMessage(attempt.output or "")
    arguments = json.loads(attempt.output or "{}", strict=False)
    return AIMessage(
        "", tool_calls=[{"name": attempt.tool_name, "args": arguments, "id": "replay"}]
    )
