import json
import shlex

import pytest

from parsewatch import ParseWatch
from tests.support import python, record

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


@pytest.fixture
def fix(user, beside_schemas):
    def run(*options, name="schemas:CourseInfo", out="fixed.py"):
        return user.cli("fix", name, "--chain=course_info", "--out", out, *options)

    return run


def test_what_it_promises_holds_for_the_module_and_for_each_offer(fix, tmp_path):
    proof = json.loads(fix("--json").stdout)
    assert [proof[key] for key in ("failures", "cured", "good", "changed")] == [41, 32, 5, 0]
    assert proof["forecast"] == 31 / 41
    assert proof["forecast_interval"] == pytest.approx([0.607, 0.862], abs=0.001)
    assert sum(each["calls"] for each in proof["left"]) == 9
    use = """import fixed; print(fixed.parse('{"name": "b", "credit": "2学分"}').credit)"""
    assert python(use, cwd=tmp_path).stdout.split() == ["noise", "2"]
    offers = [(each["options"], each["gain"]) for each in proof["offers"]]
    assert offers == [("--optional credit --optional name", 8), ("--optional credit", 6)]
    shown = fix(*shlex.split(offers[1][0])).stdout
    assert "38 of 41 failed calls now parse" in shown
    assert "0 of 5 good outputs changed" in shown
    assert "--optional name" in shown
    assert 'no longer has fixes.Optional("credit").' in fix().stderr


@pytest.mark.parametrize(
    ("options", "names", "cause"),
    [
        (["--optional", "credits"], {}, "no field 'credits'"),
        (["--synonym", "name:x=y"], {}, "no choice"),
        ([], {"name": "json:loads"}, "pydantic 2"),
        ([], {"out": "schemas.py"}, "another file"),
        ([], {"out": "mine.py"}, "did not write it"),
        ([], {"out": "home/schemas.py"}, "from itself"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(fix, tmp_path, options, names, cause):
    (tmp_path / "mine.py").write_text("kept = True")
    done = fix(*options, **names)
    assert (done.returncode, cause in done.stderr) == (2, True)
    assert (tmp_path / "schemas.py").read_text("utf-8") == SCHEMAS
    assert (tmp_path / "mine.py").read_text() == "kept = True"
    assert not (tmp_path / "fixed.py").exists()


WEIGHED = """
from pydantic import BaseModel

class Order(BaseModel):
    weight: float
"""
ORDER = {"title": "Order", "required": ["weight"], "properties": {"weight": {"type": "number"}}}


@pytest.fixture
def fix_orders(user, beside_schemas, tmp_path):
    (tmp_path / "schemas.py").write_text(WEIGHED + "class Unused(Order): ...")
    return lambda *options, name="Order": user.cli("fix", f"schemas:{name}", "--out=f.py", *options)


def test_a_fix_that_cures_nothing_fails_and_leads_with_the_offer(user, fix_orders, tmp_path):
    user.load([record(f'{{"weight": "{n} kg"}}', chain="orders", schema=ORDER) for n in range(3)])
    done = fix_orders()
    verdict, offer, *_ = done.stdout.splitlines()
    assert (done.returncode, verdict.startswith("This fixes nothing: 0 of 3")) == (1, True)
    assert "Wrote" not in done.stdout
    (tmp_path / "f.py").unlink()
    done = fix_orders("--json")
    assert (done.returncode, json.loads(done.stdout)["cured"]) == (1, 0)
    assert offer in done.stderr
    assert "def parse" in (tmp_path / "f.py").read_text()
    done = fix_orders(*shlex.split(offer.partition(": ")[2]))
    assert (done.returncode, "3 of 3 failed calls now parse" in done.stdout) == (0, True)


def test_it_says_when_the_class_alone_cures_fewer(user, fix_orders):
    user.load([record('{"weight": "5 kg"}', chain="orders", schema=ORDER)])
    assert "alone" not in fix_orders("--unit=weight=kg").stdout
    user.load([record('{"weight"：5}', chain="orders", schema=ORDER)])
    shown = fix_orders("--unit=weight=kg").stdout
    assert "2 of 2 failed calls now parse" in shown
    assert "`parse` in place of your parser. Its class alone cures 1." in shown


def test_it_fails_only_where_there_was_something_to_cure(user, fix_orders):
    user.load([record('{"weight": 1}', chain="orders", schema=ORDER)])
    done = fix_orders()
    assert (done.returncode, "nothing to cure" in done.stdout) == (0, True)
    user.load([record("", chain="orders", schema=ORDER)])
    done = fix_orders()
    assert (done.returncode, "no option to suggest" in done.stdout) == (1, True)


def test_without_a_chain_it_takes_the_only_one_with_the_class_or_lists_them(user, fix_orders):
    user.load([record('{"weight": 1}', chain="orders", schema=ORDER)])
    assert "Taking the chain 'orders'" in fix_orders().stderr
    user.load([record('{"weight": 1}', app="depot", chain="returns", schema=ORDER)])
    assert "Taking the chain 'returns'" in fix_orders("--app=depot").stderr
    several, none = fix_orders(), fix_orders(name="Unused")
    assert (several.returncode, none.returncode) == (2, 2)
    assert "Chains that use Order: orders, returns." in several.stderr
    assert "Chains: course_info, orders, returns." in none.stderr
