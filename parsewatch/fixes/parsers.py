"""Whatever a user names as a parser, as a function of a stored attempt."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from parsewatch.diagnosis.reading.lenient import REJECTED, parse_leniently
from parsewatch.records import Attempt
from parsewatch.settings import ParsewatchError

Parse = Callable[[Attempt], Any]


def parse_function(parser: Any) -> Parse:
    if find_spec("langchain_core"):  # the app's own version is the best judge
        from parsewatch.fixes.langchain_parsers import langchain_function

        if parse := langchain_function(parser):
            return parse
    if isinstance(parser, type) and hasattr(parser, "parse_obj"):  # of pydantic 1 or 2
        validate = getattr(parser, "model_validate", parser.parse_obj)
        return lambda attempt: validate(_json_value(attempt.output or ""))
    if callable(parser):
        return lambda attempt: parser(attempt.output)
    raise ParsewatchError(
        f"Replay needs a parser, a pydantic class or a function, not {type(parser).__name__}."
    )


def _json_value(output: str) -> Any:
    """What `PydanticOutputParser` would hand to its class."""
    value = parse_leniently(output)
    if value is REJECTED:
        raise ValueError("The output is not valid JSON.")
    return value
