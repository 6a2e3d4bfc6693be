"""What the programs ask for, and the answers that they get."""

from pydantic import BaseModel, Field, field_validator


class Person(BaseModel):
    """A person named in a text."""

    name: str
    age: int = Field(ge=0)


class ShoutedPerson(Person):
    """Its rule is in a validator, so no JSON Schema shows it."""

    @field_validator("name")
    @classmethod
    def in_capitals(cls, name):
        if not name.isupper():
            raise ValueError("the name must be in capitals")
        return name


GOOD = '{"name": "Ada", "age": 36}'
SHOUTED = '{"name": "ADA", "age": 36}'
NO_AGE = '{"name": "Ada"}'
WORDY_AGE = '{"name": "Ada", "age": "thirty-six"}'
NEGATIVE_AGE = '{"name": "Ada", "age": -1}'
CUT_OFF = '{"age": 36, "name": "Ada Lovel'
PROSE = "Sure! Ada is thirty-six."

ADA = Person(name="Ada", age=36)
TEXT = "Ada is 36."
SCHEMA = Person.model_json_schema()


def gpt(text=TEXT):
    return {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}


def claude(text=TEXT):
    return gpt(text) | {"model": "claude-haiku-4-5", "max_tokens": 200}


SHAPE = {"type": "json_schema", "json_schema": {"name": "Person", "schema": SCHEMA}}
TOOLS = [{"type": "function", "function": {"name": "save_person", "parameters": SCHEMA}}]
