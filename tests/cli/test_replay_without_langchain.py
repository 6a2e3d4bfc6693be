import json
import sys

import pydantic
import pytest
from langchain_core.output_parsers import PydanticOutputParser
from pydantic import v1

from parsewatch.fixes.parsers import parse_function
from parsewatch.records import Attempt
from tests.support import ROOT

CASES = (ROOT / "tests/diagnosis/cases.jsonl").read_text("utf-8").split("\n")
OUTPUTS = [
    *(json.loads(line).get("output") or "" for line in CASES if line),
    '```json\n{"name": "a", "credit": "3"}\n```',
    'Here:\n```\n{"name": "a", "credit": 3}\n```\nDone.',
    '{"credit": 3, "name": "cut o',
    '{"name": "a", "credit": 3]',
]


def values(parse):
    for output in OUTPUTS:
        try:
            yield parse(Attempt(True, output=output))
        except ValueError:
            yield None


@pytest.mark.parametrize("library", [pydantic, v1], ids=["pydantic 2", "pydantic 1"])
def test_a_class_gives_the_values_that_langchains_parser_gives(library, monkeypatch):
    class Course(library.BaseModel):
        name: str
        credit: int

    with_langchain = list(values(parse_function(PydanticOutputParser(pydantic_object=Course))))
    monkeypatch.setitem(sys.modules, "langchain_core", None)
    assert list(values(parse_function(Course))) == with_langchain
    assert 3 <= sum(value is not None for value in with_langchain) < len(OUTPUTS)
