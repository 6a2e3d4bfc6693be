"""What is known of a user's step: the function behind it, and what that must have done."""

import dis
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, MethodType
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from parsewatch.collector.sources.langchain.judges.step_results import is_users_model
from parsewatch.collector.sources.langchain.runs import Run
from parsewatch.libraries.introspection import descendants, field
from parsewatch.libraries.langchain_parsers import keys_of, schema_name

_READERS = {"loads", "model_validate_json"}
_READS_INPUT = re.compile(
    r"(?:\b(?:or|u)?json \.loads|\.model_validate_json)"
    r" INPUT(?: \.content| \.text)?(?: \.strip \(\))? \(\)"
)
_UNSEEN = ("PRECALL", "PUSH_NULL", "NOP")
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


def always_reads_json(run: Run) -> bool:
    """Whether the step hands its input, as it is, to a JSON reader before its first branch.

    Such a step cannot have returned without parsing, even where it keeps the error to itself.
    """
    code = getattr(function_of(run.runnable), "__code__", None)
    return code is not None and names_json_reader(run) and _opens_by_reading(code)


def names_json_reader(run: Run) -> bool:
    code = getattr(function_of(run.runnable), "__code__", None)
    return code is not None and not _READERS.isdisjoint(code.co_names)


def may_swallow_errors(run: Run) -> bool:
    code = getattr(function_of(run.runnable), "__code__", None)
    return code is not None and bool(code.co_exceptiontable)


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


@lru_cache(maxsize=256)
def _opens_by_reading(code: CodeType) -> bool:
    words = []
    given = next((name for name in code.co_varnames[: code.co_argcount] if name != "self"), None)
    for each in dis.get_instructions(code):
        is_input = each.argval == given and ("FAST" in each.opname or "DEREF" in each.opname)
        if each.opcode in dis.hasjrel or (is_input and each.opname.startswith("STORE")):
            break
        if each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            words.append(f".{each.argval}")
        elif each.opname not in _UNSEEN:
            words.append(
                "()" if each.opname == "CALL" else "INPUT" if is_input else str(each.argval)
            )
    return _READS_INPUT.search(" ".join(words)) is not None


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
