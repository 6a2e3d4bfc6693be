"""The judged exchanges of one trace, joined into calls."""

import hashlib
import re
from bisect import bisect_right
from typing import Any, NamedTuple

from parsewatch.collector.hints import Gap
from parsewatch.collector.observations import ObservedCall
from parsewatch.collector.sources.exchanges.exchange import observed_call
from parsewatch.collector.sources.exchanges.loops import added_text, is_retry, is_same_question
from parsewatch.collector.sources.traces.attributes import decoded
from parsewatch.collector.sources.traces.judging import MOST_LOOKED_BACK, judge
from parsewatch.collector.sources.traces.steps import ModelStep, Step, link
from parsewatch.libraries.output_forms import looks_structured
from parsewatch.privacy.hashing import freeze, texts_in

# Names that frameworks and tracers give, which say nothing about what a chain is for.
_STOCK_NAME = re.compile(
    r"Runnable|Chat[A-Z]|.*Parser$|(?:ai|instructor)\.|step \d|invoke_agent|$"
    r"|(?:LangGraph|model|model_request|agent|agent run|tools|generate_structured_response)$"
)


class Uncounted(NamedTuple):
    """A response that is in no call."""

    service: str | None
    gap: Gap | None
    """What the trace lacks. None for plain chat."""
    chain: str | None = None


def read_trace(steps: dict[str, Step]) -> list[ObservedCall | Uncounted]:
    models = link(steps)
    judge(steps.values(), models)
    found: list[ObservedCall | Uncounted] = []
    for attempts in _joined(models):
        first, last = attempts[0], attempts[-1]
        if last.exchange.judgement and any(map(_was_for_an_answer, attempts)):
            found.append(_call(attempts))
        elif gap := _gap(last):  # the outcome of the whole call is unknown
            unjudged = Uncounted(first.service, gap, _chain(first))
            found += [unjudged for each in attempts if each.exchange.response]
        elif last.error is None:
            found.append(Uncounted(first.service, None))
    return found


def _joined(models: list[ModelStep]) -> list[list[ModelStep]]:
    calls: list[list[ModelStep]] = []
    failing: list[list[ModelStep]] = []
    for model in models:
        exchange, near = model.exchange, reversed(failing[-MOST_LOOKED_BACK:])
        if call := next((each for each in near if _retries(model, each[-1])), None):
            exchange.previous, exchange.mechanism = call[-1].exchange, exchange.mechanism or "loop"
            failing.remove(call)
            call.append(model)
        else:
            calls.append(call := [model])
        if (
            model is not models[-1]
            and exchange.judgement
            and not exchange.accepts(exchange.judgement)
        ):
            failing.append(call)
    return calls


def _retries(model: ModelStep, earlier: ModelStep) -> bool:
    old, new = earlier.exchange, model.exchange
    if model.retried:
        return model.retried is earlier and bool(new.judgement)
    if not (old.judgement and model.follows(earlier)):
        return False
    if new.judgement is None:
        return bool(_gap(model)) and added_text(old, new.request) is not None
    return is_same_question(old, new) and is_retry(old, new)


def _was_for_an_answer(model: ModelStep) -> bool:
    request, judgement = model.exchange.request, model.exchange.judgement
    is_outage = judgement and judgement.parser == "provider"
    return not is_outage or request.demands_structure or bool(request.schema)


def _gap(model: ModelStep) -> Gap | None:
    response = model.exchange.response
    if model.error is not None or response is None:
        return None
    if not model.has_text:
        return "text"
    if response.tool_calls:
        return "tools"
    return "format" if looks_structured(response.text) else None


def _call(attempts: list[ModelStep]) -> ObservedCall:
    first = attempts[0]
    call = observed_call(attempts[-1].exchange)
    # The same for the same span, in any format. Led by the time, as the warehouse likes them.
    digest = hashlib.blake2b(f"{call.trace_id} {first.id}".encode(errors="replace"), digest_size=10)
    call.id = f"{int(first.start) * 1000:012x}{digest.hexdigest()}"
    call.app = first.service
    call.chain = _chain(first)
    if not first.exchange.request.messages:
        call.input = call.prompt = None
    else:
        call.attempts[0].input = messages = _messages(first)
        call.input = _variables(first, call.prompt or "") or messages
    for attempt, model in zip(call.attempts, attempts, strict=True):
        if model.values:
            attempt.input = [attempt.input, model.values]
        attempt.is_output_lost = not model.has_text and attempt.parser != "provider"
    return call


def _chain(model: ModelStep) -> str | None:
    names = (step.name for step in model.ancestors() if step.role != "model")
    own = (name for name in names if not _STOCK_NAME.match(name))
    return model.exchange.context.chain or next(own, None)


def _messages(model: ModelStep) -> Any:
    """Without a schema in them, which is the program's and no input."""
    messages = model.exchange.request.messages
    return freeze(
        [{**each, "content": each["content"].replace(model.schema_text, "")} for each in messages]
    )


def _variables(model: ModelStep, prompt: str) -> Any:
    """Those of the template that made the prompt. They are hashed and masked as in the process."""
    for ancestor in model.ancestors():
        last = bisect_right(ancestor.templates, model.start, key=lambda step: step.start)
        for template in reversed(ancestor.templates[max(last - MOST_LOOKED_BACK, 0) : last]):
            given = decoded(template.input)
            is_wrapped = isinstance(given, dict) and given.keys() >= {"inputs", "kwargs"}
            variables = freeze(given["inputs"] if is_wrapped else given)  # as OpenLLMetry has them
            if any(text and text in prompt for text in texts_in(variables)):
                return variables
    return None
