"""Wraps the parsers' own methods, so that a parse that has no run is seen as if it had one."""

from collections.abc import Iterator
from contextlib import suppress
from functools import wraps
from inspect import Parameter, iscoroutinefunction, isfunction, signature
from types import FunctionType
from typing import Any, Self
from weakref import WeakSet

from langchain_core.messages import BaseMessage
from langchain_core.output_parsers import BaseLLMOutputParser, StrOutputParser
from langchain_core.prompt_values import PromptValue

from parsewatch.collector.sources.langchain.call_stack import ambient_run_id, bare_parse_id
from parsewatch.collector.sources.langchain.events import Events
from parsewatch.collector.sources.langchain.runs import BareParse
from parsewatch.collector.sources.patches import Patches, shed_undone
from parsewatch.libraries.introspection import descendants, field, lineage
from parsewatch.libraries.langchain_messages import text_of

_BASE: Any = BaseLLMOutputParser
_METHODS = ("parse", "parse_result", "parse_with_prompt")
_STOCK_PARAMETERS = ("result", "text")
_UNKNOWN = object()


class BareParses:
    """The patch, until `patches` are undone. It covers classes that are defined later too."""

    def __init__(self, events: Events, patches: Patches):
        self.tracker, self.options, self.fail = events.tracker, events.options, events.fail
        self._patches = patches
        self._wrapped: WeakSet[type] = WeakSet()
        for cls in descendants(_BASE):
            self._wrap_class(cls)

        def wrap_subclass(cls: Any, /, **kwargs: Any) -> None:
            super(_BASE, cls).__init_subclass__(**kwargs)
            self._wrap_class(cls)

        _BASE.__init_subclass__ = classmethod(wrap_subclass)
        _BASE.__parsewatch__ = self
        patches.on_undo(self._remove)

    def _remove(self) -> None:
        del _BASE.__init_subclass__, _BASE.__parsewatch__

    def _wrap_class(self, cls: type) -> None:
        for base in cls.__mro__:  # a mixin may bring the method
            if base not in self._wrapped:
                self._wrapped.add(base)
                self._wrap_methods(base)

    def _wrap_methods(self, cls: type) -> None:
        for name in (*_METHODS, *(f"a{name}" for name in _METHODS)):
            if name not in vars(cls) or cls is StrOutputParser:
                continue
            shed_undone(cls, name)
            self._patches.note(cls, name)
            method = vars(cls)[name]
            if isfunction(method) and not hasattr(method, "__isabstractmethod__"):
                # Through `getattr`, so that wrapt's wrappers find their instance.
                self._patches.replace(cls, name, _wrap(getattr(cls, name)))

    def is_bare(self, parser: Any) -> bool:
        if type(parser) is StrOutputParser or self.tracker.is_parsing(ambient_run_id()):
            return False
        return not bare_parse_id.get()

    def run(self, parser: Any, method: Any, args: Any, kwargs: dict[str, Any]) -> "_BareRun":
        return _BareRun(self, parser, (method, args, kwargs))


def _wrap(method: Any) -> Any:
    """The wrapper refers to nothing of ours, and finds the patch through the parser's class.

    cloudpickle and dill copy a class of `__main__` with its methods' closures and globals. The
    copy must work where there is no parsewatch, and is watched wherever `watch` is on.
    """

    def parse(*args: Any, **kwargs: Any) -> Any:
        self = args[0] if args else kwargs.get("self")
        if (
            kwargs.get("partial")
            or not (patch := getattr(type(self), "__parsewatch__", None))
            or not patch.is_bare(self)
        ):
            return method(*args, **kwargs)
        with patch.run(self, method, args[1:], kwargs) as run:
            run.output = method(*args, **kwargs)
        return run.output

    def parse_result(self: Any, result: Any, *, partial: bool = False) -> Any:
        """A stream calls it for each chunk, and a call without stars costs a third."""
        if (
            partial
            or not (patch := getattr(type(self), "__parsewatch__", None))
            or not patch.is_bare(self)
        ):
            return method(self, result, partial=partial)
        with patch.run(self, method, [result], {}) as run:
            run.output = method(self, result, partial=partial)
        return run.output

    async def aparse(*args: Any, **kwargs: Any) -> Any:
        self = args[0] if args else kwargs.get("self")
        if (
            kwargs.get("partial")
            or not (patch := getattr(type(self), "__parsewatch__", None))
            or not patch.is_bare(self)
        ):
            return await method(*args, **kwargs)
        with patch.run(self, method, args[1:], kwargs) as run:
            run.output = await method(*args, **kwargs)
        return run.output

    wrapper: Any = parse_result if _parameters(method) == _parameters(parse_result) else parse
    wrapper = aparse if iscoroutinefunction(method) else wrapper
    alone = FunctionType(wrapper.__code__, {"__name__": "bare_parses"}, closure=wrapper.__closure__)
    alone.__kwdefaults__ = wrapper.__kwdefaults__
    return wraps(method)(alone)


