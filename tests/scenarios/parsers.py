"""Output parsers, and the wrappers that retry them."""

import warnings
from enum import Enum

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import (
    CommaSeparatedListOutputParser,
    JsonOutputParser,
    StrOutputParser,
    XMLOutputParser,
)
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnableParallel
from pytest import raises

from tests.scenarios.classic import chains, output_parsers
from tests.scenarios.models import (
    ADA,
    CUT_OFF,
    GOOD,
    INPUT,
    NEGATIVE_AGE,
    NO_AGE,
    PROMPT,
    PROSE,
    WORDY_AGE,
    Person,
    ScriptedModel,
    person_parser,
)
from tests.scenarios.truth import accepted_despite, bad, failed, first_try, recovered, scenario


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


def _with_retry_parser(model, parser):
    """The documented way to put a retry parser in a chain."""
    both = RunnableParallel(completion=PROMPT | model | StrOutputParser(), prompt_value=PROMPT)
    return both | RunnableLambda(lambda x: parser.parse_with_prompt(**x))


@scenario(first_try())
def pydantic_ok(handlers):
    """A valid answer inside a Markdown fence."""
    model = ScriptedModel(f"```json\n{GOOD}\n```")
    assert (PROMPT | model | person_parser()).invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(
    failed(bad("syntax")),
    failed(bad("missing_field", "age")),
    failed(bad("wrong_type", "age")),
    failed(bad("invalid_value", "age")),
)
def pydantic_failures(handlers):
    """Four separate invocations with the same input, each failing in its own way."""
    model = ScriptedModel(PROSE, NO_AGE, WORDY_AGE, NEGATIVE_AGE)
    for _ in range(4):
        with raises(OutputParserException):
            (PROMPT | model | person_parser()).invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try(accepted_despite("truncated")))
def json_accepts_truncated(handlers):
    """JsonOutputParser closes a cut-off string and returns half a name."""
    model = ScriptedModel(AIMessage(CUT_OFF, response_metadata={"finish_reason": "length"}))
    result = (PROMPT | model | JsonOutputParser()).invoke(INPUT, {"callbacks": handlers})
    assert result == {"age": 36, "name": "Ada Lovel"}
    return model.requests


@scenario(first_try(accepted_despite("missing_field", "age")))
def json_ignores_schema(handlers):
    """JsonOutputParser does not validate against its pydantic_object."""
    model = ScriptedModel(NO_AGE)
    chain = PROMPT | model | JsonOutputParser(pydantic_object=Person)
    assert chain.invoke(INPUT, {"callbacks": handlers}) == {"name": "Ada"}
    return model.requests


@scenario(
    failed(bad("syntax")),
    failed(bad("invalid_value")),
    failed(bad("invalid_value")),
    failed(bad("syntax")),
    first_try(),
)
def non_json_parsers(handlers):
    """XML, Boolean, Enum and Datetime parsers reject prose; the list parser takes anything."""
    model = ScriptedModel(*[PROSE] * 5)
    config = {"callbacks": handlers}
    for parser in (
        XMLOutputParser(parser="xml"),
        output_parsers.BooleanOutputParser(),
        output_parsers.EnumOutputParser(enum=Colour),
        output_parsers.DatetimeOutputParser(),
    ):
        with raises(ValueError):
            (PROMPT | model | parser).invoke(INPUT, config)
    assert (PROMPT | model | CommaSeparatedListOutputParser()).invoke(INPUT, config) == [PROSE]
    return model.requests


@scenario(recovered(bad("syntax"), bad("missing_field", "age")))
def fixing_parser_recovers(handlers):
    """OutputFixingParser needs two repairs."""
    model = ScriptedModel(PROSE, NO_AGE, GOOD)
    parser = output_parsers.OutputFixingParser.from_llm(model, person_parser(), max_retries=2)
    assert (PROMPT | model | parser).invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("missing_field", "age"), bad("wrong_type", "age")))
def fixing_parser_gives_up(handlers):
    """OutputFixingParser runs out of repairs."""
    model = ScriptedModel(NO_AGE, WORDY_AGE)
    parser = output_parsers.OutputFixingParser.from_llm(model, person_parser())
    with raises(OutputParserException):
        (PROMPT | model | parser).invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try())
