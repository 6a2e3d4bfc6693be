"""An app's schema, its changed parsers, and what its model writes."""

import json

from pydantic import BaseModel, Field


class CourseInfo(BaseModel):
    name: str
    credit: int


class Narrow(CourseInfo):
    credit: int = Field(le=2)


def without_unit(text):
    return CourseInfo(**json.loads(text.strip("`json\n").replace("学分", "")))


GOOD = '{"name": "a", "credit": 3}'
FENCED = f"```json\n{GOOD}\n```"
UNIT = '{"name": "a", "credit": "3学分"}'
QUOTED = "{'name': 'a', 'credit': 3}"
OUTPUTS = [GOOD, FENCED, UNIT, QUOTED]
