"""The loop of asking, validating, repairing and asking again."""

import asyncio
import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.prompt_values import PromptValue
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import patch_config

from parsewatch.collector.hints import (
    HEAL_ATTEMPT_TAG,
    HEAL_PARSE_TAG,
    HEAL_REPAIR_TAG,
    NamesChains,
    global_watchers,
)
from parsewatch.diagnosis import diagnose
from parsewatch.diagnosis.repairing.doubt import Doubt
from parsewatch.diagnosis.repairing.fitting import Units
from parsewatch.healing.backoff import wait_seconds
from parsewatch.healing.failures import Failure, HealingError, is_curable
from parsewatch.healing.feedback import retry_request, retry_template
from parsewatch.healing.models import at_temperature, tool_names, without_parser
from parsewatch.healing.screening import Question
from parsewatch.healing.token_limits import has_higher_limit
from parsewatch.healing.validator import Validator
from parsewatch.libraries.exceptions import is_interruption
from parsewatch.libraries.finish_reasons import finish_of
from parsewatch.libraries.introspection import field
from parsewatch.libraries.langchain_messages import read_failure, read_message
from parsewatch.libraries.langchain_parsers import kind_of, schema_name, schema_of
from parsewatch.libraries.responses import Response

_RAISE: Any = ...


class _Invocation(NamedTuple):
    runnable: Runnable[Any, Any]
    input: Any
    tag: str | None = None


class _Result(NamedTuple):
    value: Any = None
    error: Exception | None = None


_Plan = Generator[_Invocation | float, _Result, Any]
"""Yields what to run, or how many seconds to wait. So one loop serves sync and async callers."""


def heal(
    llm: Runnable[Any, Any],
    schema_or_parser: Any,
    *,
    max_retries: int = 2,
    retry_llm: Runnable[Any, Any] | None = None,
    retry_temperature: float | None = None,
    retry_prompt: str | BasePromptTemplate[str] | None = None,
    should_retry: Callable[[Failure], bool] = is_curable,
    repair: bool = True,
    units: Units | None = None,
    default: Any = _RAISE,
    output_key: str | None = None,
    backoff_seconds: float = 1.0,
    max_wait_seconds: float = 60.0,
) -> "Healer":
    """A Runnable that takes a model's input and returns its valid, parsed answer.

    Args:
        llm: The model that is asked first, also from `bind_tools` or `with_structured_output`.
        schema_or_parser: A pydantic class, TypedDict or JSON Schema; or a parser or function.
        max_retries: How many attempts may follow the first.
        retry_llm: The model that corrects a rejected answer. By default `llm`.
        retry_temperature: The temperature at which it does.
        retry_prompt: A template with any of `output`, `findings`, `schema`, `prompt`, `messages`.
        should_retry: Says whether a `Failure` is worth another attempt.
        repair: Whether to mend an answer locally before asking again.
        units: The unit of numeric fields, as for `parsewatch.repair`.
        default: Returned in place of raising `HealingError`.
        output_key: Return `{output_key: answer}`, as a graph's node does.
        backoff_seconds: The longest first wait after an outage. It doubles each time.
        max_wait_seconds: The longest wait of all.
    """
    if not isinstance(llm, Runnable) or not isinstance(retry_llm, Runnable | None):
        raise TypeError("llm and retry_llm must be LangChain models.")
    if not isinstance(max_retries, int) or max_retries < 0:
        raise ValueError(f"max_retries must be a whole number from 0 up, not {max_retries!r}.")
    if not (backoff_seconds >= 0 and max_wait_seconds >= 0):
        raise ValueError("backoff_seconds and max_wait_seconds cannot be negative.")
    llm = without_parser(llm)
    corrector = llm if retry_llm is None else without_parser(retry_llm)
    raises_limit = corrector is not llm and has_higher_limit(corrector, llm)
    if retry_temperature is not None:
        corrector = at_temperature(corrector, retry_temperature)
    return Healer(
        llm=llm,
        output_parser=Validator.of(
            schema_or_parser, repairs=repair, units=units, tools=tool_names(llm)
        ),
        max_retries=max_retries,
        retry_llm=corrector,
        retry_raises_limit=raises_limit,
        retry_prompt=retry_template(retry_prompt),
        should_retry=should_retry,
        default=default,
        output_key=output_key,
        backoff_seconds=backoff_seconds,
        max_wait_seconds=max_wait_seconds,
    )


