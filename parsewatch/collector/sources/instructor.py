"""instructor, at the loop that asks, parses and asks again. Every kind of client passes it."""

import re
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from inspect import isasyncgen, isgenerator, unwrap
from typing import Any

from parsewatch.collector.sources.claims import Claim, open_claim
from parsewatch.collector.sources.exchanges.exchange import Exchange, Judgement
from parsewatch.collector.sources.exchanges.following import followed
from parsewatch.collector.sources.exchanges.open_calls import OpenCalls
from parsewatch.collector.sources.exchanges.taps import Tap
from parsewatch.collector.sources.patches import Patches
from parsewatch.libraries.hosting import provider_of_client
from parsewatch.libraries.introspection import field, lineage
from parsewatch.libraries.provider_bodies import read_body
from parsewatch.libraries.request_bodies import Request, messages_in
from parsewatch.libraries.responses import Response
from parsewatch.privacy.hashing import plain_copy

_OLDEST = (1, 14, 4)  # as 1.15.0 calls itself
_PROMPT_KEYS = ("messages", "input", "contents", "system", "instructions", "prompt")
_ADDED_BASES = {"ResponseSchema", "OpenAISchema"}


def attach(patches: Patches, calls: OpenCalls) -> None:
    version = getattr(sys.modules["instructor"], "__version__", "0")
    if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST:
        raise ImportError("it must be 1.15 or later")
    core, ending = (
        ("instructor.v2.core", "_v2") if find_spec("instructor.v2") else ("instructor.core", "")
    )

    def wrap_loops(module: Any) -> None:
        patches.wrap(module, f"retry_sync{ending}", partial(_loop, calls, module.Hooks))
        patches.wrap(module, f"retry_async{ending}", partial(_aloop, calls, module.Hooks))

    patches.on_import(f"{core}.patch", wrap_loops)


def _loop(calls: OpenCalls, hooks: Any, loop: Any, _: Any, args: Any, kwargs: Any) -> Any:
    run = calls.safely(_start, calls, hooks, kwargs, _Run.ask)
    if run is None:
        return loop(*args, **kwargs)
    try:
        result = loop(*args, **kwargs)
    except BaseException as error:
        calls.safely(run.end, error)
        raise
    return run.passed_on(result)


async def _aloop(calls: OpenCalls, hooks: Any, loop: Any, _: Any, args: Any, kwargs: Any) -> Any:
    run = calls.safely(_start, calls, hooks, kwargs, _Run.ask_async)
    if run is None:
        return await loop(*args, **kwargs)
    try:
        result = await loop(*args, **kwargs)
    except BaseException as error:
        calls.safely(run.end, error)
        raise
    return run.passed_on(result)


def _start(calls: OpenCalls, hooks_class: Any, kwargs: dict[str, Any], ask: Any) -> "_Run | None":
    """Puts the run between the loop and its client. Plain chat is left to the SDK's source."""
    if kwargs["response_model"] is None or open_claim():
        return None
    run = _Run(calls, kwargs)
    hooks = _Hooks(kwargs.get("hooks") or hooks_class(), lambda e: calls.safely(run.reject, e))
    kwargs.update(func=partial(ask, run), hooks=hooks)
    return run


class _Hooks:
    """The program's own hooks, which stay as they are, with an ear for parse errors."""

    def __init__(self, own: Any, on_parse_error: Callable[[Exception], None]) -> None:
        self._own, self._on_parse_error = own, on_parse_error

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def emit_parse_error(self, error: Exception, **details: Any) -> None:
        self._on_parse_error(error)
        self._own.emit_parse_error(error, **details)


