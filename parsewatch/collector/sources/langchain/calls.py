"""Linked responses, written out as observed calls."""

from collections.abc import Iterator

from parsewatch.collector.observations import ObservedAttempt, ObservedCall
from parsewatch.collector.sources.langchain.call_stack import field
from parsewatch.collector.sources.langchain.requests import template_wording
from parsewatch.collector.sources.langchain.runs import Response, Run, Verdict
from parsewatch.libraries.langchain_parsers import PLAIN_TEXT, schemas_differ

# Names that frameworks give, which say nothing about what a chain is for.
_STOCK_NAMES = {
    *("LangGraph", "TrustCall", "model", "agent", "generate_structured_response"),
    "check_sync_or_async",
}


def observed_calls(responses: list[Response]) -> Iterator[ObservedCall]:
    """Usually one. A verdict that came after the link may show that they were separate requests."""
    group: list[tuple[Response, Verdict]] = []
    for response in responses:
        if verdict := response.verdict:
            if group and _ends_call(group[-1][1], response, verdict):
                yield from _call(group)
                group = []
            group.append((response, verdict))
    yield from _call(group)


def _ends_call(last: Verdict, response: Response, verdict: Verdict) -> bool:
    if last.ok and not last.suspect:
        return True
    is_text = not response.reply.tool_calls
    return is_text and schemas_differ(last.schema, verdict.schema)


def _call(group: list[tuple[Response, Verdict]]) -> Iterator[ObservedCall]:
    attempts, schema, is_structured = [], None, False
    for response, verdict in group:
        attempts.append(_attempt(response, verdict, is_last=response is group[-1][0]))
        schema = schema or verdict.schema
        is_structured = is_structured or verdict.parser != PLAIN_TEXT
    if not is_structured:
        return
    attempts[0].mechanism = None
    first = group[0][0]
    rendering = first.request.rendering if first.request else None
    version = first.run.metadata.get("prompt_version")
    if version is None and rendering and rendering.template.metadata:
        version = rendering.template.metadata.get("prompt_version")
    yield ObservedCall(
        time=first.time,
        chain=chain_name(first.run, first.request.model_class if first.request else None),
        attempts=attempts,
        schema=schema,
        input=first.input,
        prompt=first.prompt,
        prompt_version=None if version is None else str(version),
        template=template_wording(rendering.template) if rendering else None,
    )


def _attempt(response: Response, verdict: Verdict, is_last: bool) -> ObservedAttempt:
    reply, metadata, calls = response.reply, response.run.metadata, verdict.tool_calls
    ok = verdict.ok if is_last else False
    text = reply.text if verdict.text is None else verdict.text
    return ObservedAttempt(
        output="\n".join([call.arguments for call in calls]) if calls else text,
        ok=ok,
        error=verdict.error if ok is False else None,
        parser="provider" if verdict.parser == PLAIN_TEXT else verdict.parser,
        # A patch is not an instance of the schema, so the schema can find nothing in it.
        findings=() if ok and response.mechanism == "patch" else None,
        model=_model_name(response),
        temperature=metadata.get("ls_temperature"),
        finish_reason=reply.finish_reason,
        latency_ms=response.latency_ms,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        tool_name=calls[0].name if calls else None,
        mechanism=response.mechanism,
        cached=reply.cached,
        repaired=verdict.repaired,
    )


def _model_name(response: Response) -> str | None:
    """The name that was asked for comes first: an error has no other, and must share its slice."""
    name = response.run.metadata.get("ls_model_name")
    if not name and response.request:
        parameters = response.request.parameters
        name = parameters.get("model") or parameters.get("model_name") or parameters.get("model_id")
    if isinstance(name, str) and name:
        return name
    return response.reply.model or (response.request.model_class if response.request else None)


def chain_name(innermost: Run, model_class: str | None = None) -> str | None:
    """The one in the metadata, else the nearest name that the user gave."""
    if stated := innermost.metadata.get("parsewatch_chain"):
        return str(stated)
    run: Run | None = innermost
    while run:
        if run.name and run.name != model_class and _is_given(run, run.name):
            return run.name
        run = run.parent
    return None


def _is_given(run: Run, name: str) -> bool:
    if name.startswith("Runnable") or name == type(run.runnable).__name__ or name in _STOCK_NAMES:
        return False
    if run.is_graph_node:
        return not run.parent or run.parent.name != "TrustCall"
    if run.kind == "model" or run.runnable is None:
        return run.kind != "parser"
    runnable = field(run.runnable, "bound") or run.runnable
    function = field(runnable, "func") or field(runnable, "afunc") or field(runnable, "_transform")
    if function and run.kind != "tool":
        return name != getattr(function, "__name__", None)
    return bool(field(runnable, "name")) or name != runnable.get_name()
