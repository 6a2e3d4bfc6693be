"""The OpenAI and Anthropic SDKs, which one generator makes to one plan.

A client's `request` runs once across its HTTP retries, also for clients that exist already. Both
bodies are read as they went over the wire, so nothing of the program's is touched.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, get_origin

from parsewatch.collector.sources.claims import Claim, open_claim
from parsewatch.collector.sources.exchanges.exchange import Exchange
from parsewatch.collector.sources.exchanges.following import followed
from parsewatch.collector.sources.exchanges.open_calls import OpenCalls
from parsewatch.collector.sources.exchanges.taps import Tap
from parsewatch.collector.sources.patches import Patches
from parsewatch.libraries.hosting import provider_of_client
from parsewatch.libraries.introspection import descendants, field
from parsewatch.libraries.provider_bodies import json_object
from parsewatch.libraries.request_bodies import read_request
from parsewatch.privacy.hashing import plain_copy

_ENDPOINTS = {"/chat/completions", "/responses", "/v1/messages"}
_FORMAT_NAMES = ("response_format", "text_format", "output_format")


def attach_to_openai(patches: Patches, calls: OpenCalls) -> None:
    helpers = {
        "chat._completions": ("ChatCompletionStream", "AsyncChatCompletionStream"),
        "responses._responses": ("ResponseStream", "AsyncResponseStream"),
    }
    _attach(patches, calls, "openai", helpers)


def attach_to_anthropic(patches: Patches, calls: OpenCalls) -> None:
    helpers = {
        "_messages": ("MessageStream", "AsyncMessageStream"),
        "_beta_messages": ("BetaMessageStream", "BetaAsyncMessageStream"),
    }
    _attach(patches, calls, "anthropic", helpers)


def _attach(
    patches: Patches, calls: OpenCalls, package: str, helpers: Mapping[str, tuple[str, ...]]
) -> None:
    def wrap_clients(module: Any) -> None:
        for base, wrapper in (module.SyncAPIClient, _request), (module.AsyncAPIClient, _arequest):
            patches.wrap(base, "_process_response", _keep_response)
            # OpenInference gives a subclass its own `request`, which would pass ours by.
            for cls in descendants(base):
                if cls is base or "request" in vars(cls):
                    patches.wrap(cls, "request", partial(wrapper, calls))

    def wrap_helpers(names: tuple[str, ...], module: Any) -> None:
        for name in names:
            patches.wrap(getattr(module, name), "__init__", partial(_start_helper, calls))

    patches.on_import(f"{package}._base_client", wrap_clients)
    for module, names in helpers.items():
        patches.on_import(f"{package}.lib.streaming.{module}", partial(wrap_helpers, names))


def _request(calls: OpenCalls, send: Any, client: Any, args: Any, kwargs: Any) -> Any:
    with _Sending(calls, client, args, kwargs):
        return send(*args, **kwargs)


async def _arequest(calls: OpenCalls, send: Any, client: Any, args: Any, kwargs: Any) -> Any:
    with _Sending(calls, client, args, kwargs):
        return await send(*args, **kwargs)


def _keep_response(process: Any, _: Any, args: Any, kwargs: Any) -> Any:
    if isinstance(claim := open_claim(), _OwnClaim):
        claim.http_response = kwargs.get("response")
    return process(*args, **kwargs)


class _OwnClaim(Claim):
    http_response: Any = None


class _Sending:
    """One run of `request`."""

    def __init__(self, calls: OpenCalls, client: Any, args: Any, kwargs: Any) -> None:
        self._calls, self._client = calls, client
        self._options = args[1] if len(args) > 1 else kwargs.get("options")
        self._is_stream = kwargs.get("stream")
        self._outer_claim, self._claim = open_claim(), _OwnClaim()
        self._exchange: Exchange | None = None
        self._judge: _Judge | None = None
        self._parsed: tuple[BaseException | None] | None = None

    def __enter__(self) -> None:
        if not self._outer_claim:
            self._exchange = self._calls.safely(self._begin)
            self._claim.__enter__()

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if outer := self._outer_claim:
            if self._is_stream and error is None:
                outer.is_open = False  # any further request is that of the stream's reader
            return
        self._claim.__exit__()
        if self._exchange:
            self._calls.safely(self._end, self._exchange, error)

    def _begin(self) -> Exchange | None:
        options = self._options
        if options.method != "post" or options.url.partition("?")[0] not in _ENDPOINTS:
            return None
        if callable(parse := options.post_parser):
            self._judge = _Judge(_closure_of(parse))
            # A function, since Bedrock's client would copy an object.
            options.post_parser = lambda raw: self._parse(parse, raw)
        return self._calls.begin()

    def _parse(self, parse: Any, raw: Any) -> Any:
        self._claim.is_open = False  # a validator may ask a model in its turn
        try:
            parsed = parse(raw)
        except Exception as error:
            self._calls.safely(self._on_parsed, error)
            raise
        self._calls.safely(self._on_parsed, None)
        return parsed

    def _on_parsed(self, error: BaseException | None) -> None:
        """Within the request, or after it where the program has asked for the raw response."""
        self._parsed = (error,)
        if self._judge and self._exchange and self._exchange.has_ended:
            self._judge.rule(self._exchange, error)
            self._calls.release(self._exchange)

    def _end(self, exchange: Exchange, error: BaseException | None) -> None:
        options, self._options = self._options, None  # they hold this object, by `post_parser`
        http_response, self._claim.http_response = self._claim.http_response, None
        sent = field(error, "request") if http_response is None else http_response.request
        body = json_object(field(sent, "_content") or b"") or plain_copy(options.json_data)
        if sent is None or body.get("background"):
            if error is None and sent is None:
                self._calls.watcher.recorder.drop("its response did not pass through the SDK")
            self._calls.end(exchange)
            return
        request = exchange.request = read_request(body)
        if request.is_in_thread:
            request.tools = self._calls.tools_of_thread(request.previous_id) | request.tools
        if request.model is None and isinstance(options.json_data, Mapping):
            request.model = options.json_data.get("model")  # Bedrock and Vertex move it to the URL
        exchange.provider = provider_of_client(self._client, request.model or "")
        if self._judge:
            self._judge.lend_classes(exchange)
        if isinstance(error, Exception) and not self._parsed:
            exchange.fail(error)
        elif (
            http_response is not None and (content := field(http_response, "_content")) is not None
        ):
            exchange.read(content)
            if self._judge and self._parsed:
                self._judge.rule(exchange, *self._parsed)
        elif error is None:
            Tap(self._calls, exchange, http_response)
            return
        self._calls.end(exchange)


def _start_helper(calls: OpenCalls, start: Any, helper: Any, args: Any, kwargs: Any) -> None:
    """What `stream()` gives validates as it is read, long after the request has returned."""
    start(*args, **kwargs)
    calls.safely(_follow_helper, calls, helper, kwargs)


def _follow_helper(calls: OpenCalls, helper: Any, arguments: Mapping[str, Any]) -> None:
    tap, judge = Tap.on(helper._raw_stream.response), _Judge(arguments)
    if tap is None or not (judge.text_class or judge.tool_classes):
        return
    exchange = tap.exchange
    judge.lend_classes(exchange)

    def on_end(error: BaseException | None) -> None:
        if error is None or isinstance(error, Exception):
            tap.read_so_far()
            judge.rule(exchange, error)
        calls.end(exchange)

    helper._iterator, tap.has_judge = followed(calls, helper._iterator, on_end), True


class _Judge:
    """The classes by which `parse` or `stream` validates, found among its variables."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        formats = (variables.get(name) for name in _FORMAT_NAMES)
        self.text_class = next((f for f in formats if isinstance(f, type) or get_origin(f)), None)
        lists = [each for each in variables.values() if isinstance(each, list | tuple)]
        tools = [t.get("function", t) for each in lists for t in each if isinstance(t, dict)]
        self.tool_classes = {t["name"]: cls for t in tools if (cls := field(t, "model"))}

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


def _closure_of(function: Any) -> dict[str, Any]:
    cells = getattr(function, "__closure__", None) or ()
    names = function.__code__.co_freevars if cells else ()
    return {name: cell.cell_contents for name, cell in zip(names, cells, strict=True)}