def retry_parser_not_needed(handlers):
    """A retry parser in a lambda, with a first answer that is already valid."""
    model = ScriptedModel(GOOD)
    chain = _with_retry_parser(
        model, output_parsers.RetryOutputParser.from_llm(model, person_parser())
    )
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def retry_parser_recovers(handlers):
    """RetryOutputParser in a lambda. Its retry prompt does not mention the error."""
    model = ScriptedModel(NO_AGE, GOOD)
    chain = _with_retry_parser(
        model, output_parsers.RetryOutputParser.from_llm(model, person_parser())
    )
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("syntax"), bad("wrong_type", "age"), bad("missing_field", "age")))
def retry_with_error_parser_gives_up(handlers):
    """RetryWithErrorOutputParser in a lambda runs out of retries."""
    model = ScriptedModel(PROSE, WORDY_AGE, NO_AGE)
    parser = output_parsers.RetryWithErrorOutputParser.from_llm(
        model, person_parser(), max_retries=2
    )
    with raises(OutputParserException):
        _with_retry_parser(model, parser).invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def retry_parser_called_bare(handlers):
    """parse_with_prompt outside any chain, with the handlers attached to the model."""
    model = ScriptedModel(NO_AGE, GOOD, callbacks=handlers)
    parser = output_parsers.RetryWithErrorOutputParser.from_llm(model, person_parser())
    prompt = PROMPT.invoke(INPUT)
    assert parser.parse_with_prompt(model.invoke(prompt).content, prompt) == ADA
    return model.requests


@scenario(failed(bad("missing_field", "age")))
def parse_called_bare(handlers):
    """The model is invoked with handlers, and its text goes to parser.parse by hand."""
    model = ScriptedModel(NO_AGE)
    message = (PROMPT | model).invoke(INPUT, {"callbacks": handlers})
    with raises(OutputParserException):
        person_parser().parse(message.content)
    return model.requests


@scenario(first_try(), failed(bad("missing_field", "age")))
def legacy_llm_chain(handlers):
    """LLMChain calls its parser directly, without a parser run."""
    model = ScriptedModel(GOOD, NO_AGE)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        chain = chains.LLMChain(llm=model, prompt=PROMPT, output_parser=person_parser())
    assert chain.invoke(INPUT, {"callbacks": handlers})["text"] == ADA
    with raises(OutputParserException):
        chain.invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(recovered(bad("syntax"), bad("wrong_type", "age")))
def with_retry_recovers(handlers):
    """with_retry around the whole chain."""
    model = ScriptedModel(PROSE, WORDY_AGE, GOOD)
    chain = (PROMPT | model | person_parser()).with_retry(wait_exponential_jitter=False)
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(recovered(bad("provider")))
def with_retry_on_model_only(handlers):
    """with_retry around the model alone, which fails once before any parser runs."""
    model = ScriptedModel(ConnectionError("reset"), GOOD)
    chain = PROMPT | model.with_retry(wait_exponential_jitter=False) | person_parser()
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("missing_field", "age")))
def with_retry_on_parser_only(handlers):
    """The same text is parsed three times. One model response is still one attempt."""
    model = ScriptedModel(NO_AGE)
    chain = PROMPT | model | person_parser().with_retry(wait_exponential_jitter=False)
    with raises(OutputParserException):
        chain.invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def fallback_with_exception_key(handlers):
    """A fallback chain that shows the error to the model."""
    model = ScriptedModel(NO_AGE, GOOD)
    repair = ChatPromptTemplate.from_template("Extract the person: {text}\nLast error: {error}")
    chain = (PROMPT | model | person_parser()).with_fallbacks(
        [repair | model | person_parser()], exception_key="error"
    )
    assert chain.invoke(dict(INPUT), {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("syntax")))
def fallback_to_constant(handlers):
    """The chain succeeds with a default, but the model never gives a valid answer."""
    model = ScriptedModel(PROSE)
    chain = (PROMPT | model | person_parser()).with_fallbacks([RunnableLambda(lambda _: ADA)])
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(recovered(bad("syntax"), bad("missing_field", "age"), bad("wrong_type", "age")))
def retry_inside_fallback(handlers):
    """Two tries on a small model, then two on a large one, are one call."""
    small, large = ScriptedModel(PROSE, NO_AGE), ScriptedModel(WORDY_AGE, GOOD)
    first, second = (
        (PROMPT | model | person_parser()).with_retry(
            stop_after_attempt=2, wait_exponential_jitter=False
        )
        for model in (small, large)
    )
    assert first.with_fallbacks([second]).invoke(INPUT, {"callbacks": handlers}) == ADA
    return small.requests + large.requests


@scenario(recovered(bad("syntax")))
def handwritten_retry_loop(handlers):
    """A try/except loop inside a lambda."""
    model = ScriptedModel(PROSE, GOOD)
    inner = PROMPT | model | person_parser()

    def extract(value):
        for _ in range(3):
            try:
                return inner.invoke(value)
            except OutputParserException:
                continue
        return None

    assert RunnableLambda(extract).invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests
