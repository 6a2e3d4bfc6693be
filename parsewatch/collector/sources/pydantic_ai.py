"""Pydantic AI, by a capability that each run of an agent is given."""

from collections.abc import Awaitable
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_ai import Agent, ModelRetry, UnexpectedModelBehavior
from pydantic_ai.capabilities import AbstractCapability

from parsewatch.collector.context import current_context
from parsewatch.collector.sources.callers import calling_line
from parsewatch.collector.sources.claims import Claim, open_claim
from parsewatch.collector.sources.exchanges.exchange import Exchange, Judgement
from parsewatch.collector.sources.exchanges.open_calls import OpenCalls
from parsewatch.collector.sources.patches import Patches
from parsewatch.libraries.exceptions import ValidationIssues
from parsewatch.libraries.introspection import causes, field, lineage
from parsewatch.libraries.pydantic_ai_messages import (
    provider_of,
    read_call,
    read_request,
    read_response,
)
from parsewatch.libraries.responses import Response
from parsewatch.privacy.hashing import plain_copy

T = TypeVar("T")
_PROVIDERS_ERRORS = {"ModelAPIError", "APIError", "TransportError"}


def attach(patches: Patches, calls: OpenCalls) -> None:
    for hook in vars(_Parsewatch):
        if hook.startswith(("wrap_", "before_")) and not hasattr(AbstractCapability, hook):
            raise AttributeError(f"its capabilities have no {hook}")

    def add_capability(start: Any, agent: Any, args: Any, kwargs: Any) -> Any:
        if open_claim() is None:
            kwargs["capabilities"] = [
                *(kwargs.get("capabilities") or ()),
                _Parsewatch(calls, agent),
            ]
        return start(*args, **kwargs)

    patches.wrap(Agent, "iter", add_capability)


