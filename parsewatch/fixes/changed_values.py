"""Where a parser's answer is not what the output says, or not what another parser made of it."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import RootModel, TypeAdapter

from parsewatch.diagnosis.causes.fields import field_name
from parsewatch.diagnosis.schema.compiled import ANYTHING, SchemaNode
from parsewatch.diagnosis.schema.validation import Validation


class Difference(NamedTuple):
    field: str
    before: Any
    after: Any

    @property
    def is_tidying(self) -> bool:
        """Whether a text has only lost the white space around it."""
        if not (isinstance(self.before, str) and isinstance(self.after, str)):
            return False
        return self.before.strip() == self.after


def plain(answer: Any) -> Any:
    """Objects as dicts under the keys that the model writes. No serialiser of the user's runs."""
    if isinstance(answer, RootModel):
        return plain(answer.root)
    if declared := getattr(type(answer), "model_fields", None):
        keys = {name: key_of(name, info) for name, info in declared.items()}
        return {keys.get(name, name): plain(each) for name, each in answer}
    if declared := getattr(type(answer), "__fields__", None):  # of pydantic 1
        return {each.alias: plain(getattr(answer, name)) for name, each in declared.items()}
    if is_dataclass(answer):
        return {each.name: plain(getattr(answer, each.name)) for each in fields(answer)}
    if isinstance(answer, Mapping):
        return {str(plain(key)): plain(each) for key, each in answer.items()}
    if isinstance(answer, list | tuple):
        return [plain(each) for each in answer]
    return answer.value if isinstance(answer, Enum) else answer


def key_of(name: str, info: Any) -> str:
    """A pydantic field's name in the JSON Schema."""
    aliases = getattr(info.validation_alias, "choices", [info.validation_alias])
    return next((alias for alias in aliases if isinstance(alias, str)), name)


def differences(
    before: Any, after: Any, node: SchemaNode, *, is_written: bool, field: str = ""
) -> Iterator[Difference]:
    """Both are `plain`. `is_written` says that `before` is the output's own JSON, unconverted."""
    branch = Validation().branch(node, before) if is_written else node.branches[0]
    if isinstance(before, dict) and isinstance(after, dict):
        if is_written and branch.properties:
            parts = branch.properties.items()
            defaults = {key: part.raw["default"] for key, part in parts if "default" in part.raw}
            # The old class ignored the other keys, and the new one may too.
            written = {k: v for k, v in before.items() if k in branch.properties}
            before = {k: v for k, v in defaults.items() if k in after} | written
        elif is_written and branch.others is ANYTHING:
            before = {k: v for k, v in before.items() if k in after}
        pairs: list[tuple[Any, Any, Any]] = [(k, v, after.get(k)) for k, v in before.items()]
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        pairs = [(n, *pair) for n, pair in enumerate(zip(before, after, strict=True))]
    else:
        if not (_says(before, after, node) if is_written else _is_same(before, after)):
            yield Difference(field, before, after)
        return
    for step, old, new in pairs:
        below = field_name(field, step, branch) if branch.raw else _joined(field, step)
        yield from differences(old, new, branch.child(step), is_written=is_written, field=below)


def _joined(field: str, step: str | int) -> str:
    return f"{field}[]" if isinstance(step, int) else f"{field}.{step}".removeprefix(".")


def _is_same(before: Any, after: Any) -> bool:
    is_nan = before != before and after != after
    return type(before) is type(after) and (is_nan or bool(before == after))


def _says(written: Any, value: Any, node: SchemaNode) -> bool:
    """Whether pydantic alone would make that value of what is written: 3 of "3", or a date."""
    if _is_same(written, value):
        return True
    if isinstance(value, set | frozenset) and isinstance(written, list):
        item = node.branches[0].others
        return all(any(_says(each, plain(v), item) for v in value) for each in written)
    was_text = isinstance(written, str) and node.raw and node.takes_any_text
    if was_text and isinstance(value, int | float) and len(node.branches) == 1:
        return False
    kind: type = type(value)
    try:
        return _is_same(_adapter(kind).validate_python(written), value)
    except Exception:  # Pydantic does not know the type, or makes no such value of the text.
        return not isinstance(value, int | float | str | None) and str(value) == str(written)


@lru_cache(maxsize=64)
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
