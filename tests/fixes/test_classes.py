"""The written class stands in for the user's, whatever that one does."""

import copy
import pickle
from datetime import date
from typing import Annotated, Literal

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import PydanticOutputParser
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    RootModel,
    TypeAdapter,
    ValidationError,
    create_model,
    field_validator,
    model_validator,
)

from parsewatch import ParseWatch
from parsewatch.fixes import Key, Optional, Synonym, Widen
from parsewatch.records import Attempt
from parsewatch.settings import ParsewatchError
from tests.fixes.learning import fixed, recorded, text_of
from tests.support import bad, call, stored_calls

pytestmark = pytest.mark.filterwarnings("error")


class Line(BaseModel):
    model_config = ConfigDict(frozen=True)
    item: str = Field(min_length=2, description="What was bought")
    boxes: int = Field(le=100)

    @field_validator("item")
    @classmethod
    def in_capitals(cls, item):
        return item.upper()


class Order(BaseModel):
    """An order."""

    model_config = ConfigDict(frozen=True)
    lines: tuple[Line, ...] = Field(alias="Lines")
    gift: Line | None = None


def order(item="tape", boxes=3, **others):
    return {"Lines": [{"item": "glue", "boxes": 1}, {"item": item, "boxes": boxes}], **others}


def test_the_class_cures_by_every_way_in_and_keeps_its_schema():
    data, meant = order(boxes="3 boxes"), Order.model_validate(order())
    cls = fixed(Order, data).cls
    answers = [
        cls.model_validate(data),
        cls(**data),
        cls.model_validate_json(text_of(data)),
        TypeAdapter(list[cls]).validate_python([data])[0],
        PydanticOutputParser(pydantic_object=cls).parse(text_of(data)),
        cls.model_validate(meant),
    ]
    for answer in (*answers, pickle.loads(pickle.dumps(answers[0])), copy.deepcopy(answers[0])):
        assert (answer, hash(answer), type(answer)) == (meant, hash(meant), cls)
        assert meant == answer and type(answer.lines[1]) is Line
    assert data == order(boxes="3 boxes")
    child = create_model("Child", __base__=cls, note=(str, ...))
    assert child(**data, note="a") != child(**data, note="b")
    assert cls.model_json_schema() == Order.model_json_schema()
    with pytest.raises(ValidationError, match="300 boxes"):
        cls.model_validate(order(boxes="300 boxes"))


def test_an_optional_field_keeps_its_rules_and_is_optional_only_where_granted():
    module = fixed(Order, order(item=None), granted=[Optional("Lines[].item")])
    cured = module.parse(text_of(order(item=None)))
    assert [line.item for line in cured.lines] == ["GLUE", None]
    assert (
        pickle.loads(pickle.dumps(cured)) == cured == module.cls(**cured.model_dump(by_alias=True))
    )
    assert module.cls(**order()) == Order(**order())
    assert module.cls(Lines=[Line(item="tape", boxes=1)]).model_dump()["lines"][0]["boxes"] == 1
    assert "What was bought" in str(module.cls.model_json_schema())
    for wrong in (order(item="x"), order(gift={"item": None, "boxes": 1})):
        with pytest.raises(ValidationError):
            module.parse(text_of(wrong))


def test_an_absent_optional_field_is_none_only_in_a_whole_reply_with_no_stray_key():
    module = fixed(Line, {"boxes": 1}, granted=[Optional("item")])
    assert module.parse('{"boxes": 1}').item is None
    with pytest.raises(ValueError):
        PydanticOutputParser(pydantic_object=module.cls).parse('{"boxes": 1, "it')
    for output in ('{"boxes": 1, "it', '{"boxes": 1, "product": "tape"}'):
        with pytest.raises(ValueError):
            module.parse(output)


