"""What is known of a user's step: the function behind it, and what that must have done."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, MethodType
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from parsewatch.collector.sources.langchain.judges.json_readers import (
    Reading,
    catches_errors,
    reading_in,
)
from parsewatch.collector.sources.langchain.judges.step_results import is_users_model
from parsewatch.collector.sources.langchain.runs import Run
from parsewatch.libraries.introspection import descendants, field
from parsewatch.libraries.langchain_parsers import keys_of, schema_name

_READERS = {"loads", "model_validate_json"}
_TITLE = re.compile(r"validation errors? for (\w+)")

_past_schemas: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def function_of(runnable: Any) -> Any:
    """The function of a lambda or of a graph's node."""
    steps = field(runnable, "steps")
    inner = steps[0] if isinstance(steps, list) and steps else runnable
    return field(inner, "func") or field(inner, "afunc")


def note_parse(run: Run, schema: Any) -> None:
    """Remember that this step has turned an output into data."""
    with suppress(TypeError):  # no function, or one that takes no weak reference
        _past_schemas[function_of(run.runnable)] = schema


def has_parsed_before(run: Run) -> bool:
    with suppress(TypeError):
        return function_of(run.runnable) in _past_schemas
    return False


def json_reading(run: Run) -> Reading | None:
    """How the step reads its input as JSON, if it cannot return without doing so."""
    code = _code_of(run)
    return reading_in(code) if code and names_json_reader(run) else None


def names_json_reader(run: Run) -> bool:
    code = _code_of(run)
    return code is not None and not _READERS.isdisjoint(code.co_names)


def names_key(run: Run, key: str) -> bool:
    code = _code_of(run)
    return code is not None and (key in code.co_consts or key in code.co_names)


def may_swallow_errors(run: Run) -> bool:
    code = _code_of(run)
    return code is not None and catches_errors(code)


def schema_of_step(run: Run, output: str, error: object = "") -> Any:
    """The class against which a step, which is known to have judged an output, judged it."""
    named = set(_models_named_by(function_of(run.runnable)))
    if title := _TITLE.search(text := str(error)):
        titled = {model for model in named if schema_name(model) == title[1]} or _titled(title[1])
        return next(iter(titled)) if len(titled) == 1 else None
    if len(named) > 1 or "{" in output:
        named = {m for m in named if any(key in output or key in text for key in keys_of(m))}
    if len(named) == 1:
        return named.pop()
    return _past_schemas[function_of(run.runnable)] if has_parsed_before(run) else None


def _code_of(run: Run) -> CodeType | None:
    return getattr(function_of(run.runnable), "__code__", None)


def _models_named_by(function: Any) -> Iterator[type]:
    code = getattr(function, "__code__", None)
    values = [function.__globals__.get(name) for name in code.co_names] if code else [function]
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # a variable that has no value yet
            values.append(cell.cell_contents)
    for value in values:
        owner = value.__self__ if isinstance(value, MethodType) else value
        if isinstance(owner, type) and is_users_model(owner):
            yield owner


@lru_cache(maxsize=256)
def _titled(title: str) -> frozenset[type]:
    """The process's pydantic classes that sign their errors with this title."""
    return frozenset(model for model in descendants(BaseModel) if schema_name(model) == title)
