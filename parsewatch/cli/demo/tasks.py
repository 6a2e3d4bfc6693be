"""The demo's three tasks: a schema, made-up inputs, and the ways in which answers go wrong."""

import re
from collections.abc import Callable
from random import Random
from typing import Any, Literal

from pydantic import BaseModel, Field

from parsewatch.cli.demo.simulated_model import Answer, Fault, as_json


class CourseInfo(BaseModel):
    name: str = Field(description="课程名称")
    credit: int = Field(description="学分")
    hours: int = Field(description="学时")
    department: str = Field(description="开课院系")
    exam: Literal["考试", "考查"]


class Line(BaseModel):
    item: str
    qty: int


class Invoice(BaseModel):
    vendor: str
    total: float
    lines: list[Line]
    note: str


class Ticket(BaseModel):
    summary: str
    priority: Literal["low", "medium", "high"]
    team: str


def _with(key: str, *values: Any) -> Callable[[Answer, Random], str]:
    """Puts one of the values in place of the right one, which a text may quote as {}."""

    def spoil(answer: Answer, chance: Random) -> str:
        value = chance.choice(values)
        return as_json(answer | {key: value.format(answer[key]) if value else value})

    return spoil


def _renamed(old: str, new: str) -> Callable[[Answer, Random], str]:
    return lambda answer, _: as_json(answer).replace(f'"{old}"', f'"{new}"')


def course(chance: Random) -> tuple[str, Answer]:
    name, department = chance.choice(_COURSES)
    credit, exam = chance.randint(1, 5), chance.choice(["考试", "考查"])
    text = f"《{name}》由{department}开设，{credit}学分，共{credit * 16}学时，期末{exam}。"
    answer = {"name": name, "credit": credit, "hours": credit * 16, "department": department}
    return f"{text}课程号{chance.randint(1000, 9999)}。", answer | {"exam": exam}


_COURSES = [
    *(("数据结构", "计算机学院"), ("操作系统", "计算机学院"), ("线性代数", "数学学院")),
    *(("概率论", "数学学院"), ("大学物理", "物理学院"), ("有机化学", "化学学院")),
    *(("中国近代史", "历史学院"), ("微观经济学", "经济学院"), ("学术英语", "外国语学院")),
]
COURSE_FAULTS = [
    Fault(0.109, 0.30, _with("credit", "{}学分")),
    Fault(
        0.073, 0.95, _with("department", None), provoke=lambda text: re.sub("由.+开设，", "", text)
    ),
    Fault(0.039, 0.20, lambda answer, _: as_json(answer).replace(", ", "，")),
    Fault(0.003, 0.30, _with("exam", "闭卷{}", "期末{}")),
    Fault(0.002, 0.30, _renamed("name", "课程名称")),
]
PREAMBLE = Fault(0.058, 0.35, lambda answer, _: f"好的，提取结果如下：\n{as_json(answer)}")


def invoice(chance: Random) -> tuple[str, Answer]:
    vendor = chance.choice(["Example Paper", "Sample Tools", "Demo Freight", "Test Office Supply"])
    items = chance.sample(["toner", "bolts", "pallets", "tape", "cables"], chance.randint(1, 3))
    lines = [{"item": item, "qty": chance.randint(1, 40)} for item in items]
    total = round(chance.uniform(1_000, 9_000), 2)
    bought = ", ".join(f"{line['qty']} x {line['item']}" for line in lines)
    note = f"Payable within {chance.choice([14, 30, 60])} days of delivery"
    text = f"Invoice from {vendor}: {bought}. Total ${total:,}. {note}."
    return text, {"vendor": vendor, "total": total, "lines": lines, "note": note}


INVOICE_FAULTS = [
    Fault(0.030, 0.25, _with("total", "${:,}")),
    Fault(0.016, 0.10, _renamed("qty", "quantity")),
    Fault(0.020, 0.90, lambda answer, _: as_json(answer)[:-16], finish_reason="length"),
]
THINKING = Fault(
    0.16, 0.10, lambda answer, _: f"<think>The total includes tax.</think>\n{as_json(answer)}"
)


def ticket(chance: Random) -> tuple[str, Answer]:
    summary, team = chance.choice(_TROUBLES)
    priority = chance.choice(["low", "medium", "high"])
    text = f"Ticket {chance.randint(100, 99_999)}: {summary.lower()} since this morning."
    return text, {"summary": summary, "priority": priority, "team": team}


_TROUBLES = [
    *(("VPN drops every hour", "network"), ("Export is empty", "data")),
    *(("Charged twice", "billing"), ("Login page loops", "identity")),
]
TICKET_FAULTS = [
    Fault(0.030, 0.20, lambda answer, _: repr(answer)),
    Fault(
        0.014, 0.10, lambda answer, _: as_json({"summary": answer["summary"], "priority": "low"})
    ),
]
UNLISTED_PRIORITY = Fault(0.07, 0.15, _with("priority", "urgent", "critical"))
RENAMED_TEAM = Fault(0.65, 0.20, _renamed("team", "assignee"))
