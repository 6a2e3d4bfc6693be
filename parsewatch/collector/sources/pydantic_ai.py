"""Pydantic AI, at the hooks by which a run calls on its capabilities.

A capability of our own would have each run sort and bind them all anew, which costs as much as a
tracer. So each hook's `handler` is wrapped instead, which puts us within all of the program's.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from msgspec import Struct
from pydantic import ValidationError
from pydantic_ai import Agent, ModelRetry, RunContext, UnexpectedModelBehavior
from pydantic_ai.capabilities import CombinedCapability

from parsewatch.collector.context import current_context
from parsewatch.collector.sizes import size_of
from parsewatch.collector.sources.callers import calling_line
from parsewatch.collector.sources.claims import Claim, open_claim
from parsewatch.collector.sources.exchanges.exchange import Exchange, Judgement
from parsewatch.collector.sources.exchanges.joining import Joiner
from parsewatch.collector.sources.exchanges.keeping import to_keep
from parsewatch.collector.sources.exchanges.noting import Exchanges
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

_Handler = Callable[[Any], Awaitable[Any]]
_PROVIDERS_ERRORS = {"ModelAPIError", "APIError", "TransportError"}

_caller: ContextVar[str | None] = ContextVar("parsewatch_agents_caller", default=None)
"""A run's hooks are called in a task of their own, whose stack does not show it."""


def attach(patches: Patches, exchanges: Exchanges) -> None:
    if lacking := {"agent", "pending_messages"} - RunContext.__dataclass_fields__.keys():
        raise AttributeError(f"RunContext has no {min(lacking)}")
    runs = _Runs(exchanges)
    hooks = {
        "before_model_request": _Run.before_request,
        "wrap_model_request": _Run.wrap_request,
        "after_model_request": _Run.after_request,
        "wrap_tool_validate": _Run.wrap_arguments,
        "wrap_output_validate": _Run.wrap_output,
        "wrap_output_process": _Run.wrap_output,
    }
    patches.on_undo(runs.lose_sight)
    patches.wrap(Agent, "iter", _note_caller)
    patches.wrap(CombinedCapability, "wrap_run", runs.wrap_run)
    for name, around in hooks.items():
        patches.wrap(CombinedCapability, name, partial(runs.wrap, around))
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
        queue = field(args[1] if len(args) > 1 else kwargs.get("ctx"), "pending_messages")
        if queue is None or id(queue) in self._runs or open_claim():
            return await hook(*args, **kwargs)
        run = self._runs[id(queue)] = _Run(self._exchanges, args[0])
        try:
            return await hook(*args, **kwargs | {"handler": partial(run.run, kwargs["handler"])})
        finally:
            del self._runs[id(queue)]

    def wrap(self, around: Any, hook: Any, args: Any, kwargs: Any) -> Any:
        """Passes by a group of capabilities within the run's root, which has the same hooks."""
        ctx = args[1] if len(args) > 1 else kwargs.get("ctx")
        run = self._runs.get(id(field(ctx, "pending_messages")))
        if run is None or run.root is not args[0]:
            return hook(*args, **kwargs)
        return around(run, ctx, hook, args, kwargs)

    def lose_sight(self) -> None:
        for run in [*self._runs.values()]:
            run.is_in_sight = False


