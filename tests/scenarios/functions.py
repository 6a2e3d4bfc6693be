"""Users' own parsers and functions, text models, and chat that only looks structured."""

import ast
import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import (
    BaseOutputParser,
    JsonOutputParser,
    StrOutputParser,
    XMLOutputParser,
)
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from pydantic import BaseModel, ValidationError
from pytest import raises

from tests.scenarios.models import (
    ADA,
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
from tests.scenarios.truth import bad, failed, first_try, recovered, scenario


@scenario(recovered(bad("missing_field", "age")), failed(bad("syntax")))
def text_model(handlers):
    """A completion model, with a retry and then streamed."""
    chain = PROMPT | FakeListLLM(responses=[NO_AGE, GOOD, PROSE, ""]) | person_parser()
    config = {"callbacks": handlers}
    assert chain.with_retry(wait_exponential_jitter=False).invoke(INPUT, config) == ADA
    assert not list(chain.stream(INPUT, config))
    return chain.middle[0].i


@scenario(first_try(), failed(bad("other")))
def own_parser_class(handlers):
    """A parser of the user's, defined late, that raises an error of its own."""

    class AgeParser(BaseOutputParser[int]):
        def parse(self, text):
            if not (found := re.search(r"AGE=(\d+)", text)):
                raise LookupError("no age")
            return int(found[1])

    model = ScriptedModel("AGE=36", PROSE)
    chain = PROMPT | model | AgeParser()
    assert chain.invoke(INPUT, {"callbacks": handlers}) == 36
    with raises(LookupError):
        chain.invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), failed(bad("missing_field", "age")))
def own_parser_around_a_stock_one(handlers):
    """The outer parser removes the reasoning and hands the rest on. That is one verdict."""

    class AfterThinking(BaseOutputParser[Person]):
        def parse(self, text):
            return person_parser().parse(text.split("</think>")[-1])

    model = ScriptedModel(f"<think>Hm.</think>{GOOD}", NO_AGE)
    chain = PROMPT | model | AfterThinking()
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    with raises(OutputParserException):
        asyncio.run(chain.ainvoke(INPUT, {"callbacks": handlers}))
    return model.requests


@scenario(first_try(), failed(bad("wrong_type", "age")))
def text_cleaned_before_the_parser(handlers):
    """A step strips the reasoning, so the parser never sees it."""
    model = ScriptedModel(f"<think>{{age}}?</think>{GOOD}", f"<think>Hm.</think>{WORDY_AGE}")
    chain = PROMPT | model | (lambda m: m.content.split("</think>")[-1]) | person_parser()
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    with raises(OutputParserException):
        chain.invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), failed(bad("syntax")))
def json_loads_step(handlers):
    """json.loads as the last step."""
    model = ScriptedModel(GOOD, PROSE)
    chain = PROMPT | model | StrOutputParser() | (lambda text: json.loads(text))
    assert chain.invoke(INPUT, {"callbacks": handlers})["age"] == 36
    with raises(json.JSONDecodeError):
        chain.invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), failed(bad("syntax")))
def json_loads_step_returns_one_field(handlers):
    """The step's result no longer looks like the answer."""
    model = ScriptedModel(GOOD, PROSE)
    chain = PROMPT | model | (lambda message: json.loads(message.content)["name"])
    assert list(chain.stream(INPUT, {"callbacks": handlers})) == ["Ada"]
    with raises(json.JSONDecodeError):
        list(chain.stream(INPUT, {"callbacks": handlers}))
    return model.requests


@scenario(recovered(bad("missing_field", "age"), bad("invalid_value", "age")))
def validating_step_overrules_the_parser(handlers):
    """JsonOutputParser accepts, the next step validates, and with_retry repeats both."""
    model = ScriptedModel(NO_AGE, NEGATIVE_AGE, GOOD)
    chain = PROMPT | model | JsonOutputParser() | (lambda data: Person(**data))
    chain = chain.with_retry(wait_exponential_jitter=False)
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("other")))
def step_checks_by_hand(handlers):
    """A check that is written as `if` and `raise`."""

    def adults_only(data):
        if data["age"] < 40:
            raise ValueError("too young")
        return data

    model = ScriptedModel(GOOD)
    with raises(ValueError):
        (PROMPT | model | JsonOutputParser() | adults_only).invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(failed(bad("wrong_type", "age")))
