"""Mends what can be mended without a guess."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from parsewatch.diagnosis.causes.fields import field_name, is_subschema
from parsewatch.diagnosis.causes.values import quantity_in, stringified
from parsewatch.diagnosis.reading.envelope import (
    MAX_CHARACTERS,
    MAX_PAYLOADS,
    Envelope,
    open_envelope,
)
from parsewatch.diagnosis.reading.quotes import KEY
from parsewatch.diagnosis.reading.reader import Payload, TooDeepError, Written
from parsewatch.diagnosis.schema.compiled import SchemaNode, compile_schema, fold, kind_of
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.diagnosis.schema.validation import Validation

Units = Mapping[str, str | Iterable[str]]

_STEPS = {
    "syntax.fullwidth_punctuation": "turned full-width punctuation into ASCII",
    "syntax.unescaped_quote": "escaped quotes within a string",
    "syntax.bad_escape": "escaped stray backslashes",
    "control_character": "escaped line breaks or tabs within a string",
    "line_continuation": "joined continued lines",
    "apostrophe": "unescaped apostrophes",
    "tuple": "turned tuples into lists",
    "single_quotes": "turned single or triple quotes into double quotes",
    "python_literal": "turned True, False and None into JSON",
    "bare_key": "quoted keys",
    "comment": "removed comments",
    "missing_comma": "added a missing comma",
    "extra_comma": "removed an extra comma",
    "doubled_braces": "removed doubled braces",
    "bracket": "removed an extra closing bracket",
}
_SCAFFOLDING = {"$schema", "$defs", "type", "title", "required", "additionalProperties"}
_NOT_AN_ANSWER = {"error", "errors", "example", "examples", "input"}
_KEY = re.compile(KEY)
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?")
_COMMA_IS_THOUSANDS = ("$", "£", "¥", "￥", "元")


@dataclass(frozen=True, slots=True)
class Repair:
    value: Any
    """Plain JSON data, whatever kind of schema was given."""
    steps: list[str]
    """What was done. Empty if the output was sound."""
    text: str
    """The mended JSON."""


def repair(output: str, schema: Any = None, *, units: Units | None = None) -> Repair | None:
    """The output's value, if it can be had without inventing, dropping or altering anything.

    `units` names the unit of numeric fields, as in `{"lines[].weight": ["kg", "千克"]}`. Only
    those units are taken off a number. Given a pydantic class, the value passes that class.
    """
    if not isinstance(output, str):
        raise TypeError(f"output must be a str, not {type(output).__name__}")
    text = schema_text(schema)
    if text is None and schema is not None:
        raise TypeError(f"schema must be a pydantic class, a JSON Schema or None, not {schema!r}")
    if len(output) > MAX_CHARACTERS:
        return None
    node = compile_schema(text)
    try:
        mended = mend(output, open_envelope(output, node), node, units or {})
        if mended is None:
            return None
        text = json.dumps(mended[0], ensure_ascii=False, allow_nan=False)
        return Repair(json.loads(text), mended[1], text) if _passes(schema, text) else None
    except (TooDeepError, RecursionError, ValueError):
        return None


def mend(
    text: str, envelope: Envelope, schema: SchemaNode, units: Units
) -> tuple[Any, list[str]] | None:
    """The mended value and the steps to it."""
    if not 0 < len(envelope.payloads) < MAX_PAYLOADS or envelope.in_reasoning:
        return None
    payload, *others = envelope.payloads
    written = text[payload.start : payload.end]
    if any(text[each.start : each.end] != written for each in others):
        return None
    before, after = text[: payload.start], text[payload.end :]
    if not _is_certain(payload) or _has_stray_members(text, payload, envelope, schema):
        return None
    steps = ["removed the reasoning"] if envelope.reasoning else []
    steps += ["removed an exact repeat of the JSON"] if others else []
    if envelope.answer(text).strip() != written:
        is_fence = before.strip().lower() in ("```", "```json") and after.strip() in ("```", "")
        steps.append("removed the code fence" if is_fence else "removed the text around the JSON")
    fitter = _Fitter(units, steps + _syntax_steps(payload))
    value = fitter.fit(payload.value, schema, "")
    return (value, list(dict.fromkeys(fitter.steps))) if fitter.passes(schema, value) else None


def _is_certain(payload: Payload) -> bool:
    return payload.closed and not (payload.garbled or payload.guessed)


def _syntax_steps(payload: Payload) -> list[str]:
    return [_STEPS.get(shape) or _STEPS[category] for category, shape in payload.faults]


def _has_stray_members(text: str, payload: Payload, envelope: Envelope, schema: SchemaNode) -> bool:
    """Whether the text around the payload holds more of the answer, or the start of another."""
    start = envelope.reasoning[1] if envelope.reasoning else 0
    around = f"{text[start : payload.start]}\n{text[payload.end :]}"
    around = around.replace(text[payload.start : payload.end], "")
    if around.rstrip().endswith(("{", "[", ",")) and text[payload.end :].strip():
        return True
    keys = (fold(key[0]) for key in _KEY.finditer(around))
    return any(key in schema.keys or not schema.keys for key in keys)


def _passes(schema: Any, text: str) -> bool:
    validate = getattr(schema, "model_validate", None) or getattr(schema, "parse_obj", None)
    try:
        if validate:
            validate(json.loads(text))
    except Exception:  # A user's validator may raise anything.
        return False
    return True


class _Fitter:
    """Rearranges a value to fit its schema. What fits already is left as it is."""

    def __init__(self, units: Units, steps: list[str]) -> None:
        self.units = units
        self.steps = steps
        self.validation = Validation()

    def passes(self, node: SchemaNode, value: Any) -> bool:
        return not self.validation.issues(node, value)

    def fit(self, value: Any, node: SchemaNode, field: str) -> Any:
        branch = self.validation.branch(node, value)
        if branch.kind == "object" and isinstance(value, dict):
            return self._fit_object(value, branch, field)
        if branch.kind == "array" and isinstance(value, list):
            return [
                self.fit(item, branch.child(n), field_name(field, n, branch))
                for n, item in enumerate(value)
            ]
        if self.passes(node, value):
            return value
        inner = stringified(value)
        if inner and _is_certain(inner) and node.allows(kind_of(inner.value)):
            self.steps += [f"decoded the JSON in {_named(field)}", *_syntax_steps(inner)]
            return self.fit(inner.value, node, field)
        if branch.kind == "object" and kind_of(value) == "array" and len(value) == 1:
            self.steps.append(f"took {_named(field)} out of a list of one")
            return self.fit(value[0], node, field)
        key = _wrapper_key(value, branch.others.branches[0]) if branch.kind == "array" else None
        if key and isinstance(value[key], list):
            self.steps.append(f"took {_named(field)} out of its wrapper")
            return self.fit(value[key], node, field)
        if kind_of(value) == "number" and node.allows("string") and branch.kind == "string":
            self.steps.append(f"turned the number in {_named(field)} into a string")
            return value.digits if isinstance(value, Written) else str(value)
        if isinstance(value, str) and branch.kind in ("integer", "number"):
            return self._without_unit(value, field)
        return value

    def _fit_object(self, members: dict[str, Any], node: SchemaNode, field: str) -> Any:
        if (key := _wrapper_key(members, node)) and _holds_fields(members[key], node):
            self.steps.append(f"took {_named(field)} out of its wrapper")
            return self.fit(members[key], node, field)
        members = self._nested(self._respelt(members, node, field), node, field)
        return {
            key: self.fit(value, node.child(key), field_name(field, key, node))
            for key, value in members.items()
        }

    def _respelt(self, members: dict[str, Any], node: SchemaNode, field: str) -> dict[str, Any]:
        absent = [name for name in node.properties if name not in members]
        unknown = [key for key in members if key not in node.properties] if absent else []
        names = {}
        for name in absent:
            keys = [key for key in unknown if _spelling(key) == _spelling(name)]
            rivals = [each for each in node.properties if _spelling(each) == _spelling(name)]
            if len(keys) == len(rivals) == 1:
                names[keys[0]] = name
                self.steps.append(f"respelt the key of `{field_name(field, name, node)}`")
        return {names.get(key, key): value for key, value in members.items()}

    def _nested(self, members: dict[str, Any], node: SchemaNode, field: str) -> dict[str, Any]:
        """Gathers the keys of a missing object, if no other object could claim them."""
        for name in node.required:
            if name in members:
                continue
            claims = {
                other: {key for each in child.branches for key in each.properties}
                for other, child in node.properties.items()
            }
            keys = [key for key in members if key in claims[name] and key not in node.properties]
            if keys and not any(claims[other] & set(keys) for other in claims if other != name):
                self.steps.append(f"moved the keys of `{field_name(field, name, node)}` into it")
                inner = {key: members[key] for key in keys}
                members = {key: each for key, each in members.items() if key not in inner}
                members[name] = inner
        return members

    def _without_unit(self, value: str, field: str) -> Any:
        named = self.units.get(field, ())
        quantity = quantity_in(value)
        if not quantity or not quantity.is_exact:
            return value
        number, unit, _ = quantity
        if unit not in ([named] if isinstance(named, str) else named):
            return value
        # `1,200` is 1.2 in much of the world.
        is_grouped = unit in _COMMA_IS_THOUSANDS or "." in number or number.count(",") > 1
        if is_grouped and _THOUSANDS.fullmatch(number):
            number = number.replace(",", "")
        if not _PLAIN_NUMBER.fullmatch(number):
            return value
        self.steps.append(f"took the unit off `{field}`")
        return json.loads(number)


def _named(field: str) -> str:
    return f"`{field}`" if field else "the answer"


def _spelling(key: str) -> str:
    return re.sub(r"[\s_\\-]", "", key).casefold()


def _wrapper_key(value: Any, node: SchemaNode) -> str | None:
    """The one key of an object that only wraps the answer, be it the schema's `properties`."""
    if not isinstance(value, dict):
        return None
    keys = value.keys()
    if "properties" in value and value.get("title") in (None, node.raw.get("title")):
        is_scaffolding = value.get("type", "object") == "object"
        keys = keys - _SCAFFOLDING if is_scaffolding else keys  # type: ignore[assignment]
    key = next(iter(keys), None)
    known = {_spelling(name) for name in node.properties}
    if len(keys) != 1 or key is None or _spelling(key) in known | _NOT_AN_ANSWER:
        return None
    return str(key)


def _holds_fields(value: Any, node: SchemaNode) -> bool:
    """Whether the value is the object that the schema describes, or wraps it in turn."""
    if node.others.raw or not node.properties:
        return False
    known = {_spelling(name) for name in node.properties}
    while isinstance(value, dict):
        if any(_spelling(key) in known for key in value):
            return not all(map(is_subschema, value.values()))
        value = next(iter(value.values())) if len(value) == 1 else None
    return False
