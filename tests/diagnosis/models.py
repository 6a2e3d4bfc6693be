"""The schemas that the diagnosis tests share."""

import datetime as dt
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


class Course(BaseModel):
    name: str
    credit: int


class Room(BaseModel):
    building: str
    floor_number: int


class Guest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str
    age: int | None = None


class Booking(BaseModel):
    host: str
    room: Room
    guests: list[Guest] = Field(default=[], max_length=3)


class Mood(Enum):
    CALM = "calm"
    ANGRY = "angry"


class Review(BaseModel):
    mood: Mood
    stars: int = Field(ge=1, le=5)
    verified: bool = False
    pros: list[str] = Field(default=["none"], min_length=1)
    code: str = Field(default="AB-1", pattern=r"^[A-Z]{2}-\d+$")


class Trip(BaseModel):
    city: str
    day: dt.date | None = None
    leaves: dt.time | None = None
    arrives: dt.datetime | None = None
    price: Decimal | None = None
    km: float | None = None
    point: tuple[float, float] | None = None
    costs: dict[str, int] = {}


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    weight: float


class Home(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    others: list[Cat | Dog] = []
    rooms: int | Literal["many"] = 1


class Term(BaseModel):
    code: str
    start: int
    end: int

    @field_validator("code")
    @classmethod
    def known(cls, code):
        if not code.startswith("T"):
            raise ValueError(f"学期代码{code}必须以T开头")
        return code

    @model_validator(mode="after")
    def ordered(self):
        if self.end < self.start:
            raise ValueError(f"Ende {self.end} liegt vor Beginn {self.start}")
        return self


class Tree(BaseModel):
    label: str
    children: list["Tree"] = []


class Note(BaseModel):
    text: str
