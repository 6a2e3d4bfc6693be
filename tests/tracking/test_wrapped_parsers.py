"""Under `watch`, a parser's methods take what they took before, and each parse is heard."""

import pytest
import wrapt
from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import JsonOutputParser

import parsewatch
from tests.scenarios.models import GOOD, INPUT, NO_AGE, PROMPT, Person, ScriptedModel, person_parser


def test_a_parse_that_follows_a_plain_chains_parser_is_heard(submitted):
    class Checked(JsonOutputParser):
        def invoke(self, message, config=None, **kwargs):
            super().invoke(message, config, **kwargs)
            return person_parser().parse(message.content)

    parsewatch.watch()
    with pytest.raises(OutputParserException):
        (PROMPT | ScriptedModel(NO_AGE) | Checked()).invoke(INPUT)
    assert [(call.schema, call.attempts[0].ok) for call in submitted] == [(Person, False)]


def test_another_librarys_wrapper_is_still_given_its_instance():
    class Traced(JsonOutputParser):
        def parse_result(self, result, *, partial=False):
            return super().parse_result(result, partial=partial)

    def trace(wrapped, instance, args, kwargs):
        seen.append((instance, len(args)))
        return wrapped(*args, **kwargs)

    seen, parser = [], Traced()
    wrapt.wrap_function_wrapper(Traced, "parse_result", trace)
    parsewatch.watch()
    parser.invoke(GOOD)
    parsewatch.unwatch()
    parser.invoke(GOOD)
    assert seen == [(parser, 1)] * 2


def test_a_parameter_keeps_its_default():
    class Defaulting(JsonOutputParser):
        def parse_result(self, result=(), *, partial=False):
            return len(result)

    parsewatch.watch()
    assert Defaulting().parse_result() == 0


def test_a_method_may_have_no_parameters():
    parsewatch.watch()

    class Unfinished(JsonOutputParser):
        def parse_with_prompt():
            return "to do"

    assert Unfinished().parse("{}") == {}
