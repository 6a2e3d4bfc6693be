"""Linked attempts, written out as observed calls."""

from parsewatch.collector.observations import ObservedAttempt, ObservedCall
from parsewatch.collector.recorder import Recorder
from parsewatch.collector.sizes import size_of
from parsewatch.collector.sources.langchain.runs import (
    Judgement,
    ModelRun,
    OpenAttempt,
    ParserRun,
    Run,
    ToolRun,
)
from parsewatch.libraries.hosting import provider_at
from parsewatch.libraries.introspection import field
from parsewatch.libraries.langchain_parsers import schemas_differ

# Names that frameworks give, which say nothing about what a chain is for.
_STOCK_NAMES = {
    *("LangGraph", "TrustCall", "model", "agent", "generate_structured_response"),
    "check_sync_or_async",
}


def calls_among(attempts: list[OpenAttempt]) -> list[list[OpenAttempt]]:
    """Usually one call. A judgement after the link may show that they were separate requests."""
    if len(attempts) == 1:
        return [attempts] if attempts[0].standing_judgement else []
    groups: list[list[OpenAttempt]] = []
    last = None
    for attempt in attempts:
        if judgement := attempt.judgement:
            if last is None or _ends_call(last, attempt, judgement):
                groups.append([])
            groups[-1].append(attempt)
            last = judgement
    return [group for group in groups if any(each.standing_judgement for each in group)]


def _ends_call(last: Judgement, attempt: OpenAttempt, judgement: Judgement) -> bool:
    if last.ok and last.certainty == "firm":
        return True
    is_text = not attempt.response.tool_calls
    return is_text and schemas_differ(last.schema, judgement.schema)


def submit(call: list[OpenAttempt], recorder: Recorder) -> None:
    """Most calls are one accepted attempt. Those are written out on the collector's thread."""
    first = call[0]
    if len(call) == 1 and first.judgement and first.judgement.ok:
        kept = first.input, first.prompt, first.response, first.run.metadata
        size = size_of(*kept, *first.other_texts)
        if request := first.request:
            request.messages = []  # the queue need not hold them, or their images
            if rendering := request.rendering:
                size += size_of(rendering.wording, rendering.template.partial_variables)
        recorder.submit_unwritten(_observed_call, call, size)
    else:
        recorder.submit(_observed_call(call))


def _observed_call(closed: list[OpenAttempt]) -> ObservedCall:
    first, last = closed[0], closed[-1]
    attempts, schema, requested = [], None, None
    for each in closed:
        if judgement := each.judgement:
            attempts.append(_attempt(each, judgement, each is last))
            # A judge knows the schema better than a failed request, which has only its JSON form.
            if judgement.parser == "provider":
                requested = requested or judgement.schema
            else:
                schema = schema or judgement.schema
    attempts[0].mechanism = None
    rendering = first.request.rendering if first.request else None
    version = first.run.metadata.get("prompt_version", first.run.context.prompt_version)
    if version is None and rendering:
        version = rendering.version
    return ObservedCall(
        time=first.time,
        chain=chain_name(first.run, first.request.model_class if first.request else None),
        attempts=attempts,
        schema=schema or requested or None,
        input=first.input,
        prompt=first.prompt,
        prompt_version=None if version is None else str(version),
        trace_id=first.trace_id or _root_id(first.run.tree.trace_id),
        labels=first.run.context.labels | (first.labels or {}),
        template=rendering.wording if rendering else None,
    )


def _root_id(key: object) -> str | None:
    if isinstance(key, int):
        digits = f"{key:032x}"  # as a UUID prints itself, at a third of the cost
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
    return key if isinstance(key, str) else None


def _attempt(attempt: OpenAttempt, judgement: Judgement, is_last: bool) -> ObservedAttempt:
    response, metadata, calls = attempt.response, attempt.run.metadata, judgement.tool_calls
    ok = judgement.ok if is_last else False
    request, text = attempt.request, judgement.text or response.text
    model = _model_name(attempt)
    asked_again = (attempt.input, attempt.prompt) if attempt.mechanism else ()
    return ObservedAttempt(
        output="\n".join([call.arguments for call in calls]) if calls else text,
        ok=ok,
        error=judgement.error if ok is False else None,
        parser=judgement.parser,
        # A patch is not an instance of the schema, so the schema can find nothing in it.
        findings=() if ok and attempt.mechanism == "patch" else None,
        input=[*asked_again, *attempt.other_texts] or None,
        was_enforced=(request.wants_json() or request.demands_tool_call()) if request else None,
        unedited=None if calls or judgement.text is None else response.text,
        edited=judgement.text or "",
        model=model,
        provider=_provider(attempt, model),
        temperature=metadata.get("ls_temperature"),
        latency_ms=attempt.latency_ms,
        tool_name=calls[0].name if calls else None,
        mechanism=attempt.mechanism,
        repaired=judgement.repaired,
        **response.facts(model),
    )


def _model_name(attempt: OpenAttempt) -> str | None:
    """The name that was asked for comes first: an error has no other, and must share its slice."""
    name = attempt.run.metadata.get("ls_model_name")
    if not name and attempt.request:
        parameters = attempt.request.parameters
        name = parameters.get("model") or parameters.get("model_name") or parameters.get("model_id")
    if isinstance(name, str) and name:
        return name
    return attempt.response.model or (attempt.request.model_class if attempt.request else None)


def _provider(attempt: OpenAttempt, model: str | None) -> str | None:
    """LangChain says `openai` of any server that OpenAI's client is pointed at."""
    provider: str | None = attempt.run.metadata.get("ls_provider")
    if provider != "openai" or not attempt.request:
        return provider
    address = getattr(field(attempt.request.model, "root_client"), "base_url", None)
    return provider_at(str(address), model or "") if address else provider


def chain_name(innermost: Run, model_class: str | None = None) -> str | None:
    """The chain named in the metadata or the context, else the nearest name that the user gave."""
    if stated := innermost.metadata.get("parsewatch_chain") or innermost.context.chain:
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
    if isinstance(run, ModelRun) or run.runnable is None:
        return not isinstance(run, ParserRun)
    runnable = field(run.runnable, "bound") or run.runnable
    function = field(runnable, "func") or field(runnable, "afunc") or field(runnable, "_transform")
    if function and not isinstance(run, ToolRun):
        return name != getattr(function, "__name__", None)
    return bool(field(runnable, "name")) or name != runnable.get_name()