def _parameters(method: Any) -> list[tuple[str, Any, int]]:
    others = [*signature(method, follow_wrapped=False).parameters.values()][1:]
    return [(each.name, each.kind, id(each.default)) for each in others]


class _BareRun:
    """Tells the tracker of one parse. It is its own run id."""

    def __init__(self, patch: BareParses, parser: Any, call: tuple[Any, Any, Any]) -> None:
        self._patch, self._parser, self._call = patch, parser, call
        self.output: Any = None

    def __enter__(self) -> Self:
        patch, parser, (method, args, kwargs) = self._patch, self._parser, self._call
        try:
            named = {name: kwargs[name] for name in kwargs if name not in ("self", "partial")}
            if (output := _output_among(method, args, named)) is _UNKNOWN:
                patch.options.recorder.drop("a parser's output was one of several texts")
            parsed = _text_or_message(output)
            run = BareParse(None, [], {}, patch.options, parser, lineage(parser), parsed)
            run.other_texts = (*_texts_beside(output, [*args, *named.values()]),)
            patch.tracker.start_bare(self, run)
        except Exception as error:
            patch.fail(error)
        self._token = bare_parse_id.set(self)
        return self

    def __exit__(self, _: object, failure: BaseException | None, __: object) -> None:
        with suppress(ValueError):  # an abandoned coroutine is closed in another context
            bare_parse_id.reset(self._token)
        try:
            self._patch.tracker.end(self, self.output, failure)
        except Exception as error:
            self._patch.fail(error)


def _output_among(method: Any, args: Any, named: dict[str, Any]) -> Any:
    """A method's `completion` or first argument, or `_UNKNOWN` where that may be the input."""
    if len(args) == 1 and not named:
        return args[0]
    given = [*args, *named.values()]
    if not (given and (parameters := [*signature(method).parameters.values()][1:])):
        return None
    first, by_name = parameters[0], dict(zip(_positional(parameters), args, strict=False)) | named
    if _text_or_message(by_name.get("completion")) is not None:
        return by_name["completion"]
    if _has_stars(first):  # a decorator hides the names
        return given[0] if len(given) == 1 else _UNKNOWN
    output = by_name.get(first.name)
    is_sure = first.name in _STOCK_PARAMETERS or [*filter(_is_needed, parameters)] == [first]
    has_rival = any(text_of(each) for each in given if each is not output)
    return output if is_sure or not has_rival else _UNKNOWN


def _texts_beside(output: Any, given: list[Any]) -> Iterator[str]:
    for each in given:
        parts = each.to_messages() if isinstance(each, PromptValue) else [each]
        yield from (text for part in parts if part is not output and (text := text_of(part)))


def _positional(parameters: list[Parameter]) -> list[str]:
    return [each.name for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]


def _has_stars(parameter: Parameter) -> bool:
    return parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def _is_needed(parameter: Parameter) -> bool:
    return parameter.default is Parameter.empty and not _has_stars(parameter)


def _text_or_message(output: Any) -> Any:
    if isinstance(output, list) and output:
        return field(output[0], "message") or field(output[0], "text")
    return output if isinstance(output, str | BaseMessage) else None
