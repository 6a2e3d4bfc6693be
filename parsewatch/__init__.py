"""See why LLM structured output fails to parse, what retries cost, and whether a fix worked."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parsewatch.analysis.frames import read_attempts, read_calls, read_findings, read_types
    from parsewatch.analysis.predictor import Predictor
    from parsewatch.collector.context import context
    from parsewatch.collector.sources.langchain.handler import ParseWatch
    from parsewatch.collector.sources.watching import unwatch, watch
    from parsewatch.diagnosis import diagnose, repair
    from parsewatch.healing import heal
    from parsewatch.privacy import hash_input

__all__ = [
    "ParseWatch",
    "Predictor",
    "context",
    "diagnose",
    "hash_input",
    "heal",
    "read_attempts",
    "read_calls",
    "read_findings",
    "read_types",
    "repair",
    "unwatch",
    "watch",
]

# Each name is imported on first use, so an app pays only for the parts that it calls.
_MODULES = {
    "ParseWatch": "collector.sources.langchain.handler",
    "Predictor": "analysis.predictor",
    "context": "collector.context",
    "diagnose": "diagnosis",
    "hash_input": "privacy",
    "heal": "healing",
    "read_attempts": "analysis.frames",
    "read_calls": "analysis.frames",
    "read_findings": "analysis.frames",
    "read_types": "analysis.frames",
    "repair": "diagnosis",
    "unwatch": "collector.sources.watching",
    "watch": "collector.sources.watching",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'parsewatch' has no attribute {name!r}")
    try:
        globals()[name] = getattr(import_module(f"parsewatch.{_MODULES[name]}"), name)
    except ModuleNotFoundError as error:
        if error.name == "langchain_core":
            error.msg = f"parsewatch.{name} works on LangChain's chains: pip install langchain-core"
        raise
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