class _Parsewatch(AbstractCapability[Any]):
    _telemetry_internal = True  # it is not listed among the program's own in traces

    def __init__(self, calls: OpenCalls, agent: Any) -> None:
        self._run = _Run(calls, agent)
        self._safely = calls.safely

    async def wrap_run(self, ctx: Any, *, handler: Any) -> Any:
        # A streamed request is made outside its hook's context, but within this one's.
        with self._run.claim:
            try:
                result = await handler()
            except BaseException as error:
                self._safely(self._run.end, error)
                raise
        self._safely(self._run.end, None)
        return result

    async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
        """After the program's own hooks, which may add messages, or ask a model for a summary."""
        self._safely(self._run.begin, request_context)
        self._run.claim.is_open = True
        return request_context

    async def wrap_model_request(self, ctx: Any, *, request_context: Any, handler: Any) -> Any:
        run = self._run
        try:
            response = await handler(request_context)
        except Exception as error:
            self._safely(run.fail, error)
            raise
        finally:
            run.claim.is_open = False
        self._safely(run.read, response)
        return response

    async def wrap_tool_validate(
        self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        return await self._judged(ctx, handler(args), call, None)

    async def wrap_output_validate(
        self, ctx: Any, *, output_context: Any, output: Any, handler: Any
    ) -> Any:
        call, is_object = output_context.tool_call, output_context.object_def is not None
        if not (call or is_object or output_context.has_function):
            return await handler(output)  # any text would do
        return await self._judged(ctx, handler(output), call, output)

    wrap_output_process = wrap_output_validate

    async def _judged(self, ctx: Any, judging: Awaitable[T], call: Any, output: Any) -> T:
        if ctx.partial_output:
            return await judging
        self._run.claim.is_open = False  # a stream is judged before its request's hook returns
        try:
            value = await judging
        except Exception as error:
            self._safely(self._run.note, ctx.messages, call, output, error)
            raise
        self._safely(self._run.note, ctx.messages, call, output, None)
        return value


class _Run:
    """A response is judged by several hooks, so its exchange ends when the next one begins."""

    def __init__(self, calls: OpenCalls, agent: Any) -> None:
        self._calls, self._agent = calls, agent
        self._caller, self._context = calling_line(), current_context()
        self.claim = Claim(is_open=False)
        self._exchange: Exchange | None = None
        self._history: list[Any] = []
        self._judged = Response()
        self._rulings: dict[str | None, Exception | None] = {}
        """The error, if any, for each tool call that was judged, and under None for the text."""

    def begin(self, asked: Any) -> None:
        self._end_exchange(None)
        self._exchange = exchange = self._calls.begin(self)
        exchange.caller, exchange.context, exchange.mechanism = self._caller, self._context, "agent"
        # An agent without a name takes its variable's.
        exchange.chain = None if self._agent.name == "agent" else self._agent.name
        exchange.request = read_request(asked)
        exchange.request.messages = plain_copy(exchange.request.messages)
        exchange.provider = provider_of(asked.model)

    def fail(self, error: Exception) -> None:
        if (exchange := self._unanswered()) and not (
            self._rulings or isinstance(error, ModelRetry)
        ):
            exchange.fail(error)
            self._calls.stop_clock(exchange)

    def read(self, response: Any) -> None:
        is_whole = field(response, "state") in (None, "complete")
        if (exchange := self._unanswered()) and (is_whole or self._rulings):
            exchange.response = read_response(response)
            self._calls.stop_clock(exchange)

    def note(self, history: list[Any], call: Any, output: Any, error: Exception | None) -> None:
        call_id = field(call, "tool_call_id")
        if not self._rulings:
            self._history = history
            text = output if call is None and isinstance(output, str) else ""
            self._judged = Response(text, (read_call(call),) if call else ())
        if self._rulings.get(call_id) is None:
            self._rulings[call_id] = _complaint_in(error)

    def end(self, error: BaseException | None) -> None:
        exchange = self._exchange
        if exchange and not (exchange.response or exchange.judgement):
            # An error that a stream's reader meets has cancelled the request's hook.
            if self._rulings:
                last = self._history[-1]
                exchange.response = read_response(last) if last.kind == "response" else self._judged
            elif isinstance(error, Exception) and lineage(error) & _PROVIDERS_ERRORS:
                self.fail(error)
        self._end_exchange(error if isinstance(error, UnexpectedModelBehavior) else None)
        if exchange:
            self._calls.close(exchange)

    def _unanswered(self) -> Exchange | None:
        """None where a hook of the program's has ended the step before any request began."""
        return self._exchange if self._exchange and self._exchange.latency_ms is None else None

    def _end_exchange(self, error: Exception | None) -> None:
        exchange, self._exchange = self._exchange, None
        rulings, self._rulings = self._rulings, {}
        if exchange:
            exchange.judgement = exchange.judgement or _judgement(exchange, rulings, error)
            self._calls.end(exchange)


def _complaint_in(error: Exception | None) -> Exception | None:
    """Any other error, such as an output function's own, does not reject the answer."""
    for cause in causes(error):
        if isinstance(cause, ValidationError):
            return cause
        if isinstance(cause, ModelRetry):
            return ValidationIssues([{"loc": (), "msg": cause.message, "type": "value_error"}])
    return None


def _judgement(
    exchange: Exchange, rulings: dict[str | None, Exception | None], ending: Exception | None
) -> Judgement | None:
    """A rejected tool call if there is one, else an accepted one, else the text."""
    request, response = exchange.request, exchange.response
    if response is None:
        return None
    judgements = []
    for call in response.tool_calls:
        if call.id in rulings:
            error = rulings[call.id]
            judgements.append(
                Judgement(not error, "tools", request.tools.get(call.name), error, call)
            )
    if judgements:
        return min(judgements, key=lambda judgement: bool(judgement.ok))
    if None in rulings:
        parser = "pydantic" if request.wants_json else "custom"
        return Judgement(not rulings[None], parser, request.schema, rulings[None])
    demanded = exchange.demanded()
    if demanded and ending:
        demanded.ok, demanded.error = False, demanded.error or ending
    elif demanded and demanded.ok is None:
        demanded.parser = "json_schema"  # an output's tool is not named after its schema
    return demanded
