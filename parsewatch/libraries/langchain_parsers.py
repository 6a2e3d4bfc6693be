"""What kind of parser an object is, and which schema it holds."""

from functools import lru_cache
from typing import Any

from parsewatch.libraries.introspection import field, lineage

STRUCTURED_FORMAT = "ls_structured_output_format"
"""The option under which `with_structured_output` binds its method and schema to a model."""
PLAIN_TEXT = "text"
_KINDS = {
    "StrOutputParser": PLAIN_TEXT,
    "NoOpOutputParser": PLAIN_TEXT,
    "PydanticOutputParser": "pydantic",
    "JsonOutputParser": "json",
    "StructuredOutputParser": "json",
    "JsonOutputToolsParser": "tools",
    "OutputFunctionsParser": "tools",
    "JsonOutputFunctionsParser": "tools",
    "ToolsOutputParser": "tools",
    "ToolsAgentOutputParser": "tools",
    "OpenAIToolsAgentOutputParser": "tools",
    "OpenAIFunctionsAgentOutputParser": "tools",
    "ReActSingleInputOutputParser": "react",
    "ReActOutputParser": "react",
    "MRKLOutputParser": "react",
    "BooleanOutputParser": "boolean",
    "EnumOutputParser": "enum",
    "DatetimeOutputParser": "datetime",
    "XMLOutputParser": "xml",
    "YamlOutputParser": "yaml",
    "ListOutputParser": "list",
}


def is_parser(value: Any) -> bool:
    return "BaseLLMOutputParser" in lineage(value)


def innermost(parser: Any) -> Any:
    """The parser that does the work inside a fixing, retrying or healing one."""
    inner = getattr(parser, "__dict__", {}).get("parser")
    return innermost(inner) if inner is not None and is_parser(inner) else parser


def kind_of(parser: Any, run_name: str | None = None) -> str:
    """As `diagnose` names parsers. The run's name stands in where the parser could not be seen."""
    if parser is None:
        return _KINDS.get(run_name or "", "custom")
    cls: type = type(innermost(parser))
    kind = _class_kind(cls)
    # `heal` validates what a JSON parser reads, so that its judgement holds as pydantic's does.
    return "pydantic" if kind == "json" and field(parser, "json_schema") else kind


@lru_cache(maxsize=256)
def _class_kind(cls: type) -> str:
    for base in cls.__mro__:
        if kind := _KINDS.get(base.__name__):
            return kind
    return "custom"


def schema_of(parser: Any, tool_name: str | None = None) -> Any:
    if stated := field(parser, "json_schema"):
        return stated
    fields = getattr(innermost(parser), "__dict__", {})
    for name in ("pydantic_object", "pydantic_schema"):
        if schema := fields.get(name):
            return schema.get(tool_name, schema) if isinstance(schema, dict) else schema
    if isinstance(tools := fields.get("tools"), list):
        classes = [tool for tool in tools if isinstance(tool, type)]
        named = [tool for tool in classes if schema_name(tool) == tool_name]
        return next(iter(named or classes), None)
    if "EnumOutputParser" in lineage(innermost(parser)):
        return {"title": fields["enum"].__name__, "enum": [item.value for item in fields["enum"]]}
    if responses := fields.get("response_schemas"):
        properties = {item.name: {"description": item.description} for item in responses}
        return {"type": "object", "properties": properties, "required": list(properties)}
    return None


def schema_name(schema: Any) -> Any:
    if isinstance(schema, dict):
        return schema.get("title")
    return getattr(schema, "model_config", {}).get("title") or schema.__name__


def schemas_differ(one: Any, other: Any) -> bool:
    if one is None or other is None or one is other:
        return False
    if isinstance(one, dict) and isinstance(other, dict):
        return keys_of(one) != keys_of(other) or schema_name(one) != schema_name(other)
    if isinstance(one, type) and isinstance(other, type):
        return one.__name__ != other.__name__ or keys_of(one) != keys_of(other)
    names = schema_name(one), schema_name(other)
    return names[0] != names[1] if all(names) else keys_of(one) != keys_of(other)


def keys_of(schema: Any) -> set[str]:
    if isinstance(schema, dict):
        return set(schema.get("properties", ()))
    return set(getattr(schema, "model_fields", None) or getattr(schema, "__fields__", ()))
