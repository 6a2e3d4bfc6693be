"""Without the user's word, a fix gives the value that the model meant, or none."""

from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, Field, create_model

from parsewatch.diagnosis.schema.contract import contract_of
from parsewatch.fixes.consent import granted
from tests.fixes.learning import fixed, text_of


class Level(Enum):
    LOW = "low"
    HIGH = "high"


class Line(BaseModel):
    item: str


CURED = [
    ("credit", int, "学分", "3学分", 3),
    ("credit", int, "课程学分数", "３学分", 3),
    ("credits", int, None, "1 credit", 1),
    ("page_count", int, None, "12 pages", 12),
    ("qty", int, "Number of boxes", "3 boxes", 3),
    ("qty", int, "Quantity in pcs", "3 pcs", 3),
    ("duration_minutes", int, None, "30 min", 30),
    ("duration", int, "时长（分钟）", "30分钟", 30),
    ("weight", float, "Weight (kg)", "2.5 kilograms", 2.5),
    ("weight", float, "Weight (kg)", "2.5㎏", 2.5),
    ("heat", int, "In °C", "20℃", 20),
    ("price", float, "总价（万元）", "120.5万元", 120.5),
    *(("area", int, f"面积（{unit}）", f"50{unit}", 50) for unit in ("平方米", "㎡", "m2", "m²")),
    ("hours_per_week", int, None, "3 hours", 3),
    ("length", int, "Length in minutes (1-600)", "30 minutes", 30),
    ("length", int, "以分钟为单位", "30分钟", 30),
    ("min_weight_kg", int, None, "3 kg", 3),
    ("total", Decimal, "Total in USD", "$1,200.10", Decimal("1200.10")),
    ("total", int, "In USD, up to 5,000", "$5", 5),
    ("score", int, "As a percentage", "80%", 80),
    ("weights", list[int], "In grams", ["3 g", 4], [3, 4]),
    ("total", float, None, "1,200.50", 1200.5),
    ("total", float, None, "1.200,50", 1200.5),
    ("total", int, None, "1.234.567", 1234567),
    ("total", float, None, "1'200.5", 1200.5),
    ("total", int | None, None, "１２", 12),
    ("due", date, None, "2026/3/4", date(2026, 3, 4)),
    ("due", date, None, "2026年3月4日", date(2026, 3, 4)),
    ("due", date, None, "25.03.2026", date(2026, 3, 25)),
    ("due", date, None, "March 4th, 2026", date(2026, 3, 4)),
    ("due", datetime, None, "4 Mar 2026 10:30", datetime.fromisoformat("2026-03-04T10:30")),
    ("level", Level, None, "HIGH", Level.HIGH),
    ("state", Literal["in_progress", "done"], None, "In progress", "in_progress"),
    ("grade", Literal["A+", "A-"], None, "ａ＋", "A+"),
    ("answer", Literal["yes", "no"], None, "No", "no"),
    ("paid", bool, None, "否", False),
    ("tags", list[str], None, "New York", ["New York"]),
    ("lines", list[Line], None, {"item": "tape"}, [Line(item="tape")]),
    ("version", str, None, 1.5, "1.5"),
]
REFUSED = [
    *(
        ("credit", int, "学分", value)
        for value in ("3万", "3k", "3-4", "3-4学分", "约3学分", "3分")
    ),
    ("duration_minutes", int, None, "2 hours"),
    ("duration", int, "In minutes, not hours", "2 hours"),
    ("duration", int, "Convert hours first: 2 hours is 120", "2 hours"),
    ("duration", int, None, "2 hours"),
    ("hours_per_week", int, None, "3 weeks"),
    ("min_duration", int, None, "30 minutes"),
    ("weight", int, "The weight, e.g. of a parcel", "3 g"),
    ("length", int, "The hours times 60", "2 hours"),
    ("price_per_kg", int, None, "3 kg"),
    ("credit_hours", int, None, "3 credits"),
    ("qty", int, "Number of items in the box", "3 boxes"),
    ("qty", int, None, "3 pcs"),
    ("revenue", int, "In thousands of USD", "$5"),
    *(("revenue", int, f"Revenue ({each})", "$5") for each in ("$M", "USD bn", "USD '000")),
    ("total_cents", int, "The price in USD", "$5"),
    ("amount", int, "金额（万元）", "3元"),
    *(("amount", int, f"金额（{each}）", "3万元") for each in ("元", "百万元", "亿元", "万美元")),
    *(("area", int, f"面积（{each}）", "3平方米") for each in ("万平方米", "平方千米", "亩")),
    ("area", int, "面积（平方米）", "3米"),
    ("height", float, "In m", "1m2"),
    ("area", float, "In m2", "3 m"),
    ("length", int, "长度（毫米）", "3米"),
    ("power_mw", int, None, "3 MW"),
    ("share", float, "A percentage, as a fraction", "80%"),
    ("charge", int, "e", "8.854e-12"),
    *(("total", float, None, value) for value in ("1,5", "1,200", "10²", "100 200", "1.2.3")),
    *(("due", date, None, value) for value in ("03/04/2026", "3/4/26", "March 2026", "30.02.2026")),
    ("due", date | None, None, "N/A"),
    ("unit", Literal["mW", "kW"], None, "MW"),
    ("unit", Literal["MB", "GB"], None, "Mb"),
    ("grade", Literal["A+", "B"], None, "A-"),
    ("level", Level, None, "urgent"),
    ("paid", bool, None, "maybe"),
    *(("tags", list[str], None, value) for value in ("a, b", "N/A", "", "a and b", "no allergies")),
    *(("tags", list[str], None, value) for value in ("北京 上海", "a\tb", "a·b", "1. a 2. b")),
    ("lines", list[Line], None, {"error": "none found"}),
    ("name", str, None, None),
    ("count", int, None, 2.5),
]


