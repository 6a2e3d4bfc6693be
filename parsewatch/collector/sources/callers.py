"""The line of the program's own code that asked a model."""

import sys
from functools import lru_cache
from pathlib import PurePath
from types import FrameType

_FAMILIES = ("langchain", "langgraph", "parsewatch")
_LIBRARIES = {
    *("openai", "anthropic", "instructor", "pydantic_ai", "pydantic_graph", "anyio"),
    *("tenacity", "wrapt", "openinference", "opentelemetry", "langfuse", "langsmith"),
    *sys.stdlib_module_names,
}


def calling_line(start: FrameType | None = None) -> str | None:
    """The nearest line on the stack that is neither a known library's, Python's nor ours."""
    frame: FrameType | None = start or sys._getframe(2)
    while frame:
        module = frame.f_globals.get("__name__", "")
        if (file := _own_file(module, frame.f_code.co_filename)) is not None:
            return f"{file}:{frame.f_lineno}" if file else None
        frame = frame.f_back
    return None


@lru_cache(maxsize=4096)
def _own_file(module: str, path: str) -> str | None:
    """A module as a path from its package. Empty for an event loop, above which is no caller."""
    package = module.partition(".")[0]
    if package == "asyncio":
        return ""
    if package.startswith(_FAMILIES) or package in _LIBRARIES:
        return None
    return "/".join(PurePath(path).parts[-module.count(".") - 1 :])
