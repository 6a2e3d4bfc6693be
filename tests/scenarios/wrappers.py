"""Wrappers inside wrappers, and requests that sit side by side without being retries."""

import asyncio
from contextlib import suppress

from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import JsonOutputParser, PydanticOutputParser, StrOutputParser
from langchain_core.runnables import RunnableBranch, RunnableLambda, RunnableParallel
from pydantic import field_validator
from pytest import raises

from tests.scenarios.classic import output_parsers
from tests.scenarios.models import (
    ACME,
    ADA,
    GOOD,
    INPUT,
    NO_AGE,
    PROMPT,
    PROSE,
    WORDY_AGE,
    Company,
    Person,
    ScriptedModel,
    person_parser,
    tool_reply,
)
from tests.scenarios.truth import bad, failed, first_try, recovered, scenario


def _retried(chain):
    return chain.with_retry(stop_after_attempt=2, wait_exponential_jitter=False)


def _fixing(model):

    return output_parsers.OutputFixingParser.from_llm(model, person_parser())


@scenario(recovered(bad("syntax"), bad("missing_field", "age"), bad("wrong_type", "age")))
def fixing_parser_inside_with_retry(handlers):
    """The repair fails, the whole chain runs again, and the second repair works."""
    model = ScriptedModel(PROSE, NO_AGE, WORDY_AGE, GOOD)
    assert _retried(PROMPT | model | _fixing(model)).invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("syntax"), bad("provider")))
def fixing_model_is_down(handlers):
    """The request for a repair fails."""
    model = ScriptedModel(PROSE, ConnectionError("reset"))
    with raises(ConnectionError):
        (PROMPT | model | _fixing(model)).invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def fixing_parser_streamed(handlers):
    """A fixing parser waits for the whole stream."""
    model = ScriptedModel(NO_AGE, GOOD)
    assert list((PROMPT | model | _fixing(model)).stream(INPUT, {"callbacks": handlers})) == [ADA]
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def parser_falls_back_to_a_fixing_parser(handlers):
    """The same answer is rejected twice before it is repaired."""
    model = ScriptedModel(NO_AGE, GOOD)
    chain = PROMPT | model | person_parser().with_fallbacks([_fixing(model)])
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def parse_then_retry_parser_bare(handlers):
    """The pattern in LangChain's guide: parse, and on an error parse again with the prompt."""

    model = ScriptedModel(NO_AGE, GOOD)
    prompt = PROMPT.invoke(INPUT)
    text = model.invoke(prompt).content
    with raises(OutputParserException):
        person_parser().parse(text)
    retrying = output_parsers.RetryOutputParser.from_llm(model, person_parser())
    assert asyncio.run(retrying.aparse_with_prompt(text, prompt)) == ADA
    return model.requests


@scenario(recovered(bad("syntax"), bad("missing_field", "age"), bad("wrong_type", "age")))
def fallback_inside_retry(handlers):
    """Both models fail, and then the pair is tried again, on an event loop."""
    small, large = ScriptedModel(PROSE, WORDY_AGE), ScriptedModel(NO_AGE, GOOD)
    pair = (PROMPT | small | person_parser()).with_fallbacks([PROMPT | large | person_parser()])
    assert asyncio.run(_retried(pair).ainvoke(INPUT, {"callbacks": handlers})) == ADA
    return small.requests + large.requests


@scenario(recovered(bad("provider"), bad("provider"), bad("syntax")))
def fallbacks_in_fallbacks(handlers):
    """Models that fall back on models, in a chain that falls back on a chain."""
    model = ScriptedModel(ConnectionError(), TimeoutError(), PROSE, GOOD)
    models = model.with_fallbacks([model]).with_fallbacks([model])
    chain = (PROMPT | models | person_parser()).with_fallbacks([PROMPT | model | person_parser()])
    outer = (RunnableLambda(dict) | chain).with_config(run_name="people")
    assert outer.invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("syntax")), first_try())
def fallback_asks_for_another_schema(handlers):
    """Two schemas are two calls, even under one fallback."""
    model = ScriptedModel(PROSE, ACME)
    company = PROMPT | model | PydanticOutputParser(pydantic_object=Company)
    chain = (PROMPT | model | person_parser()).with_fallbacks([company])
    assert chain.invoke(INPUT, {"callbacks": handlers}).staff == 9
    return model.requests


@scenario(failed(bad("syntax")), other_requests=1)
def fallback_to_plain_chat(handlers):
    """An apology is no recovery."""
    model = ScriptedModel(PROSE, "Sorry.")
    chain = (PROMPT | model | person_parser()).with_fallbacks([PROMPT | model | StrOutputParser()])
    assert chain.invoke(INPUT, {"callbacks": handlers}) == "Sorry."
    return model.requests


