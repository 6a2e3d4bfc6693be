import json

import pytest
from langchain_classic.output_parsers import OutputFixingParser
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import JsonOutputParser, PydanticToolsParser

from parsewatch import ParseWatch
from parsewatch.fixes.replay import replay
from parsewatch.warehouse import Scope, Warehouse
from tests.collector.programs import PARSER, CourseInfo
from tests.support import cli, record

SCHEMAS = """
from pydantic import BaseModel, Field, field_validator
print("noise")

class Lenient(BaseModel):
    name: str
    credit: int

    @field_validator("credit", mode="before")
    @classmethod
    def without_unit(cls, value):
        return value.removesuffix("学分") if isinstance(value, str) else value

class Narrow(Lenient):
    credit: int = Field(le=4)

class Doubled(Lenient):
    @field_validator("credit")
    @classmethod
    def doubled(cls, value):
        return 2 * value
"""


@pytest.fixture(autouse=True)
def stored(tmp_path, beside_schemas):
    (tmp_path / "schemas.py").write_text(SCHEMAS, encoding="utf-8")
    handler = ParseWatch()
    for name, credit in (("a", 3), ("b", 5), ("c", "3学分"), ("d", "2学分"), ("e", None)):
        handler.record(record(json.dumps({"name": name, "credit": credit}), id=name))
    handler.record(record('{"name": "x@example.com", "credit": 9}'))
    handler.record(record('{"name": "other", "credit": 9}', chain="another"))
    handler.record(record(json.dumps({"name": "long " * 7_000, "credit": 1}), chain="cut"))
    handler.record(record("name: a\ncredit: 1", chain="yaml", parser="yaml"))
    tool_call = {"output": '{"name": "t", "credit": 1}', "tool_name": "CourseInfo", "ok": True}
    handler.record(record(chain="tools", parser="tools", attempts=[tool_call]))
    assert handler.flush()


def test_a_fix_shows_by_failure_type(user):
    done = user.cli("replay", "schemas:Lenient", "--chain", "course_info", "--json")
    result = json.loads(done.stdout)
    assert [(t["category"], t["rejected"], t["now_parse"]) for t in result["failure_types"]] == [
        ("value.unit_in_number", 2, 2),
        ("value.null_or_empty", 1, 0),
    ]
    assert (result["good"], result["now_fail"], result["masked_or_cut"]) == (3, 0, 0)


def test_a_good_output_that_now_fails_is_named_and_exits_with_1(tmp_path):
    done = cli("replay", f"{tmp_path}/schemas.py:Narrow", "--chain", "course_info", check=False)
    assert done.returncode == 1
    assert "2 of 3 good outputs would now fail." in done.stdout
    assert '  b: {"name": "b", "credit": 5}' in done.stdout


def test_a_changed_value_is_named_and_exits_with_1(user):
    done = user.cli("replay", "schemas:Doubled", "--chain", "course_info")
    assert (done.returncode, "  b: credit 5 → 10" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("name", "chain", "cause"),
    [
        ("schemas:Absent", "course_info", "Absent"),
        ("schemas:Narrow", "typo", "another, course_info"),
        ("schemas:Narrow", "cut", "Nothing was checked"),
        ("schemas:Narrow", "yaml", "name the parser"),
    ],
)
def test_a_mistake_in_the_command_is_not_a_pass(user, name, chain, cause):
    done = user.cli("replay", name, "--chain", chain)
    assert (done.returncode, cause in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("parser", "now_parse"), [(JsonOutputParser, 3), (json.loads, 3), (PARSER, 0)]
)
def test_parser_classes_instances_and_functions(parser, now_parse):
    result = replay(Warehouse(), Scope(chain="course_info"), parser)
    assert sum(each.now_parse for each in result.failure_types) == now_parse


def test_a_fixing_parser_does_not_call_its_model():
    fixer = FakeListChatModel(responses=['{"name": "x", "credit": 1}'])
    result = replay(
        Warehouse(), Scope(chain="course_info"), OutputFixingParser.from_llm(fixer, PARSER)
    )
    assert [each.now_parse for each in result.failure_types] == [0, 0]


def test_tool_arguments_go_to_a_tool_parser_as_a_tool_call():
    result = replay(Warehouse(), Scope(chain="tools"), PydanticToolsParser(tools=[CourseInfo]))
    assert (result.good, result.now_fail) == (1, 0)
