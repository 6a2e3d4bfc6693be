"""The model within what the user gave, so that `heal` sees each response before any parser."""

from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import (
    Runnable,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase

from parsewatch.libraries.introspection import lineage
from parsewatch.libraries.langchain_parsers import STRUCTURED_FORMAT
from parsewatch.libraries.schema_wrappers import schema_within


def without_parser(llm: Runnable[Any, Any]) -> Runnable[Any, Any]:
    """Takes off the parser that `with_structured_output` adds. The request stays the same."""
    if isinstance(llm, RunnableBindingBase):
        bound = without_parser(llm.bound)
        return llm if bound is llm.bound else llm.model_copy(update={"bound": bound})
    if isinstance(llm, RunnableWithFallbacks):
        fallbacks = [*map(without_parser, llm.fallbacks)]
        parts = {"runnable": without_parser(llm.runnable), "fallbacks": fallbacks}
        return llm.model_copy(update=parts)
    if isinstance(llm, RunnableSequence):
        *earlier, model, _ = llm.steps
        if isinstance(model, RunnableParallel):  # `include_raw`
            model = model.steps__.get("raw", model)
        if STRUCTURED_FORMAT in _bound_options(model):
            return RunnableSequence(*earlier, model) if earlier else model
    return llm


def at_temperature(llm: Runnable[Any, Any], temperature: float) -> Runnable[Any, Any]:
    """Ollama's client takes no such keyword, and `options` would replace all its settings."""
    if isinstance(llm, BaseLanguageModel) and lineage(llm) & {"ChatOllama", "OllamaLLM"}:
        return llm.model_copy(update={"temperature": temperature})
    if isinstance(llm, RunnableWithFallbacks):
        first, *others = (at_temperature(each, temperature) for each in llm.runnables)
        return llm.model_copy(update={"runnable": first, "fallbacks": others})
    if isinstance(llm, RunnableBindingBase):
        options = {name: value for name, value in llm.kwargs.items() if name != "temperature"}
        if isinstance(options.get("options"), dict):
            options["options"] = options["options"] | {"temperature": temperature}
        bound = at_temperature(llm.bound, temperature)
        return llm.model_copy(update={"bound": bound, "kwargs": options})
    return llm.bind(temperature=temperature)


def tool_names(llm: Runnable[Any, Any]) -> set[str]:
    schemas = map(schema_within, _bound_options(llm).get("tools") or ())
    return {schema["title"] for schema in schemas if schema and "title" in schema}


def _bound_options(llm: Runnable[Any, Any]) -> dict[str, Any]:
    if isinstance(llm, RunnableBindingBase):
        return _bound_options(llm.bound) | dict(llm.kwargs)
    return {}
