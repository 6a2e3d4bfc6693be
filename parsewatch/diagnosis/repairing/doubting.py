"""Looks for a reason to doubt a payload, in it and around it."""

from typing import Any

from parsewatch.diagnosis.reading.envelope import MAX_PAYLOADS, Envelope
from parsewatch.diagnosis.repairing.comments import has_telling_comment
from parsewatch.diagnosis.repairing.doubt import Doubt
from parsewatch.diagnosis.repairing.keys import drops_a_telling_key
from parsewatch.diagnosis.repairing.numbers import InexactError, with_every_digit
from parsewatch.diagnosis.repairing.surroundings import doubt_in_prose
from parsewatch.diagnosis.schema.compiled import SchemaNode
from parsewatch.diagnosis.schema.contract import Contract


def doubt_in_text(text: str, envelope: Envelope, schema: SchemaNode) -> Doubt | None:
    """What speaks against the first payload. Whether it is closed is left to the caller."""
    payload, *others = envelope.payloads
    if len(envelope.payloads) >= MAX_PAYLOADS or any(
        each.value != payload.value for each in others
    ):
        return Doubt.SEVERAL
    if payload.repeats_a_key:
        return Doubt.REPEATED_KEY
    if payload.garbled or payload.guessed:
        return Doubt.TWO_READINGS
    if has_telling_comment(text, payload, schema):
        return Doubt.COMMENT
    return doubt_in_prose(text, envelope, schema)


def doubt_in_value(value: Any, contract: Contract) -> Doubt | None:
    """What a parser would lose of a value that it reads as it is."""
    try:
        if with_every_digit(value, contract) != value:
            return Doubt.DIGITS
    except InexactError:
        return Doubt.DIGITS
    if contract.drops_unknown_keys and drops_a_telling_key(value, contract.node):
        return Doubt.DROPPED_KEY
    return None
