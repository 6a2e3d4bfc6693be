"""The OpenAI and Anthropic SDKs, which one generator makes to one plan.

A client's `request` runs once across its HTTP retries, also for clients that exist already. Both
bodies are read as they went over the wire, so nothing of the program's is touched.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from operator import attrgetter
from typing import Any, get_origin

from msgspec import Struct

from parsewatch.collector.sizes import size_of
from parsewatch.collector.sources.callers import calling_line
from parsewatch.collector.sources.claims import Claim, open_claim
from parsewatch.collector.sources.exchanges.exchange import Exchange
from parsewatch.collector.sources.exchanges.following import followed
from parsewatch.collector.sources.exchanges.joining import Joiner
from parsewatch.collector.sources.exchanges.keeping import to_keep
from parsewatch.collector.sources.exchanges.noting import Exchanges
from parsewatch.collector.sources.exchanges.taps import Tap
from parsewatch.collector.sources.patches import Patches
from parsewatch.libraries.hosting import Server, server_of
from parsewatch.libraries.introspection import descendants, field
from parsewatch.libraries.provider_bodies import json_object
from parsewatch.libraries.request_bodies import read_request
from parsewatch.privacy.hashing import plain_copy

_ENDPOINTS = {"/chat/completions", "/responses", "/v1/messages"}
_FORMAT_NAMES = ("response_format", "text_format", "output_format")
_SEQUENCES = (list, tuple)
_contents = attrgetter("cell_contents")

_Verdict = tuple[BaseException | None] | None
"""What `parse` raised, if it has run."""


def attach_to_openai(patches: Patches, exchanges: Exchanges) -> None:
    helpers = {
        "chat._completions": ("ChatCompletionStream", "AsyncChatCompletionStream"),
        "responses._responses": ("ResponseStream", "AsyncResponseStream"),
    }
    _attach(patches, exchanges, "openai", helpers)


def attach_to_anthropic(patches: Patches, exchanges: Exchanges) -> None:
    helpers = {
        "_messages": ("MessageStream", "AsyncMessageStream"),
        "_beta_messages": ("BetaMessageStream", "BetaAsyncMessageStream"),
    }
    _attach(patches, exchanges, "anthropic", helpers)


def _attach(
    patches: Patches, exchanges: Exchanges, package: str, helpers: Mapping[str, tuple[str, ...]]
) -> None:
    def wrap_clients(module: Any) -> None:
        for base, wrapper in (module.SyncAPIClient, _request), (module.AsyncAPIClient, _arequest):
            patches.wrap(base, "_process_response", _keep_response)
            # OpenInference gives a subclass its own `request`, which would pass ours by.
            for cls in descendants(base):
                if cls is base or "request" in vars(cls):
                    patches.wrap(cls, "request", partial(wrapper, exchanges))

    def wrap_helpers(names: tuple[str, ...], module: Any) -> None:
        for name in names:
            patches.wrap(getattr(module, name), "__init__", partial(_start_helper, exchanges))

    patches.on_import(f"{package}._base_client", wrap_clients)
    for module, names in helpers.items():
        patches.on_import(f"{package}.lib.streaming.{module}", partial(wrap_helpers, names))


def _request(exchanges: Exchanges, send: Any, args: Any, kwargs: Any) -> Any:
    if outer := open_claim():
        return _stood_back(outer, send(*args, **kwargs), kwargs)
    with _Sending(exchanges, args, kwargs):
        return send(*args, **kwargs)


async def _arequest(exchanges: Exchanges, send: Any, args: Any, kwargs: Any) -> Any:
    if outer := open_claim():
        return _stood_back(outer, await send(*args, **kwargs), kwargs)
    with _Sending(exchanges, args, kwargs):
        return await send(*args, **kwargs)


def _stood_back(outer: Claim, answer: Any, kwargs: Any) -> Any:
    if kwargs.get("stream"):
        outer.is_open = False  # any further request is that of the stream's reader
    return answer


def _keep_response(process: Any, args: Any, kwargs: Any) -> Any:
    if isinstance(sending := open_claim(), _Sending):
        sending.http_response = kwargs.get("response")
    return process(*args, **kwargs)


class _Sending(Claim):
    """One run of `request`, on the caller's thread."""

    http_response: Any = None
    _exchange: Exchange | None = None
    _judge: "_Judge | None" = None
    _verdict: _Verdict = None

    def __init__(self, exchanges: Exchanges, args: Any, kwargs: Any) -> None:
        self.is_open, self._exchanges, self._client = True, exchanges, args[0]
        self._options = args[2] if len(args) > 2 else kwargs.get("options")
        exchanges.safely(self._begin)

    def __exit__(self, *raised: Any) -> None:
        super().__exit__()
        if self._exchange:
            self._exchanges.safely(self._end, self._exchange, raised[1])
        # `post_parser` holds this object, and so does the traceback of an error that is recorded.
        self._options = self._client = self.http_response = self._verdict = None
        if raised[1] is not None:
            self._exchange = None

    def _begin(self) -> None:
        options = self._options
        if options.method != "post" or options.url.partition("?")[0] not in _ENDPOINTS:
            return
        if callable(parse := options.post_parser):
            self._judge = _Judge(_closure_of(parse))
            # A function, since Bedrock's client would copy an object.
            vars(options)["post_parser"] = lambda raw: self._parse(parse, raw)
        may_be_chat = not (self._judge and self._judge.text_class)
        self._exchange = self._exchanges.begin(calling_line() if may_be_chat else None)

    def _parse(self, parse: Any, raw: Any) -> Any:
        """Within the request, or after it where the program has asked for the raw response."""
        self.is_open = False  # a validator may ask a model in its turn
        try:
            parsed = parse(raw)
        except Exception as error:
            self._on_parsed(to_keep(error))
            raise
        self._on_parsed(None)
        return parsed

    def _on_parsed(self, error: BaseException | None) -> None:
        if self._options is not None:
            self._verdict = (error,)
        elif self._judge and (exchange := self._exchange):
            rule_again, exchanges = self._judge.rule_again, self._exchanges
            exchanges.later(rule_again, exchanges, exchange, error, size=size_of(error))

    def _end(self, exchange: Exchange, error: BaseException | None) -> None:
        exchanges, http_response = self._exchanges, self.http_response
        request = field(error, "request") if http_response is None else http_response.request
        if request is None:
            if error is None:
                exchanges.watcher.recorder.drop("its response did not pass through the SDK")
            exchanges.later(exchanges.joiner.end, exchange)
            return
        given, body = self._options.json_data, field(request, "_content") or b""
        content = field(http_response, "_content")
        is_streamed = content is None and error is None
        sent = _Sent(
            body if body.startswith(b"{") else plain_copy(given),
            given.get("model") if isinstance(given, dict) else None,
            server_of(self._client),
            self._judge,
            self._verdict,
            content,
            error if isinstance(error, Exception) and not self._verdict else None,
            is_streamed,
        )
        size = len(body) if sent.body is body else size_of(sent.body)
        size += len(content or b"") + (0 if error is None else size_of(error))
        exchanges.later(sent.read, exchanges, exchange, size=size)
        if is_streamed:
            Tap(exchanges, exchange, http_response)


