"""Pydantic AI, at the hooks by which a run calls on its capabilities.

A capability of our own would have each run sort and bind them all anew, which costs as much as a
tracer. So each hook's `handler` is wrapped instead, which puts us within all of the program's.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_ai import Agent, ModelRetry, RunContext, UnexpectedModelBehavior
from pydantic_ai.capabilities import CombinedCapability

from parsewatch.collector.context import current_context
from parsewatch.collector.sources.callers import calling_line
from parsewatch.collector.sources.claims import Claim, open_claim
from parsewatch.collector.sources.exchanges.exchange import Exchange, Judgement
from parsewatch.collector.sources.exchanges.following import ending_by
from parsewatch.collector.sources.exchanges.joining import Joiner
from parsewatch.collector.sources.exchanges.noting import Exchanges
from parsewatch.collector.sources.patches import Patches, Wrapper
from parsewatch.libraries.exceptions import ValidationIssues
from parsewatch.libraries.introspection import causes, field, lineage
from parsewatch.libraries.pydantic_ai_messages import (
    provider_of,
    read_call,
    read_request,
    read_response,
)
from parsewatch.libraries.responses import Response, ToolCall
from parsewatch.privacy.hashing import plain_copy

_Handler = Callable[[Any], Awaitable[Any]]
_PROVIDERS_ERRORS = {"ModelAPIError", "APIError", "TransportError"}

_caller: ContextVar[str | None] = ContextVar("parsewatch_agents_caller", default=None)
"""A run's hooks are called in a task of their own, whose stack does not show it."""


def attach(patches: Patches, exchanges: Exchanges) -> None:
    if lacking := {"agent", "pending_messages"} - RunContext.__dataclass_fields__.keys():
        raise AttributeError(f"RunContext has no {min(lacking)}")
    runs = _Runs(exchanges)
    hooks: dict[str, Wrapper] = {
        "wrap_run": runs.wrap_run,
        "before_model_request": runs.before_model_request,
        "wrap_model_request": partial(runs.wrap, _Run.request),
        "after_model_request": runs.after_model_request,
        "wrap_tool_validate": partial(runs.wrap, _Run.judge_arguments),
        "wrap_output_validate": partial(runs.wrap, _Run.judge_output),
        "wrap_output_process": partial(runs.wrap, _Run.judge_output),
    }
    patches.wrap(Agent, "iter", _note_caller)
    for name, wrapper in hooks.items():
        patches.wrap(CombinedCapability, name, wrapper)
        if (is_needed := f"_has_{name}") in vars(CombinedCapability):  # or a run may skip the hook
            patches.replace(CombinedCapability, is_needed, True)


def _note_caller(start: Any, args: Any, kwargs: Any) -> Any:
    _caller.set(calling_line())
    return start(*args, **kwargs)


class _Runs:
    """The runs under way. Each goes by its queue of messages, since a program may repeat an id."""

    def __init__(self, exchanges: Exchanges) -> None:
        self._exchanges = exchanges
        self._runs: dict[int, _Run] = {}

    async def wrap_run(self, hook: Any, args: Any, kwargs: Any) -> Any:
        queue = field(_ctx_in(args, kwargs), "pending_messages")
        if queue is None or id(queue) in self._runs or open_claim():
            return await hook(*args, **kwargs)
        run = self._runs[id(queue)] = _Run(self._exchanges, args[0])
        try:
            return await hook(*args, **kwargs | {"handler": partial(run.run, kwargs["handler"])})
        finally:
            del self._runs[id(queue)]

    async def before_model_request(self, hook: Any, args: Any, kwargs: Any) -> Any:
        """After the program's own hooks, which may add messages, or ask a model for a summary."""
        asked = await hook(*args, **kwargs)
        if run := self._run_of(args[0], ctx := _ctx_in(args, kwargs)):
            self._exchanges.safely(run.begin, ctx, asked)
        return asked

    def after_model_request(self, hook: Any, args: Any, kwargs: Any) -> Any:
        run = self._run_of(args[0], _ctx_in(args, kwargs))
        reviewing = hook(*args, **kwargs)
        return run.review(reviewing, kwargs.get("response")) if run else reviewing

    def wrap(self, around: Any, hook: Any, args: Any, kwargs: Any) -> Any:
        if run := self._run_of(args[0], ctx := _ctx_in(args, kwargs)):
            kwargs = kwargs | {"handler": partial(around, run, ctx, **kwargs)}
        return hook(*args, **kwargs)

    def _run_of(self, root: Any, ctx: Any) -> "_Run | None":
        """None for a group of capabilities within the run's root, which has the same hooks."""
        run = self._runs.get(id(field(ctx, "pending_messages")))
        return run if run and run.root is root else None


def _ctx_in(args: Any, kwargs: Any) -> Any:
    return args[1] if len(args) > 1 else kwargs.get("ctx")


