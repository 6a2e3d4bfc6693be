"""Whatever users call a schema, as JSON Schema text."""

import json
from functools import lru_cache
from types import UnionType
from typing import Any, NotRequired, Union, get_args, get_origin, get_type_hints, is_typeddict

import msgspec
import typing_extensions
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from parsewatch.libraries.schema_wrappers import schema_within

CACHED_SCHEMAS = 512


def schema_text(schema: Any) -> str | None:
    """The JSON Schema of a class, a dict or a tool definition as compact text, if it has one."""
    if schema is None or isinstance(schema, str):
        return schema
    try:
        if isinstance(schema, dict):
            return msgspec.json.encode(_unwrapped(schema), enc_hook=str).decode()
        return _class_text(schema)
    except UnicodeError:  # half an emoji
        text = json.dumps(
            _unwrapped(schema), ensure_ascii=False, default=str, separators=(",", ":")
        )
        return text.encode(errors="replace").decode()
    except Exception:  # Generating a schema runs the user's own hooks.
        return None


@lru_cache(CACHED_SCHEMAS)
def schema_name(text: str | None) -> str | None:
    """The schema's title."""
    title = load_schema(text).get("title")
    return title if isinstance(title, str) and title else None


def load_schema(text: str | None) -> dict[str, Any]:
    """The schema as a dict, which is empty if the text is not one."""
    try:
        schema = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return {}
    return _unwrapped(schema) if isinstance(schema, dict) else {}


def _unwrapped(schema: dict[str, Any]) -> dict[str, Any]:
    within = schema_within(schema)
    return schema if within is None else within


class _Tolerant(GenerateJsonSchema):
    """Lets a field of an arbitrary class be anything, and keeps quiet in the user's process."""

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {}

    def emit_warning(self, kind: Any, detail: str) -> None:
        pass


@lru_cache(CACHED_SCHEMAS)
def _class_text(cls: Any) -> str | None:
    if hasattr(cls, "model_json_schema"):
        return schema_text(cls.model_json_schema(schema_generator=_Tolerant))
    if hasattr(cls, "__fields__"):
        return schema_text(_with_nulls(cls.schema()))
    return schema_text(TypeAdapter(_adaptable(cls)).json_schema(schema_generator=_Tolerant))


def _with_nulls(model: dict[str, Any]) -> dict[str, Any]:
    """Pydantic 1 leaves out of its schemas that an optional field takes null."""
    marked = dict(model)
    if "properties" in model:
        marked["properties"] = {
            name: field
            if name in model.get("required", ()) or "default" in field
            else field | {"nullable": True}
            for name, field in model["properties"].items()
        }
    if "definitions" in model:
        parts = model["definitions"].items()
        marked["definitions"] = {name: _with_nulls(part) for name, part in parts}
    return marked


def _adaptable(annotation: Any) -> Any:
    """The annotation with each `typing.TypedDict`, which pydantic refuses before 3.12, rebuilt."""
    if is_typeddict(annotation):
        hints = get_type_hints(annotation)
        fields = {
            name: _adaptable(hint)
            if name in annotation.__required_keys__
            else NotRequired[_adaptable(hint)]
            for name, hint in hints.items()
        }
        return typing_extensions.TypedDict(annotation.__name__, fields)  # type: ignore[operator]
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (list, dict, tuple, set, Union, UnionType):
        generic: Any = Union if origin is UnionType else origin
        return generic[tuple(map(_adaptable, arguments))]
    return annotation
