import json

import pytest

from parsewatch.diagnosis import examine_rejection
from parsewatch.libraries.complaints import complaint_in


def zod(message, **issue):
    return json.dumps([{"code": "any", "path": ["items", 0, "total"], "message": message} | issue])


@pytest.mark.parametrize(
    ("text", "category"),
    [
        (zod("Invalid input: expected number, received undefined"), "shape.missing_field"),
        (zod("Required"), "shape.missing_field"),
        (f"Error: {zod('Expected string, received array')}\nSee the docs.", "shape.type_mismatch"),
        (zod("Too small: expected number to be >=0"), "value.constraint"),
        (zod("Too big: expected array to have <=2 items"), "value.item_count"),
        ("✖ Too big: expected number to be <=9\n  → at items[0].total", "value.constraint"),
        ('[{"type":"missing","loc":["items",0,"total"],"msg":"Required"}]', "shape.missing_field"),
    ],
)
def test_a_complaint_alone_names_the_cause_and_the_field(text, category):
    (finding,) = examine_rejection(complaint_in(text)).findings
    assert (finding.category, finding.field) == (category, "items[].total")


@pytest.mark.parametrize("text", ['[{"type": "car", "path": "a"}]', "✖ 3 tests failed", "[{"])
def test_other_data_is_no_complaint(text):
    assert complaint_in(text) is None
