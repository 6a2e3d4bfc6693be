"""Invented, model-labelled variations on the reported cases. Real parsers give the errors."""
# ruff: noqa: E501

import json
from datetime import date
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator, model_validator

from tests.diagnosis.written_cases import Case

UNCHECKED: Any = object()


class Twin(NamedTuple):
    case: Case
    never_says: str = ""
    """Advice that would mislead."""
    repaired: Any = UNCHECKED


class Shelf(BaseModel):
    titles: list[str] = []


class Address(BaseModel):
    city: str | None = None
    zip_code: str | None = None


class Member(BaseModel):
    name: str
    nick_name: str | None = None
    age: int | None = None
    rank: int = 1
    joined: date | None = None
    hobbies: list[str] = Field(default_factory=list)
    address: Address | None = None


class Club(BaseModel):
    members: list[Member] = []


class Letter(BaseModel):
    body: str
    title: str = ""
    tags: list[str] = []


class Ticket(BaseModel):
    summary: str
    queue: str


class Aliased(BaseModel):
    titles: list[str] = Field([], validation_alias=AliasChoices("titles", "books"))


class Unwrapping(Shelf):
    @model_validator(mode="before")
    @classmethod
    def unwrap(cls, data):
        return data.get("result", data)


class Open(Shelf):
    model_config = ConfigDict(extra="allow")


class Stop(BaseModel):
    reason: str


class Search(BaseModel):
    query: str
    limit: int
    order: Literal["new", "top"]
    sites: list[str]

    @field_validator("query")
    @classmethod
    def is_short(cls, query):
        assert len(query) < 20, "too long"
        return query


class Step(BaseModel):
    action: Stop | Search


class Card(BaseModel):
    method: Literal["card"]
    last_digits: str


class Cash(BaseModel):
    method: Literal["cash"]
    amount: int


class Bill(BaseModel):
    payment: Annotated[Card | Cash, Field(discriminator="method")]


class Either(BaseModel):
    item: Address | Shelf


class Exact(BaseModel):
    model_config = ConfigDict(strict=True)
    age: int = 0
    size: float = 0


def twin(category, field, output, schema=None, *, never_says="", repaired=UNCHECKED, **options):
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    options |= {"schema": schema} if schema else {}
    return Twin(Case(category, field, text, **options), never_says, repaired)


def called(category, field, output, schema, **options):
    return twin(
        category, field, output, schema, parser="tools", tool_name=schema.__name__, **options
    )


def reasoned(output, **options):
    return twin("envelope.reasoning_block", None, output, repaired=json.loads(FINAL), **options)


def search(**changes):
    members = {"query": "moss", "limit": 3, "order": "new", "sites": []} | changes
    return {"action": {key: value for key, value in members.items() if value is not None}}


FINAL = '{"name": "Óptica", "credit": 4}'
DRAFT = '{"name": "Óptica", "credit": 2}'
STRICT = {"parser": "json_schema"}
PROTOCOL = "response.tool_protocol"

