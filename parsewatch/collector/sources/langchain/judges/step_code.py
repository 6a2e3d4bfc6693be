"""What the code of a user's step shows about whether it parses, read without running it."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from parsewatch.collector.sources.langchain.runs import Run
from parsewatch.libraries.introspection import class_names, field

_JSON_READERS = {"loads", "model_validate_json", "validate_json", "parse_raw"}
_READERS = {*_JSON_READERS, "safe_load", "literal_eval", "fromstring", "model_validate"}
_PARSING_NAME = re.compile(r"pars|extract|valid|解析|校验|验证", re.IGNORECASE)


class StepCode(NamedTuple):
    parses: bool = False
    """The step calls something that parses, or its name says so."""
    reads_json: bool = False
    catches: bool = False
    """The step may have swallowed an error."""
    schema: type | None = None
    """The one pydantic class that the step names."""


def function_of(runnable: Any) -> Any:
    """The function of a lambda or of a graph's node."""
    steps = field(runnable, "steps")
    inner = steps[0] if isinstance(steps, list) and steps else runnable
    return field(inner, "func") or field(inner, "afunc")


def read_step(run: Run) -> StepCode:
    function = function_of(run.runnable)
    code = getattr(function, "__code__", None)
    names = {*code.co_names, code.co_name} if code else set()
    if not code or names.isdisjoint(_READERS):
        return StepCode(parses=not run.is_graph_node and bool(_PARSING_NAME.search(run.name or "")))
    values = [function.__globals__.get(name) for name in code.co_names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            values.append(cell.cell_contents)
    schemas = {value for value in values if isinstance(value, type) and is_users_model(value)}
    return StepCode(
        parses=True,
        reads_json=not names.isdisjoint(_JSON_READERS) and "repair" not in "".join(names),
        catches=bool(code.co_exceptiontable),
        schema=schemas.pop() if len(schemas) == 1 else None,
    )


def is_users_model(cls: type) -> bool:
    names = class_names(cls)
    is_own = not cls.__module__.startswith(("langchain", "langgraph"))
    return "BaseModel" in names and "Serializable" not in names and is_own


def model_class_of(value: Any) -> type | None:
    """The value's class, if it is an instance of one of the user's pydantic models."""
    return type(value) if is_users_model(type(value)) else None
