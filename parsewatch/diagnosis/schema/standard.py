"""A JSON Schema, judged as the standard says, by the `jsonschema` package."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from parsewatch.diagnosis.schema.text import CACHED_SCHEMAS, load_schema
from parsewatch.diagnosis.schema.validation import MAX_ISSUES, Issue

_PYDANTIC_NAMES = {
    "enum": "literal_error",
    "const": "literal_error",
    "minimum": "greater_than_equal",
    "maximum": "less_than_equal",
    "exclusiveMinimum": "greater_than",
    "exclusiveMaximum": "less_than",
    "multipleOf": "multiple_of",
    "minLength": "string_too_short",
    "maxLength": "string_too_long",
    "pattern": "string_pattern_mismatch",
    "minItems": "too_short",
    "maxItems": "too_long",
}
_TYPE_ERRORS = {
    "string": "string_type",
    "integer": "int_type",
    "number": "float_type",
    "boolean": "bool_type",
    "array": "list_type",
    "object": "dict_type",
}


class InvalidSchemaError(ValueError):
    """The schema breaks its own draft, or refers to something that it does not hold."""


class StandardValidator:
    def __init__(self, schema: dict[str, Any]) -> None:
        # Too slow an import for a process that has only pydantic classes.
        from jsonschema_specifications import REGISTRY
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import specification_with

        draft = _draft_of(schema)
        root = specification_with(draft.ID_OF(draft.META_SCHEMA)).create_resource(schema)
        try:
            _follow_references(root, REGISTRY.resolver_with_root(root))
        except Unresolvable as error:
            raise InvalidSchemaError(
                f"The JSON Schema does not hold its $ref {error.ref!r}, and none is fetched."
            ) from None
        # The default registry fetches what it lacks. This one holds the drafts and fetches nothing.
        self._validator = draft(schema, registry=REGISTRY)

    def accepts(self, value: Any) -> bool:
        return bool(self._validator.is_valid(value))

    def issues(self, value: Any) -> list[Issue]:
        """In pydantic's terms. The messages quote neither the value nor the schema."""
        errors = _one_for_each_rule(islice(self._validator.iter_errors(value), MAX_ISSUES))
        found = {(each.type, each.path): each for error in errors for each in _issues(error)}
        return list(found.values())


@lru_cache(CACHED_SCHEMAS)
def standard_validator(text: str) -> StandardValidator:
    return StandardValidator(load_schema(text))


def _draft_of(schema: dict[str, Any]) -> Any:
    """The draft that the schema names, or else the latest that it is valid in."""
    from jsonschema import SchemaError, validators

    named = isinstance(schema.get("$schema"), str) and validators.validator_for(schema, None)
    usual = [
        validators.Draft202012Validator,
        validators.Draft7Validator,
        validators.Draft4Validator,
    ]
    problems = []
    for draft in [named] if named else usual:
        try:
            draft.check_schema(schema)
        except SchemaError as error:
            problems.append(f"The JSON Schema is invalid at {error.json_path}: {error.message}")
        else:
            return draft
    raise InvalidSchemaError(problems[0])


def _follow_references(resource: Any, resolver: Any) -> None:
    """Raises for a broken `$ref` now, and not when some output first reaches it."""
    contents = resource.contents
    if isinstance(contents, dict):
        for keyword in ("$ref", "$dynamicRef"):
            if isinstance(reference := contents.get(keyword), str):
                resolver.lookup(reference)
        for part in resource.subresources():
            if isinstance(part.contents, dict):
                _follow_references(part, resolver.in_subresource(part))


def _one_for_each_rule(errors: Iterable[Any]) -> Iterable[Any]:
    """`required` fails once for each absent key, and any of those errors shows them all."""
    return {(id(each.schema), each.validator, *each.path): each for each in errors}.values()


def _issues(error: Any) -> Iterator[Issue]:
    path, keyword, rule = tuple(error.absolute_path), error.validator, error.validator_value
    members = error.instance
    branches = [each for each in error.context if each.validator_value != "null"]
    if len({tuple(each.relative_schema_path)[:1] for each in branches}) == 1:  # an optional value
        for each in _one_for_each_rule(branches):
            yield from _issues(each)
    elif keyword == "required" and isinstance(rule, list):
        absent = (name for name in rule if name not in members)
        yield from (Issue("missing", (*path, name), message="Field required") for name in absent)
    elif keyword == "additionalProperties" and "patternProperties" not in error.schema:
        extras = (key for key in members if key not in error.schema.get("properties", ()))
        yield from (Issue("extra_forbidden", (*path, key), message="Extra key") for key in extras)
    else:
        kind = _PYDANTIC_NAMES.get(keyword, "value_error")
        if keyword == "type":
            kind = _type_error(rule if isinstance(rule, list) else [rule], members)
        yield Issue(kind, path, members, f"Breaks the schema's `{keyword or 'false'}`")


def _type_error(wanted: list[Any], value: Any) -> str:
    kind = next((_TYPE_ERRORS[each] for each in map(str, wanted) if each in _TYPE_ERRORS), "")
    if kind == "int_type" and isinstance(value, float):
        return "int_from_float"
    if kind in ("int_type", "float_type") and isinstance(value, str):
        is_numeral = value.removeprefix("-").replace(".", "", 1).isdecimal()
        return kind if is_numeral else "float_parsing"
    return kind or "value_error"
