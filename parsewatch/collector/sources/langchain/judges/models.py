"""The model's own run, which opens an attempt and may fail it."""

from collections.abc import Iterator
from time import monotonic
from types import FrameType
from typing import Any

from parsewatch.collector.sources.callers import calling_line
from parsewatch.collector.sources.claims import stake_claim
from parsewatch.collector.sources.langchain.judges import graphs
from parsewatch.collector.sources.langchain.judges.unjudged import default_judgement
from parsewatch.collector.sources.langchain.open_calls import OpenCalls
from parsewatch.collector.sources.langchain.requests import Rendering, Request, start_rendering
from parsewatch.collector.sources.langchain.runs import Judgement, ModelRun, OpenAttempt, Run
from parsewatch.libraries.exceptions import schema_behind
from parsewatch.libraries.introspection import field, lineage
from parsewatch.libraries.langchain_messages import read_failure, read_result, refused_arguments
from parsewatch.libraries.langchain_parsers import PLAIN_TEXT, is_parser, kind_of, schema_of
from parsewatch.libraries.responses import Response, ToolCall

_DEEPEST_WRAPPING = 10


def begin(run: ModelRun) -> OpenAttempt:
    """Note what holds only at the moment at which a model is asked."""
    request, run.request, run.claim = run.request, None, stake_claim()
    run.attempt = attempt = OpenAttempt(run, run, request, run.options.clock(), monotonic())
    attempt.note_ids()
    return attempt


def note_result(run: ModelRun, result: Any) -> None:
    """The same for the moment at which it has answered. None stands for a failure."""
    if (attempt := run.attempt) and run.claim and attempt.latency_ms is None:
        run.claim.is_open = False
        attempt.latency_ms = (run.options.clock() - attempt.time) * 1000
        if result is not None:
            attempt.response = read_result(result)


def on_start(open_calls: OpenCalls, run: ModelRun, caller: FrameType | None) -> None:
    if "langgraph_node" in run.metadata:
        graphs.on_model_start(open_calls, run)
    attempt, parent = run.attempt or begin(run), run.parent
    if request := attempt.request:
        if parent is None or parent.parent or "RunnableSequence" not in parent.classes:
            request.caller = calling_line(caller)  # else it is the root's, which is known
        request.rendering = _rendering_behind(request, parent)
    open_calls.open(attempt)


def on_end(open_calls: OpenCalls, run: ModelRun, result: Any, error: BaseException | None) -> None:
    attempt = run.attempt
    if attempt is None or attempt.request is None:
        return
    note_result(run, result if error is None else None)
    open_calls.arrive(attempt)
    if error is None and not any(result.generations):
        error = ValueError("No generations were returned")  # LangChain fails later, on an index
    if error is not None:
        open_calls.judge(attempt, _failure_judgement(attempt, attempt.request, error, result))
        return
    # OpenAI's structured output starts no parser for a refusal.
    if attempt.response.finish_reason == "refusal" and (judgement := default_judgement(attempt)):
        open_calls.judge(attempt, judgement)


def _rendering_behind(request: Request, parent: Run | None) -> Rendering | None:
    outer = parent
    while outer:
        if outer.rendering and request.was_made_by(outer.rendering):
            return outer.rendering
        outer = outer.parent
    if parent and "LLMChain" in parent.classes:
        template = field(parent.runnable, "prompt")  # it is filled in without a run
        return start_rendering(template, parent.inputs) if template else None
    return None


def _failure_judgement(
    attempt: OpenAttempt, request: Request, error: BaseException, result: Any
) -> Judgement:
    if arguments := refused_arguments(error):
        schemas = request.tool_schemas()
        name = next(iter(schemas)) if len(schemas) == 1 else ""  # the error does not say which
        call = ToolCall(None, name, arguments, is_json=False)
        return Judgement(False, "tools", request.schema() or schemas.get(name), error, (call,))
    parser = _awaiting_parser(attempt.run)
    is_structured = bool(parser) or request.wants_json() or request.demands_tool_call()
    if (is_structured or request.tools) and (response := read_failure(error, result)):
        attempt.response = response
        return _rejection(request, response, error, schema_of(parser))
    schema = schema_of(parser) or request.schema()
    return Judgement(
        False, "provider", schema, error, certainty="firm" if is_structured else "tentative"
    )


def _rejection(
    request: Request, response: Response, error: BaseException, parsers_schema: Any
) -> Judgement:
    """The model did answer, and its server or its client would not pass the answer on."""
    calls, tools = response.tool_calls[:1], request.tool_schemas()
    is_call = bool(tools) and (bool(calls) or not request.has_response_format())
    called = request.tool_schema(calls[0].name if calls else None) if is_call else None
    schema = parsers_schema or called or request.schema()
    if is_call:
        return Judgement(False, "tools", schema, error, calls)
    return Judgement(False, "json_schema", schema or schema_behind(error), error, calls)


def _awaiting_parser(model_run: Run) -> Any:
    """The parser that a model's answer was on its way to, if it is a later step of a sequence."""
    for run in model_run.path():
        parent, step = run.parent, run.tag("seq:step:")
        if parent is None:
            break
        if own := field(parent.runnable, "output_parser"):
            return own if kind_of(own) != PLAIN_TEXT else None
        if step and "RunnableSequence" in lineage(parent.runnable):
            for later in _within(parent.runnable.steps[int(step) :], _DEEPEST_WRAPPING):
                if lineage(later) & {"BaseLanguageModel", "BasePromptTemplate"}:
                    return None
                if is_parser(later) and kind_of(later) != PLAIN_TEXT:
                    return later
    return None


def _within(holder: Any, depth: int) -> Iterator[Any]:
    """Each runnable that is held, and then those that it wraps."""
    if "Runnable" in lineage(holder):
        yield holder
        holder = getattr(holder, "__dict__", None)
    if depth and isinstance(holder, dict | list):
        for held in [*holder.values()] if isinstance(holder, dict) else holder:
            if not isinstance(held, str):
                yield from _within(held, depth - 1)