def step_wraps_the_validation_error(handlers):
    """The application's own exception, raised from pydantic's."""

    def to_person(message):
        try:
            return Person.model_validate_json(message.content)
        except ValidationError as error:
            raise RuntimeError("extraction failed") from error

    model = ScriptedModel(WORDY_AGE)
    with raises(RuntimeError):
        (PROMPT | model | to_person).invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), first_try(), other_requests=1)
def errors_about_other_data(handlers):
    """Later steps fail to read a settings file and a web page. The answers were fine."""

    class Settings(BaseModel):
        port: int

    model = ScriptedModel(GOOD, GOOD, PROSE)
    for parser, step in (
        (person_parser(), lambda _: Settings(port="eighty")),
        (JsonOutputParser(), lambda _: json.loads("")),
        (StrOutputParser(), lambda _: json.loads("<html>502</html>")),
    ):
        with raises(ValueError):
            (PROMPT | model | parser | step).invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(other_requests=4)
def chat_with_later_steps(handlers):
    """Steps that wrap, measure, tidy or police a chat answer parse nothing."""

    def moderate(text):
        raise ValueError("not allowed")

    model = ScriptedModel(PROSE, PROSE, GOOD, PROSE)
    chat, config = PROMPT | model | StrOutputParser(), {"callbacks": handlers}
    RunnablePassthrough.assign(answer=chat).invoke(INPUT, config)
    (chat | (lambda text: {"answer": text, "words": len(text.split())})).invoke(INPUT, config)
    (chat | (lambda text: text.strip())).invoke(INPUT, config)
    with raises(ValueError):
        (chat | moderate).invoke(INPUT, config)
    return model.requests


@scenario(recovered(bad("syntax"), bad("missing_field", "age")))
def function_loops_and_swallows_errors(handlers):
    """No parser, and no error ever reaches LangChain."""
    model = ScriptedModel(PROSE, NO_AGE, GOOD)

    def extract(text):
        while True:
            with suppress(ValidationError):
                return Person.model_validate_json(model.invoke(text).content)

    assert RunnableLambda(extract).invoke("Ada is 36.", {"callbacks": handlers}) == ADA
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def function_feeds_the_error_back(handlers):
    """A loop that appends the answer and the error to its messages."""
    model = ScriptedModel(NO_AGE, GOOD)

    def extract(text):
        messages = [("user", text)]
        while True:
            answer = model.invoke(messages)
            try:
                return person_parser().invoke(answer)
            except OutputParserException as error:
                messages += [answer, ("user", f"Fix this: {error}")]

    assert RunnableLambda(extract).invoke("Ada is 36.", {"callbacks": handlers}) == ADA
    return model.requests


@scenario(recovered(bad("syntax")))
def function_repairs_in_its_except_block(handlers):
    """A second prompt asks for the same answer as JSON."""
    model = ScriptedModel(PROSE, GOOD)

    def extract(text):
        answer = model.invoke(text).content
        try:
            return json.loads(answer)
        except json.JSONDecodeError:
            return json.loads(model.invoke(f"As JSON: {answer}").content)

    assert RunnableLambda(extract).invoke("Ada is 36.", {"callbacks": handlers})["age"] == 36
    return model.requests


@scenario(first_try(), other_requests=1)
def function_thinks_then_extracts(handlers):
    """The first answer is meant to be prose, and the second prompt quotes it."""
    model = ScriptedModel(PROSE, GOOD)

    def extract(text):
        notes = model.invoke([("user", text)])
        answer = model.invoke([("user", text), notes, ("user", "Now as JSON.")])
        return Person.model_validate_json(answer.content)

    assert RunnableLambda(extract).invoke("Ada is 36.", {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("syntax")), first_try(), first_try())
