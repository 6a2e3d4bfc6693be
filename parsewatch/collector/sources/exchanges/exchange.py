"""One request to a model, what came back, and what was made of that."""

from __future__ import annotations

import json
from typing import Any

from msgspec import Struct, field

from parsewatch import forks
from parsewatch.collector.context import Context, current_context
from parsewatch.collector.observations import ObservedAttempt, ObservedCall
from parsewatch.libraries.finish_reasons import finish_of
from parsewatch.libraries.output_forms import has_call_tag, tool_called_in
from parsewatch.libraries.provider_bodies import json_object, read_body, read_rejected
from parsewatch.libraries.provider_errors import read_error
from parsewatch.libraries.request_bodies import Request
from parsewatch.libraries.responses import Response, ToolCall
from parsewatch.libraries.tracers import current_trace_id
from parsewatch.privacy.hashing import canonical


class Judgement(Struct):
    ok: bool | None
    """None leaves acceptance to be worked out from the output and the schema."""
    parser: str
    schema: Any = None
    error: BaseException | str | None = None
    call: ToolCall | None = None
    """The tool call that was judged, in place of the text."""


class Exchange(Struct, eq=False):
    time: float
    asker: Any
    """A weak reference to the thread, task or run that may ask again."""
    caller: str | None = None
    chain: str | None = None
    context: Context = field(default_factory=current_context)
    trace_id: str | None = field(default_factory=current_trace_id)
    request: Request = field(default_factory=Request)
    provider: str | None = None
    response: Response | None = None
    latency_ms: float | None = None
    judgement: Judgement | None = None
    """A judge may still give or change it after the exchange has ended, until its call closes."""
    previous: Exchange | None = None
    """The attempt before it. Until the exchange ends, that is only a candidate."""
    mechanism: str | None = None
    """What asked for it, where it is known to be a retry."""
    has_ended: bool = False
    is_held: bool = False
    """A retry of it may be under way."""
    retry_stream: Any = None
    """A weak reference to that retry's HTTP response, which its reader may close unread."""
    idle_since: float = 0.0

    @property
    def output(self) -> str:
        if self.judgement and self.judgement.call:
            return self.judgement.call.arguments
        return self.response.text if self.response else ""

    @property
    def awaits_retry(self) -> bool:
        if self.retry_stream is None:
            return self.is_held
        return (stream := self.retry_stream()) is not None and not stream.is_closed

    def call(self) -> list[Exchange]:
        """The attempts that lead to this one, from the first."""
        exchanges = [self]
        while earlier := exchanges[-1].previous:
            exchanges.append(earlier)
        return exchanges[::-1]

    def read(self, content: bytes | bytearray) -> None:
        """A whole body. A gateway may send its error, or a web page, as if it were a success."""
        body = json_object(content)
        if body is None:
            self.fail("APIResponseValidationError: the body is no JSON object")
        elif body.get("error") and not (body.get("choices") or body.get("output")):
            self.fail(f"APIError: {json.dumps({'error': body['error']}, ensure_ascii=False)}")
        else:
            read_body(response := Response(), body)
            self.response = response

    def fail(self, error: BaseException | str) -> None:
        """The request failed, perhaps since the server could not use what the model wrote."""
        request, failure = self.request, read_error(error)
        if failure.rejects_output and (request.demands_structure or request.tools):
            self.response = Response()
            read_rejected(self.response, failure.rejected_text)
            self.judgement = self.demanded() or Judgement(False, "tools")
            self.judgement.ok, self.judgement.error = False, error
        else:
            self.response = None
            if request.demands_structure or (self.mechanism and self.previous):
                self.judgement = Judgement(False, "provider", self._demanded_schema(), error)

    def demanded(self) -> Judgement | None:
        """What the request itself demanded of the response. None for plain chat."""
        request, response = self.request, self.response
        if response is None or response.finish_reason == "pause_turn":
            return None
        if calls := [*map(self._of_call, response.tool_calls)]:
            unfit = (each for each in calls if len(calls) > 1 and not self.accepts(each))
            return next(unfit, calls[0])
        if request.demanded_tools:
            return Judgement(False, "tools", self._demanded_schema())
        if request.tools:
            tools = {name: schema for name, schema in request.tools.items() if schema}
            name = tool_called_in(response.text, tools)
            is_malformed = finish_of(response.finish_reason) == "malformed"
            if name or is_malformed or has_call_tag(response.text):
                return Judgement(False, "tools", request.tools.get(name or ""))
        return Judgement(None, "json_schema", request.schema) if request.wants_json else None

    def accepts(self, judgement: Judgement) -> bool:
        """Without a judge the schema decides, which runs none of the user's validators."""
        if judgement.ok is not None or self.response is None:
            return bool(judgement.ok)
        text = judgement.call.arguments if judgement.call else self.response.text
        finish = None if judgement.call else self.response.finish_reason
        with forks.no_fork():
            from parsewatch.diagnosis import examine  # too slow an import for every process

            return examine(text, judgement.schema, finish_reason=finish, parser="json_schema").ok

    def _of_call(self, call: ToolCall) -> Judgement:
        tools = self.request.tools
        # The server may keep the tools, or let one without a schema stand for several.
        if call.name not in tools and tools and all(tools.values()):
            return Judgement(False, "tools", self._demanded_schema(), "Unknown tool", call)
        return Judgement(None, "tools", tools.get(call.name), call=call)

    def _demanded_schema(self) -> Any:
        demanded = self.request.demanded_tools
        return self.request.tools.get(demanded[0]) if len(demanded) == 1 else self.request.schema


def observed_call(last: Exchange) -> ObservedCall:
    judged = [(each, each.judgement) for each in last.call() if each.judgement]
    first = judged[0][0]
    # A judge knows the schema better than a request that failed.
    judgements = sorted(
        (judgement for _, judgement in judged), key=lambda v: v.parser == "provider"
    )
    return ObservedCall(
        time=first.time,
        chain=first.context.chain or first.chain,
        attempts=[_attempt(each, judgement, each is last) for each, judgement in judged],
        schema=next((judgement.schema for judgement in judgements if judgement.schema), None),
        input=canonical(first.request.messages),
        prompt=first.request.prompt(),
        prompt_version=first.context.prompt_version,
        trace_id=first.trace_id,
        labels=first.context.labels,
    )


def _attempt(exchange: Exchange, judgement: Judgement, is_last: bool) -> ObservedAttempt:
    request, response, output = exchange.request, exchange.response or Response(), exchange.output
    ok, model = judgement.ok if is_last else False, request.model or response.model
    is_more = exchange.previous or request.material  # than the call's input
    return ObservedAttempt(
        output=output,
        ok=ok,
        error=judgement.error,
        parser=judgement.parser,
        findings=() if ok and not output else None,  # a text that was not seen is not empty
        input=[*request.material, canonical(request.messages)] if is_more else None,
        model=model,
        provider=exchange.provider,
        temperature=request.temperature,
        latency_ms=exchange.latency_ms,
        tool_name=judgement.call.name if judgement.call else None,
        mechanism=exchange.mechanism if exchange.previous else None,
        **response.facts(model),
    )
