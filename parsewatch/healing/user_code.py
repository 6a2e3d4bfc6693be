"""Which code of the user's a pydantic class runs, so that `heal` runs it only once."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from parsewatch.diagnosis.schema.text import CACHED_SCHEMAS
from parsewatch.diagnosis.schema.validation import Issue

_SEE_RAW_INPUT = ("function-before", "function-wrap", "function-plain")
_LENIENT_SETTINGS = ("populate_by_name", "validate_by_name", "coerce_numbers_to_str")
_WHOLE = ""


class UserCode(NamedTuple):
    has_validators: bool
    lenient_keys: frozenset[str]
    """The keys under which the class may take more than its JSON Schema says."""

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
    lenient = {key for key, part in parts if part.get("type") in _SEE_RAW_INPUT}
    if any(_takes_other_keys(part) for _, part in parts):
        lenient.add(_WHOLE)
    return UserCode(any(_runs_user_code(part) for _, part in parts), frozenset(lenient))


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


def _runs_user_code(part: dict[str, Any]) -> bool:
    is_validator = str(part.get("type")).startswith("function-")
    return bool(is_validator or part.get("post_init") or part.get("custom_init"))


def _version_1(cls: Any) -> UserCode:
    """Pydantic 1 has no core schema to read, so only a flat class is known to run nothing."""
    is_flat = "definitions" not in cls.schema()
    hooks = (cls.__validators__, cls.__pre_root_validators__, cls.__post_root_validators__)
    return _UNKNOWN._replace(has_validators=any(hooks) or not is_flat)