@dataclass(kw_only=True, eq=False)
class Healer(Runnable[Any, Any]):
    """What `heal` returns."""

    llm: Runnable[Any, Any]
    output_parser: Validator
    max_retries: int
    retry_llm: Runnable[Any, Any]
    retry_raises_limit: bool
    retry_prompt: BasePromptTemplate[str]
    should_retry: Callable[[Failure], bool]
    default: Any
    output_key: str | None
    backoff_seconds: float
    max_wait_seconds: float

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._call_with_config(self._run, input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._acall_with_config(self._arun, input, config, **kwargs)

    def _run(self, input: Any, run_manager: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        plan = self._plan(input, run_manager, kwargs)
        step = next(plan)
        while True:
            result = _Result()
            if isinstance(step, _Invocation):
                child = patch_config(config, callbacks=run_manager.get_child(step.tag))
                try:
                    result = _Result(step.runnable.invoke(step.input, child))
                except Exception as error:
                    result = _Result(error=error)
            else:
                time.sleep(step)
            try:
                step = plan.send(result)
            except StopIteration as end:
                return self._returned(end.value)

    async def _arun(
        self, input: Any, run_manager: Any, config: RunnableConfig, **kwargs: Any
    ) -> Any:
        plan = self._plan(input, run_manager, kwargs)
        step = next(plan)
        while True:
            result = _Result()
            if isinstance(step, _Invocation):
                child = patch_config(config, callbacks=run_manager.get_child(step.tag))
                try:
                    result = _Result(await step.runnable.ainvoke(step.input, child))
                except Exception as error:
                    result = _Result(error=error)
            else:
                await asyncio.sleep(step)
            try:
                step = plan.send(result)
            except StopIteration as end:
                return self._returned(end.value)

    def _returned(self, answer: Any) -> Any:
        return answer if self.output_key is None else {self.output_key: answer}

    def _plan(self, input: Any, run_manager: Any, model_options: dict[str, Any]) -> _Plan:
        first = _model_input(input)
        llm, request = self.llm, first
        failures: list[Failure] = []
        while True:
            number = len(failures) + 1
            model = llm.bind(**model_options) if model_options else llm
            result = yield _Invocation(model, request, f"{HEAL_ATTEMPT_TAG}{number}")
            response, message = _response(result), result.value
            was_echoed = any(Doubt.ECHO.reason in str(each.error) for each in failures)
            question = Question(first, was_echoed)
            validator = self.output_parser.answering(question)
            if result.error is None:
                result = yield _Invocation(validator, _message(message), HEAL_PARSE_TAG)
                if result.error is None:
                    return result.value
            if is_interruption(result.error):
                raise result.error
            can_go_longer = self.retry_raises_limit and llm is self.llm
            failure = self._failure(number, response, result.error, run_manager, can_go_longer)
            failures.append(failure)
            if (
                response
                and _is_whole(response, failure)
                and (mended := validator.repaired(response, failure.error, message))
            ):
                result = yield _Invocation(validator, mended, HEAL_REPAIR_TAG)
                if result.error is None:
                    return result.value
            if number > self.max_retries or not self.should_retry(failure):
                return self._give_up(failures)
            if failure.is_servers_fault:
                yield self._wait(failures)
            else:
                schema = self.output_parser.format_instructions()
                request = retry_request(self.retry_prompt, question.messages, failure, schema)
                llm = self.retry_llm

    def _failure(
        self,
        number: int,
        response: Response | None,
        error: Exception,
        run_manager: Any,
        can_go_longer: bool,
    ) -> Failure:
        if response is None:
            findings = tuple(diagnose("", error=error, parser="provider"))
        else:
            findings = self.output_parser.findings(response, error)
        is_at_limit = response is not None and finish_of(response.finish_reason) == "length"
        is_cut_off = is_at_limit and findings[0].category == "response.truncated"
        return Failure(
            number=number,
            output=response.output if response else "",
            error=error,
            findings=findings,
            chain=self._chain_name(run_manager),
            is_provider_error=response is None,
            hit_token_limit=is_cut_off and not can_go_longer,
        )

    def _wait(self, failures: list[Failure]) -> float:
        error = failures[-1].error
        earlier_waits = sum(failure.is_servers_fault for failure in failures) - 1
        seconds = wait_seconds(error, earlier_waits, self.backoff_seconds, self.max_wait_seconds)
        if seconds is None:
            raise error
        return seconds

    def _give_up(self, failures: list[Failure]) -> Any:
        last = failures[-1]
        if last.is_provider_error:
            raise last.error
        if self.default is _RAISE:
            raise HealingError(failures) from last.error
        return self.default

    def _chain_name(self, run_manager: Any) -> str:
        watchers = [each for each in run_manager.handlers if isinstance(each, NamesChains)]
        watchers += global_watchers
        given = watchers[0].recorded_chain(run_manager.run_id) if watchers else None
        schema = schema_of(self.output_parser)
        stated = given or run_manager.metadata.get("parsewatch_chain")
        return str(stated or (schema and schema_name(schema)) or kind_of(self.output_parser))


def _is_whole(response: Response, failure: Failure) -> bool:
    """The text of an output that was cut off or refused may look mendable, and is not."""
    is_finished = finish_of(response.finish_reason) in (None, "stop")
    return is_finished and failure.category != "response.refusal"


def _model_input(input: Any) -> Any:
    """A graph's state stands for its messages."""
    messages = input.get("messages") if isinstance(input, Mapping) else None
    if isinstance(input, Mapping) and messages is None:
        raise TypeError("heal takes a model's input: pipe a prompt into it, or pass `messages`.")
    if isinstance(input, str | PromptValue):
        return input
    return messages or field(input, "messages") or input


def _message(answer: Any) -> BaseMessage:
    if not isinstance(answer, str | BaseMessage):
        raise TypeError(
            f"heal needs the model itself, without a parser, but it gave a {type(answer).__name__}."
        )
    return AIMessage(answer) if isinstance(answer, str) else answer


def _response(result: _Result) -> Response | None:
    """The model's response, or None where the request itself failed."""
    if result.error is None:
        return read_message(_message(result.value))
    return read_failure(result.error)