class _Run:
    """One run of an agent, on the caller's thread."""

    def __init__(self, exchanges: Exchanges, root: Any) -> None:
        self.root, self._exchanges = root, exchanges
        self._caller, self._context = _caller.get(), current_context()
        self._turns = _Turns(exchanges.joiner)
        self._claim = Claim(is_open=False)
        self._history: list[Any] = []
        self._has_asked = False

    async def run(self, handler: Callable[[], Awaitable[Any]]) -> Any:
        # A streamed request is made outside its hook's context, but within this one's.
        with self._claim:
            try:
                result = await handler()
            except BaseException as error:
                self._exchanges.safely(self._end, ending_by(error))
                raise
        self._exchanges.safely(self._end, None)
        return result

    def begin(self, ctx: Any, asked: Any) -> None:
        self._claim.is_open = True
        if self._has_asked:
            self._exchanges.later(self._turns.end_turn)
        self._has_asked = True
        exchange = self._exchanges.begin(self._caller, self._turns)
        exchange.context, exchange.mechanism = self._context, "agent"
        # An agent without a name takes its variable's.
        exchange.chain = None if ctx.agent.name == "agent" else ctx.agent.name
        exchange.request = read_request(asked, plain_copy)
        exchange.provider = provider_of(asked.model)
        self._exchanges.later(self._turns.begin_turn, exchange)

    async def request(self, ctx: Any, asked: Any, /, *, handler: _Handler, **_: Any) -> Any:
        try:
            response = await handler(asked)
        except Exception as error:
            self._exchanges.later(self._turns.fail, error)
            raise
        finally:
            self._claim.is_open = False
        self._exchanges.safely(self._copy_response, response)
        return response

    async def review(self, reviewing: Awaitable[Any], response: Any) -> Any:
        """These hooks run within the request's. They may ask a model, or refuse the answer."""
        was_open, self._claim.is_open = self._claim.is_open, False
        try:
            return await reviewing
        except Exception as error:
            if "RetryModelRequest" not in lineage(error):  # after which the turn goes on
                self._exchanges.safely(self._copy_response, response)
            raise
        finally:
            self._claim.is_open = was_open  # a fallback model may be asked next

    def judge_arguments(
        self, ctx: Any, arguments: Any, /, *, handler: _Handler, call: Any, **_: Any
    ) -> Awaitable[Any]:
        return self._judged(ctx, handler, arguments, call)

    def judge_output(
        self, ctx: Any, output: Any, /, *, handler: _Handler, output_context: Any, **_: Any
    ) -> Awaitable[Any]:
        call, is_object = output_context.tool_call, output_context.object_def is not None
        if not (call or is_object or output_context.has_function):
            return handler(output)  # any text would do
        return self._judged(ctx, handler, output, call)

    async def _judged(self, ctx: Any, judge: _Handler, output: Any, call: Any) -> Any:
        if ctx.partial_output:
            return await judge(output)
        self._claim.is_open = False  # a stream is judged before its request's hook returns
        try:
            value = await judge(output)
        except Exception as error:
            self._exchanges.safely(self._copy_ruling, ctx, call, output, error)
            raise
        self._exchanges.safely(self._copy_ruling, ctx, call, output, None)
        return value

    def _copy_response(self, response: Any) -> None:
        is_whole = field(response, "state") in (None, "complete")
        self._exchanges.later(self._turns.read, read_response(response), is_whole)

    def _copy_ruling(self, ctx: Any, call: Any, output: Any, error: Exception | None) -> None:
        self._history = ctx.messages
        text = output if call is None and isinstance(output, str) else ""
        self._exchanges.later(self._turns.note, call and read_call(call), text, error)

    def _end(self, error: BaseException | None) -> None:
        last = self._history[-1] if self._history else None
        self._exchanges.later(self._turns.end, error, last)


class _Turns:
    """What is made of a run, later. Several hooks judge a turn, so it ends when the next begins."""

    def __init__(self, joiner: Joiner) -> None:
        self._joiner = joiner
        self._exchange: Exchange | None = None
        self._judged = Response()
        self._rulings: dict[str | None, Exception | None] = {}
        """The error, if any, for each tool call that was judged, and under None for the text."""

    def begin_turn(self, exchange: Exchange) -> None:
        self._exchange = exchange

    def fail(self, error: Exception) -> None:
        if (exchange := self._unanswered()) and not (
            self._rulings or isinstance(error, ModelRetry)
        ):
            exchange.fail(error)
            self._joiner.stop_clock(exchange)

    def read(self, response: Response, is_whole: bool) -> None:
        if (exchange := self._unanswered()) and (is_whole or self._rulings):
            exchange.response = response
            self._joiner.stop_clock(exchange)

    def note(self, call: ToolCall | None, text: str, error: Exception | None) -> None:
        call_id = call.id if call else None
        if not self._rulings:
            self._judged = Response(text, (call,) if call else ())
        if self._rulings.get(call_id) is None:
            self._rulings[call_id] = _complaint_in(error)

    def end_turn(self, error: Exception | None = None) -> None:
        exchange, self._exchange = self._exchange, None
        rulings, self._rulings = self._rulings, {}
        if exchange:
            exchange.judgement = exchange.judgement or _judgement(exchange, rulings, error)
            self._joiner.end(exchange)

    def end(self, error: BaseException | None, last_message: Any) -> None:
        exchange = self._exchange
        if exchange and not (exchange.response or exchange.judgement):
            # An error that a stream's reader meets has cancelled the request's hook.
            if self._rulings:
                is_kept = field(last_message, "kind") == "response"
                exchange.response = read_response(last_message) if is_kept else self._judged
            elif isinstance(error, Exception) and lineage(error) & _PROVIDERS_ERRORS:
                self.fail(error)
        self.end_turn(error if isinstance(error, UnexpectedModelBehavior) else None)
        if exchange:
            self._joiner.close(exchange)

    def _unanswered(self) -> Exchange | None:
        """None where a hook of the program's has ended the step before any request began."""
        return self._exchange if self._exchange and self._exchange.latency_ms is None else None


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
