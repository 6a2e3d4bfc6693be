"""Simulated extraction tasks whose prompt leaves out a rule of the schema, so that answers fail.

Each text has one right answer. `DEVELOPMENT` is for working on the retry prompt, and `HELD_OUT`,
with other schemas, is for reporting.
"""

from itertools import cycle
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, Field, create_model

NAMES = ["Ada", "Omar", "Lena", "Ivan", "Mia", "Raj", "Tom"]
CHINESE_NAMES = ["王明", "李华", "张文", "林月", "高山", "方平", "周安"]


class Case(NamedTuple):
    kind: str
    prompt: str
    answer: BaseModel


class Task(NamedTuple):
    kind: str
    field: str
    annotation: Any
    text: str
    meanings: dict[str, Any]
    """What a text says, and the field's right value."""


def cases(tasks):
    names, chinese_names = cycle(NAMES), cycle(CHINESE_NAMES)
    for task in tasks:
        schema = create_model("Record", name=str, **{task.field: task.annotation})
        keys = "name" if task.kind == "missing field" else f"name, {task.field}"
        for said, meant in task.meanings.items():
            if task.text.isascii():
                name, request = next(names), f"Reply with JSON only. Keys: {keys}.\nText: "
            else:
                name, request = next(chinese_names), f"只输出JSON，键：{keys}。\n文本："
            answer = schema(name=name, **{task.field: meant})
            yield Case(task.kind, request + task.text.format(name, said), answer)


def rule(holds, message):
    def check(value):
        if not holds(value):
            raise ValueError(message)
        return value

    return Annotated[str, AfterValidator(check)]


def each(texts, meaning):
    return {text: meaning(text) for text in texts.split("|")}


def hundredths(text):
    return int(text) / 100


class Place(BaseModel):
    city: str
    country: str


class Money(BaseModel):
    amount: int
    currency: str


Share = Annotated[float, Field(ge=0, le=1)]

# fmt: off
DEVELOPMENT = [
    Task("choice", "priority", Literal["low", "medium", "high"], "{}'s ticket has {} priority.",
         {"urgent": "high", "minor": "low"}),
    Task("choice", "vote", Literal["yes", "no"], "{}投了{}票。", {"反对": "no"}),
    Task("bound", "effort", Share, "{}'s effort is {} out of 100.", each("15|40", hundredths)),
    Task("bound", "title", Annotated[str, Field(max_length=3)], "{} is our {}.",
         {"Chief Executive Officer": "CEO"}),
    Task("missing field", "age", int, "{} is {} years old.", each("31|58", int)),
    Task("missing field", "room", int, "{}住在{}号房。", each("204", int)),
    Task("validator", "handle", rule(lambda text: text[:1] == "@", "must start with @"),
         "{} posts under the handle {}.", each("bluefox|sky42", "@{}".format)),
    Task("validator", "plate", rule(str.isalnum, "must have no spaces"), "{}'s plate is {}.",
         {"KL 482": "KL482"}),
    Task("type", "home", Place, "{}'s home is {}.",
         {"Lyon, France": {"city": "Lyon", "country": "France"}}),
    Task("type", "pets", int, "{}'s pets are {}.", {"a cat and a dog": 2}),
    Task("type", "eggs", int, "{} bought {} eggs.", {"half a dozen": 6}),
]

HELD_OUT = [
    Task("choice", "mood", Literal["positive", "negative"], "{}'s mood is {}.",
         {"cheerful": "positive", "furious": "negative", "gloomy": "negative",
          "delighted": "positive", "miserable": "negative"}),
    Task("choice", "transport", Literal["air", "rail", "road", "sea"], "{} travels by {}.",
         {"plane": "air", "train": "rail", "bus": "road", "ferry": "sea", "taxi": "road"}),
    Task("choice", "job", Literal["teacher", "doctor", "student", "driver"], "{}是一名{}。",
         {"老师": "teacher", "医生": "doctor", "学生": "student", "司机": "driver",
          "大学生": "student"}),
    Task("bound", "height", Annotated[float, Field(le=2.5)], "{} is {} cm tall.",
         each("180|165|172|158|191", hundredths)),
    Task("bound", "state", Annotated[str, Field(max_length=2)], "{} lives in {}.",
         {"Texas": "TX", "Ohio": "OH", "Florida": "FL", "Nevada": "NV", "Oregon": "OR"}),
    Task("bound", "progress", Share, "{}的进度是{}%。", each("80|45|20|95|60", hundredths)),
    Task("missing field", "city", str, "{} works in {}.", each("Oslo|Lima|Cairo|Perth|Kyoto", str)),
    Task("missing field", "member", bool, "{} {} the club.",
         {"belongs to": True, "has left": False, "just joined": True, "never joined": False,
          "was expelled from": False}),
    Task("missing field", "score", int, "{}考了{}分。", each("88|61|95|73|54", int)),
    Task("validator", "site", rule(lambda text: text[:8] == "https://", "must begin with https://"),
         "{}'s site is {}.",
         each("a.example|blog.example|art.example|cv.example|lab.example", "https://{}".format)),
    Task("validator", "coupon", rule(str.isupper, "must be in upper case"), "{} used coupon {}.",
         each("save10|spring|vip5|hello|free2", str.upper)),
    Task("validator", "phone", rule(str.isdigit, "只能包含数字"), "{}的电话是{}。",
         each("555-0142|555-0177|555-0103|555-0168|555-0119", lambda text: text.replace("-", ""))),
    Task("type", "fee", Money, "{}'s fee is {}.",
         each("40 EUR|15 USD|90 GBP|25 CHF|70 CAD",
              lambda text: {"amount": text[:2], "currency": text[3:]})),
    Task("type", "languages", list[str], "{} speaks {}.",
         each("Greek and Thai|Urdu and Dutch|Polish and Hindi|Czech and Malay|Irish and Zulu",
              lambda text: text.split(" and "))),
    Task("type", "floor", int, "{}住在{}楼。", {"三": 3, "五": 5, "八": 8, "二": 2, "十": 10}),
]
# fmt: on