class _Run:
    """One run of an agent, on the caller's thread."""

    def __init__(self, exchanges: Exchanges, root: Any) -> None:
        self.root, self._exchanges = root, exchanges
        self.is_in_sight = True
        """After `unwatch`, the error that ends it may be about a turn that was not seen."""
        self._caller, self._context = _caller.get(), current_context()
        self._claim = Claim(is_open=False)
        self._history: list[Any] = []
        self._turn: _Turn | None = None

    async def run(self, handler: Callable[[], Awaitable[Any]]) -> Any:
        # A streamed request is made outside its hook's context, but within this one's.
        with self._claim:
            try:
                result = await handler()
            except BaseException as error:
                self._exchanges.safely(self._end, error if self.is_in_sight else None)
                raise
        self._exchanges.safely(self._end, None)
        return result

    async def before_request(self, ctx: Any, hook: Any, args: Any, kwargs: Any) -> Any:
        """After the program's own hooks, which may add messages, or ask a model for a summary."""
        asked = await hook(*args, **kwargs)
        self._exchanges.safely(self._begin, ctx, asked)
        return asked

    def wrap_request(self, _: Any, hook: Any, args: Any, kwargs: Any) -> Any:
        kwargs["handler"] = partial(self._request, kwargs["handler"])
        return hook(*args, **kwargs)

    async def after_request(self, _: Any, hook: Any, args: Any, kwargs: Any) -> Any:
        """These hooks run within the request's. They may ask a model, or refuse the answer."""
        was_open, self._claim.is_open = self._claim.is_open, False
        try:
            return await hook(*args, **kwargs)
        except Exception as error:
            if "RetryModelRequest" not in lineage(error):  # after which the turn goes on
                self._exchanges.safely(self._copy_response, kwargs.get("response"))
            raise
        finally:
            self._claim.is_open = was_open  # a fallback model may be asked next

    def wrap_arguments(self, ctx: Any, hook: Any, args: Any, kwargs: Any) -> Any:
        kwargs["handler"] = partial(self._judged, ctx, kwargs["handler"], kwargs["call"])
        return hook(*args, **kwargs)

    def wrap_output(self, ctx: Any, hook: Any, args: Any, kwargs: Any) -> Any:
        wanted = kwargs["output_context"]
        if wanted.tool_call or wanted.object_def or wanted.has_function:  # else any text would do
            kwargs["handler"] = partial(self._judged, ctx, kwargs["handler"], wanted.tool_call)
        return hook(*args, **kwargs)

    def _begin(self, ctx: Any, asked: Any) -> None:
        self._claim.is_open = True
        self._hand_over(is_last=False)
        exchange = self._exchanges.begin(self._caller, self._claim)
        exchange.context, exchange.mechanism = self._context, "agent"
        name = ctx.agent.name  # an agent without one takes its variable's
        exchange.chain = None if name == "agent" else name
        exchange.request = read_request(asked, plain_copy)
        exchange.provider = provider_of(asked.model)
        self._turn = _Turn(exchange)

    async def _request(self, handler: _Handler, asked: Any) -> Any:
        try:
            response = await handler(asked)
        except Exception as error:
            self._exchanges.safely(self._fail, error)
            raise
        finally:
            self._claim.is_open = False
        self._exchanges.safely(self._copy_response, response)
        return response

    async def _judged(self, ctx: Any, judge: _Handler, call: Any, output: Any) -> Any:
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

    def _fail(self, error: Exception) -> None:
        if (turn := self._unanswered()) and not (turn.rulings or isinstance(error, ModelRetry)):
            turn.failure = error
            self._stop_clock(turn.exchange)

    def _copy_response(self, response: Any) -> None:
        is_whole = field(response, "state") in (None, "complete")
        if (turn := self._unanswered()) and (is_whole or turn.rulings):
            turn.exchange.response = read_response(response)
            self._stop_clock(turn.exchange)

    def _copy_ruling(self, ctx: Any, call: Any, output: Any, error: Exception | None) -> None:
        if (turn := self._turn) is None:
            return
        self._history, call_id = ctx.messages, call and call.tool_call_id
        if not (turn.rulings or turn.exchange.response):
            text = output if call is None and isinstance(output, str) else ""
            turn.judged = Response(text, (read_call(call),) if call else ())
        if turn.rulings.get(call_id) is None:
            turn.rulings[call_id] = None if error is None else _complaint_in(error)

    def _unanswered(self) -> "_Turn | None":
        """None where a hook of the program's has ended the step before any request began."""
        return self._turn if self._turn and self._turn.exchange.latency_ms is None else None

    def _stop_clock(self, exchange: Exchange) -> None:
        exchange.latency_ms = (self._exchanges.watcher.clock() - exchange.time) * 1000

    def _end(self, error: BaseException | None) -> None:
        if (turn := self._turn) is None:
            return
        if not (turn.exchange.response or turn.failure):
            # An error that a stream's reader meets has cancelled the request's hook.
            if turn.rulings:
                last = self._history[-1] if self._history else None
                is_kept = field(last, "kind") == "response"
                turn.exchange.response = read_response(last) if is_kept else turn.judged
            elif isinstance(error, Exception) and lineage(error) & _PROVIDERS_ERRORS:
                self._fail(error)
        # After a rejection it adds nothing, and holds the frames of the whole run.
        if isinstance(error, UnexpectedModelBehavior) and not any(turn.rulings.values()):
            turn.ending = error
        self._hand_over(is_last=True)

    def _hand_over(self, is_last: bool) -> None:
        turn, self._turn = self._turn, None
        if turn:
            self._exchanges.later(turn.end, self._exchanges.joiner, is_last, size=turn.size())


class _Turn(Struct):
    """Several hooks judge one request, so it is handed over when the next begins."""

    exchange: Exchange
    rulings: dict[str | None, BaseException | None] = {}
    """The error, if any, for each tool call that was judged, and under None for the text."""
    judged: Response | None = None
    """What was judged first, where that came before the whole response."""
    failure: Exception | None = None
    """What the request raised."""
    ending: Exception | None = None
    """Why the run gave up."""

    def size(self) -> int:
        errors = (self.failure, self.ending, *self.rulings.values())
        return size_of(self.exchange.request.messages, self.exchange.response, *errors)

    def end(self, joiner: Joiner, is_last: bool) -> None:
        exchange = self.exchange
        if self.failure:
            exchange.fail(self.failure)
        exchange.judgement = exchange.judgement or _judgement(exchange, self.rulings, self.ending)
        joiner.end(exchange)
        if is_last:
            joiner.close(exchange)
        else:  # or a flush might close the call before the next turn has begun
            exchange.is_held = True


def _complaint_in(error: Exception) -> BaseException | None:
    """Any other error, such as an output function's own, does not reject the answer."""
    for cause in causes(error):
        if isinstance(cause, ValidationError):
            return to_keep(cause)
        if isinstance(cause, ModelRetry):
            return ValidationIssues([{"loc": (), "msg": cause.message, "type": "value_error"}])
    return None


def _judgement(
    exchange: Exchange, rulings: dict[str | None, BaseException | None], ending: Exception | None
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
