"""A watched LangChain chain, and a healed one."""

from contextlib import suppress

from courses import FENCED, OUTPUTS, QUOTED, UNIT, CourseInfo
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import PydanticOutputParser

import parsewatch
from parsewatch.warehouse import Warehouse
from parsewatch.warehouse.calls import each_call

handler = parsewatch.watch()
chain = FakeListChatModel(responses=OUTPUTS) | PydanticOutputParser(pydantic_object=CourseInfo)
for _ in OUTPUTS:
    with suppress(OutputParserException):
        chain.invoke("Which course?")
healed = parsewatch.heal(FakeListChatModel(responses=[QUOTED, UNIT, FENCED]), CourseInfo)
assert [healed.invoke("Which course?").credit for _ in range(2)] == [3, 3]
assert handler.flush(60)
endings = [call.recovered_by or call.outcome for call in each_call(Warehouse())]
assert endings == ["first_try", "first_try", "failed", "failed", "repair", "retry"], endings