class _Sent(Struct):
    """What is kept of a request that has returned, to be read later."""

    body: Any
    """Its bytes, or a copy of its data if those are no JSON."""
    model: str | None
    """Bedrock and Vertex move it from the body to the URL."""
    server: Server
    judge: "_Judge | None"
    verdict: _Verdict
    content: bytes | None
    failure: Exception | None
    is_streamed: bool

    def read(self, exchanges: Exchanges, exchange: Exchange) -> None:
        try:
            self._fill_in(exchanges.joiner, exchange)
        finally:  # or a body that cannot be read would hold back the call before it
            if not self.is_streamed:
                exchanges.joiner.end(exchange)

    def _fill_in(self, joiner: Joiner, exchange: Exchange) -> None:
        body = (json_object(self.body) or {}) if isinstance(self.body, bytes) else self.body
        if body.get("background"):
            joiner.end(exchange)
            return
        request = exchange.request = read_request(body)
        if request.is_in_thread:
            request.tools = joiner.tools_of_thread(request.previous_id) | request.tools
        request.model = request.model or self.model
        exchange.provider = self.server.provider(request.model or "")
        if self.judge:
            self.judge.lend_classes(exchange)
        if self.failure:
            exchange.fail(self.failure)
        elif self.content is not None:
            exchange.read(self.content)
            if self.judge and self.verdict:
                self.judge.rule(exchange, *self.verdict)


def _start_helper(exchanges: Exchanges, start: Any, args: Any, kwargs: Any) -> None:
    """What `stream()` gives validates as it is read, long after the request has returned."""
    start(*args, **kwargs)
    exchanges.safely(_follow_helper, exchanges, args[0], kwargs)


def _follow_helper(exchanges: Exchanges, helper: Any, arguments: Mapping[str, Any]) -> None:
    if (tap := Tap.on(helper._raw_stream.response)) is None:
        return
    judge, exchange = _Judge(arguments.items()), tap.exchange
    if not (judge.text_class or judge.tool_classes):
        return
    exchanges.later(judge.lend_classes, exchange)

    def on_end(error: BaseException | None) -> None:
        if error is None or isinstance(error, Exception):
            tap.read_so_far()
            judge.rule(exchange, error)
        exchanges.joiner.end(exchange)

    helper._iterator, tap.has_judge = followed(exchanges, helper._iterator, on_end), True


class _Judge:
    """The classes by which `parse` or `stream` validates, found among its variables."""

    def __init__(self, variables: Iterable[tuple[str, Any]]) -> None:
        self.text_class: Any = None
        self.tool_classes: dict[str, Any] = {}
        for name, value in variables:
            if isinstance(value, _SEQUENCES) and value:
                tools = (each.get("function", each) for each in value if isinstance(each, dict))
                self.tool_classes |= {t["name"]: cls for t in tools if (cls := field(t, "model"))}
            elif name in _FORMAT_NAMES and (isinstance(value, type) or get_origin(value)):
                self.text_class = value

    def lend_classes(self, exchange: Exchange) -> None:
        """They say more than the schemas that were sent: Anthropic's have no bounds."""
        request = exchange.request
        if self.text_class:
            request.schema, request.wants_json = self.text_class, True
        request.tools.update(self.tool_classes)

    def rule(self, exchange: Exchange, error: BaseException | None) -> None:
        judgement = exchange.judgement if exchange.has_ended else exchange.demanded()
        if judgement is None or exchange.response is None:
            return
        if error is not None:
            judgement.ok, judgement.error = False, error
        elif judgement.call:
            if judgement.ok is None and judgement.call.name in self.tool_classes:
                judgement.ok = True
        elif self.text_class and judgement.ok is None:
            response = exchange.response
            judgement.ok = bool(response.text) and response.finish_reason != "refusal"
        exchange.judgement = judgement

    def rule_again(
        self, exchanges: Exchanges, exchange: Exchange, error: BaseException | None
    ) -> None:
        """On a raw response, which the schema has judged in the meantime."""
        if exchange.has_ended:
            self.rule(exchange, error)
            exchanges.joiner.release(exchange)


def _closure_of(function: Any) -> Iterable[tuple[str, Any]]:
    cells = getattr(function, "__closure__", None) or ()
    names = function.__code__.co_freevars if cells else ()
    return zip(names, map(_contents, cells), strict=True)
