"""What is kept of a span until its trace is whole, and the tree that the steps then make."""

from __future__ import annotations

import re
from bisect import insort
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from parsewatch.collector.context import Context
from parsewatch.collector.sources.exchanges.exchange import Exchange
from parsewatch.collector.sources.traces.attributes import Attributes, as_text, decoded
from parsewatch.collector.sources.traces.dialects import Role
from parsewatch.collector.sources.traces.model_spans import request_of, response_of, stated_format
from parsewatch.collector.sources.traces.spans import Span

CLOCK_SECONDS = 0.002
"""JavaScript's spans start on whole milliseconds, so a step may seem to overlap the one before."""
_DEEPEST = 100
_TRACEBACK = "Traceback (most recent call last):"
_RAISED = re.compile(r"\n(?:\w+\.)*(?=[A-Z]\w*(?:: |$))", re.MULTILINE)
_SNAPSHOT = re.compile(r"-\d{4}-?\d\d-?\d\d$")
_CLIENT_OF_PROVIDER = re.compile(r"\.(?:chat|responses|messages|completion)$")


class Step(Struct, kw_only=True, eq=False):
    id: str
    parent_id: str | None = None
    role: Role = "other"
    name: str = ""
    start: float = 0.0
    end: float = 0.0
    error: str | None = None
    input: Any = None
    output: Any = None
    format: Any = None
    """The schema or response format that it asks of the models beneath it."""
    tool_call_id: str | None = None
    parent: Step | None = None
    models: list[ModelStep] = []
    """Those beneath it, in the order of their starts."""
    templates: list[Step] = []
    """Its children that are prompt templates, in the same order."""

    @property
    def is_template(self) -> bool:
        return self.name.endswith("PromptTemplate")

    def ancestors(self) -> Iterator[Step]:
        step = self.parent
        for _ in range(_DEEPEST):  # parents may go round in a circle
            if step is None:
                return
            yield step
            step = step.parent

    def follows(self, other: Step) -> bool:
        return self.start >= other.start and self.start + CLOCK_SECONDS >= other.end


class ModelStep(Step, kw_only=True, eq=False):
    exchange: Exchange
    values: list[Any]
    """What its prompt holds beside text: files, tools' arguments, a function's."""
    listed: list[Any] | None
    """Its response's content, if that is a list."""
    has_text: bool
    service: str | None
    is_langchains: bool
    is_partial: bool
    schema_text: str = ""
    """The schema as its prompt has it, where that is how the model was told."""
    retried: ModelStep | None = None


def step_of(span: Span) -> Step:
    attributes = Attributes(span.attributes)
    role = attributes.role
    common: dict[str, Any] = {
        "id": span.id,
        "parent_id": span.parent_id,
        "role": role,
        "start": span.start,
        "end": max(span.end, span.start),
        "error": _error_of(span, attributes),
    }
    if role == "model":
        return _model_step(span, attributes, common)
    if role == "tool":
        name, call_id = attributes.text("tool_name"), attributes.text("tool_call_id")
        return Step(name=name or span.name, tool_call_id=call_id, **common)
    return Step(
        name=attributes.text("name") or span.name,
        input=attributes.get("input"),
        output=attributes.get("output"),
        format=stated_format(attributes),
        **common,
    )


def _model_step(span: Span, attributes: Attributes, common: dict[str, Any]) -> ModelStep:
    metadata = attributes.metadata()
    response, has_text, listed = response_of(attributes)
    request, values = request_of(attributes, metadata)
    # An error names the model that was asked for, and a response its snapshot. They share a slice.
    request.model = request.model or (response.model and _SNAPSHOT.sub("", response.model))
    provider = _name(metadata.get("ls_provider")) or attributes.text("provider")
    exchange = Exchange(
        span.start,
        None,
        context=Context(
            _name(metadata.get("parsewatch_chain") or span.attributes.get("parsewatch.chain")),
            _name(metadata.get("prompt_version")) or attributes.text("prompt_version"),
        ),
        trace_id=span.trace_id,
        request=request,
        provider=provider and _CLIENT_OF_PROVIDER.sub("", provider),
        response=response,
        latency_ms=(span.end - span.start) * 1000,
    )
    return ModelStep(
        name=span.name,
        exchange=exchange,
        values=values,
        listed=listed,
        has_text=has_text and (common["error"] is None or bool(response.output)),
        service=span.service,
        is_partial=span.is_partial,
        is_langchains="ls_provider" in metadata,
        **common,
    )


def _name(value: Any) -> str | None:
    return None if value is None else str(decoded(value))


def _error_of(span: Span, attributes: Attributes) -> str | None:
    if span.error is None and span.attributes.get("langfuse.observation.level") != "ERROR":
        return None
    error = span.error or as_text(attributes.get("error"))
    if "\n" not in error:  # a table's cell may have its line breaks escaped
        error = error.replace("\\n", "\n")
    # LangChain writes the error's `repr` and then its traceback, which ends with its plain text.
    before, _, traceback = error.rpartition(_TRACEBACK)
    if before and (raised := _RAISED.search(traceback)):
        return traceback[raised.end() :]
    return before or error


def link(steps: dict[str, Step]) -> list[ModelStep]:
    """Give each step its parent and its models. A request that two tracers saw is listed once."""
    for step in [*steps.values()]:
        if step.parent_id and step.parent_id not in steps:  # its children are siblings all the same
            steps[step.parent_id] = Step(id=step.parent_id)
        step.parent = steps.get(step.parent_id or "")
        if step.parent and step.is_template:
            insort(step.parent.templates, step, key=lambda template: template.start)
    models = [step for step in steps.values() if isinstance(step, ModelStep)]
    doubles = set()
    for inner in models:
        for outer in inner.ancestors():
            if outer.role == "tool":
                break
            if isinstance(outer, ModelStep) and outer is not inner:
                doubles.add(inner if _shows_more(outer, inner) else outer)
    models = [model for model in models if model not in doubles]
    models.sort(key=lambda model: (model.start, model.end, model.id))
    for model in models:
        for ancestor in {*model.ancestors()}:
            ancestor.models.append(model)
    return models


def _shows_more(outer: ModelStep, inner: ModelStep) -> bool:
    """The inner span is the request itself, but a framework's may have the text that it lacks."""
    return bool(outer.exchange.request.messages) and not inner.exchange.request.messages