def similar_items_are_not_retries(handlers):
    """One item's text may be a part of the next one's."""
    model = ScriptedModel(PROSE, GOOD, GOOD)
    inner = PROMPT | model | person_parser()

    def extract_all(texts):
        for text in texts:
            with suppress(OutputParserException):
                inner.invoke({"text": text})

    RunnableLambda(extract_all).invoke(["item 1", "item 12", "item 1 b"], {"callbacks": handlers})
    return model.requests


@scenario(first_try(), failed(bad("missing_field", "age")))
def content_blocks(handlers):
    """Reasoning and text arrive as a list of blocks."""

    def blocks(text):
        thinking = {"type": "thinking", "thinking": '{"name": "Bob"}'}
        return AIMessage([thinking, {"type": "text", "text": text}])

    model = ScriptedModel(blocks(GOOD), blocks(NO_AGE))
    chain = PROMPT | model | person_parser()
    assert chain.invoke(INPUT, {"callbacks": handlers}) == ADA
    with raises(OutputParserException):
        chain.invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(first_try(), failed(bad("missing_field", "age")))
def model_and_parser_invoked_apart(handlers):
    """Two roots for each answer, and the second in another order."""
    model, config = ScriptedModel(GOOD, NO_AGE), {"callbacks": handlers}
    good, wrong = model.invoke("one", config), model.invoke("two", config)
    with raises(OutputParserException):
        person_parser().invoke(wrong, config)
    assert person_parser().invoke(good, config) == ADA
    return model.requests


@scenario(*[first_try(), recovered(bad("syntax"))] * 4, ordered=False)
def thread_pool_inside_a_function(handlers):
    """Plain threads, which get the config by hand and no context."""
    script = {f"<{n}>": [PROSE, GOOD] if n % 2 else [GOOD] for n in range(8)}
    model = ScriptedModel(script=script)
    chain = (PROMPT | model | person_parser()).with_retry(wait_exponential_jitter=False)

    def extract_all(texts, config):
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda text: chain.invoke({"text": text}, config), texts))

    assert RunnableLambda(extract_all).invoke([*script], {"callbacks": handlers}) == [ADA] * 8
    return model.requests


@scenario(*[recovered(bad(kind)) for kind in ("other", "other", "syntax")])
def steps_that_read_other_notations(handlers):
    """int, literal_eval, and a search for the payload that comes up empty."""

    def find_json(text):
        return Person(**json.loads(re.search(r"\{.*\}", text).group()))

    model = ScriptedModel(PROSE, "36", PROSE, "('Ada', 36)", PROSE, f"Here: {GOOD}")
    for step in (lambda text: int(text), lambda text: ast.literal_eval(text), find_json):
        chain = (PROMPT | model | StrOutputParser() | step).with_retry(
            wait_exponential_jitter=False
        )
        chain.invoke(INPUT, {"callbacks": handlers})
    return model.requests


@scenario(failed(bad("syntax")), failed(bad("missing_field", "age")), first_try())
def step_returns_a_default(handlers):
    """The step keeps its errors to itself."""

    def age_or_zero(message):
        try:
            return Person(**json.loads(message.content)).age
        except ValueError:
            return 0

    model = ScriptedModel(PROSE, NO_AGE, GOOD)
    ages = [(PROMPT | model | age_or_zero).invoke(INPUT, {"callbacks": handlers}) for _ in "123"]
    assert ages == [0, 0, 36]
    return model.requests


@scenario(recovered(bad("missing_field", "age")))
def own_fixing_parser(handlers):
    """A parser of the user's that asks for a repair."""
    model = ScriptedModel(NO_AGE, GOOD)

    class Fixing(BaseOutputParser[Person]):
        def parse(self, text):
            try:
                return person_parser().parse(text)
            except OutputParserException:
                return person_parser().parse(model.invoke(f"Fix this: {text}").content)

    assert (PROMPT | model | Fixing()).invoke(INPUT, {"callbacks": handlers}) == ADA
    return model.requests


@scenario(failed(bad("syntax")))
def xml_stream_gives_nothing(handlers):
    """It raises nothing either."""
    model = ScriptedModel(PROSE)
    chain = PROMPT | model | XMLOutputParser(parser="xml")
    assert not list(chain.stream(INPUT, {"callbacks": handlers}))
    return model.requests
