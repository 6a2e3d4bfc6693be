"""Mends what can be mended without a guess."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from parsewatch.diagnosis.causes.losses import find_losses
from parsewatch.diagnosis.reading.envelope import MAX_CHARACTERS, Envelope, open_envelope
from parsewatch.diagnosis.reading.quotes import KEY
from parsewatch.diagnosis.reading.reader import Payload, TooDeepError
from parsewatch.diagnosis.repairing.doubting import doubt_in_text
from parsewatch.diagnosis.repairing.fitting import Fitter, Units, syntax_steps
from parsewatch.diagnosis.repairing.keys import drops_a_telling_key, may_drop_the_answer
from parsewatch.diagnosis.repairing.numbers import as_json, is_guessed_at, with_every_digit
from parsewatch.diagnosis.repairing.prose import prose_around
from parsewatch.diagnosis.repairing.vouching import is_plainly_harmless
from parsewatch.diagnosis.schema.compiled import SchemaNode, fold
from parsewatch.diagnosis.schema.contract import Contract, contract_of
from parsewatch.diagnosis.schema.text import schema_text
from parsewatch.diagnosis.schema.user_code import user_code_of

_KEY = re.compile(KEY)
_PAST_LIMITS = (TooDeepError, RecursionError, ValueError, OverflowError)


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
    Given a JSON Schema or a `TypedDict`, it passes the `jsonschema` package.
    """
    if not isinstance(output, str):
        raise TypeError(f"output must be a str, not {type(output).__name__}")
    if not isinstance(schema, bool | None) and schema_text(schema) is None:
        raise TypeError(f"schema must be a pydantic class, a JSON Schema or None, not {schema!r}")
    mended = mend(output, contract_of(schema), units)
    return mended if mended and _passes(schema, mended.text) else None


def mend(text: str, contract: Contract, units: Units | None = None) -> Repair | None:
    """`repair`, without running any code of the user's."""
    if len(text) > MAX_CHARACTERS:
        return None
    with suppress(*_PAST_LIMITS):
        if found := _mended(text, open_envelope(text, contract.node), contract, units or {}):
            value, steps = found
            mended = as_json(value)
            return Repair(json.loads(mended), list(dict.fromkeys(steps)), mended)
    return None


def can_mend(text: str, contract: Contract, envelope: Envelope) -> bool:
    """Whether `mend` would, without the cost of writing the result."""
    if envelope.payloads and _lacks_a_field(envelope.payloads[0].value, contract):
        return False
    with suppress(*_PAST_LIMITS):
        return _mended(text, envelope, contract, {}) is not None
    return False


def _lacks_a_field(value: Any, contract: Contract) -> bool:
    """Whether a class requires a key that is absent, with no stray one that could supply it."""
    root, *others = contract.node.branches
    if others or contract.standard or root.kind != "object" or not isinstance(value, dict):
        return False
    return value.keys() <= root.properties.keys() and not value.keys() >= root.required


def _mended(
    text: str, envelope: Envelope, contract: Contract, units: Units
) -> tuple[Any, list[str]] | None:
    if not _has_one_answer(text, envelope, contract.node):
        return None
    value, steps = _fitted(envelope.payloads[0].value, contract, units)
    if contract.issues(value):
        return None
    if contract.drops_unknown_keys and drops_a_telling_key(value, contract.node):
        return None
    steps = [*_envelope_steps(text, envelope), *syntax_steps(envelope.payloads[0]), *steps]
    return None if steps and leaves_a_guess(value, contract) else (value, steps)


def sole_payload(text: str, schema: SchemaNode) -> Payload | None:
    """The payload that `repair` would start from, whether or not it fits the schema."""
    if len(text) > MAX_CHARACTERS:
        return None
    try:
        envelope = open_envelope(text, schema)
        return envelope.payloads[0] if _has_one_answer(text, envelope, schema) else None
    except _PAST_LIMITS:
        return None


def _has_one_answer(text: str, envelope: Envelope, schema: SchemaNode) -> bool:
    if not envelope.payloads or envelope.in_reasoning:
        return False
    return (
        len({text[each.start : each.end] for each in envelope.payloads}) == 1
        and envelope.payloads[0].is_certain
        and not _has_stray_members(text, envelope, schema)
        and is_plainly_harmless(text, envelope, schema)
        and not doubt_in_text(text, envelope, schema)
    )


def leaves_a_guess(value: Any, contract: Contract) -> bool:
    """What a lax class does with a sound output is its user's choice, but not with a mended one."""
    return contract.drops_unknown_keys and (
        is_guessed_at(value, contract.node) or may_drop_the_answer(value, contract.node)
    )


def _fitted(value: Any, contract: Contract, units: Units) -> tuple[Any, list[str]]:
    fitter = Fitter(units, converts_text=contract.standard is not None)
    is_valid = contract.standard and contract.standard.accepts(value)
    if not is_valid or find_losses(value, contract.node, user_code_of(None)):
        value = fitter.fit(value, contract.node, "")
    exact = with_every_digit(value, contract)
    return exact, fitter.steps + ["kept the digits of a long number"] * (exact != value)


def _envelope_steps(text: str, envelope: Envelope) -> list[str]:
    payload, *others = envelope.payloads
    steps = ["removed the reasoning"] if envelope.reasoning else []
    steps += ["removed an exact repeat of the JSON"] if others else []
    if envelope.answer(text).strip() != text[payload.start : payload.end]:
        before, after = text[: payload.start].strip(), text[payload.end :].strip()
        is_fence = before.lower() in ("```", "```json") and after in ("```", "")
        steps.append("removed the code fence" if is_fence else "removed the text around the JSON")
    return steps


def _has_stray_members(text: str, envelope: Envelope, schema: SchemaNode) -> bool:
    """Whether the text around the payload holds more of the answer, or the start of another."""
    before, after = prose_around(text, envelope)
    if after.rstrip().endswith(("{", "[", ",")):
        return True
    keys = (fold(key[0]) for key in _KEY.finditer(f"{before}\n{after}"))
    return any(key in schema.keys or not schema.keys for key in keys)


def _passes(schema: Any, text: str) -> bool:
    validate = getattr(schema, "model_validate", None) or getattr(schema, "parse_obj", None)
    try:
        if validate:
            validate(json.loads(text))
    except Exception:  # A user's validator may raise anything.
        return False
    return True