class _Run:
    def __init__(self, calls: OpenCalls, kwargs: dict[str, Any]) -> None:
        self._calls, self._create = calls, kwargs["func"]
        self._schema = _users_class(kwargs["response_model"])
        shown_to_validators = (kwargs.get("context") or {}).values()
        self._material = [value for value in shown_to_validators if isinstance(value, str)]
        self._exchange: Exchange | None = None
        self._tap: Tap | None = None
        self._wants_tool = False

    def ask(self, /, *args: Any, **kwargs: Any) -> Any:
        self._calls.safely(self._begin, kwargs)
        try:
            with Claim():
                answer = self._create(*args, **kwargs)
        except Exception as error:
            self._calls.safely(self._fail, error)
            raise
        self._calls.safely(self._read, answer)
        return answer

    async def ask_async(self, /, *args: Any, **kwargs: Any) -> Any:
        self._calls.safely(self._begin, kwargs)
        try:
            with Claim():
                answer = await self._create(*args, **kwargs)
        except Exception as error:
            self._calls.safely(self._fail, error)
            raise
        self._calls.safely(self._read, answer)
        return answer

    def passed_on(self, result: Any) -> Any:
        if isgenerator(result) or isasyncgen(result):
            return followed(self._calls, result, self.end)
        self._calls.safely(self.end, None)
        return result

    def reject(self, error: BaseException | None) -> None:
        self._judge(False, error)

    def end(self, error: BaseException | None) -> None:
        if exchange := self._exchange:
            if error is None or isinstance(error, Exception):
                is_summary = "InstructorRetryException" in lineage(error)
                self._judge(error is None, error.__cause__ if error and is_summary else error)
            elif (response := exchange.response) and not exchange.has_ended:  # left unread
                call = next(iter(response.tool_calls), None)
                exchange.judgement = Judgement(None, "pydantic", self._schema, call=call)
            self._calls.end(exchange)
            self._calls.release(exchange)

    def _begin(self, kwargs: dict[str, Any]) -> None:
        is_retry = self._exchange is not None
        self.reject(None)  # no hook tells of a cut-off that is retried
        self._exchange = exchange = self._calls.begin()
        self._tap, self._wants_tool = None, bool(kwargs.get("tools") or kwargs.get("functions"))
        prompt = plain_copy({key: kwargs[key] for key in _PROMPT_KEYS if key in kwargs} or kwargs)
        model = kwargs.get("model") or kwargs.get("modelId")
        exchange.request = Request(
            messages=messages_in(prompt) or [prompt],
            material=self._material,
            model=model if isinstance(model, str) else None,
            temperature=kwargs.get("temperature"),
            wants_json=True,
            schema=self._schema,
        )
        exchange.provider = provider_of_client(
            _client_behind(self._create), exchange.request.model or ""
        )
        exchange.mechanism, exchange.is_held = "instructor" if is_retry else None, True

    def _fail(self, error: Exception) -> None:
        if exchange := self._exchange:
            exchange.fail(error)
            self._calls.end(exchange)

    def _read(self, answer: Any) -> None:
        """Now, since instructor goes on to write its running total of tokens into the answer."""
        if not (exchange := self._exchange):
            return
        exchange.response = Response()
        if "Response" in lineage(http_response := getattr(answer, "response", None)):
            exchange.response = None
            self._tap = Tap(self._calls, exchange, http_response)
            self._tap.has_judge = True
        elif hasattr(answer, "model_dump"):
            self._calls.stop_clock(exchange)
            read_body(exchange.response, answer.model_dump(warnings=False))

    def _judge(self, ok: bool, error: BaseException | None) -> None:
        exchange = self._exchange
        if exchange is None or exchange.has_ended:
            return
        if self._tap:
            self._tap.read_so_far()
        if response := exchange.response:
            call = next(iter(response.tool_calls), None)
            parser = "tools" if call or (self._wants_tool and not ok) else "pydantic"
            exchange.judgement = Judgement(ok, parser, self._schema, error, call)
        self._calls.end(exchange)


def _client_behind(create: Any) -> Any:
    if isinstance(create, partial):  # for the Responses API
        return create.keywords.get("client")
    method = unwrap(create, stop=lambda each: hasattr(each, "__self__"))
    return field(getattr(method, "__self__", None), "_client")


def _users_class(model: Any) -> Any:
    """instructor derives a class for each call, whose schema would be made anew each time."""
    while isinstance(model, type):
        names = {base.__name__ for base in model.__bases__[1:]}
        if original := vars(model).get("_original_model"):  # of a `Partial`
            model = original
        elif names & _ADDED_BASES and model.__name__ == model.__bases__[0].__name__:
            model = model.__bases__[0]
        else:
            return model
    return None
