"""Wraps the parsers' own methods, so that a parse that has no run is seen as if it had one."""

from contextlib import suppress
from functools import wraps
from inspect import iscoroutinefunction, isfunction, signature
from types import FunctionType
from typing import Any, Self

from langchain_core.output_parsers import BaseLLMOutputParser, StrOutputParser

from parsewatch.collector.sources.langchain.call_stack import ambient_run_id, bare_parse_id
from parsewatch.collector.sources.langchain.events import Events
from parsewatch.collector.sources.langchain.runs import BareParse
from parsewatch.libraries.introspection import descendants, field, lineage

_BASE: Any = BaseLLMOutputParser
_METHODS = ("parse", "parse_result", "parse_with_prompt")


class BareParses:
    """The patch, from its making until `remove`. It covers classes that are defined later too."""

    def __init__(self, events: Events):
        self.tracker, self.options, self.fail = events.tracker, events.options, events.fail
        self._wrapped: list[tuple[Any, str, Any]] = []
        for cls in descendants(_BASE):
            self._wrap_class(cls)

        def wrap_subclass(cls: Any, /, **kwargs: Any) -> None:
            super(_BASE, cls).__init_subclass__(**kwargs)
            self._wrap_class(cls)

        _BASE.__init_subclass__ = classmethod(wrap_subclass)
        _BASE.__parsewatch__ = self

    def remove(self) -> None:
        del _BASE.__init_subclass__, _BASE.__parsewatch__
        for cls, name, wrapper in self._wrapped:
            if cls.__dict__.get(name) is wrapper:  # or another library has wrapped it in turn
                setattr(cls, name, wrapper.__wrapped__)

    def _wrap_class(self, cls: type) -> None:
        for name in (*_METHODS, *(f"a{name}" for name in _METHODS)):
            method = cls.__dict__.get(name)
            is_concrete = isfunction(method) and not hasattr(method, "__isabstractmethod__")
            if is_concrete and cls is not StrOutputParser:
                wrapper = _wrap(getattr(cls, name))  # so wrapt's wrappers find their instance
                setattr(cls, name, wrapper)
                self._wrapped.append((cls, name, wrapper))

    def is_bare(self, parser: Any) -> bool:
        if type(parser) is StrOutputParser or self.tracker.is_parsing(ambient_run_id()):
            return False
        return not bare_parse_id.get()

    def run(self, parser: Any, arguments: list[Any]) -> "_BareRun":
        return _BareRun(self, parser, arguments)


def _wrap(method: Any) -> Any:
    """The wrapper refers to nothing of ours, and finds the patch through the parser's class.

    cloudpickle and dill copy a class of `__main__` with its methods' closures and globals. The
    copy must work where there is no parsewatch, and is watched wherever `watch` is on.
    """

    def parse(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (
            kwargs.get("partial")
            or not (patch := getattr(type(self), "__parsewatch__", None))
            or not patch.is_bare(self)
        ):
            return method(self, *args, **kwargs)
        with patch.run(self, [*args, *kwargs.values()]) as run:
            run.output = method(self, *args, **kwargs)
        return run.output

    def parse_result(self: Any, result: Any, *, partial: bool = False) -> Any:
        """A stream calls it for each chunk, and a call without stars costs a third."""
        if (
            partial
            or not (patch := getattr(type(self), "__parsewatch__", None))
            or not patch.is_bare(self)
        ):
            return method(self, result, partial=partial)
        with patch.run(self, [result]) as run:
            run.output = method(self, result, partial=partial)
        return run.output

    async def aparse(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (
            kwargs.get("partial")
            or not (patch := getattr(type(self), "__parsewatch__", None))
            or not patch.is_bare(self)
        ):
            return await method(self, *args, **kwargs)
        with patch.run(self, [*args, *kwargs.values()]) as run:
            run.output = await method(self, *args, **kwargs)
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

    def __init__(self, patch: BareParses, parser: Any, arguments: list[Any]) -> None:
        self._patch, self._parser, self._arguments = patch, parser, arguments
        self.output: Any = None

    def __enter__(self) -> Self:
        patch, parser = self._patch, self._parser
        try:
            parsed = _parsed(self._arguments)
            run = BareParse(None, [], {}, patch.options, parser, lineage(parser), parsed)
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


def _parsed(arguments: list[Any]) -> Any:
    """The text or message among a method's arguments."""
    for argument in arguments:
        if isinstance(argument, str):
            return argument
        if isinstance(argument, list) and argument:
            return field(argument[0], "message") or field(argument[0], "text")
    return None