# fmt: off
TWINS = [
    # Reasoning in channels
    reasoned(f"analysisEl usuario pide un curso. Quizá {DRAFT}, no, son cuatro.assistantfinal{FINAL}"),
    reasoned(f"analysis用户要课程信息。\n\nassistantfinal\n{FINAL}", **STRICT),
    reasoned(f'We need {{"name": "... so four.assistantfinal{FINAL}'),
    reasoned(f"analysisFirst look.assistantanalysisSorry, I cannot be sure: {DRAFT}.assistantfinal json{FINAL}"),
    reasoned(f"analysisFour credits.assistantfinal```json\n{FINAL}\n```", **STRICT),
    reasoned(f"<|start|>assistant<|channel|>analysis<|message|>{DRAFT}?<|end|><|start|>assistant<|channel|>final<|constrain|>JSON<|message|>{FINAL}<|end|>"),
    reasoned(f"<|channel|>analysis<|message|>Vier.<|end|>{FINAL}"),
    reasoned(f"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary<|message|>Checking.<|end|><|start|>assistant<|channel|>final<|message|>{FINAL}<|return|>"),
    reasoned(f"<|channel|>final <|constrain|>json<|message|>{FINAL}"),
    reasoned(f"<|channel>thought\n<channel|>{FINAL}"),
    reasoned(f"<|channel>thought\nたぶん {DRAFT}。いや、4単位。\n<channel|>\n```json\n{FINAL}\n```<turn|>", **STRICT),
    reasoned(f"Four, then.<channel|>{FINAL}"),
    reasoned(f"thought\nThe text says {DRAFT}? No, four.{FINAL}"),
    reasoned(f"thought\n{FINAL}", **STRICT),
    reasoned(f"<|START_THINKING|>{DRAFT}<|END_THINKING|>{FINAL}"),
    reasoned(f"<|turn>model\n<|channel>thought\nvier<channel|>{FINAL}<turn|>"),
    reasoned(f"analysis\nFour.\nassistant\nfinal\n{FINAL}"),
    reasoned(f"final{FINAL}"),
    twin("envelope.surrounding_text", None, f"Erst {{Name}}, dann {{Punkte}}.\n{FINAL}", repaired=json.loads(FINAL)),
    twin("envelope.surrounding_text", None, f"I cannot fill in {{name}}.\n{FINAL}", repaired=None),
    twin("response.truncated", None, f"analysisWe could say {DRAFT} but then", finish_reason="length", repaired=None),
    twin("response.empty", None, f"analysisSo it is {DRAFT}", never_says="Retry", repaired=None),
    twin("response.empty", None, f"<|channel>thought\n{DRAFT}<channel|>", never_says="Retry", repaired=None),
    twin("response.refusal", None, "analysisThis is disallowed.assistantfinalI’m sorry, but I can’t help with that."),
    twin("envelope.surrounding_text", None, f"analysis of the course:\n{FINAL}"),
    twin("envelope.surrounding_text", None, f"{FINAL}<|end|>", **STRICT),
    twin("ok", None, {"name": "analysisA.assistantfinal<channel|>", "credit": 1}),
    # Defaults hide a loss
    twin("shape.key_mismatch", "titles", {"书名": ["围城"]}, Shelf),
    twin("shape.key_mismatch", "titles", '```json\n{"Titles": ["Emma"]}\n```', Shelf),
    twin("shape.key_mismatch", "titles", 'Here:\n```json\n{"books": [{"title": "Emma"}]}\n```', Shelf),
    twin("shape.key_mismatch", "nick_name", {"name": "Jo", "nickName": "J"}, Member),
    twin("shape.key_mismatch", "hobbies", {"name": "Jo", "interests": ["chess"]}, Member),
    twin("shape.key_mismatch", "joined", {"name": "Jo", "nick_name": "J", "since": "2020-01-02"}, Member),
    twin("shape.key_mismatch", "members[].address.zip_code", {"members": [{"name": "A"}, {"name": "B", "address": {"city": "Ulm", "zip": "89073"}}]}, Club),
    called("shape.key_mismatch", "members", {"people": [{"name": "Jo"}]}, Club),
    called("shape.wrong_nesting", None, {"arguments": {"titles": ["Emma"]}}, Shelf),
    twin("shape.wrong_nesting", None, {"ok": True, "data": {"shelf": {"titles": ["Emma"]}}}, Shelf),
    twin("shape.wrong_nesting", None, {"name": "Jo", "details": {"age": 3, "hobbies": ["go"]}}, Member),
    twin("shape.wrong_nesting", None, {"result": {"books": ["Emma"]}}, Shelf),
    twin("shape.wrong_nesting", "address", {"name": "Jo", "city": "Ulm"}, Member),
    twin("shape.schema_echo", None, {"properties": {"titles": ["Emma"]}}, Shelf),
    twin("shape.schema_echo", None, Shelf.model_json_schema(), Shelf),
    called("shape.stringified_json", None, {"input": '{"titles": ["Emma"]}'}, Shelf),
    twin("ok", None, {}, Shelf),
    twin("ok", None, {"books": []}, Shelf),
    twin("ok", None, {"Shelf": {"titles": []}}, Shelf),
    twin("ok", None, {"note": "The text names no book."}, Shelf),
    twin("ok", None, {"titles": ["Emma"], "authors": ["Austen"]}, Shelf),
    twin("ok", None, {"name": "Jo", "reasoning": "It is in the first line.", "confidence": 9}, Member),
    twin("ok", None, {"name": "Jo", "source": {"page": 2, "age": "old"}}, Member),
    twin("ok", None, {"name": "Jo", "Rank": 1, "Age": None}, Member),
    twin("ok", None, {"books": ["Emma"]}, Aliased),
    twin("ok", None, {"result": {"titles": ["Emma"]}}, Unwrapping),
    twin("ok", None, {"books": ["Emma"]}, Open),
    twin("ok", None, {"item": {"titles": ["Emma"]}}, Either),
    # One argument swallows the next
    called(PROTOCOL, None, {"summary": 'Drucker defekt.</parameter>\n<parameter name="queue">IT'}, Ticket, never_says="default"),
    called(PROTOCOL, None, {"body": "你好</body>\n<tags>问候</tags>"}, Letter),
    called(PROTOCOL, None, {"body": "Hi.\n<parameter=title>\nGreeting"}, Letter),
    called(PROTOCOL, None, {"body": "Hi.</arg_value><arg_key>title</arg_key><arg_value>Greeting"}, Letter),
    called(PROTOCOL, None, {"body": 'Hi.", "tags": ["a"]'}, Letter),
    twin("shape.missing_field", "queue", {"summary": 'Jam.", "queue": "IT'}, Ticket, never_says="default"),
    called("ok", None, {"body": "<html><head><meta></meta><title>Hi</title></head><body>x</body></html>"}, Letter),
    called("ok", None, {"body": 'Send {"id": "1", "tags": []} with the tags: none.'}, Letter),
    called("ok", None, {"body": '<job>\n<parameter name="tags">a</parameter>\n</job>'}, Letter),
    # Unions
    twin("value.enum_miss", "action.order", search(order="best"), Step),
    twin("shape.missing_field", "action.limit", search(limit=None, sites=None), Step),
    twin("value.unit_in_number", "action.limit", search(limit="3 hits", order="best"), Step),
    twin("value.constraint", "action.query", search(query="moss " * 9), Step),
    twin("shape.key_mismatch", "action.query", {"action": {"Query": "a", "Limit": 1, "Order": "new", "Sites": []}}, Step, repaired=search(query="a", limit=1)),
    twin("shape.wrong_nesting", "action", {"action": {"Search": search()["action"]}}, Step),
    twin("shape.missing_field", "payment.method", {"payment": {"amount": 5}}, Bill, never_says="default"),
    twin("shape.key_mismatch", "payment.method", {"payment": {"type": "cash", "amount": 5}}, Bill),
    twin("value.enum_miss", "payment.method", {"payment": {"method": "Cash", "amount": 5}}, Bill),
    # Strict types and exponents
    twin("value.unit_in_number", "age", {"age": "36岁"}, Exact),
    twin("value.unit_in_number", "size", {"size": "8.854e-12 F/m"}, Exact),
    twin("value.number_format", "age", {"age": "thirty"}, Exact),
    twin("value.number_format", "age", {"age": 2.5}, Exact),
    twin("shape.type_mismatch", "age", {"age": "36"}, Exact),
    twin("shape.type_mismatch", "size", {"size": "8.854e-12"}, Exact),
    twin("value.number_format", "credit", {"name": "x", "credit": "6.02E+23"}),
    twin("value.unit_in_number", "credit", {"name": "x", "credit": "5eV"}),
    # Advice that was already followed, or would hide a loss
    twin("value.null_or_empty", "age", {"name": "Jo", "age": "N/A"}, Member, never_says="optional"),
    twin("value.null_or_empty", "joined", {"name": "Jo", "joined": ""}, Member, never_says="optional"),
    twin("value.null_or_empty", "rank", {"name": "Jo", "rank": None}, Member, never_says="optional"),
    twin("value.date_format", "joined", {"name": "Jo", "joined": "2023-02-30"}, Member, never_says="optional"),
    twin("shape.missing_field", "queue", {"summary": "Jam.", "routing": ["IT"]}, Ticket, never_says="default"),
    twin("shape.key_mismatch", "queue", {"summary": "Jam.", "$PARAMETER_NAME": "IT"}, Ticket, never_says="alias"),
    twin("envelope.surrounding_text", None, f"Voilà : {FINAL}", never_says="JSON mode", **STRICT),
    twin("syntax.delimiter", None, '{"name" "x", "credit": 1}', never_says="JSON mode", **STRICT),
    twin("syntax.non_json_dialect", None, '{"name": "x", "credit": 007}', never_says="JSON mode", **STRICT),
    twin("response.wrong_format", None, "Optics has four credits.", never_says="with_structured_output", **STRICT),
    called("syntax.unescaped_quote", None, '{"summary": "a "b" c", "queue": "IT"}', Ticket, never_says="JSON mode"),
    twin(PROTOCOL, None, f"<tool_call>\n{{\"name\": \"Course\", \"arguments\": {FINAL}}}\n</tool_call>", parser="tools", never_says="tool_choice"),
    twin(PROTOCOL, None, "It has four credits.", parser="tools", never_says="tool_choice"),
    # Other templates' marks of reasoning
    *(
        twin("envelope.reasoning_block", None, marks.format("Four, I think.") + FINAL, repaired=json.loads(FINAL))
        for marks in ("<unused94>thought\n{}<unused95>", "<|inner_prefix|>{}<|inner_suffix|>", "<|think|>{}<|end|><|begin|>assistant<|content|>", "<think_never_used_51bc>{}</think_never_used_51bc>")
    ),
    # A like key is the field's, whatever its value
    twin("shape.key_mismatch", "titles", '{"title": "Emma"}', Shelf),
    # Damage by the server
    twin("syntax.delimiter", None, "{\n" + FINAL, never_says="prompt", finish_reason=None),
    twin("syntax.delimiter", None, '{"' + FINAL, never_says="JSON mode", **STRICT),
    twin("envelope.multiple_objects", None, '{"name": "Óptica", "cre' + FINAL, never_says="list"),
    twin("envelope.multiple_objects", None, '{"na' + FINAL, **STRICT),
    twin("syntax.bad_escape", None, r'{"name": "caf\u0000 noir", "credit": 1}'),
    twin("envelope.multiple_objects", None, FINAL + FINAL, never_says="list", **STRICT),
    twin("response.truncated", None, '{"name": {"name": "x"}', finish_reason=None),
    twin("response.repetition_loop", None, FINAL + "\n}" * 30, finish_reason="length"),
    twin("syntax.bad_escape", None, r'{"name": "Qu\u0000e9bec", "credit": 1}', repaired=None),
    twin("syntax.bad_escape", None, r'{"name": "d\u000e9j\u000e0", "credit": 1}', **STRICT),
    called("syntax.non_json_dialect", None, {"summary": '<|"|>Jam<|"|>', "queue": "IT"}, Ticket),
    twin("ok", None, r'{"name": "\u001b[1mQu\u00e9bec \\u0000e9", "credit": 1}'),
]
# fmt: on
