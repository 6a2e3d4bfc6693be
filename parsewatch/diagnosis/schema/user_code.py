"""What a pydantic class does that its JSON Schema does not tell."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from parsewatch.diagnosis.schema.text import CACHED_SCHEMAS
from parsewatch.diagnosis.schema.validation import Issue, Path

_SEE_RAW_INPUT = ("function-before", "function-wrap", "function-plain")
_LENIENT_SETTINGS = ("populate_by_name", "validate_by_name", "coerce_numbers_to_str")
_WHOLE = ""


class UserCode(NamedTuple):
    has_validators: bool
    lenient_keys: frozenset[str]
    """The keys under which the class may take more than its JSON Schema says."""
    reshaped_keys: frozenset[str] = frozenset()
    """The keys whose values the user's code sees before the class does."""
    other_keys: frozenset[str] = frozenset()
    """The names that the class reads beside those in its JSON Schema."""

    def reshapes(self, path: Path) -> bool:
        return (path[-1] if path else _WHOLE) in self.reshaped_keys

    @property
    def reads_other_keys(self) -> bool:
        return _WHOLE in self.lenient_keys

    def may_accept(self, issues: list[Issue]) -> bool:
        return self.reads_other_keys or all(self.lenient_keys & set(each.path) for each in issues)


_UNKNOWN = UserCode(True, frozenset([_WHOLE]))


@lru_cache(CACHED_SCHEMAS)
def user_code_of(cls: type | None) -> UserCode:
    core = getattr(cls, "__pydantic_core_schema__", None)
    if not isinstance(core, dict):
        return _version_1(cls) if hasattr(cls, "__fields__") else _UNKNOWN
    parts = list(_parts(core, _WHOLE))
    reshaped = frozenset(
        key for key, part in parts if part.get("type") in _SEE_RAW_INPUT or part.get("custom_init")
    )
    takes_other_keys = any(_takes_other_keys(part) for _, part in parts)
    return UserCode(
        any(_runs_user_code(part) for _, part in parts),
        reshaped | {_WHOLE} if takes_other_keys else reshaped,
        reshaped,
        frozenset(key for _, part in parts if takes_other_keys for key in _other_keys(part)),
    )


def _parts(schema: Any, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each part of a core schema, with the key of the field that it belongs to."""
    if isinstance(schema, list | tuple):
        for each in schema:
            yield from _parts(each, key)
    elif isinstance(schema, dict):
        yield key, schema
        for name, child in schema.items():
            if name == "fields" and isinstance(child, dict):
                for field_name, field in child.items():
                    yield from _parts(field, str(field.get("validation_alias", field_name)))
            elif name not in ("metadata", "serialization", "default"):
                yield from _parts(child, key)


def _takes_other_keys(part: dict[str, Any]) -> bool:
    has_several_aliases = isinstance(part.get("validation_alias"), list)
    return has_several_aliases or any(map(part.get, (*_LENIENT_SETTINGS, "custom_init")))


def _other_keys(part: dict[str, Any]) -> Iterator[str]:
    """The name and the aliases of each field that has an alias."""
    fields = part.get("fields")
    for name, field in fields.items() if isinstance(fields, dict) else ():
        if alias := field.get("validation_alias"):
            yield name
            for choice in alias if isinstance(alias, list) else ():
                yield str(choice[0] if isinstance(choice, list) else choice)


def _runs_user_code(part: dict[str, Any]) -> bool:
    is_validator = str(part.get("type")).startswith("function-")
    return bool(is_validator or part.get("post_init") or part.get("custom_init"))


def _version_1(cls: Any) -> UserCode:
    """Pydantic 1 has no core schema to read, so only a flat class is known to run nothing."""
    is_flat = "definitions" not in cls.schema()
    hooks = (cls.__validators__, cls.__pre_root_validators__, cls.__post_root_validators__)
    runs_code = any(hooks) or not is_flat
    return _UNKNOWN._replace(
        has_validators=runs_code,
        reshaped_keys=frozenset([_WHOLE] if runs_code else []),
        other_keys=frozenset(name for name, each in cls.__fields__.items() if each.alias != name),
    )
