"""instructor, at the loop that asks, parses and asks again. Every kind of client passes it."""

import re
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from inspect import unwrap
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from msgspec import Struct

from parsewatch.collector.sizes import size_of
from parsewatch.collector.sources.claims import Claim, open_claim
from parsewatch.collector.sources.exchanges.exchange import Exchange, Judgement
from parsewatch.collector.sources.exchanges.following import followed
from parsewatch.collector.sources.exchanges.joining import Joiner
from parsewatch.collector.sources.exchanges.keeping import to_keep
from parsewatch.collector.sources.exchanges.noting import Exchanges
from parsewatch.collector.sources.exchanges.taps import Tap
from parsewatch.collector.sources.patches import Patches
from parsewatch.libraries.hosting import Server, server_of
from parsewatch.libraries.introspection import field, lineage
from parsewatch.libraries.provider_bodies import read_body
from parsewatch.libraries.request_bodies import Request, messages_in
from parsewatch.libraries.responses import Response
from parsewatch.privacy.hashing import plain_copy

_OLDEST = (1, 14, 4)  # as 1.15.0 calls itself
_PROMPT_KEYS = ("messages", "input", "contents", "system", "instructions", "prompt")
_GENERATORS = (GeneratorType, AsyncGeneratorType)
_ADDED_BASES = {"ResponseSchema", "OpenAISchema"}


def attach(patches: Patches, exchanges: Exchanges) -> None:
    version = getattr(sys.modules["instructor"], "__version__", "0")
    if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST:
        raise ImportError("it must be 1.15 or later")
    core, ending = (
        ("instructor.v2.core", "_v2") if find_spec("instructor.v2") else ("instructor.core", "")
    )

    def wrap_loops(module: Any) -> None:
        patches.wrap(module, f"retry_sync{ending}", partial(_loop, exchanges, module.Hooks))
        patches.wrap(module, f"retry_async{ending}", partial(_aloop, exchanges, module.Hooks))

    patches.on_import(f"{core}.patch", wrap_loops)


def _loop(exchanges: Exchanges, hooks: Any, loop: Any, args: Any, kwargs: Any) -> Any:
    run = exchanges.safely(_start, exchanges, hooks, kwargs, _Run.ask)
    if run is None:
        return loop(*args, **kwargs)
    try:
        result = loop(*args, **kwargs)
    except BaseException as error:
        run.give_up(error)
        raise
    return run.passed_on(result)


async def _aloop(exchanges: Exchanges, hooks: Any, loop: Any, args: Any, kwargs: Any) -> Any:
    run = exchanges.safely(_start, exchanges, hooks, kwargs, _Run.ask_async)
    if run is None:
        return await loop(*args, **kwargs)
    try:
        result = await loop(*args, **kwargs)
    except BaseException as error:
        run.give_up(error)
        raise
    return run.passed_on(result)


