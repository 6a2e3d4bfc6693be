"""A call as a row of `calls`, and back.

Most calls are one clean attempt without text, which the columns describe in full. Whatever they
cannot hold goes into `detail`, as JSON.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, get_args

import msgspec
from msgspec import Struct, defstruct
from msgspec.structs import astuple

from parsewatch.diagnosis.schema.text import schema_name
from parsewatch.records import Attempt, Call, Finding, Outcome, PromptMeasures, digest_of
from parsewatch.warehouse import tables
from parsewatch.warehouse.days import MICROSECONDS_A_DAY
from parsewatch.warehouse.keys import SignatureKey, SliceKey
from parsewatch.warehouse.limits import OTHER

OUTCOMES: dict[Outcome, int] = {outcome: code for code, outcome in enumerate(get_args(Outcome))}


class Detail(Struct, omit_defaults=True, gc=False):
    attempts: tuple[Attempt, ...]
    signatures: tuple[int, ...] = ()
    """The signature of each finding, in order."""
    id: str | None = None
    input_hash: str | None = None
    names: dict[str, str | None] | None = None
    """The call's own names, where its slice has `(other)`."""
    shares_id: bool = False

    def bare_call(self) -> Call:
        """For what follows from the attempts alone."""
        return Call(id="", time=0, chain="", attempts=self.attempts)


_encode = msgspec.json.Encoder().encode
decode_detail = msgspec.json.Decoder(Detail).decode
_encode_packed = msgspec.msgpack.Encoder().encode
decode_measures = msgspec.msgpack.Decoder(tuple[int, ...]).decode
is_hex_id = re.compile("[0-9a-f]{32}").fullmatch
_IS_UUID = re.compile("[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}").fullmatch
_HEX, _UUID, _TEXT = b"xut"
_SLICE_NAMES = [name for name in SliceKey._fields if name in Call.__struct_fields__]
_CallRow: Any = defstruct("CallRow", [str(c.name) for c in tables.calls.c], gc=False)


def encode_detail(detail: Detail) -> str:
    return _encode(detail).decode()


def pack(text: str, size: int) -> tuple[bytes, str | None]:
    """Hex digits as bytes. Any other text gives its digest, and must itself be kept."""
    try:
        packed = bytes.fromhex(text)
    except ValueError:
        packed = b""
    if len(packed) == size and packed.hex() == text:
        return packed, None
    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=size).digest(), text


def _packed_id(text: str) -> tuple[int, bytes] | None:
    """The form and the 16 bytes of an id such as OpenTelemetry's or LangSmith's."""
    if len(text) == 32 and is_hex_id(text):
        return _HEX, bytes.fromhex(text)
    if len(text) == 36 and _IS_UUID(text):
        return _UUID, bytes.fromhex(text.replace("-", ""))
    return None


def _unpacked_id(form: int, packed: bytes | memoryview) -> str:
    text = packed.hex()
    if form == _HEX:
        return text
    return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}"


def pack_trace_id(text: str) -> bytes:
    return b"%c%b" % (_packed_id(text) or (_TEXT, text.encode()))


def unpack_trace_id(packed: bytes) -> str:
    return packed[1:].decode() if packed[0] == _TEXT else _unpacked_id(packed[0], packed[1:])


def trace_digits(packed: bytes) -> str | None:
    """Those of an id that is stored as 16 bytes."""
    return None if packed[0] == _TEXT else packed[1:].hex()


def encode_labels(labels: Mapping[str, str]) -> bytes:
    """As MessagePack, where a value that is an id is an extension with the code of its form."""
    return _encode_packed(
        {
            key: msgspec.msgpack.Ext(*packed) if (packed := _packed_id(value)) else value
            for key, value in labels.items()
        }
    )


decode_labels = msgspec.msgpack.Decoder(ext_hook=_unpacked_id).decode


def decode_all_labels(stored: Sequence[bytes | None]) -> list[dict[str, str]]:
    """In one go, as the items of an array."""
    array, no_labels = b"\xdd" + len(stored).to_bytes(4), _encode_packed({})
    labels: list[dict[str, str]] = decode_labels(array + b"".join([e or no_labels for e in stored]))
    return labels


def key_of(call: Call) -> tuple[bytes, str | None]:
    """The call's key, and its id where the key does not spell it."""
    return (call.key, call.id) if call.key else pack(call.id, 16)


def key_in_app(call: Call) -> bytes:
    """For a call whose id another app had first."""
    return pack(f"{call.app}\0{call.id}", 16)[0]


def hash_bucket(day: int, input_hash: bytes) -> int:
    """Led by the day, so that a batch writes to few pages of the index."""
    return day << 32 | int.from_bytes(input_hash[:4])


