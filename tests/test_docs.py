"""Each Python sample in the docs runs, and each link and command in them exists."""

import re

import pytest
import typer

from parsewatch.cli import app
from tests.support import ROOT, python

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
TUTORIAL = ROOT / "docs" / "tutorial.md"  # its samples are files, which test_tutorial.py runs
GIVEN = """
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.prompts import ChatPromptTemplate
from pydantic import BaseModel

class CourseInfo(BaseModel):
    name: str
    credit: int

llm = FakeListChatModel(responses=['{"name": "数据结构", "credit": 3}'])
prompt = ChatPromptTemplate.from_template("Extract the course: {text}")
parser = PydanticOutputParser(pydantic_object=CourseInfo)
chain = prompt | llm | parser
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p != TUTORIAL and blocks(p, "python")], ids=lambda p: p.name
)
def test_the_samples_run(page, tmp_path):
    assert python("\n".join([GIVEN, *blocks(page, "python")]), cwd=tmp_path).stderr == ""


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, anchor)


def test_commands_and_their_options_exist():
    commands = typer.main.get_command(app).commands
    shown = "".join(block for page in PAGES for block in blocks(page, "(?:sh|cron|text)"))
    uses = re.findall(r"\bparsewatch ([a-z]+)(.*)", shown)
    assert len(uses) > 10
    for name, rest in uses:
        known = {o for each in commands[name].params for o in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", rest)) <= known, (name, rest)
