"""Finds, for each response in a trace, the span or the later prompt that shows its judgement."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import Any

from parsewatch.collector.sources.exchanges.exchange import Judgement
from parsewatch.collector.sources.exchanges.loops import added_text
from parsewatch.collector.sources.traces.attributes import as_text, decoded, object_in
from parsewatch.collector.sources.traces.model_spans import schema_in_prompt
from parsewatch.collector.sources.traces.steps import ModelStep, Step
from parsewatch.diagnosis.causes.providers import finish_in_error
from parsewatch.diagnosis.schema.compiled import compile_schema
from parsewatch.diagnosis.schema.error_issues import reported_issues
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.libraries.complaints import complaint_in
from parsewatch.libraries.exceptions import ValidationIssues
from parsewatch.libraries.finish_reasons import finish_of
from parsewatch.libraries.langchain_parsers import PLAIN_TEXT, kind_of
from parsewatch.libraries.output_forms import has_key, looks_structured, payload_in
from parsewatch.libraries.provider_errors import read_error
from parsewatch.libraries.responses import Response, ToolCall
from parsewatch.libraries.schema_wrappers import schema_within
from parsewatch.privacy.hashing import texts_in

MOST_LOOKED_BACK = 64

_ABOUT_AN_ANSWER = re.compile(
    r"OutputParser|OUTPUT_PARSING_FAILURE|StructuredOutput|JSONDecodeError|ValidationError|ZodError"
    r"|NoObjectGenerated|No object generated|Invalid json|Failed to parse|SyntaxError: .*JSON",
    re.IGNORECASE,
)
_INTERRUPTION = re.compile(r"(?:\w+\.)*(?:Cancel|Abort|KeyboardInterrupt|GeneratorExit|GraphInt)")
_RAISED_BY_CLIENT = "client_error"  # all that Anthropic's tracing says when `parse` raises
_MECHANISMS = {"validator": "instructor", "agent": "agent"}


def judge(steps: Iterable[Step], models: list[ModelStep]) -> None:
    """Leave a judgement on each exchange that has one. Nearer evidence comes first."""
    others = sorted(
        (step for step in steps if step.role != "model"), key=lambda step: (step.end, -step.start)
    )
    for model in models:
        _complete_request(model)
        if model.listed and _is_parsed_answer(model, others):
            _take_as_text(model)
        if model.error is not None:
            _judge_by_own_error(model, model.error)
    for step in others:
        if step.role == "tool":
            _judge_by_tool(step)
        elif not (step.models or step.is_template):
            _judge_by_reader(step)
    for number, model in enumerate(models):
        _judge_by_feedback(model, models[max(number - MOST_LOOKED_BACK, 0) : number])
    for step in others:
        if step.models and (step.error or step.role != "other" or _parser_kind(step)):
            _judge_from_above(step)
    for model in models:
        if model.error is None and not model.exchange.judgement:
            model.exchange.judgement = _by_request(model)


def _response(model: ModelStep) -> Response:
    return model.exchange.response or Response()


def _complete_request(model: ModelStep) -> None:
    request = model.exchange.request
    if model.parent and model.parent.format and not request.tools:
        request.wants_json = True
        request.schema = request.schema or schema_within(model.parent.format)
    if not request.schema and not request.demanded_tools and (found := schema_in_prompt(request)):
        request.schema, model.schema_text = found
    request.schema = _well_formed(request.schema)
    request.tools = {name: _well_formed(schema) for name, schema in request.tools.items()}


def _well_formed(schema: Any) -> Any:
    """Without `properties` that are no object, as after a mask. They constrain nothing."""
    if isinstance(schema, dict) and not isinstance(schema.get("properties", {}), dict):
        return {key: part for key, part in schema.items() if key != "properties"}
    return schema


def _is_parsed_answer(model: ModelStep, steps: list[Step]) -> bool:
    """Langfuse parses a text that is JSON, and `[{"text": "…"}]` is also how parts are written.

    It is the answer if the schema asks for such items, or if a parser returned or quoted it.
    """
    listed = model.listed or []
    schema = compile_schema(schema_text(model.exchange.request.schema))
    items = (item for branch in schema.branches for item in branch.child(0).branches)
    fields = {name for item in items for name in item.properties} if schema.allows("array") else ()
    are_items = (all(key in fields for key in each) for each in map(object_in, listed) if each)
    if any(are_items) and not _response(model).text.lstrip().startswith(("[", "```")):
        return True
    first = bisect_right(steps, model.start, key=lambda step: step.end)
    return any(
        _squeezed(as_text(listed)) in _squeezed(step.error)
        if step.error
        else _result_of(step, listed) == listed
        for step in steps[first : first + MOST_LOOKED_BACK]
        if _parser_kind(step) not in (None, PLAIN_TEXT)
    )


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _take_as_text(model: ModelStep) -> None:
    response = _response(model)
    response.text, response.tool_calls = as_text(model.listed), ()
    response.has_reasoning, model.has_text = False, True


def _by_request(model: ModelStep) -> Judgement | None:
    """With no judge, a response is held to what the trace shows of its request."""
    request, response = model.exchange.request, _response(model)
    if not model.has_text:
        has_ended_early = finish_of(response.finish_reason) not in (None, "stop")
        return _judgement(model, False) if request.demands_structure and has_ended_early else None
    may_lack_tools = model.is_partial or not request.tools
    if may_lack_tools and any(call.name not in request.tools for call in response.tool_calls):
        return None
    judgement = model.exchange.demanded()
    return (
        None
        if judgement and judgement.call and judgement.ok is None and not judgement.schema
        else judgement
    )


def _judgement(
    model: ModelStep,
    ok: bool,
    error: str | ValidationIssues | None = None,
    parser: str | None = None,
    call: ToolCall | None = None,
) -> Judgement:
    request, response = model.exchange.request, _response(model)
    if isinstance(error, str) and isinstance(issues := complaint_in(error), ValidationIssues):
        error = issues
    if not (response.tool_calls or request.demanded_tools):
        parser = parser or ("json_schema" if request.wants_json else "pydantic")
        return Judgement(ok, parser, request.schema, error or None)
    demanded = model.exchange.demanded() if request.tools else None
    call = call or (demanded.call if demanded else next(iter(response.tool_calls), None))
    schema = request.tools.get(call.name) if call else demanded and demanded.schema
    return Judgement(ok, "tools", schema, error or None, call)


def _is_about_an_answer(error: str) -> bool:
    return bool(
        _ABOUT_AN_ANSWER.search(error[:300]) or finish_in_error(error) or complaint_in(error)
    )


def _judge_by_own_error(model: ModelStep, error: str) -> None:
    exchange = model.exchange
    if _INTERRUPTION.match(error):
        return
    is_clients = error == _RAISED_BY_CLIENT and exchange.request.demands_structure
    if is_clients or (_is_about_an_answer(error) and not read_error(error).was_answered):
        exchange.judgement = _judgement(model, False, error, "json_schema")
        return
    exchange.fail(error)
    model.has_text = exchange.response is not None
    # The trace may not show that structure was asked for. A retry that is judged then does.
    exchange.judgement = exchange.judgement or Judgement(False, "provider", None, error)


def _earlier_models(step: Step) -> Iterator[list[ModelStep]]:
    """Those that had answered when the step began, latest first, under ever wider ancestors."""
    for ancestor in step.ancestors():
        last = bisect_right(ancestor.models, step.start, key=lambda model: model.start)
        near = ancestor.models[max(last - MOST_LOOKED_BACK, 0) : last]
        if found := [each for each in reversed(near) if step.follows(each) and each.error is None]:
            yield found


def _judge_by_tool(tool: Step) -> None:
    asked = (
        (model, call)
        for models in _earlier_models(tool)
        for model in models
        for call in _response(model).tool_calls
        if not call.has_run and call.name == tool.name
        if not (tool.tool_call_id and call.id) or tool.tool_call_id == call.id
    )
    model, call = next(asked, (None, None))
    if not (model and call) or model.exchange.judgement:
        return
    if tool.error is None:
        call.has_run = True
        if all(each.has_run for each in _response(model).tool_calls):
            model.exchange.judgement = _judgement(model, True)
    elif _is_about_its_fields(model, complaint_in(tool.error)):
        # Of several calls of one tool, the schema tells which it was, if no id does.
        named = call if tool.tool_call_id else None
        model.exchange.judgement = _judgement(model, False, tool.error, call=named)


def _is_about_its_fields(model: ModelStep, complaint: str | ValidationIssues | None) -> bool:
    """A tool's own code, or the app's, may validate other data than the response."""
    if complaint is None:
        return False
    request, response = model.exchange.request, _response(model)
    schemas = [request.tools.get(call.name) for call in response.tool_calls] or [request.schema]
    fields = {key for schema in schemas if schema for key in schema.get("properties", ())}
    issues = reported_issues(complaint)
    return not (issues and model.has_text) or any(
        not issue.path
        or issue.path[0] in fields
        or isinstance(issue.path[0], int)
        or has_key(response.output, issue.path[0])
        or (issue.type == "missing" and not fields)
        for issue in issues
    )


def _parser_kind(step: Step) -> str | None:
    if step.name == "StructuredOutputParser":  # JavaScript's validates with Zod
        return "pydantic"
    kind = kind_of(None, step.name)
    return kind if kind != "custom" or step.name.endswith("Parser") else None


def _judge_by_reader(step: Step) -> None:
    """A parser, or another step that failed to parse a response or returned what it holds."""
    kind = _parser_kind(step)
    if kind == PLAIN_TEXT or (step.error and _INTERRUPTION.match(step.error)):
        return
    if kind is None and not (_is_about_an_answer(step.error) if step.error else step.output):
        return
    model = _model_read_by(step, is_parser=kind is not None)
    if model is None or (kind is None and not step.error and not _returns_answer(step, model)):
        return
    earlier = model.exchange.judgement
    if earlier is None or (earlier.ok and step.error is not None):
        parser = kind or (earlier and earlier.parser) or ("custom" if step.error else None)
        model.exchange.judgement = _judgement(model, step.error is None, step.error, parser)


def _model_read_by(step: Step, *, is_parser: bool) -> ModelStep | None:
    nearest = None
    for models in _earlier_models(step):
        holders = [model for model in models if _holds(step.input, _response(model))]
        if holders:
            return next((each for each in holders if not each.exchange.judgement), holders[0])
        nearest = nearest or models[0]
    # The input may be hidden, or a step between them may have edited the text.
    return nearest if is_parser and nearest and not nearest.exchange.judgement else None


def _holds(given: Any, response: Response) -> bool:
    sought = (response.tool_calls[0].id if response.tool_calls else None) or response.text
    if not sought:
        return False
    if not isinstance(given, str):
        # Langfuse parses a text that is JSON.
        return any(sought in text for text in texts_in(given)) or sought in as_text(given)
    escaped = (escape(sought)[1:-1] for escape in (encode_basestring, encode_basestring_ascii))
    return sought in given or any(form in given for form in escaped)


def _returns_answer(step: Step, model: ModelStep) -> bool:
    """Whether the step gave back an object with the keys of the response's own JSON."""
    answer = decoded(payload_in(_response(model).text))
    if not (isinstance(answer, dict) and answer):
        return False
    result = _result_of(step, answer)
    if not isinstance(result, dict) or "response_metadata" in result or "lc" in result:
        return False
    if 2 * len(answer.keys() & result.keys()) < len(answer):
        return False
    # A schema that the trace shows is a stricter judge than a step that may only load JSON.
    return not model.exchange.request.schema


