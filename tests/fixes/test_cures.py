"""The code and the sentence on a type's page and in the report."""

import json
from contextlib import suppress
from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel, Field, field_validator

from parsewatch import ParseWatch, diagnose
from parsewatch.analysis.clustering import cluster
from parsewatch.analysis.report import as_json, as_markdown, weekly_report
from parsewatch.diagnosis.schema.contract import contract_of
from parsewatch.fixes.prompting import prompt_sentence
from parsewatch.warehouse import Warehouse
from tests.support import MONDAY, record


class Parcel(BaseModel):
    weight: int = Field(description="In grams", gt=0, le=5000)
    team: Literal["billing", "returns"] = "returns"
    label: str = Field("", max_length=8)
    due: date | None = None

    @field_validator("label")
    @classmethod
    def is_known(cls, label):
        assert label != "void"
        return label


def top_fix(*outputs):
    handler, schema = ParseWatch(), Parcel.model_json_schema()
    for number, output in enumerate(['{"weight": 1}'] * 3 + list(outputs)):
        attempt = {"output": output}
        try:
            Parcel.model_validate_json(output)
        except ValueError as error:
            attempt |= {"ok": False, "error": str(error)}
        handler.record(record(schema=schema, attempts=[attempt], time=MONDAY + number))
    assert handler.flush()
    cluster(warehouse := Warehouse())
    report = weekly_report(warehouse, date(2026, 12, 21))
    return report.fixes[0].cure, report


def test_the_pasted_code_cures_what_the_report_says():
    answers = [{"weight": "3 g"}] * 5 + [{"weight": "3 kg"}] * 2
    answers += [{"weight": "3 g", "team": "returns desk"}, {"weight": "3 g", "label": "void"}]
    outputs = list(map(json.dumps, answers))
    cure, report = top_fix(*outputs)
    markdown = as_markdown(report)
    assert "at most 5000" in json.loads(as_json(report))["top_fixes"][0]["fix"]
    assert f"```python\n{cure.code}\n```" in markdown
    assert "untested" in markdown and cure.prompt_sentence in markdown
    pasted, cured = {"Parcel": Parcel}, 0
    exec(cure.code, pasted)
    for output in outputs:
        with suppress(ValueError):
            cured += pasted["parse"](output).weight == 3
    assert (cure.tried, cure.cured, cure.with_consent, cured) == (9, 6, 1, 6)


def test_no_code_is_given_for_what_only_a_validator_rejects():
    assert top_fix('{"weight": 3, "label": "void"}')[0].pastes == []


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"weight": "3 kg"}, '"weight" as a whole number in grams, above 0, at most 5000'),
        ({"weight": 1, "team": "sales"}, 'exactly one of "billing", "returns".'),
        ({"weight": 1, "label": "far too long"}, "at most 8 characters"),
        ({"weight": 1, "due": "soon"}, "YYYY-MM-DD, or null"),
        ({"weight": 1, "due": "N/A"}, 'no value for "due", give null'),
        ({"重量": 1}, 'the key "weight"'),
    ],
)
def test_a_sentence_has_what_the_schema_says_of_the_field(answer, words):
    (finding,) = diagnose(json.dumps(answer), Parcel)
    assert words in prompt_sentence(finding, contract_of(Parcel).node)
