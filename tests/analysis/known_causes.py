"""A seeded mix of 30 causes, 10 of them validators' own messages, judged by a real parser."""

import json
import random
from datetime import date
from typing import Literal

from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import PydanticOutputParser
from pydantic import BaseModel, Field, field_validator, model_validator

CITIES = ["Paris", "Lyon", "Oslo", "New York", "Quito", "Osaka", "Cape Town", "Perth", "Graz"]
TEACHERS = ["王伟", "李娜", "欧阳明", "张敏", "陈静", "刘洋", "赵磊", "孙悦"]


class Course(BaseModel):
    name: str
    summary: str
    credit: int
    theory_hours: int
    lab_hours: int
    level: Literal["basic", "advanced"]
    starts: date
    ends: date
    rating: float = Field(le=1)
    topics: list[str] = Field(max_length=3)
    code: str
    campus: str
    teacher: str
    room: str
    language: str
    book: str
    seats: int

    @field_validator("code")
    @classmethod
    def check_code(cls, code):
        if not code.isupper():
            raise ValueError("the code must be upper case")
        if not code.startswith("CS"):
            raise ValueError(f"unknown department {code[:3]} in course code")
        return code

    @field_validator("campus")
    @classmethod
    def check_campus(cls, campus):
        if campus != "Main":
            raise ValueError(f"we have no campus in {campus} this term")
        return campus

    @field_validator("teacher")
    @classmethod
    def check_teacher(cls, teacher):
        if teacher.endswith("老师"):
            raise ValueError("姓名不能带称谓")
        if teacher != "周平":
            raise ValueError(f"教师{teacher}不在本学期名单中")
        return teacher

    @field_validator("room")
    @classmethod
    def check_room(cls, room):
        if room != "A":
            raise ValueError(f"Raum {room!r} ist bereits belegt")
        return room

    @field_validator("language")
    @classmethod
    def check_language(cls, language):
        if language != "zh":
            raise ValueError(f"Язык {language} не поддерживается")
        return language

    @field_validator("book")
    @classmethod
    def check_book(cls, book):
        if len(book) < 5:
            raise ValueError(f"書名が短すぎます（{len(book)}文字）")
        return book

    @model_validator(mode="after")
    def check_whole(self):
        if self.ends < self.starts:
            raise ValueError(f"the end {self.ends} is before the start {self.starts}")
        if self.seats % 2:
            raise ValueError(f"{self.seats} plazas no se pueden repartir en parejas")
        return self


SOUND = {
    "name": "数据结构",
    "summary": "Lists and trees",
    "credit": 3,
    "theory_hours": 32,
    "lab_hours": 16,
    "level": "basic",
    "starts": "2026-09-01",
    "ends": "2026-12-20",
    "rating": 0.5,
    "topics": ["trees"],
    "code": "CS101",
    "campus": "Main",
    "teacher": "周平",
    "room": "A",
    "language": "zh",
    "book": "Algorithms",
    "seats": 40,
}


def text(without=None, **changes):
    content = {key: value for key, value in (SOUND | changes).items() if key != without}
    return json.dumps(content, ensure_ascii=False)


def raw(summary):
    return text().replace("Lists and trees", summary)


def letters(r, count=3):
    return "".join(r.choices("BDFGHKLMNP", k=count))


CAUSES = {
    "latex": lambda r: raw(r.choice([r"$\sqrt{2}$", r"\(x\)", r"$\alpha + \pi$", r"$\sum x$"])),
    "markdown": lambda r: raw(r.choice([r"linked\_list", r"a \* b", r"snake\_case\_name"])),
    "quote": lambda r: raw(f'the "{letters(r)}" method'),
    "full-width": lambda r: text().replace(*r.choice([(", ", "，"), (": ", "：")])),
    "python": lambda r: repr(SOUND | {"credit": r.randint(1, 9)}),
    "comma": lambda r: text()[:-1] + ",}",
    "prose": lambda r: r.choice(["Sure: ", "Here it is. ", "结果如下："]) + text(),
    "reasoning": lambda r: f"<think>{letters(r, 20)}</think>\n{text()}",
    "cut off": lambda r: text()[: r.randint(20, 120)],
    "refusal": lambda r: r.choice(["I'm sorry, I can't help with that.", "抱歉，我无法回答。"]),
    "empty": lambda r: r.choice(["", " ", "\n"]),
    "credit unit": lambda r: text(credit=f"{r.randint(1, 12)}{r.choice(['学分', ' credits'])}"),
    "hours unit": lambda r: text(
        **{r.choice(["theory_hours", "lab_hours"]): f"{r.randint(8, 64)}学时"}
    ),
    "null": lambda r: text(name=None),
    "missing": lambda r: text(without="summary"),
    "choice": lambda r: text(level=r.choice(["medium", "入门", "expert"])),
    "date": lambda r: text(**{r.choice(["starts", "ends"]): f"2026年9月{r.randint(1, 28)}日"}),
    "range": lambda r: text(rating=r.randint(2, 99)),
    "items": lambda r: text(topics=[letters(r) for _ in range(r.randint(4, 8))]),
    "not a list": lambda r: text(topics=letters(r)),
    "own: case": lambda r: text(code=f"cs{r.randint(100, 999)}"),
    "own: department": lambda r: text(code=f"{letters(r)}{r.randint(100, 999)}"),
    "own: campus": lambda r: text(campus=r.choice(CITIES)),
    "own: title": lambda r: text(teacher=r.choice(TEACHERS) + "老师"),
    "own: teacher": lambda r: text(teacher=r.choice(TEACHERS)),
    "own: room": lambda r: text(room=letters(r)),
    "own: language": lambda r: text(language=r.choice(["fr", "de", "pt", "ko"])),
    "own: book": lambda r: text(book=letters(r, r.randint(2, 4))),
    "own: order": lambda r: text(ends=f"2026-0{r.randint(1, 8)}-1{r.randint(0, 9)}"),
    "own: pairs": lambda r: text(seats=2 * r.randint(5, 90) + 1),
}


def mix(count, seed):
    """Records for `import`. Each id starts with its cause, and the causes are unevenly frequent."""
    chance, parser = random.Random(seed), PydanticOutputParser(pydantic_object=Course)
    weights = [chance.uniform(1, 6) for _ in CAUSES]
    schema = Course.model_json_schema()
    for number, cause in enumerate(chance.choices(list(CAUSES), weights, k=count)):
        attempt = {"output": CAUSES[cause](chance), "ok": True}
        try:
            parser.parse(attempt["output"])
        except OutputParserException as error:
            attempt |= {"ok": False, "error": str(error)}
        yield {
            "id": f"{cause}/{number}",
            "chain": "courses",
            "schema": schema,
            "attempts": [attempt],
        }
