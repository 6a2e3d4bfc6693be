"""Whatever a user names as a parser, as a function of a stored attempt."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from importlib.util import find_spec
from typing import Any, get_type_hints

from pydantic import TypeAdapter
from typing_extensions import is_typeddict

from parsewatch.diagnosis.schema.contract import contract_of
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.fixes.parsing import json_value, read_as_parser, require_json
from parsewatch.libraries.exceptions import ValidationIssues
from parsewatch.libraries.langchain_parsers import schema_of
from parsewatch.records import Attempt
from parsewatch.settings import ParsewatchError

Parse = Callable[[Attempt], Any]


def parse_function(parser: Any, kind: str = "pydantic") -> Parse:
    """A schema reads the text as a parser of that `kind` does."""
    if isinstance(parser, dict) or _has_fields(parser):
        require_json(kind, "A schema reads only JSON, so name the parser.")
    if isinstance(parser, dict) or is_typeddict(parser):
        return _schema_function(parser, kind)
    if isinstance(parser, type) and hasattr(parser, "parse_obj"):  # of pydantic 1 or 2
        return lambda attempt: read_as_parser(parser, attempt.output or "", kind)
    if find_spec("langchain_core"):
        from parsewatch.fixes.langchain_parsers import langchain_function

        if parse := langchain_function(parser):
            return parse
    if isinstance(parser, type) and is_dataclass(parser):
        adapter: TypeAdapter[Any] = TypeAdapter(parser)
        return lambda attempt: adapter.validate_python(json_value(attempt.output or "", kind))
    if callable(parser):
        return lambda attempt: parser(attempt.output)
    raise ParsewatchError(
        f"Replay needs a parser, a schema or a function, not {type(parser).__name__}."
    )


def schema_in(parser: Any) -> str | None:
    """The JSON Schema that a class, a parser or a function's return type has."""
    candidates = [parser, schema_of(parser)]
    with suppress(Exception):  # a hint may name what is not imported
        candidates.append(get_type_hints(parser).get("return"))
    schemas = (each for each in candidates if isinstance(each, dict) or _has_fields(each))
    return schema_text(next(schemas, None))


def _has_fields(cls: Any) -> bool:
    is_class = isinstance(cls, type) and not hasattr(cls, "invoke")
    return is_class and (hasattr(cls, "parse_obj") or is_typeddict(cls) or is_dataclass(cls))


def _schema_function(schema: Any, kind: str) -> Parse:
    try:
        contract = contract_of(schema)
    except ValueError as error:
        raise ParsewatchError(str(error)) from None

    def parse(attempt: Attempt) -> Any:
        value = json_value(attempt.output or "", kind)
        if issues := contract.issues(value):
            raise ValidationIssues(
                [{"loc": i.path, "type": i.type, "msg": i.message} for i in issues]
            )
        return value

    return parse