def _start(
    exchanges: Exchanges, hooks_class: Any, kwargs: dict[str, Any], ask: Any
) -> "_Run | None":
    """Puts the run between the loop and its client. Plain chat is left to the SDK's source."""
    if kwargs["response_model"] is None or open_claim():
        return None
    run = _Run(exchanges, kwargs)
    hooks = _Hooks(kwargs.get("hooks") or hooks_class(), run.reject)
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
    """One run of the loop, on the caller's thread."""

    def __init__(self, exchanges: Exchanges, kwargs: dict[str, Any]) -> None:
        self._exchanges, self._create = exchanges, kwargs["func"]
        shown_to_validators = (kwargs.get("context") or {}).values()
        material = [value for value in shown_to_validators if isinstance(value, str)]
        self._attempts = _Attempts(exchanges.joiner, kwargs["response_model"], material)
        self._exchange: Exchange | None = None
        self._is_rejected = False

    def ask(self, /, *args: Any, **kwargs: Any) -> Any:
        self._exchanges.safely(self._begin, kwargs)
        try:
            with Claim():
                answer = self._create(*args, **kwargs)
        except Exception as error:
            self._exchanges.later(self._attempts.fail, error, size=size_of(error))
            raise
        self._exchanges.safely(self._copy, answer)
        return answer

    async def ask_async(self, /, *args: Any, **kwargs: Any) -> Any:
        self._exchanges.safely(self._begin, kwargs)
        try:
            with Claim():
                answer = await self._create(*args, **kwargs)
        except Exception as error:
            self._exchanges.later(self._attempts.fail, error, size=size_of(error))
            raise
        self._exchanges.safely(self._copy, answer)
        return answer

    def reject(self, error: BaseException | None) -> None:
        self._is_rejected = True
        kept = to_keep(error)
        self._exchanges.later(self._attempts.judge, False, kept, size=size_of(kept))

    def give_up(self, error: BaseException) -> None:
        """After a rejection the loop's error adds nothing, and holds every attempt's frames."""
        ending = None if self._is_rejected else to_keep(error)
        self._exchanges.later(self._attempts.end, ending, size=size_of(ending))

    def passed_on(self, result: Any) -> Any:
        if isinstance(result, _GENERATORS):
            return followed(self._exchanges, result, self._attempts.end)
        self._exchanges.later(self._attempts.end, None)
        return result

    def _begin(self, kwargs: dict[str, Any]) -> None:
        if self._exchange:
            self.reject(None)  # no hook tells of a cut-off that is retried
        self._is_rejected = False
        prompt = {key: plain_copy(kwargs[key]) for key in _PROMPT_KEYS if key in kwargs}
        model = kwargs.get("model") or kwargs.get("modelId")
        asked = _Asked(
            prompt or plain_copy(kwargs),
            model if isinstance(model, str) else None,
            kwargs.get("temperature"),
            bool(kwargs.get("tools") or kwargs.get("functions")),
            server_of(_client_behind(self._create)),
        )
        self._exchange = self._exchanges.begin()
        size = size_of(asked.prompt, self._attempts.material)
        self._exchanges.later(self._attempts.begin, self._exchange, asked, size=size)

    def _copy(self, answer: Any) -> None:
        """Now, since instructor goes on to write its running total of tokens into the answer."""
        if not self._exchange:
            return
        if hasattr(answer, "model_dump"):
            body, response = answer.model_dump(warnings=False), Response()
            self._exchanges.safely(read_body, response, body)
            self._exchanges.later(self._attempts.read, response, size=size_of(response))
        elif "Response" in lineage(http_response := getattr(answer, "response", None)):
            tap = Tap(self._exchanges, self._exchange, http_response)
            tap.has_judge = True
            self._exchanges.later(self._attempts.follow, tap)
        else:
            self._exchanges.later(self._attempts.read, None)


class _Asked(Struct):
    prompt: dict[str, Any]
    model: str | None
    temperature: float | None
    wants_tool: bool
    server: Server


class _Attempts:
    """What is made of a run, later."""

    def __init__(self, joiner: Joiner, response_model: Any, material: list[str]) -> None:
        self._joiner, self._schema, self.material = joiner, response_model, material
        self._exchange: Exchange | None = None
        self._tap: Tap | None = None
        self._wants_tool = False

    def begin(self, exchange: Exchange, asked: _Asked) -> None:
        exchange.mechanism, exchange.is_held = "instructor" if self._exchange else None, True
        self._exchange, self._tap, self._wants_tool = exchange, None, asked.wants_tool
        self._schema = _users_class(self._schema)
        exchange.request = Request(
            messages=messages_in(asked.prompt) or [asked.prompt],
            material=self.material,
            model=asked.model,
            temperature=asked.temperature,
            wants_json=True,
            schema=self._schema,
        )
        exchange.provider = asked.server.provider(asked.model or "")

    def fail(self, error: Exception) -> None:
        if exchange := self._exchange:
            exchange.fail(error)
            self._joiner.end(exchange)

    def read(self, response: Response | None) -> None:
        """None stands for an answer in no known form, which may be a stream."""
        if exchange := self._exchange:
            exchange.response = response or Response()
            if response:
                self._joiner.stop_clock(exchange)

    def follow(self, tap: Tap) -> None:
        self._tap = tap

    def judge(self, ok: bool, error: BaseException | None) -> None:
        exchange = self._exchange
        if exchange is None or exchange.has_ended:
            return
        if self._tap:
            self._tap.read_so_far()
        if response := exchange.response:
            call = next(iter(response.tool_calls), None)
            parser = "tools" if call or (self._wants_tool and not ok) else "pydantic"
            exchange.judgement = Judgement(ok, parser, self._schema, error, call)
        self._joiner.end(exchange)

    def end(self, error: BaseException | None) -> None:
        if exchange := self._exchange:
            if error is None or isinstance(error, Exception):
                is_summary = "InstructorRetryException" in lineage(error)
                self.judge(error is None, error.__cause__ if error and is_summary else error)
            elif (response := exchange.response) and not exchange.has_ended:  # left unread
                call = next(iter(response.tool_calls), None)
                exchange.judgement = Judgement(None, "pydantic", self._schema, call=call)
            self._joiner.end(exchange)
            self._joiner.release(exchange)


def _client_behind(create: Any) -> Any:
    if isinstance(create, partial):  # for the Responses API
        return create.keywords.get("client")
    method = create if _is_bound(create) else unwrap(create, stop=_is_bound)
    return field(getattr(method, "__self__", None), "_client")


def _is_bound(function: Any) -> bool:
    return hasattr(function, "__self__")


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
