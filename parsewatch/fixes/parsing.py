"""`parse`: the user's parser first, and only after it fails `repair` and the patches."""

import json
from collections.abc import Iterator
from typing import Any

from parsewatch.diagnosis import PARSERS, diagnose
from parsewatch.diagnosis.parser_kinds import JSON_PARSERS
from parsewatch.diagnosis.reading.envelope import open_envelope
from parsewatch.diagnosis.reading.lenient import REJECTED, parse_leniently, parse_strictly
from parsewatch.diagnosis.repairing.doubt import Doubt
from parsewatch.diagnosis.repairing.doubting import doubt_in_text
from parsewatch.diagnosis.repairing.repairs import sole_payload
from parsewatch.diagnosis.schema.contract import Contract, contract_of
from parsewatch.fixes.applying import Judge, Patches, Patching, apply, judge_by, readings
from parsewatch.fixes.classes import fix_of
from parsewatch.fixes.cut_offs import is_cut_off
from parsewatch.fixes.loosening import Model, recast
from parsewatch.libraries.langchain_messages import read_message
from parsewatch.settings import ParsewatchError

CAUTIOUS = "cautious"
"""Reads as LangChain's parser does, but refuses what that one would cut short or pick from."""


def parse(cls: type[Model], text: Any, parser: str = "pydantic") -> Model:
    """`text` may be a LangChain message. `parser` is the kind that the chain has had until now.

    What cannot be cured raises the error that this parser's reading gave.
    """
    fix = fix_of(cls)
    if fix is None:
        raise TypeError(f"{cls.__name__} is not decorated with `patched`.")
    if not isinstance(text, str):
        if not hasattr(text, "additional_kwargs"):
            raise TypeError(f"text must be a str or a message, not {type(text).__name__}")
        text = read_message(text).output
    try:
        return recast(read_as_parser(fix.strict, text, parser), cls)
    except Exception:  # A user's validator may raise anything.
        contract = fix.contract
        judges = judges_of(fix.loose, contract, parser)
        for patching in patchings(text, contract, judges, fix.patches):
            if patching.is_cured:
                return recast(patching.answer, cls)
        raise


def read_as_parser(cls: Any, text: str, parser: str) -> Any:
    """What a parser of this kind makes of the text, with a class of pydantic 1 or 2."""
    if (fix := fix_of(cls)) and is_cut_off(text, fix.contract.node):
        cls = fix.strict  # as behind LangChain's own parser
    if parser == "json_schema" and hasattr(cls, "model_validate_json"):
        return cls.model_validate_json(text)
    validate = getattr(cls, "model_validate", None) or cls.parse_obj
    answer = validate(json_value(text, parser))
    if parser == CAUTIOUS and (fault := _silent_fault(text, cls)):
        raise ValueError(fault)
    return answer


def _silent_fault(text: str, cls: Any) -> str | None:
    if findings := diagnose(text, cls, ok=True):
        return f"The output has a fault: {findings[0].category}"
    schema = contract_of(cls).node
    envelope = open_envelope(text, schema)
    if envelope.payloads and not envelope.payloads[0].closed:
        return Doubt.UNFINISHED.reason
    doubt = doubt_in_text(text, envelope, schema) if envelope.payloads else None
    return doubt.reason if doubt else None


def require_json(parser: str, advice: str) -> None:
    if parser in PARSERS and parser not in (*JSON_PARSERS, "provider"):
        raise ParsewatchError(f"The chain's parser is of the kind {parser!r}. {advice}")


def json_value(text: str, parser: str) -> Any:
    if parser in ("json_schema", "tools"):
        value = parse_strictly(text, allow_line_breaks=parser == "tools")
    else:
        value = parse_leniently(text)
    if value is REJECTED:
        raise ValueError("The output is not valid JSON.")
    return value


def judges_of(cls: Any, contract: Contract, parser: str) -> list[Judge]:
    """The parser's way to validate. A strict class takes dates and tuples only from JSON."""
    from_json = judge_by(lambda value: cls.model_validate_json(json.dumps(value)), contract)
    if parser == "json_schema":
        return [from_json]
    return [judge_by(cls.model_validate, contract), from_json]


def patchings(
    text: str, contract: Contract, judges: list[Judge], patches: Patches
) -> Iterator[Patching]:
    """Each way to patch the text's payload. There is none unless it has just one, and whole."""
    if payload := sole_payload(text, contract.node):
        for judge in judges:
            for value in readings(payload.value, contract.node):
                yield apply(value, contract, judge, patches, is_whole=True)
