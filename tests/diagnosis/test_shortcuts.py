"""Each quick path gives what the long one would."""

import json
from dataclasses import replace

import pytest
from pydantic import BaseModel

from parsewatch import repair
from parsewatch.diagnosis import examine
from parsewatch.diagnosis.reading.reader import locate, read

VALUE = {"a": [{"b": 'a "}" ]'}, {"b": [1.5, None]}], "c": {"d": {}}, "e": "\\"}
PATHS = [(), ("a",), ("a", 1), ("a", 1, "b", 0), ("c", "d"), ("e",)]


class Order(BaseModel):
    order_id: int
    note: str = ""


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("path", PATHS)
def test_a_place_is_the_same_when_the_rest_is_skimmed(path, indent):
    text = f"Here: {json.dumps(VALUE, indent=indent)} Done."
    payload = read(text, text.index("{"))
    skimmed = locate(text, payload, [path])
    assert (path, False) in skimmed
    assert skimmed == locate(text, replace(payload, guessed=True), [path])


@pytest.mark.parametrize(
    ("output", "is_repairable"),
    [('{"note": "x"}', False), ('{"orderId": 1}', True), ('{"result": {"order_id": 1}}', True)],
)
def test_an_absent_field_is_repairable_only_from_a_stray_key(output, is_repairable):
    assert examine(output, Order).repairable is is_repairable
    assert (repair(output, Order) is not None) is is_repairable
