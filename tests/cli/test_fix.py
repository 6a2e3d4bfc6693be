import json
import shlex

import pytest

from parsewatch import ParseWatch
from tests.support import cli, python, record

SCHEMAS = """
from pydantic import BaseModel, Field
print("noise")

class CourseInfo(BaseModel):
    name: str = Field(pattern="^[a-z]")
    credit: int = Field(description="学分")
"""


@pytest.fixture(autouse=True)
def stored(tmp_path):
    (tmp_path / "schemas.py").write_text(SCHEMAS, encoding="utf-8")
    answers = [("a", 3)] * 5 + [("a", "3学分")] * 30 + [("a@example.com", "3学分"), ("a", "３")]
    answers += [("a", None)] * 6 + [(None, None)] * 2
    outputs = [json.dumps({"name": name, "credit": credit}) for name, credit in answers]
    handler = ParseWatch()
    for output in (*outputs, '{"credit": "3学分", "name": "cut o'):
        handler.record(record(output))
    handler.record(record('{"depot": 1}', schema={"title": "Route", "required": ["depot", "x"]}))
    assert handler.flush()


def fix(folder, *options, name="schemas:CourseInfo", out="fixed.py"):
    return cli("fix", name, "--chain=course_info", "--out", out, *options, cwd=folder, check=False)


def test_what_it_promises_holds_for_the_module_and_for_each_offer(tmp_path):
    proof = json.loads(fix(tmp_path, "--json").stdout)
    assert [proof[key] for key in ("failures", "cured", "good", "changed")] == [41, 32, 5, 0]
    assert proof["forecast"] == 31 / 41
    assert sum(each["calls"] for each in proof["left"]) == 9
    use = """import fixed; print(fixed.parse('{"name": "b", "credit": "2学分"}').credit)"""
    assert python(use, cwd=tmp_path).stdout.split() == ["noise", "2"]
    offers = [(each["options"], each["gain"]) for each in proof["offers"]]
    assert offers == [("--optional credit --optional name", 8), ("--optional credit", 6)]
    shown = fix(tmp_path, *shlex.split(offers[1][0])).stdout
    assert "38 of 41 failed calls now parse" in shown
    assert "0 of 5 good outputs changed" in shown
    assert "--optional name" in shown


@pytest.mark.parametrize(
    ("options", "names", "cause"),
    [
        (["--optional", "credits"], {}, "no field 'credits'"),
        (["--synonym", "name:x=y"], {}, "no choice"),
        ([], {"name": "json:loads"}, "pydantic 2"),
        ([], {"out": "schemas.py"}, "another file"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, options, names, cause):
    done = fix(tmp_path, *options, **names)
    assert (done.returncode, cause in done.stderr) == (2, True)
    assert (tmp_path / "schemas.py").read_text("utf-8") == SCHEMAS
    assert not (tmp_path / "fixed.py").exists()
