"""A small app for the tests that start processes."""

import json

from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from pydantic import BaseModel


class CourseInfo(BaseModel):
    name: str
    credit: int


class CourseModel(BaseChatModel):
    """Writes a unit for every tenth course."""

    @property
    def _llm_type(self):
        return "courses"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        number = int(messages[-1].content)
        answer = json.dumps({"name": "数据结构", "credit": 3 if number % 10 else "3学分"})
        return ChatResult(generations=[ChatGeneration(message=AIMessage(answer))])


PROMPT = ChatPromptTemplate.from_template("{text}")
PARSER = PydanticOutputParser(pydantic_object=CourseInfo)
CHAIN = PROMPT | CourseModel() | PARSER


def extract(count, *handlers):
    """Makes `count` calls, of which a tenth fail, and gives the number that parsed."""
    parsed = 0
    for number in range(count):
        try:
            CHAIN.invoke({"text": str(number)}, {"callbacks": list(handlers)})
            parsed += 1
        except OutputParserException:
            pass
    return parsed


def application(_, start_response):
    """For gunicorn."""
    start_response("200 OK", [])
    return [str(extract(10)).encode()]