def one_field(name, kind, description):
    return create_model("Answer", **{name: (kind, Field(description=description))})


@pytest.mark.parametrize(("name", "kind", "description", "written", "meant"), CURED)
def test_a_value_with_one_reading_is_cured(name, kind, description, written, meant):
    module = fixed(one_field(name, kind, description), {name: written})
    value = getattr(module.parse(text_of({name: written})), name)
    assert (value, str(value), module.proof.cured) == (meant, str(meant), 1)


@pytest.mark.parametrize(("name", "kind", "description", "written"), REFUSED)
def test_a_guess_is_refused(name, kind, description, written):
    module = fixed(one_field(name, kind, description), *[{name: written}] * 3)
    assert (module.proof.cured, module.proof.patches) == (0, [])
    with pytest.raises(ValueError):
        module.parse(text_of({name: written}))


class Course(BaseModel):
    name: str = Field(description="课程名称")
    credit: int = Field(description="学分")
    code: str = "none"
    start: datetime | None = None


@pytest.fixture(scope="module")
def course():
    return fixed(Course, {"课程名称": "代数", "credit": "3学分"}, {"title": "代数", "credit": 3})


def test_only_a_key_that_the_field_confirms_is_taken(course):
    assert course.parse("好的：{'课程名称': '几何'，'credit': '2学分'}") == Course(
        name="几何", credit=2
    )
    assert [(each.options, each.gain) for each in course.proof.offers] == [
        ("--rename name=title", 1)
    ]


@pytest.mark.parametrize(
    "output",
    [
        '{"credit": "3学分", "name": "代',
        '{"name": "代数", "课程名称": "几何", "credit": "3学分"}',
        '{"name": "代数", "credit": "3学分", "unit": "per year"}',
        '{"name": "代数", "credit": "3学分"} Wait, it is 4.',
        '{"name": "代数", "credit": "3学分", "credit": "4学分"}',
        '{"name": "代数", "credit": "3学时"}',
        '{"name": "代数", "credit": "3学分", "start": "20260304"}',
    ],
)
def test_a_patch_does_not_let_a_doubtful_output_through(course, output):
    with pytest.raises(ValueError):
        course.parse(output)


def test_the_other_values_of_a_cured_output_are_untouched(course):
    assert course.parse('{"name": "NA", "credit": "3学分", "code": 1.10}').code == "1.10"
    assert course.parse('{"name": "none", "credit": "3学分"}').name == "none"


def test_recorded_text_is_only_ever_a_literal():
    key = '"""\'); raise SystemExit \\ 😀'
    cls = create_model("Answer", name=(str, Field(title=key.replace(";", "").replace("(", ""))))
    key = cls.model_fields["name"].title
    module = fixed(cls, {key: "a"})
    assert module.parse(text_of({key: "b"})).name == "b"
    assert module.source.count("SystemExit") == 1


def test_a_unit_that_holds_the_fields_own_scale_is_offered():
    cls = one_field("revenue", int, "Revenue in million yen")
    module = fixed(cls, {"revenue": "3 million yen"}, {"revenue": "3 yen"})
    assert [each.options for each in module.proof.offers] == ["--unit 'revenue=million yen'"]


def test_a_word_for_a_boolean_is_offered_and_read_as_granted():
    cls, outputs = create_model("Flat", lift=bool), [{"lift": "有"}, {"lift": "没有"}]
    assert fixed(cls, outputs[0]).proof.offers[0].options == "--synonym 'lift:有=<choice>'"
    schema = contract_of(cls).node
    grants = [granted("--synonym", each, schema) for each in ("lift:有=true", "lift:没有=false")]
    module = fixed(cls, *outputs, granted=grants)
    assert [module.cls(**each).lift for each in outputs] == [True, False]


def test_an_offer_suggests_no_refused_spelling_and_holds_no_control_character():
    cls = create_model("Answer", unit=Literal["mW", "kW"], qty=int)
    module = fixed(cls, {"unit": "MW", "qty": 1}, {"unit": "kW", "qty": "3 a\nb"})
    assert [each.options for each in module.proof.offers] == ["--synonym 'unit:MW=<choice>'"]