@pytest.mark.parametrize("boxes", ['"3 boxes"', "null"])
def test_no_patch_lets_a_cut_off_reply_past_langchains_parser(boxes):
    cls = fixed(Line, {"item": "tape", "boxes": "3 boxes"}, granted=[Optional("boxes")]).cls
    parser, cut_off = PydanticOutputParser(pydantic_object=cls), f'{{"boxes": {boxes}, "item": "tap'
    assert parser.invoke(f'{cut_off}e"}}').item == "TAPE"
    assert list(parser.transform(iter([cut_off, 'e"}'])))[-1].item == "TAPE"
    with pytest.raises(ValueError, match="boxes"):
        parser.invoke(cut_off)


def test_a_wider_type_keeps_bounds_validators_and_the_old_values_types():
    cls = fixed(Line, granted=[Widen("boxes", "float"), Widen("item", "list")]).cls
    assert cls(item=["ab", "cd"], boxes=1.5).model_dump() == {"item": ["AB", "CD"], "boxes": 1.5}
    assert type(cls(item="ab", boxes=2.0).boxes) is int
    for wrong in ({"item": ["a"], "boxes": 1}, {"item": "ab", "boxes": 100.5}):
        with pytest.raises(ValidationError):
            cls(**wrong)


class Meeting(BaseModel):
    minutes: int
    seats: int
    room: str = "hall"

    @model_validator(mode="before")
    @classmethod
    def with_the_chair(cls, data):
        data["room"] = (data.get("room", "hall") and f"{data.get('room', 'hall')}!") or None
        return data

    @field_validator("minutes", mode="before")
    @classmethod
    def hours(cls, value):
        return int(value[:-1]) * 60 if str(value).endswith("h") else value

    @model_validator(mode="after")
    def has_a_room(self):
        assert self.room.strip()
        return self


def test_the_users_validators_come_first_and_take_effect_once():
    data = {"minutes": "2h", "seats": "4 seats"}
    module = fixed(Meeting, data)
    for answer in (module.parse(text_of(data)), module.cls.model_validate(data)):
        assert (answer.minutes, answer.seats, answer.room) == (120, 4, "hall!")


def test_no_grant_is_offered_whose_none_a_validator_would_trip_over():
    data = {"minutes": 1, "seats": 1, "room": None}
    assert fixed(Meeting, data).proof.offers == []
    with pytest.raises(ValidationError):
        fixed(Meeting, granted=[Optional("room")]).cls.model_validate(data)


@pytest.mark.parametrize("parser", ["json_schema", "pydantic"])
def test_a_strict_class_still_reads_dates_from_json_and_nothing_else(parser):
    class Stay(BaseModel, strict=True):
        start: date
        nights: int

    good, bad = ({"start": "2026-03-04", "nights": n} for n in (3, "3"))
    module, meant = fixed(Stay, good, bad, parser=parser), Stay(start=date(2026, 3, 4), nights=3)
    for output in map(text_of, (good, bad)):
        assert module.cls.model_validate_json(output) == module.parse(output) == meant
    with pytest.raises(ValidationError):
        module.cls.model_validate(good)


def test_a_strict_parsers_fix_accepts_no_cut_off_reply():
    module = fixed(Line, {"item": "tape", "boxes": 1}, parser="json_schema")
    with pytest.raises(ValidationError):
        module.parse('{"boxes": 1, "item": "tap')


@pytest.mark.parametrize(("parser", "was_seen"), [("custom", False), ("pydantic", True)])
def test_a_chain_that_refused_cut_off_replies_goes_on_refusing_them(parser, was_seen):
    cut_off = '{"boxes": 1, "item": "tap'
    calls = [recorded(Line, 'Here:\n```json\n{"boxes": 1, "item": "tape"}\n```', parser)]
    calls += [call(bad("response.truncated", None, output=cut_off))] * was_seen
    module = fixed(Line, *calls)
    assert (module.proof.good, module.proof.changed, module.proof.cured) == (1, 0, 0)
    with pytest.raises(ValueError, match="truncated"):
        module.parse(cut_off)


class Card(BaseModel):
    kind: Literal["card"]
    months: int


class Bank(BaseModel):
    kind: Literal["bank"]
    days: int


class Payment(BaseModel):
    way: Annotated[Card | Bank, Field(discriminator="kind")]
    boxes: int | str = 0