@lru_cache(maxsize=1024)
def _schema_names(schema: str | None) -> tuple[str, str]:
    if schema is None:
        return "", ""
    return "".join(filter(str.isprintable, (schema_name(schema) or "")[:200])), digest_of(schema)


def slice_key(call: Call) -> SliceKey:
    name, digest = _schema_names(call.schema)
    model, version = call.attempts[0].model or "", call.prompt_version or ""
    digest, key_id = call.schema_digest or digest, call.hash_key_id or ""
    return SliceKey(call.app, call.chain, model, version, name, digest, call.parser, key_id)


def signature_key(schema: str, finding: Finding) -> SignatureKey:
    return SignatureKey(
        schema, finding.category, finding.field or "", finding.shape, finding.detail
    )


def to_row(
    call: Call,
    time: int,
    slice_id: int,
    *,
    folded_into: SliceKey | None,
    signatures: tuple[int, ...],
    signature_id: int | None,
) -> Any:
    """A struct with the columns of `calls`, in their order."""
    key, odd_id = key_of(call)
    input_hash = odd_hash = bucket = measures = detail = None
    if call.input_hash is not None:
        input_hash, odd_hash = pack(call.input_hash, 32)
        bucket = hash_bucket(time // MICROSECONDS_A_DAY, input_hash)
    if call.prompt_measures is not None:
        measures = _encode_packed(astuple(call.prompt_measures))
    first = call.attempts[0]
    if folded_into or odd_id or odd_hash or call.attempts != (_from_columns(first, first.model),):
        detail = encode_detail(
            Detail(
                attempts=call.attempts,
                signatures=signatures,
                id=odd_id,
                input_hash=odd_hash,
                names=_own_names(call, folded_into) if folded_into else None,
                shares_id=call.key is not None,
            )
        )
    return _CallRow(
        time=time,
        hash_bucket=bucket,
        latency_ms=first.latency_ms,
        temperature=first.temperature,
        input_tokens=first.input_tokens,
        output_tokens=first.output_tokens,
        slice_id=slice_id,
        signature_id=signature_id,
        sample_weight=call.sample_weight,
        outcome=OUTCOMES[call.outcome],
        key=key,
        input_hash=input_hash,
        finish_reason=first.finish_reason,
        prompt_measures=measures,
        detail=detail,
        fingerprint=call.origin and call.origin.fingerprint,
        cache_read_tokens=first.cache_read_tokens,
        cache_write_tokens=first.cache_write_tokens,
        provider=first.provider,
        served_model=first.served_model,
        trace_id=call.trace_id and pack_trace_id(call.trace_id),
        labels=encode_labels(call.labels) if call.labels else None,
    )


def _own_names(call: Call, folded_into: SliceKey) -> dict[str, str | None]:
    kept = folded_into._replace(schema=folded_into.schema_digest)  # the digest leads to the text
    return {name: getattr(call, name) for name in _SLICE_NAMES if getattr(kept, name) == OTHER}


def _from_columns(row: Any, model: str | None) -> Attempt:
    return Attempt(
        ok=True,
        model=model,
        temperature=row.temperature,
        finish_reason=row.finish_reason,
        latency_ms=row.latency_ms,
        input_tokens=row.input_tokens,
        output_tokens=row.output_tokens,
        cache_read_tokens=row.cache_read_tokens,
        cache_write_tokens=row.cache_write_tokens,
        provider=row.provider,
        served_model=row.served_model,
    )


def typed_detail(text: str, types: Mapping[int, int | None]) -> Detail:
    """Each finding gets the type of its signature."""
    detail = decode_detail(text)
    findings = (finding for attempt in detail.attempts for finding in attempt.findings)
    for finding, signature in zip(findings, detail.signatures, strict=True):
        finding.type = types[signature]
    return detail


def from_row(row: Any, slice_: Any, types: Mapping[int, int | None]) -> Call:
    if row.detail is None:
        detail = Detail((_from_columns(row, slice_.model or None),))
    else:
        detail = typed_detail(row.detail, types)
    call = Call(
        id=detail.id or row.key.hex(),
        time=row.time / 1e6,
        chain=slice_.chain,
        attempts=detail.attempts,
        app=slice_.app,
        prompt_version=slice_.prompt_version or None,
        schema=slice_.text,
        parser=slice_.parser,
        input_hash=detail.input_hash or (row.input_hash and row.input_hash.hex()),
        hash_key_id=slice_.hash_key_id or None,
        prompt_measures=row.prompt_measures
        and PromptMeasures(*decode_measures(row.prompt_measures)),
        sample_weight=row.sample_weight,
        trace_id=row.trace_id and unpack_trace_id(row.trace_id),
        labels=row.labels and decode_labels(row.labels),
        key=row.key if detail.shares_id else None,
    )
    return msgspec.structs.replace(call, **detail.names) if detail.names else call
