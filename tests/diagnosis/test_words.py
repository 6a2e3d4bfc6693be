"""Errors, schemas and the taxonomy as text. Run this module to rewrite the docs' table."""

import dataclasses
import json
from pathlib import Path
from typing import TypedDict

import pytest
from pydantic import v1

from parsewatch.diagnosis import describe_error, diagnose
from parsewatch.diagnosis.remedies import REMEDIES
from parsewatch.diagnosis.schema.text import schema_name, schema_text
from parsewatch.diagnosis.taxonomy import CATEGORIES, describe, remedy
from tests.diagnosis.written_cases import Case

PAGE = Path(__file__).parents[2] / "docs" / "taxonomy.md"
HEADER = "| Category | Meaning | Does a retry help? | Fix |\n|---|---|---|---|\n"


def fresh_page():
    rows = (f"| `{c.id}` | {c.meaning} | {c.retry} | {c.fix} |\n" for c in CATEGORIES.values())
    return PAGE.read_text(encoding="utf-8").partition(HEADER)[0] + HEADER + "".join(rows)


def test_the_docs_table_is_fresh():
    assert PAGE.read_text(encoding="utf-8") == fresh_page(), f"Run python -m {__name__}"


def test_every_remedy_names_the_field_and_the_evidence():
    for category, remedies in REMEDIES.items():
        for each in remedies:
            title, fix = describe(category, (*each.shapes, "")[0], ["credit"], "学分", "3学分")
            assert "`credit`" in title
            assert "`3学分`" in fix


def test_shapes_share_a_remedy_only_if_one_fix_cures_them():
    assert remedy("value.unit_in_number", "unit") == remedy("value.unit_in_number", "percent")
    assert remedy("syntax.bad_escape", "latex") != remedy("syntax.bad_escape", "markdown")


@pytest.mark.parametrize(
    "parser",
    ["pydantic", "json_schema", "tools", "yaml", "xml", "enum", "boolean", "react", "datetime"],
)
@pytest.mark.parametrize(
    "output", ['{"name": "secret",  "credit": "secret too"}', "a: secret: 'b'\n"]
)
def test_a_described_error_does_not_repeat_the_output(parser, output):
    error = Case("", None, output, parser=parser, tool_name="Course").error()
    described = describe_error(error, output)
    assert described.startswith(type(error).__name__)
    assert "secret" not in described
    assert "https://" not in described
    assert describe_error(described, output) == described


def test_a_providers_body_keeps_only_its_message():
    body = {"error": {"message": "Bad schema", "input": {"message": "secret"}}}
    assert describe_error(f"Error code: 400 - {body}", "") == "Error code: 400 - Bad schema"


def test_an_exception_that_cannot_be_printed_is_named():
    class MuteError(Exception):
        def __str__(self):
            raise RuntimeError

    assert describe_error(MuteError(), "x") == "MuteError"


class Old(v1.BaseModel):
    size: int
    note: str | None


def test_pydantic_1_errors_and_optional_fields():
    with pytest.raises(v1.ValidationError) as raised:
        Old(size="3 kg")
    for error in (raised.value, str(raised.value), None):
        (finding,) = diagnose('{"size": "3 kg", "note": null}', Old, error)
        assert (finding.category, finding.field) == ("value.unit_in_number", "size")


def test_every_kind_of_schema_has_a_text_and_a_name():
    class Box(TypedDict):
        size: int

    body = {"properties": {"size": {"type": "integer"}}}
    tool = {"type": "function", "function": {"name": "Box", "parameters": body}}
    for schema in (Box, dataclasses.make_dataclass("Box", [("size", int)]), tool):
        assert schema_name(schema_text(schema)) == "Box"
        assert json.loads(schema_text(schema))["properties"]["size"]["type"] == "integer"
    assert schema_text(object()) is None


if __name__ == "__main__":
    PAGE.write_text(fresh_page(), encoding="utf-8")