def test_a_union_keeps_its_member_and_its_tag_is_read():
    data = {"way": {"kind": "Bank", "days": "3 days"}, "boxes": "3 boxes"}
    answer = fixed(Payment, data).parse(text_of(data))
    assert (answer.way, answer.boxes) == (Bank(kind="bank", days=3), "3 boxes")
    loose = fixed(Payment, granted=[Optional("way.days"), Optional("way")]).cls
    assert loose(way={"kind": "bank", "days": None}).way.days is None
    assert loose(way=None).way is None


class Part(BaseModel):
    grams: int
    parts: list["Part"] = []


def test_a_recursive_class_and_a_root_list_are_cured_at_depth():
    data = {"grams": 1, "parts": [{"grams": "2 g", "parts": [{"grams": "3 g"}]}]}
    assert fixed(Part, {"grams": "1 g"}).cls(**data).parts[0].parts == [Part(grams=3)]
    assert fixed(Part, data).proof.patches == ['fixes.Unit("grams", "g")']

    class Parts(RootModel[list[Part]]):
        pass

    outputs = [{"grams": "2 g"}, {"grams": None}]
    answer = fixed(Parts, outputs, granted=[Optional("[].grams")]).parse(text_of(outputs))
    assert [each.grams for each in answer.root] == [2, None]


class Ticket(BaseModel, extra="forbid", validate_assignment=True):
    priority: Literal["low", "high"]
    team: str


def test_a_granted_key_or_word_is_used_only_where_it_has_no_rival():
    grants = [Key("team", "group"), Key("team", "unit"), Synonym("priority", "urgent", "high")]
    cls = fixed(Ticket, granted=grants).cls
    ticket = cls(priority="urgent", group="a")
    assert ticket == Ticket(priority="high", team="a")
    ticket.team = "b"
    for rivals in ({"group": "a", "unit": "b"}, {"group": "a", "team": "b"}):
        with pytest.raises(ValidationError):
            cls(priority="low", **rivals)
    with pytest.raises(ValidationError):
        ticket.priority = "soon"


def test_parse_is_a_step_of_a_chain_that_is_still_recorded():
    bad = {"item": "tape", "boxes": "3 boxes"}
    outputs = [text_of(bad), '{"item": "tape", "boxes": "3 kg"}']
    chain, handler = FakeListChatModel(responses=outputs) | fixed(Line, bad).parse, ParseWatch()
    assert chain.invoke("a", {"callbacks": [handler]}).boxes == 3
    with pytest.raises(ValidationError):
        chain.invoke("b", {"callbacks": [handler]})
    assert handler.flush()
    first, second = (each.attempts[0] for each in stored_calls())
    assert (first.ok, first.findings, second.findings[0].field) == (True, (), "boxes")


def test_a_fix_that_is_written_anew_keeps_the_patches_that_ended_the_failures():
    bad = {"item": "tape", "boxes": "3 boxes"}
    parser, handler = PydanticOutputParser(pydantic_object=fixed(Line, bad).cls), ParseWatch()
    (FakeListChatModel(responses=[text_of(bad)]) | parser).invoke("a", {"callbacks": [handler]})
    assert handler.flush()
    again = fixed(Line, *stored_calls())
    assert (again.proof.failures, again.parse(text_of(bad)).boxes) == (0, 3)


@pytest.mark.parametrize(("parser", "counts"), [("json", (2, 1, 0)), ("custom", (0, 0, 1))])
def test_outputs_that_passed_without_the_class_are_failures_or_a_stated_loss(parser, counts):
    outputs = [text_of({"item": "tape", "boxes": boxes}) for boxes in ("3 boxes", "few")]
    calls = [call(Attempt(True, output=each), schema=None, parser=parser) for each in outputs]
    proof = fixed(Line, *calls).proof
    assert (proof.failures, proof.cured, proof.rejected) == counts


def test_no_fix_is_written_for_a_chain_that_does_not_read_json():
    with pytest.raises(ParsewatchError, match="only JSON"):
        fixed(Line, call(Attempt(True, output="item: tape\nboxes: 1"), parser="yaml"))