def _result_of(step: Step, answer: Any) -> Any:
    result = decoded(step.output)
    for wrapper in ("outputs", "output"):
        if isinstance(result, dict) and wrapper in result and wrapper not in answer:
            result = result[wrapper]
    return result


def _judge_by_feedback(model: ModelStep, before: list[ModelStep]) -> None:
    """A request that continues an earlier one may show the model what was wrong."""
    for earlier in reversed(before):
        exchange = earlier.exchange
        added = added_text(exchange, model.exchange.request) if model.follows(earlier) else None
        if added is None:
            continue
        judgement = exchange.judgement
        if (
            earlier.error is None
            and (judgement is None or judgement.ok)
            and _is_structured(earlier)
        ):
            complaint = complaint_in(added.replace(_response(earlier).output, "", 1))
            if _is_about_its_fields(earlier, complaint):
                parser = judgement.parser if judgement else None
                exchange.judgement = _judgement(earlier, False, complaint, parser)
        return


def _is_structured(model: ModelStep) -> bool:
    request, response = model.exchange.request, _response(model)
    is_asked = request.demands_structure or request.schema
    return bool(is_asked or response.tool_calls or looks_structured(response.text))


def _judge_from_above(step: Step) -> None:
    """A span that asks again until it is content, or one that failed over its last response."""
    if step.error and _INTERRUPTION.match(step.error):
        return
    own = [model for model in step.models if _is_asked_by(model, step)]
    if step.role == "validator":
        _judge_in_turn(step, own)
    elif step.role == "agent":
        _judge_in_turn(step, [model for model in own if _is_final_answer(model)])
    elif _parser_kind(step) and (first := _model_read_by(step, is_parser=True)):
        _judge_in_turn(step, [first, *own], "fixing_parser")
    elif step.error and own and not (last := own[-1]).exchange.judgement:
        complaint = complaint_in(step.error)
        is_its = (
            _is_about_its_fields(last, complaint) if complaint else not _response(last).tool_calls
        )
        is_latest = all(last.follows(other) for other in own[:-1])
        if is_its and is_latest and _is_structured(last) and _is_about_an_answer(step.error):
            last.exchange.judgement = _judgement(last, False, complaint or step.error)


def _is_asked_by(model: ModelStep, step: Step) -> bool:
    for ancestor in model.ancestors():
        if ancestor is step or ancestor.role in ("tool", "validator", "agent"):
            return ancestor is step
    return False


def _is_final_answer(model: ModelStep) -> bool:
    request = model.exchange.request
    calls = _response(model).tool_calls
    return request.demands_structure and (
        not calls or any(call.name in request.demanded_tools for call in calls)
    )


def _judge_in_turn(step: Step, models: list[ModelStep], mechanism: str | None = None) -> None:
    for earlier, model in zip([None, *models], models, strict=False):
        exchange, is_last = model.exchange, model is models[-1]
        if earlier:
            model.retried, exchange.mechanism = earlier, mechanism or _MECHANISMS[step.role]
        if model.error is None and not exchange.judgement:
            error = step.error if is_last else None
            ok = is_last and error is None
            exchange.judgement = _judgement(
                model, ok, error and (complaint_in(error) or error), "pydantic"
            )
        elif model.error is not None:
            exchange.request.wants_json |= not exchange.request.demanded_tools
