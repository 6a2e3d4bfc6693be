"""Parsers that never raise on a stream: they end on nothing, or on an earlier partial value."""

from typing import Any

from langchain_core.outputs import ChatGeneration, Generation

from parsewatch.collector.sources.langchain.call_stack import bare_parse_id
from parsewatch.libraries.introspection import lineage
from parsewatch.libraries.langchain_parsers import kind_of


def final_parse(parser: Any, whole: Any, output: Any) -> tuple[Any, Exception | None]:
    """What the parser makes of the whole answer, which it has already parsed at every chunk."""
    if "BaseCumulativeTransformOutputParser" not in lineage(parser):
        return output, None
    if output is not None and kind_of(parser) == "json":
        return output, None
    token = bare_parse_id.set(True)  # or `watch` would take this for a parse of the user's
    try:
        if isinstance(whole, str):
            return parser.parse_result([Generation(text=whole)]), None
        return parser.parse_result([ChatGeneration(message=whole)]), None
    except Exception as error:
        return None, error
    finally:
        bare_parse_id.reset(token)
