"""What `replay` lets through."""

import json
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal, TypedDict

import pytest
from pydantic import AfterValidator, BaseModel, Field, create_model, model_validator

from parsewatch import ParseWatch, fixes
from parsewatch.fixes.replay import replay
from parsewatch.warehouse import Scope, Warehouse
from tests.support import record


class Card(BaseModel):
    kind: Literal["card"]


class Bank(BaseModel):
    kind: Literal["bank"]
    iban: str


class Invoice(BaseModel):
    email: str = Field(pattern="@")
    total: int
    payment: Card | Bank
    note: str = "none"


INVOICE = {
    "email": "accounts@example.com",
    "total": 120,
    "payment": {"kind": "bank", "iban": "DE89370400440532013000"},
}


def store(*pairs, **options):
    handler = ParseWatch(**options)
    for cls, answer in pairs:
        for number in range(3):  # A schema is stored whole once it has served three inputs.
            schema = cls.model_json_schema()
            handler.record(record(json.dumps(answer), schema=schema, input=f"{number}"))
    assert handler.flush()


def replayed(parser, **options):
    return replay(Warehouse(), Scope(), parser, **options)


def changed(**fields):
    return create_model("Invoice", __base__=Invoice, **{"email": (str, ...)} | fields)


class NoTransfers(changed()):
    @model_validator(mode="after")
    def by_card(self):
        assert self.payment.kind == "card"
        return self


class HasAddress(changed()):
    @model_validator(mode="after")
    def has_address(self):
        assert "@" in self.email
        return self


@pytest.mark.parametrize(
    ("cls", "good", "now_fail"),
    [
        (changed(), 3, 0),
        (changed(never_sent=(int, ...)), 3, 3),
        (changed(payment=(Card, ...)), 3, 3),
        (create_model("Invoice", __base__=Invoice, total=(int, Field(le=5))), 3, 3),
        (NoTransfers, 3, 3),
        (Invoice, 0, 0),
        (HasAddress, 0, 0),
    ],
)
def test_a_masked_output_counts_unless_the_error_lies_in_the_mask(cls, good, now_fail):
    store((Invoice, INVOICE))
    result = replayed(cls)
    assert (result.good, result.now_fail, result.masked_or_cut) == (good, now_fail, 3 - good)


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"total": (Annotated[int, AfterValidator(lambda n: n // 10)], ...)}, "total"),
        ({"total": (int, Field(0, alias="sum"))}, "total"),
        ({"note": (str, "")}, "note"),
    ],
)
def test_a_changed_value_is_listed_unless_it_is_meant(fields, field):
    store((Invoice, INVOICE))
    cls = changed(**fields)
    assert list(replayed(cls).changed_fields) == [field]
    assert replayed(cls, against=changed()).changes[0].field == field
    assert replayed(cls, may_change=[field]).changed == replayed(cls, against=cls).changed == 0


def test_pydantics_own_conversions_are_no_change():
    class Stay(BaseModel):
        start: date = Field(alias="from")
        price: Decimal
        nights: int
        extras: set[str]
        size: Enum("Size", {"S": "small"})
        place: tuple[float, float]

    answer = {"from": "2026-03-04", "price": 1.1, "nights": "3", "extras": ["b", "a", "b"]}
    store((Stay, answer | {"size": "small", "place": [1, 2.5], "ignored": 1}))
    result = replayed(Stay)
    assert (result.good, result.changed, result.not_compared) == (3, 0, 0)
    assert replayed(lambda text: "something else").not_compared == 3


def test_a_chain_with_two_schemas_is_replayed_for_the_one_that_was_given():
    def parse(text) -> Card:
        return Card.model_validate_json(text)

    store((Invoice, INVOICE), (Card, {"kind": "card"}))
    for parser in (Card, create_model("Renamed", __base__=Card), parse):
        result = replayed(parser)
        assert (result.good, result.now_fail, result.other_schemas) == (3, 0, ["Invoice"])


def test_schemas_with_no_title_are_told_apart_by_their_keys():
    handler = ParseWatch()
    for key in ("kind", "depot"):
        schema = {"type": "object", "properties": {key: {"type": "string"}}}
        handler.record(record(json.dumps({key: "card"}), schema=schema))
    assert handler.flush()
    result = replayed(Card)
    assert (result.good, result.now_fail, result.other_schemas) == (1, 0, ["untitled"])


def test_a_typed_dict_or_a_json_schema_judges_the_json():
    store((Card, {"kind": "card"}))
    for kind, now_fail in ((str, 0), (int, 3)):
        assert replayed(TypedDict("Card", {"kind": kind})).now_fail == now_fail
    assert replayed(Bank.model_json_schema()).now_fail == 3


def test_a_class_that_tidies_a_text_passes_and_is_named_unless_the_old_one_did_not():
    store((Invoice, INVOICE | {"note": " Paid "}))
    cls = changed(note=(Annotated[str, AfterValidator(str.strip)], ...))
    result = replayed(cls)
    assert (result.changed, result.tidied_fields) == (0, {"note": 3})
    assert replayed(cls, against=changed()).changed == 3
    assert replayed(changed(note=(Annotated[str, AfterValidator(str.lower)], ...))).changed == 3


def test_only_the_versions_that_asked_for_the_classs_fields_are_replayed():
    old, new = (create_model("Form", **dict.fromkeys(keys, int)) for keys in ("a", "ab"))
    store((old, {"a": 1}), (new, {"a": 1, "b": 2}))
    lax, wider = (create_model("Form", __base__=old, b=(int, 2), c=(int, d)) for d in (0, ...))
    results = [replayed(each) for each in (old, new, lax, wider)]
    counts = [(each.good, each.now_fail, each.changed) for each in results]
    assert counts == [(3, 0, 0), (3, 0, 0), (6, 0, 0), (6, 6, 0)]


def test_choices_that_were_built_for_each_call_are_no_regression():
    handler = ParseWatch()
    picks = [create_model("Pick", kind=Literal[f"w{n}", f"x{n}"]) for n in range(6)]
    for n, cls in enumerate(picks):
        handler.record(record(json.dumps({"kind": f"w{n}"}), schema=cls, input=f"{n}"))
    assert handler.flush()
    result = replayed(picks[0])
    assert (result.good, result.now_fail, result.per_call) == (1, 0, 5)
    assert replayed(create_model("Pick", kind=int)).now_fail == 6


def test_a_failure_does_not_make_up_for_good_outputs_that_went_unchecked():
    store((Invoice, {"total": 1}))
    assert replayed(Invoice).has_checked
    store((Invoice, INVOICE))
    assert not replayed(Invoice).has_checked


def test_a_fixed_class_is_not_said_to_cure_a_cut_off_reply():
    class Line(BaseModel):
        boxes: int
        item: str

    handler = ParseWatch()
    for end in ('e"}', ""):
        handler.record(record('{"boxes": "3 boxes", "item": "tap' + end, schema=Line))
    assert handler.flush()
    cls = fixes.patched(fixes.Unit("boxes", "boxes"))(create_model("Line", __base__=Line))
    cured = {each.category: each.now_parse for each in replayed(cls).failure_types}
    assert cured == {"value.unit_in_number": 1, "response.truncated": 0}
