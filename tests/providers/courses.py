"""The task that every provider is given."""

from langchain_core.output_parsers import PydanticOutputParser
from pydantic import BaseModel

import parsewatch
from tests.mock_providers import Provider
from tests.user import outcome_of


class Course(BaseModel):
    name: str
    credit: int


GOOD = '{"name": "Algebra", "credit": 3}'
BAD = '{"name": "Algebra", "credit": "three"}'
COURSE = Course(name="Algebra", credit=3)
PARSER = PydanticOutputParser(pydantic_object=Course)
WAYS = ("invoke", "stream")


def model(name, way, *replies):
    """Tongyi's client streams only if it is made to, and OpenAI's then asks for no usage."""
    options = {"tongyi": {"streaming": True}, "openai": {"stream_usage": True}}
    return Provider(name, *replies, **options.get(name, {}) if way == "stream" else {}).llm


def healed(llm, schema=Course, **options):
    """What `heal` returns, or the error that it raises."""
    return outcome_of(parsewatch.heal(llm, schema, backoff_seconds=0, **options).invoke, "Extract.")


def attempts_of(user):
    return [attempt for call in user.calls() for attempt in call["attempts"]]


def causes_of(user):
    """Each attempt's first finding, as `category/shape`."""
    firsts = [next(iter(attempt["findings"]), None) for attempt in attempts_of(user)]
    return [each and f"{each['category']}/{each.get('shape', '')}" for each in firsts]