@scenario(first_try(), recovered(bad("missing_field", "age")), first_try(), ordered=False)
def retry_repeats_a_step_that_had_succeeded(handlers):
    """The first of two steps is asked again, though only the second failed."""
    model = ScriptedModel(GOOD, NO_AGE, GOOD, GOOD)
    step = PROMPT | model | person_parser()
    chain = _retried(step | (lambda person: {"text": person.name}) | step)
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("syntax")), first_try(), first_try(), ordered=False)
def parallel_votes_are_not_retries(handlers):
    """The same prompt three times, one branch after another."""
    model = ScriptedModel(PROSE, GOOD, GOOD)
    vote = (PROMPT | model | person_parser()).with_fallbacks([RunnableLambda(lambda _: None)])
    votes = RunnableParallel(a=vote, b=vote, c=vote)
    votes.invoke(INPUT, {"callbacks": handlers, "max_concurrency": 1})
    return model.requests


@scenario(failed(bad("syntax")), first_try(), ordered=False)
def batch_of_equal_inputs_inside_a_function(handlers):
    """Samples of one prompt are separate calls."""
    model = ScriptedModel(PROSE, GOOD)
    inner = PROMPT | model | person_parser()
    sample = RunnableLambda(lambda x: inner.batch([x, x], return_exceptions=True))
    sample.invoke(INPUT, {"callbacks": handlers, "max_concurrency": 1})
    return model.requests


@scenario(first_try(), recovered(bad("syntax")), recovered(bad("provider")), ordered=False)
def async_batch_with_fallbacks(handlers):
    """abatch starts its runs as tasks."""
    script = {"<a>": [GOOD], "<b>": [PROSE, GOOD], "<c>": [TimeoutError(), GOOD]}
    model = ScriptedModel(script=script)
    chain = (PROMPT | model | person_parser()).with_fallbacks([PROMPT | model | person_parser()])
    inputs = [{"text": text} for text in script]
    assert asyncio.run(chain.abatch(inputs, {"callbacks": handlers})) == [ADA] * 3
    return model.requests


@scenario(failed(bad("provider")), failed(bad("provider"), bad("provider")))
def outage_before_a_parser(handlers):
    """No parser run ever starts, yet a structured answer was asked for."""
    model = ScriptedModel(*[ConnectionError("reset")] * 3)
    for llm in (model, _retried(model)):
        with raises(ConnectionError):
            (PROMPT | llm | person_parser()).invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), other_requests=2)
def chat_is_retried_before_an_extraction(handlers):
    """The outage belongs to the chat, not to the call after it."""
    model = ScriptedModel(ConnectionError("reset"), PROSE, GOOD)
    chat = PROMPT | _retried(model) | StrOutputParser()
    chain = {"text": chat} | PROMPT | model | person_parser()
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(first_try(), failed(bad("missing_field", "age")))
def router_then_extraction(handlers):
    """One structured answer picks the branch that asks for another."""
    model = ScriptedModel('{"kind": "person"}', NO_AGE)
    route = PROMPT | model | JsonOutputParser()
    extract = RunnableLambda(lambda _: INPUT) | PROMPT | model | person_parser()
    branch = RunnableBranch((lambda x: x["kind"] == "person", extract), RunnableLambda(str))
    with raises(OutputParserException):
        (route | branch).invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(failed(bad("invalid_value", "name")))
def stream_fails_a_validator_at_its_end(handlers):
    """An earlier, partial value was valid, so the caller never learns."""

    class ShortName(Person):
        @field_validator("name")
        @classmethod
        def is_short(cls, name):
            assert len(name) < 10, "too long"
            return name

    model = ScriptedModel('{"age": 36, "name": "Augusta Ada King, Countess of Lovelace"}')
    chain = PROMPT | model | PydanticOutputParser(pydantic_object=ShortName)

    async def collect():
        return [chunk async for chunk in chain.astream(INPUT, {"callbacks": handlers})]

    assert asyncio.run(collect())
    return model.requests


@scenario(recovered(bad("wrong_type", "age"), bad("no_output")))
def function_retries_on_include_raw(handlers):
    """The caller looks at `parsed` and asks again."""
    model = ScriptedModel(tool_reply("Person", WORDY_AGE), PROSE, tool_reply("Person", GOOD))
    structured = model.with_structured_output(Person, include_raw=True)

    def extract(text):
        while not (person := structured.invoke(text)["parsed"]):
            pass
        return person

    assert RunnableLambda(extract).invoke("Ada is 36.", {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("syntax")), first_try())
def same_text_for_two_schemas(handlers):
    """A function tries one schema and then another on the same input."""
    model = ScriptedModel(PROSE, ACME)

    def extract(value):
        with suppress(OutputParserException):
            return (PROMPT | model | person_parser()).invoke(value)
        return (PROMPT | model | PydanticOutputParser(pydantic_object=Company)).invoke(value)

    RunnableLambda(extract).invoke(INPUT, {"callbacks": handlers})
    return model.requests
