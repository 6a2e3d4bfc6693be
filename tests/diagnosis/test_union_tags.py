"""A tag that is no member's is the fault, and not the fields of a member that was never meant."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel

import parsewatch
from tests.user import outcome_of


class Card(BaseModel):
    kind: Literal["card"]
    last4: str


class Bank(BaseModel):
    kind: Literal["bank"]
    iban: str
    branch: int


class Invoice(BaseModel):
    payment: Card | Bank | None


@pytest.mark.parametrize("with_error", [False, True])
@pytest.mark.parametrize(
    ("payment", "fields"),
    [
        ({"kind": "voucher", "code": "X1"}, {"payment.kind"}),
        ({"kind": "wire", "iban": "X1"}, {"payment.kind", "payment.branch"}),
        ({"kind": "card"}, {"payment.last4"}),
    ],
)
def test_only_what_is_known_to_be_wrong_is_named(payment, fields, with_error):
    output = json.dumps({"payment": payment})
    error = outcome_of(Invoice.model_validate_json, output) if with_error else None
    assert {each.field for each in parsewatch.diagnose(output, Invoice, error)} == fields
