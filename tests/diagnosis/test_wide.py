import json
from difflib import SequenceMatcher

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError, create_model

from parsewatch.diagnosis import describe_error, diagnose
from parsewatch.diagnosis.causes.likeness import Name

names = st.text("abcd学", max_size=8)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(names, names)
def test_the_quick_bound_hides_no_likeness(name, key):
    likeness = Name(name).likeness(Name(key))
    assert Name(name).likeness(Name(key), at_most=True) >= likeness
    assert likeness or SequenceMatcher(None, name, key).ratio() < 0.7


def test_each_misspelt_key_among_many_alike_finds_its_own_field():
    fields = [f"{owner}_{n:02}_address" for owner in ("buyer", "seller") for n in range(100)]
    written = {name: name[:-1] for name in fields[::10]}
    output = json.dumps({written.get(name, name): "Oslo" for name in reversed(fields)})
    findings = diagnose(output, {"properties": {}, "required": fields})
    assert {finding.field: finding.detail for finding in findings} == written


def test_an_error_with_many_issues_is_cut_and_quotes_no_value():
    model = create_model("Wide", **{f"field_{n}": (int, ...) for n in range(200)})
    with pytest.raises(ValidationError) as caught:
        model.model_validate({"other": "Oslo"})
    described = describe_error(caught.value)
    assert described.startswith("ValidationError: 200 validation errors for Wide\nfield_0\n")
    assert len(described) <= 4000
    assert "Oslo" not in described
    assert describe_error(described) == described
